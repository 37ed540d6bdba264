//! What a Package lays over its charts: values, patches, and fields that are left to others.

use cluster::Resource;
use cluster::object::Key;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{SYSTEM_NAMESPACE, is_default};

/// A Package's settings for one component.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ComponentOverride {
    /// `false` leaves the component out.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// Values for its chart, above all others.
    #[serde(skip_serializing_if = "is_default")]
    pub values: Option<Map<String, Value>>,
    /// Another name for its release.
    #[serde(skip_serializing_if = "is_default")]
    pub release_name: String,
    /// Another namespace for its release.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Values that lie under `values`, lowest first.
    #[serde(skip_serializing_if = "is_default")]
    pub values_from: Vec<ValuesReference>,
    /// Changes to the rendered objects, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub patches: Vec<Patch>,
}

/// Values in a Secret or a ConfigMap.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValuesReference {
    /// The object's kind.
    pub kind: ValuesKind,
    /// Its name.
    pub name: String,
    /// The key that holds the values; empty means `values.yaml`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values_key: String,
    /// Its namespace; empty means the system namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// If given, the key holds one string, which goes to this place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_path: String,
    /// Whether the object or the key may be absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

impl ValuesReference {
    pub(crate) const DEFAULT_KEY: &str = "values.yaml";

    /// How the names of the Secrets that an adoption makes begin. They never change.
    pub(crate) const ADOPTED: &str = "adopted.";

    pub(crate) fn secret(name: String) -> Self {
        Self {
            kind: ValuesKind::Secret,
            name,
            values_key: String::new(),
            namespace: String::new(),
            target_path: String::new(),
            optional: false,
        }
    }

    pub(crate) fn resource(&self) -> Resource {
        match self.kind {
            ValuesKind::Secret => Resource::secrets(),
            ValuesKind::ConfigMap => Resource::config_maps(),
        }
    }

    pub(crate) fn object(&self) -> Key {
        let namespace = or(&self.namespace, SYSTEM_NAMESPACE);
        Key::new("", &self.resource().kind, namespace, &self.name)
    }

    pub(crate) fn key(&self) -> &str {
        or(&self.values_key, Self::DEFAULT_KEY)
    }
}

fn or<'a>(given: &'a str, usual: &'a str) -> &'a str {
    if given.is_empty() { usual } else { given }
}

/// The kinds that values are read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValuesKind {
    /// A Secret.
    Secret,
    /// A ConfigMap.
    ConfigMap,
}

/// Picks rendered objects. An empty field fits any.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// Their API group.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    /// Their kind.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    /// Their namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Their name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

impl Target {
    pub(crate) fn picks(&self, key: &Key) -> bool {
        let wanted = [&self.group, &self.kind, &self.namespace, &self.name];
        let actual = [&key.group, &key.kind, &key.namespace, &key.name];
        (wanted.into_iter().zip(actual))
            .all(|(wanted, actual)| wanted.is_empty() || wanted == actual)
    }
}

/// A patch as Kustomize writes one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// If absent, the object that the patch itself names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<Target>,
    /// YAML: a list of JSON Patch operations, or a part of an object to merge.
    pub patch: String,
}

/// Fields whose changes by others are not drift.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IgnoreRule {
    /// Whose fields they are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Target,
    /// JSON pointers, each of which also covers all that is under it. A step `*` fits any.
    pub paths: Vec<String>,
}

impl IgnoreRule {
    pub(crate) fn covers(&self, steps: &[String]) -> bool {
        self.paths.iter().any(|path| {
            let mut steps = steps.iter();
            path.split('/').skip(1).all(|wanted| {
                let wanted = wanted.replace("~1", "/").replace("~0", "~");
                steps
                    .next()
                    .is_some_and(|step| wanted == "*" || wanted == *step)
            })
        })
    }
}
