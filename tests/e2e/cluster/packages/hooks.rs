//! What hooks leave behind, and a removal that is called off.

use harness::{Product, Shop, config_map};
use serde_json::{Value, json};

use super::{PACKAGES, annotated, assert_has, checked, config_map_path, value};

pub fn products() -> Vec<Product> {
    let hook =
        |name, text, events| annotated(config_map(name, text), json!({"helm.sh/hook": events}));
    // One file has both a hook and an ordinary object.
    let once = format!(
        "{{{{ if .Release.IsInstall }}}}\n{}\n{{{{ end }}}}\n---\n{}\n",
        hook("password", "{{ randAlpha 12 }}", "pre-install"),
        config_map("state", "{{ .Values.state }}"),
    );
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "true", "failed": "data.value == 'broken'"});
    let mut held = config_map("held", "held");
    held["metadata"]["finalizers"] = json!(["example.org/hold"]);
    let last = annotated(
        config_map("last", "last"),
        json!({"helm.sh/hook": "post-install"}),
    );
    vec![
        Product::new("vault", "1.0.0")
            .file("Chart.yaml", "apiVersion: v2\nname: main\nversion: 1.0.0\n")
            .file("templates/a.yaml", once)
            .file(
                "templates/b.yaml",
                hook("each", "{{ .Values.state }}", "pre-install,pre-upgrade").to_string(),
            )
            .install("healthCheckExprs", json!([check])),
        checked("regret", "1.0.0", "good").objects([held, last]),
    ]
}

pub fn story(shop: &Shop) {
    let install = |state: &str| shop.run(&format!("install vault --set state={state} -y --wait"));
    assert_has(&install("broken").fails(), &["UpgradeFailed"]);
    let password = value(shop, "vault", "password");
    assert!(password.is_string());
    install("broken").fails();
    // The end of the install, and two upgrades that do not render the password.
    for state in ["one", "two", "three"] {
        install(state).ok();
        let found = ["password", "each", "state"].map(|name| value(shop, "vault", name));
        assert_eq!(found, [password.clone(), json!(state), json!(state)]);
    }
    let plan = shop.run("plan vault --set state=four --diff").ok();
    assert_has(&plan, &["vault/each runs as a pre-upgrade hook"]);
    assert!(!plan.contains("pre-install"), "{plan}");
    shop.run("remove vault -y --wait").ok();
    assert!(value(shop, "vault", "password").is_null());

    shop.run("install regret -y --wait").ok();
    shop.run("remove regret -y").ok();
    shop.until_row("regret", &["Removing", "example.org/hold"]);
    shop.kubectl("annotate package regret kubepkg.dev/orphan=true")
        .ok();
    shop.until(&format!("{PACKAGES}/regret"), "", Value::Null);
    shop.patch(
        &config_map_path("regret", "held"),
        &json!({"metadata": {"finalizers": null}}),
    );
    assert_eq!(value(shop, "regret", "last"), "last");
}
