//! The CustomResourceDefinitions.

use serde_json::{Value, json};

/// The four CRDs under `group`, each served as `v1` and the deprecated `v1beta1` and `v1alpha1`.
pub fn crds(group: &str) -> Vec<Value> {
    section("kinds", group)
}

/// Those of Cluster and PackageSet, which only a hub has.
pub(crate) fn hub_crds(group: &str) -> Vec<Value> {
    section("hubKinds", group)
}

fn section(name: &str, group: &str) -> Vec<Value> {
    let file: Value =
        userfiles::yaml::from_str(include_str!("crds.yaml")).expect("a test reads it");
    let kinds = file[name].as_array().into_iter().flatten();
    kinds.map(|kind| crd(group, kind)).collect()
}

fn crd(group: &str, kind: &Value) -> Value {
    let version = |name: &str| {
        let mut version = json!({
            "name": name,
            "served": true,
            "storage": name == "v1",
            "subresources": {"status": {}},
            "additionalPrinterColumns": kind["columns"],
            "schema": {"openAPIV3Schema": {
                "type": "object",
                "description": kind["description"],
                "properties": {
                    "apiVersion": {"type": "string"},
                    "kind": {"type": "string"},
                    "metadata": kind.get("metadata").unwrap_or(&json!({"type": "object"})),
                    "spec": kind["spec"],
                    "status": kind["status"],
                },
            }},
        });
        if name != "v1" {
            version["deprecated"] = true.into();
        }
        version
    };
    let plural = kind["names"]["plural"].as_str().unwrap_or_default();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": kind["names"],
            "versions": (["v1", "v1beta1", "v1alpha1"].map(version)),
        },
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_group_is_chosen_and_v1_is_stored() {
        let crds = super::crds("example.org");
        let names = Vec::from_iter(crds.iter().map(|crd| &crd["metadata"]["name"]));
        let plurals = [
            "repositories",
            "packages",
            "packagesources",
            "packagerevisions",
        ];
        assert_eq!(
            names,
            plurals
                .map(|plural| format!("{plural}.example.org"))
                .each_ref()
        );
        assert_eq!(crds[1]["spec"]["versions"][0]["storage"], true);
        assert_eq!(crds[1]["spec"]["versions"][2]["deprecated"], true);
    }
}
