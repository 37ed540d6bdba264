//! One Repository's task: fetch, verify, keep a copy, report.

use std::sync::Arc;
use std::time::Duration;

use cluster::ApiError;
use jiff::Timestamp;
use pricelist::fetch::{FetchError, IndexFiles, VerifiedIndex};
use signing::{Refusal, Trust};
use tokio::sync::watch;
use wording::{Message, Worded, message};

use super::context::{Context, IndexStatus};
use crate::api::{Repository, keys, now};
use crate::blobs::BlobStore;
use crate::compute;
use crate::phrases::{some_of, with_remarks};

/// The reason of the Ready condition, and its message.
type Trouble = (&'static str, Message);

struct Subscriber {
    context: Arc<Context>,
    /// With the status that this task last wrote.
    repository: Repository,
    held: Option<VerifiedIndex>,
    /// The files of which the cluster has a copy.
    copied: Option<IndexFiles>,
    /// Whether `held` was looked for under the present spec.
    restored: bool,
}

pub async fn follow(context: Arc<Context>, mut subscription: watch::Receiver<Arc<Repository>>) {
    let repository = Repository::clone(&subscription.borrow_and_update());
    let mut this = Subscriber {
        context,
        repository,
        held: None,
        copied: None,
        restored: false,
    };
    let mut backoff = Duration::ZERO;
    loop {
        let asked = this.repository.clone();
        let round = async {
            let interval = asked
                .spec
                .interval
                .map_or(Duration::from_secs(600), |interval| {
                    interval.0.max(Duration::from_secs(1))
                });
            let outcome = this
                .refresh()
                .await
                .inspect_err(|error| tracing::warn!("repository {}: {error}", asked.name()));
            backoff = match outcome {
                Ok(true) => Duration::ZERO,
                _ => (backoff * 2).clamp(
                    Duration::from_secs(1),
                    interval.min(Duration::from_secs(60)),
                ),
            };
            tokio::time::sleep(if backoff.is_zero() { interval } else { backoff }).await;
        };
        let changed = async {
            let differs = |now: &Arc<Repository>| {
                now.spec != asked.spec || now.metadata.annotations != asked.metadata.annotations
            };
            subscription.wait_for(differs).await.map(|now| now.clone())
        };
        tokio::select! {
            () = round => {}
            now = changed => match now {
                Ok(now) => {
                    this.restored &= now.spec == asked.spec;
                    (this.repository.metadata, this.repository.spec) = (now.metadata.clone(), now.spec.clone());
                }
                Err(_deleted) => break,
            },
        }
    }
    let (context, name) = (&this.context, this.repository.name());
    if !context.repositories().0.contains_key(name) {
        let _ = BlobStore::indexes(&context.store.cluster, name)
            .keep_only(&[])
            .await;
    }
}

fn trouble(error: &FetchError) -> Trouble {
    (error.reason(), error.message())
}

impl Subscriber {
    /// Tells whether the repository is ready.
    async fn refresh(&mut self) -> Result<bool, ApiError> {
        let outcome = match self.repository.spec.trusted() {
            Err(cause) => {
                (self.held, self.restored) = (None, false);
                Err(("IndexRefused", cause))
            }
            Ok(trust) => {
                let baked = self.restore(&trust).await?;
                match (self.repository.spec.offline_only(), &self.held) {
                    (false, _) => self.fetch(&trust).await,
                    (true, Some(_)) => baked,
                    (true, None) => baked.and(Err(("FetchFailed", message!("no-local-copy")))),
                }
            }
        };
        let index_status = outcome.clone().map_or_else(
            |(_, cause)| IndexStatus::Failed(cause),
            |()| IndexStatus::Loaded,
        );
        self.set_index(index_status);
        self.report(&outcome).await?;
        Ok(outcome.is_ok())
    }

    fn set_index(&self, index_status: IndexStatus) {
        self.context.set_index(
            &self.repository,
            self.held.as_ref().map(|held| held.index.clone()),
            index_status,
        );
    }

    /// Takes the newer of the cluster's copy and the baked one, and tells whether the baked one is sound.
    async fn restore(&mut self, trust: &Trust) -> Result<Result<(), Trouble>, ApiError> {
        if self.restored {
            return Ok(Ok(()));
        }
        self.held = self.repository.copy(&self.context.store.cluster).await?;
        self.copied = self.held.as_ref().map(|held| held.files.clone());
        let mut soundness = Ok(());
        if let Some(baked) = self
            .context
            .options
            .baked
            .iter()
            .find(|baked| baked.url == self.repository.spec.url)
        {
            let files = baked.files.clone();
            let (trust, seen, at) = (trust.clone(), self.repository.seen(), baked.judged_at);
            match compute(move || files.verify(&trust, &seen, Some(at))).await {
                Ok(baked)
                    if self
                        .held
                        .as_ref()
                        .is_none_or(|held| held.index.generated < baked.index.generated) =>
                {
                    self.held = Some(baked)
                }
                // The price list has moved on since the bake.
                Ok(_)
                | Err(FetchError::Refused(Refusal::Replay { .. } | Refusal::RootRollback { .. })) =>
                    {}
                Err(error) => {
                    soundness = Err((error.reason(), message!("baked-copy-refused", error)))
                }
            }
        }
        self.restored = soundness.is_ok() || !self.repository.spec.offline_only();
        self.set_index(IndexStatus::Untried);
        Ok(soundness)
    }

    async fn fetch(&mut self, trust: &Trust) -> Result<(), Trouble> {
        let (context, spec) = (&self.context, &self.repository.spec);
        let fetcher = context
            .options
            .access
            .fetcher(&context.store.cluster, &context.fetchers, Some(spec))
            .await;
        let fetcher = fetcher.map_err(|cause| ("FetchFailed", cause))?;
        let mut seen = self.repository.seen();
        seen.generated = seen
            .generated
            .max(self.held.as_ref().and_then(|held| held.index.generated));
        let previous = self.held.as_ref().map(|held| &held.files);
        let fetched = fetcher
            .index(&spec.url, trust, &seen, Timestamp::now(), previous)
            .await;
        self.held = Some(fetched.map_err(|error| trouble(&error))?);
        self.repository.status.last_fetched = now();
        Ok(())
    }

    /// The copy is written before the status names it, and the old one is deleted after.
    async fn report(&mut self, outcome: &Result<(), Trouble>) -> Result<(), ApiError> {
        let (context, repository) = (&self.context, &self.repository);
        let (metadata, mut status) = (&repository.metadata, repository.status.clone());
        let blobs = BlobStore::indexes(&context.store.cluster, repository.name());
        let (mut notes, mut copy) = (Vec::new(), None);
        status.packages = self
            .held
            .as_ref()
            .map_or(0, |held| held.index.packages.len());
        status.observed_refresh = repository
            .annotation(keys::REFRESH)
            .unwrap_or_default()
            .to_owned();
        let expiring = self
            .held
            .as_ref()
            .and_then(|held| held.expiry_warning(Timestamp::now()));
        match expiring.filter(|_| !repository.spec.offline_only()) {
            Some(warning) => {
                status
                    .conditions
                    .set("Expiring", true, "IndexExpiring", warning.clone(), metadata);
                notes.push(warning);
            }
            None => status.conditions.remove("Expiring"),
        }
        if let Some(held) = &self.held {
            let same = |old: &IndexFiles| {
                (&old.index, &old.signature, &old.roots)
                    == (&held.files.index, &held.files.signature, &held.files.roots)
            };
            if !self.copied.as_ref().is_some_and(same) {
                let files = held.files.clone();
                copy = Some(blobs.put(compute(move || files.to_bytes()).await).await?);
            }
            status.index_digest = held.digest.to_string();
            status.index_generated = held.index.generated;
            if let Some(root) = &held.root {
                (status.root_version, status.root_digest) = (root.version, root.digest.clone());
            }
            notes.extend(held.warnings.iter().cloned());
        }
        let (reason, message) = match outcome {
            Ok(()) => {
                notes.extend(
                    repository
                        .spec
                        .offline_only()
                        .then(|| message!("offline-only")),
                );
                let count = message!("package-count", count = status.packages);
                let notes = (!notes.is_empty()).then(|| some_of(&notes, "; "));
                ("IndexLoaded", with_remarks(count, notes))
            }
            Err((reason, cause)) if self.held.is_some() => {
                (*reason, message!("last-index-stays", cause))
            }
            Err(trouble) => trouble.clone(),
        };
        let changed = status
            .conditions
            .get("Ready")
            .is_none_or(|ready| ready.reason != reason);
        status
            .conditions
            .set("Ready", outcome.is_ok(), reason, message.clone(), metadata);
        let stored = context
            .repositories()
            .0
            .get(repository.name())
            .map(|repo| repo.repository.borrow().status.clone());
        if stored.as_ref() != Some(&status) {
            context.store.set_status(repository, &status).await?;
        }
        if changed {
            context.event(repository, outcome.is_ok(), reason, &message);
        }
        if let Some(address) = copy {
            blobs.keep_only(&[&address]).await?;
            self.copied = self.held.as_ref().map(|held| held.files.clone());
        }
        self.repository.status = status;
        Ok(())
    }
}
