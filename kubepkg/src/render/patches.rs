//! A Package's patches to the rendered objects, in the two forms that Kustomize takes.

use cluster::object::{Key, list, split_api_version, text};
use serde_json::{Value, json};
use wording::{Message, ensure, message};

use crate::api::{Patch, Target};
use crate::manifests::Document;

const DIRECTIVE: &str = "$patch";

/// The lists of Kubernetes' own kinds that are merged item by item, and the field that tells their
/// items apart. Of two for one list, the first that an item has counts.
const MERGE_KEYS: [(&str, &str); 15] = [
    ("containers", "name"),
    ("env", "name"),
    ("hostAliases", "ip"),
    ("imagePullSecrets", "name"),
    ("initContainers", "name"),
    ("matchConditions", "name"),
    ("ports", "containerPort"),
    ("ports", "port"),
    ("schedulingGates", "name"),
    ("secrets", "name"),
    ("topologySpreadConstraints", "topologyKey"),
    ("volumeDevices", "devicePath"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
    ("webhooks", "name"),
];

fn key_of(object: &Value, namespace: &str) -> Key {
    let (metadata, (group, _)) = (
        &object["metadata"],
        split_api_version(text(&object["apiVersion"])),
    );
    let namespace = metadata["namespace"].as_str().unwrap_or(namespace);
    Key::new(
        group,
        text(&object["kind"]),
        namespace,
        text(&metadata["name"]),
    )
}

/// `namespace` is the release's. A patch that finds no object is an error.
pub fn apply(
    patches: &[Patch],
    documents: &mut [Document],
    namespace: &str,
) -> Result<(), Message> {
    for (number, patch) in (1..).zip(patches) {
        let outcome = apply_one(patch, documents, namespace);
        outcome.map_err(|cause| message!("in-patch", number, cause))?;
    }
    Ok(())
}

fn apply_one(patch: &Patch, documents: &mut [Document], namespace: &str) -> Result<(), Message> {
    let mut change: Value = userfiles::yaml::from_str(&patch.patch)?;
    let named = key_of(&change, "");
    let says_where = patch.target.is_some() || !named.kind.is_empty() && !named.name.is_empty();
    ensure!(says_where, "patch-without-target");
    let target = patch.target.clone().unwrap_or(Target {
        group: named.group,
        kind: named.kind,
        namespace: named.namespace,
        name: named.name,
    });
    // These only say which object is meant, and beside a target they are placeholders.
    let identity = json!({"apiVersion": null, "kind": null});
    let operations = match &change {
        Value::Object(_) => {
            json_patch::merge(&mut change, &identity);
            if let Some(metadata) = change.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.retain(|field, _| field != "name" && field != "namespace");
            }
            None
        }
        other => {
            let operations = serde_json::from_value::<json_patch::Patch>(other.clone());
            Some(operations.map_err(|cause| message!("patch-malformed", cause))?)
        }
    };
    let mut found = false;
    for document in documents {
        let picked = |object: &Value| target.picks(&key_of(object, namespace));
        if !document.objects.iter().any(picked) {
            continue;
        }
        let mut objects = std::mem::take(&mut document.objects);
        objects.retain(|object| !(picked(object) && change[DIRECTIVE] == "delete"));
        for object in objects.iter_mut().filter(|object| picked(object)) {
            let key = key_of(object, namespace);
            match &operations {
                Some(operations) => json_patch::patch(object, operations)
                    .map_err(|cause| message!("about", subject = key, cause))?,
                None => merge(object, &change, "", is_built_in(&key))?,
            }
        }
        (*document, found) = (Document::of(&document.source, objects), true);
    }
    ensure!(
        found,
        "patch-finds-nothing",
        target = json!(target).to_string()
    );
    Ok(())
}

/// Only for these does Kubernetes say how lists merge. Those of other kinds are replaced.
fn is_built_in(key: &Key) -> bool {
    matches!(
        &*key.group,
        "" | "apps" | "batch" | "admissionregistration.k8s.io"
    )
}

fn merge_key(field: &str, items: &[&Value]) -> Option<&'static str> {
    let mut keys = (MERGE_KEYS.iter()).filter_map(|(list, key)| (*list == field).then_some(*key));
    let is_used = |key: &&str| items.iter().any(|item| item.get(key).is_some());
    keys.clone().find(is_used).or_else(|| keys.next())
}

/// A strategic merge of `change` into the `value` of this `field`.
fn merge(value: &mut Value, change: &Value, field: &str, by_keys: bool) -> Result<(), Message> {
    match change {
        Value::Object(fields) => {
            if !value.is_object() || change[DIRECTIVE] == "replace" {
                *value = json!({});
            }
            for (name, inner) in fields.iter().filter(|(name, _)| *name != DIRECTIVE) {
                match value.as_object_mut() {
                    Some(own) if inner.is_null() || inner[DIRECTIVE] == "delete" => {
                        drop(own.remove(name))
                    }
                    _ => merge(&mut value[name], inner, name, by_keys)?,
                }
            }
        }
        Value::Array(items) => {
            let (directives, items): (Vec<_>, Vec<_>) =
                (items.iter()).partition(|item| **item == json!({DIRECTIVE: "replace"}));
            let key = merge_key(field, &items).filter(|_| by_keys && directives.is_empty());
            let mut merged = key.map(|_| list(value).to_vec()).unwrap_or_default();
            for item in items {
                if let Some(key) = key {
                    ensure!(item.get(key).is_some(), "patch-lacks-key", field, key);
                }
                let protocol = |port: &Value| port.get("protocol").cloned().unwrap_or(json!("TCP"));
                let is_same = |old: &Value| {
                    key.is_some_and(|key| old[key] == item[key]) && protocol(old) == protocol(item)
                };
                let same = merged.iter().position(is_same);
                let at = same.unwrap_or_else(|| {
                    merged.push(Value::Null);
                    merged.len() - 1
                });
                match item[DIRECTIVE] == "delete" {
                    true => drop(merged.remove(at)),
                    false => merge(&mut merged[at], item, "", by_keys)?,
                }
            }
            *value = merged.into();
        }
        scalar => *value = scalar.clone(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(kind: &str, target: Value, patch: &str) -> Result<Value, String> {
        let containers = json!([{"name": "app", "image": "a", "args": ["x"]}, {"name": "side"}]);
        let version = if kind == "Pod" {
            "v1"
        } else {
            "example.org/v1"
        };
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": {"containers": containers, "old": 1}});
        let mut documents = [Document::of("chart/a.yaml", vec![object])];
        let patch = serde_json::from_value(json!({"target": target, "patch": patch})).unwrap();
        apply(&[patch], &mut documents, "shop").map_err(|cause| cause.to_string())?;
        let object = documents[0].objects.first().cloned().unwrap_or_default();
        assert!(object.is_null() || object["metadata"] == json!({"name": "web"}));
        Ok(object["spec"].clone())
    }

    #[test]
    fn lists_merge_by_their_keys_only_in_kubernetes_own_kinds() {
        let patch = "{metadata: {name: unused}, spec: {old: null, containers: [{name: app, args: [z]}, {name: new}]}}";
        let any = json!({"namespace": "shop"});
        assert_eq!(
            patched("Pod", any.clone(), patch).unwrap(),
            json!({"containers": [{"name": "app", "image": "a", "args": ["z"]}, {"name": "side"}, {"name": "new"}]})
        );
        assert_eq!(
            patched("Widget", any, patch).unwrap(),
            json!({"containers": [{"name": "app", "args": ["z"]}, {"name": "new"}]})
        );
    }

    #[test]
    fn directives_and_operations_delete_and_replace() {
        let names = |patch: &str| {
            let spec = patched("Pod", json!({"kind": "Pod"}), patch).unwrap();
            String::from_iter(
                list(&spec["containers"])
                    .iter()
                    .map(|one| text(&one["name"])),
            )
        };
        assert_eq!(
            names("spec: {containers: [{name: app, $patch: delete}]}"),
            "side"
        );
        assert_eq!(
            names("spec: {containers: [{$patch: replace}, {name: b}]}"),
            "b"
        );
        assert_eq!(names("[{op: remove, path: /spec/containers/1}]"), "app");
        let whole = "{$patch: delete, kind: Pod, metadata: {name: web}}";
        assert_eq!(patched("Pod", Value::Null, whole), Ok(Value::Null));
    }

    #[test]
    fn a_patch_that_cannot_work_says_why() {
        for (target, patch, cause) in [
            (
                json!({"name": "wep"}),
                "spec: {}",
                r#"no rendered object fits {"name":"wep"}"#,
            ),
            (Value::Null, "spec: {}", "needs a target"),
            (json!({}), "[{op: remove, path: /x}]", "Pod shop/web"),
            (
                json!({}),
                "spec: {containers: [{image: b}]}",
                "containers has no name",
            ),
            (json!({}), "[{op: drop}]", "neither"),
            (json!({}), "a: [", "line"),
        ] {
            let error = patched("Pod", target, patch).unwrap_err();
            assert!(
                error.starts_with("patch 1: ") && error.contains(cause),
                "{error}"
            );
        }
    }
}
