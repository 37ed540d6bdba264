//! Conflicts, optional requirements, and the requirements of a version that was rolled back to.

use harness::{Product, Shop};
use serde_json::json;

use super::{PACKAGES, assert_has};

pub fn products() -> Vec<Product> {
    let needing = |name, version, range| {
        Product::new(name, version).requires(json!([{"package": "base", "version": range}]))
    };
    vec![
        Product::new("dns", "1.0.0").with("provides", json!(["resolver"])),
        Product::new("jealous", "1.0.0").with("conflicts", json!(["resolver"])),
        Product::new("modest", "1.0.0")
            .requires(json!([{"package": "extra", "version": "^2", "optional": true}])),
        Product::new("letters", "1.0.0").requires(json!([{"capability": "mail"}])),
        Product::new("a-mail", "1.0.0").with("provides", json!(["mail", "resolver"])),
        Product::new("b-mail", "1.0.0").with("provides", json!(["mail"])),
        Product::new("extra", "1.0.0"),
        Product::new("extra", "2.0.0"),
        Product::new("base", "1.0.0"),
        Product::new("base", "2.0.0"),
        needing("top", "1.0.0", "^1"),
        Product::new("top", "2.0.0"),
        needing("any", "1.0.0", ">=1"),
    ]
}

pub fn story(shop: &Shop) {
    let order = |name: &str, version: &str| {
        shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": name}, "spec": {"version": version}}))
    };
    shop.run("install dns modest -y --wait").ok();
    assert_has(
        &shop.run("install jealous -y").fails(),
        &["jealous", "conflicts", "dns"],
    );
    order("jealous", "");
    shop.until_row("jealous", &["Conflict", "resolver, which dns provides"]);
    shop.run("remove dns -y --wait").ok();
    shop.until_row("jealous", &["ReconciliationSucceeded"]);

    // The controller buys no provider that an unrelated package conflicts with.
    order("letters", "");
    shop.kubectl("annotate package letters kubepkg.dev/install-requirements=true")
        .ok();
    shop.until_row("letters", &["ReconciliationSucceeded"]);
    assert!(shop.row("a-mail").is_null());

    assert!(shop.row("extra").is_null());
    assert_has(
        &shop.run("install extra@1.0.0 -y").fails(),
        &["modest", "^2"],
    );
    order("extra", "1.0.0");
    shop.until_row(
        "modest",
        &["RequirementsNotMet", "extra ^2, which is at 1.0.0"],
    );
    shop.run("remove extra -y --wait").ok();
    shop.until_row("modest", &["ReconciliationSucceeded"]);
    rolled_back(shop);
}

fn rolled_back(shop: &Shop) {
    for command in [
        "install top@1.0.0 -y",
        "install top@2.0.0 -y",
        "install base@2.0.0 -y",
    ] {
        shop.run(&format!("{command} --wait")).ok();
    }
    assert_has(
        &shop.run("rollback top --wait").fails(),
        &["top 1.0.0 requires base ^1, which is at 2.0.0"],
    );
    shop.run("rollback base --wait").ok();
    shop.run("install any -y --wait").ok();
    shop.until_row("base", &["RolledBack 1.0.0"]);

    shop.run("rollback top --wait").ok();
    assert_has(&shop.run("install base@2.0.0 -y").fails(), &["top", "^1"]);
    assert_has(
        &shop.run("remove base any -y").fails(),
        &["required by top (^1)"],
    );
    shop.run("remove base any --exclude -y --wait").ok();
    shop.until_row("top", &["RolledBack 1.0.0"]);
}
