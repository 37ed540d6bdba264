//! One field of an object, named as its managed fields name it.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The steps to a field: `f:NAME` into a map, `k:{…}` to a list's item with these keys, and `v:…`
/// to a set's member.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field(Vec<String>);

/// Stands for a node itself, beside its children.
const ITSELF: &str = ".";

impl Field {
    /// The fields of the set `all` that the set `some` lacks. A list's item is given whole if the
    /// item itself is lacking.
    pub fn difference(all: &Value, some: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        for (step, inner) in all.as_object().into_iter().flatten() {
            let leaf = inner.as_object().is_none_or(Map::is_empty);
            let item = step.starts_with("k:") && inner.get(ITSELF).is_some();
            match some.get(step) {
                _ if step == ITSELF => {}
                None if leaf || item => found.push(Self(vec![step.clone()])),
                _ => found.extend(
                    (Self::difference(inner, &some[step]).into_iter())
                        .map(|Self(rest)| Self([vec![step.clone()], rest].concat())),
                ),
            }
        }
        found
    }

    pub fn is_in(&self, entry: &ManagedFieldsEntry) -> bool {
        let set = entry.fields_v1.as_ref().map(|fields| &fields.0);
        set.and_then(|set| self.0.iter().try_fold(set, |set, step| set.get(step)))
            .is_some()
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(object, |value, step| match step.strip_prefix("f:") {
                Some(name) => value.get(name),
                None => value.get(position(value, step)?),
            })
    }

    /// The names and indexes that lead to it, if the object has it.
    pub fn steps_in(&self, mut value: &Value) -> Option<Vec<String>> {
        let descend = |step: &String| {
            let (name, inner) = match step.strip_prefix("f:") {
                Some(name) => (name.to_owned(), value.get(name)?),
                None => position(value, step).map(|at| (at.to_string(), &value[at]))?,
            };
            value = inner;
            Some(name)
        };
        self.0.iter().map(descend).collect()
    }

    pub fn remove(&self, object: &mut Value) -> Option<Value> {
        let (last, path) = self.0.split_last()?;
        let parent = path
            .iter()
            .try_fold(object, |value, step| match step.strip_prefix("f:") {
                Some(name) => value.get_mut(name),
                None => position(value, step).and_then(|at| value.get_mut(at)),
            })?;
        match last.strip_prefix("f:") {
            Some(name) => parent.as_object_mut()?.remove(name),
            None => position(parent, last).and_then(|at| Some(parent.as_array_mut()?.remove(at))),
        }
    }
}

/// A manifest may leave out a key that has a default, as a port does its protocol.
fn position(list: &Value, step: &str) -> Option<usize> {
    let (sort, json) = step.split_once(':')?;
    let wanted: Value = serde_json::from_str(json).ok()?;
    let has_keys = |item: &Value| {
        let mut keys = wanted.as_object().into_iter().flatten();
        keys.all(|(key, value)| item.get(key).is_none_or(|own| own == value))
    };
    let mut items = list.as_array()?.iter();
    items.position(|item| match sort {
        "k" => has_keys(item),
        _ => *item == wanted,
    })
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|step| match step.split_once(':').unwrap_or_default() {
                ("f", name) => write!(f, ".{name}"),
                (_, keys) => write!(f, "[{}]", keys.trim_matches(['{', '}']).replace('"', "")),
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lost_fields_are_found_in_maps_and_lists() {
        let (web, dns) = (
            r#"k:{"port":80,"protocol":"TCP"}"#,
            r#"k:{"port":53,"protocol":"TCP"}"#,
        );
        let port = json!({".": {}, "f:name": {}});
        let all = json!({"f:data": {"f:tls.crt": {}}, "f:ports": {dns: port, web: port}});
        let lost = Field::difference(&all, &json!({"f:ports": {web: {".": {}}}}));
        assert_eq!(
            Vec::from_iter(lost.iter().map(Field::to_string)),
            [
                ".data.tls.crt",
                ".ports[port:53,protocol:TCP]",
                ".ports[port:80,protocol:TCP].name"
            ]
        );
        let mut object = json!({"data": {"tls.crt": ""}, "ports": [{"port": 53, "name": "dns"}, {"port": 80, "name": "web"}]});
        assert_eq!(lost[2].get(&object), Some(&json!("web")));
        lost.iter()
            .for_each(|field| drop(field.remove(&mut object)));
        assert_eq!(object, json!({"data": {}, "ports": [{"port": 80}]}));
    }
}
