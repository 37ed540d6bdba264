//! Which of the objects that leave a package stay in the cluster. It only reads, so the plan and the
//! controller both ask it.

use std::collections::{BTreeMap, BTreeSet};

use cluster::object::{Key, Stage};
use cluster::{ApiError, Live, View};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::holders::Holder;
use super::ownership::{Owner, RESOURCE_POLICY, owner};
use super::{Work, together};
use crate::api::{PackageSpec, Retention, annotation};
use crate::record::{Entry, Release};

/// Why objects leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parting {
    /// A revision lacks them.
    Prune,
    /// The package is removed, which is the order to stop its StatefulSets, but not to lose their claims.
    Removal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Keep,
    Delete,
    /// It is deleted with its data, as was asked.
    Destroy,
}

/// Whether an object holds data and nobody asked for its deletion.
pub fn stays(key: &Key, spec: &PackageSpec, parting: Parting) -> bool {
    let policy = match key {
        key if key.is_crd() => spec.crd_policy,
        key if key.is_volume() => spec.claim_policy,
        key if key.is_stateful_set() && parting == Parting::Prune => spec.claim_policy,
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

pub struct Leaver {
    pub entry: Entry,
    pub live: Live,
    pub fate: Fate,
}

impl Work<'_> {
    /// The fate of those of `entries` that exist and are the package's, and of the claims that their
    /// StatefulSets have made.
    pub async fn fates(
        &self,
        entries: &[Entry],
        releases: &BTreeSet<Release>,
        parting: Parting,
    ) -> Result<Vec<(Entry, Fate)>, ApiError> {
        let looks = (entries.iter()).map(|entry| self.leaver(entry, releases, parting));
        let mut leavers = BTreeMap::new();
        for leaver in together(looks).all().await {
            leavers.extend(leaver?.map(|leaver| (leaver.entry.key.clone(), leaver)));
        }
        let owners = Vec::from_iter(leavers.keys().filter(|key| key.may_own_data()));
        let holders = self.holders(&owners).await?;
        self.keep_owners(&mut leavers, &holders, parting);
        self.add_claims(&mut leavers, &holders, parting);
        self.destroy_contents(&mut leavers).await?;
        self.keep_secrets(&mut leavers, &holders).await?;
        self.destroy_contents(&mut leavers).await?;
        let fates = leavers.into_values();
        Ok(fates.map(|leaver| (leaver.entry, leaver.fate)).collect())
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

    /// The fate that an object has by itself.
    async fn leaver(
        &self,
        entry: &Entry,
        releases: &BTreeSet<Release>,
        parting: Parting,
    ) -> Result<Option<Leaver>, ApiError> {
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
        let fate = match owner(key, &live.metadata, self.package, releases) {
            Owner::Us | Owner::Nobody if entry.is_made_claim() => self.claim_fate(parting),
            // It was let go earlier, and may be in use by now.
            Owner::Nobody if key.is_crd() => Fate::Keep,
            Owner::Us if self.spares(entry, &live.metadata, parting) => Fate::Keep,
            Owner::Us if stays(key, &PackageSpec::default(), parting) => Fate::Destroy,
            Owner::Us if has_cleanup(key, &live.metadata) => {
                match (parting, self.spec.claim_policy) {
                    (Parting::Removal, _) | (_, Some(Retention::Delete)) => Fate::Destroy,
                    _ => Fate::Keep,
                }
            }
            Owner::Us => Fate::Delete,
            _ => return Ok(None),
        };
        let entry = entry.clone();
        Ok(Some(Leaver { entry, live, fate }))
    }

    pub(super) fn spares(&self, entry: &Entry, metadata: &ObjectMeta, parting: Parting) -> bool {
        let key = &entry.key;
        entry.spared
            || entry.lingers && parting == Parting::Prune
            || marked_to_stay(key, metadata)
            || stays(key, self.spec, parting)
            || self.engine.ledger.is_used_by_another(key, self.package)
    }

    /// The next version may mount a claim that a StatefulSet made, so only a removal deletes one.
    fn claim_fate(&self, parting: Parting) -> Fate {
        match (parting, self.spec.claim_policy) {
            (Parting::Removal, Some(Retention::Delete)) => Fate::Destroy,
            _ => Fate::Keep,
        }
    }

    /// The garbage collector would delete what an object owns along with it.
    fn keep_owners(&self, leavers: &mut BTreeMap<Key, Leaver>, all: &[Holder], parting: Parting) {
        for leaver in leavers.values_mut().filter(|one| one.fate != Fate::Keep) {
            let owned = || all.iter().filter(|holder| holder.is_owned_by(&leaver.live));
            if owned().any(|holder| stays(&holder.key, self.spec, parting)) {
                leaver.fate = Fate::Keep;
            } else if owned().next().is_some() {
                leaver.fate = Fate::Destroy;
            }
        }
    }

    /// Claims that a StatefulSet made from its templates outlive it, and no manifest names them.
    fn add_claims(&self, leavers: &mut BTreeMap<Key, Leaver>, all: &[Holder], parting: Parting) {
        for set in all.iter().filter(|holder| holder.key.is_stateful_set()) {
            let leaving = (leavers.values())
                .find(|leaver| leaver.entry.key == set.key || set.is_owned_by(&leaver.live));
            let Some((key, fate)) = leaving.map(|leaver| (leaver.entry.key.clone(), leaver.fate))
            else {
                continue;
            };
            let fate = match fate {
                Fate::Keep => Fate::Keep,
                _ => self.claim_fate(parting),
            };
            for claim in all.iter().filter(|claim| set.has_made(&claim.key)) {
                let mut entry = Entry::new(claim.key.clone(), "v1".to_owned(), 0);
                entry.kept_for = Some(key.clone());
                let marked = marked_to_stay(&claim.key, &claim.live.metadata);
                let (live, fate) = (claim.live.clone(), if marked { Fate::Keep } else { fate });
                let known = leavers.get(&claim.key);
                if known.is_none_or(|known| known.entry.is_made_claim()) {
                    leavers.insert(claim.key.clone(), Leaver { entry, live, fate });
                }
            }
        }
    }

    /// Nothing can be kept in a namespace or of a kind that is deleted.
    async fn destroy_contents(&self, leavers: &mut BTreeMap<Key, Leaver>) -> Result<(), ApiError> {
        let discovery = self.engine.cluster.discovery().await?;
        let doomed = leavers.iter().filter(|(_, one)| one.fate == Fate::Destroy);
        let doomed = BTreeSet::from_iter(doomed.map(|(key, _)| key.clone()));
        for (key, leaver) in leavers.iter_mut().filter(|(_, one)| one.fate == Fate::Keep) {
            let kind = discovery.nearest(key, "");
            let crd = kind.map(|kind| Key::crd(&format!("{}.{}", kind.plural, kind.group)));
            let home = Key::new("", "Namespace", "", &key.namespace);
            if crd.iter().chain([&home]).any(|key| doomed.contains(key)) {
                leaver.fate = Fate::Destroy;
            }
        }
        Ok(())
    }
}
