//! The difference between two states of an object, as a merge patch.

use serde_json::{Map, Value};

/// Maps in which others keep keys of their own, so that emptying one removes only the keys seen.
const SHARED_MAPS: [&str; 3] = ["labels", "annotations", "data"];

/// The merge patch that turns `before` into `after`. Both are objects, or null for an empty one.
pub(crate) fn between(before: &Value, after: &Value) -> Map<String, Value> {
    let keys = [before, after].into_iter().filter_map(Value::as_object);
    let change = |key: &String| {
        let (old, new) = (&before[key], &after[key]);
        let is_emptied = new.is_null() && SHARED_MAPS.contains(&key.as_str());
        let change = if old.is_object() && (new.is_object() || is_emptied) {
            Value::Object(Some(between(old, new)).filter(|inner| !inner.is_empty())?)
        } else {
            (old != new).then(|| new.clone())?
        };
        Some((key.clone(), change))
    };
    let keys = std::collections::BTreeSet::from_iter(keys.flat_map(Map::keys));
    keys.into_iter().filter_map(change).collect()
}

/// Whether the lists that `patch` replaces whole are in `live` as they were `seen`.
pub(crate) fn lists_hold(patch: &Value, seen: &Value, live: &Value) -> bool {
    match patch {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, inner)| lists_hold(inner, &seen[key], &live[key])),
        _ => seen == live || !(seen.is_array() || live.is_array()),
    }
}
