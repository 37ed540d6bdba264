//! What moves a package to another version, build or supplier, and what a plan says beforehand.

use harness::{FileServer, Product, Shop, config_map};
use serde_json::{Value, json};

use super::{PACKAGES, assert_has, shop, value};
use crate::Programs;

fn product(name: &str, version: &str, text: &str) -> Product {
    Product::new(name, version).objects([config_map("version", text)])
}

fn spec(shop: &Shop, package: &str) -> Value {
    shop.get(&format!("{PACKAGES}/{package}"))["spec"].clone()
}

#[test]
fn a_package_moves_only_as_it_is_told() {
    let shop = shop();
    let _operator = shop.operator("");
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let any_claim =
        json!([{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "current": "true"}]);
    shop.publish([
        product("web", "1.0.0", "1.0.0"),
        product("web", "2.0.0", "2.0.0").with("rollback", json!({"safe": true})),
        product("till", "0.1.0", "first"),
        product("store", "1.0.0", "a")
            .objects([claim, config_map("old", "a")])
            .install("healthCheckExprs", any_claim),
        product("store", "2.0.0", "b").objects([config_map("new", "b")]),
        product("both", "1.0.0", "site"),
        product("needy", "1.0.0", "a").requires(json!([{"package": "both"}])),
    ]);
    shop.subscribe();
    a_value_changes_alone(&shop);
    builds(&shop);
    what_is_kept(&shop);
    suppliers(&shop);
    a_subscription_keeps_what_is_not_named(&shop);
}

fn a_value_changes_alone(shop: &Shop) {
    shop.run("install web@1.0.0 -y --wait").ok();
    assert_has(
        &shop.run("install web --set msg=x -y --wait").ok(),
        &[
            "reapply",
            "it is not undone, since the version does not say rollback.safe",
            "kubepkg rollback web",
        ],
    );
    assert_eq!(
        spec(shop, "web"),
        json!({"version": "1.0.0", "components": {"main": {"values": {"msg": "x"}}}})
    );
    assert_eq!(value(shop, "web", "version"), "1.0.0");

    assert_has(
        &shop.run("install web -y --wait").ok(),
        &["upgrade", "if the change fails, it is undone"],
    );
    shop.run("rollback web --wait").ok();
    shop.run("install web --set msg=y -y --wait").ok();
    assert_eq!(value(shop, "web", "version"), "1.0.0");

    shop.patch(
        &format!("{PACKAGES}/web"),
        &json!({"spec": {"upgrade": {"atomic": false}}}),
    );
    assert_has(
        &shop.user.ctl(&["смета", "web"]).ok(),
        &["upgrade.atomic: false", "1sctl сторно web"],
    );
}

fn builds(shop: &Shop) {
    let runs = |text: &str, build: u32| {
        assert_eq!(
            (value(shop, "till", "version"), &shop.row("till")["build"]),
            (json!(text), &json!(build))
        );
    };
    let publish = |text: &str| {
        product("till", "0.1.0", text).write(&shop.user, "till");
        shop.run(&format!(
            "publish till --to site --sign-key key.key --next-build --base-url {}",
            shop.server.url()
        ))
        .ok();
        shop.refresh();
    };
    let first = {
        shop.run("install till@0.1.0 -y --wait").ok();
        u32::try_from(shop.row("till")["build"].as_u64().unwrap()).unwrap()
    };
    publish("second");
    publish("third");
    let (second, third) = (first + 1, first + 2);
    shop.run("install till@0.1.0 -y --wait").ok();
    for listing in ["list", "history till", "search till"] {
        assert_has(
            &shop.run(listing).ok(),
            &[&format!("0.1.0 (build {third})")],
        );
    }

    assert_has(
        &shop.run("install till --build 1 -y").fails(),
        &["name it in full"],
    );
    assert_has(
        &shop.run("install till@0.1.0 --build 9 -y").fails(),
        &["has no build 9"],
    );
    assert_has(
        &shop
            .run(&format!("install till@0.1.0 --build {first} -y --wait"))
            .ok(),
        &["downgrade"],
    );
    shop.run("install till --set a=b -y --wait").ok();
    runs("first", first);
    shop.run("install till@0.1.0 -y --wait").ok();
    runs("third", third);

    shop.run(&format!(
        "yank till@0.1.0 --build {third} --from site --sign-key key.key --reason leaks"
    ))
    .ok();
    shop.refresh();
    shop.run("install till --set a=c -y --wait").ok();
    runs("third", third);
    shop.run("install till@0.1.0 -y --wait").ok();
    runs("second", second);
    assert_has(
        &shop
            .run(&format!("install till@0.1.0 --build {third} -y"))
            .fails(),
        &["leaks"],
    );
}

fn what_is_kept(shop: &Shop) {
    let (claim, command) = ("PersistentVolumeClaim store/data", "kubectl ");
    shop.run("install store@1.0.0 -y --wait").ok();
    let asked = shop.run("install store@2.0.0").stdin("n\n").run();
    for plan in [shop.run("plan store@2.0.0").ok(), asked.stdout] {
        assert_has(
            &plan,
            &["- ConfigMap store/old", &format!("= {claim}"), command],
        );
        assert!(!plan.contains("store/new"), "{plan}");
    }
    for words in ["install store@2.0.0 -y --wait", "list", "history store"] {
        assert_has(
            &shop.run(words).ok(),
            &[&format!("store: {claim} was kept; to delete it: {command}")],
        );
    }
    assert_has(
        &shop.user.ctl(&["остатки"]).ok(),
        &[&format!("{claim} сохранён")],
    );
    assert_has(
        &shop.run("rollback store --dry-run").ok(),
        &["- ConfigMap store/new", "+ ConfigMap store/old"],
    );
    assert_eq!(value(shop, "store", "new"), "b");
    assert!(!shop.run("rollback store --wait").ok().contains("was kept"));
    assert_has(
        &shop.run("rollback store --to 2 --wait").ok(),
        &[&format!("= {claim}"), &format!("{claim} was kept")],
    );
}

fn suppliers(shop: &Shop) {
    product("till", "0.1.0", "rival").write(&shop.user, "theirs/till");
    product("both", "1.0.0", "rival").write(&shop.user, "theirs/both");
    let rival = FileServer::start(shop.user.path("rival"));
    shop.run(&format!(
        "publish theirs --to rival --sign-key key.key --base-url {}",
        rival.url()
    ))
    .ok();
    shop.run(&format!(
        "repo add rival {} --public-key key.pub",
        rival.url()
    ))
    .ok();

    shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "both"}, "spec": {}}));
    shop.until_row(
        "both",
        &["VersionNotAvailable", "rival and site", "spec.repository"],
    );
    shop.run("remove both -y --wait").ok();
    for words in ["install both -y", "install needy -y"] {
        assert_has(
            &shop.run(words).fails(),
            &["rival and site", "kubepkg install both --repository"],
        );
    }
    shop.run("install needy --wait").stdin("site\ny\n").ok();
    assert_eq!(value(shop, "both", "version"), "site");

    shop.run("install till@0.1.0 --set a=d -y --wait").ok();
    assert_eq!(value(shop, "till", "version"), "second");
    shop.run("install till --repository rival -y --wait").ok();
    assert_eq!(value(shop, "till", "version"), "rival");
}

fn a_subscription_keeps_what_is_not_named(shop: &Shop) {
    let add = |flags: &str| {
        shop.run(&format!(
            "repo add site {}/index.yaml {flags}",
            shop.server.url()
        ))
    };
    let site = || shop.get("/apis/kubepkg.dev/v1/repositories/site")["spec"].clone();
    add("--priority 7").ok();
    assert_has(&add("--interval 1h").ok(), &["site is updated"]);
    let before = site();
    assert!(
        before["priority"] == 7 && before["publicKeys"].is_array(),
        "{before}"
    );

    shop.run("repo keygen other").ok();
    for (flags, warning) in [
        ("--allow-unsigned", "its keys are dropped"),
        (
            "--public-key key.pub --public-key other.pub",
            "a key is trusted that was not",
        ),
        ("--plain-http-registry registry.invalid", "without TLS"),
    ] {
        assert_has(
            &add(flags).stdin("n\n").fails(),
            &[warning, "nothing was changed"],
        );
        assert_eq!(site(), before);
    }
    add("--allow-unsigned -y").ok();
    assert_eq!(
        site(),
        json!({"url": before["url"], "priority": 7, "interval": before["interval"], "allowUnsigned": true})
    );
    add("--public-key key.pub").ok();
    assert_eq!(site(), before);
}
