//! Kinds and their paths in the API.

use serde_json::Value;

use crate::object::{Key, split_api_version, text};

/// Where the objects of one kind and version live.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let (group, version) = split_api_version(api_version);
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            namespaced,
        }
    }

    pub fn claims() -> Self {
        let kind = "PersistentVolumeClaim";
        Self::new("v1", kind, "persistentvolumeclaims", true)
    }

    pub fn config_maps() -> Self {
        Self::new("v1", "ConfigMap", "configmaps", true)
    }

    pub fn secrets() -> Self {
        Self::new("v1", "Secret", "secrets", true)
    }

    pub fn pods() -> Self {
        Self::new("v1", "Pod", "pods", true)
    }

    pub fn events() -> Self {
        Self::new("v1", "Event", "events", true)
    }

    pub fn namespaces() -> Self {
        Self::new("v1", "Namespace", "namespaces", false)
    }

    pub fn crds() -> Self {
        let kind = "CustomResourceDefinition";
        Self::new(
            "apiextensions.k8s.io/v1",
            kind,
            "customresourcedefinitions",
            false,
        )
    }

    /// The kind of a CustomResourceDefinition, in one of its versions.
    pub fn defined_by(crd: &Value, version: &str) -> Self {
        let spec = &crd["spec"];
        Self {
            group: text(&spec["group"]).to_owned(),
            version: version.to_owned(),
            kind: text(&spec["names"]["kind"]).to_owned(),
            plural: text(&spec["names"]["plural"]).to_owned(),
            namespaced: spec["scope"] == "Namespaced",
        }
    }

    /// The name of the CustomResourceDefinition that would define it.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// An empty namespace means all of them.
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let (api_version, plural) = (self.api_version(), &self.plural);
        if self.namespaced && !namespace.is_empty() {
            format!(
                "/{root}/{api_version}/namespaces/{}/{plural}",
                segment(namespace)
            )
        } else {
            format!("/{root}/{api_version}/{plural}")
        }
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), segment(name))
    }

    pub fn path_of(&self, key: &Key) -> String {
        self.path(&key.namespace, &key.name)
    }

    pub fn path_of_json(&self, object: &Value) -> String {
        let metadata = &object["metadata"];
        self.path(text(&metadata["namespace"]), text(&metadata["name"]))
    }
}

/// A name stays one segment of a path, whatever is in it.
pub fn segment(name: &str) -> String {
    let encoded: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    encoded.replace('+', "%20")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_segment() {
        let path = Resource::secrets().path("a/b", "../x?watch=1 z");
        assert_eq!(
            path,
            "/api/v1/namespaces/a%2Fb/secrets/..%2Fx%3Fwatch%3D1%20z"
        );
    }
}
