//! What the controller's tasks share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use cluster::object::resource_version;
use pricelist::resolve::{Catalog, Supplier};
use pricelist::{BlobCache, Index};
use tokio::sync::{Semaphore, watch};

use super::Options;
use super::telemetry::Outcomes;
use crate::api::{Package, Repository, Source};
use crate::engine::Engine;
use crate::render::Helm;
use crate::store::Store;
use crate::supply::Depot;
use crate::world::{Member, World};

pub struct Context {
    pub store: Store,
    pub engine: Engine,
    pub helm: Helm,
    pub depot: Depot,
    pub workers: Arc<Semaphore>,
    pub outcomes: Outcomes,
    pub options: Options,
    world: Mutex<World>,
    supplies: Mutex<Supplies>,
    pub epochs: watch::Sender<Epochs>,
}

/// How often each thing has happened that may clear the way for a refused package.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Epochs {
    /// A repository was changed or refreshed.
    pub offers: u64,
    /// A package gave up objects or releases.
    pub releases: u64,
    /// A package brought new kinds.
    pub kinds: u64,
}

/// The repositories by name.
#[derive(Default)]
pub struct Supplies(pub BTreeMap<String, Supply>);

pub struct Supply {
    /// Dropping it ends the repository's task.
    pub repository: watch::Sender<Arc<Repository>>,
    /// The last verified one.
    pub index: Option<Arc<Index>>,
    pub standing: Standing,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Untried,
    Loaded,
    Failed(String),
}

impl Supplies {
    pub fn catalog(&self) -> Catalog {
        Catalog::new(self.0.iter().filter_map(|(name, supply)| {
            let priority = supply.repository.borrow().spec.priority;
            Some(Supplier {
                name: name.clone(),
                priority,
                index: supply.index.clone()?,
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
            depot: Depot::new(BlobCache::new(&options.cache_dir).with_seeds(&options.seed_dirs)),
            workers: Arc::new(Semaphore::new(options.package_workers.clamp(1, 1024))),
            outcomes: Outcomes::default(),
            options,
            world: Mutex::default(),
            supplies: Mutex::default(),
            epochs: watch::Sender::default(),
        }
    }

    /// Whoever needs both locks takes this one first.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn supplies(&self) -> MutexGuard<'_, Supplies> {
        self.supplies
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn wake_all(&self) {
        self.epochs.send_modify(|epochs| epochs.offers += 1);
        for (name, _) in self.world().members() {
            self.engine.ledger.wake(name);
        }
    }

    /// Changes a member, and wakes it and whoever it mattered or matters to.
    pub fn change(&self, name: &str, change: impl FnOnce(&mut Member)) {
        let mut world = self.world();
        let before = world.related(name);
        world.update(name, change);
        for name in before
            .iter()
            .chain(&world.related(name))
            .map(String::as_str)
            .chain([name])
        {
            self.engine.ledger.wake(name);
        }
    }

    /// Takes in a Package from the watch, or from the answer to a write. The answer may come after
    /// the news of its deletion, and so cannot add one.
    pub fn heard_of_package(&self, package: Package, watched: bool) {
        let name = package.name().to_owned();
        let news = |member: &Member| match &member.package {
            Some(old) => {
                later(&package.metadata, &old.metadata)
                    && (watched || old.metadata.uid == package.metadata.uid)
            }
            None => watched,
        };
        if !self.world().get(&name).map_or(watched, news) {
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
        self.engine.ledger.enter(name, None);
        self.engine.ledger.drop_bell(name);
        self.outcomes.forget(name);
        self.epochs.send_modify(|epochs| epochs.releases += 1);
    }

    pub fn heard_of_source(&self, mut source: Source) {
        source.status = serde_json::Value::Null;
        let news = |member: &Member| {
            member
                .source
                .as_ref()
                .is_none_or(|old| later(&source.metadata, &old.metadata))
        };
        if self.world().get(source.name()).is_none_or(news) {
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
        let mut supplies = self.supplies();
        if let Some(supply) = supplies
            .0
            .get(&name)
            .filter(|supply| supply.repository.borrow().metadata.uid == repository.metadata.uid)
        {
            supply.repository.send_replace(repository);
            return None;
        }
        let (repository, subscription) = watch::channel(repository);
        supplies.0.insert(
            name,
            Supply {
                repository,
                index: None,
                standing: Standing::Untried,
            },
        );
        Some(subscription)
    }

    pub fn unsubscribe(&self, name: &str) {
        self.supplies().0.remove(name);
        self.wake_all();
    }

    /// Tells the packages what a repository offers now.
    pub fn offer(&self, repository: &Repository, index: Option<Arc<Index>>, standing: Standing) {
        let current = |supply: &&mut Supply| {
            supply.repository.borrow().metadata.uid == repository.metadata.uid
        };
        if let Some(supply) = self.supplies().0.get_mut(repository.name()).filter(current) {
            (supply.index, supply.standing) = (index, standing);
        }
        self.wake_all();
    }
}

type Meta = k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

fn later(new: &Meta, old: &Meta) -> bool {
    resource_version(new) == 0 || resource_version(new) > resource_version(old)
}
