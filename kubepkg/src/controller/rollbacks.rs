//! Going back, after a failure or on request.

use std::sync::Arc;

use serde_json::json;

use super::actor::{Actor, State};
use super::gates::order_digest;
use super::status::{Report, Step, Turn};
use crate::api::{Package, Phase, Revision, keys, now, reason};
use crate::engine::Fault;
use crate::record::Record;
use crate::world::Member;

impl Actor {
    /// Restores the last good revision after a failed upgrade.
    pub async fn undo(
        &mut self,
        state: &mut State,
        package: &Arc<Package>,
        report: &mut Report,
        good: i64,
    ) -> Result<Step, Fault> {
        self.tidy(state, package).await?;
        let mut draft = match self.restoration(state, package, good).await {
            Err(Fault::Refused(_, why)) => {
                state.unrestorable = Some(why);
                return Ok(Step::Again);
            }
            draft => draft?,
        };
        let failed = state.revisions.last().ok_or(Fault::Interrupted)?;
        draft.revision.annotate(
            keys::FAILED_AT,
            failed
                .annotation(keys::FAILED_AT)
                .map_or_else(now, str::to_owned),
        );
        draft.revision.annotate(
            keys::CAUSE,
            format!("{} failed: {}", failed.spec.version, failed.status.message),
        );
        if failed.flag(keys::HOOK_FAILED) {
            draft.revision.annotate(keys::HOOK_FAILED, "true");
        }
        self.commit(state, package, &mut draft).await?;
        self.execute(
            state,
            package,
            report,
            Turn::default(),
            (draft.record, draft.previous),
        )
        .await
    }

    /// Answers the rollback annotation. It is removed once the status shows the answer.
    pub async fn roll_back(
        &mut self,
        state: &mut State,
        package: &Arc<Package>,
        report: &mut Report,
        target: &str,
        member: &Member,
    ) -> Result<Step, Fault> {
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
            let world = context.world();
            let broken = world.broken_by_move(&self.name, &from.spec.version, &to.spec.version);
            broken.or_else(|| world.lacking_for(package, to))
        });
        let refusal = match (number, breakage) {
            _ if begun => None,
            (None, _) => Some(format!("{target:?} is not a revision's number")),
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
                Err(Fault::Refused(_, cause)) => Some(cause),
                Err(other) => return Err(other),
            },
        };
        let refusal = refusal
            .map(|cause| format!("the rollback was refused and nothing was changed: {cause}"));
        report.rollback_refused(refusal.as_deref());
        report.revisions(state);
        match &refusal {
            Some(refusal) => {
                report
                    .send(&context, reason::ROLLBACK_FAILED, refusal)
                    .await?
            }
            None => {
                report
                    .send(
                        &context,
                        reason::PROGRESSING,
                        &format!("rolling back to revision {target}"),
                    )
                    .await?
            }
        }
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
        context.heard_of_package(context.store.patch(&self.name, &json!(patch)).await?, false);
        Ok(Step::Again)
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
