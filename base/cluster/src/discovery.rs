//! The kinds that a cluster serves, from aggregated discovery: two requests, which a broken
//! aggregated API cannot delay.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use serde_json::{Value, json};
use wording::message;

use crate::object::{Key, list, text};
use crate::{ApiError, Resource};

/// A kind in its preferred version, with what else a command line needs to know of it.
pub struct Served<'a> {
    pub resource: &'a Resource,
    pub short_names: Vec<&'a str>,
    /// Whether its objects are stored, unlike requests such as a TokenReview.
    pub is_listed: bool,
}

/// The served kinds at one moment.
#[derive(Debug, Clone)]
pub struct Discovery {
    pub(crate) asked: Instant,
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

    /// From the answers to `/api` and `/apis`.
    pub(crate) fn read(asked: Instant, answers: [Value; 2]) -> Result<Self, ApiError> {
        let mut groups = Vec::new();
        for mut answer in answers {
            let Some(Value::Array(items)) = answer.get_mut("items").map(Value::take) else {
                return Err(ApiError::Unreadable(message!("api-too-old")));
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
            let versions = list(&crd["spec"]["versions"]).iter();
            for version in versions.filter(|version| version["served"] == true) {
                add(
                    &mut groups,
                    &Resource::defined_by(&crd, text(&version["name"])),
                );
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

    /// Drops a key's namespace if its kind has turned out to have none.
    pub fn correct_scope(&self, key: &mut Key) {
        if self.nearest(key, "").is_some_and(|kind| !kind.namespaced) {
            key.namespace.clear();
        }
    }

    /// The kind of an API version that has this name or plural.
    pub fn find(&self, api_version: &str, name: &str) -> Option<&Resource> {
        self.resources().find(|resource| {
            (resource.kind == name || resource.plural == name)
                && resource.api_version() == api_version
        })
    }

    /// Each kind once, in the server's order.
    pub fn served(&self) -> impl Iterator<Item = Served<'_>> {
        let versions = self.groups.iter().flat_map(|item| {
            let group = text(&item["metadata"]["name"]);
            list(&item["versions"])
                .iter()
                .map(move |version| (group, version))
        });
        versions.flat_map(move |(group, version)| {
            list(&version["resources"]).iter().filter_map(move |entry| {
                let preferred = self
                    .versions(group, text(&entry["responseKind"]["kind"]))
                    .first();
                Some(Served {
                    resource: preferred.filter(|own| version["version"] == own.version)?,
                    short_names: list(&entry["shortNames"]).iter().map(text).collect(),
                    is_listed: list(&entry["verbs"]).iter().any(|verb| verb == "list"),
                })
            })
        })
    }

    pub fn api_versions(&self) -> &BTreeSet<String> {
        &self.api_versions
    }

    /// Whether the group is registered, but its server does not answer.
    pub fn is_stale(&self, group: &str) -> bool {
        self.stale.contains(group)
    }
}

impl FromIterator<Resource> for Discovery {
    fn from_iter<I: IntoIterator<Item = Resource>>(resources: I) -> Self {
        let mut groups = Vec::new();
        for resource in resources {
            add(&mut groups, &resource);
        }
        Self::of(Instant::now(), groups)
    }
}

fn add(groups: &mut Vec<Value>, resource: &Resource) {
    let new_group = json!({"metadata": {"name": resource.group}});
    let group = find_or_add(groups, "/metadata/name", new_group);
    let new_version = json!({"version": resource.version, "freshness": "Current"});
    let version = find_or_add(list_mut(&mut group["versions"]), "/version", new_version);
    let entry = json!({
        "resource": resource.plural,
        "responseKind": {"group": resource.group, "version": resource.version, "kind": resource.kind},
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": resource.kind.to_lowercase(),
        "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
    });
    find_or_add(list_mut(&mut version["resources"]), "/resource", entry);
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
mod tests {
    use super::*;

    #[test]
    fn a_coming_crd_is_served_in_its_served_versions() {
        let discovery = Discovery::from_iter([Resource::crds()]).with_crds([json!({"spec": {
            "group": "a.io", "scope": "Cluster", "names": {"kind": "Box", "plural": "boxes"},
            "versions": [{"name": "v1", "served": true}, {"name": "v0", "served": false}],
        }})]);
        assert_eq!(
            discovery.versions("a.io", "Box"),
            [Resource::new("a.io/v1", "Box", "boxes", false)]
        );
    }
}
