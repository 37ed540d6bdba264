//! The controller is killed after each of its writes in turn.

use harness::{Process, Product, Proxy, Shop, config_map, eventually};
use serde_json::{Value, json};

use super::{CRDS, PACKAGES, annotated, crd, shop};

const PACKAGE: &str = "/apis/kubepkg.dev/v1/packages/till";
const FLAGS: &str = "--kubeconfig proxy --retry-backoff 1h --retry-backoff-max 1h";

fn product(version: &str, own: &str) -> Product {
    let hook = |name, events, policy| {
        annotated(
            config_map(name, version),
            json!({"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy}),
        )
    };
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "true", "failed": "data.value == 'broken'"});
    Product::new("till", version)
        .objects([
            crd("Receipt", &["v1"], &[own]),
            config_map("shared", own),
            config_map(own, version),
        ])
        .objects([
            hook(
                "before",
                "pre-install,pre-upgrade,pre-rollback,pre-delete",
                "hook-succeeded",
            ),
            hook("after", "post-install,post-delete", ""),
        ])
        .install("healthCheckExprs", json!([check]))
        .with("rollback", json!({"safe": true}))
}

/// A request, and all that the cluster must hold when it is done.
struct Operation {
    name: &'static str,
    request: fn(&Shop),
    expected: Value,
}

fn operations() -> [Operation; 5] {
    let done = |reason: &str, own: &str, revisions: &[&str], helm: &[&str]| {
        let mut objects = vec!["after", own, "shared"];
        objects.sort_unstable();
        json!({"reason": reason, "objects": objects, "shared": own, "revisions": revisions, "records": revisions.len(), "helm": helm, "sources": 1, "crd": "till"})
    };
    let (old, applied) = ("Superseded", "Applied");
    [
        Operation {
            name: "install",
            request: |shop| {
                drop(shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "till"}, "spec": {"version": "1.0.0", "revisionHistoryLimit": 3}})))
            },
            expected: done("ReconciliationSucceeded", "one", &[applied], &["deployed"]),
        },
        Operation {
            name: "upgrade",
            request: |shop| drop(shop.patch(PACKAGE, &json!({"spec": {"version": "2.0.0"}}))),
            expected: done(
                "ReconciliationSucceeded",
                "two",
                &[old, applied],
                &["superseded", "deployed"],
            ),
        },
        Operation {
            name: "rollback",
            request: |shop| {
                drop(shop.patch(
                    PACKAGE,
                    &json!({"metadata": {"annotations": {"kubepkg.dev/rollback-to": "1"}}}),
                ))
            },
            expected: done(
                "RolledBack",
                "one",
                &[old, old, applied],
                &["superseded", "superseded", "deployed"],
            ),
        },
        Operation {
            name: "failed upgrade",
            request: |shop| drop(shop.patch(PACKAGE, &json!({"spec": {"version": "3.0.0"}}))),
            expected: done(
                "UpgradeRolledBack",
                "one",
                &[old, "Failed", applied],
                &[
                    "superseded",
                    "superseded",
                    "superseded",
                    "failed",
                    "deployed",
                ],
            ),
        },
        Operation {
            name: "removal",
            request: |shop| shop.delete(PACKAGE),
            expected: json!({"reason": null, "objects": [], "shared": null, "revisions": [], "records": 0, "helm": [], "sources": 0, "crd": null}),
        },
    ]
}

fn observe(shop: &Shop, expected: &Value) -> Result<(), Value> {
    let package = shop.get(PACKAGE);
    let reason = &package["status"]["conditions"][0]["reason"];
    if *reason != expected["reason"] || package.is_null() != reason.is_null() {
        return Err(package);
    }
    let each = |collection: &str, pointer: &str| {
        let list = shop.get(collection);
        Vec::from_iter(
            list["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item.pointer(pointer).cloned().unwrap_or_default()),
        )
    };
    let mut objects = shop.names("/api/v1/namespaces/till/configmaps");
    objects.retain(|name| name != "kube-root-ca.crt");
    let found = json!({
        "reason": reason,
        "objects": objects,
        "shared": super::value(shop, "till", "shared"),
        "revisions": each("/apis/kubepkg.dev/v1/packagerevisions", "/status/phase"),
        "records": shop.names("/api/v1/namespaces/kubepkg-system/secrets?labelSelector=kubepkg.dev/record-of").len(),
        "helm": each("/api/v1/namespaces/till/secrets", "/metadata/labels/status"),
        "sources": shop.names("/apis/kubepkg.dev/v1/packagesources").len(),
        "crd": shop.get(&format!("{CRDS}/receipts.example.org"))["metadata"]["annotations"]["kubepkg.dev/owned-by"],
    });
    if found == *expected {
        Ok(())
    } else {
        Err(found)
    }
}

/// Carries out an operation with a kill after its write number `fatal`; tells whether it had that many.
fn interrupted(
    shop: &Shop,
    proxy: &Proxy,
    operator: &mut Option<Process>,
    operation: &Operation,
    fatal: usize,
) -> bool {
    let what = format!("the {} after a kill at write {fatal}", operation.name);
    proxy.count(Some(fatal));
    (operation.request)(shop);
    eventually(&what, || {
        if proxy.is_cut() {
            Ok(())
        } else {
            observe(shop, &operation.expected)
        }
    });
    let reached = proxy.writes().len() == fatal;
    if reached {
        eventually("the last write", || {
            proxy.is_cut().then_some(()).ok_or("it is under way")
        });
        *operator = None;
        proxy.count(None);
        *operator = Some(shop.operator(FLAGS));
        eventually(&what, || observe(shop, &operation.expected));
    }
    reached
}

#[test]
fn a_kill_after_any_write_leaves_nothing_orphaned_or_pending() {
    let shop = shop();
    shop.publish([
        product("1.0.0", "one"),
        product("2.0.0", "two"),
        product("3.0.0", "broken"),
    ]);
    shop.subscribe();
    let proxy = Proxy::start(&shop.cluster);
    shop.user.write("proxy", proxy.kubeconfig());
    let mut operator = Some(shop.operator(FLAGS));
    shop.refresh();
    let mut kills = [0; 5];
    for fatal in 1.. {
        let before = kills;
        for (count, operation) in kills.iter_mut().zip(operations()) {
            *count += usize::from(interrupted(&shop, &proxy, &mut operator, &operation, fatal));
        }
        if kills == before {
            break;
        }
    }
    println!("kills in each operation: {kills:?}");
    assert!(kills.iter().all(|count| *count >= 10), "{kills:?}");
    assert!(
        shop.get("/api/v1/namespaces/default/events")
            .to_string()
            .contains("resumed after the controller was interrupted")
    );
}
