//! What is refused before any write, and what is waited for.

use harness::{Product, Shop, Webhook, config_map};
use serde_json::{Value, json};

use super::{
    CRDS, PACKAGES, assert_has, crd, deployment, guard, history, report_pods, resource, running,
    shop, value,
};

#[test]
fn what_would_break_the_cluster_is_refused_before_any_write() {
    let shop = shop();
    let _operator = shop.operator("");
    let mut reselected = deployment("web", 0);
    reselected["spec"]["selector"]["matchLabels"]["tier"] = json!("front");
    reselected["spec"]["template"]["metadata"]["labels"]["tier"] = json!("front");
    let common = || elsewhere(config_map("common", "first"));
    let mut misspelt = config_map("b", "b");
    misspelt["dta"] = json!({});
    let cargo = |versions: &[&str]| crd("Cargo", versions, &[]);
    let listing = |name, version| {
        Product::new(name, version)
            .objects([crd("Gift", &["v1"], &[name])])
            .with("crds", json!(["gifts.example.org"]))
    };
    let webhook = Webhook::new(harness::free_port());
    let guarded = |version, text| {
        Product::new("guarded", version)
            .objects([config_map("guarded", text)])
            .requires(json!([{"package": "guard"}]))
    };
    shop.publish([
        Product::new("web", "1.0.0").objects([config_map("page", "one"), deployment("web", 0)]),
        Product::new("web", "2.0.0").objects([config_map("page", "two"), reselected]),
        Product::new("typo", "1.0.0").objects([config_map("a", "a"), misspelt]),
        Product::new("typo", "2.0.0").objects([
            json!({"apiVersion": "apps/v1", "kind": "Deploymnt", "metadata": {"name": "a"}}),
        ]),
        Product::new("first", "1.0.0").objects([common(), crd("Shared", &["v1"], &[])]),
        Product::new("second", "1.0.0").objects([common(), config_map("own", "own")]),
        Product::new("second", "2.0.0").objects([crd("Shared", &["v1"], &["more"])]),
        Product::new("second", "3.0.0").objects([elsewhere(config_map("by-hand", "ours"))]),
        Product::new("engine", "1.0.0").objects([elsewhere(config_map("own-engine", "bought"))]),
        Product::new("car", "1.0.0")
            .objects([config_map("car", "car")])
            .requires(json!([{"package": "engine"}])),
        Product::new("cargo", "1.0.0").objects([cargo(&["v1alpha1"])]),
        Product::new("cargo", "1.5.0").objects([cargo(&["v1alpha1", "v1"])]),
        Product::new("cargo", "2.0.0").objects([cargo(&["v1"])]),
        listing("giver", "1.0.0"),
        Product::new("giver", "2.0.0").objects([config_map("rest", "rest")]),
        listing("taker", "1.0.0"),
        Product::new("guard", "1.0.0")
            .objects([guard(&webhook, "guarded"), deployment("guard", 1)]),
        guarded("1.0.0", "forbidden"),
        guarded("2.0.0", "allowed"),
        Product::new("user", "1.0.0").objects([
            resource("Old", "v1", "a", json!({})),
            resource("Gone", "v1", "b", json!({})),
        ]),
        Product::new("user", "2.0.0").objects([config_map("rest", "rest")]),
    ]);
    shop.subscribe();
    a_broken_aggregated_api(&shop);
    the_server_would_refuse(&shop);
    objects_have_one_owner(&shop);
    a_requirement_that_the_cluster_has_by_itself(&shop);
    stored_versions(&shop);
    a_dependencys_webhook(&shop, &webhook);
    vanished_apis(&shop);
}

fn elsewhere(mut object: Value) -> Value {
    object["metadata"]["namespace"] = json!("default");
    object
}

/// It stays for the whole story. Its Service does not exist, so nothing is ever called.
fn a_broken_aggregated_api(shop: &Shop) {
    let spec = json!({"group": "broken.example.org", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"namespace": "default", "name": "absent"}});
    let service = json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.broken.example.org"}, "spec": spec});
    shop.create("/apis/apiregistration.k8s.io/v1/apiservices", &service);
}

fn the_server_would_refuse(shop: &Shop) {
    shop.run("install web@1.0.0 -y --wait").ok();
    assert_has(
        &shop.run("plan web@2.0.0 --diff").run().stdout,
        &["! Deployment web/web", "immutable"],
    );
    assert_has(
        &shop.run("install web@2.0.0 -y --wait").fails(),
        &["Deployment web/web", "spec.selector", "immutable"],
    );
    assert_eq!(
        (value(shop, "web", "page"), history(shop, "web")),
        (json!("one"), vec!["1.0.0 Applied".to_owned()])
    );
    shop.run("install web@1.0.0 -y --wait").ok();

    assert_has(
        &shop.run("install typo@1.0.0 -y --wait").fails(),
        &["ConfigMap typo/b", ".dta"],
    );
    assert!(value(shop, "typo", "a").is_null());
    assert_has(
        &shop.run("install typo@2.0.0 -y --wait").fails(),
        &["did you mean Deployment?"],
    );
}

fn a_requirement_that_the_cluster_has_by_itself(shop: &Shop) {
    shop.kubectl("create configmap own-engine --from-literal=value=theirs")
        .ok();
    let refusal = shop.run("install car -y --wait").fails();
    assert_has(&refusal, &["`kubepkg remove engine --exclude`"]);
    shop.run("remove engine --exclude -y --wait").ok();
    shop.run("install car -y --wait").ok();
    assert_eq!(value(shop, "default", "own-engine"), "theirs");
}

fn objects_have_one_owner(shop: &Shop) {
    shop.run("install first -y --wait").ok();
    let plan = shop.run("plan second@1.0.0 --diff").run();
    assert_eq!(plan.code, 1, "{plan}");
    assert_has(
        &plan.stdout,
        &["! ConfigMap default/common: it belongs to the package first"],
    );
    assert_has(
        &shop.run("install second@1.0.0 -y --wait").fails(),
        &["ConfigMap default/common belongs to the package first"],
    );
    assert_has(
        &shop.run("adopt second@1.0.0 -y --wait").fails(),
        &["belongs to the package first"],
    );
    assert!(value(shop, "second", "own").is_null());
    assert_has(
        &shop.run("install second@2.0.0 -y --wait").fails(),
        &[
            "CRDOwnershipConflict",
            "shareds.example.org belongs to the package first",
        ],
    );
    shop.run("remove second --delete-crds -y --wait").ok();
    assert_eq!(value(shop, "default", "common"), "first");
    assert!(shop.get(&format!("{CRDS}/shareds.example.org")).is_object());

    shop.create(
        "/api/v1/namespaces/default/configmaps",
        &config_map("by-hand", "theirs"),
    );
    assert_has(
        &shop.run("install second@3.0.0 -y --wait").fails(),
        &["exists and belongs to no package", "kubepkg adopt second"],
    );
    shop.run("adopt second@3.0.0 -y --wait").ok();
    assert_eq!(value(shop, "default", "by-hand"), "ours");
    assert!(
        shop.get(&format!("{PACKAGES}/second"))["metadata"]["annotations"]["kubepkg.dev/adopt"]
            .is_null()
    );

    // A listed CRD passes on once its owner no longer lists it.
    shop.run("install giver@1.0.0 -y --wait").ok();
    assert_has(
        &shop.run("install taker -y --wait").fails(),
        &["belongs to the package giver"],
    );
    shop.run("install giver@2.0.0 -y --wait").ok();
    shop.until_row("taker", &["ReconciliationSucceeded"]);
    assert_eq!(
        shop.get(&format!("{CRDS}/gifts.example.org"))["metadata"]["annotations"]["kubepkg.dev/owned-by"],
        "taker"
    );
}

fn stored_versions(shop: &Shop) {
    shop.run("install cargo@1.0.0 -y --wait").ok();
    let refusal = shop.run("install cargo@2.0.0 -y --wait").fails();
    assert_has(
        &refusal,
        &[
            "cargos.example.org would lose the version v1alpha1",
            "rewrite every object",
            "storedVersions",
        ],
    );
    shop.run("install cargo@1.5.0 -y --wait").ok();
    assert_has(
        &shop.run("rollback cargo --wait").fails(),
        &[
            "RollbackFailed",
            "nothing was changed",
            "would lose the version v1,",
        ],
    );
    assert_eq!(
        history(shop, "cargo"),
        ["1.0.0 Superseded", "1.5.0 Applied"]
    );
}

/// The dependency is ready well before its webhook answers.
fn a_dependencys_webhook(shop: &Shop, webhook: &Webhook) {
    shop.run("install guarded@2.0.0 -y").ok();
    shop.until_row("guard", &["Progressing", "Deployment guard/guard"]);
    shop.until_row(
        "guarded",
        &["RequirementsNotMet", "guard, which is not ready"],
    );
    report_pods(shop, "guard", &running());
    shop.until_row(
        "guarded",
        &[
            "Progressing",
            "ConfigMap guarded/guarded",
            "failed calling webhook",
        ],
    );
    let _answering = webhook.deny_objects_with("forbidden");
    assert_eq!(
        shop.until_row("guarded", &["ReconciliationSucceeded"])["revision"],
        1
    );
    assert_has(
        &shop.run("install guarded@1.0.0 -y --wait").fails(),
        &["denied the request: it says forbidden"],
    );
    assert_eq!(history(shop, "guarded"), ["2.0.0 Applied"]);
}

fn vanished_apis(shop: &Shop) {
    for (kind, versions) in [("Old", &["v1", "v2"][..]), ("Gone", &["v1"])] {
        shop.create(CRDS, &crd(kind, versions, &[]));
    }
    shop.kubectl("wait --for condition=Established crd/olds.example.org crd/gones.example.org")
        .ok();
    shop.run("install user@1.0.0 -y").ok();
    shop.until_row("user", &["ReconciliationSucceeded"]);
    shop.patch(
        &format!("{CRDS}/olds.example.org"),
        &json!({"spec": {"versions": crd("Old", &["v2"], &[])["spec"]["versions"]}}),
    );
    shop.kubectl("delete crd gones.example.org").ok();
    shop.until_row("user", &["Unhealthy", "Gone user/b"]);
    shop.run("install user@2.0.0 -y --wait").ok();
    assert!(
        shop.names("/apis/example.org/v2/namespaces/user/olds")
            .is_empty()
    );
    shop.run("remove user -y --wait").ok();
}
