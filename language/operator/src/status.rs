//! What the runtime keeps in a status, and how a status is written.

use cluster::events::shorten;
use serde_json::{Map, Value, json};

use crate::items;

/// `status` with `observedGeneration` and the Ready condition of this outcome.
pub(crate) fn with_readiness(
    object: &Value,
    status: &Value,
    reason: &str,
    message: &str,
    now: jiff::Timestamp,
) -> Value {
    let mut status = Value::Object(status.as_object().cloned().unwrap_or_default());
    let (generation, is_ready) = (
        &object["metadata"]["generation"],
        if reason == "Posted" { "True" } else { "False" },
    );
    let old = items(&object["status"]["conditions"])
        .iter()
        .find(|old| old["type"] == "Ready" && old["status"] == is_ready);
    let since = old.map_or_else(
        || format!("{now:.0}").into(),
        |old| old["lastTransitionTime"].clone(),
    );
    let ready = json!({"type": "Ready", "status": is_ready, "reason": reason, "message": shorten(message, 4096), "observedGeneration": generation, "lastTransitionTime": since});
    let others = items(&status["conditions"])
        .iter()
        .filter(|other| other["type"] != "Ready")
        .cloned();
    status["conditions"] = [ready].into_iter().chain(others).collect();
    status["observedGeneration"] = generation.clone();
    status
}

fn changed<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a String> {
    let names = |status: &'a Value| status.as_object().into_iter().flat_map(Map::keys);
    let removed = names(old).filter(|name| new.get(name).is_none());
    names(new)
        .chain(removed)
        .filter(|name| old[name] != new[name])
}

/// A JSON patch of the fields in which `status` differs from the object's, if any do. It leaves
/// the fields that others have written since, and fails on another object of the same name.
pub(crate) fn patch(object: &Value, status: &Value) -> Option<Value> {
    let old = &object["status"];
    changed(old, status).next()?;
    let mut steps =
        vec![json!({"op": "test", "path": "/metadata/uid", "value": object["metadata"]["uid"]})];
    if !old.is_object() {
        steps.push(json!({"op": "add", "path": "/status", "value": status}));
        return Some(steps.into());
    }
    for name in changed(old, status) {
        let path = format!("/status/{}", name.replace('~', "~0").replace('/', "~1"));
        steps.push(json!({"op": "add", "path": path, "value": status[name]}));
        // It was added first because removing a field that is already gone is an error.
        steps.extend(
            status[name]
                .is_null()
                .then(|| json!({"op": "remove", "path": path})),
        );
    }
    Some(steps.into())
}

/// Whether `after` differs from `before` by nothing but our write of `status`.
pub(crate) fn is_all_ours(before: &Value, status: &Value, after: &Value) -> bool {
    let ours = Vec::from_iter(changed(&before["status"], status));
    changed(before, after).all(|part| part == "status" || part == "metadata")
        && changed(&before["metadata"], &after["metadata"]).all(|field| field == "resourceVersion")
        && changed(&before["status"], &after["status"]).all(|field| ours.contains(&field))
}
