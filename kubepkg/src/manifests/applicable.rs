//! What charts render and a plain write accepts, in the form that server-side apply needs.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cluster::object::{Key, Stage, list, text};
use serde_json::{Value, json};

pub fn fit_for_apply(key: &Key, object: &mut Value) {
    // These come with a manifest that was exported from a cluster.
    for field in ["managedFields", "resourceVersion", "uid"] {
        remove(&mut object["metadata"], field);
    }
    // The server stores these as `data`, and an edit there would go unnoticed.
    let is_text = |value: &Value| value.is_string() || value.is_null();
    if key.is_secret()
        && (object["data"].is_object() || object["data"].is_null())
        && let Some(plain) = object["stringData"].as_object().cloned()
        && plain.values().all(is_text)
    {
        remove(object, "stringData");
        for (name, value) in plain {
            object["data"][name] = json!(BASE64_STANDARD.encode(text(&value)));
        }
    }
    // Kubernetes fills these in, and would be fought for them.
    if key.kind == "ClusterRole" && object["aggregationRule"].is_object() {
        remove(object, "rules");
    }
    if key.group == "apps" && object["spec"].get("replicas").is_some_and(Value::is_null) {
        remove(&mut object["spec"], "replicas");
    }
    if key.stage() == Stage::Workloads || key.sort() == ("", "ServiceAccount") {
        merge_repeats(object);
    }
}

fn remove(object: &mut Value, field: &str) {
    object.as_object_mut().map(|fields| fields.remove(field));
}

/// An apply refuses a list that has two items with one key. The last wins, as it does in a pod.
fn merge_repeats(value: &mut Value) {
    for (name, inner) in value.as_object_mut().into_iter().flatten() {
        let Value::Array(items) = inner else {
            merge_repeats(inner);
            continue;
        };
        items.iter_mut().for_each(merge_repeats);
        let identity: fn(&Value) -> Value = match name.as_str() {
            "env" | "imagePullSecrets" | "secrets" => |item| item["name"].clone(),
            "hostAliases" => |item| item["ip"].clone(),
            "ports" => |item| {
                json!([
                    item["containerPort"],
                    item["protocol"].as_str().unwrap_or("TCP")
                ])
            },
            "finalizers" => Value::clone,
            _ => continue,
        };
        let mut at = 0;
        while at < items.len() {
            let own = identity(&items[at]);
            match items[at + 1..]
                .iter()
                .position(|item| identity(item) == own)
            {
                Some(distance) => hand_over(&items.remove(at), &mut items[at..=at + distance]),
                None => at += 1,
            }
        }
    }
}

/// Passes on what the items up to its successor took from a dropped one.
fn hand_over(dropped: &Value, later: &mut [Value]) {
    if let Some(earlier) = dropped["value"].as_str() {
        let reference = format!("$({})", text(&dropped["name"]));
        for item in later.iter_mut() {
            if let Some(Value::String(value)) = item.get_mut("value") {
                *value = value.replace(&reference, earlier);
            }
        }
    }
    if let Some(Value::Array(names)) = later.last_mut().and_then(|last| last.get_mut("hostnames")) {
        names.splice(..0, list(&dropped["hostnames"]).to_vec());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_merged_as_a_pod_would_take_them() {
        let var = |name, value| json!({"name": name, "value": value});
        let alias = |names: &[&str]| json!({"ip": "10.0.0.1", "hostnames": names});
        let (tcp, udp) = (
            json!({"containerPort": 53, "protocol": "TCP"}),
            json!({"containerPort": 53, "protocol": "UDP"}),
        );
        let mut pod = json!({"metadata": {"uid": "u"}, "spec": {
            "hostAliases": [alias(&["a"]), alias(&["b"])],
            "containers": [{
                "env": [var("A", "1"), var("B", "$(A)"), var("A", "$(A):2"), var("C", "$(A)")],
                "ports": [{"containerPort": 53}, udp, tcp],
            }],
        }});
        fit_for_apply(&Key::new("", "Pod", "n", "p"), &mut pod);
        let expected = json!({"metadata": {}, "spec": {
            "hostAliases": [alias(&["a", "b"])],
            "containers": [{"env": [var("B", "1"), var("A", "1:2"), var("C", "$(A)")], "ports": [udp, tcp]}],
        }});
        assert_eq!(pod, expected);
    }
}
