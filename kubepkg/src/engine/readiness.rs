//! Whether a component's objects are ready, and if not, which one is not and why.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use cluster::health::Health;
use cluster::object::{Key, condition, split_api_version, text};
use cluster::{ApiError, Resource, View, diagnose};
use pricelist::spec::{HealthCheckExpr, ReadyWhen};
use serde_json::{Value, json};
use tokio::time::Instant;
use wording::{Message, message};

use super::{Engine, health_checks};
use crate::record::{Manifest, Part, Record};

/// Judges objects from the watches, and asks the cluster for more only now and then.
#[derive(Default)]
pub struct HealthChecker {
    /// The results that took a request, each with the resource version that it is about.
    judged: HashMap<Key, (u64, Health)>,
    inquiry: Option<Inquiry>,
    /// The Jobs that were seen to succeed. They may be deleted afterwards.
    pub(super) finished: HashSet<Key>,
    /// Objects that had failed before they were applied. This revision may be what mends them.
    pub(super) failed_before: HashSet<Key>,
    /// Every state that an object was in. A new one is progress, and a
    /// crash loop is not.
    states: HashSet<(Key, String)>,
    progress: Option<Instant>,
}

struct Inquiry {
    key: Key,
    since: Instant,
    next: Instant,
    cause: Option<Message>,
}

/// One object's health as of now, with the cause of any trouble; nothing if it does not exist.
pub async fn examine(
    engine: &Engine,
    manifest: &Manifest,
    checks: &[HealthCheckExpr],
) -> Result<Option<Health>, ApiError> {
    let (key, discovery) = (&manifest.key, engine.cluster.discovery().await?);
    let Some(resource) = discovery.nearest(key, &manifest.version) else {
        return Ok(None);
    };
    let (path, view) = (resource.path_of(key), cluster::health::view(resource));
    let Some(live) = engine.cluster.get(&path, view).await? else {
        return Ok(None);
    };
    engine.cache.note(resource, &live);
    let mut health = HealthChecker::default()
        .judge(engine, manifest, checks)
        .await?;
    if let Health::Waiting(state) | Health::Failed(state) = &mut health {
        let cause = diagnose::cause(&engine.cluster, resource, key).await;
        *state = diagnose::with_cause(state.clone(), cause);
    }
    Ok(Some(health))
}

impl HealthChecker {
    /// The health of the least healthy of `objects`. With `urgent` the cause is looked up at once.
    pub(super) async fn worst(
        &mut self,
        engine: &Engine,
        objects: &[&Manifest],
        checks: &[HealthCheckExpr],
        urgent: bool,
    ) -> Result<Health, ApiError> {
        let (mut worst, mut unready) = (None, 0);
        for manifest in objects {
            let health = self.judge(engine, manifest, checks).await?;
            if health == Health::Ready && manifest.runs_once() {
                self.finished.insert(manifest.key.clone());
            }
            if let Health::Waiting(state) | Health::Failed(state) = &health
                && self
                    .states
                    .insert((manifest.key.clone(), state.to_string()))
            {
                self.progress = Some(Instant::now());
            }
            // A workload says more about the cause than the claim or the resource that waits for it.
            let rank = match health {
                Health::Ready => continue,
                Health::Failed(_) => 2,
                Health::Waiting(_) => {
                    u8::from(manifest.key.stage() == cluster::object::Stage::Workloads)
                }
            };
            unready += 1;
            if worst.as_ref().is_none_or(|(highest, _, _)| rank > *highest) {
                worst = Some((rank, *manifest, health));
            }
        }
        let Some((_, manifest, Health::Waiting(state) | Health::Failed(state))) = &worst else {
            return Ok(Health::Ready);
        };
        let failed = matches!(worst, Some((_, _, Health::Failed(_))));
        let cause = self.cause(engine, manifest, urgent || failed).await;
        let mut message =
            Message::verbatim(&manifest.key).because(diagnose::with_cause(state.clone(), cause));
        if unready > 1 {
            message = message!("more-not-ready", cause = message, count = unready - 1);
        }
        Ok(if failed {
            Health::Failed(message)
        } else {
            Health::Waiting(message)
        })
    }

    pub(super) fn since_progress(&mut self) -> Duration {
        self.progress.get_or_insert_with(Instant::now).elapsed()
    }

    /// What is wrong with an applied record's objects, if anything is.
    pub async fn trouble(
        &mut self,
        engine: &Engine,
        record: &Record,
    ) -> Result<Option<Message>, ApiError> {
        for part in &record.parts {
            let lasting =
                Vec::from_iter(part.objects.iter().filter(|manifest| !manifest.runs_once()));
            self.states.clear();
            if let Health::Waiting(cause) | Health::Failed(cause) = self
                .worst(engine, &lasting, &part.health_checks, false)
                .await?
            {
                return Ok(Some(cause));
            }
        }
        self.inquiry = None;
        Ok(None)
    }

    /// When it would look for the cause of the present trouble again.
    pub fn next_inquiry(&self) -> Option<Instant> {
        self.inquiry.as_ref().map(|inquiry| inquiry.next)
    }

    async fn judge(
        &mut self,
        engine: &Engine,
        manifest: &Manifest,
        checks: &[HealthCheckExpr],
    ) -> Result<Health, ApiError> {
        let key = &manifest.key;
        let Some(mut seen) = engine.cache.get(key) else {
            return Ok(if self.finished.contains(key) {
                Health::Ready
            } else {
                Health::Waiting(message!("object-missing"))
            });
        };
        let applies = |check: &&HealthCheckExpr| {
            (split_api_version(&check.api_version).0, &*check.kind) == key.sort()
        };
        match &seen.health {
            Health::Failed(state) if self.failed_before.contains(key) => {
                seen.health = Health::Waiting(state.clone());
            }
            _ => drop(self.failed_before.remove(key)),
        }
        let check = checks.iter().find(applies);
        let unbound = key.is_volume() && seen.health == Health::unbound();
        if check.is_none() && !unbound {
            return Ok(seen.health);
        }
        if let Some((_, health)) = self
            .judged
            .get(key)
            .filter(|(version, _)| *version == seen.version)
        {
            return Ok(health.clone());
        }
        let discovery = engine.cluster.discovery().await?;
        let version = check.map_or("", |check| split_api_version(&check.api_version).1);
        let live = match discovery.nearest(key, version) {
            Some(resource) => {
                engine
                    .cluster
                    .get(&resource.path_of(key), View::Whole)
                    .await?
            }
            None => None,
        };
        let health = match check {
            Some(check) => health_checks::by_expression(check, &json!(live)),
            None if awaits_a_pod(engine, &json!(live)).await? => Health::Ready,
            None => return Ok(seen.health),
        };
        self.judged
            .insert(key.clone(), (seen.version, health.clone()));
        Ok(health)
    }

    async fn cause(
        &mut self,
        engine: &Engine,
        manifest: &Manifest,
        urgent: bool,
    ) -> Option<Message> {
        let (key, now) = (&manifest.key, Instant::now());
        let shortest = engine.cluster.leisure(Duration::from_secs(1)) * 2;
        self.inquiry.take_if(|inquiry| inquiry.key != *key);
        let inquiry = self.inquiry.get_or_insert_with(|| Inquiry {
            key: key.clone(),
            since: now,
            next: now + shortest / 2,
            cause: None,
        });
        if urgent || now >= inquiry.next {
            inquiry.next =
                now + ((now - inquiry.since) / 4).clamp(shortest, Duration::from_secs(60));
            let discovery = engine.cluster.discovery().await.ok()?;
            inquiry.cause = diagnose::cause(
                &engine.cluster,
                discovery.nearest(key, &manifest.version)?,
                key,
            )
            .await;
        }
        inquiry.cause.clone()
    }
}

/// Whether a claim is bound only when a pod mounts it. That pod may be a CronJob's, or nobody's yet;
/// one of the package's own workloads is waited for in any case.
async fn awaits_a_pod(engine: &Engine, claim: &Value) -> Result<bool, ApiError> {
    let classes = Resource::new("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
    let class = match text(&claim["spec"]["storageClassName"]) {
        "" => None,
        name => (engine.cluster.get(&classes.path("", name), View::Whole)).await?,
    };
    Ok(class.is_some_and(|class| class.data["volumeBindingMode"] == "WaitForFirstConsumer"))
}

/// The first of a component's `readyWhen` conditions that does not hold.
pub async fn unmet_condition(engine: &Engine, part: &Part) -> Result<Option<Message>, ApiError> {
    for ReadyWhen {
        api_version,
        kind,
        name,
        namespace,
        condition: wanted,
        status,
    } in &part.ready_when
    {
        let (group, version) = split_api_version(api_version);
        let namespace = if namespace.is_empty() {
            &part.release.namespace
        } else {
            namespace
        };
        let status = if status.is_empty() { "True" } else { status };
        let mut key = Key::new(group, kind, namespace, name);
        let discovery = engine.cluster.discovery().await?;
        let Some(resource) = discovery.nearest(&key, version) else {
            engine.cluster.rediscover().await?;
            return Ok(Some(message!("kind-not-served-yet", key)));
        };
        if !resource.namespaced {
            key.namespace.clear();
        }
        let Some(live) = engine
            .cluster
            .get(&resource.path_of(&key), View::Whole)
            .await?
        else {
            return Ok(Some(message!("not-there-yet", key)));
        };
        let found = condition(&live.data, wanted);
        if found.is_none_or(|found| found["status"] != status) {
            let unmet = message!("condition-unmet", key, condition = wanted, status);
            return Ok(Some(
                match found.map_or("", |found| text(&found["message"])) {
                    "" => unmet,
                    words => unmet.because(Message::quote(words)),
                },
            ));
        }
    }
    Ok(None)
}
