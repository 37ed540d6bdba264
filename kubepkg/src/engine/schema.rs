//! What CRDs' schemas mean for objects: the API server drops from a stored object every field that
//! the schema lacks, and server-side apply refuses a `null` that a plain write would leave out.

use cluster::object::{Stage, list, text};
use cluster::{ApiError, Resource, View};
use serde_json::Value;
use wording::{Message, message};

use super::ResourceManager;
use crate::record::{Manifest, Record};

const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

impl ResourceManager<'_> {
    /// Copies from a live CRD into the wanted one whatever describes a field that stored objects use
    /// and would lose. Gives the paths of those fields.
    pub(super) async fn keep_used_fields(
        &self,
        live: &Value,
        wanted: &mut Value,
    ) -> Result<Vec<String>, ApiError> {
        let (spec, mut kept) = (&live["spec"], Vec::new());
        // Without a webhook, an object changes its version and nothing else.
        let converted = wanted["spec"]["conversion"]["strategy"] == "Webhook";
        let versions = wanted.pointer_mut("/spec/versions");
        for new in versions.and_then(Value::as_array_mut).into_iter().flatten() {
            for old in list(&spec["versions"]) {
                let succeeds = !converted && old["storage"] == true && new["storage"] == true;
                let related = old["name"] == new["name"] || succeeds;
                let (before, Some(after)) = (
                    &old["schema"]["openAPIV3Schema"],
                    new.pointer_mut("/schema/openAPIV3Schema"),
                ) else {
                    continue;
                };
                if !related || !narrows(before, after) {
                    continue;
                }
                let mut served = std::iter::once(old).chain(list(&spec["versions"]));
                let Some(served) = served.find(|version| version["served"] == true) else {
                    continue;
                };
                let api_version = format!("{}/{}", text(&spec["group"]), text(&served["name"]));
                let kind = Resource::new(&api_version, "", text(&spec["names"]["plural"]), true);
                let cluster = &self.engine.cluster;
                let objects = cluster.list(&kind.collection(""), &[], View::Whole).await?;
                let values = Vec::from_iter(objects.iter().map(|object| &object.data));
                graft(before, after, &values, "", &mut kept);
            }
        }
        kept.sort();
        kept.dedup();
        Ok(kept)
    }

    /// Leaves out of the record's custom resources each `null` that their schema does not allow.
    pub(super) async fn drop_nulls(&self, record: &mut Record) -> Result<(), ApiError> {
        let suspect = |manifest: &Manifest| {
            manifest.key.stage() == Stage::Custom && manifest.body.get().contains(":null")
        };
        if !record.manifests_mut().any(|manifest| suspect(manifest)) {
            return Ok(());
        }
        let shipped = record.objects().filter(|manifest| manifest.key.is_crd());
        let mut crds = Vec::from_iter(shipped.map(Manifest::value));
        let discovery = self.engine.cluster.discovery().await?;
        for manifest in record.manifests_mut().filter(|manifest| suspect(manifest)) {
            let key = &manifest.key;
            let defines = |crd: &Value| {
                (
                    text(&crd["spec"]["group"]),
                    text(&crd["spec"]["names"]["kind"]),
                ) == key.sort()
            };
            if !crds.iter().any(defines)
                && let Some(resource) = discovery.nearest(key, &manifest.version)
            {
                let path = Resource::crds().path("", &resource.crd_name());
                let live = self.engine.cluster.get(&path, View::Whole).await?;
                crds.extend(live.map(|live| live.data));
            }
            let mut versions = (crds.iter().filter(|crd| defines(crd)))
                .flat_map(|crd| list(&crd["spec"]["versions"]));
            if let Some(version) = versions.find(|version| version["name"] == manifest.version) {
                let mut body = manifest.value();
                let metadata = body["metadata"].take();
                without_nulls(&version["schema"]["openAPIV3Schema"], &mut body);
                body["metadata"] = metadata;
                manifest.set(&body);
            }
        }
        Ok(())
    }
}

/// The schema of a map's entry; `null` if there is none.
fn child<'a>(schema: &'a Value, name: &str) -> &'a Value {
    (schema["properties"].get(name)).unwrap_or(&schema["additionalProperties"])
}

/// Whether `old` has room for something that `new` may lack.
fn narrows(old: &Value, new: &Value) -> bool {
    let mut properties = old["properties"].as_object().into_iter().flatten();
    old["type"] != new["type"]
        || new.is_null()
        || old[OPEN] == true && (new[OPEN] != true || old["properties"] != new["properties"])
        || properties.any(|(name, old)| narrows(old, child(new, name)))
        || ["items", "additionalProperties"]
            .iter()
            .any(|part| !old[part].is_null() && narrows(&old[part], &new[part]))
}

/// Widens `new` until it holds all of `values`, which are stored under `old`.
fn graft(old: &Value, new: &mut Value, values: &[&Value], path: &str, kept: &mut Vec<String>) {
    let entries = || {
        values
            .iter()
            .filter_map(|value| value.as_object())
            .flatten()
    };
    let items = Vec::from_iter(values.iter().flat_map(|value| list(value)));
    // The server will refuse a schema of another shape.
    let sound = new.is_object() && (new["properties"].is_object() || new["properties"].is_null());
    if old == new || !sound || items.is_empty() && entries().next().is_none() {
        return;
    }
    if old["type"].is_string() && old["type"] != new["type"] && new[OPEN] != true {
        *new = old.clone();
        return kept.push(path.to_owned());
    }
    if let Some(schema) = new.get_mut("items") {
        graft(&old["items"], schema, &items, &format!("{path}[]"), kept);
    }
    for name in std::collections::BTreeSet::from_iter(entries().map(|(name, _)| name)) {
        let inner = Vec::from_iter(values.iter().filter_map(|value| value.get(name)));
        let (before, path) = (child(old, name), format!("{path}.{name}"));
        if new["properties"].get(name).is_some() {
            graft(before, &mut new["properties"][name], &inner, &path, kept);
        } else if let Some(each) = new.get_mut("additionalProperties") {
            graft(before, each, &inner, &path, kept);
        } else if new[OPEN] != true {
            match old["properties"].get(name) {
                Some(schema) => new["properties"][name] = schema.clone(),
                None => new[OPEN] = true.into(),
            }
            kept.push(path);
        }
    }
}

fn without_nulls(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(entries) => entries.retain(|name, value| {
            let own = child(schema, name);
            if own.is_null() {
                return !value.is_null() || schema[OPEN] == true;
            }
            without_nulls(own, value);
            !value.is_null() || own["nullable"] == true || *own == true
        }),
        Value::Array(items) if schema["items"].is_object() => {
            (items.iter_mut()).for_each(|item| without_nulls(&schema["items"], item));
        }
        _ => {}
    }
}

/// Why replacing a CRD would leave stored objects unreadable, if it would.
pub fn strands_objects(live: &Value, wanted: &Value) -> Option<Message> {
    let defined = |version: &&Value| {
        list(&wanted["spec"]["versions"])
            .iter()
            .any(|defined| defined["name"] == **version)
    };
    let dropped = text(
        list(&live["status"]["storedVersions"])
            .iter()
            .find(|version| !defined(version))?,
    );
    Some(message!("crd-strands", dropped))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(properties: Value) -> Value {
        json!({"type": "object", "properties": properties})
    }

    #[test]
    fn only_fields_in_use_are_carried_over() {
        let word = json!({"type": "string"});
        let rows = |row| json!({"type": "array", "items": object(row)});
        let open = json!({"type": "object", OPEN: true});
        let old = object(json!({
            "used": word, "unused": word, "rows": rows(json!({"a": word, "b": word})),
            "free": open, "retyped": object(json!({"a": word})),
        }));
        let mut new = object(
            json!({"rows": rows(json!({"a": word})), "free": object(json!({})), "retyped": word}),
        );
        assert!(narrows(&old, &new) && !narrows(&old, &old));
        let stored = json!({"used": "x", "rows": [{"a": "x"}, {"b": "x"}], "free": {"any": 1}, "retyped": {"a": "x"}});
        let mut kept = Vec::new();
        graft(&old, &mut new, &[&stored], "", &mut kept);
        assert_eq!(kept, [".free.any", ".retyped", ".rows[].b", ".used"]);
        let expected = object(json!({
            "used": word, "rows": old["properties"]["rows"], "retyped": old["properties"]["retyped"],
            "free": {"type": "object", "properties": {}, OPEN: true},
        }));
        assert_eq!(new, expected);
    }

    #[test]
    fn a_null_stays_only_where_it_can_be_stored() {
        let schema = object(json!({
            "word": {"type": "string"}, "maybe": {"type": "string", "nullable": true},
            "values": {"type": "object", OPEN: true},
        }));
        let mut value = json!({"word": null, "maybe": null, "unknown": null, "values": {"a": {"b": null}, "c": null}});
        without_nulls(&schema, &mut value);
        assert_eq!(
            value,
            json!({"maybe": null, "values": {"a": {"b": null}, "c": null}})
        );
    }
}
