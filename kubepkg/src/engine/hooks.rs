//! Helm's hooks.
//!
//! Each hook's object is marked with the run that it belongs to. After a restart the same run
//! waits for its own Job instead of starting it again, and a finished event is not repeated.

use cluster::diagnose;
use cluster::health::{self, Health};
use cluster::object::condition;
use cluster::{Apply, Live, Resource, View};
use serde_json::json;

use super::apply::{adoption_hint, explain, fit};
use super::ownership::{Owner, obstacle, owner};
use super::retention::{Fate, Parting};
use super::rollout::Rollout;
use super::{Fault, HOOK_FAILED};
use crate::api::{Package, annotation, keys, reason, shorten};
use crate::record::{Entry, Hook, Licence, Part, Record};
use crate::render::values_from::Mask;

impl Hook {
    fn deleted(&self, policy: &str) -> bool {
        let key = &self.manifest.key;
        let named = self.delete_policies.iter().any(|named| named == policy);
        let by_default = self.delete_policies.is_empty() && policy == "before-hook-creation";
        (named || by_default) && !(key.is_crd() || key.is_namespace() || key.holds_data() && !named)
    }

    /// Whether its object is still of use after its event.
    pub fn lingers(&self) -> bool {
        !self.runs() && (!self.deleted("hook-succeeded") || self.manifest.key.holds_data())
    }

    /// Another try of an install repeats only those finished hooks that an upgrade would run too.
    pub(super) fn is_due(&self, event: &str) -> bool {
        let on = |event: &str| self.events.iter().any(|named| named == event);
        on(event)
            && !(event.ends_with("install")
                && self.done.contains(event)
                && !on(&event.replace("install", "upgrade")))
    }

    /// Whether it is something that runs, which has to be made anew to run again.
    pub(super) fn runs(&self) -> bool {
        matches!(self.manifest.key.sort(), ("batch", "Job") | ("", "Pod"))
    }
}

impl Rollout<'_> {
    /// Helm does not mark whose a hook is, so those that an adopted release has left get our mark.
    pub(super) async fn adopt_hooks(&self, record: &Record) -> Result<(), Fault> {
        let (cluster, package) = (&self.work.engine.cluster, self.work.package);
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

    pub(super) async fn hooks(&mut self, part: &Part, event: &str) -> Result<(), Fault> {
        let hooks = Vec::from_iter(part.hooks.iter().filter(|hook| hook.is_due(event)));
        let step = format!("{}/{event}", part.name);
        let cleaned = format!("{step}/cleaned");
        if hooks.is_empty() || self.journal.has(&cleaned) {
            return Ok(());
        }
        let run = format!("{}/{}/{event}", self.work.package, self.journal.id);
        let failed = format!("{run}/{} failed: ", part.name);
        let failure =
            |cause: &str| Fault::Refused(HOOK_FAILED, format!("the {event} hook failed: {cause}"));
        if let Some(cause) = self.journal.after(&failed) {
            return Err(failure(cause));
        }
        let manifests = Vec::from_iter(hooks.iter().map(|hook| &hook.manifest));
        if !self.journal.has(&step) {
            for (at, hook) in hooks.iter().enumerate() {
                match self.run(hook, &run).await {
                    // It never started, so another try repeats nothing of it.
                    Err(Fault::Refused(reason::CONFLICT, cause)) => {
                        self.clean(&hooks[..at], "hook-succeeded").await?;
                        return Err(Fault::failed(failure(&cause).to_string()));
                    }
                    Err(Fault::Refused(_, cause)) => {
                        let package = Package::new(self.work.package, self.work.spec.clone());
                        let mask = Mask::of(&self.work.engine.cluster, &package).await;
                        let cause = shorten(&mask.text(&cause), 2000);
                        self.journal.note(&format!("{failed}{cause}")).await?;
                        self.clean(&[hook], "hook-failed").await?;
                        self.clean(&hooks[..at], "hook-succeeded").await?;
                        self.work.let_expire(&manifests[..=at]).await?;
                        return Err(failure(&cause));
                    }
                    outcome => outcome?,
                }
            }
            self.journal.note(&step).await?;
        }
        self.work.let_expire(&manifests).await?;
        // A later event may have made the same objects anew, so the cleaning is noted too.
        if hooks.iter().any(|hook| hook.deleted("hook-succeeded")) {
            self.clean(&hooks, "hook-succeeded").await?;
            self.journal.note(&cleaned).await?;
        }
        Ok(())
    }

    async fn clean(&self, hooks: &[&Hook], policy: &str) -> Result<(), Fault> {
        let cluster = &self.work.engine.cluster;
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
    async fn deletes(&self, hook: &Hook, policy: &str) -> Result<bool, Fault> {
        let key = &hook.manifest.key;
        if !hook.deleted(policy) || !(key.holds_data() || key.may_own_data()) {
            return Ok(hook.deleted(policy));
        }
        let entry = [Entry::new(key.clone(), hook.manifest.version.clone(), 0)];
        let fates = self.work.fates(&entry, &self.releases, Parting::Prune);
        Ok((fates.await?.iter()).any(|(entry, fate)| entry.key == *key && *fate != Fate::Keep))
    }

    async fn run(&self, hook: &Hook, run: &str) -> Result<(), Fault> {
        let (manifest, cluster) = (&hook.manifest, &self.work.engine.cluster);
        let discovery = self.served(&[manifest]).await?;
        let resource = discovery
            .exact(&manifest.key, &manifest.version)
            .ok_or(Fault::Interrupted)?;
        let path = resource.path_of(&manifest.key);
        // A removal has no dry run before it, and the name may have been taken since the last one.
        if !self.adopt
            && let Some(old) = cluster.get(&path, View::Metadata).await?
        {
            let (key, package) = (&manifest.key, self.work.package);
            let owner = owner(key, &old.metadata, package, &self.releases);
            if let Some(whose) = obstacle(key, &owner, &old.metadata, Licence::None) {
                return Err(Fault::Refused(
                    reason::CONFLICT,
                    format!("{key} {whose}; {}", adoption_hint(package)),
                ));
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
            self.pace
                .wait_for(&format!("the earlier {} to be deleted", manifest.key))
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
            let cause = explain(manifest, &error, self.work.package);
            if !self.may_pass(manifest, &error) {
                return Err(Fault::failed(cause));
            }
            self.pace.wait_for(&cause).await?;
        }
        if hook.runs() {
            self.until_finished(hook, resource).await
        } else {
            Ok(())
        }
    }

    async fn until_finished(&self, hook: &Hook, resource: &Resource) -> Result<(), Fault> {
        let (key, cluster) = (&hook.manifest.key, &self.work.engine.cluster);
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
                Health::Ready => ("it has not finished".to_owned(), false),
                Health::Waiting(state) => (state.to_string(), false),
                Health::Failed(state) => (state.to_string(), true),
            };
            let mut message = format!("{key}: {state}");
            if failed || started.elapsed().as_secs() >= 3 {
                let cause = diagnose::cause(cluster, resource, key).await;
                let cause = cause
                    .map(|cause| cause.to_string())
                    .filter(|cause| !message.contains(cause));
                message.extend(cause.map(|cause| format!(": {cause}")));
            }
            if failed {
                return Err(Fault::failed(message));
            }
            self.pace.wait_for(&message).await?;
        }
        Err(Fault::failed(format!(
            "{key} was deleted before its result was seen"
        )))
    }
}
