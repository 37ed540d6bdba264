//! The record of a revision: all that is needed to apply it, resume it, restore it or remove it,
//! with no chart and no renderer at hand. It is written before the revision touches anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use pricelist::spec::{HealthCheckExpr, ReadyWhen};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::api::{Revision, keys};
use crate::cluster::{ApiError, Cluster, Discovery, Shelf};
use crate::object::Key;

/// The version of this format.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    /// Components that run before an upgrade and are removed again.
    pub preludes: Vec<Part>,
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
    #[serde(default)]
    pub found: Found,
}

/// What was there before the package took it. It becomes the package's to delete only once a
/// revision that holds it has been applied whole.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Found {
    pub objects: BTreeSet<Key>,
    pub releases: BTreeSet<Release>,
}

/// A Helm release's identity.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// What a revision is to a release. It chooses the hooks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Occasion {
    #[default]
    Install,
    Upgrade,
    Rollback,
}

/// One rendered component.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub name: String,
    pub release: Release,
    pub occasion: Occasion,
    pub privileged: bool,
    /// Those of `crds/` come first.
    pub objects: Vec<Manifest>,
    /// In the order of their weights.
    pub hooks: Vec<Hook>,
    pub ready_when: Vec<ReadyWhen>,
    pub health_checks: Vec<HealthCheckExpr>,
    pub helm_revision: u32,
    /// The unchanging part of Helm's record; absent if that would not fit into a Secret.
    pub helm_payload: Option<String>,
    /// The rendered `NOTES.txt`, which may quote passwords.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notes: String,
}

/// One object, ready to be sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub key: Key,
    pub version: String,
    /// Of the body.
    pub digest: u64,
    pub origin: Origin,
    pub body: Box<RawValue>,
}

/// Where in its chart an object stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Template,
    /// In `crds/`.
    Definition,
    /// In `crds/`, with `upgradeCRDs: Skip`: it is only ever created.
    FrozenDefinition,
}

impl Manifest {
    pub fn value(&self) -> Value {
        serde_json::from_str(self.body.get()).unwrap_or_default()
    }

    /// Whether it runs once: its end, and its deletion afterwards, are no drift.
    pub fn runs_once(&self) -> bool {
        self.key.sort() == ("batch", "Job")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub manifest: Manifest,
    pub events: Vec<String>,
    pub weight: i64,
    pub delete_policies: Vec<String>,
}

/// One item of a package's inventory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub key: Key,
    pub version: String,
    /// Its component's place in the order of application.
    pub rank: usize,
    /// It is let go rather than deleted; see [`Found`].
    #[serde(default)]
    pub spared: bool,
}

impl Part {
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.objects
            .iter()
            .chain(self.hooks.iter().map(|hook| &hook.manifest))
    }

    pub fn entries(&self, rank: usize) -> impl Iterator<Item = Entry> {
        self.manifests().map(move |manifest| Entry {
            key: manifest.key.clone(),
            version: manifest.version.clone(),
            rank,
            spared: false,
        })
    }

    /// An object whose kind was unknown at rendering was given the release's namespace.
    pub fn correct_scopes(&mut self, discovery: &Discovery) {
        let hooks = self.hooks.iter_mut().map(|hook| &mut hook.manifest);
        for Manifest { key, .. } in self.objects.iter_mut().chain(hooks) {
            if discovery
                .nearest(key, "")
                .is_some_and(|resource| !resource.namespaced)
            {
                key.namespace.clear();
            }
        }
    }
}

impl Record {
    pub fn objects(&self) -> impl Iterator<Item = &Manifest> {
        self.parts.iter().flat_map(|part| &part.objects)
    }

    pub fn part_of(&self, release: &Release) -> Option<&Part> {
        self.parts.iter().find(|part| part.release == *release)
    }

    /// What stays in the cluster once the revision is applied.
    pub fn holdings(&self) -> Vec<Entry> {
        let parts = self.parts.iter().enumerate();
        let listed = self.listed_crds.iter().map(|name| Entry {
            key: Key::crd(name),
            version: "v1".to_owned(),
            rank: 0,
            spared: false,
        });
        distinct(listed.chain(parts.flat_map(|(rank, part)| part.entries(rank))))
    }

    /// What may be in the cluster at any moment since the record was written.
    pub fn inventory(&self) -> Vec<Entry> {
        let preludes = self
            .preludes
            .iter()
            .flat_map(|part| part.entries(usize::MAX));
        distinct(
            self.leftovers
                .iter()
                .cloned()
                .chain(preludes)
                .chain(self.holdings()),
        )
    }

    /// The releases that the objects of its inventory may be marked with.
    pub fn releases(&self) -> BTreeSet<Release> {
        let parts = self.parts.iter().chain(&self.preludes);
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

    /// Takes on what the revision before it has left. An applied one has cleared its own leftovers.
    pub fn succeed(&mut self, previous: &Self, previous_applied: bool) {
        if previous_applied {
            let releases = previous.parts.iter().map(|part| part.release.clone());
            self.inherit(previous.holdings(), releases);
        } else {
            self.inherit(previous.inventory(), previous.releases());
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

    /// The same without the bodies, to be kept in memory.
    pub fn outline(mut self) -> Self {
        for part in self.parts.iter_mut().chain(&mut self.preludes) {
            part.helm_payload = part.helm_payload.take().map(|_| String::new());
            part.notes = String::new();
            part.objects.shrink_to_fit();
            let hooks = part.hooks.iter_mut().map(|hook| &mut hook.manifest);
            for manifest in part.objects.iter_mut().chain(hooks) {
                manifest.body = RawValue::NULL.to_owned();
            }
        }
        self.parts.shrink_to_fit();
        self
    }

    /// Stores it, and gives its address.
    pub async fn store(&self, cluster: &Cluster, package: &str) -> Result<String, ApiError> {
        let json = serde_json::to_vec(self).expect("its keys are all text");
        Shelf::records(cluster, package).put(json).await
    }

    /// `None` if it is gone or damaged.
    pub async fn load(
        cluster: &Cluster,
        package: &str,
        address: &str,
    ) -> Result<Option<Self>, ApiError> {
        let Some(json) = Shelf::records(cluster, package).get(address).await? else {
            return Ok(None);
        };
        let record = serde_json::from_slice::<Self>(&json).ok();
        let Some(mut record) = record.filter(|record| record.format == FORMAT) else {
            let cause =
                format!("a record of {package} was written by a newer version; upgrade this one");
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
        match revision.annotation(keys::RECORD) {
            Some(address) => Self::load(cluster, &revision.spec.package, address).await,
            None => Ok(None),
        }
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
mod tests {
    use super::*;

    fn record(release: &str, names: &[&str]) -> Record {
        let manifest = |name: &&str| Manifest {
            key: Key::new("", "ConfigMap", "n", name),
            version: "v1".to_owned(),
            digest: 0,
            origin: Origin::Template,
            body: RawValue::NULL.to_owned(),
        };
        let part = Part {
            release: Release {
                namespace: "n".to_owned(),
                name: release.to_owned(),
            },
            objects: names.iter().map(manifest).collect(),
            ..Part::default()
        };
        Record {
            parts: vec![part],
            ..Record::default()
        }
    }

    fn leftovers(record: &Record) -> Vec<&str> {
        record
            .leftovers
            .iter()
            .map(|entry| &*entry.key.name)
            .collect()
    }

    #[test]
    fn what_was_found_is_spared_until_a_revision_with_it_is_applied() {
        let mut adopting = record("theirs", &["found", "new"]);
        adopting
            .found
            .objects
            .insert(Key::new("", "ConfigMap", "n", "found"));
        adopting.found.releases = adopting.releases();
        let after = |previous: &Record, applied| {
            let mut next = record("ours", &[]);
            next.succeed(previous, applied);
            next
        };
        let fate = |next: Record| {
            let spared = Vec::from_iter(next.leftovers.iter().map(|entry| entry.spared));
            (spared, next.leftover_releases.len())
        };
        assert_eq!(fate(after(&adopting, false)), (vec![true, false], 0));
        assert_eq!(fate(after(&adopting, true)), (vec![false, false], 1));

        // At the next attempt they bear the package's marks already.
        let mut again = record("theirs", &["found", "new"]);
        again.succeed(&after(&adopting, false), true);
        assert_eq!(fate(after(&again, false)), (vec![true, false], 0));
    }

    #[test]
    fn leftovers_pass_through_failed_revisions_and_end_at_an_applied_one() {
        let mut second = record("new", &["b", "c"]);
        second.succeed(&record("old", &["a", "b"]), true);
        assert_eq!(leftovers(&second), ["a"]);

        let mut after_failure = record("new", &["d"]);
        after_failure.succeed(&second, false);
        assert_eq!(leftovers(&after_failure), ["a", "b", "c"]);
        assert_eq!(after_failure.releases().len(), 2);

        let mut after_success = record("new", &["d"]);
        after_success.succeed(&second, true);
        assert_eq!(leftovers(&after_success), ["b", "c"]);
        assert_eq!(after_success.releases().len(), 1);
    }
}
