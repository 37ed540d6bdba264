//! The Secrets that kept data needs. It is of little use without its password.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cluster::object::{Key, Stage, list, text};
use cluster::{ApiError, Live, Resource, View};
use serde_json::Value;

use super::Work;
use super::holders::Holder;
use super::retention::{Fate, Leaver};

impl Work<'_> {
    /// Keeps such Secrets, and the custom resources that own one.
    pub(super) async fn keep_secrets(
        &self,
        leavers: &mut BTreeMap<Key, Leaver>,
        holders: &[Holder],
    ) -> Result<(), ApiError> {
        let kept = Vec::from_iter(leavers.values().filter(|one| one.fate == Fate::Keep));
        // Each Secret that would go, with the leaver that it is or that owns it.
        let secrets = leavers
            .iter()
            .filter(|(key, one)| key.is_secret() && one.fate == Fate::Delete);
        let mut loose = Vec::from_iter(secrets.map(|(key, one)| (key.clone(), one)));
        let owners = leavers
            .values()
            .filter(|one| one.fate == Fate::Delete && one.entry.key.stage() == Stage::Custom);
        let owners = HashMap::<_, _>::from_iter(
            owners.filter_map(|one| Some((one.live.metadata.uid.as_ref()?, one))),
        );
        let homes = kept.iter().map(|one| &one.entry.key.namespace);
        for home in BTreeSet::from_iter(homes.filter(|home| !home.is_empty() && !owners.is_empty()))
        {
            let secrets = Resource::secrets().collection(home);
            for Live { metadata, .. } in self
                .engine
                .cluster
                .list(&secrets, &[], View::Metadata)
                .await?
            {
                let key = Key::new("", "Secret", home, &metadata.name.unwrap_or_default());
                let references = metadata.owner_references.into_iter().flatten();
                loose.extend(
                    references.filter_map(|owner| Some((key.clone(), *owners.get(&owner.uid)?))),
                );
            }
        }
        let (mut workloads, mut needed) = (Vec::new(), HashMap::new());
        if !loose.is_empty() && !kept.is_empty() {
            let earlier = self.previous.iter().flat_map(|record| record.objects());
            let earlier = earlier.filter(|manifest| manifest.key.stage() == Stage::Workloads);
            workloads.extend(earlier.map(|manifest| (&manifest.key, manifest.value())));
            workloads.extend((leavers.iter()).map(|(key, one)| (key, one.live.data.clone())));
        }
        for (
            Key {
                namespace, name, ..
            },
            secret,
        ) in &loose
        {
            let uses = |one: &&&Leaver| {
                let key = &one.entry.key;
                let mounts = |(user, body): &&(&Key, Value)| {
                    user.namespace == key.namespace
                        && (one.entry.kept_for.as_ref() == Some(*user) || mounts(body, &key.name))
                };
                let mut owned = holders.iter().filter(|held| held.is_owned_by(&one.live));
                (key.namespace == *namespace || key.namespace.is_empty())
                    && match key {
                        key if key.is_volume() => (workloads.iter().filter(mounts))
                            .any(|(_, body)| names(&body["spec"], name, "imagePullSecrets")),
                        key if key.may_own_data() => {
                            names(&one.live.data["spec"], name, "")
                                || owned.any(|held| names(&held.live.data["spec"], name, ""))
                        }
                        _ => false,
                    }
            };
            let mut user = kept.iter().find(uses).map(|one| one.entry.key.clone());
            // What showed the link may have been deleted since it was found.
            if let (None, Some(earlier)) = (&user, &secret.entry.kept_for)
                && (leavers.get(earlier)).is_none_or(|one| one.fate == Fate::Keep)
                && self.read(earlier, "").await?.is_some()
            {
                user = Some(earlier.clone());
            }
            needed.extend(user.map(|user| (secret.entry.key.clone(), user)));
        }
        for (key, leaver) in leavers {
            if let Some(user) = needed.remove(key) {
                (leaver.fate, leaver.entry.kept_for) = (Fate::Keep, Some(user));
            }
        }
        Ok(())
    }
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
