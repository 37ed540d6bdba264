//! The kinds that a cluster serves, from aggregated discovery: two requests, which a broken
//! aggregated API cannot delay.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use serde_json::{Value, json};

use super::{ApiError, Cluster, parse};
use crate::object::{Key, list, split_api_version, text};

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
        Self::new(
            "v1",
            "PersistentVolumeClaim",
            "persistentvolumeclaims",
            true,
        )
    }

    pub fn secrets() -> Self {
        Self::new("v1", "Secret", "secrets", true)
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
}

/// A name stays one segment of a path, whatever is in it.
fn segment(name: &str) -> String {
    let encoded: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    encoded.replace('+', "%20")
}

/// The served kinds at one moment.
#[derive(Debug, Clone)]
pub struct Discovery {
    pub(super) asked: Instant,
    /// The items of `/api` and `/apis`.
    groups: Vec<Value>,
    /// By group and kind, the preferred version first.
    kinds: HashMap<(String, String), Vec<Resource>>,
    api_versions: BTreeSet<String>,
    /// Groups with a version whose server does not answer.
    stale: BTreeSet<String>,
}

impl Discovery {
    pub const MEDIA_TYPE: &str =
        "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

    pub(super) async fn fetch(cluster: &Cluster) -> Result<Self, ApiError> {
        let asked = Instant::now();
        let read = |path| cluster.read(path, Self::MEDIA_TYPE);
        let mut groups = Vec::new();
        for body in <[_; 2]>::from(tokio::try_join!(read("/api"), read("/apis"))?) {
            let Some(Value::Array(items)) =
                parse::<Value>(&body)?.get_mut("items").map(Value::take)
            else {
                let cause = "it has no aggregated discovery; Kubernetes 1.30 or later is needed";
                return Err(ApiError::Unreadable(cause.to_owned()));
            };
            groups.extend(items);
        }
        Ok(Self::of(asked, groups))
    }

    fn of(asked: Instant, groups: Vec<Value>) -> Self {
        let mut kinds: HashMap<_, Vec<_>> = HashMap::new();
        let (mut api_versions, mut stale) = (BTreeSet::new(), BTreeSet::new());
        for item in &groups {
            let group = text(&item["metadata"]["name"]);
            for version in list(&item["versions"]) {
                if version["freshness"] == "Stale" {
                    stale.insert(group.to_owned());
                    continue;
                }
                for served in list(&version["resources"]) {
                    let resource = Resource {
                        group: group.to_owned(),
                        version: text(&version["version"]).to_owned(),
                        kind: text(&served["responseKind"]["kind"]).to_owned(),
                        plural: text(&served["resource"]).to_owned(),
                        namespaced: served["scope"] == "Namespaced",
                    };
                    api_versions.insert(resource.api_version());
                    let key = (resource.group.clone(), resource.kind.clone());
                    kinds.entry(key).or_default().push(resource);
                }
            }
        }
        Self {
            asked,
            groups,
            kinds,
            api_versions,
            stale,
        }
    }

    /// What will be served once these CRDs are applied too.
    pub fn with_crds(&self, crds: impl IntoIterator<Item = Value>) -> Self {
        let mut groups = self.groups.clone();
        for crd in crds {
            let spec = &crd["spec"];
            for version in list(&spec["versions"])
                .iter()
                .filter(|version| version["served"] == true)
            {
                let new_group = json!({"metadata": {"name": spec["group"]}});
                let group = find_or_add(&mut groups, "/metadata/name", new_group);
                let new_version = json!({"version": version["name"], "freshness": "Current"});
                let listed = find_or_add(list_mut(&mut group["versions"]), "/version", new_version);
                let resource = json!({
                    "resource": spec["names"]["plural"],
                    "responseKind": {"group": spec["group"], "version": version["name"], "kind": spec["names"]["kind"]},
                    "scope": spec["scope"],
                    "singularResource": text(&spec["names"]["kind"]).to_lowercase(),
                    "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
                });
                find_or_add(list_mut(&mut listed["resources"]), "/resource", resource);
            }
        }
        Self::of(self.asked, groups)
    }

    /// The answer to `/api` (`core`) or `/apis`, without the groups that do not answer.
    pub fn document(&self, core: bool) -> Value {
        let items = Vec::from_iter(self.groups.iter().filter(|item| {
            let group = text(&item["metadata"]["name"]);
            group.is_empty() == core && !self.stale.contains(group)
        }));
        json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "items": items})
    }

    /// Every served version of a kind, the preferred one first.
    pub fn versions(&self, group: &str, kind: &str) -> &[Resource] {
        let versions = self.kinds.get(&(group.to_owned(), kind.to_owned()));
        versions.map_or(&[], Vec::as_slice)
    }

    pub fn exact(&self, key: &Key, version: &str) -> Option<&Resource> {
        self.versions(&key.group, &key.kind)
            .iter()
            .find(|resource| resource.version == version)
    }

    /// The kind in `version`, or else in another that is served.
    pub fn nearest(&self, key: &Key, version: &str) -> Option<&Resource> {
        self.exact(key, version)
            .or(self.versions(&key.group, &key.kind).first())
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.kinds.values().flatten()
    }

    pub fn api_versions(&self) -> &BTreeSet<String> {
        &self.api_versions
    }

    /// Whether the group is registered, but its server does not answer.
    pub fn is_stale(&self, group: &str) -> bool {
        self.stale.contains(group)
    }
}

fn list_mut(value: &mut Value) -> &mut Vec<Value> {
    if !value.is_array() {
        *value = json!([]);
    }
    value.as_array_mut().expect("it was just made a list")
}

fn find_or_add<'a>(items: &'a mut Vec<Value>, identity: &str, item: Value) -> &'a mut Value {
    let found = items
        .iter()
        .position(|old| old.pointer(identity) == item.pointer(identity));
    let at = found.unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    });
    &mut items[at]
}

#[cfg(test)]
impl Discovery {
    /// ConfigMaps, Secrets, Namespaces and CRDs.
    pub fn small() -> Self {
        let resource = |kind: &str, scope| json!({"resource": format!("{}s", kind.to_lowercase()), "responseKind": {"kind": kind}, "scope": scope});
        let core = [
            resource("ConfigMap", "Namespaced"),
            resource("Secret", "Namespaced"),
            resource("Namespace", "Cluster"),
        ];
        let crds = [resource("CustomResourceDefinition", "Cluster")];
        let groups = vec![
            json!({"metadata": {}, "versions": [{"version": "v1", "resources": core}]}),
            json!({"metadata": {"name": "apiextensions.k8s.io"}, "versions": [{"version": "v1", "resources": crds}]}),
        ];
        Self::of(Instant::now(), groups)
    }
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

    #[test]
    fn a_coming_crd_is_served_in_its_served_versions() {
        let discovery = Discovery::small().with_crds([json!({"spec": {
            "group": "a.io", "scope": "Cluster", "names": {"kind": "Box", "plural": "boxes"},
            "versions": [{"name": "v1", "served": true}, {"name": "v0", "served": false}],
        }})]);
        assert_eq!(
            discovery.versions("a.io", "Box"),
            [Resource::new("a.io/v1", "Box", "boxes", false)]
        );
    }
}
