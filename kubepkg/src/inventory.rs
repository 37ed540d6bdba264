//! All that a package may have in the cluster. What `remove` shows and what the controller
//! deletes both come from here.

use std::collections::BTreeSet;

use cluster::object::Key;
use cluster::{ApiError, Cluster};

use crate::api::{Package, Phase, Revision, keys};
use crate::helm_record;
use crate::marks::RESOURCE_POLICY;
use crate::record::{Entry, Record, Release, distinct};

#[derive(Default)]
pub struct Inventory {
    pub entries: Vec<Entry>,
    /// The releases that are still the package's. An object marked with another is not.
    pub releases: BTreeSet<Release>,
    /// The objects whose manifests mention Helm's resource policy, or that were kept before.
    pub with_policy: BTreeSet<Key>,
    /// The record of the last good revision, or else the newest.
    pub record: Option<Record>,
    /// Whether Helm's manifests stood in for a record.
    pub recovered: bool,
    /// Applied releases whose objects nothing names any more.
    pub unknown: BTreeSet<Release>,
    /// Whether it was applied, and not even the names of its releases are left.
    pub vanished: bool,
}

impl Inventory {
    /// It reads all stored records, since a foreground deletion takes the revisions away before
    /// the finalizer runs. `revisions` are oldest first.
    pub async fn take(
        cluster: &Cluster,
        package: &Package,
        revisions: &[Revision],
        records: &[String],
    ) -> Result<Self, ApiError> {
        let (name, mut all) = (package.name(), Self::default());
        let (newest, good) = (revisions.last(), revisions.iter().rfind(|one| one.good()));
        let stored_at =
            |revision: &Revision, address: &str| revision.annotation(keys::RECORD) == Some(address);
        let listed = package.status.history.iter();
        let applied = newest.map(Revision::good).unwrap_or_else(|| {
            let last = listed.max_by_key(|entry| entry.revision);
            last.is_some_and(|entry| entry.phase == Phase::Applied)
        });
        let (mut found, mut loaded) = (Default::default(), Vec::new());
        for address in records {
            let Some(record) = Record::load(cluster, name, address).await? else {
                continue;
            };
            all.entries = distinct(all.entries.into_iter().chain(record.inventory()));
            all.releases.extend(record.releases());
            let marked = record
                .objects()
                .filter(|manifest| manifest.body.get().contains(RESOURCE_POLICY));
            all.with_policy
                .extend(marked.map(|manifest| manifest.key.clone()));
            if newest.is_none_or(|newest| stored_at(newest, address)) {
                found = record.still_found(applied);
            }
            if good.is_none_or(|good| stored_at(good, address)) {
                all.record = Some(record);
            }
            loaded.push(address);
        }
        for revision in good.into_iter().chain(newest) {
            if !loaded.iter().any(|address| stored_at(revision, address)) {
                all.recover(cluster, revision).await?;
            }
        }
        if revisions.is_empty() && loaded.is_empty() && package.status.current_revision > 0 {
            for release in helm_record::releases_of(cluster, name).await? {
                all.recover_release(cluster, name, &release, 0).await?;
            }
            all.vanished = !all.recovered && !package.status.version.is_empty();
        }
        let kept: Option<Vec<Entry>> = newest.and_then(|newest| newest.noted(keys::KEPT));
        let kept = kept.unwrap_or_default();
        (all.with_policy).extend(kept.iter().map(|entry| entry.key.clone()));
        all.entries = distinct(all.entries.into_iter().chain(kept));
        for entry in &mut all.entries {
            entry.spared = found.objects.contains(&entry.key);
        }
        for release in std::mem::take(&mut all.releases) {
            let current = (all.record.iter()).any(|record| record.part_of(&release).is_some());
            // A name that the package has given up may be someone else's by now.
            if !found.releases.contains(&release)
                && (current || !helm_record::is_foreign(cluster, &release, name).await?)
            {
                all.releases.insert(release);
            }
        }
        Ok(all)
    }

    /// For a revision whose record is gone, or that upstream kubepkg made.
    async fn recover(&mut self, cluster: &Cluster, revision: &Revision) -> Result<(), ApiError> {
        for (rank, component) in revision.spec.components.iter().enumerate() {
            let release = Release {
                namespace: component.namespace.clone(),
                name: component.release_name.clone(),
            };
            let package = &revision.spec.package;
            if !self
                .recover_release(cluster, package, &release, rank)
                .await?
                && revision.good()
            {
                self.unknown.insert(release);
            }
        }
        Ok(())
    }

    /// Adds what the package wrote into Helm's records of a release, and tells whether there was any.
    async fn recover_release(
        &mut self,
        cluster: &Cluster,
        package: &str,
        release: &Release,
        rank: usize,
    ) -> Result<bool, ApiError> {
        let mut history = helm_record::history(cluster, release).await?;
        history.retain(|stored| stored.package.as_deref() == Some(package));
        let mut read = false;
        for stored in history {
            if let Some(entries) =
                helm_record::entries(cluster, release, stored.number, rank).await?
            {
                self.entries = distinct(self.entries.drain(..).chain(entries));
                self.releases.insert(release.clone());
                read = true;
            }
        }
        self.recovered |= read;
        Ok(read)
    }
}
