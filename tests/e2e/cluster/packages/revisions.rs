//! Failure, retry, rollback and removal.

use harness::{Product, Shop, config_map, eventually};
use serde_json::{Value, json};

use super::{CRDS, PACKAGES, annotated, assert_has, checked, crd, history, resource, shop, value};

#[test]
fn failures_are_undone_or_retried_and_removal_keeps_data() {
    let shop = shop();
    let operator = shop.operator("--retry-backoff 1h --retry-backoff-max 1h");
    let safe = json!({"safe": true});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "store"}});
    let attic = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "attic"}});
    let bound = json!([{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "current": "true"}]);
    let mut held = resource("Crate", "v1", "held", json!({}));
    held["metadata"]["finalizers"] = json!(["example.org/unload"]);
    let kept = annotated(
        config_map("kept", "kept"),
        json!({"helm.sh/resource-policy": "keep"}),
    );
    shop.publish([
        checked("till", "1.0.0", "good"),
        checked("till", "1.1.0", "better"),
        checked("till", "2.0.0", "broken").with("rollback", safe.clone()),
        checked("clock", "1.0.0", "good"),
        checked("clock", "1.0.1", "broken").objects([config_map("by-hand", "ours")]).with("rollback", safe),
        checked("lost", "1.0.0", "good"),
        checked("blank", "1.0.0", "good"),
        checked("bare", "1.0.0", "good"),
        checked("void", "1.0.0", "good"),
        Product::new("attic", "1.0.0").objects([attic.clone(), claim.clone()]).install("healthCheckExprs", bound.clone()),
        Product::new("attic", "2.0.0").objects([attic.clone()]),
        checked("till", "3.0.0", "broken"),
        Product::new("store", "1.0.0")
            .objects([namespace, crd("Crate", &["v1"], &[]), held, claim, kept, config_map("controller", "runs")])
            .install("healthCheckExprs", bound),
        Product::new("slow", "1.0.0")
            .objects([config_map("a", "a")])
            .install("readyWhen", json!([{"apiVersion": "example.org/v1", "kind": "Crate", "name": "awaited", "condition": "Packed"}])),
    ]);
    shop.subscribe();
    rollbacks(&shop);
    removal(&shop);
    ready_when(&shop);
    a_failed_adoption_and_a_hold(&shop);
    shop.create("/api/v1/namespaces", &attic);
    only_what_was_shown_is_deleted(&shop);
    shop.run("install lost blank bare void -y --wait").ok();

    // A foreground deletion takes the revisions before the finalizer runs.
    drop(operator);
    shop.delete(&format!("{PACKAGES}/till"));
    for name in ["till", "bare", "void"] {
        shop.delete(&format!(
            "/apis/kubepkg.dev/v1/packagerevisions?labelSelector=kubepkg.dev/package%3D{name}"
        ));
    }
    for name in ["lost", "blank", "bare", "void"] {
        shop.delete(&format!("{PACKAGES}/{name}"));
        shop.delete(&format!(
            "/api/v1/namespaces/kubepkg-system/secrets?labelSelector=kubepkg.dev/record-of%3D{name}"
        ));
    }
    shop.delete("/api/v1/namespaces/blank/secrets");
    shop.delete("/api/v1/namespaces/void/secrets");
    let _operator = shop.operator("");
    shop.until(&format!("{PACKAGES}/till"), "", Value::Null);
    assert!(value(&shop, "till", "state").is_null());

    // Helm's manifest stands in for a lost record; with neither, the removal says so.
    for name in ["lost", "bare"] {
        shop.until(&format!("{PACKAGES}/{name}"), "", Value::Null);
        assert!(value(&shop, name, "state").is_null());
    }
    shop.until_row("void", &["RemovalFailed", "nothing was removed"]);
    shop.until_row(
        "blank",
        &["RemovalFailed", "blank/blank", "kubepkg.dev/orphan=true"],
    );
    shop.kubectl("annotate package blank kubepkg.dev/orphan=true")
        .ok();
    shop.until(&format!("{PACKAGES}/blank"), "", Value::Null);
}

fn a_failed_adoption_and_a_hold(shop: &Shop) {
    shop.run("install clock@1.0.0 -y --wait").ok();
    shop.create(
        "/api/v1/namespaces/clock/configmaps",
        &config_map("by-hand", "theirs"),
    );
    for _attempt in 0..2 {
        assert_has(
            &shop
                .run("adopt clock@~1.0 --allow-delete -y --wait")
                .fails(),
            &["UpgradeRolledBack"],
        );
        assert!(value(shop, "clock", "by-hand").is_string());
        assert!(value(shop, "clock", "broken").is_null());
    }
    shop.run("hold clock").ok();
    let row = shop.until_row("clock", &["ReconciliationSucceeded 1.0.0"]);
    assert_eq!(row["available"], "1.0.1");
    assert_has(
        &shop.run("remove clock -y --wait").ok(),
        &["these stay", "ConfigMap clock/by-hand"],
    );
    assert!(value(shop, "clock", "by-hand").is_string());
}

/// The claim is an earlier version's, and the namespace was there before the package.
fn only_what_was_shown_is_deleted(shop: &Shop) {
    shop.run("install attic@1.0.0 -y --wait").ok();
    shop.run("install attic@2.0.0 -y --wait").ok();
    let shown = shop
        .run("remove attic --delete-claims --delete-namespaces -y --wait")
        .ok();
    assert_has(
        &shown,
        &["all that they hold:\n  PersistentVolumeClaim attic/data"],
    );
    assert!(
        shop.names("/api/v1/namespaces/attic/persistentvolumeclaims")
            .is_empty()
    );
    assert_eq!(
        shop.get("/api/v1/namespaces/attic")["status"]["phase"],
        "Active"
    );
}

fn rollbacks(shop: &Shop) {
    shop.run("install till@1.0.0 -y --wait").ok();
    assert_has(&shop.run("rollback till").fails(), &["no earlier revision"]);
    let undone = shop.run("install till@2.0.0 -y --wait").fails();
    assert_has(
        &undone,
        &[
            "UpgradeRolledBack",
            "ConfigMap till/state",
            "1.0.0 was restored",
        ],
    );
    assert_eq!(
        [value(shop, "till", "state"), value(shop, "till", "broken")],
        [json!("good"), Value::Null]
    );
    assert_eq!(
        shop.get(&format!("{PACKAGES}/till"))["status"]["retry"]["attempts"],
        1
    );
    // A policy is no new order; the history below would show another try.
    let changed = shop.patch(
        &format!("{PACKAGES}/till"),
        &json!({"spec": {"crdPolicy": "Retain"}}),
    );
    shop.until(
        &format!("{PACKAGES}/till"),
        "/status/conditions/0/observedGeneration",
        changed["metadata"]["generation"].clone(),
    );

    assert_has(
        &shop.run("install till@3.0.0 -y --wait").fails(),
        &["UpgradeFailed"],
    );
    assert_eq!(value(shop, "till", "state"), "broken");
    shop.run("install till@^1 -y --wait").ok();
    assert!(value(shop, "till", "broken").is_null() && value(shop, "till", "good").is_null());
    let expected = [
        "1.0.0 Superseded",
        "2.0.0 Failed",
        "1.0.0 Superseded",
        "3.0.0 Failed",
        "1.1.0 Applied",
    ];
    assert_eq!(history(shop, "till"), expected);

    assert_has(
        &shop.run("rollback till --to 4").fails(),
        &["no revision 4 that was applied whole"],
    );
    assert_has(
        &shop.run("rollback till --wait").ok(),
        &["rolled back to 1.0.0 (revision 3)"],
    );
    shop.patch(
        &format!("{PACKAGES}/till"),
        &json!({"spec": {"crdPolicy": "Delete"}}),
    );
    shop.publish([checked("till", "1.2.0", "best")]);
    shop.refresh();
    shop.until(
        &format!("{PACKAGES}/till"),
        "/status/availableVersion",
        json!("3.0.0"),
    );
    shop.until(
        "/apis/kubepkg.dev/v1/packagesources/till",
        "/spec/version",
        json!("1.2.0"),
    );
    assert_eq!(
        (&shop.row("till")["reason"], value(shop, "till", "state")),
        (&json!("RolledBack"), json!("good"))
    );
    assert_has(
        &shop.run("install till@^1 -y --wait").ok(),
        &["upgrade  till     1.0.0  1.2.0"],
    );
    assert_eq!(value(shop, "till", "state"), "best");

    shop.patch(
        &format!("{PACKAGES}/till"),
        &json!({"spec": {"revisionHistoryLimit": 2}}),
    );
    eventually("the history to be pruned", || {
        Some(history(shop, "till"))
            .filter(|rows| rows == &["1.2.0 Superseded", "1.2.0 Applied"])
            .ok_or("not yet")
    });
}

fn removal(shop: &Shop) {
    let crates = "/apis/example.org/v1/namespaces/store/crates";
    let unload = || {
        shop.patch(
            &format!("{crates}/held"),
            &json!({"metadata": {"finalizers": null}}),
        )
    };
    shop.run("install store -y --wait").ok();
    shop.create(crates, &resource("Crate", "v1", "by-hand", json!({})));
    let blocked = shop.run("remove store -y").ok();
    assert_has(
        &blocked,
        &[
            "these stay",
            "CustomResourceDefinition crates.example.org",
            "PersistentVolumeClaim store/data",
            "Namespace store",
            "ConfigMap store/kept",
        ],
    );
    shop.until_row(
        "store",
        &["Removing", "Crate store/held", "example.org/unload"],
    );
    assert_has(
        &shop.run("install store -y").fails(),
        &["still being removed"],
    );
    assert_has(
        &shop.run("remove store -y --timeout 3s").fails(),
        &["timed out", "Crate store/held", "example.org/unload"],
    );
    assert_eq!(value(shop, "store", "controller"), "runs");
    unload();
    shop.until(&format!("{PACKAGES}/store"), "", Value::Null);
    assert_eq!(shop.names(crates), ["by-hand"]);
    assert_eq!(
        [
            value(shop, "store", "controller"),
            value(shop, "store", "kept")
        ],
        [Value::Null, json!("kept")]
    );
    assert_eq!(
        shop.names("/api/v1/namespaces/store/persistentvolumeclaims"),
        ["data"]
    );

    shop.run("install store -y --wait").ok();
    let asked = shop
        .run("remove store --delete-namespaces")
        .stdin("n\n")
        .run();
    let (_, lost) = asked.stdout.split_once("all that they hold").unwrap();
    assert_has(
        lost,
        &["PersistentVolumeClaim store/data", "ConfigMap store/kept"],
    );
    let asked = shop
        .run("remove store --delete-crds --delete-claims --delete-namespaces")
        .stdin("n\n")
        .run();
    assert_has(
        &asked.stdout,
        &[
            "deleted with all that they hold",
            "crates.example.org (objects of this kind: 2)",
        ],
    );
    shop.run("remove store --delete-crds --delete-claims --delete-namespaces -y")
        .ok();
    shop.until_row("store", &["Removing", "example.org/unload"]);
    unload();
    shop.until(&format!("{PACKAGES}/store"), "", Value::Null);
    assert!(
        shop.get(&format!("{CRDS}/crates.example.org")).is_null()
            && shop.get("/api/v1/namespaces/store").is_null()
    );
}

fn ready_when(shop: &Shop) {
    let spec = json!({"upgrade": {"timeout": "1s"}});
    shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "slow"}, "spec": spec}));
    shop.until_row(
        "slow",
        &[
            "UpgradeFailed",
            "gave up after 1s",
            "Crate slow/awaited: its kind is not served yet",
        ],
    );
    shop.patch(
        &format!("{PACKAGES}/slow"),
        &json!({"spec": {"upgrade": null}}),
    );
    shop.create(CRDS, &crd("Crate", &["v1"], &[]));
    shop.until_row("slow", &["Progressing", "it does not exist yet"]);
    // A revision that is no longer wanted does not stay pending behind a refused one.
    shop.patch(
        &format!("{PACKAGES}/slow"),
        &json!({"spec": {"components": {"mian": {}}}}),
    );
    shop.until_row("slow", &["InvalidConfiguration", "did you mean main?"]);
    assert_eq!(history(shop, "slow"), ["1.0.0 Failed", "1.0.0 Failed"]);
    shop.patch(
        &format!("{PACKAGES}/slow"),
        &json!({"spec": {"components": null}}),
    );
    let mut awaited = resource("Crate", "v1", "awaited", json!({}));
    awaited["status"] = json!({"conditions": [{"type": "Packed", "status": "True"}]});
    shop.create("/apis/example.org/v1/namespaces/slow/crates", &awaited);
    shop.until_row("slow", &["ReconciliationSucceeded"]);
}
