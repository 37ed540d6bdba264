//! Rendering a plan's packages on this machine, as the controller would.

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::{ApiError, Cluster};
use pricelist::BlobCache;
use pricelist::resolve::Step;
use serde_json::Value;
use wording::message;

use super::{Error, InstallPlan, Manager};
use crate::Access;
use crate::access::{FetcherPool, local_charts};
use crate::api::{Revision, keys};
use crate::failure::ReconcileError;
use crate::record::Record;
use crate::render::values_from::Mask;
use crate::render::{Helm, Rendering};

/// What the renderings of one plan share.
pub struct Renderer<'a> {
    manager: &'a Manager,
    plan: &'a InstallPlan,
    access: &'a Access,
    helm: Helm,
    /// The values that all packages get.
    pub platform: Value,
}

/// A package's revisions, oldest first, with the newest one's record.
pub struct Past {
    pub revisions: Vec<Revision>,
    pub newest: Option<Record>,
}

impl Past {
    pub async fn of(manager: &Manager, name: &str) -> Result<Self, ApiError> {
        let revisions = manager.store.revisions(name).await?;
        let newest = record_of(&manager.store.cluster, revisions.last()).await?;
        Ok(Self { revisions, newest })
    }

    /// The newest record, and whether its revision is applied.
    pub fn last(&self) -> Option<(&Record, bool)> {
        Some((self.newest.as_ref()?, self.revisions.last()?.good()))
    }
}

pub async fn record_of(
    cluster: &Cluster,
    revision: Option<&Revision>,
) -> Result<Option<Record>, ApiError> {
    match revision {
        Some(revision) => Record::of(cluster, revision).await,
        None => Ok(None),
    }
}

impl<'a> Renderer<'a> {
    pub async fn new(
        manager: &'a Manager,
        plan: &'a InstallPlan,
        access: &'a Access,
    ) -> Result<Self, Error> {
        Ok(Self {
            manager,
            plan,
            access,
            helm: Helm::new(None),
            platform: manager.platform_values().await?,
        })
    }

    /// The record that the step would make.
    pub async fn record(&self, step: &Step, past: &Past) -> Result<Record, Error> {
        let inputs = self.inputs(step).await?;
        Ok(self
            .rendering(step, &inputs, past.last())?
            .record()
            .await?
            .0)
    }

    async fn inputs(&self, step: &Step) -> Result<Inputs, Error> {
        let (plan, cluster) = (self.plan, &self.manager.store.cluster);
        let source = (plan.after.get(&step.name)).and_then(|member| member.source.as_ref());
        let mut charts = Vec::from_iter(plan.unpublished.iter().flat_map(|one| one.charts.clone()));
        if let Some(source) = source {
            charts.extend(local_charts(cluster, source).await?);
        }
        let repository = (step.repository.as_ref()).and_then(|name| plan.indexes.repository(name));
        let (pool, spec) = (
            FetcherPool::new(BlobCache::default()),
            repository.map(|one| &one.spec),
        );
        Ok(Inputs {
            fetcher: self.access.fetcher(cluster, &pool, spec).await?,
            charts,
            passed: plan
                .after
                .passed(&step.name)
                .map_err(ReconcileError::from)?,
            skips_platform: source.is_some_and(|source| source.flag(keys::SKIP_PLATFORM_VALUES)),
        })
    }

    fn rendering<'r>(
        &'r self,
        step: &'r Step,
        inputs: &'r Inputs,
        newest: Option<(&'r Record, bool)>,
    ) -> Result<Rendering<'r>, Error> {
        let cluster = &self.manager.store.cluster;
        let found = (self.plan.after.package(&step.name)).zip(step.spec.variant(&step.variant));
        let (package, variant) = found.ok_or_else(|| message!("no-source", name = step.name))?;
        Ok(Rendering {
            cluster,
            reader: cluster,
            helm: &self.helm,
            fetcher: &inputs.fetcher,
            local_charts: &inputs.charts,
            package,
            source: &step.spec,
            variant,
            passed: &inputs.passed,
            platform: if inputs.skips_platform {
                &Value::Null
            } else {
                &self.platform
            },
            adopt: package.flag(keys::ADOPT),
            newest,
            steps: Default::default(),
            running: None,
        })
    }
}

struct Inputs {
    fetcher: pricelist::fetch::Fetcher,
    charts: Vec<Vec<u8>>,
    passed: crate::render::Passed,
    skips_platform: bool,
}

impl Manager {
    /// The `values.yaml` of each chart of the requested packages, with its component's name.
    pub async fn default_values(
        &self,
        plan: &InstallPlan,
        access: &Access,
    ) -> Result<Vec<(String, String)>, Error> {
        let (renderer, mut all) = (Renderer::new(self, plan, access).await?, Vec::new());
        for step in plan.steps.iter().filter(|step| step.requested) {
            let inputs = renderer.inputs(step).await?;
            all.extend(
                renderer
                    .rendering(step, &inputs, None)?
                    .default_values()
                    .await?,
            );
        }
        Ok(all)
    }

    /// The objects and hooks of the requested packages, with the values from Secrets masked.
    pub async fn template(&self, plan: &InstallPlan, access: &Access) -> Result<Vec<Value>, Error> {
        let (renderer, mut all) = (Renderer::new(self, plan, access).await?, Vec::new());
        let requested = plan.steps.iter().filter(|step| step.requested);
        for (step, package) in
            requested.filter_map(|step| Some((step, plan.after.package(&step.name)?)))
        {
            let mut mask = Mask::of(&self.store.cluster, package).await;
            mask.add(package, &renderer.platform);
            let record = match renderer
                .record(step, &Past::of(self, &step.name).await?)
                .await
            {
                Err(Error::Invalid(cause)) => return Err(mask.message(cause).into()),
                record => record?,
            };
            for manifest in record.objects().chain(record.passing()) {
                let mut object = manifest.value();
                let data = object.get_mut("data").and_then(Value::as_object_mut);
                // Base64 of a longer text does not have that of a value in it.
                for packed in data
                    .into_iter()
                    .flat_map(|data| data.values_mut())
                    .filter(|_| manifest.key.is_secret())
                {
                    let bytes = BASE64_STANDARD.decode(cluster::object::text(packed));
                    if mask.finds(&String::from_utf8_lossy(&bytes.unwrap_or_default())) {
                        *packed = "***".into();
                    }
                }
                mask.value(&mut object);
                all.push(object);
            }
        }
        Ok(all)
    }
}
