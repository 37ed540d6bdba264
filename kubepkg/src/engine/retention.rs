//! Which of the objects that leave a package stay in the cluster. It only reads, so the plan and the
//! controller both ask it.

use std::collections::{BTreeMap, BTreeSet};

use cluster::object::{Key, Stage};
use cluster::{ApiError, Live, View};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::data_objects::DataObject;
use super::ownership::{Owner, owner};
use super::{ResourceManager, together};
use crate::api::{PackageSpec, Retention, annotation};
use crate::marks::RESOURCE_POLICY;
use crate::record::{Entry, Release};

/// Why objects leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cleanup {
    /// A revision lacks them.
    Prune,
    /// The package is removed, which is the order to stop its StatefulSets, but not to lose their claims.
    Uninstall,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Keep,
    Delete,
    /// It is deleted with its data, as was asked.
    Destroy,
}

/// Whether an object holds data and nobody asked for its deletion.
pub fn stays(key: &Key, spec: &PackageSpec, cleanup: Cleanup) -> bool {
    let policy = match key {
        key if key.is_crd() => spec.crd_policy,
        key if key.is_volume() => spec.claim_policy,
        key if key.is_stateful_set() && cleanup == Cleanup::Prune => spec.claim_policy,
        key if key.is_namespace() => spec.namespace_policy,
        _ => return false,
    };
    policy != Some(Retention::Delete)
}

/// Whether it has Helm's `keep`. On a CRD or a namespace that may be our own, so there the policy decides.
pub fn marked_to_stay(key: &Key, metadata: &ObjectMeta) -> bool {
    let policy = annotation(metadata, RESOURCE_POLICY).unwrap_or_default();
    !key.is_crd() && !key.is_namespace() && policy.trim().eq_ignore_ascii_case("keep")
}

/// Whether an operator waits to clean up after a custom resource. What it deletes then, perhaps a
/// database outside the cluster, cannot be seen, so it counts as data.
fn has_cleanup(key: &Key, metadata: &ObjectMeta) -> bool {
    // The garbage collector's own finalizers come only with a deletion.
    key.stage() == Stage::Custom
        && metadata.deletion_timestamp.is_none()
        && metadata.finalizers.iter().any(|names| !names.is_empty())
}

pub struct Candidate {
    pub entry: Entry,
    pub live: Live,
    pub disposition: Disposition,
}

impl ResourceManager<'_> {
    /// What becomes of those of `entries` that exist and are the package's, and of the claims that their
    /// StatefulSets have made.
    pub async fn dispositions(
        &self,
        entries: &[Entry],
        releases: &BTreeSet<Release>,
        cleanup: Cleanup,
    ) -> Result<Vec<(Entry, Disposition)>, ApiError> {
        let all = self
            .candidates(entries, releases, cleanup)
            .await?
            .into_iter();
        Ok(all
            .map(|candidate| (candidate.entry, candidate.disposition))
            .collect())
    }

    /// The same, each with the object as it was read.
    pub(super) async fn candidates(
        &self,
        entries: &[Entry],
        releases: &BTreeSet<Release>,
        cleanup: Cleanup,
    ) -> Result<Vec<Candidate>, ApiError> {
        let looks = (entries.iter()).map(|entry| self.candidate(entry, releases, cleanup));
        let mut candidates = BTreeMap::new();
        for candidate in together(looks).all().await {
            candidates.extend(candidate?.map(|candidate| (candidate.entry.key.clone(), candidate)));
        }
        let owners = Vec::from_iter(candidates.keys().filter(|key| key.may_own_data()));
        let data_objects = self.data_objects(&owners).await?;
        self.keep_owners(&mut candidates, &data_objects, cleanup);
        self.add_claims(&mut candidates, &data_objects, cleanup);
        self.destroy_contents(&mut candidates).await?;
        self.keep_pod_dependencies(&mut candidates);
        self.keep_secrets(&mut candidates, &data_objects).await?;
        self.destroy_contents(&mut candidates).await?;
        Ok(candidates.into_values().collect())
    }

    pub(super) async fn read(&self, key: &Key, version: &str) -> Result<Option<Live>, ApiError> {
        let cluster = &self.engine.cluster;
        let view = match key.stage() {
            Stage::Workloads | Stage::Custom => View::Whole,
            _ => View::Metadata,
        };
        match cluster.discovery().await?.nearest(key, version) {
            Some(resource) => cluster.get(&resource.path_of(key), view).await,
            None => Ok(None),
        }
    }

    /// What becomes of an object by itself.
    async fn candidate(
        &self,
        entry: &Entry,
        releases: &BTreeSet<Release>,
        cleanup: Cleanup,
    ) -> Result<Option<Candidate>, ApiError> {
        let key = &entry.key;
        let Some(live) = self.read(key, &entry.version).await? else {
            return Ok(None);
        };
        if let Some(maker) = entry.kept_for.as_ref().filter(|_| entry.is_made_claim())
            && let Some(Live { metadata, .. }) = self.read(maker, "").await?
            && owner(maker, &metadata, self.package, releases) != Owner::Us
        {
            return Ok(None);
        }
        let disposition = match owner(key, &live.metadata, self.package, releases) {
            Owner::Us | Owner::Nobody if entry.is_made_claim() => self.claim_disposition(cleanup),
            // It was let go earlier, and may be in use by now.
            Owner::Nobody if key.is_crd() => Disposition::Keep,
            Owner::Us if self.spares(entry, &live.metadata, cleanup) => Disposition::Keep,
            Owner::Us if stays(key, &PackageSpec::default(), cleanup) => Disposition::Destroy,
            Owner::Us if has_cleanup(key, &live.metadata) => {
                match (cleanup, self.spec.claim_policy) {
                    (Cleanup::Uninstall, _) | (_, Some(Retention::Delete)) => Disposition::Destroy,
                    _ => Disposition::Keep,
                }
            }
            Owner::Us => Disposition::Delete,
            _ => return Ok(None),
        };
        let entry = entry.clone();
        Ok(Some(Candidate {
            entry,
            live,
            disposition,
        }))
    }

    pub(super) fn spares(&self, entry: &Entry, metadata: &ObjectMeta, cleanup: Cleanup) -> bool {
        let key = &entry.key;
        entry.spared
            || entry.lingers && cleanup == Cleanup::Prune
            || marked_to_stay(key, metadata)
            || stays(key, self.spec, cleanup)
            || self
                .engine
                .owner_index
                .is_used_by_another(key, self.package)
    }

    /// The next version may mount a claim that a StatefulSet made, so only a removal deletes one.
    fn claim_disposition(&self, cleanup: Cleanup) -> Disposition {
        match (cleanup, self.spec.claim_policy) {
            (Cleanup::Uninstall, Some(Retention::Delete)) => Disposition::Destroy,
            _ => Disposition::Keep,
        }
    }

    /// The garbage collector would delete what an object owns along with it.
    fn keep_owners(
        &self,
        candidates: &mut BTreeMap<Key, Candidate>,
        all: &[DataObject],
        cleanup: Cleanup,
    ) {
        for candidate in candidates
            .values_mut()
            .filter(|one| one.disposition != Disposition::Keep)
        {
            let owned = || {
                all.iter()
                    .filter(|object| object.is_owned_by(&candidate.live))
            };
            if owned().any(|object| stays(&object.key, self.spec, cleanup)) {
                candidate.disposition = Disposition::Keep;
            } else if owned().next().is_some() {
                candidate.disposition = Disposition::Destroy;
            }
        }
    }

    /// Claims that a StatefulSet made from its templates outlive it, and no manifest names them.
    fn add_claims(
        &self,
        candidates: &mut BTreeMap<Key, Candidate>,
        all: &[DataObject],
        cleanup: Cleanup,
    ) {
        for set in all.iter().filter(|object| object.key.is_stateful_set()) {
            let leaving = (candidates.values()).find(|candidate| {
                candidate.entry.key == set.key || set.is_owned_by(&candidate.live)
            });
            let Some((key, disposition)) =
                leaving.map(|candidate| (candidate.entry.key.clone(), candidate.disposition))
            else {
                continue;
            };
            let disposition = match disposition {
                Disposition::Keep => Disposition::Keep,
                _ => self.claim_disposition(cleanup),
            };
            for claim in all.iter().filter(|claim| set.has_made(&claim.key)) {
                let mut entry = Entry::new(claim.key.clone(), "v1".to_owned(), 0);
                entry.kept_for = Some(key.clone());
                let marked = marked_to_stay(&claim.key, &claim.live.metadata);
                let (live, disposition) = (
                    claim.live.clone(),
                    if marked {
                        Disposition::Keep
                    } else {
                        disposition
                    },
                );
                let known = candidates.get(&claim.key);
                if known.is_none_or(|known| known.entry.is_made_claim()) {
                    candidates.insert(
                        claim.key.clone(),
                        Candidate {
                            entry,
                            live,
                            disposition,
                        },
                    );
                }
            }
        }
    }

    /// Nothing can be kept in a namespace or of a kind that is deleted.
    async fn destroy_contents(
        &self,
        candidates: &mut BTreeMap<Key, Candidate>,
    ) -> Result<(), ApiError> {
        let discovery = self.engine.cluster.discovery().await?;
        let deletable = candidates
            .iter()
            .filter(|(_, one)| one.disposition == Disposition::Destroy);
        let deletable = BTreeSet::from_iter(deletable.map(|(key, _)| key.clone()));
        for (key, candidate) in candidates
            .iter_mut()
            .filter(|(_, one)| one.disposition == Disposition::Keep)
        {
            let kind = discovery.nearest(key, "");
            let crd = kind.map(|kind| Key::crd(&kind.crd_name()));
            let home = Key::new("", "Namespace", "", &key.namespace);
            if crd.iter().chain([&home]).any(|key| deletable.contains(key)) {
                candidate.disposition = Disposition::Destroy;
            }
        }
        Ok(())
    }
}
