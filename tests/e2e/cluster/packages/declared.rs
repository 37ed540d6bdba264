//! Packages in Git: planning files in CI, and publishing from there.

use harness::{Product, Proxy, Shop, config_map, eventually};
use serde_json::json;

use super::{assert_has, config_map_path, greeter, package, shop, until_ready, value};

fn hello(version: &str, text: &str) -> String {
    let spec = json!({"version": version, "components": {"main": {"values": {"text": text}}}});
    userfiles::yaml::value_to_string(&package("hello", spec))
}

#[test]
fn files_of_packages_are_planned_with_whatever_rights_there_are() {
    let shop = shop();
    a_dry_run_publishes_nothing(&shop);
    let many = |version: &str| {
        let map = |at| config_map(&format!("map-{at}"), if at == 0 { version } else { "same" });
        Product::new("many", version).objects((0..60).map(map))
    };
    shop.publish([greeter("hello", "1.0.0"), many("1.0.0"), many("2.0.0")]);
    shop.subscribe();
    let _operator = shop.operator("");
    let plan = |flags: &str| {
        let said = shop.run(&format!("plan -f git --exit-code {flags}")).run();
        (said.code, said.stdout + &said.stderr)
    };
    let expect = |flags: &str, code: i32, parts: &[&str]| {
        let (actual, said) = plan(flags);
        assert_eq!(actual, code, "{said}");
        assert_has(&said, parts);
    };
    shop.user.write("git/apps/hello.yml", hello("^1", "one"));
    shop.user
        .write("git/other.yaml", config_map("other", "").to_string());
    expect(
        "",
        3,
        &["install", "+ ConfigMap hello/hello", "ConfigMap other"],
    );
    shop.kubectl("apply -f git/apps").ok();
    until_ready(&shop, "hello");
    expect("", 0, &["keep"]);

    shop.publish([greeter("hello", "1.1.0"), greeter("hello", "2.0.0")]);
    assert_has(&shop.run("repo update").ok(), &["site"]);
    shop.until_row("hello", &["ReconciliationSucceeded", "1.1.0"]);
    assert_has(
        &shop.run("repo update sitr").fails(),
        &["did you mean site"],
    );
    shop.user.write("git/apps/hello.yml", hello("^2", "two"));
    let diff = [
        "upgrade",
        r#"data.chart: "1.1.0" → "2.0.0""#,
        r#"data.value: "one" → "two""#,
    ];
    expect("", 3, &diff);
    let reader = json!({"metadata": {"name": "reader"}, "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]});
    shop.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", &reader);
    shop.kubectl("create clusterrolebinding reader --clusterrole reader --user ci")
        .ok();
    eventually("the rights", || {
        shop.kubectl("auth can-i list secrets --as ci")
            .run()
            .result()
    });
    expect(
        "--as ci",
        3,
        &[&diff[..], &["you may make no dry runs"]].concat(),
    );
    assert_eq!(value(&shop, "hello", "hello"), "one");

    for (text, cause) in [
        (
            hello("^2", "two").replace("version:", "verison:"),
            "hello.yml: line",
        ),
        (hello("^9", "two"), "2.0.0"),
        (format!("{0}---\n{0}", hello("^2", "two")), "there twice"),
        ("text: two".to_owned(), "name it before -f"),
    ] {
        shop.user.write("git/apps/hello.yml", text);
        expect("", 1, &[cause]);
    }
    only_what_changes_or_has_drifted_gets_a_dry_run(&shop);

    shop.user.write("site/index.yaml", "damaged");
    assert_has(&shop.run("repo update").fails(), &["not updated: site"]);
}

fn a_dry_run_publishes_nothing(shop: &Shop) {
    greeter("hello", "0.1.0").write(&shop.user, "early");
    let publish = |flags: &str| {
        shop.run(&format!(
            "publish early --to trial --sign-key key.key {flags}"
        ))
    };
    assert_has(&publish("--dry-run").ok(), &["hello", "0.1.0"]);
    assert!(!shop.user.path("trial").exists());
    publish("").ok();
    let index = || std::fs::read(shop.user.path("trial/index.yaml")).unwrap();
    let before = index();
    shop.user.write("early/files/values.yaml", "text: other");
    assert_has(&publish("--dry-run").fails(), &["values.yaml"]);
    publish("--dry-run --next-build").ok();
    assert!(index() == before);
}

fn only_what_changes_or_has_drifted_gets_a_dry_run(shop: &Shop) {
    shop.run("install many@1.0.0 -y --wait").ok();
    super::set_spec(shop, "many", json!({"driftPolicy": "Report"}));
    until_ready(shop, "many");
    shop.delete(&config_map_path("many", "map-7"));
    let proxy = Proxy::start(&shop.cluster);
    shop.user.write("proxy", proxy.kubeconfig());
    let diff = shop.run("plan many@2.0.0 --diff --kubeconfig proxy").ok();
    assert_has(&diff, &["~ ConfigMap many/map-0", "+ ConfigMap many/map-7"]);
    assert_eq!(proxy.dry_runs(), 2);
}
