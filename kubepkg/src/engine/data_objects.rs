//! The objects in the cluster that hold data, and who owns them.

use std::collections::{BTreeSet, HashMap};

use cluster::object::{Key, list, split_api_version, text};
use cluster::{ApiError, Live, Resource, View};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::ResourceManager;

pub struct DataObject {
    pub key: Key,
    pub live: Live,
    /// The UIDs of its owners, of theirs, and so on.
    owners: BTreeSet<String>,
}

impl DataObject {
    pub fn is_owned_by(&self, other: &Live) -> bool {
        (other.metadata.uid.as_ref()).is_some_and(|uid| self.owners.contains(uid))
    }

    /// Whether this StatefulSet has made the claim from one of its templates.
    pub fn has_made(&self, claim: &Key) -> bool {
        claim.is_volume()
            && claim.namespace == self.key.namespace
            && ordinal(&self.live, &claim.name).is_some()
    }
}

/// The number of the pod for which a StatefulSet makes a claim of this name.
pub(super) fn ordinal(stateful_set: &Live, claim: &str) -> Option<u64> {
    let name = stateful_set.metadata.name.as_deref()?;
    let templates = list(&stateful_set.data["spec"]["volumeClaimTemplates"]);
    templates.iter().find_map(|template| {
        let prefix = format!("{}-{name}-", text(&template["metadata"]["name"]));
        claim.strip_prefix(&prefix)?.parse().ok()
    })
}

/// The owners of each object that has been read, by its UID.
type Ancestry = HashMap<String, Vec<OwnerReference>>;

impl ResourceManager<'_> {
    /// All that these objects could own and that holds data.
    pub(super) async fn data_objects(&self, owners: &[&Key]) -> Result<Vec<DataObject>, ApiError> {
        let mut namespaces = BTreeSet::from_iter(owners.iter().map(|key| key.namespace.as_str()));
        let sets = Resource::new("apps/v1", "StatefulSet", "statefulsets", true);
        let mut kinds = vec![(sets, View::Whole), (Resource::claims(), View::Metadata)];
        if namespaces.contains("") {
            namespaces = BTreeSet::from([""]);
            let volumes = Resource::new("v1", "PersistentVolume", "persistentvolumes", false);
            let others = [volumes, Resource::namespaces(), Resource::crds()];
            kinds.extend(others.map(|kind| (kind, View::Metadata)));
        }
        let (mut data_objects, mut ancestry) = (Vec::new(), Ancestry::new());
        for namespace in namespaces {
            for (kind, view) in &kinds {
                let collection = kind.collection(namespace);
                for live in self.engine.cluster.list(&collection, &[], *view).await? {
                    let [namespace, name] = [&live.metadata.namespace, &live.metadata.name]
                        .map(|word| word.as_deref().unwrap_or_default());
                    data_objects.push(DataObject {
                        key: Key::new(&kind.group, &kind.kind, namespace, name),
                        owners: self.owners(&live, namespace, &mut ancestry).await?,
                        live,
                    });
                }
            }
        }
        Ok(data_objects)
    }

    async fn owners(
        &self,
        live: &Live,
        namespace: &str,
        ancestry: &mut Ancestry,
    ) -> Result<BTreeSet<String>, ApiError> {
        let cluster = &self.engine.cluster;
        let discovery = cluster.discovery().await?;
        let mut pending = live.metadata.owner_references.clone().unwrap_or_default();
        let mut found = BTreeSet::new();
        while let Some(owner) = pending.pop() {
            let (group, version) = split_api_version(&owner.api_version);
            let key = Key::new(group, &owner.kind, namespace, &owner.name);
            // A pod's own claim is scratch space.
            if key.sort() == ("", "Pod") || !found.insert(owner.uid.clone()) {
                continue;
            }
            if !ancestry.contains_key(&owner.uid)
                && let Some(kind) = discovery.nearest(&key, version)
            {
                let live = cluster.get(&kind.path_of(&key), View::Metadata).await?;
                let above = live.and_then(|live| live.metadata.owner_references);
                ancestry.insert(owner.uid.clone(), above.unwrap_or_default());
            }
            pending.extend(ancestry.get(&owner.uid).into_iter().flatten().cloned());
        }
        Ok(found)
    }
}
