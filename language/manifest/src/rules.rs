//! What happens to keys and texts in each place of an object. Both directions follow these rules.

use serde_json::{Map, Value};

use crate::dictionary::{Kind, group};
use crate::names::Spelling;
use crate::schema::{self, Shape};

/// How much of an object is translated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Fields, and the names in their values.
    FieldsAndNames,
    /// Fields only: the names in a CustomResourceDefinition are a schema's, and may be Russian.
    Fields,
    /// A custom resource's own fields are its author's words.
    Nothing,
}

impl Depth {
    pub fn of(api_version: &str, kind: &str) -> Self {
        match schema::is_standard(api_version) {
            true if kind == "CustomResourceDefinition" => Self::Fields,
            true => Self::FieldsAndNames,
            false => Self::Nothing,
        }
    }
}

/// The resources that have Russian names.
pub(crate) const RESOURCES: [&str; 3] = ["cpu", "memory", "storage"];

/// What the keys of a map are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keys {
    Labels,
    Annotations,
    Resources,
    Spelled(Spelling),
    Untouched,
}

impl Keys {
    pub fn of(field: &str, values: &Shape, depth: Depth) -> Self {
        match field {
            _ if depth != Depth::FieldsAndNames => Self::Untouched,
            "labels" | "matchLabels" | "nodeSelector" | "selector" => Self::Labels,
            "annotations" => Self::Annotations,
            "data" | "stringData" | "binaryData" => Self::Spelled(Spelling::DataKey),
            "parameters" => Self::Spelled(Spelling::FreeKey),
            _ if *values == Shape::Quantity => Self::Resources,
            _ => Self::Untouched,
        }
    }
}

/// How the text of a record's field is spelled in the API, if it is a name. `siblings` holds at
/// least the record's fields that sort before this one.
pub(crate) fn spelling(
    record: &str,
    field: &str,
    siblings: &Map<String, Value>,
    depth: Depth,
) -> Option<Spelling> {
    match (record.rsplit('.').next().unwrap_or(record), field) {
        _ if depth != Depth::FieldsAndNames => None,
        ("Subject", "name")
            if siblings
                .get("kind")
                .is_none_or(|kind| kind != "ServiceAccount") =>
        {
            None
        }
        ("HTTPHeader" | "PodDNSConfigOption" | "UserSubject" | "GroupSubject", _) => None,
        ("ConfigMapKeySelector" | "SecretKeySelector" | "KeyToPath", "key") => {
            Some(Spelling::DataKey)
        }
        ("LabelSelectorRequirement" | "NodeSelectorRequirement", "key") => Some(Spelling::FreeKey),
        ("LabelSelectorRequirement", "values") => Some(Spelling::LabelValue),
        ("ObjectFieldSelector", "fieldPath") => Some(Spelling::FieldPath),
        ("HTTPGetAction" | "TCPSocketAction" | "NetworkPolicyPort", "port")
        | ("ContainerPort", "name")
        | (_, "targetPort") => Some(Spelling::Port),
        ("Toleration" | "Taint", "key")
        | (_, "topologyKey" | "matchLabelKeys" | "mismatchLabelKeys") => Some(Spelling::FreeKey),
        ("Toleration" | "Taint", "value")
        | ("PodSpec", "hostname" | "subdomain" | "serviceAccount")
        | ("NodeSelectorRequirement", "values")
        | ("ContainerResourceMetricSource", "container")
        | (_, "resourceNames" | "namespaces") => Some(Spelling::Inner),
        ("PodDNSConfig", "searches")
        | ("NFSVolumeSource", "server")
        | (_, "host" | "hosts" | "hostnames" | "externalName" | "apiGroup" | "apiGroups") => {
            Some(Spelling::Domain)
        }
        (record, "apiVersion") if record.ends_with("Reference") => Some(Spelling::ApiVersion),
        (record, "name") if record.starts_with("ConfigMap") || record.starts_with("Secret") => {
            Some(Spelling::Object)
        }
        ("LocalObjectReference" | "IngressServiceBackend" | "Subject", "name")
        | (_, "secretName" | "claimName" | "serviceName" | "serviceAccountName")
        | ("Subject", "namespace") => Some(Spelling::Object),
        _ => (matches!(field, "name" | "namespace") || field.ends_with("Name"))
            .then_some(Spelling::Inner),
    }
}

/// A mount's `subPath` in a ConfigMap or a Secret is one of its keys, and is spelled as they are.
pub(crate) fn respell_mounted_keys(pod: &mut Map<String, Value>) {
    let has_keys = |volume: &&Value| {
        [&volume["configMap"], &volume["secret"]]
            .iter()
            .any(|source| source.is_object() && source["items"].is_null())
    };
    let volumes = pod.get("volumes").and_then(Value::as_array);
    let keyed = volumes.into_iter().flatten().filter(has_keys);
    let keyed = Vec::from_iter(keyed.map(|volume| volume["name"].clone()));
    let mounts = (pod.values_mut().filter_map(Value::as_array_mut).flatten())
        .filter_map(|container| container.get_mut("volumeMounts")?.as_array_mut())
        .flatten();
    for mount in mounts.filter(|mount| keyed.contains(&mount["name"])) {
        if let Some(Value::String(key)) = mount.get_mut("subPath")
            && !key.is_ascii()
        {
            *key = Spelling::DataKey.apply(key);
        }
    }
}

/// `$(ПОРТ)` in a container's command or variables follows that variable to its Latin name.
pub(crate) fn respell_variable(container: &mut Map<String, Value>, written: &str) {
    let [from, to] = [written, &Spelling::Inner.apply(written)].map(|name| format!("$({name})"));
    for (field, list) in container {
        for item in list.as_array_mut().into_iter().flatten() {
            let text = match field.as_str() {
                "command" | "args" => Some(item),
                "env" => item.get_mut("value"),
                "volumeMounts" => item.get_mut("subPathExpr"),
                _ => None,
            };
            if let Some(Value::String(text)) = text {
                *text = text.replace(&from, &to);
            }
        }
    }
}

/// A role's rule grants nothing on a kind unless it names the kind's group. One that names no
/// group gets those of `kinds`; otherwise this gives the first kind that its groups leave out.
pub(crate) fn complete_groups<'k>(
    rule: &mut Map<String, Value>,
    kinds: &[Kind<'k>],
) -> Option<Kind<'k>> {
    let mut needed = Vec::from_iter(kinds.iter().map(|kind| group(kind.api_version)));
    needed.sort_unstable();
    needed.dedup();
    if needed.is_empty() {
        return None;
    }
    let named = rule
        .entry("apiGroups")
        .or_insert(needed.into())
        .as_array()?;
    let is_left_out = |kind: &Kind<'_>| {
        !named
            .iter()
            .any(|name| name == "*" || name == group(kind.api_version))
    };
    kinds.iter().copied().find(is_left_out)
}
