//! Making revisions and carrying them out.
//!
//! The order of writes is what makes a crash harmless: the record, then the PackageRevision that
//! names it, then the objects, and last the revision's phase.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use cluster::object::Key;
use cluster::{ApiError, View, with_warnings};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;
use wording::{Message, message};

use super::Reconciler;
use super::decide::backoff;
use super::preconditions::{Desired, desired_state, order_digest};
use super::prepare::Draft;
use super::selection::select;
use super::state::PackageState;
use super::status::{Requeue, StatusWriter, WorkerSlot};
use crate::api::{
    ComponentStatus, Package, PackageSpec, Phase, Revision, RevisionSpec, RevisionStatus, keys,
    now, reason,
};
use crate::controller::context::{ChangeCounts, Context};
use crate::engine::{Engine, Journal, ResourceManager, Waiter};
use crate::failure::{HOOK_FAILED, ReconcileError, Refusal};
use crate::phrases::{some_of, with_remarks};
use crate::record::Record;
use crate::render::values_from::Mask;
use crate::store::Store;

/// A desired state that could not be made into a revision.
pub struct RefusedUpgrade {
    of: String,
    /// Picks what must happen for another try to be worth making before `until`.
    awaited: fn(&ChangeCounts) -> u64,
    change_counts: ChangeCounts,
    count: u32,
    until: Instant,
    refusal: Refusal,
}

impl RefusedUpgrade {
    fn stands(&self, now: &ChangeCounts) -> bool {
        (self.awaited)(&self.change_counts) == (self.awaited)(now) && self.until > Instant::now()
    }
}

impl Reconciler {
    /// Makes and applies a revision for the desired state, or says why not. A refusal stands for
    /// a while, unless something that may matter changes.
    pub async fn upgrade(
        &mut self,
        state: &mut PackageState,
        package: &Arc<Package>,
        report: &mut StatusWriter,
        desired: &Desired,
        attempt: u32,
    ) -> Result<Requeue, ReconcileError> {
        let context = self.context.clone();
        let (adopt, drift_policy) = (package.flag(keys::ADOPT), package.spec.drift_policy);
        let of = format!("{} {adopt} {drift_policy:?}", desired.digest);
        let change_counts = *context.change_counts.borrow();
        let mut earlier = self.refusal.take().filter(|refused| refused.of == of);
        if let Some(refused) = earlier.take_if(|refused| refused.stands(&change_counts)) {
            return Err(self.refuse(refused, report));
        }
        let preparing = || message!("preparing", version = desired.source.spec.version);
        let progress = watch::Sender::new(earlier.is_none().then(preparing));
        // The large futures are made only once it is this package's turn.
        let mut slot = WorkerSlot::default();
        slot.take(&context).await;
        let mut rendered = false;
        let draft = Box::pin(async {
            // A template may loop for minutes.
            let unchecked = tokio::select! {
                unchecked = self.render(state, package, desired) => unchecked?,
                () = self.until_unwanted(package, &desired.digest) => return Err(ReconcileError::Interrupted),
            };
            rendered = true;
            self.check(state, package, unchecked).await
        });
        let refusal = match Box::pin(report.during(
            &context,
            &mut slot,
            reason::PROGRESSING,
            &progress,
            draft,
        ))
        .await
        {
            Ok(mut draft) => {
                (draft.revision).annotate(keys::DESIRED_DIGEST, &desired.digest);
                draft.revision.annotate(keys::ATTEMPT, attempt.to_string());
                Box::pin(self.commit(state, package, &mut draft)).await?;
                let records = (draft.record, draft.previous);
                return Box::pin(self.execute(state, package, report, slot, records)).await;
            }
            Err(ReconcileError::Refused(refusal)) => refusal,
            Err(other) => return Err(other),
        };
        let count = earlier.map_or(0, |earlier| earlier.count + 1);
        let longest = match refusal.by_webhook {
            true => context
                .options
                .retry_backoff_max
                .min(Duration::from_secs(20)),
            false => context.options.retry_backoff_max,
        };
        let awaited: fn(&ChangeCounts) -> u64 = match refusal.reason {
            reason::CONFLICT | reason::CRD_OWNERSHIP_CONFLICT => |all| all.releases,
            _ if rendered => |all| all.kinds,
            _ => |all| all.indexes,
        };
        let until = Instant::now() + backoff(count, Duration::from_secs(2), longest);
        Err(self.refuse(
            RefusedUpgrade {
                of,
                awaited,
                change_counts,
                count,
                until,
                refusal,
            },
            report,
        ))
    }

    fn refuse(&mut self, refused: RefusedUpgrade, report: &mut StatusWriter) -> ReconcileError {
        report.again_in(refused.until.saturating_duration_since(Instant::now()));
        self.refusal.insert(refused).refusal.clone().into()
    }

    pub async fn commit(
        &mut self,
        state: &mut PackageState,
        package: &Package,
        draft: &mut Draft,
    ) -> Result<(), ReconcileError> {
        let (store, revision) = (&self.context.store, &mut draft.revision);
        let address = draft.record.store(&store.cluster, &self.name).await?;
        state.records.retain(|old| *old != address);
        state.records.push(address.clone());
        revision.annotate(keys::RECORD, address);
        revision.set_label(keys::PACKAGE, &self.name);
        if draft.record.parts.iter().any(|part| !part.notes.is_empty()) {
            revision.set_label(keys::HAS_NOTES, "true");
        }
        revision.metadata.owner_references = Some(vec![package.owner_reference(&store.group)]);
        state.revisions.reserve_exact(1);
        state.revisions.push(store.save(revision).await?);
        (state.unrestorable, self.begun) = (None, Some((revision.spec.revision, Instant::now())));
        Ok(())
    }

    /// Takes up the newest revision, which a crash or an error has left unfinished.
    pub async fn resume(
        &mut self,
        state: &mut PackageState,
        package: &Arc<Package>,
        report: &mut StatusWriter,
    ) -> Result<Requeue, ReconcileError> {
        let mut slot = WorkerSlot::default();
        slot.take(&self.context).await;
        let newest = state.revisions.last().ok_or(ReconcileError::Interrupted)?;
        let record = Record::of(&self.context.store.cluster, newest)
            .await?
            .ok_or(ReconcileError::Interrupted)?;
        let previous = self.good_record(state).await?;
        Box::pin(self.execute(state, package, report, slot, (record, previous))).await
    }

    /// Applies the newest revision, and gives it its phase.
    pub async fn execute(
        &mut self,
        state: &mut PackageState,
        package: &Arc<Package>,
        report: &mut StatusWriter,
        mut slot: WorkerSlot,
        (mut record, previous): (Record, Option<Record>),
    ) -> Result<Requeue, ReconcileError> {
        let context = self.context.clone();
        let (store, engine) = (&context.store, &context.engine.writing_for(&package.spec));
        self.delete_orphaned_records(state).await?;
        report.revisions(state);
        report.hide(&record);
        let revision = state
            .revisions
            .last()
            .ok_or(ReconcileError::Interrupted)?
            .clone();
        if let Some(guard) = &context.image_guard {
            guard.prepare_for(&revision).await?;
        }
        let number = revision.spec.revision;
        let resumed = self.begun.is_none_or(|(begun, _)| begun != number);
        if resumed {
            context.event(
                package,
                false,
                "Interrupted",
                &message!("revision-resumed", number),
            );
            self.begun = Some((number, Instant::now()));
        }
        let digests =
            [keys::ORDER_DIGEST, keys::DESIRED_DIGEST].map(|key| revision.annotation(key));
        let wanted = || self.still_wanted(package, digests);
        let progress = watch::Sender::new(Some(message!("applying", number)));
        let started = self.begun.map_or_else(Instant::now, |(_, started)| started);
        let waiter = Waiter::new(
            started,
            package.spec.timeout(),
            &self.trigger,
            &progress,
            &wanted,
        );
        let path = store.path::<RevisionSpec>(revision.name());
        let journal = Journal::new(
            &store.cluster,
            path,
            revision.metadata.uid.clone().unwrap_or_default(),
            revision.annotation(keys::STEPS_DONE),
        );
        let resources = ResourceManager {
            engine,
            package: &self.name,
            spec: &package.spec,
            previous: previous.as_ref(),
        };
        let matches = state.matches.get_or_insert_default();
        let rollout = async {
            let rollout = Box::pin(resources.roll_out(&mut record, &waiter, journal, matches));

            tokio::select! {
                outcome = rollout => outcome,
                never = mark_if_slow(store, &revision) => match never {},
            }
        };
        let rollout = with_warnings(rollout);
        let (outcome, warnings) = report
            .during(&context, &mut slot, reason::PROGRESSING, &progress, rollout)
            .await;
        drop(slot);
        // A quota or a policy may refuse Helm's record, which no dry run covers.
        let outcome = outcome.map_err(|error| match error {
            ReconcileError::Api(error)
                if error.is_final()
                    || waiter.overdue() && matches!(error, ApiError::Refused(_)) =>
            {
                ReconcileError::failed(error.into())
            }
            other => other,
        });
        let components = record.parts.iter().map(|part| ComponentStatus {
            name: part.name.clone(),
            backend_revision: part.helm_revision,
        });
        let mut status = RevisionStatus {
            components: components.collect(),
            ..RevisionStatus::default()
        };
        match outcome {
            Ok(changes) => {
                tracing::info!("package {}: {}", self.name, changes.summary());
                if package.flag(keys::ADOPT) && record.adopt {
                    context.update_package(
                        store
                            .annotate::<PackageSpec>(&self.name, json!({keys::ADOPT: null}))
                            .await?,
                        false,
                    );
                }
                status.field_digests = state
                    .matches
                    .as_ref()
                    .map(|matches| Engine::field_digests(&record, matches, &package.spec))
                    .unwrap_or_default();
                status.phase = Phase::Applied;
                let warnings = Vec::from_iter(warnings.iter().map(Message::quote));
                let warns = (!warnings.is_empty())
                    .then(|| message!("cluster-warns", warnings = some_of(&warnings, "; ")));
                let mut notes = resumed
                    .then(|| message!("resumed"))
                    .into_iter()
                    .chain(warns);
                if let Some(first) = notes.next() {
                    status.set_message(with_remarks(first, notes));
                }
                wake_blocked(&context, &record);
            }
            Err(ReconcileError::Refused(refusal)) => {
                let mut marks = json!({keys::FAILED_AT: now()});
                if refusal.reason == HOOK_FAILED {
                    marks[keys::HOOK_FAILED] = json!("true");
                }
                store
                    .annotate::<RevisionSpec>(revision.name(), marks)
                    .await?;
                status.phase = Phase::Failed;
                status.set_message(
                    Mask::of(&package.spec.reader(&store.cluster), package)
                        .await
                        .with(package, &record.hidden_values)
                        .message(refusal.message),
                );
            }
            Err(passing) => return Err(passing),
        }
        let finished = store.set_status(&revision, &status).await?;
        context.outcomes.count(&finished);
        tracing::info!(
            "package {}: revision {number} ({}) is {:?} {}",
            self.name,
            finished.spec.version,
            status.phase,
            status.text()
        );
        state.revisions.pop();
        state.revisions.push(finished);
        (state.outline, state.history_pruned) = (Some(record.outline()), false);
        Ok(Requeue::Now)
    }

    async fn until_unwanted(&self, began_with: &Package, desired: &str) {
        while self.still_wanted(began_with, [None, Some(desired)]) {
            self.trigger.notified().await;
        }
    }

    /// Whether the order or else the desired state with this digest is still what the Package asks for.
    fn still_wanted(&self, began_with: &Package, [order, recorded]: [Option<&str>; 2]) -> bool {
        let graph = self.context.graph();
        let Some((member, package)) = graph
            .get(&self.name)
            .and_then(|member| Some((member, member.wanted()?)))
        else {
            return false;
        };
        // A new index may offer a version that does not fail.
        let reselect = select(
            &graph,
            &self.context.repositories(),
            package,
            &self.context.store.group,
            self.context.options.keep_versions,
        )
        .source
        .is_some();
        let current = match order {
            Some(order) => order_digest(member, package) == order,
            None => desired_state(&graph, member, package, None, Some(&package.status.version))
                .map_or(true, |desired| {
                    recorded == Some(&desired.continuing(recorded, member, package).digest)
                }),
        };
        let same_object = package.metadata.uid == began_with.metadata.uid
            && package.metadata.generation == began_with.metadata.generation;
        let same_request = package.retry() == began_with.retry()
            && package.annotation(keys::ROLLBACK_TO).is_none();
        current && same_object && same_request && !reselect
    }
}

/// Without a status a revision counts as Applying; a slow one is worth saying so.
async fn mark_if_slow(store: &Store, revision: &Revision) -> Infallible {
    tokio::time::sleep(store.cluster.leisure(Duration::from_secs(1))).await;
    let patch = json!({"metadata": {"resourceVersion": revision.metadata.resource_version}, "status": {"phase": Phase::Applying}});
    let path = format!("{}/status", store.path::<RevisionSpec>(revision.name()));
    let _ = store.cluster.patch(&path, &patch, View::Metadata).await;
    std::future::pending().await
}

/// What an applied record has given up, or the kinds that it has brought, may be what others wait for.
fn wake_blocked(context: &Context, record: &Record) {
    let gave_up = !record.leftovers.is_empty() || !record.leftover_releases.is_empty();
    let defined = |key: &Key| key.is_crd() || key.group == "apiregistration.k8s.io";
    let defines = record.holdings().iter().any(|entry| defined(&entry.key));
    context.change_counts.send_if_modified(|change_counts| {
        change_counts.releases += u64::from(gave_up);
        change_counts.kinds += u64::from(defines);
        gave_up || defines
    });
}
