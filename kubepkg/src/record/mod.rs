//! The record of a revision: all that is needed to apply it, resume it, restore it or remove it,
//! with no chart and no renderer at hand. It is written before the revision touches anything.

mod part;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cluster::object::Key;
use cluster::{ApiError, Cluster, Discovery};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wording::{Message, message};

use crate::api::{ComponentOverride, Revision, keys};
use crate::blobs::BlobStore;
use crate::field::Field;
use crate::phrases::some_of;

pub use self::part::{Hook, Manifest, Operation, Origin, Part};

/// The version of this format.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    /// Components that run before an upgrade and are removed again.
    #[serde(rename = "preludes")]
    pub pre_upgrade: Vec<Part>,
    /// The components, in the order of their application.
    pub parts: Vec<Part>,
    /// The CRDs that the PackageSource lists.
    pub listed_crds: Vec<String>,
    /// What earlier revisions may have left and this one lacks. With these, the newest record alone
    /// names everything that the package can have in the cluster.
    pub leftovers: Vec<Entry>,
    pub leftover_releases: BTreeSet<Release>,
    /// Whether it may take objects and fields from others.
    pub adopt: bool,
    /// Whether that was not asked for, and is only to take back a release of its own.
    #[serde(default)]
    pub reclaims: bool,
    #[serde(default)]
    pub found: Found,
    /// The CRDs that its charts ship and that are someone else's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_crds: Vec<String>,
    /// The fields that its CRDs have only because stored objects use them, by CRD.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kept_fields: BTreeMap<String, Vec<String>>,
    /// The claims that its StatefulSets would have deleted as they shrink.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub surplus_claims: Vec<Entry>,
    /// The Package's settings that it was made from, for a rollback to put back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<BTreeMap<String, ComponentOverride>>,
    /// The values that Secrets and ConfigMaps gave. Its objects have them even after those change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_values: Vec<serde_json::Value>,
    /// As the revision began; its annotation has later changes.
    #[serde(rename = "ceded", default, skip_serializing_if = "Vec::is_empty")]
    pub ignored_fields: Vec<IgnoredField>,
    /// The leftovers that were not deleted. They are in the revision's annotation.
    #[serde(skip)]
    pub kept: Vec<Entry>,
}

/// A rendered field that is left to others.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IgnoredField {
    pub key: Key,
    pub field: Field,
    /// The fingerprint of the value that was given up.
    pub rendered: u64,
    /// Who kept changing it, if that is the reason. Only then is it reported.
    pub rival: Option<String>,
}

/// What a revision may take of that which is not marked as the package's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TakeOwnership {
    None,
    /// Hooks and CRDs, which Helm does not mark with their release.
    OwnRelease,
    Anything,
}

/// What was there before the package took it. It becomes the package's to delete only once a
/// revision that holds it has been applied whole.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Found {
    pub objects: BTreeSet<Key>,
    pub releases: BTreeSet<Release>,
}

/// A Helm release's identity.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// One item of a package's inventory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub key: Key,
    pub version: String,
    /// Its component's place in the order of application.
    pub rank: usize,
    /// It is let go rather than deleted; see [`Found`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spared: bool,
    /// A hook that outlives its event. A chart may render it only once, as with a password, so it
    /// goes only with the package.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lingers: bool,
    /// For a Secret, the kept object that needs it; for a claim, the object that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_for: Option<Key>,
}

impl Entry {
    pub fn new(key: Key, version: String, rank: usize) -> Self {
        Self {
            key,
            version,
            rank,
            spared: false,
            lingers: false,
            kept_for: None,
        }
    }

    /// Whether it is a claim that a StatefulSet made, which bears none of the package's marks.
    pub fn is_made_claim(&self) -> bool {
        self.key.is_volume() && self.kept_for.is_some()
    }
}

impl Record {
    pub fn objects(&self) -> impl Iterator<Item = &Manifest> {
        self.parts.iter().flat_map(|part| &part.objects)
    }

    /// What is applied and does not last: the hooks, and the objects of pre-upgrade components.
    pub fn passing(&self) -> impl Iterator<Item = &Manifest> {
        let hooks = (self.parts.iter().chain(&self.pre_upgrade)).flat_map(|part| &part.hooks);
        let pre_upgrade = self.pre_upgrade.iter().flat_map(|part| &part.objects);
        pre_upgrade.chain(hooks.map(|hook| &hook.manifest))
    }

    /// Its objects and hooks, those of pre-upgrade components too.
    pub fn manifests_mut(&mut self) -> impl Iterator<Item = &mut Manifest> {
        let parts = self.parts.iter_mut().chain(&mut self.pre_upgrade);
        parts.flat_map(|part| {
            let hooks = part.hooks.iter_mut().map(|hook| &mut hook.manifest);
            part.objects.iter_mut().chain(hooks)
        })
    }

    /// Where the cluster's CRDs differ from the charts' on purpose: each CRD, and how.
    pub fn remarks(&self) -> Vec<(Key, Message)> {
        let shared = (self.shared_crds.iter()).map(|name| (name, message!("crd-shared")));
        let widened = self.kept_fields.iter().map(|(name, fields)| {
            let fields = some_of(fields, ", ");
            (name, message!("crd-keeps-fields", fields))
        });
        let all = shared.chain(widened);
        all.map(|(name, remark)| (Key::crd(name), remark)).collect()
    }

    pub fn part_of(&self, release: &Release) -> Option<&Part> {
        self.parts.iter().find(|part| part.release == *release)
    }

    /// What stays in the cluster once the revision is applied.
    pub fn holdings(&self) -> Vec<Entry> {
        let parts = self.parts.iter().enumerate();
        let listed = self
            .listed_crds
            .iter()
            .map(|name| Entry::new(Key::crd(name), "v1".to_owned(), 0));
        distinct(listed.chain(parts.flat_map(|(rank, part)| part.entries(rank))))
    }

    /// What may be in the cluster at any moment since the record was written.
    pub fn inventory(&self) -> Vec<Entry> {
        let pre_upgrade = self
            .pre_upgrade
            .iter()
            .flat_map(|part| part.entries(usize::MAX));
        distinct(
            self.leftovers
                .iter()
                .cloned()
                .chain(pre_upgrade)
                .chain(self.holdings()),
        )
    }

    /// The leftovers that go once it is applied. One whose scope was unknown may turn out to be an
    /// object of its own, and a namespace may still be its home.
    pub fn prunable(&self, discovery: &Discovery) -> Vec<Entry> {
        let corrected = |mut entry: Entry| {
            discovery.correct_scope(&mut entry.key);
            entry
        };
        let own = BTreeSet::from_iter(
            self.holdings()
                .into_iter()
                .map(|entry| corrected(entry).key),
        );
        let mut homes = BTreeSet::from_iter(own.iter().map(|key| &key.namespace));
        homes.extend(self.parts.iter().map(|part| &part.release.namespace));
        let needed = |entry: &Entry| {
            entry.lingers && !entry.key.holds_data()
                || entry.is_made_claim() && entry.kept_for.iter().any(|maker| own.contains(maker))
                || own.contains(&entry.key)
                || entry.key.is_crd() && self.shared_crds.contains(&entry.key.name)
                || entry.key.is_namespace() && homes.contains(&entry.key.name)
        };
        let leftovers = self.leftovers.iter().cloned().map(corrected);
        let leaving = leftovers.filter(|entry| !needed(entry));
        leaving.chain(self.surplus_claims.clone()).collect()
    }

    pub fn take_ownership(&self) -> TakeOwnership {
        match (self.adopt, self.reclaims) {
            (false, _) => TakeOwnership::None,
            (true, true) => TakeOwnership::OwnRelease,
            (true, false) => TakeOwnership::Anything,
        }
    }

    /// The releases that the objects of its inventory may be marked with.
    pub fn releases(&self) -> BTreeSet<Release> {
        let parts = self.parts.iter().chain(&self.pre_upgrade);
        parts
            .map(|part| &part.release)
            .chain(&self.leftover_releases)
            .cloned()
            .collect()
    }

    /// Takes on whatever of `entries` and `releases` it does not have itself.
    pub fn inherit(&mut self, entries: Vec<Entry>, releases: impl IntoIterator<Item = Release>) {
        let own: BTreeSet<Key> = self.holdings().into_iter().map(|entry| entry.key).collect();
        let all = self.leftovers.drain(..).chain(entries);
        self.leftovers = distinct(all.filter(|entry| !own.contains(&entry.key)));
        let dropped = Vec::from_iter(
            releases
                .into_iter()
                .filter(|release| self.part_of(release).is_none()),
        );
        self.leftover_releases.extend(dropped);
    }

    /// What of `found` has not become the package's own.
    pub fn still_found(&self, applied: bool) -> Found {
        let mut found = self.found.clone();
        if applied {
            for entry in self.holdings() {
                found.objects.remove(&entry.key);
            }
            found
                .releases
                .retain(|release| self.part_of(release).is_none());
        }
        found
    }

    /// Takes on what the revision before it has left. An applied one has cleared its own leftovers,
    /// but for those that it kept.
    pub fn succeed(&mut self, previous: &Self, previous_applied: bool) {
        if previous_applied {
            let releases = previous.parts.iter().map(|part| part.release.clone());
            let lingering = previous
                .leftovers
                .iter()
                .filter(|entry| entry.lingers)
                .cloned();
            self.inherit(lingering.chain(previous.holdings()).collect(), releases);
        } else {
            self.inherit(previous.inventory(), previous.releases());
            for values in &previous.hidden_values {
                let is_new = !self.hidden_values.contains(values);
                self.hidden_values.extend(is_new.then(|| values.clone()));
            }
        }
        // What was kept still bears the marks of a release that may have been given up since.
        let marks = (previous.releases().into_iter()).filter(|_| !previous.kept.is_empty());
        self.inherit(previous.kept.clone(), marks);
        if self.take_ownership() != TakeOwnership::Anything {
            self.ignored_fields.clone_from(&previous.ignored_fields);
        }
        let Found { objects, releases } = previous.still_found(previous_applied);
        for entry in &mut self.leftovers {
            entry.spared = objects.contains(&entry.key);
        }
        self.leftover_releases
            .retain(|release| !releases.contains(release));
        self.found.objects.extend(objects);
        self.found.releases.extend(releases);
    }

    /// The record of a revision that applies this one's objects again.
    pub fn restored(self) -> Self {
        let mut parts = self.parts;
        (parts.iter_mut()).for_each(|part| part.operation = Operation::Rollback);
        Self {
            parts,
            format: self.format,
            listed_crds: self.listed_crds,
            shared_crds: self.shared_crds,
            kept_fields: self.kept_fields,
            settings: self.settings,
            hidden_values: self.hidden_values,
            ..Self::default()
        }
    }

    /// The same without the bodies, to be kept in memory.
    pub fn outline(mut self) -> Self {
        for part in self.parts.iter_mut().chain(&mut self.pre_upgrade) {
            part.helm_payload = part.helm_payload.take().map(|_| String::new());
            part.notes = String::new();
            part.objects.shrink_to_fit();
        }
        (self.manifests_mut()).for_each(|manifest| manifest.body = RawValue::NULL.to_owned());
        self.settings = None;
        self.parts.shrink_to_fit();
        self
    }

    /// Stores it, and gives its address.
    pub async fn store(&self, cluster: &Cluster, package: &str) -> Result<String, ApiError> {
        let json = serde_json::to_vec(self).expect("its keys are all text");
        BlobStore::records(cluster, package).put(json).await
    }

    /// `None` if it is gone or damaged.
    pub async fn load(
        cluster: &Cluster,
        package: &str,
        address: &str,
    ) -> Result<Option<Self>, ApiError> {
        let Some(json) = BlobStore::records(cluster, package).get(address).await? else {
            return Ok(None);
        };
        let record = serde_json::from_slice::<Self>(&json).ok();
        let Some(mut record) = record.filter(|record| record.format == FORMAT) else {
            let cause = message!("record-too-new", package);
            return Err(ApiError::Unreadable(cause));
        };
        let discovery = cluster.discovery().await?;
        record
            .parts
            .iter_mut()
            .for_each(|part| part.correct_scopes(&discovery));
        Ok(Some(record))
    }

    /// `None` also for a revision that upstream kubepkg made.
    pub async fn of(cluster: &Cluster, revision: &Revision) -> Result<Option<Self>, ApiError> {
        let Some(address) = revision.annotation(keys::RECORD) else {
            return Ok(None);
        };
        let record = Self::load(cluster, &revision.spec.package, address).await?;
        Ok(record.map(|record| Self {
            kept: revision.noted(keys::KEPT).unwrap_or_default(),
            ignored_fields: revision
                .noted(keys::IGNORED_FIELDS)
                .unwrap_or(record.ignored_fields),
            ..record
        }))
    }
}

/// One entry for each object; the last wins.
pub fn distinct(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let by_key: BTreeMap<_, _> = entries
        .into_iter()
        .map(|entry| (entry.key.clone(), entry))
        .collect();
    by_key.into_values().collect()
}

#[cfg(test)]
mod tests;
