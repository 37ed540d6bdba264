//! Deleting what a package no longer has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use cluster::object::{Key, Stage};
use cluster::{ApiError, Discovery, View};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;
use wording::{Message, message};

use super::ownership::{Owner, inherit_fields, marked_release, owner};
use super::retention::{Candidate, Cleanup, Disposition};
use super::rollout::Rollout;
use super::{Journal, Matches, ResourceManager, Waiter, together};
use crate::api::{keys, label};
use crate::failure::ReconcileError;
use crate::helm_record;
use crate::marks::{MANAGED_BY, RESOURCE_POLICY};
use crate::phrases::all_of;
use crate::record::{Entry, Record, Release, distinct};

/// Custom resources go first, then CRDs with whatever instances they still have, while the
/// controllers that answer for their finalizers still run. Namespaces go last.
fn deletion_order(entry: &Entry) -> (u8, Reverse<usize>, Reverse<Stage>) {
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

/// An object that is to be deleted.
pub(super) struct Stale {
    pub entry: Entry,
    /// As it was read for the decision. That reading serves for its deletion unless it has changed.
    read: Option<ObjectMeta>,
}

impl Rollout<'_> {
    /// Keeps those of `entries` that must stay, and gives the others. What was decided is noted
    /// first, since the deletions may take away the grounds for it.
    pub(super) async fn retain(
        &mut self,
        entries: Vec<Entry>,
        cleanup: Cleanup,
    ) -> Result<Vec<Stale>, ReconcileError> {
        let (resources, cluster) = (self.resources, &self.resources.engine.cluster);
        let mut entries = distinct(entries.into_iter().chain(self.noted.clone()));
        let mut discovery = cluster.discovery().await?;
        // A kind may have gone, or have stopped being served in the version that we know.
        let uncertain = |entry: &Entry| {
            entry.key.stage() == Stage::Custom
                || discovery.exact(&entry.key, &entry.version).is_none()
        };
        if entries.iter().any(uncertain) {
            discovery = cluster.rediscover().await?;
        }
        while let Some(Entry { key, .. }) = entries.iter().find(|entry| {
            discovery.is_stale(&entry.key.group) && discovery.nearest(&entry.key, "").is_none()
        }) {
            let obstacle = message!("api-silent", group = key.group);
            let what = message!("deletion-of", key, obstacle);
            self.waiter.wait_for(what).await?;
            discovery = cluster.rediscover().await?;
        }
        let candidates = resources
            .candidates(&entries, &self.releases, cleanup)
            .await?;
        let noted = (candidates.iter())
            .filter(|one| one.disposition == Disposition::Keep || one.entry.is_made_claim());
        let noted = Vec::from_iter(noted.map(|one| one.entry.clone()));
        if noted != self.noted {
            self.journal.save_kept(&noted).await?;
            self.noted = noted;
        }
        self.kept.clear();
        entries.retain(|entry| !entry.is_made_claim());
        let mut readings = BTreeMap::new();
        for Candidate {
            entry,
            live,
            disposition,
        } in candidates
        {
            readings.insert(entry.key.clone(), live.metadata);
            match disposition {
                Disposition::Keep => self.kept.push(entry),
                _ if entry.is_made_claim() => entries.push(entry),
                _ => {}
            }
        }
        let marks = self
            .kept
            .iter()
            .map(|entry| resources.disown(entry, &self.releases, &discovery));
        together(marks)
            .all()
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        let kept = BTreeSet::from_iter(self.kept.iter().map(|entry| &entry.key));
        entries.retain(|entry| !kept.contains(&entry.key));
        let stale = |entry: Entry| Stale {
            read: readings.remove(&entry.key),
            entry,
        };
        Ok(distinct(entries).into_iter().map(stale).collect())
    }
}

impl<'a> ResourceManager<'a> {
    /// Removes a whole package, and gives what stays. `previous` supplies the delete hooks, if they
    /// are to run. `noted` is what an earlier try has put into the journal.
    pub async fn uninstall(
        self,
        (inventory, noted): (Vec<Entry>, Vec<Entry>),
        releases: &BTreeSet<Release>,
        waiter: &'a Waiter<'a>,
        journal: Journal<'a>,
        matches: &'a mut Matches,
        hooks: bool,
    ) -> Result<Vec<Entry>, ReconcileError> {
        let nothing = Record::default();
        let record = self.previous.unwrap_or(&nothing);
        let hooked = Vec::from_iter(record.parts.iter().rev().filter(|_| hooks));
        let is_hook = |key: &Key| {
            let mut hooks = record.parts.iter().flat_map(|part| &part.hooks);
            hooks.any(|hook| hook.manifest.key == *key)
        };
        let mut rollout = Rollout::new(self, waiter, journal, matches, releases.clone());
        rollout.noted = noted;
        for part in &hooked {
            rollout.hooks(part, "pre-delete").await?;
        }
        let deletable = rollout.retain(inventory, Cleanup::Uninstall).await?;
        let (namespaces, rest): (Vec<_>, Vec<_>) = deletable
            .into_iter()
            .partition(|stale| stale.entry.key.is_namespace());
        let (last, first): (Vec<_>, Vec<_>) = rest
            .into_iter()
            .partition(|Stale { entry, .. }| entry.lingers || is_hook(&entry.key));
        self.delete_all(first, releases, waiter).await?;
        for part in &hooked {
            rollout.hooks(part, "post-delete").await?;
        }
        self.delete_all(last, releases, waiter).await?;
        waiter.check_wanted()?;
        for release in releases {
            let last = record.part_of(release).map(|part| part.helm_revision);
            helm_record::forget(&self.engine.cluster, release, last).await?;
        }
        self.engine.owner_index.set_record(self.package, None);
        self.label_namespaces(self.labelled_namespaces(record))
            .await?;
        self.delete_all(namespaces, releases, waiter).await?;
        Ok(rollout.kept)
    }

    /// Makes a kept CRD free for another package, and any kept object visible to the watches.
    async fn disown(
        &self,
        entry: &Entry,
        releases: &BTreeSet<Release>,
        discovery: &Discovery,
    ) -> Result<(), ApiError> {
        let (key, engine) = (&entry.key, self.engine);
        let Some(resource) = discovery.nearest(key, &entry.version) else {
            return Ok(());
        };
        let (path, view) = (resource.path_of(key), cluster::health::view(resource));
        let Some(mut live) = engine.cluster.get(&path, view).await? else {
            return Ok(());
        };
        let ours = owner(key, &live.metadata, self.package, releases) == Owner::Us;
        // A CRD that was let go may have been installed again by the release that is now adopted.
        let of_our_release =
            marked_release(&live.metadata).is_some_and(|one| releases.contains(&one));
        // Helm's fields are taken as an adoption takes them, or a version that has it again would be refused.
        if (ours || of_our_release)
            && !entry.spared
            && let Some(patch) = inherit_fields(&live.metadata, "helm")
        {
            live = engine.cluster.patch(&path, &patch, view).await?;
        }
        let patch = match label(&live.metadata, MANAGED_BY) {
            _ if key.is_crd() => ours
                .then(|| json!({"annotations": {keys::OWNED_BY: null, RESOURCE_POLICY: "keep"}})),
            Some("Helm") => None,
            _ => Some(json!({"labels": {MANAGED_BY: "Helm"}})),
        };
        if let Some(patch) = patch {
            live = (engine
                .cluster
                .patch(&path, &json!({"metadata": patch}), view))
            .await?;
        }
        engine.cache.note(resource, &live);
        drop(engine.cache.watch(resource));
        Ok(())
    }

    /// Deletes those of `objects` that are still the package's, and waits until they are gone.
    /// Finalizers are waited for and never removed.
    pub(super) async fn delete_all(
        &self,
        objects: Vec<Stale>,
        releases: &BTreeSet<Release>,
        waiter: &Waiter<'_>,
    ) -> Result<(), ReconcileError> {
        if objects.is_empty() {
            return Ok(());
        }
        let mut waves = BTreeMap::<_, Vec<Stale>>::new();
        for stale in objects {
            waves
                .entry(deletion_order(&stale.entry))
                .or_default()
                .push(stale);
        }
        let mut discovery = self.engine.cluster.discovery().await?;
        for mut pending in waves.into_values() {
            loop {
                waiter.check_wanted()?;
                let deletions =
                    (pending.iter()).map(|stale| self.delete_one(stale, releases, &discovery));
                let (outcomes, mut awaited) = (together(deletions).all().await, None);
                for (Stale { entry, .. }, outcome) in take(&mut pending).into_iter().zip(outcomes) {
                    let key = &entry.key;
                    let obstacle = match outcome {
                        Ok(None) => continue,
                        Ok(Some(obstacle)) => obstacle,
                        Err(error) if error.transient() => error.into(),
                        Err(error) => {
                            return Err(ReconcileError::failed(message!(
                                "cannot-delete",
                                key,
                                error
                            )));
                        }
                    };
                    awaited.get_or_insert_with(|| message!("deletion-of", key, obstacle));
                    pending.push(Stale { entry, read: None });
                }
                let Some(awaited) = awaited else {
                    break;
                };
                waiter.wait_for(awaited).await?;
                if (pending.iter()).any(|stale| discovery.is_stale(&stale.entry.key.group)) {
                    discovery = self.engine.cluster.rediscover().await?;
                }
            }
        }
        Ok(())
    }

    /// Tells what still keeps the object, if anything does.
    async fn delete_one(
        &self,
        Stale { entry, read }: &Stale,
        releases: &BTreeSet<Release>,
        discovery: &Discovery,
    ) -> Result<Option<Message>, ApiError> {
        let (key, engine) = (&entry.key, self.engine);
        let Some(resource) = discovery.nearest(key, &entry.version) else {
            return Ok(discovery
                .is_stale(&key.group)
                .then(|| message!("api-silent", group = key.group)));
        };
        let path = resource.path_of(key);
        let deletable = |metadata: &ObjectMeta| {
            let ours = owner(key, metadata, self.package, releases) == Owner::Us;
            (ours || entry.is_made_claim()) && !self.spares(entry, metadata, Cleanup::Uninstall)
        };
        if let Some(read) = read
            && read.deletion_timestamp.is_none()
            && deletable(read)
        {
            let unchanged = json!({"preconditions": {"uid": read.uid, "resourceVersion": read.resource_version}});
            match engine.cluster.delete_with(&path, unchanged).await {
                Ok(false) => return Ok(None),
                Err(error) if !error.is(409) => return Err(error),
                _ => {}
            }
        }
        // It may have changed hands, or been made by a hook, since that was decided.
        let live = engine.cluster.get(&path, View::Metadata).await?;
        let Some(metadata) = live.map(|live| live.metadata).filter(deletable) else {
            return Ok(None);
        };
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
                [] => message!("terminating"),
                finalizers => message!("held-by-finalizer", names = all_of(finalizers)),
            },
        ))
    }
}
