//! Living beside releases that Helm manages.

use harness::{Product, Shop, config_map};
use serde_json::json;

use super::{CRDS, annotated, assert_has, crd, value};

pub fn helms_releases_are_left_alone(shop: &Shop) {
    let moved = |version, release: &str| {
        Product::new("moved", version)
            .objects([config_map(release, "ours")])
            .install("releaseName", json!(release))
    };
    shop.publish([
        moved("1.0.0", "r1"),
        moved("2.0.0", "r2"),
        Product::new("rival", "1.0.0").objects([crd("Bolt", &["v1"], &["ours"])]),
        Product::new("rival", "2.0.0")
            .objects([config_map("hook", "ours")])
            .install("namespace", json!("moved")),
        Product::new("rival", "3.0.0")
            .objects([annotated(
                config_map("hook", "ours"),
                json!({"helm.sh/hook": "pre-install"}),
            )])
            .install("namespace", json!("moved")),
        Product::new("sharer", "1.0.0")
            .file("Chart.yaml", "apiVersion: v2\nname: main\nversion: 1.0.0\n")
            .file(
                "crds/bolt.yaml",
                crd("Bolt", &["v1"], &["ours"]).to_string(),
            )
            .install("upgradeCRDs", json!("Skip"))
            .with("crds", json!(["bolts.example.org"])),
    ]);
    shop.run("install moved@1.0.0 -y --wait").ok();
    shop.run("install moved@2.0.0 -y --wait").ok();
    let hook = annotated(
        config_map("hook", "theirs"),
        json!({"helm.sh/hook": "pre-install"}),
    );
    Product::new("theirs", "1.0.0")
        .file(
            "Chart.yaml",
            "apiVersion: v2\nname: theirs\nversion: 1.0.0\n",
        )
        .file("crds/bolt.yaml", crd("Bolt", &["v1"], &[]).to_string())
        .file("templates/hook.yaml", hook.to_string())
        .file("templates/r1.yaml", config_map("r1", "theirs").to_string())
        .write(&shop.user, "theirs");
    shop.helm("install r1 theirs/files -n moved").ok();

    for (command, refusal) in [
        (
            "install rival@1.0.0 -y --wait",
            "bolts.example.org was installed by Helm",
        ),
        (
            "install rival@2.0.0 -y --wait",
            "ConfigMap moved/hook is a hook of a Helm release",
        ),
        (
            "install rival@3.0.0 -y --wait",
            "ConfigMap moved/hook is a hook of a Helm release",
        ),
        (
            "rollback moved --wait",
            "the release moved/r1 is someone else's",
        ),
        (
            "install moved@1.0.0 -y --wait",
            "Helm has a release moved/r1",
        ),
    ] {
        assert_has(&shop.run(command).fails(), &[refusal]);
    }
    shop.run("install sharer -y --wait").ok();
    shop.run("remove moved rival sharer --delete-crds -y --wait")
        .ok();
    assert!(shop.get(&format!("{CRDS}/bolts.example.org")).is_object());
    assert_eq!(
        [value(shop, "moved", "r1"), value(shop, "moved", "hook")],
        ["theirs", "theirs"]
    );
    assert!(value(shop, "moved", "r2").is_null());
    assert_eq!(shop.helm("list -n moved -q").ok(), "r1\n");
}
