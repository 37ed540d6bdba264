//! What a purchase would do to each object, found by dry runs.

use pricelist::BlobCache;
use pricelist::resolve::Step;
use serde::Serialize;

use super::{Manager, Purchase};
use crate::api::keys;
use crate::cluster::{ApiError, Apply, Discovery, Live, View};
use crate::engine::compare::{FieldChange, changes};
use crate::engine::{
    Engine, Owner, Work, adoption_hint, contested_fields, is_shared, obstacle, owner, stays,
    together,
};
use crate::record::{Licence, Manifest, Origin, Record};
use crate::render::{Helm, Rendering};
use crate::{Access, Error, helm_record, supply};

/// What would happen to one object.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ObjectChange {
    /// The package whose object it is.
    pub package: String,
    /// Its kind, namespace and name.
    pub object: String,
    /// What would happen.
    #[serde(flatten)]
    pub effect: Effect,
}

/// The ways in which an object can be affected.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "effect", content = "details")]
pub enum Effect {
    /// It is new.
    Create,
    /// These fields change.
    Update(Vec<FieldChange>),
    /// The package no longer has it, and it goes.
    Delete,
    /// The package no longer has it, and it stays.
    Leave,
    /// It is someone else's, or the API server would refuse it, for this cause.
    Refuse(String),
}

impl Manager {
    /// Renders every package that the purchase changes, and compares its objects with the cluster's.
    /// Hooks and the controller's platform values are left out.
    pub async fn diff(
        &self,
        purchase: &Purchase,
        access: &Access,
    ) -> Result<Vec<ObjectChange>, Error> {
        let (helm, mut all) = (Helm::new(None), Vec::new());
        for step in purchase.steps.iter().filter(|step| purchase.changes(step)) {
            let effects = self.effects(purchase, step, &helm, access).await;
            let effects =
                effects.map_err(|cause| Error::Invalid(format!("{}: {cause}", step.name)))?;
            all.extend(effects.into_iter().map(|(object, effect)| ObjectChange {
                package: step.name.clone(),
                object,
                effect,
            }));
        }
        Ok(all)
    }

    async fn effects(
        &self,
        purchase: &Purchase,
        step: &Step,
        helm: &Helm,
        access: &Access,
    ) -> Result<Vec<(String, Effect)>, Error> {
        let cluster = &self.store.cluster;
        let (Some(package), Some(variant)) = (
            purchase.after.package(&step.name),
            step.spec.variant(&step.variant),
        ) else {
            return Ok(Vec::new());
        };
        let cache = BlobCache::default();
        for chart in purchase
            .unpublished
            .iter()
            .flat_map(|unpublished| &unpublished.charts)
        {
            cache
                .put(chart)
                .map_err(|cause| Error::Invalid(cause.to_string()))?;
        }
        if let Some(source) = purchase
            .after
            .get(&step.name)
            .and_then(|member| member.source.as_ref())
        {
            supply::unshelve_charts(cluster, source, &cache)
                .await
                .map_err(Error::Invalid)?;
        }
        let repository = purchase
            .offers
            .repositories
            .iter()
            .find(|repository| Some(repository.name()) == step.repository.as_deref());
        let fetcher = access
            .fetcher(
                cluster,
                &supply::Depot::new(cache),
                repository.map(|repository| &repository.spec),
            )
            .await
            .map_err(Error::Invalid)?;
        let revisions = self.store.revisions(&step.name).await?;
        let newest = revisions.last();
        let old = match &newest {
            Some(newest) => Record::of(cluster, newest).await?,
            None => None,
        };
        let rendering = Rendering {
            cluster,
            helm,
            fetcher: &fetcher,
            package: &step.name,
            spec: &package.spec,
            source: &step.spec,
            variant,
            passed: &purchase.after.passed(&step.name)?,
            platform: &serde_json::Value::Null,
            adopt: package.flag(keys::ADOPT),
            newest: old.as_ref().zip(newest.map(|newest| newest.good())),
            steps: Default::default(),
            running: None,
        };
        let (record, _) = rendering.record().await?;
        let discovery = cluster.discovery().await?;
        let previous = match revisions.iter().rfind(|revision| revision.good()) {
            Some(good) => Record::of(cluster, good).await?,
            None => None,
        };
        let work = Work {
            engine: &Engine::new(&self.store, Default::default()),
            package: &step.name,
            spec: &package.spec,
            previous: previous.as_ref(),
        };
        let outcomes = together(
            record
                .objects()
                .map(|manifest| self.effect(purchase, work, manifest, &record, &discovery)),
        )
        .all()
        .await;
        let mut effects = Vec::new();
        for (manifest, outcome) in record.objects().zip(outcomes) {
            effects.extend(outcome?.map(|effect| (manifest.key.to_string(), effect)));
        }
        for entry in record.prunable(&discovery) {
            let Some(resource) = discovery.nearest(&entry.key, &entry.version) else {
                continue;
            };
            if let Some(live) = cluster
                .get(&resource.path_of(&entry.key), View::Metadata)
                .await?
            {
                let kept = entry.spared
                    || stays(&entry.key, &package.spec)
                    || crate::engine::marked_to_stay(&entry.key, &live.metadata);
                effects.push((
                    entry.key.to_string(),
                    if kept { Effect::Leave } else { Effect::Delete },
                ));
            }
        }
        Ok(effects)
    }

    /// Why the controller would not take an object that is there, if it would not.
    async fn conflict(
        &self,
        purchase: &Purchase,
        package: &str,
        (manifest, live): (&Manifest, &Live),
        owner: &Owner<'_>,
        licence: Licence,
    ) -> Result<Option<String>, ApiError> {
        let other = match owner {
            Owner::Package(other) => Some((*other).to_owned()),
            Owner::Release(release) => {
                let last = helm_record::history(&self.store.cluster, release)
                    .await?
                    .pop();
                last.and_then(|last| last.package)
            }
            Owner::Us | Owner::Nobody => None,
        };
        Ok(
            match other.filter(|other| other != package && purchase.after.package(other).is_some())
            {
                Some(other) => Some(format!("it belongs to the package {other}")),
                None => obstacle(&manifest.key, owner, &live.metadata, licence)
                    .map(|whose| format!("it {whose}; {}", adoption_hint(package))),
            },
        )
    }

    async fn effect(
        &self,
        purchase: &Purchase,
        work: Work<'_>,
        manifest: &Manifest,
        record: &Record,
        discovery: &Discovery,
    ) -> Result<Option<Effect>, ApiError> {
        let (cluster, key, package) = (&self.store.cluster, &manifest.key, work.package);
        let Some(resource) = discovery.exact(key, &manifest.version) else {
            return Ok(Some(Effect::Create));
        };
        let path = resource.path_of(key);
        let how = Apply {
            force: true,
            dry_run: true,
            view: View::Whole,
        };
        let (before, after) = tokio::join!(
            cluster.get(&path, View::Whole),
            cluster.apply(&path, manifest.body.get(), how)
        );
        let crd = format!("{}.{}", resource.plural, resource.group);
        let redefined = || {
            record
                .objects()
                .any(|other| other.key.is_crd() && other.key.name == crd)
        };
        let before = before?;
        if let Some(live) = &before {
            let owner = owner(key, &live.metadata, package, &record.releases());
            if is_shared(manifest, &owner, &live.metadata, package, record.licence()) {
                return Ok(None);
            }
            let conflict = self.conflict(
                purchase,
                package,
                (manifest, live),
                &owner,
                record.licence(),
            );
            if let Some(cause) = conflict.await? {
                return Ok(Some(Effect::Refuse(cause)));
            }
            if work.has_failed(resource, manifest).await? {
                return Ok(Some(Effect::Create));
            }
            if manifest.origin != Origin::FrozenDefinition
                && let Err(error) = work.apply(resource, manifest, record.adopt, true).await
                && !error.conflicts().is_empty()
            {
                return Ok(Some(Effect::Refuse(contested_fields(&error, package))));
            }
        }
        Ok(match (before, after) {
            (Some(_), _) if manifest.origin == Origin::FrozenDefinition => None,
            (Some(before), Ok((after, _))) => Some(changes(key, &before, &after))
                .filter(|fields| !fields.is_empty())
                .map(Effect::Update),
            (_, Err(error)) if !(error.transient() || error.is(404) || redefined()) => Some(
                Effect::Refuse(crate::engine::cause_of_refusal(manifest, &error)),
            ),
            (Some(_), Err(_)) => Some(Effect::Update(Vec::new())),
            (None, _) => Some(Effect::Create),
        })
    }
}
