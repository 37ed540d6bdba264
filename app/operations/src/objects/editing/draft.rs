//! An object while a person edits it.

use cluster::object::text;
use manifest::{AUTHOR, DELETION_MARK, api_key, api_name_of};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use wording::message;

use super::refusal::Refusal;

/// Stands for a value of a Secret.
pub const MASK: &str = "***";

/// The annotation that has an object's name as it was written.
pub fn title_key() -> String {
    api_key("оркестратор.бух/наименование")
}

/// The annotation that gets a change past the production calendar.
pub fn memo_key() -> String {
    api_key("оркестратор.бух/служебная-записка")
}

/// It holds no stored value of a Secret, so it may be given to a page.
#[derive(Serialize, Deserialize)]
pub struct Draft {
    /// In the API's form. A null is a field that is shown and left empty.
    pub edited: Value,
    pub(super) origin: Option<Origin>,
}

/// The stored object, as it was when the editing began.
#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    pub object: Value,
    pub version: String,
    /// The JSON pointers of its lists that hold a null, which a draft cannot carry.
    #[serde(default)]
    lossy_lists: Vec<String>,
}

/// The metadata that a draft has.
const SHOWN_METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];

/// All of an object that a person can set, but for its annotations, which controllers set too.
fn content(live: &Value) -> Value {
    let mut fields = live.as_object().cloned().unwrap_or_default();
    fields.remove("status");
    let metadata = ["name", "namespace", "labels"].map(|key| (key, live["metadata"][key].clone()));
    fields.insert("metadata".to_owned(), Value::from_iter(metadata));
    without_nulls(fields.into())
}

pub(super) fn version_of(live: &Value) -> String {
    hex::encode(Sha256::digest(
        json!([live["metadata"]["uid"], content(live)]).to_string(),
    ))
}

fn is_secret(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

impl Draft {
    pub(super) fn new(edited: Value) -> Self {
        let origin = None;
        Self { edited, origin }
    }

    pub fn of(live: &Value) -> Self {
        let (mut object, version) = (content(live), version_of(live));
        let mut annotations = live["metadata"]["annotations"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        if is_secret(live) {
            // Other tools keep copies of the data in theirs.
            annotations.retain(|key, _| key.starts_with(cluster::OPERATOR_GROUP));
            let keys = live["data"].as_object().into_iter().flat_map(Map::keys);
            object["stringData"] = Value::from_iter(keys.map(|key| (key.as_str(), MASK)));
            object["data"] = Value::Null;
        }
        object["metadata"]["annotations"] = annotations.into();
        let object = without_nulls(object);
        Self {
            edited: object.clone(),
            origin: Some(Origin {
                object,
                version,
                lossy_lists: lossy_lists(live, ""),
            }),
        }
    }

    /// The same content as a new object, without what belongs to the stored one alone.
    pub(super) fn renewed(mut self) -> Self {
        let own = [
            title_key(),
            memo_key(),
            DELETION_MARK.to_owned(),
            AUTHOR.to_owned(),
        ];
        let annotations = Value::from_iter(own.map(|key| (key, Value::Null)));
        json_patch::merge(
            &mut self.edited,
            &json!({"metadata": {"name": null, "annotations": annotations}}),
        );
        Self::new(self.edited)
    }

    /// What tells whether somebody has changed the stored object. Nothing for a new one.
    pub fn version(&self) -> Option<&str> {
        Some(&self.origin.as_ref()?.version)
    }

    pub fn is_secret(&self) -> bool {
        is_secret(&self.edited)
    }

    /// Names a new object in any script.
    pub fn set_name(&mut self, name: &str) {
        let (name, api_version) = (bsl::compose(name.trim()), text(&self.edited["apiVersion"]));
        let latin = (!name.is_empty()).then(|| api_name_of(api_version, &name));
        let title = latin
            .as_ref()
            .is_some_and(|latin| *latin != name)
            .then_some(&*name);
        let patch = json!({"metadata": {"name": latin, "annotations": {title_key(): title}}});
        json_patch::merge(&mut self.edited, &patch);
    }

    pub(super) fn finished(&self) -> Value {
        without_nulls(self.edited.clone())
    }

    /// A new object whole, or a merge patch for a stored one.
    pub(super) fn changes(&self) -> Result<Value, Refusal> {
        let object = self.finished();
        if object["metadata"]["name"].is_null() {
            return Err(Refusal::of_field("metadata.name", message!("edit-no-name")));
        }
        let mut changes = match &self.origin {
            Some(origin) => difference(&origin.object, &object),
            None => object.clone(),
        };
        if let Some(origin) = &self.origin {
            // A patch replaces a list whole, with what the draft has never seen of it.
            let metadata = changes["metadata"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys);
            let hidden = metadata.filter(|key| !SHOWN_METADATA.contains(&key.as_str()));
            let lossy = (origin.lossy_lists.iter())
                .filter(|at| changes.pointer(at).is_some_and(Value::is_array));
            if let Some(field) = hidden.chain(lossy).next() {
                return Err(Refusal::of_field("", message!("edit-not-whole", field)));
            }
        }
        if self.is_secret() {
            let typed = object["stringData"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            let has_mask = |key: &&String| {
                let value = text(&changes["stringData"][key]).trim();
                value.starts_with(MASK) || value.ends_with(MASK)
            };
            if let Some(key) = typed.keys().find(has_mask) {
                return Err(Refusal::of_field(
                    "stringData",
                    message!("edit-masked", key),
                ));
            }
            let stored = self
                .origin
                .iter()
                .flat_map(|it| it.object["stringData"].as_object());
            for key in stored
                .flat_map(Map::keys)
                .filter(|key| !typed.contains_key(*key))
            {
                if object["data"][key].is_null() {
                    changes["data"][key] = Value::Null;
                }
            }
        }
        Ok(changes)
    }
}

fn lossy_lists(value: &Value, at: &str) -> Vec<String> {
    fn has_null(value: &Value) -> bool {
        match value {
            // Kubernetes writes this one in every template.
            Value::Object(fields) => {
                (fields.iter()).any(|(key, it)| key != "creationTimestamp" && has_null(it))
            }
            Value::Array(items) => items.iter().any(has_null),
            scalar => scalar.is_null(),
        }
    }
    let inside = |(key, field): (&String, &Value)| {
        lossy_lists(
            field,
            &format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")),
        )
    };
    match value {
        Value::Object(fields) => fields.iter().flat_map(inside).collect(),
        Value::Array(_) if has_null(value) => vec![at.to_owned()],
        _ => Vec::new(),
    }
}

/// Also drops a map's row that was added and left empty.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(mut fields) => {
            fields.retain(|key, value| !(value.is_null() || key.is_empty() && value == ""));
            Value::from_iter(
                fields
                    .into_iter()
                    .map(|(key, value)| (key, without_nulls(value))),
            )
        }
        Value::Array(items) => Value::from_iter(
            items
                .into_iter()
                .filter(|it| !it.is_null())
                .map(without_nulls),
        ),
        scalar => scalar,
    }
}

/// The merge patch that makes `after` of `before`. An annotation that was not shown stays.
pub(super) fn difference(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return after.clone();
    };
    let gone = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| match key.as_str() {
            "annotations" => (key.as_str(), difference(&old[key], &json!({}))),
            key => (key, Value::Null),
        });
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key.as_str(), difference(&before[key], value)));
    Value::from_iter(gone.chain(changed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret() -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": "a", "uid": "1", "annotations": {"kapp.k14s.io/original": "c2VjcmV0"}},
            "data": {"kept": "c2VjcmV0", "changed": "c2VjcmV0", "dropped": "c2VjcmV0"},
        })
    }

    #[test]
    fn a_secret_is_edited_without_its_values() {
        let mut draft = Draft::of(&secret());
        assert!(!json!(draft).to_string().contains("c2VjcmV0"));
        draft.edited["stringData"] = json!({"kept": MASK, "changed": "new", "": ""});
        let patch =
            json!({"data": {"dropped": null}, "stringData": {"changed": "new", "dropped": null}});
        assert_eq!(draft.changes().ok(), Some(patch));

        for mistake in [json!({"renamed": MASK}), json!({"kept": "***\nmore"})] {
            draft.edited["stringData"] = mistake;
            assert!(draft.changes().is_err());
        }
        let mut copy = Draft::of(&secret()).renewed();
        copy.set_name("Копия");
        assert!(copy.changes().is_err());
    }

    #[test]
    fn a_list_that_the_draft_has_not_whole_is_not_replaced() {
        let live = json!({
            "metadata": {"name": "a", "finalizers": ["theirs"]},
            "spec": {"a/b": [{"off": null}], "plain": [1], "text": "old"},
        });
        let is_sent = |change| {
            let mut draft = Draft::of(&live);
            json_patch::merge(&mut draft.edited, &change);
            draft.changes().is_ok()
        };
        let changes = [
            json!({"metadata": {"finalizers": ["mine"]}}),
            json!({"spec": {"a/b": [{}, 2]}}),
            json!({"spec": {"a/b": null, "plain": [1, 2], "text": "new"}}),
        ];
        assert_eq!(changes.map(is_sent), [false, false, true]);
    }

    #[test]
    fn a_version_changes_with_the_content_and_not_with_what_controllers_write() {
        let after = |change| {
            let mut live = secret();
            json_patch::merge(&mut live, &change);
            version_of(&live)
        };
        let noise = json!({"status": {"a": 1}, "metadata": {"resourceVersion": "2", "annotations": {"a": "b"}}});
        assert_eq!(after(noise), version_of(&secret()));
        for change in [
            json!({"data": {"kept": "eA=="}}),
            json!({"metadata": {"uid": "2"}}),
        ] {
            assert_ne!(after(change), version_of(&secret()));
        }
    }
}
