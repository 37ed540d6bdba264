//! Objects by identity, and the order in which their kinds are applied.

use std::fmt;

use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What makes an object the same one, whichever API version it is read in.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

/// Kinds of one stage are applied together, and deleted together in the reverse order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Namespaces,
    Configuration,
    Bindings,
    /// As late as can be: the API server goes on working on a new CRD, and is slow meanwhile.
    Definitions,
    Workloads,
    Admission,
    Custom,
}

impl Key {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    pub fn crd(name: &str) -> Self {
        Self::new("apiextensions.k8s.io", "CustomResourceDefinition", "", name)
    }

    pub fn sort(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    pub fn is_crd(&self) -> bool {
        self.sort() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_namespace(&self) -> bool {
        self.sort() == ("", "Namespace")
    }

    pub fn is_volume(&self) -> bool {
        matches!(
            self.sort(),
            ("", "PersistentVolumeClaim" | "PersistentVolume")
        )
    }

    pub fn is_stateful_set(&self) -> bool {
        self.sort() == ("apps", "StatefulSet")
    }

    pub fn holds_data(&self) -> bool {
        self.is_crd() || self.is_namespace() || self.is_volume() || self.is_stateful_set()
    }

    /// Whether a controller may have given it claims, which would be deleted with it.
    pub fn may_own_data(&self) -> bool {
        self.is_stateful_set() || self.stage() == Stage::Custom
    }

    pub fn is_secret(&self) -> bool {
        self.sort() == ("", "Secret")
    }

    pub fn stage(&self) -> Stage {
        match self.sort() {
            _ if self.is_namespace() => Stage::Namespaces,
            _ if self.is_crd() => Stage::Definitions,
            ("", "Pod" | "ReplicationController") => Stage::Workloads,
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Stage::Bindings,
            ("apps" | "batch" | "autoscaling", _) | ("networking.k8s.io", "Ingress") => {
                Stage::Workloads
            }
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Admission,
            (
                ""
                | "policy"
                | "rbac.authorization.k8s.io"
                | "networking.k8s.io"
                | "storage.k8s.io"
                | "scheduling.k8s.io"
                | "node.k8s.io"
                | "coordination.k8s.io"
                | "discovery.k8s.io"
                | "flowcontrol.apiserver.k8s.io",
                _,
            ) => Stage::Configuration,
            _ => Stage::Custom,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// The group and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The string, or an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The list, or an empty one.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entry of `status.conditions` with this type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    list(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
}

/// Whether the object has this condition with this status.
pub fn has_condition(object: &Value, kind: &str, status: &str) -> bool {
    condition(object, kind).is_some_and(|found| found["status"] == status)
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The resource version as a number, which grows with each write to objects of one kind.
pub fn resource_version(metadata: &ObjectMeta) -> u64 {
    let version = metadata.resource_version.as_deref();
    version.and_then(|text| text.parse().ok()).unwrap_or(0)
}
