//! Live readiness, drift, and fields that others manage.

use harness::{Product, Proxy, Shop, config_map, eventually};
use serde_json::json;

use super::{
    PACKAGES, assert_has, config_map_path, deployment, history, report_pods, running, shop, value,
};

const WEB: &str = "/apis/apps/v1/namespaces/web/deployments/web";

fn site(version: &str, text: &str) -> Product {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": text}});
    Product::new("site", version).objects([
        config_map("page", text),
        config_map("same", "same"),
        secret,
    ])
}

#[test]
fn readiness_is_live_and_drift_is_repaired_without_a_revision() {
    let shop = shop();
    let mut claiming = config_map("same", "same");
    claiming["data"]["theirs"] = json!("ours now");
    shop.publish([
        Product::new("web", "1.0.0").objects([deployment("web", 1)]),
        Product::new("web", "1.1.0").objects([deployment("web", 1), config_map("new", "new")]),
        Product::new("web", "1.2.0").objects([deployment("web", 0)]),
        Product::new("all", "1.0.0").requires(json!([{"package": "web"}])),
        site("1.0.0", "one"),
        site("2.0.0", "two"),
        site("3.0.0", "three"),
        Product::new("site", "4.0.0").objects([claiming]),
    ]);
    shop.subscribe();
    let proxy = Proxy::start(&shop.cluster);
    shop.user.write("proxy", proxy.kubeconfig());
    let mut operator = shop.operator("--kubeconfig proxy");
    readiness(&shop);
    shop.run("install site@1.0.0 -y --wait").ok();
    repair(&shop);

    // What happened while no controller ran is found, and nothing else is written.
    drop(operator);
    shop.patch(
        &config_map_path("site", "page"),
        &json!({"data": {"value": "at night"}}),
    );
    let unready = json!([{"type": "Ready", "status": "False", "reason": "Progressing", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"}]);
    for name in ["web", "all"] {
        shop.patch(
            &format!("{PACKAGES}/{name}/status"),
            &json!({"status": {"conditions": unready}}),
        );
    }
    proxy.count(None);
    // Under another name it is the same field manager, or the upgrades below would conflict.
    let renamed = shop.user.path("renamed");
    std::fs::copy(env!("CARGO_BIN_EXE_kubepkg"), &renamed).unwrap();
    operator = shop
        .user
        .command(
            renamed,
            &["operator", "--leader-elect=false", "--kubeconfig", "proxy"],
        )
        .spawn();
    shop.until(
        &config_map_path("site", "page"),
        "/data/value",
        json!("one"),
    );
    assert_eq!(
        shop.until_row("all", &["ReconciliationSucceeded"])["revision"],
        1
    );
    assert_eq!(
        objects_written(&proxy),
        ["PATCH /api/v1/namespaces/site/configmaps/page"]
    );
    assert_eq!(
        [history(&shop, "web"), history(&shop, "site")],
        [["1.0.0 Applied"], ["1.0.0 Applied"]]
    );

    let diff = shop.run("plan site@2.0.0 --diff").ok();
    assert_has(
        &diff,
        &[
            "~ ConfigMap site/page\n      data.value: \"one\" → \"two\"",
            "data.key: \"***\" → \"***\"",
        ],
    );
    assert!(!diff.contains("same") && !diff.contains("dHdv"), "{diff}");
    proxy.count(None);
    shop.run("install site@2.0.0 -y --wait").ok();
    assert_eq!(
        objects_written(&proxy),
        [
            "PATCH /api/v1/namespaces/site/configmaps/page",
            "PATCH /api/v1/namespaces/site/secrets/key"
        ]
    );

    an_autoscaler_keeps_its_replicas(&shop);
    other_managers_fields(&shop);
    drop(operator);
}

/// The writes to anything but our own kinds and the records.
fn objects_written(proxy: &Proxy) -> Vec<String> {
    let ours = |line: &String| {
        ["kubepkg", "sh.helm"]
            .iter()
            .any(|part| line.contains(part))
            || line.ends_with("/secrets")
    };
    let mut writes = Vec::from_iter(proxy.writes().into_iter().filter(|line| !ours(line)));
    writes.sort();
    writes
}

fn readiness(shop: &Shop) {
    let waiting = |reason: &str, message: &str| {
        let container = json!({"name": "app", "image": "app.invalid/app:1", "imageID": "", "ready": false, "restartCount": 3,
            "state": {"waiting": {"reason": reason, "message": message}}, "lastState": {"terminated": {"exitCode": 2, "reason": "Error"}}});
        json!({"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [container]})
    };
    shop.kubectl("create namespace web").ok();
    shop.kubectl("create quota none --hard=pods=0 -n web").ok();
    shop.run("install web@1.0.0 all -y").ok();
    shop.until_row("web", &["Progressing", "Deployment web/web", "quota"]);
    shop.kubectl("delete quota none -n web").ok();
    report_pods(shop, "web", &waiting("ImagePullBackOff", "no such host"));
    shop.until_row(
        "web",
        &[
            "Progressing",
            "cannot pull the image app.invalid/app:1: no such host",
        ],
    );
    assert_has(
        &shop.run("install all -y --timeout 3s").fails(),
        &["timed out", "cannot pull the image"],
    );
    report_pods(shop, "web", &running());
    shop.until_row("all", &["ReconciliationSucceeded"]);

    report_pods(shop, "web", &waiting("CrashLoopBackOff", ""));
    shop.until_row(
        "web",
        &[
            "Unhealthy",
            "0 of 1 replicas are available",
            "crash loop: it exited with code 2",
        ],
    );
    shop.until_row("all", &["RequirementsNotMet", "web, which is not ready"]);
    report_pods(shop, "web", &running());
    shop.until_row("all", &["ReconciliationSucceeded"]);
}

fn repair(shop: &Shop) {
    let (page, secret) = (
        config_map_path("site", "page"),
        "/api/v1/namespaces/site/secrets/key",
    );
    shop.patch(
        &page,
        &json!({"data": {"value": "edited", "theirs": "kept"}}),
    );
    shop.until(&page, "/data", json!({"value": "one", "theirs": "kept"}));
    shop.until(
        &format!("{PACKAGES}/site"),
        "/status/lastRepair/message",
        json!("ConfigMap site/page was edited: data.value"),
    );
    shop.patch(secret, &json!({"data": {"key": null}}));
    shop.until(secret, "/data/key", json!("b25l"));
    shop.patch(
        &page,
        &json!({"metadata": {"labels": null}, "data": {"value": "unlabelled"}}),
    );
    shop.until(&page, "/data/value", json!("one"));
    shop.delete(&page);
    shop.until(&page, "/data/value", json!("one"));
}

fn an_autoscaler_keeps_its_replicas(shop: &Shop) {
    shop.kubectl("scale deployment web -n web --replicas 0")
        .ok();
    shop.until(WEB, "/spec/replicas", json!(1));
    shop.patch(
        &format!("{WEB}/scale?fieldManager=dashboard"),
        &json!({"spec": {"replicas": 4}}),
    );
    shop.until(WEB, "/spec/replicas", json!(1));
    shop.kubectl("autoscale deployment web -n web --min 2 --max 5")
        .ok();
    shop.until(WEB, "/spec/replicas", json!(2));
    shop.run("install web@1.1.0 -y").ok();
    shop.until_row(
        "web",
        &["Progressing", "Deployment web/web", "of 2 replicas"],
    );
    assert_eq!(
        (
            value(shop, "web", "new"),
            &shop.get(WEB)["spec"]["replicas"]
        ),
        (json!("new"), &json!(2))
    );

    // A version with another number sets it, and so does `adopt`.
    shop.run("install web@1.2.0 -y").ok();
    shop.until(WEB, "/spec/replicas", json!(0));
    shop.until_row("web", &["ReconciliationSucceeded 1.2.0"]);
    shop.kubectl("delete hpa web -n web").ok();
    shop.patch(
        &format!("{WEB}/scale?fieldManager=cluster-proportional-autoscaler"),
        &json!({"spec": {"replicas": 3}}),
    );
    shop.until_row("web", &["Unhealthy", "of 3 replicas"]);
    shop.run("adopt web@1.2.0 --allow-restart -y").ok();
    shop.until(WEB, "/spec/replicas", json!(0));
}

fn other_managers_fields(shop: &Shop) {
    shop.patch(
        &format!("{PACKAGES}/site"),
        &json!({"spec": {"driftPolicy": "Report"}}),
    );
    shop.until(
        &format!("{PACKAGES}/site"),
        "/status/conditions/0/observedGeneration",
        json!(3),
    );
    shop.patch(
        &config_map_path("site", "page"),
        &json!({"data": {"value": "by hand"}}),
    );
    shop.delete(&config_map_path("site", "same"));
    eventually("the drift to be listed", || {
        let listed = shop.run("list").ok();
        (listed.contains("site/page was edited: data.value")
            && listed.contains("site/same was deleted"))
        .then_some(())
        .ok_or(listed)
    });
    assert_eq!(value(shop, "site", "page"), "by hand");
    let refusal = shop.run("install site@3.0.0 -y --wait").fails();
    assert_has(
        &refusal,
        &[
            "ConfigMap site/page",
            ".data.value is managed by \"tester\"",
            "kubepkg adopt site",
        ],
    );
    shop.run("adopt site@3.0.0 --allow-overwrite -y --wait")
        .ok();
    assert_eq!(
        [value(shop, "site", "page"), value(shop, "site", "same")],
        ["three", "same"]
    );

    // Repair does not extend to a field that was never ours.
    shop.patch(
        &format!("{PACKAGES}/site"),
        &json!({"spec": {"driftPolicy": "Repair"}}),
    );
    shop.patch(
        &config_map_path("site", "same"),
        &json!({"data": {"theirs": "theirs"}}),
    );
    let plan = shop.run("plan site@4.0.0 --diff").run();
    assert_eq!(plan.code, 1, "{plan}");
    assert_has(
        &plan.stdout,
        &["! ConfigMap site/same: .data.theirs is managed by \"tester\""],
    );
    assert_has(
        &shop.run("install site@4.0.0 -y --wait").fails(),
        &[".data.theirs is managed by \"tester\""],
    );
    assert_eq!(value(shop, "site", "page"), "three");
}
