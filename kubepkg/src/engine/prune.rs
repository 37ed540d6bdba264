//! Deleting what a package no longer has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use cluster::object::{Key, Stage};
use cluster::{ApiError, Discovery, View};
use serde_json::json;

use super::ownership::{MANAGED_BY, Owner, RESOURCE_POLICY, owner};
use super::retention::{Fate, Parting};
use super::rollout::Rollout;
use super::{Fault, Journal, Matches, Pace, Work, together};
use crate::api::{keys, label};
use crate::helm_record;
use crate::record::{Entry, Record, Release, distinct};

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

impl Rollout<'_> {
    /// Keeps those of `entries` that must stay, and gives the others. What was decided is noted
    /// first, since the deletions may take away the grounds for it.
    pub(super) async fn sort_out(
        &mut self,
        entries: Vec<Entry>,
        parting: Parting,
    ) -> Result<Vec<Entry>, Fault> {
        let (work, cluster) = (self.work, &self.work.engine.cluster);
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
            let what = format!(
                "the deletion of {key}: the API {} does not answer",
                key.group
            );
            self.pace.wait_for(&what).await?;
            discovery = cluster.rediscover().await?;
        }
        let fates = work.fates(&entries, &self.releases, parting).await?;
        let (noted, _): (Vec<_>, Vec<_>) = (fates.iter())
            .filter(|(entry, fate)| *fate == Fate::Keep || entry.is_made_claim())
            .cloned()
            .unzip();
        if noted != self.noted {
            self.journal.save_kept(&noted).await?;
            self.noted = noted;
        }
        self.kept.clear();
        entries.retain(|entry| !entry.is_made_claim());
        for (entry, fate) in fates {
            match fate {
                Fate::Keep => self.kept.push(entry),
                _ if entry.is_made_claim() => entries.push(entry),
                _ => {}
            }
        }
        let marks = self
            .kept
            .iter()
            .map(|entry| work.let_go(entry, &self.releases, &discovery));
        together(marks)
            .all()
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        let kept = BTreeSet::from_iter(self.kept.iter().map(|entry| &entry.key));
        entries.retain(|entry| !kept.contains(&entry.key));
        Ok(distinct(entries))
    }
}

impl<'a> Work<'a> {
    /// Removes a whole package, and gives what stays. `previous` supplies the delete hooks, if they
    /// are to run. `noted` is what an earlier try has put into the journal.
    pub async fn uninstall(
        self,
        (inventory, noted): (Vec<Entry>, Vec<Entry>),
        releases: &BTreeSet<Release>,
        pace: &'a Pace<'a>,
        journal: Journal<'a>,
        matches: &'a mut Matches,
        hooks: bool,
    ) -> Result<Vec<Entry>, Fault> {
        let nothing = Record::default();
        let record = self.previous.unwrap_or(&nothing);
        let hooked = Vec::from_iter(record.parts.iter().rev().filter(|_| hooks));
        let is_hook = |key: &Key| {
            let mut hooks = record.parts.iter().flat_map(|part| &part.hooks);
            hooks.any(|hook| hook.manifest.key == *key)
        };
        let mut rollout = Rollout::new(self, pace, journal, matches, releases.clone());
        rollout.noted = noted;
        for part in &hooked {
            rollout.hooks(part, "pre-delete").await?;
        }
        let doomed = rollout.sort_out(inventory, Parting::Removal).await?;
        let (namespaces, rest): (Vec<_>, Vec<_>) = doomed
            .into_iter()
            .partition(|entry| entry.key.is_namespace());
        let (last, first): (Vec<_>, Vec<_>) = rest
            .into_iter()
            .partition(|entry| entry.lingers || is_hook(&entry.key));
        self.discard(first, releases, pace).await?;
        for part in &hooked {
            rollout.hooks(part, "post-delete").await?;
        }
        self.discard(last, releases, pace).await?;
        pace.go_on()?;
        for release in releases {
            let last = record.part_of(release).map(|part| part.helm_revision);
            helm_record::forget(&self.engine.cluster, release, last).await?;
        }
        self.engine.ledger.enter(self.package, None);
        self.label_namespaces(self.labelled_namespaces(record))
            .await?;
        self.discard(namespaces, releases, pace).await?;
        Ok(rollout.kept)
    }

    /// Makes a kept CRD free for another package, and any kept object visible to the watches.
    async fn let_go(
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
        engine.sight.note(resource, &live);
        drop(engine.sight.watch(resource));
        Ok(())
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
        let mut discovery = self.engine.cluster.discovery().await?;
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
        // It may have changed hands, or been made by a hook, since its fate was decided.
        let ours = owner(key, metadata, self.package, releases) == Owner::Us;
        if !(ours || entry.is_made_claim()) || self.spares(entry, metadata, Parting::Removal) {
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
