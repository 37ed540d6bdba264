//! Deleting what a package no longer has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::ownership::{Owner, RESOURCE_POLICY, owner};
use super::{Fault, Journal, Matches, Pace, Work, together};
use crate::api::{PackageSpec, Retention, annotation, keys};
use crate::cluster::{ApiError, Discovery, View};
use crate::helm_record;
use crate::object::{Key, Stage};
use crate::record::{Entry, Record, Release};

/// Whether an object holds data and nobody asked for its deletion.
pub fn stays(key: &Key, spec: &PackageSpec) -> bool {
    let policy = match key {
        key if key.is_crd() => spec.crd_policy,
        key if key.is_volume() => spec.claim_policy,
        key if key.is_namespace() => spec.namespace_policy,
        _ => return false,
    };
    policy != Some(Retention::Delete)
}

/// Whether it has Helm's `keep`. On a CRD or a namespace that may be our own, so there the policy decides.
pub fn marked_to_stay(key: &Key, metadata: &ObjectMeta) -> bool {
    !key.is_crd() && !key.is_namespace() && annotation(metadata, RESOURCE_POLICY) == Some("keep")
}

/// Custom resources go first, then CRDs with whatever instances they still have, while the
/// controllers that answer for their finalizers still run. Namespaces go last.
fn turn(entry: &Entry) -> (u8, Reverse<usize>, Reverse<Stage>) {
    let stage = entry.key.stage();
    let wave = match stage {
        Stage::Custom => 0,
        _ if entry.key.is_crd() => 1,
        _ if entry.key.is_namespace() => 4,
        _ if entry.key.is_volume() => 3,
        _ => 2,
    };
    (wave, Reverse(entry.rank), Reverse(stage))
}

impl<'a> Work<'a> {
    /// Removes a whole package. `previous` supplies the delete hooks, if they are to run.
    pub async fn uninstall(
        self,
        inventory: Vec<Entry>,
        releases: &BTreeSet<Release>,
        pace: &'a Pace<'a>,
        journal: Journal<'a>,
        matches: &'a mut Matches,
        hooks: bool,
    ) -> Result<(), Fault> {
        let nothing = Record::default();
        let record = self.previous.unwrap_or(&nothing);
        let hooked = Vec::from_iter(record.parts.iter().rev().filter(|_| hooks));
        let is_hook = |key: &Key| {
            let mut hooks = record.parts.iter().flat_map(|part| &part.hooks);
            hooks.any(|hook| hook.manifest.key == *key)
        };
        let (namespaces, rest): (Vec<_>, Vec<_>) = inventory
            .into_iter()
            .partition(|entry| entry.key.is_namespace());
        let (last, first): (Vec<_>, Vec<_>) = rest
            .into_iter()
            .partition(|entry| entry.lingers || is_hook(&entry.key));
        let mut rollout = self.start(pace, journal, matches, false, releases.clone());
        for part in &hooked {
            rollout.hooks(part, "pre-delete").await?;
        }
        self.discard(first, releases, pace).await?;
        for part in &hooked {
            rollout.hooks(part, "post-delete").await?;
        }
        self.discard(last, releases, pace).await?;
        pace.go_on()?;
        for release in releases {
            helm_record::forget(&self.engine.cluster, release).await?;
        }
        self.engine.ledger.enter(self.package, None);
        self.label_namespaces(self.labelled_namespaces(record))
            .await?;
        self.discard(namespaces, releases, pace).await
    }

    /// Deletes those of `entries` that are still the package's, and waits until they are gone.
    /// Finalizers are waited for and never removed.
    pub(super) async fn discard(
        &self,
        entries: Vec<Entry>,
        releases: &BTreeSet<Release>,
        pace: &Pace<'_>,
    ) -> Result<(), Fault> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut turns = BTreeMap::<_, Vec<Entry>>::new();
        entries
            .into_iter()
            .for_each(|entry| turns.entry(turn(&entry)).or_default().push(entry));
        let mut discovery = self.engine.cluster.rediscover().await?;
        for mut pending in turns.into_values() {
            loop {
                pace.go_on()?;
                let outcomes = together(
                    pending
                        .iter()
                        .map(|entry| self.discard_one(entry, releases, &discovery)),
                )
                .all()
                .await;
                let mut obstacles = Vec::new();
                for (entry, outcome) in std::mem::take(&mut pending).into_iter().zip(outcomes) {
                    let obstacle = match outcome {
                        Ok(None) => continue,
                        Ok(Some(obstacle)) => obstacle,
                        Err(error) if error.transient() => error.to_string(),
                        Err(error) => {
                            return Err(Fault::failed(format!(
                                "{} cannot be deleted: {error}",
                                entry.key
                            )));
                        }
                    };
                    obstacles.push(format!("the deletion of {}: {obstacle}", entry.key));
                    pending.push(entry);
                }
                let Some(obstacle) = obstacles.first() else {
                    break;
                };
                pace.wait_for(obstacle).await?;
                if pending
                    .iter()
                    .any(|entry| discovery.is_stale(&entry.key.group))
                {
                    discovery = self.engine.cluster.rediscover().await?;
                }
            }
        }
        Ok(())
    }

    /// Tells what still keeps the object, if anything does.
    async fn discard_one(
        &self,
        entry: &Entry,
        releases: &BTreeSet<Release>,
        discovery: &Discovery,
    ) -> Result<Option<String>, ApiError> {
        let (key, engine) = (&entry.key, self.engine);
        let Some(resource) = discovery.nearest(key, &entry.version) else {
            return Ok(discovery
                .is_stale(&key.group)
                .then(|| format!("the API {} does not answer", key.group)));
        };
        let path = resource.path_of(key);
        let Some(live) = engine.cluster.get(&path, View::Metadata).await? else {
            return Ok(None);
        };
        let metadata = &live.metadata;
        if owner(key, metadata, self.package, releases) != Owner::Us {
            return Ok(None);
        }
        let shared = key.is_namespace() && engine.ledger.tenant(&key.name, self.package).is_some();
        if shared || entry.spared || marked_to_stay(key, metadata) || stays(key, self.spec) {
            if key.is_crd() {
                let patch = json!({"metadata": {"annotations": {keys::OWNED_BY: null, RESOURCE_POLICY: "keep"}}});
                engine.cluster.patch(&path, &patch, View::Metadata).await?;
            }
            return Ok(None);
        }
        if metadata.deletion_timestamp.is_none()
            && !engine
                .cluster
                .delete(&path, metadata.uid.as_deref())
                .await?
        {
            return Ok(None);
        }
        Ok(Some(
            match metadata.finalizers.as_deref().unwrap_or_default() {
                [] => "it is terminating".to_owned(),
                finalizers => format!("it is held by the finalizer {}", finalizers.join(" and ")),
            },
        ))
    }
}
