//! The controller is killed after each of its writes in turn.

use harness::{Process, Product, Proxy, Shop, config_map, eventually};
use serde_json::{Value, json};

use super::{CRDS, PACKAGES, annotated, crd, job, shop};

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

/// With a Job for a hook. The later version has a component that runs before the upgrade.
fn successor(shop: &Shop, version: &str, own: &str) {
    let hook = annotated(
        job("check"),
        json!({"helm.sh/hook": "pre-upgrade", "version": version}),
    );
    let after = annotated(
        config_map("after", version),
        json!({"helm.sh/hook": "post-install"}),
    );
    let main = [
        crd("Receipt", &["v1"], &[own]),
        config_map("shared", own),
        config_map(own, version),
        hook,
        after,
    ];
    let component =
        |name: &str, install: Value| json!({"name": name, "path": name, "install": install});
    let components = [
        component("main", json!({"namespace": "till", "releaseName": "till"})),
        component(
            "prelude",
            json!({"namespace": "till", "phase": "PreUpgrade"}),
        ),
    ];
    let spec = json!({
        "version": version,
        "sources": {"main": {"dir": "main"}, "prelude": {"dir": "prelude"}},
        "charts": {"main": {"from": ["main"]}, "prelude": {"from": ["prelude"]}},
        "package": {"variants": [{"name": "default", "components": components}]},
    });
    for (file, content) in [
        (
            "recipe.yaml",
            json!({"kind": "Recipe", "metadata": {"name": "till"}, "spec": spec}),
        ),
        (
            "main/all.yaml",
            json!({"apiVersion": "v1", "kind": "List", "items": main}),
        ),
        ("prelude/a.yaml", config_map("prelude", version)),
    ] {
        shop.user
            .write(format!("later/{version}/{file}"), content.to_string());
    }
}

/// A request, and all that the cluster must hold when it is done.
struct Operation {
    name: &'static str,
    request: fn(&Shop),
    expected: Value,
    /// A method and the end of a path, with the least and the most such writes by both controllers.
    writes: &'static [(&'static str, usize, usize)],
}

/// A hook that is cut short may be applied twice, but none is left out.
const HOOKED: &[(&str, usize, usize)] = &[("PATCH /configmaps/before", 1, 2)];

fn done(reason: &str, own: &str, revisions: &[&str], helm: &[&str]) -> Value {
    let mut objects = vec!["after", own, "shared"];
    objects.sort_unstable();
    json!({"reason": reason, "objects": objects, "shared": own, "revisions": revisions, "records": revisions.len(), "helm": helm, "sources": 1, "crd": "till", "job": null})
}

fn gone(crd: Value) -> Value {
    json!({"reason": null, "objects": [], "shared": null, "revisions": [], "records": 0, "helm": [], "sources": 0, "crd": crd, "job": null})
}

/// They begin with a release of Helm's, and end with the deletion of the CRD.
fn takeover() -> [Operation; 3] {
    let checked = |version: &str, mut expected: Value| {
        expected["job"] = json!(version);
        expected
    };
    [
        Operation {
            name: "adoption",
            request: |shop| {
                shop.helm("install till legacy/files -n till").ok();
                let metadata =
                    json!({"name": "till", "annotations": {"kubepkg.dev/adopt": "true"}});
                shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": metadata, "spec": {"version": "4.0.0"}}));
            },
            expected: checked(
                "4.0.0",
                done(
                    "ReconciliationSucceeded",
                    "four",
                    &["Applied"],
                    &["superseded", "deployed"],
                ),
            ),
            writes: &[
                ("DELETE /jobs/check", 0, 0),
                ("PATCH /configmaps/prelude", 0, 0),
            ],
        },
        Operation {
            name: "upgrade with a prelude",
            request: |shop| {
                drop(shop.patch(
                    PACKAGE,
                    &json!({"spec": {"version": "5.0.0", "crdPolicy": "Delete"}}),
                ))
            },
            expected: checked(
                "5.0.0",
                done(
                    "ReconciliationSucceeded",
                    "five",
                    &["Superseded", "Applied"],
                    &["superseded", "superseded", "deployed"],
                ),
            ),
            writes: &[
                ("DELETE /jobs/check", 1, 1),
                ("PATCH /configmaps/prelude", 1, 2),
                ("DELETE /configmaps/prelude", 1, 1),
            ],
        },
        Operation {
            name: "removal with the CRD",
            request: |shop| shop.delete(PACKAGE),
            expected: gone(json!(false)),
            writes: &[],
        },
    ]
}

fn life() -> [Operation; 5] {
    let (old, applied) = ("Superseded", "Applied");
    [
        Operation {
            name: "install",
            writes: HOOKED,
            request: |shop| {
                drop(shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "till"}, "spec": {"version": "1.0.0", "revisionHistoryLimit": 3}})))
            },
            expected: done("ReconciliationSucceeded", "one", &[applied], &["deployed"]),
        },
        Operation {
            name: "upgrade",
            writes: HOOKED,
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
            writes: HOOKED,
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
            writes: &[("PATCH /configmaps/before", 2, 3)],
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
            writes: HOOKED,
            request: |shop| shop.delete(PACKAGE),
            expected: gone(Value::Null),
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
    let crd = shop.get(&format!("{CRDS}/receipts.example.org"));
    let found = json!({
        "job": shop.get("/apis/batch/v1/namespaces/till/jobs/check")["metadata"]["annotations"]["version"],
        "reason": reason,
        "objects": objects,
        "shared": super::value(shop, "till", "shared"),
        "revisions": each("/apis/kubepkg.dev/v1/packagerevisions", "/status/phase"),
        "records": shop.names("/api/v1/namespaces/kubepkg-system/secrets?labelSelector=kubepkg.dev/record-of").len(),
        "helm": each("/api/v1/namespaces/till/secrets", "/metadata/labels/status"),
        "sources": shop.names("/apis/kubepkg.dev/v1/packagesources").len(),
        "crd": if crd.is_null() { &Value::Bool(false) } else { &crd["metadata"]["annotations"]["kubepkg.dev/owned-by"] },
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
    let mut writes = proxy.writes();
    let reached = writes.len() == fatal;
    if reached {
        eventually("the last write", || {
            proxy.is_cut().then_some(()).ok_or("it is under way")
        });
        *operator = None;
        proxy.count(None);
        *operator = Some(shop.operator(FLAGS));
        eventually(&what, || observe(shop, &operation.expected));
        writes.extend(proxy.writes());
    }
    for (write, least, most) in operation.writes {
        let (method, end) = write.split_once(' ').unwrap();
        let count = writes
            .iter()
            .filter(|line| line.starts_with(method) && line.ends_with(end))
            .count();
        assert!(
            (least..=most).contains(&&count),
            "{write} in {what}: {writes:#?}"
        );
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
    successor(&shop, "4.0.0", "four");
    successor(&shop, "5.0.0", "five");
    shop.run("publish later --to site --sign-key key.key").ok();
    let after = annotated(
        config_map("after", "Helm's"),
        json!({"helm.sh/hook": "post-install"}),
    );
    Product::new("till", "0.1.0")
        .file("Chart.yaml", "apiVersion: v2\nname: main\nversion: 0.1.0\n")
        .file(
            "templates/shared.yaml",
            config_map("shared", "Helm's").to_string(),
        )
        .file(
            "templates/legacy.yaml",
            config_map("legacy", "Helm's").to_string(),
        )
        .file("templates/after.yaml", after.to_string())
        .write(&shop.user, "legacy");
    shop.subscribe();
    let proxy = Proxy::start(&shop.cluster);
    shop.user.write("proxy", proxy.kubeconfig());
    let mut operator = Some(shop.operator(FLAGS));
    shop.refresh();
    for story in [&life()[..], &takeover()] {
        let mut kills = vec![0; story.len()];
        for fatal in 1.. {
            let before = kills.clone();
            for (count, operation) in kills.iter_mut().zip(story) {
                *count += usize::from(interrupted(&shop, &proxy, &mut operator, operation, fatal));
            }
            if kills == before {
                break;
            }
        }
        println!("kills in each operation: {kills:?}");
        assert!(kills.iter().all(|count| *count >= 10), "{kills:?}");
    }
    assert!(
        shop.get("/api/v1/namespaces/default/events")
            .to_string()
            .contains("resumed after the controller was interrupted")
    );
}
