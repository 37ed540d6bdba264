//! Applying a record: components one by one, each in stages, each until it is ready.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use cluster::health::Health;
use cluster::object::{Key, Stage};
use cluster::{ApiError, Apply, Discovery, Live, Resource, View, absent_is_none, health};
use serde_json::json;
use tokio::time::Instant;
use wording::{Message, message};

use super::apply::{FieldPolicy, explain, replicas};
use super::cache::CachedObject;
use super::ownership::{Owner, is_from_helm, obstacle, owner};
use super::preflight::defined_kind;
use super::readiness::unmet_condition;
use super::retention::Cleanup;
use super::{HealthChecker, Journal, Match, Matches, ResourceManager, Waiter, together};
use crate::api::keys;
use crate::change_set::{ChangeSet, Effect};
use crate::failure::{HOOK_FAILED, ReconcileError};
use crate::helm_record;
use crate::phrases::some_of;
use crate::record::{Entry, IgnoredField, Manifest, Origin, Part, Record, Release};

/// How long the API servers may go on using a CRD's old schema.
const SCHEMA_DELAY: std::time::Duration = std::time::Duration::from_secs(30);

/// One run through a record.
pub struct Rollout<'a> {
    pub resources: ResourceManager<'a>,
    pub waiter: &'a Waiter<'a>,
    pub journal: Journal<'a>,
    pub matches: &'a mut Matches,
    pub adopt: bool,
    /// The releases that the package's objects may be marked with.
    pub releases: BTreeSet<Release>,
    pub ignored_fields: Vec<IgnoredField>,
    /// What no note of a failure may quote.
    pub hidden_values: Vec<serde_json::Value>,
    /// The objects that have left the package and stay.
    pub kept: Vec<Entry>,
    /// What the journal says of such objects.
    pub noted: Vec<Entry>,
    /// What has been written so far.
    changes: ChangeSet,
    /// Of the component in hand.
    health_checker: HealthChecker,
    /// The kinds whose CRD has just been applied, and when the last one was.
    redefined: (HashSet<(String, String)>, Instant),
}

impl<'a> Rollout<'a> {
    pub(super) fn new(
        resources: ResourceManager<'a>,
        waiter: &'a Waiter<'a>,
        journal: Journal<'a>,
        matches: &'a mut Matches,
        releases: BTreeSet<Release>,
    ) -> Self {
        Self {
            resources,
            waiter,
            journal,
            matches,
            releases,
            adopt: false,
            changes: ChangeSet::default(),
            health_checker: HealthChecker::default(),
            ignored_fields: Vec::new(),
            hidden_values: Vec::from_iter(
                resources
                    .previous
                    .iter()
                    .flat_map(|old| old.hidden_values.clone()),
            ),
            kept: Vec::new(),
            noted: Vec::new(),
            redefined: (HashSet::new(), Instant::now()),
        }
    }
}

impl<'a> ResourceManager<'a> {
    /// Makes the cluster match the record, and removes the record's leftovers.
    pub async fn roll_out(
        self,
        record: &mut Record,
        waiter: &'a Waiter<'a>,
        journal: Journal<'a>,
        matches: &'a mut Matches,
    ) -> Result<ChangeSet, ReconcileError> {
        self.label_namespaces(self.labelled_namespaces(record))
            .await?;
        let mut rollout = Rollout::new(self, waiter, journal, matches, record.releases());
        (rollout.adopt, rollout.ignored_fields) = (record.adopt, record.ignored_fields.clone());
        rollout.noted.clone_from(&record.kept);
        (rollout.hidden_values).extend_from_slice(&record.hidden_values);
        let applied = rollout.components(record).await;
        // The next revision inherits these whatever the outcome.
        record.ignored_fields.clone_from(&rollout.ignored_fields);
        record.kept.clone_from(&rollout.noted);
        applied?;
        rollout.prune_ignored_fields(record).await?;
        self.engine
            .owner_index
            .set_record(self.package, Some(record));
        // A name that the package has given up may be someone else's by now.
        for release in &record.leftover_releases {
            if helm_record::is_foreign(&self.engine.cluster, release, self.package).await? {
                rollout.releases.remove(release);
            }
        }
        let prunable = record.prunable(&*self.engine.cluster.discovery().await?);
        let deletable = rollout.retain(prunable, Cleanup::Prune).await?;
        if record.kept != rollout.kept {
            record.kept.clone_from(&rollout.kept);
            self.engine
                .owner_index
                .set_record(self.package, Some(record));
        }
        for stale in &deletable {
            rollout
                .changes
                .add(self.package, &stale.entry.key, Effect::Delete);
        }
        self.delete_all(deletable, &rollout.releases, waiter)
            .await?;
        for release in record.leftover_releases.intersection(&rollout.releases) {
            helm_record::forget(&self.engine.cluster, release, None).await?;
        }
        // The package's operator may be what creates them.
        for name in record.listed_crds.iter().filter(|name| {
            !record
                .objects()
                .any(|manifest| manifest.key == Key::crd(name))
        }) {
            self.claim_crd(name, record).await?;
        }
        let current = HashSet::<&Key>::from_iter(record.objects().map(|manifest| &manifest.key));
        rollout.matches.retain(|key, _| current.contains(key));
        self.label_namespaces(self.labelled_namespaces(record))
            .await?;
        Ok(rollout.changes)
    }

    /// Marks a listed CRD as the package's, unless it is a Helm release's.
    async fn claim_crd(&self, name: &str, record: &Record) -> Result<(), ApiError> {
        let (cluster, key, path) = (
            &self.engine.cluster,
            Key::crd(name),
            Resource::crds().path("", name),
        );
        let Some(Live { metadata, .. }) = cluster.get(&path, View::Metadata).await? else {
            return Ok(());
        };
        let owner = owner(&key, &metadata, self.package, &record.releases());
        if owner == Owner::Nobody && !is_from_helm(&metadata)
            || obstacle(&key, &owner, &metadata, record.take_ownership()).is_none()
        {
            let patch = json!({"metadata": {"annotations": {keys::OWNED_BY: self.package}}});
            absent_is_none(cluster.patch(&path, &patch, View::Metadata).await)?;
        }
        Ok(())
    }
}

impl Rollout<'_> {
    async fn components(&mut self, record: &mut Record) -> Result<(), ReconcileError> {
        if record.adopt {
            self.adopt_hooks(record).await?;
        }
        if !record.pre_upgrade.is_empty() && !self.journal.has(Journal::PRE_UPGRADE) {
            self.pre_upgrade(record).await?;
        }
        for part in &mut record.parts {
            self.component(part, true).await?;
        }
        Ok(())
    }

    /// Their success is noted before they are removed, so that a restart does not run them again.
    async fn pre_upgrade(&mut self, record: &mut Record) -> Result<(), ReconcileError> {
        const RAN: &str = "preludes-ran";
        let mut outcome = Ok(());
        if !self.journal.has(RAN) {
            for part in &mut record.pre_upgrade {
                outcome = self.component(part, false).await;
                if outcome.is_err() {
                    break;
                }
            }
            match outcome {
                Ok(()) => self.journal.note(RAN).await?,
                // Such a component is a hook in all but form.
                Err(ReconcileError::Refused(refusal)) => {
                    outcome = Err(ReconcileError::refused(HOOK_FAILED, refusal.message))
                }
                Err(passing) => return Err(passing),
            }
        }
        let lasting =
            HashSet::<Key>::from_iter(record.holdings().into_iter().map(|entry| entry.key));
        let entries = record.pre_upgrade.iter().flat_map(|part| part.entries(0));
        let entries = entries
            .filter(|entry| !lasting.contains(&entry.key))
            .collect();
        let removed = async {
            let deletable = self.retain(entries, Cleanup::Prune).await?;
            self.resources
                .delete_all(deletable, &self.releases, self.waiter)
                .await
        };
        let removed = removed.await;
        outcome.and(removed)?;
        Ok(self.journal.note(Journal::PRE_UPGRADE).await?)
    }

    async fn component(&mut self, part: &mut Part, recorded: bool) -> Result<(), ReconcileError> {
        let engine = self.resources.engine;
        let operation = part.operation.name();
        let (after, begun) = (
            format!("post-{operation}"),
            format!("{}/applied", part.name),
        );
        if self.journal.has(&begun) {
            self.ignore_hook_changes(part).await?;
        }
        // Its Jobs may have expired since, and must not run again.
        let (jobs, ready) = (
            part.objects.iter().filter(|one| one.runs_once()),
            format!("{}/ready", part.name),
        );
        let jobs = HashSet::<Key>::from_iter(jobs.map(|job| job.key.clone()));
        self.health_checker = HealthChecker::default();
        if self.journal.has(&ready) {
            self.health_checker.finished.clone_from(&jobs);
        }
        let definitions = Vec::from_iter(
            part.objects
                .iter()
                .filter(|manifest| manifest.origin != Origin::Template),
        );
        self.stage(definitions).await?;
        self.hooks(part, &format!("pre-{operation}")).await?;
        let templates = part
            .objects
            .iter()
            .enumerate()
            .filter(|(_, manifest)| manifest.origin == Origin::Template);
        let mut stages = BTreeMap::<Stage, Vec<usize>>::new();
        templates
            .for_each(|(at, manifest)| stages.entry(manifest.key.stage()).or_default().push(at));
        for (stage, members) in stages {
            if stage == Stage::Custom {
                let discovery = self
                    .served(&Vec::from_iter(members.iter().map(|at| &part.objects[*at])))
                    .await?;
                part.correct_scopes(&discovery);
            }
            self.stage(members.iter().map(|at| &part.objects[*at]).collect())
                .await?;
        }
        if recorded {
            helm_record::deploy(&engine.cluster, self.resources.package, &engine.group, part)
                .await?;
        }
        // A pre-upgrade component is there only to be waited for.
        let waits = self.resources.spec.waits() || !recorded;
        let outcome = self.finish(part, &after, &begun, waits).await;
        if outcome.is_ok() && !jobs.is_empty() {
            self.journal.note(&ready).await?;
        }
        if matches!(outcome, Ok(()) | Err(ReconcileError::Refused(..))) {
            (self.resources.let_expire(&Vec::from_iter(&part.objects))).await?;
        }
        outcome
    }

    /// Runs the post hooks, which the objects may need in order to become ready, and waits for both.
    async fn finish(
        &mut self,
        part: &Part,
        event: &str,
        begun: &str,
        waits: bool,
    ) -> Result<(), ReconcileError> {
        let due = Vec::from_iter(part.hooks.iter().filter(|hook| hook.is_due(event)));
        if !due.is_empty() {
            let acts = due.iter().any(|hook| hook.runs());
            if !self.journal.has(begun) {
                if waits {
                    self.until_ready(part, true).await?;
                }
                if acts {
                    self.journal.note(begun).await?;
                }
            }
            let ran = self.hooks(part, event).await;
            if acts {
                self.ignore_hook_changes(part).await?;
            }
            ran?;
        }
        if waits {
            return self.until_ready(part, false).await;
        }
        // The packages that come after this one may use its kinds.
        while let Some(obstacle) = self.unestablished(part).await? {
            self.waiter.wait_for(obstacle).await?;
        }
        Ok(())
    }

    /// Waits until the kinds of these objects are served.
    pub(super) async fn served(
        &self,
        objects: &[&Manifest],
    ) -> Result<std::sync::Arc<Discovery>, ReconcileError> {
        let cluster = &self.resources.engine.cluster;
        let (mut discovery, mut fresh) = (cluster.discovery().await?, false);
        while let Some(manifest) = objects
            .iter()
            .find(|manifest| discovery.exact(&manifest.key, &manifest.version).is_none())
        {
            if fresh {
                self.waiter
                    .wait_for(message!("kind-served", key = manifest.key))
                    .await?;
            }
            (discovery, fresh) = (cluster.rediscover().await?, true);
        }
        Ok(discovery)
    }

    /// Applies what is not known to match, and goes on trying whatever fails for a passing reason.
    pub(super) async fn stage(
        &mut self,
        mut pending: Vec<&Manifest>,
    ) -> Result<(), ReconcileError> {
        let resources = self.resources;
        // An object counts as settled also when its replicas are left to an autoscaler.
        pending.retain(|manifest| {
            !resources.settled(manifest, self.matches) || self.adopt && replicas(manifest).is_some()
        });
        pending.retain(|manifest| !self.health_checker.finished.contains(&manifest.key));
        let crds = Vec::from_iter(
            pending
                .iter()
                .copied()
                .filter(|manifest| manifest.key.is_crd()),
        );
        while !pending.is_empty() {
            let discovery = self.served(&pending).await?;
            let targets = Vec::from_iter(pending.drain(..).filter_map(|manifest| {
                Some((manifest, discovery.exact(&manifest.key, &manifest.version)?))
            }));
            let outcomes = together(
                targets
                    .iter()
                    .map(|(manifest, resource)| self.put(resource, manifest)),
            )
            .all()
            .await;
            let (mut obstacle, mut refusals) = (None, Vec::new());
            for ((manifest, resource), outcome) in targets.into_iter().zip(outcomes) {
                match outcome {
                    Ok((CachedObject { fields, health, .. }, effect)) => {
                        if let Some(effect) = effect {
                            self.changes.add(resources.package, &manifest.key, effect);
                        }
                        if matches!(health, Health::Failed(_))
                            && !matches!(&*manifest.key.kind, "Job" | "Pod")
                        {
                            self.health_checker
                                .failed_before
                                .insert(manifest.key.clone());
                        }
                        self.matches.insert(
                            manifest.key.clone(),
                            Match {
                                digest: manifest.digest,
                                fields,
                            },
                        );
                        drop(resources.engine.cache.watch(resource));
                    }
                    Err(error) if self.may_pass(manifest, &error) => {
                        obstacle
                            .get_or_insert_with(|| explain(manifest, &error, resources.package));
                        pending.push(manifest);
                    }
                    Err(error) => refusals.push(explain(manifest, &error, resources.package)),
                }
            }
            if !refusals.is_empty() {
                return Err(ReconcileError::failed(some_of(&refusals, "; ")));
            }
            if let Some(obstacle) = obstacle {
                self.waiter.wait_for(obstacle).await?;
            }
        }
        if !crds.is_empty() {
            self.redefined
                .0
                .extend(crds.iter().map(|crd| defined_kind(&crd.value())));
            self.redefined.1 = Instant::now();
        }
        Ok(())
    }

    async fn put(
        &self,
        resource: &Resource,
        manifest: &Manifest,
    ) -> Result<(CachedObject, Option<Effect>), ApiError> {
        let (engine, path) = (self.resources.engine, resource.path_of(&manifest.key));
        if self.resources.has_failed(resource, manifest).await? {
            engine.cluster.delete(&path, None).await?;
        }
        if manifest.origin == Origin::FrozenDefinition
            && let Some(live) = engine.cluster.get(&path, View::Metadata).await?
        {
            return Ok((engine.cache.note(resource, &live), None));
        }
        let policy = FieldPolicy {
            adopt: self.adopt,
            ignored_fields: &self.ignored_fields,
        };
        let how = Apply {
            dry_run: false,
            ..Apply::dry_run(health::view(resource))
        };
        let (live, created) = self
            .resources
            .apply(resource, manifest, policy, how)
            .await?;
        Ok((
            engine.cache.note(resource, &live),
            Some(Effect::of_write(created)),
        ))
    }

    pub(super) fn may_pass(&self, manifest: &Manifest, error: &ApiError) -> bool {
        let (kinds, when) = &self.redefined;
        let key = &manifest.key;
        let old_schema =
            when.elapsed() < SCHEMA_DELAY && kinds.contains(&(key.group.clone(), key.kind.clone()));
        error.transient()
            || error.is(404) && !error.lacks_namespace()
            || error.lacks_default_account()
            || old_schema && (error.malformed_object() || error.is(422))
    }

    /// With `or_stuck` it also returns once the objects have stopped making progress.
    async fn until_ready(&mut self, part: &Part, or_stuck: bool) -> Result<(), ReconcileError> {
        let engine = self.resources.engine;
        let objects = Vec::from_iter(&part.objects);
        loop {
            let obstacle = match self
                .health_checker
                .worst(engine, &objects, &part.health_checks, self.waiter.overdue())
                .await?
            {
                Health::Failed(cause) => return Err(ReconcileError::failed(cause)),
                Health::Waiting(cause) => Some(cause),
                Health::Ready => match self.unestablished(part).await? {
                    None => unmet_condition(engine, part).await?,
                    obstacle => obstacle,
                },
            };
            let stuck =
                or_stuck && self.health_checker.since_progress() >= self.waiter.stall_timeout();
            let Some(obstacle) = obstacle.filter(|_| !stuck) else {
                return Ok(());
            };
            self.waiter.wait_for(obstacle).await?;
            let deleted = |manifest: &&Manifest| engine.cache.get(&manifest.key).is_none();
            self.stage(part.objects.iter().filter(deleted).collect())
                .await?;
        }
    }

    /// A CRD that was just applied and whose kind is not served yet.
    async fn unestablished(&self, part: &Part) -> Result<Option<Message>, ApiError> {
        let crds = Vec::from_iter(part.objects.iter().filter(|manifest| manifest.key.is_crd()));
        if crds.is_empty() || self.redefined.0.is_empty() {
            return Ok(None);
        }
        let discovery = self.resources.engine.cluster.rediscover().await?;
        let served = HashSet::<String>::from_iter(discovery.resources().map(Resource::crd_name));
        let serves_any = |crd: &Manifest| {
            cluster::object::list(&crd.value()["spec"]["versions"])
                .iter()
                .any(|version| version["served"] == true)
        };
        let waiting = crds
            .into_iter()
            .find(|crd| !served.contains(&crd.key.name) && serves_any(crd));
        Ok(waiting.map(|crd| message!("crd-not-established", key = crd.key)))
    }
}
