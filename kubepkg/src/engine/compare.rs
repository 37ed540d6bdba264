//! The fields in which two states of an object differ.

use cluster::Live;
use cluster::object::Key;
use serde_json::{Value, json};

use crate::change_set::FieldChange;

/// What the server writes by itself is left out.
pub(crate) fn changes(key: &Key, before: &Live, after: &Live) -> Vec<FieldChange> {
    let content = |object: &Live| {
        let mut content = object.data.as_object().cloned().unwrap_or_default();
        content.remove("status");
        let (labels, annotations) = (
            object.metadata.labels.clone(),
            object.metadata.annotations.clone(),
        );
        let metadata = json!({"labels": labels.unwrap_or_default(), "annotations": annotations.unwrap_or_default()});
        content.insert("metadata".to_owned(), metadata);
        Value::Object(content)
    };
    let mut found = Vec::new();
    walk(
        String::new(),
        Some(&content(before)),
        Some(&content(after)),
        &mut found,
    );
    // kubectl keeps a copy of a Secret's data in an annotation.
    let secret =
        |change: &&mut FieldChange| key.is_secret() && !change.path.starts_with("metadata.labels");
    for change in found.iter_mut().filter(secret) {
        for value in change.before.iter_mut().chain(&mut change.after) {
            *value = json!("***");
        }
    }
    found
}

fn walk(path: String, before: Option<&Value>, after: Option<&Value>, found: &mut Vec<FieldChange>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            let names = std::collections::BTreeSet::from_iter(before.keys().chain(after.keys()));
            for name in names {
                let path = if path.is_empty() {
                    name.clone()
                } else {
                    format!("{path}.{name}")
                };
                walk(path, before.get(name), after.get(name), found);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            for at in 0..before.len().max(after.len()) {
                walk(
                    format!("{path}[{at}]"),
                    before.get(at),
                    after.get(at),
                    found,
                );
            }
        }
        _ => found.push(FieldChange {
            path,
            before: before.cloned(),
            after: after.cloned(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_shows_which_keys_change_and_never_to_what() {
        let secret = |version: &str, data: Value| {
            serde_json::from_value(json!({"metadata": {"resourceVersion": version}, "data": data}))
                .unwrap()
        };
        let before = secret("1", json!({"same": "c2FtZQ==", "key": "b2xk"}));
        let after = secret(
            "2",
            json!({"same": "c2FtZQ==", "key": "bmV3", "more": "eA=="}),
        );
        assert_eq!(
            json!(changes(&Key::new("", "Secret", "n", "s"), &before, &after)),
            json!([
                {"path": "data.key", "before": "***", "after": "***"},
                {"path": "data.more", "before": null, "after": "***"},
            ])
        );
    }
}
