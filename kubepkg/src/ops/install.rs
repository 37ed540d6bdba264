//! Carrying out the plan of an install.

use cluster::{Apply, View};
use pricelist::resolve::{Action, Step};
use serde_json::json;
use wording::message;

use super::{Error, InstallPlan, Manager, Unpublished, WaitTarget};
use crate::api::{Package, PackageSpec, Source, keys};
use crate::blobs::BlobStore;
use crate::engine::together;

/// The controller would not answer.
pub(super) fn refuse_if_suspended(package: &Package) -> Result<(), Error> {
    match package.spec.suspend {
        true => Err(message!("is-suspended", name = package.name()).into()),
        false => Ok(()),
    }
}

impl Manager {
    /// Writes the Packages of a plan. The controller does the rest.
    pub async fn install(&self, plan: &InstallPlan) -> Result<Vec<WaitTarget>, Error> {
        for step in plan
            .steps
            .iter()
            .filter(|step| step.requested || plan.changes(step))
        {
            plan.before
                .package(&step.name)
                .map(|old| refuse_if_suspended(old))
                .transpose()?;
        }
        if !self.is_served().await? {
            self.establish().await?;
        }
        let used = |name: &&String| {
            plan.steps
                .iter()
                .any(|step| step.action != Action::Keep && step.repository.as_ref() == Some(name))
        };
        for repository in plan.indexes.stale.iter().filter(used) {
            self.refresh(repository).await?;
        }
        for step in &plan.steps {
            self.check_schema(plan, step).await?;
        }
        let (replaced, new): (Vec<_>, Vec<_>) = plan.unpublished.iter().partition(|one| {
            let old = plan.before.get(&one.name);
            old.is_some_and(|old| old.package.is_some() && old.hand_written().is_some())
        });
        for unpublished in new {
            self.store_charts(unpublished).await?;
        }
        let writes = async {
            let writes = plan.steps.iter().map(|step| self.write(plan, step));
            together(writes).all().await.into_iter().collect()
        };
        let targets = self.with_adopted_values(&plan.adoption, writes).await?;
        for unpublished in replaced {
            self.store_charts(unpublished).await?;
        }
        Ok(targets)
    }

    /// An older CRD would drop the fields that it lacks without a word.
    async fn check_schema(&self, plan: &InstallPlan, step: &Step) -> Result<(), Error> {
        let Some(package) = plan.after.package(&step.name) else {
            return Ok(());
        };
        let has_secret = plan.adopted(step).iter().any(|one| one.secret.is_some());
        let spec = &package.spec;
        let is_placed = !(spec.package.is_empty() && spec.target_namespace.is_empty());
        if !(has_secret
            || is_placed
            || spec.build.is_some()
            || spec.service_account.is_some()
            || !spec.waits())
        {
            return Ok(());
        }
        let mut body = package.body(self.group());
        body["metadata"] = json!({"name": step.name});
        let how = Apply {
            force: true,
            dry_run: true,
            view: View::Metadata,
        };
        let path = self.store.path::<PackageSpec>(&step.name);
        match self
            .store
            .cluster
            .apply(&path, &body.to_string(), how)
            .await
        {
            Err(error) if error.malformed_object() => {
                Err(Error::Invalid(message!("manager-too-old")))
            }
            _ => Ok(()),
        }
    }

    async fn write(&self, plan: &InstallPlan, step: &Step) -> Result<WaitTarget, Error> {
        let (old, new) = (plan.before.get(&step.name), plan.after.get(&step.name));
        let planned = new
            .and_then(|member| member.package.as_ref())
            .expect("every step has its Package");
        let outdated = old
            .map(|old| old.digest.clone())
            .filter(|digest| new.is_some_and(|new| new.digest != *digest));
        let Some(old) = old.and_then(|old| old.package.as_ref()) else {
            return Ok(WaitTarget::ready(&self.store.save(planned).await?, None));
        };
        let mut package = Package::clone(planned);
        // The controller writes the status meanwhile, which is no reason to fail.
        while (&package.spec, &package.metadata.annotations)
            != (&old.spec, &old.metadata.annotations)
        {
            match self.store.save(&package).await {
                Ok(saved) => return Ok(WaitTarget::ready(&saved, outdated)),
                Err(error) => match self.store.get::<PackageSpec>(&step.name).await? {
                    Some(now)
                        if error.is(409)
                            && now.spec == old.spec
                            && now.metadata.uid == old.metadata.uid =>
                    {
                        // Only what the plan changed is laid over what has been written since.
                        package.metadata = now.metadata;
                        let [was, wanted] = [old, planned]
                            .map(|one| one.metadata.annotations.clone().unwrap_or_default());
                        let annotations = package.metadata.annotations.get_or_insert_default();
                        annotations
                            .retain(|key, _| wanted.contains_key(key) || !was.contains_key(key));
                        annotations.extend(
                            wanted
                                .into_iter()
                                .filter(|(key, value)| was.get(key) != Some(value)),
                        );
                    }
                    _ => return Err(error.into()),
                },
            }
        }
        Ok(WaitTarget::ready(old, outdated))
    }

    async fn store_charts(&self, unpublished: &Unpublished) -> Result<(), Error> {
        let blobs = BlobStore::charts(&self.store.cluster, &unpublished.name);
        let mut addresses = Vec::new();
        for chart in &unpublished.charts {
            addresses.push(blobs.put(chart.clone()).await?);
        }
        let mut source = Source::new(&unpublished.name, unpublished.spec.clone());
        source.annotate(keys::CHARTS, addresses.join(" "));
        if unpublished.from_chart {
            source.set_label(keys::FROM_CHART, "true");
        }
        let old: Option<Source> = self.store.get(&unpublished.name).await?;
        source.metadata.resource_version = old.and_then(|old| old.metadata.resource_version);
        self.store.save(&source).await?;
        Ok(blobs
            .keep_only(&Vec::from_iter(addresses.iter().map(String::as_str)))
            .await?)
    }
}
