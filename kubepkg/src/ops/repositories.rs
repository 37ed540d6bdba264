//! Subscriptions.

use pricelist::BlobCache;
use pricelist::fetch::{Location, Seen, VerifiedIndex};
use serde::Serialize;

use super::Manager;
use crate::api::{Repository, RepositorySpec};
use crate::cluster::Shelf;
use crate::supply::Depot;
use crate::{Access, Error};

/// One Repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RepositoryRow {
    /// Its name.
    pub name: String,
    /// Its priority.
    pub priority: i32,
    /// How many packages the index in use lists.
    pub packages: usize,
    /// Whether the last refresh succeeded.
    pub ready: bool,
    /// Its address, without any password.
    pub url: String,
    /// The Ready condition's reason.
    pub reason: String,
    /// The Ready condition's message.
    pub message: String,
}

impl Manager {
    pub(super) async fn fetch_index(
        &self,
        spec: &RepositorySpec,
        seen: &Seen,
    ) -> Result<VerifiedIndex, String> {
        let trust = spec.trusted()?;
        let fetcher = Access::default()
            .fetcher(
                &self.store.cluster,
                &Depot::new(BlobCache::default()),
                Some(spec),
            )
            .await?;
        let index = fetcher
            .index(&spec.url, &trust, seen, jiff::Timestamp::now(), None)
            .await;
        index.map_err(|cause| cause.to_string())
    }

    /// Verifies the index and subscribes to it, or changes the subscription of that name. Gives the
    /// number of its packages, and warnings.
    pub async fn add_repository(
        &self,
        name: &str,
        mut spec: RepositorySpec,
    ) -> Result<(usize, Vec<String>), Error> {
        let refused = |cause| Error::Repository {
            name: name.to_owned(),
            cause,
        };
        if !pricelist::spec::is_package_name(name) {
            return Err(refused(
                "its name must be lower-case Latin letters, digits, dots and dashes".to_owned(),
            ));
        }
        // A relative path would mean another folder to the controller.
        if let (false, Ok(Location::Url(url))) = (spec.url.contains("://"), spec.url.parse()) {
            spec.url = url.into();
        }
        let mut repository = self
            .store
            .get(name)
            .await?
            .unwrap_or_else(|| Repository::new(name, RepositorySpec::default()));
        let index = self
            .fetch_index(&spec, &repository.seen())
            .await
            .map_err(refused)?;
        if repository.spec != spec {
            repository.spec = spec;
            self.store.save(&repository).await?;
        }
        let expiry = index.expiry_warning(jiff::Timestamp::now());
        Ok((
            index.index.packages.len(),
            index.warnings.into_iter().chain(expiry).collect(),
        ))
    }

    /// All Repositories, by name.
    pub async fn repositories(&self) -> Result<Vec<RepositoryRow>, Error> {
        let row = |repository: Repository| {
            let ready = repository
                .status
                .conditions
                .get("Ready")
                .cloned()
                .unwrap_or_default();
            RepositoryRow {
                name: repository.name().to_owned(),
                priority: repository.spec.priority,
                packages: repository.status.packages,
                ready: ready.status == "True",
                url: repository
                    .spec
                    .url
                    .parse::<Location>()
                    .map_or(repository.spec.url, |location| location.to_string()),
                reason: ready.reason,
                message: ready.message,
            }
        };
        Ok(self.store.list("").await?.into_iter().map(row).collect())
    }

    /// Ends a subscription. Its packages stay at their versions.
    pub async fn remove_repository(&self, name: &str) -> Result<(), Error> {
        let repositories: Vec<Repository> = self.store.list("").await?;
        let Some(repository) = repositories
            .iter()
            .find(|repository| repository.name() == name)
        else {
            let nearest = userfiles::nearest(name, repositories.iter().map(Repository::name))
                .map(str::to_owned);
            return Err(Error::NoSuchRepository {
                name: name.to_owned(),
                nearest,
            });
        };
        self.store.delete(repository).await?;
        Ok(Shelf::indexes(&self.store.cluster, name)
            .keep_only(&[])
            .await?)
    }
}
