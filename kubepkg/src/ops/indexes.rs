//! What the repositories offer.

use std::time::Duration;

use pricelist::fetch::VerifiedIndex;
use pricelist::resolve::{Catalog, RepositoryIndex};
use serde::Serialize;
use serde_json::json;
use wording::{Message, message};

use super::{Error, Manager, nonce};
use crate::access::index_warnings;
use crate::api::{Repository, RepositorySpec, keys};
use crate::engine::together;

/// How long a repository may take before the cluster's copy is used instead.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The indexes of all repositories.
#[derive(Clone)]
pub struct Indexes {
    /// Repositories that could not be read or believed, and indexes about to expire.
    pub warnings: Vec<Message>,
    pub(super) catalog: Catalog,
    pub(super) repositories: Vec<Repository>,
    /// Those of which the controller has an older index than was just fetched.
    pub(super) stale: Vec<String>,
}

/// One package on offer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SearchResult {
    /// Its name.
    pub name: String,
    /// The version that it would be installed at.
    pub latest: String,
    /// That version's build.
    pub build: u32,
    /// All its versions that are not withdrawn, newest first.
    pub versions: Vec<String>,
    /// The repository that wins its name.
    pub repository: String,
    /// One line about it.
    pub description: String,
}

impl Indexes {
    /// The packages whose name or description contains `term`, in any case.
    pub fn search(&self, term: &str) -> Result<Vec<SearchResult>, Error> {
        self.any()?;
        let term = term.to_lowercase();
        let listings = self.catalog.listings().into_iter();
        let found = listings.filter(|(name, (_, listing))| {
            name.contains(&term) || listing.description.to_lowercase().contains(&term)
        });
        Ok(Vec::from_iter(found.filter_map(
            |(name, (repo, listing))| {
                let offered = listing
                    .versions
                    .iter()
                    .filter(|entry| entry.yanked.is_none());
                let mut versions = Vec::from_iter(offered.map(|entry| entry.version.to_string()));
                versions.dedup();
                Some(SearchResult {
                    name: name.to_owned(),
                    latest: listing.latest()?.version.to_string(),
                    build: listing.latest()?.build,
                    versions,
                    repository: repo.name.clone(),
                    description: listing.description.clone(),
                })
            },
        )))
    }

    /// Whether a repository lists this very name.
    pub fn offers(&self, name: &str) -> bool {
        self.catalog.listing(name, None).is_some()
    }

    /// Whether the cluster has no repository.
    pub fn is_empty(&self) -> bool {
        self.repositories.is_empty()
    }

    /// The offered name that is closest to `name`.
    pub fn nearest(&self, name: &str) -> Option<&str> {
        userfiles::nearest(name, self.catalog.listings().into_keys())
    }

    pub(super) fn repository(&self, name: &str) -> Option<&Repository> {
        self.repositories.iter().find(|one| one.name() == name)
    }

    pub(super) fn any(&self) -> Result<(), Error> {
        match (self.repositories.is_empty(), self.catalog.repositories()) {
            (true, _) => Err(Error::NoRepositories),
            (_, []) => Err(Error::Invalid(message!("no-usable-index"))),
            _ => Ok(()),
        }
    }
}

impl Manager {
    /// Fetches and verifies every index. For one that cannot be had from here, the controller's last
    /// verified copy stands in.
    pub async fn indexes(&self) -> Result<Indexes, Error> {
        let repositories: Vec<Repository> = self.store.list("").await?;
        let indexes = together(
            repositories
                .iter()
                .map(|repository| self.index_of(repository)),
        )
        .all()
        .await;
        let (mut repos, mut warnings, mut stale) = (Vec::new(), Vec::new(), Vec::new());
        for (repository, (index, notes)) in repositories.iter().zip(indexes) {
            let name = repository.name().to_owned();
            warnings.extend(
                notes
                    .into_iter()
                    .map(|note| message!("of-repository", name, cause = note)),
            );
            if let Some(index) = index {
                let known = repository.status.conditions.get("Ready").is_none()
                    || repository.status.index_digest == index.digest.to_string();
                stale.extend((!known).then(|| name.clone()));
                repos.push(RepositoryIndex {
                    name,
                    priority: repository.spec.priority,
                    index: index.index,
                });
            }
        }
        Ok(Indexes {
            warnings,
            catalog: Catalog::new(repos),
            repositories,
            stale,
        })
    }

    async fn index_of(&self, repository: &Repository) -> (Option<VerifiedIndex>, Vec<Message>) {
        let copy = async || repository.copy(&self.store.cluster).await.ok().flatten();
        if repository.spec.offline_only() {
            let unready = repository
                .status
                .conditions
                .get("Ready")
                .filter(|ready| ready.status != "True");
            return (
                copy().await,
                Vec::from_iter(unready.map(|ready| ready.message.get())),
            );
        }
        let seen = repository.seen();
        let timeout = if repository.status.index_digest.is_empty() {
            TIMEOUT * 6
        } else {
            TIMEOUT
        };
        let fetched =
            tokio::time::timeout(timeout, self.fetch_index(&repository.spec, &seen)).await;
        match fetched.unwrap_or_else(|_| Err(message!("too-slow"))) {
            Ok(index) => {
                let warnings = index_warnings(&index);
                (Some(index), warnings)
            }
            Err(cause) => match copy().await {
                Some(index) => (Some(index), vec![message!("copy-used", cause)]),
                None => (None, vec![cause]),
            },
        }
    }

    /// Has the controller fetch a repository now, and gives it a short while to do so. Tells
    /// whether it has.
    pub(super) async fn refresh(&self, name: &str) -> Result<bool, Error> {
        let (asked, started) = (nonce(), tokio::time::Instant::now());
        let mut repository = Some(
            self.store
                .annotate::<RepositorySpec>(name, json!({keys::REFRESH: asked}))
                .await?,
        );
        let refreshed = |repository: &Repository| {
            Some(&*repository.status.observed_refresh) == repository.annotation(keys::REFRESH)
        };
        while repository
            .as_ref()
            .is_some_and(|repository| !refreshed(repository))
            && started.elapsed() < TIMEOUT * 3
        {
            tokio::time::sleep((started.elapsed() / 4).max(Duration::from_millis(10))).await;
            repository = self.store.get(name).await?;
        }
        Ok(repository.as_ref().is_some_and(refreshed))
    }
}
