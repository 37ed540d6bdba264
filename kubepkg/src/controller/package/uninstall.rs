//! The finalizer.

use std::sync::Arc;
use std::time::Duration;

use cluster::absent_is_none;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;
use wording::{Message, message};

use super::Reconciler;
use super::state::PackageState;
use super::status::{Requeue, StatusWriter, WorkerSlot};
use crate::api::{Package, PackageSpec, keys, reason};
use crate::blobs::BlobStore;
use crate::engine::{Journal, Matches, ResourceManager, Waiter};
use crate::failure::{HOOK_FAILED, ReconcileError};
use crate::helm_record;
use crate::inventory::Inventory;
use crate::phrases::{some_of, with_remarks};

/// Stands for the removal where a revision's number would.
const REMOVAL: i64 = -1;
/// The step of having read Helm's manifests, which the removal itself then deletes.
const RECOVERED: &str = "recovered";

impl Reconciler {
    pub async fn remove(
        &mut self,
        state: &mut PackageState,
        package: &Arc<Package>,
    ) -> Result<Requeue, ReconcileError> {
        if !package.has_finalizer() {
            return Ok(Requeue::After(None));
        }
        let context = self.context.clone();
        let (store, mut report) = (&context.store, StatusWriter::new(package));
        // Flux's users suspend a release in order to delete it and keep its objects.
        if package.spec.suspend && !package.flag(keys::ORPHAN) {
            let message = message!(
                "removal-suspended",
                name = self.name,
                annotation = keys::ORPHAN
            );
            (report.send(&context, reason::REMOVAL_FAILED, message)).await?;
            return Ok(Requeue::After(None));
        }
        let again = self.begun.is_some_and(|(begun, _)| begun == REMOVAL)
            && package.reason() == reason::REMOVAL_FAILED;
        self.begun = Some((REMOVAL, Instant::now()));
        let (reason, words) = if again {
            (reason::REMOVAL_FAILED, None)
        } else {
            (reason::REMOVING, Some(message!("removing")))
        };
        if !again && package.reason() == reason::REMOVAL_FAILED {
            report.send(&context, reason, message!("removing")).await?;
        }
        let progress = watch::Sender::new(words);
        match report
            .during(
                &context,
                &mut WorkerSlot::default(),
                reason,
                &progress,
                // Made only once it is this package's turn.
                async { Box::pin(self.clear(state, package, &progress)).await },
            )
            .await
        {
            Err(ReconcileError::Refused(refusal)) => {
                let hint = (refusal.reason == HOOK_FAILED).then(|| message!("removal-hook-hint"));
                let message = with_remarks(refusal.message, hint);
                report
                    .send(&context, reason::REMOVAL_FAILED, message)
                    .await?;
                let same = |now: &Arc<Package>| {
                    now.metadata.generation == package.metadata.generation
                        && now.flag(keys::SKIP_HOOKS) == package.flag(keys::SKIP_HOOKS)
                        && now.retry() == package.retry()
                        && now.flag(keys::ORPHAN) == package.flag(keys::ORPHAN)
                };
                let due =
                    Instant::now() + context.options.retry_backoff.min(Duration::from_secs(30));
                while self.package().as_ref().is_some_and(same)
                    && tokio::time::timeout_at(due, self.trigger.notified())
                        .await
                        .is_ok()
                {}
                self.begun.take_if(|_| Instant::now() < due);
                return Ok(Requeue::Now);
            }
            outcome => outcome?,
        }
        // The revisions go first, since one without its record means that the record was lost.
        for revision in std::mem::take(&mut state.revisions) {
            store.delete(&revision).await?;
        }
        self.delete_orphaned_records(state).await?;
        let source = context
            .graph()
            .get(&self.name)
            .and_then(|member| member.source.clone());
        if let Some(source) = source.filter(|source| {
            source
                .label(keys::REPOSITORY)
                .or(source.annotation(keys::CHARTS))
                .is_some()
        }) {
            if source.annotation(keys::CHARTS).is_some() {
                BlobStore::charts(&store.cluster, &self.name)
                    .keep_only(&[])
                    .await?;
            }
            store.delete(&source).await?;
        }
        let at = package
            .finalizers()
            .iter()
            .position(|finalizer| finalizer == keys::CLEANUP);
        let path = format!("/metadata/finalizers/{}", at.unwrap_or(0));
        let patch = json!([{"op": "test", "path": path, "value": keys::CLEANUP}, {"op": "remove", "path": path}]);
        absent_is_none(store.patch::<PackageSpec>(&self.name, &patch).await)?;
        let mut released = Package::clone(package);
        released.metadata.finalizers = None;
        context.change(&self.name, |member| {
            if member
                .package
                .as_ref()
                .is_some_and(|now| now.metadata.uid == released.metadata.uid)
            {
                member.package = Some(Arc::new(released));
            }
        });
        Ok(Requeue::After(None))
    }

    async fn clear(
        &self,
        state: &PackageState,
        package: &Package,
        progress: &watch::Sender<Option<Message>>,
    ) -> Result<(), ReconcileError> {
        if package.flag(keys::ORPHAN) {
            helm_record::disown(&self.context.store.cluster, &self.name).await?;
            self.context.engine.owner_index.set_record(&self.name, None);
            return Ok(());
        }
        // The records go before the finalizer does, and their absence must not then look like a loss.
        let cleared = json!([format!(
            "cleared/{}",
            package.metadata.uid.as_deref().unwrap_or_default()
        )])
        .to_string();
        if package.annotation(keys::STEPS_DONE) == Some(&cleared) {
            return Ok(());
        }
        let (context, cluster) = (&*self.context, &self.context.store.cluster);
        let wanted = || {
            self.package().is_some_and(|now| {
                now.metadata.generation == package.metadata.generation
                    && now.flag(keys::SKIP_HOOKS) == package.flag(keys::SKIP_HOOKS)
                    && !now.flag(keys::ORPHAN)
            })
        };
        let waiter = Waiter::new(
            Instant::now(),
            package.spec.timeout(),
            &self.trigger,
            progress,
            &wanted,
        );
        while let Some(dependent) = self.leaving_dependent() {
            waiter
                .wait_for(message!("dependent-removal", dependent))
                .await?;
        }
        let Inventory {
            entries: inventory,
            mut releases,
            record: last,
            recovered,
            unknown,
            vanished,
            ..
        } = Inventory::take(cluster, package, &state.revisions, &state.records).await?;
        // A release that has passed to another package since is that package's, with all its objects.
        releases.retain(|release| {
            context
                .engine
                .owner_index
                .release_owner(release)
                .is_none_or(|owner| *owner == *self.name)
        });
        let hooks = !package.flag(keys::SKIP_HOOKS)
            && (state.good().is_some() || !package.status.version.is_empty());
        let id = package.metadata.uid.clone().unwrap_or_default() + package.retry();
        let mut journal = Journal::new(
            cluster,
            context.store.path::<PackageSpec>(&self.name),
            id,
            package.annotation(keys::STEPS_DONE),
        );
        if !journal.has(RECOVERED) {
            let source = context
                .graph()
                .get(&self.name)
                .and_then(|member| member.source.clone());
            let variant = source
                .as_ref()
                .and_then(|source| source.spec.variant(&package.status.variant));
            let meta = variant.is_some_and(|variant| variant.components.is_empty());
            let lost = unknown
                .first()
                .map(|release| message!("objects-of-release", release));
            if let Some(lost) =
                lost.or_else(|| (vanished && !meta).then(|| message!("its-objects")))
            {
                return Err(ReconcileError::failed(message!(
                    "objects-unknown",
                    lost,
                    name = self.name,
                    annotation = keys::ORPHAN
                )));
            }
            if recovered {
                journal.note(RECOVERED).await?;
            }
        }
        let resources = ResourceManager {
            engine: &context.engine.writing_for(&package.spec),
            package: &self.name,
            spec: &package.spec,
            previous: last.as_ref(),
        };
        let kept = resources
            .uninstall(
                (inventory, package.noted(keys::KEPT).unwrap_or_default()),
                &releases,
                &waiter,
                journal,
                &mut Matches::new(),
                hooks,
            )
            .await?;
        if package.status.current_revision > 0 {
            let noted = context
                .store
                .annotate(&self.name, json!({keys::STEPS_DONE: cleared}));
            context.update_package(noted.await?, false);
        }
        let kept = Vec::from_iter(kept.iter().map(|entry| entry.key.to_string()));
        let stay =
            (!kept.is_empty()).then(|| message!("these-stay", objects = some_of(&kept, ", ")));
        context.event(
            package,
            true,
            "Removed",
            &with_remarks(message!("removed"), stay),
        );
        Ok(())
    }

    /// A package that is being removed too and needs this one until it is gone.
    fn leaving_dependent(&self) -> Option<String> {
        let graph = self.context.graph();
        let member = graph.get(&self.name)?;
        if !member.package.as_ref()?.spec.depends_on.is_empty()
            && graph.circle(&self.name).is_some()
        {
            return None;
        }
        let needs = |one: &crate::graph::Member, other: &crate::graph::Member| {
            one.needs.iter().any(|need| other.provides(need.target()))
        };
        // One that was never applied has nothing to lose, and only `dependsOn` puts others into a circle.
        let leaving = |package: &Arc<Package>| {
            package.deleting() && package.has_finalizer() && package.status.current_revision > 0
        };
        let mut others = (graph.referrers(&self.name).into_iter())
            .filter(|(_, them)| them.package.as_ref().is_some_and(leaving));
        others
            .find(|(_, them)| needs(them, member) && !needs(member, them))
            .map(|(other, _)| other.to_owned())
    }
}
