//! Making revisions and carrying them out.
//!
//! The order of writes is what makes a crash harmless: the record, then the PackageRevision that
//! names it, then the objects, and last the revision's phase.

use std::sync::Arc;
use std::time::Duration;

use cluster::object::Key;
use cluster::{ApiError, with_warnings};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::actor::{Actor, State, backoff};
use super::context::Epochs;
use super::gates::{self, Desired};
use super::selection::owner;
use super::status::{Report, Step, Turn};
use crate::api::{
    ComponentStatus, Package, PackageSpec, Phase, Revision, RevisionSpec, RevisionStatus, keys,
    now, reason, shorten,
};
use crate::engine::{Engine, Fault, HOOK_FAILED, Journal, Pace, Work};
use crate::record::Record;
use crate::render::values_from::Mask;

/// A revision that has passed its checks and is not written yet.
pub struct Draft {
    pub revision: Revision,
    pub record: Record,
    /// The record of the last good revision.
    pub previous: Option<Record>,
}

/// A desired state that could not be made into a revision.
pub struct Refusal {
    of: String,
    /// Picks what must happen for another try to be worth making before `until`.
    awaited: fn(&Epochs) -> u64,
    epochs: Epochs,
    count: u32,
    until: Instant,
    reason: &'static str,
    message: String,
}

impl Actor {
    /// Makes and applies a revision for the desired state, or says why not. A refusal stands for
    /// a while, unless something that may matter changes.
    pub async fn begin(
        &mut self,
        state: &mut State,
        package: &Arc<Package>,
        report: &mut Report,
        desired: &Desired,
        attempt: u32,
    ) -> Result<Step, Fault> {
        let context = self.context.clone();
        let of = format!(
            "{} {} {:?}",
            desired.digest,
            package.flag(keys::ADOPT),
            package.spec.drift_policy
        );
        let epochs = *context.epochs.borrow();
        let earlier = self.refusal.take().filter(|refusal| refusal.of == of);
        let refusal = match earlier {
            Some(refusal)
                if (refusal.awaited)(&refusal.epochs) == (refusal.awaited)(&epochs)
                    && refusal.until > Instant::now() =>
            {
                refusal
            }
            earlier => {
                let words = format!("preparing {}", desired.source.spec.version);
                let progress = watch::Sender::new(if earlier.is_some() {
                    String::new()
                } else {
                    words
                });
                // The large futures are made only once it is this package's turn.
                let mut turn = Turn::default();
                turn.take(&context).await;
                let mut rendered = false;
                let draft = Box::pin(async {
                    // A template may loop for minutes.
                    let rendition = tokio::select! {
                        rendition = self.render(state, package, desired) => rendition?,
                        () = self.until_unwanted(package, &desired.digest) => return Err(Fault::Interrupted),
                    };
                    rendered = true;
                    self.check(state, package, rendition).await
                });
                match Box::pin(report.during(
                    &context,
                    &mut turn,
                    reason::PROGRESSING,
                    &progress,
                    draft,
                ))
                .await
                {
                    Ok(mut draft) => {
                        draft
                            .revision
                            .annotate(keys::DESIRED_DIGEST, &desired.digest);
                        draft.revision.annotate(keys::ATTEMPT, attempt.to_string());
                        Box::pin(self.commit(state, package, &mut draft)).await?;
                        let records = (draft.record, draft.previous);
                        return Box::pin(self.execute(state, package, report, turn, records)).await;
                    }
                    Err(Fault::Refused(reason, message)) => {
                        let count = earlier.map_or(0, |earlier| earlier.count + 1);
                        // A webhook may change its mind at any time, and nothing tells of that.
                        let longest = context.options.retry_backoff_max;
                        let longest = if message.contains("denied the request") {
                            longest.min(Duration::from_secs(20))
                        } else {
                            longest
                        };
                        let until =
                            Instant::now() + backoff(count, Duration::from_secs(2), longest);
                        let awaited: fn(&Epochs) -> u64 = match reason {
                            reason::CONFLICT | reason::CRD_OWNERSHIP_CONFLICT => |all| all.releases,
                            _ if rendered => |all| all.kinds,
                            _ => |all| all.offers,
                        };
                        Refusal {
                            of,
                            awaited,
                            epochs,
                            count,
                            until,
                            reason,
                            message,
                        }
                    }
                    Err(other) => return Err(other),
                }
            }
        };
        report.again_in(refusal.until.saturating_duration_since(Instant::now()));
        let refusal = self.refusal.insert(refusal);
        Err(Fault::Refused(refusal.reason, refusal.message.clone()))
    }

    pub async fn commit(
        &mut self,
        state: &mut State,
        package: &Package,
        draft: &mut Draft,
    ) -> Result<(), Fault> {
        let (store, revision) = (&self.context.store, &mut draft.revision);
        let address = draft.record.store(&store.cluster, &self.name).await?;
        state.records.retain(|old| *old != address);
        state.records.push(address.clone());
        revision.annotate(keys::RECORD, address);
        revision.set_label(keys::PACKAGE, &self.name);
        if draft.record.parts.iter().any(|part| !part.notes.is_empty()) {
            revision.set_label(keys::HAS_NOTES, "true");
        }
        revision.metadata.owner_references = Some(vec![owner(package, &store.group)]);
        state.revisions.reserve_exact(1);
        state.revisions.push(store.save(revision).await?);
        (state.unrestorable, self.begun) = (None, Some((revision.spec.revision, Instant::now())));
        Ok(())
    }

    /// Takes up the newest revision, which a crash or an error has left unfinished.
    pub async fn resume(
        &mut self,
        state: &mut State,
        package: &Arc<Package>,
        report: &mut Report,
    ) -> Result<Step, Fault> {
        let mut turn = Turn::default();
        turn.take(&self.context).await;
        let newest = state.revisions.last().ok_or(Fault::Interrupted)?;
        let record = Record::of(&self.context.store.cluster, newest)
            .await?
            .ok_or(Fault::Interrupted)?;
        let previous = self.good_record(state).await?;
        Box::pin(self.execute(state, package, report, turn, (record, previous))).await
    }

    /// Applies the newest revision, and gives it its phase.
    pub async fn execute(
        &mut self,
        state: &mut State,
        package: &Arc<Package>,
        report: &mut Report,
        mut turn: Turn,
        (mut record, previous): (Record, Option<Record>),
    ) -> Result<Step, Fault> {
        let context = self.context.clone();
        let (store, engine) = (&context.store, &context.engine);
        self.sweep(state).await?;
        report.revisions(state);
        let revision = state.revisions.last().ok_or(Fault::Interrupted)?.clone();
        let (number, mut note) = (revision.spec.revision, String::new());
        if self.begun.is_none_or(|(begun, _)| begun != number) {
            note = "resumed after the controller was interrupted".to_owned();
            context.event(
                package,
                false,
                "Interrupted",
                &format!("revision {number} is {note}"),
            );
            self.begun = Some((number, Instant::now()));
        }
        let digests =
            [keys::ORDER_DIGEST, keys::DESIRED_DIGEST].map(|key| revision.annotation(key));
        let wanted = || self.still_wanted(package, digests);
        let progress = watch::Sender::new(format!("applying revision {number}"));
        let started = self.begun.map_or_else(Instant::now, |(_, started)| started);
        let pace = Pace::new(
            started,
            package.spec.timeout(),
            &self.bell,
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
        let work = Work {
            engine,
            package: &self.name,
            spec: &package.spec,
            previous: previous.as_ref(),
        };
        let matches = state.matches.get_or_insert_default();
        let rollout = async {
            let rollout = Box::pin(work.roll_out(&mut record, &pace, journal, matches));
            let slow = async {
                // Without a status a revision counts as Applying; a slow one is worth saying so.
                tokio::time::sleep(store.cluster.leisure(Duration::from_secs(1))).await;
                let patch = json!({"metadata": {"resourceVersion": revision.metadata.resource_version}, "status": {"phase": Phase::Applying}});
                let _ = store
                    .cluster
                    .patch(
                        &format!("{}/status", store.path::<RevisionSpec>(revision.name())),
                        &patch,
                        cluster::View::Metadata,
                    )
                    .await;
                std::future::pending().await
            };
            tokio::select! {
                outcome = rollout => outcome,
                never = slow => never,
            }
        };
        let rollout = with_warnings(rollout);
        let (outcome, warnings) = report
            .during(&context, &mut turn, reason::PROGRESSING, &progress, rollout)
            .await;
        drop(turn);
        // A quota or a policy may refuse Helm's record, which no dry run covers.
        let outcome = outcome.map_err(|fault| match fault {
            Fault::Api(error)
                if error.is_final() || pace.overdue() && matches!(error, ApiError::Refused(_)) =>
            {
                Fault::failed(error.to_string())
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
            Ok(()) => {
                if package.flag(keys::ADOPT) && record.adopt {
                    context.heard_of_package(
                        store
                            .annotate::<PackageSpec>(&self.name, json!({keys::ADOPT: null}))
                            .await?,
                        false,
                    );
                }
                status.field_digests = state
                    .matches
                    .as_ref()
                    .map(|matches| Engine::field_digests(&record, matches))
                    .unwrap_or_default();
                (status.phase, status.message) =
                    (Phase::Applied, super::standing::warned(note, &warnings));
                let gave_up = !record.leftovers.is_empty() || !record.leftover_releases.is_empty();
                let defined = |key: &Key| key.is_crd() || key.group == "apiregistration.k8s.io";
                let defines = record.holdings().iter().any(|entry| defined(&entry.key));
                context.epochs.send_if_modified(|epochs| {
                    epochs.releases += u64::from(gave_up);
                    epochs.kinds += u64::from(defines);
                    gave_up || defines
                });
            }
            Err(Fault::Refused(reason, cause)) => {
                let mut marks = json!({keys::FAILED_AT: now()});
                if reason == HOOK_FAILED {
                    marks[keys::HOOK_FAILED] = json!("true");
                }
                store
                    .annotate::<RevisionSpec>(revision.name(), marks)
                    .await?;
                let cause = Mask::of(&store.cluster, package).await.text(&cause);
                (status.phase, status.message) = (Phase::Failed, shorten(&cause, 3000));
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
            status.message
        );
        state.revisions.pop();
        state.revisions.push(finished);
        (state.outline, state.tidy) = (Some(record.outline()), false);
        Ok(Step::Again)
    }

    async fn until_unwanted(&self, began_with: &Package, desired: &str) {
        while self.still_wanted(began_with, [None, Some(desired)]) {
            self.bell.notified().await;
        }
    }

    /// Whether the order or else the desired state with this digest is still what the Package asks for.
    fn still_wanted(&self, began_with: &Package, [order, recorded]: [Option<&str>; 2]) -> bool {
        let world = self.context.world();
        let Some((member, package)) = world
            .get(&self.name)
            .and_then(|member| Some((member, member.wanted()?)))
        else {
            return false;
        };
        // A new index may offer a version that does not fail.
        let reselect = super::selection::select(
            &world,
            &self.context.supplies(),
            package,
            &self.context.store.group,
        )
        .source
        .is_some();
        let current = match order {
            Some(order) => gates::order_digest(member, package) == order,
            None => gates::desire(&world, member, package, None, Some(&package.status.version))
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
