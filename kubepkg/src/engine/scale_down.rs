//! A StatefulSet with `whenScaled: Delete` deletes the claims of the pods that it gives up. That is
//! meant for whoever scales it, so a write of ours turns it off for as long as it would lose a claim.

use cluster::object::Key;
use cluster::{ApiError, Live, Resource, View};
use serde_json::{Value, json};

use super::ResourceManager;
use super::apply::remove_from_spec;
use super::data_objects::ordinal;
use crate::api::Retention;
use crate::record::{Entry, Manifest, Record};

const POLICY: &str = "persistentVolumeClaimRetentionPolicy";

impl ResourceManager<'_> {
    /// Makes the record's StatefulSets retain the claims that it would cost them, and lists those.
    pub(super) async fn retain_surplus_claims(&self, record: &mut Record) -> Result<(), ApiError> {
        let mut surplus = Vec::new();
        let objects = record.parts.iter_mut().flat_map(|part| &mut part.objects);
        for manifest in objects.filter(|manifest| manifest.key.is_stateful_set()) {
            let mut body = manifest.value();
            if body["spec"]["volumeClaimTemplates"].is_null() {
                continue;
            }
            let Some(live) = self.read(&manifest.key, &manifest.version).await? else {
                continue;
            };
            let claims = self.surplus_claims(manifest, &live, body.clone()).await?;
            if !claims.is_empty() {
                retain_claims(&mut body);
                manifest.set(&body);
            }
            surplus.extend(claims.into_iter().map(|claim| Entry {
                kept_for: Some(manifest.key.clone()),
                ..Entry::new(claim, "v1".to_owned(), 0)
            }));
        }
        record.surplus_claims = surplus;
        Ok(())
    }

    /// The claims that `body` puts beyond the replicas of a StatefulSet that deletes such claims.
    pub(super) async fn surplus_claims(
        &self,
        manifest: &Manifest,
        live: &Live,
        mut body: Value,
    ) -> Result<Vec<Key>, ApiError> {
        let (key, now) = (&manifest.key, &live.data["spec"]);
        let policy = [&body["spec"], now].map(|spec| spec[POLICY]["whenScaled"].as_str());
        if policy[0].or(policy[1]) != Some("Delete")
            || self.spec.claim_policy == Some(Retention::Delete)
        {
            return Ok(Vec::new());
        }
        if self.autoscaled(manifest, live).await? {
            remove_from_spec(&mut body, "replicas");
        }
        let wanted = &body["spec"];
        let start = wanted["ordinals"]["start"].as_u64().unwrap_or(0);
        let count = wanted["replicas"].as_u64().or(now["replicas"].as_u64());
        let range = start..start.saturating_add(count.unwrap_or(1));
        let collection = Resource::claims().collection(&key.namespace);
        let cluster = &self.engine.cluster;
        let claims = cluster.list(&collection, &[], View::Metadata).await?;
        let names = claims.into_iter().filter_map(|claim| claim.metadata.name);
        let surplus = names.filter(|name| ordinal(live, name).is_some_and(|n| !range.contains(&n)));
        let claim = |name: String| Key::new("", "PersistentVolumeClaim", &key.namespace, &name);
        Ok(surplus.map(claim).collect())
    }
}

pub(super) fn retain_claims(stateful_set: &mut Value) {
    if let Some(Value::Object(spec)) = stateful_set.get_mut("spec") {
        let policy = spec.entry(POLICY).or_insert(Value::Null);
        json_patch::merge(policy, &json!({"whenScaled": "Retain"}));
    }
}
