//! A Package's status. It is written only when it has changed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cluster::ApiError;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::Instant;
use wording::{Message, message};

use super::state::PackageState;
use crate::api::{
    Dependency, HistoryEntry, Kept, Package, PackageStatus, Repair, Retry, Revision, StoredMessage,
    now, reason,
};
use crate::controller::context::Context;
use crate::failure::Refusal;
use crate::phrases::some_of;
use crate::record::Record;
use crate::render::values_from::Mask;

/// The condition that tells of a rollback that was asked for and not begun.
pub const ROLLBACK_REFUSED: &str = "RollbackRefused";
/// How long such a refusal also shows in the Ready condition.
const REFUSAL_SHOWN: Duration = Duration::from_secs(60);
/// Work that ends sooner than this is not worth a write to say that it is under way.
const QUIET_START: Duration = Duration::from_millis(400);
/// After this a package no longer counts as one of the workers, so that a slow one holds up no other.
const LONGEST_SLOT: Duration = Duration::from_secs(3);

/// How a step ends.
pub enum Requeue {
    Now,
    /// Until something changes, or until then.
    After(Option<Instant>),
}

/// A place among the workers. A package keeps one from its rendering to its last write, so that
/// the records of a long queue are not all in memory at once.
#[derive(Default)]
pub struct WorkerSlot(Option<OwnedSemaphorePermit>);

impl WorkerSlot {
    pub async fn take(&mut self, context: &Context) {
        if self.0.is_none() {
            self.0 = context.workers.clone().acquire_owned().await.ok();
        }
    }
}

/// The status that a step is putting together.
pub struct StatusWriter {
    package: Arc<Package>,
    status: PackageStatus,
    /// Those of the newest revision.
    hidden_values: Vec<serde_json::Value>,
    pub again: Option<Instant>,
}

impl StatusWriter {
    pub fn new(package: &Arc<Package>) -> Self {
        let mut status = package.status.clone();
        status.retry = None;
        Self {
            package: package.clone(),
            status,
            hidden_values: Vec::new(),
            again: None,
        }
    }

    pub fn again_in(&mut self, pause: Duration) {
        let when = Instant::now() + pause;
        self.again = Some(self.again.map_or(when, |earlier| earlier.min(when)));
    }

    pub fn observe(&mut self, source: &str, passed_values: String) {
        let status = &mut self.status;
        let refused = status
            .conditions
            .get(ROLLBACK_REFUSED)
            .map(|refused| refused.observed_generation);
        if refused != self.package.metadata.generation
            || status.observed_retry != self.package.retry()
        {
            status.conditions.remove(ROLLBACK_REFUSED);
        }
        (status.observed_source, status.observed_passed_values) =
            (source.to_owned(), passed_values);
        self.package.retry().clone_into(&mut status.observed_retry);
    }

    pub fn dependencies(&mut self) -> &mut BTreeMap<String, Dependency> {
        self.status.dependencies.clear();
        &mut self.status.dependencies
    }

    pub fn hide(&mut self, record: &Record) {
        self.hidden_values.clone_from(&record.hidden_values);
    }

    pub fn revisions(&mut self, state: &PackageState) {
        state.outline.iter().for_each(|record| self.hide(record));
        let good = state
            .good()
            .map(|good| (good.spec.version.clone(), good.spec.variant.clone()));
        (self.status.version, self.status.variant) = good.unwrap_or_default();
        self.status.build = state.good().and_then(Revision::build);
        self.status.requires = state.good().map(Revision::requires).unwrap_or_default();
        self.status.current_revision = state
            .revisions
            .last()
            .map_or(0, |newest| newest.spec.revision);
        let limit = self
            .package
            .spec
            .revision_history_limit
            .unwrap_or(10)
            .clamp(1, 10) as usize;
        let newest = state.revisions.iter().rev().take(limit).enumerate();
        self.status.history = Vec::from_iter(newest.map(|(age, revision)| HistoryEntry {
            revision: revision.spec.revision,
            version: revision.spec.version.clone(),
            phase: state.phase_of(revision, age),
        }));
        // What was on offer may have just been applied.
        if self.status.available_version == self.status.version {
            self.status.available_version.clear();
        }
    }

    fn flag(&mut self, kind: &str, reason: &str, message: Option<Message>) {
        match message {
            Some(message) => {
                self.status
                    .conditions
                    .set(kind, true, reason, message, &self.package.metadata)
            }
            None => self.status.conditions.remove(kind),
        }
    }

    pub fn set_available(&mut self, available: String, yanked: Option<String>) {
        self.status.available_version = available;
        let message = yanked.map(|why| {
            message!(
                "yanked",
                version = self.status.version,
                why = Message::quote(why)
            )
        });
        self.flag("Yanked", "VersionYanked", message);
    }

    pub fn drift(&mut self, findings: &[Message]) {
        let message = (!findings.is_empty()).then(|| some_of(findings, "; "));
        self.flag("Drifted", "DriftDetected", message);
    }

    pub fn kept(&mut self, kept: Vec<Kept>) {
        self.status.kept = kept;
    }

    pub fn repaired(&mut self, message: Message) {
        self.status.last_repair = Some(Repair {
            time: now(),
            message: StoredMessage::new(message, 4000),
        });
    }

    /// Says when the next attempt is due, and asks for a reconcile then.
    pub fn retry(&mut self, attempts: u32, due: jiff::Timestamp) {
        let next_attempt = format!("{due:.0}");
        self.status.retry = Some(Retry {
            attempts,
            next_attempt,
        });
        let pause = jiff::Timestamp::now().duration_until(due);
        self.again_in(pause.try_into().unwrap_or_default());
    }

    pub fn rollback_refused(&mut self, cause: Option<Message>) {
        self.status.conditions.remove(ROLLBACK_REFUSED);
        self.flag(ROLLBACK_REFUSED, reason::ROLLBACK_FAILED, cause);
    }

    /// A refused rollback changed nothing, so it keeps the package from being Ready only for a while.
    pub fn recent_refusal(&mut self) -> Option<Refusal> {
        let refused = self.status.conditions.get(ROLLBACK_REFUSED)?.clone();
        let age = jiff::Timestamp::now().duration_since(refused.last_transition_time.parse().ok()?);
        self.again_in(REFUSAL_SHOWN.checked_sub(age.unsigned_abs())?);
        Some(Refusal::new(reason::ROLLBACK_FAILED, refused.message.get()))
    }

    pub async fn send(
        &mut self,
        context: &Context,
        reason: &str,
        message: Message,
    ) -> Result<(), ApiError> {
        let ready = [reason::SUCCEEDED, reason::ROLLED_BACK].contains(&reason);
        let message = match ready {
            true => message,
            false => Mask::of(
                &self.package.spec.reader(&context.store.cluster),
                &self.package,
            )
            .await
            .with(&self.package, &self.hidden_values)
            .message(message),
        };
        self.status.conditions.set(
            "Ready",
            ready,
            reason,
            message.clone(),
            &self.package.metadata,
        );
        let Some(stored) = context.graph().package(self.package.name()).cloned() else {
            return Ok(());
        };
        if stored.status != self.status {
            context.update_package(
                context
                    .store
                    .set_status(&self.package, &self.status)
                    .await?,
                false,
            );
            let passing = [
                reason::PROGRESSING,
                reason::REQUIREMENTS_NOT_MET,
                reason::REMOVING,
            ]
            .contains(&reason);
            if !passing
                && (stored.reason() != reason
                    || stored.status.current_revision != self.status.current_revision)
            {
                context.event(&self.package, ready, reason, &message);
            }
        }
        Ok(())
    }

    /// Runs `work` as one of the workers, and meanwhile shows what `progress` says, if anything.
    pub async fn during<T>(
        &mut self,
        context: &Context,
        slot: &mut WorkerSlot,
        reason: &str,
        progress: &watch::Sender<Option<Message>>,
        work: impl Future<Output = T>,
    ) -> T {
        slot.take(context).await;
        let (finished, mut ended) = watch::channel(false);
        let work = async {
            let outcome = work.await;
            finished.send_replace(true);
            outcome
        };
        let (mut news, mut waits) = (progress.subscribe(), progress.subscribe());
        // A write in flight is finished, so that it cannot overtake the final status.
        let narrate = async {
            let cluster = &context.store.cluster;
            let mut pause = QUIET_START;
            news.mark_changed();
            loop {
                let due = async {
                    tokio::time::sleep(cluster.leisure(pause)).await;
                    let _ = news.changed().await;
                };
                tokio::select! {
                    biased;
                    _ = ended.changed() => return,
                    () = due => {}
                }
                let message = news.borrow_and_update().clone();
                if let Some(message) = message {
                    let _ = self.send(context, reason, message).await;
                }
                pause = Duration::from_secs(1);
            }
        };
        let give_way = async {
            let _ = tokio::time::timeout(LONGEST_SLOT, waits.changed()).await;
            slot.0 = None;
            std::future::pending().await
        };
        tokio::select! {
            (outcome, ()) = async { tokio::join!(work, narrate) } => outcome,
            never = give_way => never,
        }
    }
}
