//! What a Package says beyond its version: instances, values from elsewhere, patches, ignored
//! fields, order and suspension.

use harness::{Product, Shop, config_map};
use serde_json::{Value, json};

use super::{
    PACKAGES, assert_has, config_map_path, deployment, greeter, package, set_spec, shop,
    until_ready, value,
};

#[test]
fn a_package_says_how_often_with_what_and_when_it_is_applied() {
    let shop = shop();
    let plain = |version, text: &str| {
        let mut map = config_map("map", text);
        (map["data"]["own"], map["data"]["other"]) = (json!(version), json!("ours"));
        Product::new("plain", version).objects([map])
    };
    shop.publish([
        greeter("hello", "1.0.0"),
        greeter("hello", "1.1.0"),
        plain("1.0.0", "first"),
        plain("2.0.0", "first"),
        plain("3.0.0", "third"),
        Product::new("app", "1.0.0").objects([deployment("app", 1), config_map("spare", "")]),
    ]);
    shop.subscribe();
    let _operator = shop.operator("");
    instances_are_apart(&shop);
    values_are_followed_and_hidden(&shop);
    ignored_fields_stay_with_others(&shop);
    patches_order_and_waiting(&shop);
    a_suspended_package_is_left_alone(&shop);
}

fn instances_are_apart(shop: &Shop) {
    let install = |words: &str| shop.run(&format!("install {words} -y --wait"));
    install("hello").ok();
    install("blue --package hello@1.0.0 -n blue --set text=b").ok();
    shop.create(PACKAGES, &package("green", json!({"package": "hello"})));
    until_ready(shop, "green");
    let data = |namespace, name| shop.get(&config_map_path(namespace, name))["data"].clone();
    assert_eq!(
        data("blue", "blue"),
        json!({"value": "b", "chart": "1.0.0"})
    );
    assert_eq!(
        data("hello", "green"),
        json!({"value": "usual", "chart": "1.1.0"})
    );
    assert_eq!(shop.row("blue")["available"], "1.1.0");
    install("blue").ok();
    assert_eq!(
        data("blue", "blue"),
        json!({"value": "b", "chart": "1.1.0"})
    );
    assert_has(
        &install("red --package helo").fails(),
        &["did you mean hello"],
    );
    assert_has(
        &install("blue --package plain").fails(),
        &["another package"],
    );
    assert_has(&install("blue -n green").fails(), &["namespace blue"]);
    let turned = json!({"spec": {"package": "plain"}});
    let path = format!("{PACKAGES}/blue");
    let refusal = shop.request("PATCH", &path, "application/merge-patch+json", &turned);
    assert_has(&refusal.unwrap_err().to_string(), &["remove it first"]);
    shop.run("remove green -y --wait").ok();
    assert_eq!(
        [value(shop, "hello", "green"), value(shop, "hello", "hello")],
        [Value::Null, json!("usual")]
    );
    assert_has(&shop.run("show values blue").ok(), &["# What it says."]);
}

fn values_are_followed_and_hidden(shop: &Shop) {
    let (map, secret) = (
        config_map_path("blue", "common"),
        "/api/v1/namespaces/blue/secrets/login",
    );
    let from = json!([
        {"kind": "ConfigMap", "namespace": "blue", "name": "common"},
        {"kind": "Secret", "namespace": "blue", "name": "login", "valuesKey": "password", "targetPath": "text", "optional": true},
    ]);
    set_spec(
        shop,
        "blue",
        json!({"components": {"main": {"values": null, "valuesFrom": from}}}),
    );
    shop.until_row(
        "blue",
        &[
            "InvalidConfiguration",
            "ConfigMap blue/common does not exist",
        ],
    );
    let common =
        json!({"metadata": {"name": "common"}, "data": {"values.yaml": "text: from-the-map"}});
    shop.create("/api/v1/namespaces/blue/configmaps", &common);
    let shows = |text: &str| {
        shop.until(&config_map_path("blue", "blue"), "/data/value", json!(text));
        until_ready(shop, "blue");
    };
    shows("from-the-map");
    let login =
        json!({"metadata": {"name": "login"}, "stringData": {"password": "{0755,пароль}\\"}});
    shop.create("/api/v1/namespaces/blue/secrets", &login);
    shows("{0755,пароль}\\");
    let revision = shop.row("blue")["revision"].as_u64().unwrap();
    shop.patch(&map, &json!({"data": {"unused": "1"}}));
    shop.patch(
        secret,
        &json!({"stringData": {"password": "second-secret"}}),
    );
    shows("second-secret");
    shop.until(
        &format!("{PACKAGES}/blue"),
        "/status/currentRevision",
        json!(revision + 1),
    );
    until_ready(shop, "blue");

    let back = shop.run("rollback blue --dry-run").ok();
    assert_has(&back, &[r#"data.value: "***" → "***""#]);
    let mut shown = back + &shop.run("plan blue --set text=open --diff").ok();
    shown += &shop.run("template blue").ok();
    shop.patch(
        &map,
        &json!({"data": {"values.yaml": "text: [from-the-map"}}),
    );
    shop.until_row("blue", &["not a YAML map"]);
    shown += &shop.run("status blue").ok();
    for collection in [
        PACKAGES,
        "/apis/kubepkg.dev/v1/packagerevisions",
        "/api/v1/events",
    ] {
        shown += &shop.get(collection).to_string();
    }
    for hidden in ["from-the-map", "0755,", "second-secret"] {
        assert!(!shown.contains(hidden), "{hidden} is in {shown}");
    }
}

fn ignored_fields_stay_with_others(shop: &Shop) {
    let path = config_map_path("plain", "map");
    let rules = json!([{"target": {"kind": "ConfigMap"}, "paths": ["/*/value"]}]);
    shop.create(
        PACKAGES,
        &package("plain", json!({"version": "1.0.0", "driftIgnore": rules})),
    );
    until_ready(shop, "plain");
    let meddle = || {
        shop.patch(
            &path,
            &json!({"data": {"value": "theirs", "other": "theirs"}}),
        );
        shop.until(&path, "/data/other", json!("ours"));
    };
    meddle();
    assert_eq!(value(shop, "plain", "map"), "theirs");
    shop.run("install plain@2.0.0 -y --wait").ok();
    assert_eq!(
        shop.get(&path)["data"],
        json!({"value": "theirs", "own": "2.0.0", "other": "ours"})
    );
    shop.run("install plain@3.0.0 -y --wait").ok();
    assert_eq!(value(shop, "plain", "map"), "third");
    meddle();
    set_spec(shop, "plain", json!({"driftIgnore": null}));
    shop.until(&path, "/data/value", json!("third"));
    assert_eq!(shop.row("plain")["revision"], 3);
}

fn patches_order_and_waiting(shop: &Shop) {
    let patches = json!([
        {"target": {"kind": "Deployment"}, "patch": "spec: {template: {spec: {containers: [{name: app, args: [-v]}]}}}"},
        {"target": {"name": "app"}, "patch": "- {op: replace, path: /spec/replicas, value: 2}"},
        {"patch": "{$patch: delete, kind: ConfigMap, metadata: {name: spare}}"},
    ]);
    shop.create(
        PACKAGES,
        &package("app", json!({"components": {"main": {"patches": patches}}})),
    );
    shop.create(
        PACKAGES,
        &package("after", json!({"package": "hello", "dependsOn": ["app"]})),
    );
    shop.until_row("app", &["Progressing", "Deployment app/app"]);
    shop.until_row("after", &["waiting for app, which is not ready"]);
    assert_eq!(
        [value(shop, "hello", "after"), value(shop, "app", "spare")],
        [Value::Null, Value::Null]
    );
    let spec = shop.get("/apis/apps/v1/namespaces/app/deployments/app")["spec"].clone();
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!(
        json!([spec["replicas"], container["image"], container["args"]]),
        json!([2, "app.invalid/app:1", ["-v"]])
    );

    set_spec(shop, "app", json!({"upgrade": {"wait": false}}));
    until_ready(shop, "after");
    assert_has(&shop.run("status after").ok(), &["├─ ✓ requires app"]);
    assert_has(&shop.run("remove app -y").fails(), &["required by after"]);
    set_spec(shop, "app", json!({"dependsOn": ["after"]}));
    shop.until_row("app", &["in a circle: app → after → app"]);
    set_spec(shop, "app", json!({"dependsOn": null}));
    until_ready(shop, "after");
}

fn a_suspended_package_is_left_alone(shop: &Shop) {
    shop.run("suspend hello").ok();
    shop.delete(&config_map_path("hello", "hello"));
    set_spec(
        shop,
        "hello",
        json!({"components": {"main": {"values": {"text": "later"}}}}),
    );
    // By the time that it has upgraded another package, it has heard of both.
    shop.run("install after --set text=x -y --wait").ok();
    assert_eq!(value(shop, "hello", "hello"), Value::Null);
    assert_has(&shop.run("list").ok(), &["hello: suspended"]);
    for words in [
        "install hello -y",
        "rollback hello --to 1",
        "remove hello -y",
    ] {
        assert_has(&shop.run(words).fails(), &["kubepkg resume hello"]);
    }
    shop.run("resume hello --wait").ok();
    assert_eq!(value(shop, "hello", "hello"), "later");
    shop.run("suspend hello").ok();
    shop.run("resume hello --wait").ok();
    assert_eq!(shop.row("hello")["revision"], 2);

    shop.run("suspend hello").ok();
    shop.delete(&format!("{PACKAGES}/hello"));
    shop.until_row(
        "hello",
        &["RemovalFailed", "suspended, so nothing is deleted"],
    );
    assert_eq!(value(shop, "hello", "hello"), "later");
    shop.run("resume hello").ok();
    shop.until(&config_map_path("hello", "hello"), "/kind", Value::Null);
}
