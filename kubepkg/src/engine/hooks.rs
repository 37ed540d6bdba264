//! Helm's hooks.
//!
//! Each hook's object is marked with the run that it belongs to. After a restart the same run
//! waits for its own Job instead of starting it again, and a finished event is not repeated.

use cluster::health::Health;
use cluster::object::condition;
use cluster::{Apply, Live, Resource, View, diagnose, health};
use serde_json::json;
use wording::{Message, message};

use super::apply::{explain, fit, needs_adoption};
use super::ownership::{Owner, obstacle, owner};
use super::retention::{Cleanup, Disposition};
use super::rollout::Rollout;
use crate::api::{Package, StoredMessage, annotation, keys, reason};
use crate::failure::{HOOK_FAILED, ReconcileError};
use crate::record::{Entry, Hook, Part, Record, TakeOwnership};
use crate::render::values_from::Mask;

impl Rollout<'_> {
    /// Helm does not mark whose a hook is, so those that an adopted release has left get our mark.
    pub(super) async fn adopt_hooks(&self, record: &Record) -> Result<(), ReconcileError> {
        let (cluster, package) = (&self.resources.engine.cluster, self.resources.package);
        let discovery = cluster.discovery().await?;
        let patch =
            json!({"metadata": {"annotations": {keys::HOOK_RUN: format!("{package}/adopted")}}});
        for Hook { manifest, .. } in record.parts.iter().flat_map(|part| &part.hooks) {
            if let Some(resource) = discovery.nearest(&manifest.key, &manifest.version)
                && let path = resource.path_of(&manifest.key)
                && let Some(live) = cluster.get(&path, View::Metadata).await?
                && owner(&manifest.key, &live.metadata, package, &record.releases())
                    == Owner::Nobody
            {
                cluster.patch(&path, &patch, View::Metadata).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn hooks(&mut self, part: &Part, event: &str) -> Result<(), ReconcileError> {
        let hooks = Vec::from_iter(part.hooks.iter().filter(|hook| hook.is_due(event)));
        let step = format!("{}/{event}", part.name);
        let cleaned = format!("{step}/cleaned");
        if hooks.is_empty() || self.journal.has(&cleaned) {
            return Ok(());
        }
        let run = format!("{}/{}/{event}", self.resources.package, self.journal.id);
        let attempt = format!("{run}/{}", part.name);
        let failure = |cause: Message| message!("hook-failed", event, cause);
        if let Some(cause) = self.journal.failure(&attempt) {
            return Err(ReconcileError::refused(HOOK_FAILED, failure(cause)));
        }
        let manifests = Vec::from_iter(hooks.iter().map(|hook| &hook.manifest));
        if !self.journal.has(&step) {
            for (at, hook) in hooks.iter().enumerate() {
                match self.run(hook, &run).await {
                    // It never started, so another try repeats nothing of it.
                    Err(ReconcileError::Refused(refusal)) if refusal.reason == reason::CONFLICT => {
                        self.clean(&hooks[..at], "hook-succeeded").await?;
                        return Err(ReconcileError::failed(failure(refusal.message)));
                    }
                    Err(ReconcileError::Refused(refusal)) => {
                        let package =
                            Package::new(self.resources.package, self.resources.spec.clone());
                        let mask = Mask::of(
                            &package.spec.reader(&self.resources.engine.cluster),
                            &package,
                        )
                        .await
                        .with(&package, &self.hidden_values);
                        let cause = StoredMessage::new(mask.message(refusal.message), 2000);
                        self.journal.note_failure(&attempt, &cause).await?;
                        self.clean(&[hook], "hook-failed").await?;
                        self.clean(&hooks[..at], "hook-succeeded").await?;
                        self.resources.let_expire(&manifests[..=at]).await?;
                        return Err(ReconcileError::refused(HOOK_FAILED, failure(cause.get())));
                    }
                    outcome => outcome?,
                }
            }
            self.journal.note(&step).await?;
        }
        self.resources.let_expire(&manifests).await?;
        // A later event may have made the same objects anew, so the cleaning is noted too.
        if hooks.iter().any(|hook| hook.deleted("hook-succeeded")) {
            self.clean(&hooks, "hook-succeeded").await?;
            self.journal.note(&cleaned).await?;
        }
        Ok(())
    }

    async fn clean(&self, hooks: &[&Hook], policy: &str) -> Result<(), ReconcileError> {
        let cluster = &self.resources.engine.cluster;
        let discovery = cluster.discovery().await?;
        for hook in hooks.iter().rev() {
            let key = &hook.manifest.key;
            if let Some(resource) = discovery.nearest(key, &hook.manifest.version)
                && self.deletes(hook, policy).await?
            {
                cluster.delete(&resource.path_of(key), None).await?;
            }
        }
        Ok(())
    }

    /// A hook's policy deletes no data unless the Package's does too.
    async fn deletes(&self, hook: &Hook, policy: &str) -> Result<bool, ReconcileError> {
        let key = &hook.manifest.key;
        if !hook.deleted(policy) || !(key.holds_data() || key.may_own_data()) {
            return Ok(hook.deleted(policy));
        }
        let entry = [Entry::new(key.clone(), hook.manifest.version.clone(), 0)];
        let dispositions = self
            .resources
            .dispositions(&entry, &self.releases, Cleanup::Prune);
        Ok((dispositions.await?.iter())
            .any(|(entry, disposition)| entry.key == *key && *disposition != Disposition::Keep))
    }

    async fn run(&self, hook: &Hook, run: &str) -> Result<(), ReconcileError> {
        let (manifest, cluster) = (&hook.manifest, &self.resources.engine.cluster);
        let discovery = self.served(&[manifest]).await?;
        let resource = discovery
            .exact(&manifest.key, &manifest.version)
            .ok_or(ReconcileError::Interrupted)?;
        let path = resource.path_of(&manifest.key);
        // A removal has no dry run before it, and the name may have been taken since the last one.
        if !self.adopt
            && let Some(old) = cluster.get(&path, View::Metadata).await?
        {
            let (key, package) = (&manifest.key, self.resources.package);
            let owner = owner(key, &old.metadata, package, &self.releases);
            if let Some(whose) = obstacle(key, &owner, &old.metadata, TakeOwnership::None) {
                return Err(needs_adoption(key, whose, package).into());
            }
        }
        let spent = |old: &Live| {
            annotation(&old.metadata, keys::HOOK_RUN) != Some(run)
                || old.metadata.deletion_timestamp.is_some()
        };
        let replaced = hook.runs() || self.deletes(hook, "before-hook-creation").await?;
        while replaced
            && let Some(old) = cluster.get(&path, health::view(resource)).await?
            && spent(&old)
            && (old.metadata.deletion_timestamp.is_some()
                || cluster.delete(&path, old.metadata.uid.as_deref()).await?)
        {
            self.waiter
                .wait_for(message!("earlier-deleted", key = manifest.key))
                .await?;
        }
        let mut body = fit(manifest, None, &[]);
        body["metadata"]["annotations"][keys::HOOK_RUN] = json!(run);
        let how = Apply {
            force: true,
            dry_run: false,
            view: View::Metadata,
        };
        while let Err(error) = cluster.apply(&path, &body.to_string(), how).await {
            let cause = explain(manifest, &error, self.resources.package);
            if !self.may_pass(manifest, &error) {
                return Err(ReconcileError::failed(cause));
            }
            self.waiter.wait_for(cause).await?;
        }
        if hook.runs() {
            self.until_finished(hook, resource).await
        } else {
            Ok(())
        }
    }

    async fn until_finished(&self, hook: &Hook, resource: &Resource) -> Result<(), ReconcileError> {
        let (key, cluster) = (&hook.manifest.key, &self.resources.engine.cluster);
        let started = tokio::time::Instant::now();
        while let Some(mut live) = cluster.get(&resource.path_of(key), View::Whole).await? {
            // The result counts even if the object is on its way out.
            live.metadata.deletion_timestamp = None;
            let (state, failed) = match health::assess(resource, &live, crate::MANAGER) {
                Health::Ready
                    if condition(&live.data, "Complete").is_some()
                        || live.data["status"]["phase"] == "Succeeded" =>
                {
                    return Ok(());
                }
                Health::Ready => (message!("hook-unfinished"), false),
                Health::Waiting(state) => (state, false),
                Health::Failed(state) => (state, true),
            };
            let cause = match failed || started.elapsed().as_secs() >= 3 {
                true => diagnose::cause(cluster, resource, key).await,
                false => None,
            };
            let message = message!(
                "about",
                subject = key,
                cause = diagnose::with_cause(state, cause)
            );
            if failed {
                return Err(ReconcileError::failed(message));
            }
            self.waiter.wait_for(message).await?;
        }
        Err(ReconcileError::failed(message!("hook-deleted", key)))
    }
}
