//! Data that someone else would delete because of what a revision does.

use harness::{Product, Shop, config_map, eventually};
use serde_json::{Value, json};

use super::fixtures::*;
use super::{PACKAGES, assert_has, checked};

fn shards(version: &str, replicas: u32) -> Product {
    let mut set = stateful_set("set", "none");
    set["spec"]["replicas"] = json!(replicas);
    set["spec"]["podManagementPolicy"] = json!("Parallel");
    set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": "Delete"});
    Product::new("shards", version).objects([set, config_map("version", version)])
}

pub fn products() -> [Product; 7] {
    [
        shards("1.0.0", 3),
        shards("2.0.0", 1),
        shards("3.0.0", 1),
        Product::new("rented", "1.0.0").objects([database("base", "login"), secret("login")]),
        Product::new("rented", "2.0.0").objects([config_map("page", "two")]),
        checked("stillborn", "1.0.0", "broken").objects([claim("files")]),
        checked("stillborn", "2.0.0", "good"),
    ]
}

pub fn story(shop: &Shop) {
    a_stateful_set_that_shrinks(shop);
    a_resource_with_a_finalizer(shop);
    a_package_that_was_never_applied_whole(shop);
}

fn a_stateful_set_that_shrinks(shop: &Shop) {
    let (set, claims) = (
        "/apis/apps/v1/namespaces/shards/statefulsets/set",
        claims_path("shards"),
    );
    let until = |collection: &str, count: usize| {
        eventually("the StatefulSet to act", || {
            let names = shop.names(collection);
            (names.len() == count).then_some(()).ok_or(names.join(" "))
        });
    };
    let until_pods = |count| until("/api/v1/namespaces/shards/pods", count);
    let assert_whole = || {
        for number in 0..3 {
            let claim = &shop.get(&format!("{claims}/data-set-{number}"))["metadata"];
            let doomed = ["ownerReferences", "deletionTimestamp"].map(|field| &claim[field]);
            assert!(claim.is_object() && doomed == [&Value::Null; 2], "{claim}");
        }
    };
    let surplus = [1, 2].map(|number| format!("PersistentVolumeClaim shards/data-set-{number}"));

    shop.run("install shards@1.0.0 -y --wait").ok();
    until_pods(3);
    let plan = shop.run("plan shards@2.0.0").ok();
    assert_has(&plan, &[&surplus[0], &surplus[1]]);
    for version in ["2.0.0", "3.0.0"] {
        shop.run(&format!("install shards@{version} -y --wait"))
            .ok();
        until_pods(1);
        assert_eq!(kept_objects(shop, "shards"), surplus);
        assert_whole();
    }

    shop.run("rollback shards --to 1 --wait").ok();
    until_pods(3);
    assert_eq!(kept_objects(shop, "shards"), [""; 0]);
    let policy = &shop.get(set)["spec"]["persistentVolumeClaimRetentionPolicy"];
    assert_eq!(policy["whenScaled"], "Delete");

    let told = json!({"spec": {"claimPolicy": "Delete"}});
    shop.patch(&format!("{PACKAGES}/shards"), &told);
    shop.run("install shards@2.0.0 -y --wait").ok();
    until_pods(1);
    eventually("the claims to be given up", || {
        let claim = shop.get(&format!("{claims}/data-set-2"));
        (claim.is_null() || claim["metadata"]["ownerReferences"].is_array())
            .then_some(())
            .ok_or("not yet")
    });
}

fn a_resource_with_a_finalizer(shop: &Shop) {
    let base = "/apis/example.org/v1/namespaces/rented/databases/base";
    shop.run("install rented@1.0.0 -y --wait").ok();
    let held = json!({"metadata": {"finalizers": ["example.org/drop-database"]}});
    shop.patch(base, &held);
    let plan = shop.run("plan rented@2.0.0").ok();
    assert_has(&plan, &["= Database rented/base "]);
    shop.run("install rented@2.0.0 -y --wait").ok();
    assert_eq!(
        kept_objects(shop, "rented"),
        ["Secret rented/login", "Database rented/base"]
    );
    let metadata = &shop.get(base)["metadata"];
    assert!(metadata.is_object() && metadata["deletionTimestamp"].is_null());
    let shown = shop.run("remove rented").stdin("n\n").run().stdout;
    let (_, lost) = shown.split_once("all that they hold").unwrap();
    assert_has(lost, &["Database rented/base"]);
}

fn a_package_that_was_never_applied_whole(shop: &Shop) {
    shop.run("install stillborn@1.0.0 -y --wait").fails();
    assert_has(
        &shop.run("plan stillborn@2.0.0").ok(),
        &[
            "= PersistentVolumeClaim stillborn/files ",
            "- ConfigMap stillborn/broken",
        ],
    );
}
