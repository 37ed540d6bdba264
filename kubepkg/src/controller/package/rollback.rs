//! Going back, after a failure or on request.

use std::sync::Arc;

use serde_json::json;
use wording::message;

use super::Reconciler;
use super::preconditions::order_digest;
use super::state::PackageState;
use super::status::{Requeue, StatusWriter, WorkerSlot};
use crate::api::{Package, Phase, Revision, keys, now, reason};
use crate::failure::ReconcileError;
use crate::graph::Member;
use crate::record::Record;

impl Reconciler {
    /// Restores the last good revision after a failed upgrade.
    pub async fn remediate(
        &mut self,
        state: &mut PackageState,
        package: &Arc<Package>,
        report: &mut StatusWriter,
        good: i64,
    ) -> Result<Requeue, ReconcileError> {
        self.prune_history(state, package).await?;
        let mut draft = match self.restoration(state, package, good).await {
            Err(ReconcileError::Refused(refusal)) => {
                state.unrestorable = Some(refusal.message);
                return Ok(Requeue::Now);
            }
            draft => draft?,
        };
        let failed = state.revisions.last().ok_or(ReconcileError::Interrupted)?;
        draft.revision.annotate(
            keys::FAILED_AT,
            failed
                .annotation(keys::FAILED_AT)
                .map_or_else(now, str::to_owned),
        );
        let (version, cause) = (&failed.spec.version, failed.status.failure());
        (draft.revision).set_cause(message!("version-failed", version, cause));
        if failed.flag(keys::HOOK_FAILED) {
            draft.revision.annotate(keys::HOOK_FAILED, "true");
        }
        self.commit(state, package, &mut draft).await?;
        self.execute(
            state,
            package,
            report,
            WorkerSlot::default(),
            (draft.record, draft.previous),
        )
        .await
    }

    /// Answers the rollback annotation. It is removed once the status shows the answer.
    pub async fn roll_back(
        &mut self,
        state: &mut PackageState,
        package: &Arc<Package>,
        report: &mut StatusWriter,
        target: &str,
        member: &Member,
    ) -> Result<Requeue, ReconcileError> {
        let context = self.context.clone();
        let number = target.parse::<i64>().ok();
        let begun = state.revisions.last().is_some_and(|newest| {
            newest.flag(keys::ROLLBACK_REQUESTED)
                && newest.status.phase == Phase::Applying
                && newest.spec.restored_from == number
        });
        let wanted = state
            .revisions
            .iter()
            .find(|revision| Some(revision.spec.revision) == number);
        let breakage = state.good().zip(wanted).and_then(|(from, to)| {
            let graph = context.graph();
            let broken = graph.broken_by_move(&self.name, &from.spec.version, &to.spec.version);
            broken.or_else(|| graph.lacking_for(package, to))
        });
        let refusal = match (number, breakage) {
            _ if begun => None,
            (None, _) => Some(message!("not-a-revision", target = format!("{target:?}"))),
            (_, Some(breakage)) => Some(breakage),
            (Some(number), None) => match self.restoration(state, package, number).await {
                Ok(mut draft) => {
                    draft.revision.annotate(keys::ROLLBACK_REQUESTED, "true");
                    let restored = restored(package, &draft.revision, &draft.record);
                    (draft.revision).annotate(keys::ORDER_DIGEST, order_digest(member, &restored));
                    self.commit(state, package, &mut draft).await?;
                    state.outline = Some(draft.record.outline());
                    None
                }
                Err(ReconcileError::Refused(refusal)) => Some(refusal.message),
                Err(other) => return Err(other),
            },
        };
        let refusal = refusal.map(|cause| message!("rollback-refused", cause));
        report.rollback_refused(refusal.clone());
        report.revisions(state);
        let (reason, message) = match refusal.clone() {
            Some(refusal) => (reason::ROLLBACK_FAILED, refusal),
            None => (reason::PROGRESSING, message!("rolling-back", target)),
        };
        report.send(&context, reason, message).await?;
        let mut patch =
            vec![json!({"op": "remove", "path": "/metadata/annotations/kubepkg.dev~1rollback-to"})];
        if let Some(newest) = state.revisions.last().filter(|_| refusal.is_none())
            && let Some(record) = Record::of(&context.store.cluster, newest).await?
            && let spec = restored(package, newest, &record).spec
            && spec != package.spec
        {
            patch.push(json!({"op": "add", "path": "/spec/components", "value": spec.components}));
            patch.extend(
                (spec.variant != package.spec.variant)
                    .then(|| json!({"op": "add", "path": "/spec/variant", "value": spec.variant})),
            );
        }
        context.update_package(context.store.patch(&self.name, &json!(patch)).await?, false);
        Ok(Requeue::Now)
    }
}

/// The Package with the values of a restored revision, so that its next change starts from those.
fn restored(package: &Package, revision: &Revision, record: &Record) -> Package {
    let mut package = package.clone();
    if let Some(settings) = &record.settings {
        package.spec.components.clone_from(settings);
        if package.spec.variant() != revision.spec.variant {
            package.spec.variant.clone_from(&revision.spec.variant);
        }
    }
    package
}
