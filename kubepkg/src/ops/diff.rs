//! What an install or a rollback would do to each object, found by dry runs.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use cluster::object::Key;
use cluster::{ApiError, Apply, Cluster, Discovery, Live, View};
use serde_json::{Value, json};
use wording::{Message, message};

use super::rendering::{Past, Renderer, record_of};
use super::{Error, InstallPlan, Manager, not_installed};
use crate::api::{Package, PackageSpec, Phase, Retention};
use crate::change_set::{ChangeSet, Effect};
use crate::engine::compare::changes;
use crate::engine::{
    Cleanup, Disposition, Engine, FieldPolicy, Matches, Owner, ResourceManager, adoption_hint,
    cause_of_refusal, contested_fields, helms_fields, obstacle, owner, strands_objects, together,
};
use crate::graph::PackageGraph;
use crate::helm_record;
use crate::phrases::with_remarks;
use crate::record::{Manifest, Origin, Record};
use crate::render::values_from::Mask;

/// With more objects than this, one listing of each kind costs less than a dry run of each.
const FEW: usize = 50;

impl Manager {
    /// Renders every package that the plan changes, and compares its objects with the cluster's.
    pub(super) async fn diff(
        &self,
        plan: &InstallPlan,
        renderer: &Renderer<'_>,
    ) -> Result<ChangeSet, Error> {
        let mut all = ChangeSet::default();
        for step in plan.steps.iter().filter(|step| plan.changes(step)) {
            let Some(package) = plan
                .after
                .package(&step.name)
                .filter(|one| !one.spec.suspend)
            else {
                continue;
            };
            let effects = async {
                let past = Past::of(self, &step.name).await?;
                let record = renderer.record(step, &past).await?;
                self.compare(&plan.after, package, record, &past).await
            };
            let about = |cause: Error| message!("about", subject = step.name, cause);
            all.append(&mut *effects.await.map_err(about)?);
        }
        Ok(all)
    }

    /// What applying again what an earlier revision stored would do to each object.
    pub async fn preview_rollback(&self, name: &str, to: i64) -> Result<ChangeSet, Error> {
        let (graph, past) = (self.graph().await?, Past::of(self, name).await?);
        let package = (graph.package(name)).ok_or_else(|| not_installed(&graph, name))?;
        let target = past.revisions.iter().find(|one| one.spec.revision == to);
        let mut record = (record_of(&self.store.cluster, target).await?)
            .ok_or_else(|| message!("record-gone", number = to))?
            .restored();
        if let Some((newest, applied)) = past.last() {
            record.succeed(newest, applied);
        }
        self.compare(&graph, package, record, &past).await
    }

    /// An engine for a plan. If a policy would delete what packages can share, it knows what all but
    /// the `leaving` ones have.
    pub(super) async fn planning_engine(
        &self,
        graph: &PackageGraph,
        policies: &[&PackageSpec],
        leaving: &[&str],
    ) -> Result<Engine, Error> {
        let engine = Engine::new(&self.store, Default::default());
        let deletes = |spec: &&PackageSpec| {
            [spec.crd_policy, spec.namespace_policy].contains(&Some(Retention::Delete))
        };
        if policies.iter().any(deletes) {
            for (name, history) in self.store.histories(None).await? {
                if graph.package(&name).is_some() && !leaving.contains(&name.as_str()) {
                    let record = record_of(&engine.cluster, history.revisions.last()).await?;
                    engine.owner_index.set_record(&name, record.as_ref());
                }
            }
        }
        Ok(engine)
    }

    async fn compare(
        &self,
        graph: &PackageGraph,
        package: &Package,
        mut record: Record,
        past: &Past,
    ) -> Result<ChangeSet, Error> {
        let (cluster, name, spec) = (&self.store.cluster, package.name(), &package.spec);
        let applied =
            (past.revisions.last()).filter(|newest| newest.status.phase == Phase::Applied);
        let good = past.revisions.iter().rfind(|one| one.good());
        let older = record_of(cluster, good.filter(|_| applied.is_none())).await?;
        let previous = applied.and(past.newest.as_ref()).or(older.as_ref());
        let engine = &(self.planning_engine(graph, &[spec], &[name]).await?).writing_for(spec);
        let resources = ResourceManager {
            engine,
            package: name,
            spec,
            previous,
        };
        let mut matches = Matches::new();
        if let Some((revision, old)) = applied.zip(previous)
            && !record.adopt
            && old.objects().count() > FEW
            && engine.observe(old).await.is_ok()
        {
            matches = engine.recall(old, &revision.status.field_digests, spec);
        }
        let still_wants = |owner: &str, _: &str| graph.package(owner).is_some();
        resources
            .prepare(&mut record, &matches, &still_wants)
            .await?;
        let comparison = Comparison {
            resources,
            graph,
            record: &record,
            discovery: &*cluster.discovery().await?,
            helms: helms_objects(cluster, &record).await?,
            is_read_only: AtomicBool::new(false),
        };
        let unsettled = Vec::from_iter(
            record
                .objects()
                .filter(|one| !resources.settled(one, &matches)),
        );
        let outcomes = together(unsettled.iter().map(|one| comparison.effect(one)));
        let mut effects = Vec::new();
        for (manifest, outcome) in unsettled.iter().zip(outcomes.all().await) {
            effects.extend(outcome?.map(|effect| (manifest.key.clone(), effect)));
        }
        if comparison.is_read_only.load(Ordering::Relaxed) {
            let key = Key::new(self.group(), "Package", "", name);
            effects.push((key, Effect::Note(message!("compared-without-dry-runs"))));
        }
        for part in &record.parts {
            for event in ["pre", "post"].map(|when| format!("{when}-{}", part.operation.name())) {
                let due = part.hooks.iter().filter(|hook| hook.is_due(&event));
                effects.extend(
                    due.map(|hook| (hook.manifest.key.clone(), Effect::Hook(event.clone()))),
                );
            }
        }
        let remarks = record.remarks().into_iter();
        effects.extend(remarks.map(|(key, remark)| (key, Effect::Note(remark))));
        let (leaving, releases) = (record.prunable(comparison.discovery), record.releases());
        for (entry, disposition) in resources
            .dispositions(&leaving, &releases, Cleanup::Prune)
            .await?
        {
            let effect = match disposition {
                Disposition::Keep => Effect::Leave(crate::api::Kept::of(&entry.key).command),
                Disposition::Delete | Disposition::Destroy => Effect::Delete,
            };
            effects.push((entry.key, effect));
        }
        let mut changes = ChangeSet::default();
        for (key, effect) in effects {
            changes.add(name, &key, effect);
        }
        let earlier = previous.map_or(&[][..], |old| &old.hidden_values);
        let mask = Mask::of(cluster, package).await.with(package, earlier);
        mask.with(package, &record.hidden_values)
            .changes(&mut changes);
        Ok(changes)
    }
}

/// What Helm last applied for the releases that the record adopts.
async fn helms_objects(
    cluster: &Cluster,
    record: &Record,
) -> Result<HashMap<Key, Value>, ApiError> {
    let mut all = HashMap::new();
    for part in record.parts.iter().filter(|_| record.adopt) {
        if let Some(last) = helm_record::history(cluster, &part.release).await?.pop() {
            let objects = helm_record::objects(cluster, &part.release, last.number, 0).await?;
            all.extend((objects.into_iter().flatten()).map(|(entry, body)| (entry.key, body)));
        }
    }
    Ok(all)
}

/// One record beside the cluster.
struct Comparison<'a> {
    resources: ResourceManager<'a>,
    graph: &'a PackageGraph,
    record: &'a Record,
    discovery: &'a Discovery,
    helms: HashMap<Key, Value>,
    /// Whether the user was refused a dry run.
    is_read_only: AtomicBool,
}

impl Comparison<'_> {
    async fn effect(&self, manifest: &Manifest) -> Result<Option<Effect>, ApiError> {
        let (resources, key, record) = (self.resources, &manifest.key, self.record);
        let Some(resource) = self.discovery.exact(key, &manifest.version) else {
            return Ok(Some(Effect::Create));
        };
        let policy = FieldPolicy {
            adopt: record.adopt,
            ignored_fields: &record.ignored_fields,
        };
        let path = resource.path_of(key);
        let (before, after) = tokio::join!(
            resources.engine.cluster.get(&path, View::Whole),
            resources.apply(resource, manifest, policy, Apply::dry_run(View::Whole))
        );
        let before = before?;
        if let Some(live) = &before {
            if let Some(cause) = self.conflict(manifest, live).await? {
                return Ok(Some(Effect::Refuse(cause)));
            }
            if resources.has_failed(resource, manifest).await? {
                return Ok(Some(Effect::Create));
            }
        }
        let crd = Key::crd(&resource.crd_name());
        let redefined = || record.objects().any(|other| other.key == crd);
        Ok(match (before, after) {
            (Some(_), _) if manifest.origin == Origin::FrozenDefinition => None,
            (Some(before), Ok((after, _))) => {
                Some(changes(key, &before, &self.completed(manifest, after)))
                    .filter(|fields| !fields.is_empty())
                    .map(Effect::Update)
            }
            (before, Err(error)) if self.is_for_want_of_rights(&error) => {
                self.is_read_only.store(true, Ordering::Relaxed);
                before.map_or(Some(Effect::Create), |_| self.change_of_manifest(manifest))
            }
            (_, Err(error)) if !error.conflicts().is_empty() => {
                Some(Effect::Refuse(contested_fields(&error, resources.package)))
            }
            (_, Err(error)) if !(error.transient() || error.is(404) || redefined()) => {
                Some(Effect::Refuse(cause_of_refusal(manifest, &error)))
            }
            (Some(_), Err(_)) => Some(Effect::Update(Vec::new())),
            (None, _) => Some(Effect::Create),
        })
    }

    /// The user's rights say nothing about the controller's. Those of a service account do.
    fn is_for_want_of_rights(&self, error: &ApiError) -> bool {
        let account = self.resources.spec.user();
        error.forbids_user("")
            && !account.is_some_and(|user| error.forbids_user(&format!("{user}\"")))
    }

    /// How a manifest differs from that of the last good revision.
    fn change_of_manifest(&self, manifest: &Manifest) -> Option<Effect> {
        let mut earlier = self
            .resources
            .previous
            .into_iter()
            .flat_map(Record::objects);
        let object = |manifest: &Manifest| serde_json::from_str::<Live>(manifest.body.get()).ok();
        let old = earlier.find(|old| old.key == manifest.key).and_then(object);
        match old.zip(object(manifest)) {
            Some((old, new)) => {
                Some(changes(&manifest.key, &old, &new)).filter(|fields| !fields.is_empty())
            }
            None => Some(Vec::new()),
        }
        .map(Effect::Update)
    }

    /// Adds to a dry run's answer what takes more than one write: a change of strategy, and the
    /// removal of fields that only Helm's manifest had.
    fn completed(&self, manifest: &Manifest, answer: Live) -> Live {
        let (mut object, rendered) = (json!(answer), manifest.value());
        for name in ["strategy", "updateStrategy"] {
            let (wanted, shown) = (&rendered["spec"][name], &object["spec"][name]);
            if manifest.key.group == "apps"
                && wanted["type"].is_string()
                && wanted["type"] != shown["type"]
            {
                object["spec"][name] = wanted.clone();
            }
        }
        if let Some(helms) = self.helms.get(&manifest.key) {
            for field in helms_fields(&answer.metadata) {
                let dropped = field.get(helms).is_some() && field.get(&rendered).is_none();
                if dropped && field.to_string() != ".spec.replicas" {
                    field.remove(&mut object);
                }
            }
        }
        serde_json::from_value(object).unwrap_or(answer)
    }

    /// Why the controller would not take an object that is there, if it would not.
    async fn conflict(
        &self,
        manifest: &Manifest,
        live: &Live,
    ) -> Result<Option<Message>, ApiError> {
        let (key, package) = (&manifest.key, self.resources.package);
        let owner = owner(key, &live.metadata, package, &self.record.releases());
        let other = match &owner {
            Owner::Package(other) => Some((*other).to_owned()),
            Owner::Release(release) => {
                let mut history =
                    helm_record::history(&self.resources.engine.cluster, release).await?;
                history.pop().and_then(|last| last.package)
            }
            Owner::Us | Owner::Nobody => None,
        };
        let holds = |other: &String| {
            let kept = |them: &Package| them.status.kept.contains(&crate::api::Kept::of(key));
            other != package && self.graph.package(other).is_some_and(|them| !kept(them))
        };
        let other = other.filter(holds);
        let taken = other.map(|other| message!("of-package", package = other));
        let foreign = obstacle(key, &owner, &live.metadata, self.record.take_ownership())
            .map(|whose| with_remarks(whose, [adoption_hint(package)]));
        let stranding = (key.is_crd() && manifest.origin != Origin::FrozenDefinition)
            .then(|| strands_objects(&live.data, &manifest.value()))
            .flatten();
        let obstacle = taken.or(foreign).or(stranding);
        Ok(obstacle.map(|what| message!("it-is", what)))
    }
}
