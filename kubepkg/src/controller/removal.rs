//! The finalizer.

use std::sync::Arc;
use std::time::Duration;

use cluster::absent_is_none;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::actor::{Actor, State};
use super::status::{Report, Step, Turn};
use crate::api::{Package, PackageSpec, keys, reason, some_of};
use crate::chunks::Shelf;
use crate::engine::{Fault, HOOK_FAILED, Journal, Matches, Pace, Work};
use crate::helm_record;
use crate::inventory::Inventory;

/// Stands for the removal where a revision's number would.
const REMOVAL: i64 = -1;
/// The step of having read Helm's manifests, which the removal itself then deletes.
const RECOVERED: &str = "recovered";

impl Actor {
    pub async fn remove(
        &mut self,
        state: &mut State,
        package: &Arc<Package>,
    ) -> Result<Step, Fault> {
        if !package.has_finalizer() {
            return Ok(Step::Rest(None));
        }
        let context = self.context.clone();
        let (store, mut report) = (&context.store, Report::new(package));
        let again = self.begun.is_some_and(|(begun, _)| begun == REMOVAL)
            && package.reason() == reason::REMOVAL_FAILED;
        self.begun = Some((REMOVAL, Instant::now()));
        let (reason, words) = if again {
            (reason::REMOVAL_FAILED, "")
        } else {
            (reason::REMOVING, "removing its objects")
        };
        if !again && package.reason() == reason::REMOVAL_FAILED {
            report.send(&context, reason, words).await?;
        }
        let progress = watch::Sender::new(words.to_owned());
        match report
            .during(
                &context,
                &mut Turn::default(),
                reason,
                &progress,
                // Made only once it is this package's turn.
                async { Box::pin(self.clear(state, package, &progress)).await },
            )
            .await
        {
            Err(Fault::Refused(reason, cause)) => {
                let hint = if reason == HOOK_FAILED {
                    "; run `kubepkg remove` again to repeat the hook, or with --no-hooks to do without"
                } else {
                    ""
                };
                report
                    .send(&context, reason::REMOVAL_FAILED, &format!("{cause}{hint}"))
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
                    && tokio::time::timeout_at(due, self.bell.notified())
                        .await
                        .is_ok()
                {}
                self.begun.take_if(|_| Instant::now() < due);
                return Ok(Step::Again);
            }
            outcome => outcome?,
        }
        // The revisions go first, since one without its record means that the record was lost.
        for revision in std::mem::take(&mut state.revisions) {
            store.delete(&revision).await?;
        }
        self.sweep(state).await?;
        let source = context
            .world()
            .get(&self.name)
            .and_then(|member| member.source.clone());
        if let Some(source) = source.filter(|source| {
            source
                .label(keys::REPOSITORY)
                .or(source.annotation(keys::CHARTS))
                .is_some()
        }) {
            if source.annotation(keys::CHARTS).is_some() {
                Shelf::charts(&store.cluster, &self.name)
                    .keep_only(&[])
                    .await?;
            }
            store.delete(&source).await?;
        }
        let at = package
            .metadata
            .finalizers
            .iter()
            .flatten()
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
        Ok(Step::Rest(None))
    }

    async fn clear(
        &self,
        state: &State,
        package: &Package,
        progress: &watch::Sender<String>,
    ) -> Result<(), Fault> {
        if package.flag(keys::ORPHAN) {
            helm_record::disown(&self.context.store.cluster, &self.name).await?;
            self.context.engine.ledger.enter(&self.name, None);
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
        let pace = Pace::new(
            Instant::now(),
            package.spec.timeout(),
            &self.bell,
            progress,
            &wanted,
        );
        while let Some(dependent) = self.leaving_dependent() {
            pace.wait_for(&format!("the removal of {dependent}, which requires it"))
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
                .ledger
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
                .world()
                .get(&self.name)
                .and_then(|member| member.source.clone());
            let variant = source
                .as_ref()
                .and_then(|source| source.spec.variant(&package.status.variant));
            let meta = variant.is_some_and(|variant| variant.components.is_empty());
            let lost = unknown
                .first()
                .map(|release| format!("the objects of the release {release}"));
            if let Some(lost) =
                lost.or_else(|| (vanished && !meta).then(|| "its objects".to_owned()))
            {
                return Err(Fault::failed(format!(
                    "nothing was removed, since neither its record nor Helm's names {lost}; \
                     delete them by hand, then run `kubectl annotate package {} {}=true`",
                    self.name,
                    keys::ORPHAN
                )));
            }
            if recovered {
                journal.note(RECOVERED).await?;
            }
        }
        let work = Work {
            engine: &context.engine,
            package: &self.name,
            spec: &package.spec,
            previous: last.as_ref(),
        };
        let kept = work
            .uninstall(
                (inventory, package.noted(keys::KEPT).unwrap_or_default()),
                &releases,
                &pace,
                journal,
                &mut Matches::new(),
                hooks,
            )
            .await?;
        if package.status.current_revision > 0 {
            let noted = context
                .store
                .annotate(&self.name, json!({keys::STEPS_DONE: cleared}));
            context.heard_of_package(noted.await?, false);
        }
        let kept = Vec::from_iter(kept.iter().map(|entry| entry.key.to_string()));
        let note = if kept.is_empty() {
            String::new()
        } else {
            format!("; these stay: {}", some_of(&kept, ", "))
        };
        context.event(
            package,
            true,
            "Removed",
            &format!("its objects are removed{note}"),
        );
        Ok(())
    }

    /// A package that is being removed too and needs this one until it is gone.
    fn leaving_dependent(&self) -> Option<String> {
        let world = self.context.world();
        let member = world.get(&self.name)?;
        let needs = |one: &crate::world::Member, other: &crate::world::Member| {
            one.needs.iter().any(|need| other.provides(need.target()))
        };
        // One that was never applied has nothing to lose, and only such packages can form a circle.
        let leaving = |package: &Arc<Package>| {
            package.deleting() && package.has_finalizer() && package.status.current_revision > 0
        };
        let mut others = (world.mentioners(&self.name).into_iter())
            .filter(|(_, them)| them.package.as_ref().is_some_and(leaving));
        others
            .find(|(_, them)| needs(them, member) && !needs(member, them))
            .map(|(other, _)| other.to_owned())
    }
}
