//! Changes by hooks, applications and other controllers that drift repair leaves alone.

use harness::{Product, Shop, config_map, eventually};
use serde_json::json;

use super::{PACKAGES, annotated, assert_has, config_map_path, job, report_pods};

pub fn products() -> Vec<Product> {
    let mut patcher = annotated(job("patch"), json!({"helm.sh/hook": "post-install"}));
    patcher["spec"]["completions"] = json!(1);
    let product = |version, policy, contested| {
        let mut settings = config_map("settings", version);
        settings["data"] =
            json!({"value": version, "policy": policy, "tls.key": "", "contested": contested});
        Product::new("gate", version).objects([settings, patcher.clone()])
    };
    vec![
        product("1.0.0", "Ignore", "ours"),
        product("2.0.0", "Ignore", "ours"),
        product("3.0.0", "Audit", "new"),
    ]
}

pub fn story(shop: &Shop) {
    let (path, package) = (
        config_map_path("gate", "settings"),
        format!("{PACKAGES}/gate"),
    );
    let set = |manager: &str, field: &str, text: &str| {
        shop.patch(
            &format!("{path}?fieldManager={manager}"),
            &json!({"data": {field: text}}),
        );
    };
    let data = |version, policy, contested| json!({"value": version, "policy": policy, "tls.key": "made", "contested": contested});
    shop.run("install gate@1.0.0 -y").ok();
    shop.until(
        "/apis/batch/v1/namespaces/gate/jobs/patch",
        "/kind",
        json!("Job"),
    );
    set("hook", "policy", "Fail");
    report_pods(shop, "gate", &json!({"phase": "Succeeded"}));
    shop.until_row("gate", &["ReconciliationSucceeded"]);
    set("application", "tls.key", "made");
    set("tester", "value", "edited");
    shop.until(&path, "/data", data("1.0.0", "Fail", "ours"));

    for _repaired in 0..3 {
        set("rival", "contested", "theirs");
        shop.until(&path, "/data/contested", json!("ours"));
    }
    set("rival", "contested", "theirs");
    let report =
        r#"ConfigMap gate/settings: .data.contested is left to "rival", which keeps changing it"#;
    let drift = || shop.get(&package)["status"]["conditions"][1]["message"].clone();
    eventually("the report", || {
        (drift() == report).then_some(()).ok_or(drift())
    });
    set("tester", "value", "edited");
    shop.until(&path, "/data", data("1.0.0", "Fail", "theirs"));

    // None of the three blocks an upgrade, and only another value takes a field back.
    shop.patch(&package, &json!({"spec": {"driftPolicy": "Report"}}));
    shop.run("install gate@2.0.0 -y --wait").ok();
    assert_eq!(
        (&shop.get(&path)["data"], drift()),
        (&data("2.0.0", "Fail", "theirs"), json!(report))
    );
    assert_has(
        &shop.run("plan gate@3.0.0 --diff").ok(),
        &[r#"data.policy: "Fail" → "Audit""#],
    );
    shop.run("install gate@3.0.0 -y --wait").ok();
    assert_eq!(
        (&shop.get(&path)["data"], drift()),
        (&data("3.0.0", "Audit", "new"), json!(null))
    );
}
