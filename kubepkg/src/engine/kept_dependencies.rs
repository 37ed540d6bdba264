//! What kept objects depend on. Data is of little use without its password, and a StatefulSet
//! cannot replace a pod without its ConfigMaps and its account.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cluster::object::{Key, Stage, list, text};
use cluster::{ApiError, Live, Resource, View};
use serde_json::Value;

use super::ResourceManager;
use super::data_objects::DataObject;
use super::retention::{Candidate, Disposition};

/// A workload's key and body.
type Workload<'a> = (&'a Key, Value);

impl ResourceManager<'_> {
    /// Keeps the ConfigMaps, the service account and the governing Service of each kept StatefulSet.
    pub(super) fn keep_pod_dependencies(&self, candidates: &mut BTreeMap<Key, Candidate>) {
        let sets = candidates
            .iter()
            .filter(|(key, one)| key.is_stateful_set() && one.disposition == Disposition::Keep);
        let sets = Vec::from_iter(
            sets.map(|(key, one)| (key.namespace.clone(), one.live.data["spec"].clone())),
        );
        for (key, candidate) in candidates {
            if sets
                .iter()
                .any(|(namespace, spec)| *namespace == key.namespace && pods_need(spec, key))
            {
                candidate.disposition = Disposition::Keep;
            }
        }
    }

    /// Keeps the Secrets that kept data needs, and the custom resources that own one.
    pub(super) async fn keep_secrets(
        &self,
        candidates: &mut BTreeMap<Key, Candidate>,
        data_objects: &[DataObject],
    ) -> Result<(), ApiError> {
        let kept = Vec::from_iter(
            candidates
                .values()
                .filter(|one| one.disposition == Disposition::Keep),
        );
        let secrets = self.endangered_secrets(candidates, &kept).await?;
        let workloads = match secrets.is_empty() || kept.is_empty() {
            true => Vec::new(),
            false => self.workloads(candidates),
        };
        let mut needed = HashMap::new();
        for (secret, candidate) in secrets {
            let user = match kept
                .iter()
                .find(|one| needs(one, &secret, &workloads, data_objects))
            {
                Some(user) => Some(user.entry.key.clone()),
                None => self.earlier_user(candidate, candidates).await?,
            };
            needed.extend(user.map(|user| (candidate.entry.key.clone(), user)));
        }
        for (key, candidate) in candidates {
            if let Some(user) = needed.remove(key) {
                (candidate.disposition, candidate.entry.kept_for) = (Disposition::Keep, Some(user));
            }
        }
        Ok(())
    }

    /// Each Secret that would go, with the candidate that it is or that owns it.
    async fn endangered_secrets<'l>(
        &self,
        candidates: &'l BTreeMap<Key, Candidate>,
        kept: &[&Candidate],
    ) -> Result<Vec<(Key, &'l Candidate)>, ApiError> {
        let (mut secrets, mut owners) = (Vec::new(), HashMap::new());
        for (key, candidate) in candidates
            .iter()
            .filter(|(_, one)| one.disposition == Disposition::Delete)
        {
            if key.is_secret() {
                secrets.push((key.clone(), candidate));
            } else if key.stage() == Stage::Custom {
                owners.extend(
                    candidate
                        .live
                        .metadata
                        .uid
                        .as_ref()
                        .map(|uid| (uid, candidate)),
                );
            }
        }
        let mut namespaces = BTreeSet::from_iter(kept.iter().map(|one| &one.entry.key.namespace));
        namespaces.retain(|namespace| !namespace.is_empty() && !owners.is_empty());
        let cluster = &self.engine.cluster;
        for namespace in namespaces {
            let collection = Resource::secrets().collection(namespace);
            for Live { metadata, .. } in cluster.list(&collection, &[], View::Metadata).await? {
                let key = Key::new("", "Secret", namespace, &metadata.name.unwrap_or_default());
                let references = metadata.owner_references.into_iter().flatten();
                let owning = references.filter_map(|owner| owners.get(&owner.uid));
                secrets.extend(owning.map(|owner| (key.clone(), *owner)));
            }
        }
        Ok(secrets)
    }

    /// Those of the last good revision, and whatever leaves.
    fn workloads<'l>(&'l self, candidates: &'l BTreeMap<Key, Candidate>) -> Vec<Workload<'l>> {
        let earlier = self.previous.iter().flat_map(|record| record.objects());
        let earlier = earlier.filter(|manifest| manifest.key.stage() == Stage::Workloads);
        let earlier = earlier.map(|manifest| (&manifest.key, manifest.value()));
        let leaving = candidates
            .iter()
            .map(|(key, one)| (key, one.live.data.clone()));
        earlier.chain(leaving).collect()
    }

    /// The object that a Secret was kept for before, if that stays. What showed the link may have
    /// been deleted since it was found.
    async fn earlier_user(
        &self,
        secret: &Candidate,
        candidates: &BTreeMap<Key, Candidate>,
    ) -> Result<Option<Key>, ApiError> {
        let stays = |user: &&Key| {
            candidates
                .get(*user)
                .is_none_or(|one| one.disposition == Disposition::Keep)
        };
        let Some(user) = secret.entry.kept_for.as_ref().filter(stays) else {
            return Ok(None);
        };
        Ok(self.read(user, "").await?.map(|_| user.clone()))
    }
}

/// Whether the pods of a StatefulSet with this spec need the object.
fn pods_need(spec: &Value, key: &Key) -> bool {
    let pod = &spec["template"]["spec"];
    match key.sort() {
        ("", "ConfigMap") => names(pod, &key.name, "imagePullSecrets"),
        ("", "ServiceAccount") => pod["serviceAccountName"] == key.name,
        ("", "Service") => spec["serviceName"] == key.name,
        _ => false,
    }
}

/// Whether a kept object names the Secret: itself, in what it owns, or in a workload that mounts it.
fn needs(
    kept: &Candidate,
    secret: &Key,
    workloads: &[Workload<'_>],
    data_objects: &[DataObject],
) -> bool {
    let key = &kept.entry.key;
    if key.namespace != secret.namespace && !key.namespace.is_empty() {
        return false;
    }
    if key.is_volume() {
        return workloads.iter().any(|(user, body)| {
            user.namespace == key.namespace
                && (kept.entry.kept_for.as_ref() == Some(*user) || mounts(body, &key.name))
                && names(&body["spec"], &secret.name, "imagePullSecrets")
        });
    }
    let names_it = |live: &Live| names(&live.data["spec"], &secret.name, "");
    let mut owned = data_objects
        .iter()
        .filter(|held| held.is_owned_by(&kept.live));
    key.may_own_data() && (names_it(&kept.live) || owned.any(|held| names_it(&held.live)))
}

/// Whether a workload's pods mount the claim.
fn mounts(workload: &Value, claim: &str) -> bool {
    let pods = ["", "/spec/template", "/spec/jobTemplate/spec/template"];
    let volumes = pods.map(|pod| workload.pointer(&format!("{pod}/spec/volumes")));
    (volumes.into_iter().flatten().flat_map(list))
        .any(|volume| text(&volume["persistentVolumeClaim"]["claimName"]) == claim)
}

/// Whether the name stands anywhere in a value but under `except` or among labels. Each kind refers
/// to Secrets in its own way, and to keep one too many does no harm.
fn names(value: &Value, name: &str, except: &str) -> bool {
    match value {
        Value::Object(entries) => entries.iter().any(|(key, value)| {
            ![except, "labels", "matchLabels"].contains(&key.as_str()) && names(value, name, except)
        }),
        Value::Array(items) => items.iter().any(|item| names(item, name, except)),
        value => value == name,
    }
}
