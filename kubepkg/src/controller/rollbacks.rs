//! Going back, after a failure or on request.

use std::sync::Arc;

use serde_json::json;

use super::actor::{Actor, State};
use super::status::{Report, Step, Turn};
use crate::api::{Package, Phase, keys, now, reason};
use crate::engine::Fault;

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
        order_digest: &str,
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
                    draft.revision.annotate(keys::ORDER_DIGEST, order_digest);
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
        context.heard_of_package(
            context
                .store
                .annotate(&self.name, json!({keys::ROLLBACK_TO: null}))
                .await?,
            false,
        );
        Ok(Step::Again)
    }
}
