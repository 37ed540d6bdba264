//! What the controller's tasks share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use cluster::object::resource_version;
use pricelist::resolve::{Catalog, RepositoryIndex};
use pricelist::{BlobCache, Index};
use tokio::sync::{Semaphore, watch};
use wording::Message;

use super::Options;
use super::outcomes::Outcomes;
use crate::access::FetcherPool;
use crate::api::{Package, Repository, Source};
use crate::engine::Engine;
use crate::graph::{Member, PackageGraph};
use crate::image_policy::Guard;
use crate::render::Helm;
use crate::store::Store;

pub struct Context {
    pub store: Store,
    pub engine: Engine,
    pub helm: Helm,
    pub fetchers: FetcherPool,
    pub workers: Arc<Semaphore>,
    pub outcomes: Outcomes,
    pub options: Options,
    pub scope: Option<Scope>,
    pub image_guard: Option<Arc<Guard>>,
    graph: Mutex<PackageGraph>,
    repositories: Mutex<Repositories>,
    pub change_counts: watch::Sender<ChangeCounts>,
}

/// The only packages to work on, each with whether it has nothing to do at the moment.
pub type Scope = watch::Sender<BTreeMap<String, bool>>;

/// How often each thing has happened that may clear the way for a refused package.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ChangeCounts {
    /// A repository was changed or refreshed.
    pub indexes: u64,
    /// A package gave up objects or releases.
    pub releases: u64,
    /// A package brought new kinds.
    pub kinds: u64,
}

/// The repositories by name.
#[derive(Default)]
pub struct Repositories(pub BTreeMap<String, RepositoryState>);

pub struct RepositoryState {
    /// Dropping it ends the repository's task.
    pub repository: watch::Sender<Arc<Repository>>,
    /// The last verified one.
    pub index: Option<Arc<Index>>,
    pub index_status: IndexStatus,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum IndexStatus {
    Untried,
    Loaded,
    Failed(Message),
}

impl Repositories {
    /// As a controller that has tried each of them would have them.
    pub fn of(repositories: &[Repository], catalog: &Catalog) -> Self {
        Self(BTreeMap::from_iter(repositories.iter().map(|repository| {
            let mut listed = catalog.repositories().iter();
            let index = listed
                .find(|one| one.name == repository.name())
                .map(|one| one.index.clone());
            let index_status = match index {
                Some(_) => IndexStatus::Loaded,
                None => IndexStatus::Failed(wording::message!("no-usable-index")),
            };
            let state = RepositoryState {
                repository: watch::Sender::new(Arc::new(repository.clone())),
                index,
                index_status,
            };
            (repository.name().to_owned(), state)
        })))
    }

    pub fn catalog(&self) -> Catalog {
        Catalog::new(self.0.iter().filter_map(|(name, repo)| {
            let priority = repo.repository.borrow().spec.priority;
            Some(RepositoryIndex {
                name: name.clone(),
                priority,
                index: repo.index.clone()?,
            })
        }))
    }
}

impl Context {
    pub fn new(store: Store, options: Options) -> Self {
        Self {
            engine: Engine::new(&store, options.namespace_labels.clone()),
            store,
            helm: Helm::new(options.helm.clone()),
            fetchers: FetcherPool::new(
                BlobCache::new(&options.cache_dir).with_seeds(&options.seed_dirs),
            ),
            workers: Arc::new(Semaphore::new(options.package_workers.clamp(1, 1024))),
            outcomes: Outcomes::default(),
            options,
            scope: None,
            image_guard: None,
            graph: Mutex::default(),
            repositories: Mutex::default(),
            change_counts: watch::Sender::default(),
        }
    }

    /// Whoever needs both locks takes this one first.
    pub fn graph(&self) -> MutexGuard<'_, PackageGraph> {
        self.graph
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn repositories(&self) -> MutexGuard<'_, Repositories> {
        self.repositories
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn wake_all(&self) {
        self.change_counts
            .send_modify(|change_counts| change_counts.indexes += 1);
        for (name, _) in self.graph().members() {
            self.engine.owner_index.wake(name);
        }
    }

    /// Changes a member, and wakes it and whoever it mattered or matters to.
    pub fn change(&self, name: &str, change: impl FnOnce(&mut Member)) {
        let mut graph = self.graph();
        let before = graph.related(name);
        graph.update(name, change);
        for name in before
            .iter()
            .chain(&graph.related(name))
            .map(String::as_str)
            .chain([name])
        {
            self.engine.owner_index.wake(name);
        }
    }

    /// Takes in a Package from the watch, or from the answer to a write. The answer may come after
    /// the news of its deletion, and so cannot add one.
    pub fn update_package(&self, package: Package, watched: bool) {
        let name = package.name().to_owned();
        let news = |member: &Member| match &member.package {
            Some(old) => {
                later(&package.metadata, &old.metadata)
                    && (watched || old.metadata.uid == package.metadata.uid)
            }
            None => watched,
        };
        if !self.graph().get(&name).map_or(watched, news) {
            return;
        }
        self.change(&name, |member| {
            if member
                .package
                .as_ref()
                .map_or(watched, |old| later(&package.metadata, &old.metadata))
            {
                member.package = Some(Arc::new(package));
            }
        });
    }

    pub fn forget_package(&self, name: &str) {
        self.change(name, |member| member.package = None);
        self.engine.owner_index.set_record(name, None);
        self.engine.owner_index.drop_trigger(name);
        self.outcomes.forget(name);
        self.change_counts
            .send_modify(|change_counts| change_counts.releases += 1);
    }

    pub fn update_source(&self, mut source: Source) {
        source.status = serde_json::Value::Null;
        let news = |member: &Member| {
            member
                .source
                .as_ref()
                .is_none_or(|old| later(&source.metadata, &old.metadata))
        };
        if self.graph().get(source.name()).is_none_or(news) {
            let name = source.name().to_owned();
            self.change(&name, |member| {
                if member
                    .source
                    .as_ref()
                    .is_none_or(|old| later(&source.metadata, &old.metadata))
                {
                    member.source = Some(Arc::new(source));
                }
            });
        }
    }

    /// Takes in a Repository, and gives a subscription to it if it is new.
    pub fn subscribe(&self, repository: Repository) -> Option<watch::Receiver<Arc<Repository>>> {
        let (name, repository) = (repository.name().to_owned(), Arc::new(repository));
        let mut repositories = self.repositories();
        if let Some(repo) = repositories
            .0
            .get(&name)
            .filter(|repo| repo.repository.borrow().metadata.uid == repository.metadata.uid)
        {
            repo.repository.send_replace(repository);
            return None;
        }
        let (repository, subscription) = watch::channel(repository);
        repositories.0.insert(
            name,
            RepositoryState {
                repository,
                index: None,
                index_status: IndexStatus::Untried,
            },
        );
        Some(subscription)
    }

    pub fn unsubscribe(&self, name: &str) {
        self.repositories().0.remove(name);
        self.wake_all();
    }

    /// Tells the packages what a repository offers now.
    pub fn set_index(
        &self,
        repository: &Repository,
        index: Option<Arc<Index>>,
        index_status: IndexStatus,
    ) {
        let current = |repo: &&mut RepositoryState| {
            repo.repository.borrow().metadata.uid == repository.metadata.uid
        };
        if let Some(repo) = self
            .repositories()
            .0
            .get_mut(repository.name())
            .filter(current)
        {
            (repo.index, repo.index_status) = (index, index_status);
        }
        self.wake_all();
    }
}

type Meta = k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

fn later(new: &Meta, old: &Meta) -> bool {
    resource_version(new) == 0 || resource_version(new) > resource_version(old)
}
