//! Components and their settings, on a server whose version has a vendor's suffix.

use harness::{Cluster, Product, Registry, Shop, User, config_map, tool};
use serde_json::{Value, json};

use super::{CRDS, PACKAGES, assert_has, checked, crd, doomed_job, history, job, value};

#[test]
fn components_hooks_and_requirements_follow_their_settings() {
    let printed = User::new()
        .command(tool("kubernetes-server", "kube-apiserver"), &["--version"])
        .ok();
    let numbers = printed
        .trim()
        .trim_start_matches("Kubernetes ")
        .split(['-', '+'])
        .next()
        .unwrap();
    let version = format!("{numbers}-eks-4096722");
    let cluster = Cluster::start_with(&[&format!("--version={version}")]);
    let shop = Shop::on(cluster, env!("CARGO_BIN_EXE_kubepkg"), "kubepkg.dev");
    let _operator = shop.operator("--plain-http --retry-backoff 1h --retry-backoff-max 1h");
    let frozen = |version, fields: &[&str]| {
        Product::new("frozen", version)
            .file("Chart.yaml", chart_yaml("main", ""))
            .file("crds/ice.yaml", crd("Ice", &["v1"], fields).to_string())
            .install("upgradeCRDs", json!("Skip"))
    };
    let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "home"}});
    shop.publish(
        [
            frozen("1.0.0", &["old"]),
            frozen("2.0.0", &["new"]),
            checked("loose", "1.0.0", "good"),
            checked("loose", "2.0.0", "broken").with("rollback", json!({"safe": true})),
            checked("tight", "1.0.0", "good"),
            Product::new("home", "1.0.0").objects([home, config_map("a", "one")]),
            Product::new("home", "2.0.0").objects([config_map("a", "two")]),
            Product::new("batch", "1.0.0").objects([doomed_job("load")]),
            Product::new("batch", "2.0.0").objects([job("load")]),
        ]
        .into_iter()
        .chain(super::hooks::products())
        .chain(super::requirements::products()),
    );
    shop.subscribe();
    components_from_a_tree(&shop, &version);
    skipped_crds(&shop);
    failures_that_stay(&shop);
    an_inhabited_namespace(&shop);
    super::hooks::story(&shop);
    super::requirements::story(&shop);
}

fn chart_yaml(name: &str, kube_version: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\nkubeVersion: '{kube_version}'\n")
}

fn components_from_a_tree(shop: &Shop, server: &str) {
    let seen = "{{ (lookup `v1` `ConfigMap` .Release.Namespace `key`).data.value }} \
                {{ range (lookup `v1` `ConfigMap` .Release.Namespace ``).items }}{{ .data.value }}{{ end }} \
                {{ .Capabilities.KubeVersion.Version }}";
    for (name, needs, object) in [
        ("db", ">=1.29.0", config_map("key", "{{ randAlpha 12 }}")),
        ("app", "", config_map("seen", seen)),
        ("future", ">=9", config_map("future", "future")),
    ] {
        shop.user
            .write(format!("tree/{name}/Chart.yaml"), chart_yaml(name, needs));
        shop.user
            .write(format!("tree/{name}/templates/a.yaml"), object.to_string());
    }
    let registry = Registry::plain();
    let url = shop
        .run(&format!(
            "push tree oci://{}/tree:1 --plain-http",
            registry.host()
        ))
        .ok();
    let component = |name: &str, after: &[&str]| json!({"name": name, "path": name, "install": {"namespace": "tree", "dependsOn": after}});
    let components = [
        component("app", &["db"]),
        component("db", &[]),
        component("future", &[]),
    ];
    let spec = json!({"sourceRef": {"kind": "OCIArtifact", "url": url.trim()}, "variants": [{"name": "default", "components": components}]});
    let source = json!({"apiVersion": "kubepkg.dev/v1", "kind": "PackageSource", "metadata": {"name": "tree"}, "spec": spec});
    shop.create("/apis/kubepkg.dev/v1/packagesources", &source);
    assert_has(
        &shop.run("install tree -y --wait").fails(),
        &[&format!(
            "component future: the chart needs Kubernetes >=9, and the cluster is {server}"
        )],
    );

    let disable = |name: &str| {
        shop.patch(
            &format!("{PACKAGES}/tree"),
            &json!({"spec": {"components": {name: {"enabled": false}}}}),
        )
    };
    disable("future");
    shop.until_row("tree", &["ReconciliationSucceeded"]);
    let key = value(shop, "tree", "key");
    assert_eq!(
        value(shop, "tree", "seen"),
        format!("{0} {0} {server}", key.as_str().unwrap())
    );
    disable("app");
    shop.until_row("tree", &["ReconciliationSucceeded"]);
    assert!(value(shop, "tree", "seen").is_null() && value(shop, "tree", "future").is_null());
    assert_eq!(shop.helm("list -n tree -q").ok(), "db\n");
}

fn skipped_crds(shop: &Shop) {
    shop.run("install frozen@1.0.0 -y --wait").ok();
    shop.run("install frozen@2.0.0 -y --wait").ok();
    let ices = shop.get(&format!("{CRDS}/ices.example.org"));
    assert_eq!(
        ices["spec"]["versions"],
        crd("Ice", &["v1"], &["old"])["spec"]["versions"]
    );
}

fn failures_that_stay(shop: &Shop) {
    shop.run("install loose@1.0.0 -y --wait").ok();
    shop.patch(
        &format!("{PACKAGES}/loose"),
        &json!({"spec": {"version": "2.0.0", "upgrade": {"atomic": false}}}),
    );
    shop.until_row("loose", &["UpgradeFailed"]);
    shop.until(
        &format!("{PACKAGES}/loose"),
        "/status/retry/attempts",
        json!(1),
    );
    assert_eq!(history(shop, "loose"), ["1.0.0 Superseded", "2.0.0 Failed"]);
    assert_eq!(value(shop, "loose", "state"), "broken");

    // A failed Job is made anew, although its spec cannot be changed.
    assert_has(
        &shop.run("install batch@1.0.0 -y --wait").fails(),
        &["Job batch/load"],
    );
    shop.run("install batch@2.0.0 -y --wait").ok();

    // No dry run covers Helm's record.
    shop.kubectl("create namespace tight").ok();
    shop.kubectl("create quota none --hard=secrets=0 -n tight")
        .ok();
    shop.until(
        "/api/v1/namespaces/tight/resourcequotas/none",
        "/status/used/secrets",
        json!("0"),
    );
    assert_has(
        &shop.run("install tight -y --wait").fails(),
        &["UpgradeFailed", "exceeded quota"],
    );
}

fn an_inhabited_namespace(shop: &Shop) {
    shop.run("install home@1.0.0 -y --wait").ok();
    let uid = || -> Value { shop.get("/api/v1/namespaces/home")["metadata"]["uid"].clone() };
    let before = uid();
    shop.patch(
        &format!("{PACKAGES}/home"),
        &json!({"spec": {"namespacePolicy": "Delete"}}),
    );
    shop.run("install home@2.0.0 -y --wait").ok();
    assert_eq!((uid(), value(shop, "home", "a")), (before, json!("two")));
}
