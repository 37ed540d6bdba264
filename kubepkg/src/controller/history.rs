//! Keeping the earlier revisions, their records and Helm's in line with the newest.

use super::actor::{Actor, State};
use crate::api::{Package, Phase, Revision, RevisionStatus, keys};
use crate::chunks::Shelf;
use crate::engine::Fault;
use crate::helm_record;
use crate::record::Record;

impl State {
    /// The phase that a revision has or is about to be given; `age` is 0 for the newest.
    pub fn phase_of(&self, revision: &Revision, age: usize) -> Phase {
        let finished = self
            .revisions
            .iter()
            .rev()
            .take(age)
            .any(|later| later.status.phase != Phase::Applying);
        match revision.status.phase {
            Phase::Applied if finished => Phase::Superseded,
            Phase::Applying if age > 0 => Phase::Failed,
            phase => phase,
        }
    }

    pub fn newest_record(&self) -> Option<(&Record, bool)> {
        Some((self.outline.as_ref()?, self.revisions.last()?.good()))
    }
}

impl Actor {
    /// Ends an unfinished revision that is no longer wanted, when no other can take its place yet.
    pub async fn abandon(&self, state: &mut State) -> Result<(), Fault> {
        if let Some(newest) = state
            .revisions
            .last_mut()
            .filter(|newest| newest.status.phase == Phase::Applying)
        {
            let message = "it was abandoned, since the Package has changed".to_owned();
            let status = RevisionStatus {
                phase: Phase::Failed,
                message,
                ..newest.status.clone()
            };
            *newest = self.context.store.set_status(newest, &status).await?;
            state.tidy = false;
        }
        Ok(())
    }

    /// Deletes the records that no revision names.
    pub async fn sweep(&self, state: &mut State) -> Result<(), Fault> {
        let shelf = Shelf::records(&self.context.store.cluster, &self.name);
        let unnamed = |address: &mut String| {
            let mut revisions = state.revisions.iter();
            revisions.all(|revision| revision.annotation(keys::RECORD) != Some(address))
        };
        for address in Vec::from_iter(state.records.extract_if(.., unnamed)) {
            shelf.delete(&address).await?;
        }
        Ok(())
    }

    /// Gives older revisions their phases, drops the oldest, and tells Helm of a failure.
    pub async fn tidy(&self, state: &mut State, package: &Package) -> Result<(), Fault> {
        let store = &self.context.store;
        let failed = state
            .revisions
            .last()
            .filter(|newest| newest.status.phase == Phase::Failed && !state.tidy);
        if let Some((failed, outline)) = failed.zip(state.outline.as_ref()) {
            for part in &outline.parts {
                helm_record::set_status(
                    &store.cluster,
                    &part.release,
                    part.helm_revision,
                    "failed",
                    Some(&failed.status.message),
                )
                .await?;
            }
        }
        state.tidy = true;
        let count = state.revisions.len();
        for at in 0..count {
            let revision = &state.revisions[at];
            let mut status = RevisionStatus {
                phase: state.phase_of(revision, count - 1 - at),
                ..revision.status.clone()
            };
            if status != revision.status {
                if status.phase == Phase::Failed {
                    status.message = "it was abandoned for a later revision".to_owned();
                }
                state.revisions[at] = store.set_status(revision, &status).await?;
            }
        }
        let excess =
            count.saturating_sub(package.spec.revision_history_limit.unwrap_or(10).max(1) as usize);
        let good = state.good().map(|good| good.spec.revision);
        let dropped = Vec::from_iter(
            state
                .revisions
                .extract_if(..excess, |revision| Some(revision.spec.revision) != good),
        );
        if !dropped.is_empty() {
            self.sweep(state).await?;
        }
        for revision in &dropped {
            store.delete(revision).await?;
        }
        Ok(())
    }
}
