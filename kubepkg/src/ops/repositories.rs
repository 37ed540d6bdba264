//! Subscriptions.

use pricelist::BlobCache;
use pricelist::fetch::{Location, Seen, VerifiedIndex};
use serde::Serialize;
use signing::PublicKey;
use wording::{Message, message};

use super::{Error, Manager};
use crate::Access;
use crate::access::{FetcherPool, index_warnings};
use crate::api::{Repository, RepositorySpec};
use crate::blobs::BlobStore;
use crate::engine::together;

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
    #[serde(serialize_with = "crate::phrases::english_or_empty")]
    pub message: Option<Message>,
    /// Whether it has a message that says more than how many packages there are.
    #[serde(skip)]
    pub has_remarks: bool,
}

/// A change that lets others decide what a subscription installs, or see its login.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weakening {
    /// Its keys go, and any index is believed.
    Unsigned,
    /// A key is believed that was not.
    NewKey,
    /// Fewer keys suffice: the threshold is lower, or the root of trust goes.
    FewerSignatures,
    /// A server is reached without TLS, or under other certificate authorities.
    Transport,
    /// Its login goes to another host.
    LoginMoves,
}

impl Weakening {
    /// All that a change of a subscription amounts to.
    pub fn between(old: &RepositorySpec, new: &RepositorySpec) -> Vec<Self> {
        let keys = |spec: &RepositorySpec| {
            let pems = spec
                .trust
                .as_ref()
                .map_or(&spec.public_keys, |root| &root.root_keys);
            Vec::from_iter(pems.iter().filter_map(|pem| PublicKey::from_pem(pem).ok()))
        };
        let threshold =
            |spec: &RepositorySpec| Some(spec.trust.as_ref()?.root_threshold.unwrap_or(1));
        let host =
            |spec: &RepositorySpec| Some(url::Url::parse(&spec.url).ok()?.host_str()?.to_owned());
        let plain = |spec: &RepositorySpec| spec.url.starts_with("http://");
        let (had, has) = (keys(old), keys(new));
        let mut registries = new.plain_http_registries.iter();
        let transport = plain(new) && !plain(old)
            || registries.any(|host| !old.plain_http_registries.contains(host))
            || new.ca_bundle != old.ca_bundle;
        let same_login = old.secret_ref.is_some() && old.secret_ref == new.secret_ref;
        let found = [
            (Self::Unsigned, !had.is_empty() && has.is_empty()),
            (
                Self::NewKey,
                !had.is_empty() && has.iter().any(|key| !had.contains(key)),
            ),
            (
                Self::FewerSignatures,
                !has.is_empty() && threshold(new) < threshold(old),
            ),
            (Self::Transport, transport),
            (Self::LoginMoves, same_login && host(old) != host(new)),
        ];
        Vec::from_iter(
            found
                .into_iter()
                .filter_map(|(what, holds)| holds.then_some(what)),
        )
    }
}

impl Manager {
    pub(super) async fn fetch_index(
        &self,
        spec: &RepositorySpec,
        seen: &Seen,
    ) -> Result<VerifiedIndex, Message> {
        let trust = spec.trusted()?;
        let fetcher = Access::default()
            .fetcher(
                &self.store.cluster,
                &FetcherPool::new(BlobCache::default()),
                Some(spec),
            )
            .await?;
        let index = fetcher
            .index(&spec.url, &trust, seen, jiff::Timestamp::now(), None)
            .await;
        index.map_err(Message::from)
    }

    /// The subscription of this name, if there is one.
    pub async fn subscription(&self, name: &str) -> Result<Option<RepositorySpec>, Error> {
        if !pricelist::spec::is_package_name(name) {
            return Ok(None);
        }
        Ok(self
            .store
            .get(name)
            .await?
            .map(|repository: Repository| repository.spec))
    }

    /// Verifies the index and subscribes to it, or changes the subscription of that name. Gives the
    /// number of its packages, and warnings.
    pub async fn add_repository(
        &self,
        name: &str,
        mut spec: RepositorySpec,
    ) -> Result<(usize, Vec<Message>), Error> {
        let refused = |cause| Error::Repository {
            name: name.to_owned(),
            cause,
        };
        if !pricelist::spec::is_package_name(name) {
            return Err(refused(message!("wrong-repository-name")));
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
        Ok((index.index.packages.len(), index_warnings(&index)))
    }

    /// All Repositories, by name.
    pub async fn repositories(&self) -> Result<Vec<RepositoryRow>, Error> {
        let row = |repository: Repository| {
            let ready = repository.status.conditions.get("Ready");
            let count = message!("package-count", count = repository.status.packages);
            RepositoryRow {
                name: repository.name().to_owned(),
                priority: repository.spec.priority,
                packages: repository.status.packages,
                ready: repository.status.conditions.ready(),
                url: repository
                    .spec
                    .url
                    .parse::<Location>()
                    .map_or(repository.spec.url, |location| location.to_string()),
                reason: ready.map(|ready| ready.reason.clone()).unwrap_or_default(),
                message: ready.map(|ready| ready.message.get()),
                has_remarks: ready.is_some_and(|ready| !ready.message.is_only(&count)),
            }
        };
        Ok(self.store.list("").await?.into_iter().map(row).collect())
    }

    /// Has the controller fetch these repositories now, or all if none is named, and gives their rows.
    pub async fn update_repositories(&self, names: &[String]) -> Result<Vec<RepositoryRow>, Error> {
        let known = Vec::from_iter(self.repositories().await?.into_iter().map(|row| row.name));
        if let Some(name) = names.iter().find(|name| !known.contains(name)) {
            let (name, nearest) = (name.clone(), userfiles::nearest(name, &known).cloned());
            return Err(Error::NoSuchRepository { name, nearest });
        } else if known.is_empty() {
            return Err(Error::NoRepositories);
        }
        let names = if names.is_empty() { &known[..] } else { names };
        let answers = together(names.iter().map(|name| self.refresh(name)));
        for (name, answered) in names.iter().zip(answers.all().await) {
            if !answered? {
                return Err(message!("repository-not-updated", name).into());
            }
        }
        let mut rows = self.repositories().await?;
        rows.retain(|row| names.contains(&row.name));
        Ok(rows)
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
        Ok(BlobStore::indexes(&self.store.cluster, name)
            .keep_only(&[])
            .await?)
    }
}
