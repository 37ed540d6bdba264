//! Keeping the earlier revisions, their records and Helm's in line with the newest.

use wording::message;

use super::Reconciler;
use super::state::PackageState;
use crate::api::{Package, Phase, RevisionStatus, keys};
use crate::blobs::BlobStore;
use crate::failure::ReconcileError;
use crate::helm_record;

impl Reconciler {
    /// Ends an unfinished revision that is no longer wanted, when no other can take its place yet.
    pub async fn abandon(&self, state: &mut PackageState) -> Result<(), ReconcileError> {
        if let Some(newest) = state
            .revisions
            .last_mut()
            .filter(|newest| newest.status.phase == Phase::Applying)
        {
            let mut status = newest.status.clone();
            status.phase = Phase::Failed;
            status.set_message(message!("abandoned-for-change"));
            *newest = self.context.store.set_status(newest, &status).await?;
            state.history_pruned = false;
        }
        Ok(())
    }

    /// Deletes the records that no revision names.
    pub async fn delete_orphaned_records(
        &self,
        state: &mut PackageState,
    ) -> Result<(), ReconcileError> {
        let blobs = BlobStore::records(&self.context.store.cluster, &self.name);
        let unnamed = |address: &mut String| {
            let mut revisions = state.revisions.iter();
            revisions.all(|revision| revision.annotation(keys::RECORD) != Some(address))
        };
        for address in Vec::from_iter(state.records.extract_if(.., unnamed)) {
            blobs.delete(&address).await?;
        }
        Ok(())
    }

    /// Gives older revisions their phases, drops the oldest, and tells Helm of a failure.
    pub async fn prune_history(
        &self,
        state: &mut PackageState,
        package: &Package,
    ) -> Result<(), ReconcileError> {
        let store = &self.context.store;
        let failed = state
            .revisions
            .last()
            .filter(|newest| newest.status.phase == Phase::Failed && !state.history_pruned);
        if let Some((failed, outline)) = failed.zip(state.outline.as_ref()) {
            for part in &outline.parts {
                helm_record::set_status(
                    &store.cluster,
                    &part.release,
                    part.helm_revision,
                    "failed",
                    Some(failed.status.text()),
                )
                .await?;
            }
        }
        state.history_pruned = true;
        let count = state.revisions.len();
        for at in 0..count {
            let revision = &state.revisions[at];
            let mut status = RevisionStatus {
                phase: state.phase_of(revision, count - 1 - at),
                ..revision.status.clone()
            };
            if status != revision.status {
                if status.phase == Phase::Failed {
                    status.set_message(message!("abandoned-for-later"));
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
            self.delete_orphaned_records(state).await?;
        }
        for revision in &dropped {
            store.delete(revision).await?;
        }
        Ok(())
    }
}
