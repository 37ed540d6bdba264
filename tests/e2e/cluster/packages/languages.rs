//! What the controller reports reaches each program in its own language.

use harness::{Product, config_map, eventually};
use serde_json::json;

use super::{CRDS, PACKAGES, assert_has, checked, shop};
use crate::Programs;

#[test]
fn the_cause_of_a_failure_is_russian_in_1sctl_and_english_in_kubepkg() {
    let shop = shop();
    let _operator = shop.operator("");
    let leak = r#"{{ fail (print "wrong password " .Values.password) }}"#;
    let safe = json!({"safe": true});
    shop.publish([
        checked("till", "1.0.0", "sound"),
        checked("till", "2.0.0", "broken").with("rollback", safe),
        Product::new("vault", "1.0.0")
            .file("Chart.yaml", "apiVersion: v2\nname: main\nversion: 1.0.0\n")
            .file("templates/a.yaml", config_map("a", "a").to_string())
            .file("templates/b.yaml", leak),
    ]);
    shop.subscribe();
    let ctl = |words: &str| shop.user.ctl(&Vec::from_iter(words.split_whitespace()));

    shop.run("install till@1.0.0 -y --wait").ok();
    let russian = "версия 2.0.0 не проведена: ConfigMap till/state: ";
    let english =
        "2.0.0 failed: ConfigMap till/state: `data.value == 'broken'` holds; 1.0.0 was restored";
    for shown in [ctl("закупить till@2.0.0 --да").fails(), ctl("остатки").ok()] {
        assert_has(&shown, &[russian, "восстановлена версия 1.0.0"]);
        assert!(!shown.contains("holds"), "{shown}");
    }
    let history = ctl("пакеты история till").ok();
    assert!(
        history.contains("ConfigMap till/state") && !history.contains("holds"),
        "{history}"
    );
    assert_has(&shop.run("list").ok(), &[english]);
    assert_has(
        &shop.run("history till").ok(),
        &["`data.value == 'broken'` holds"],
    );
    assert_eq!(shop.row("till")["message"], english);

    // A value from a Secret is hidden in the arguments as it is in the text.
    let secret =
        json!({"metadata": {"name": "vault"}, "stringData": {"values.yaml": "password: hunter2"}});
    shop.create("/api/v1/namespaces/kubepkg-system/secrets", &secret);
    let main = json!({"valuesFrom": [{"kind": "Secret", "name": "vault"}]});
    let package = json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "vault"}, "spec": {"components": {"main": main}}});
    shop.create(PACKAGES, &package);
    shop.until_row("vault", &["wrong password ***"]);
    assert_has(
        &ctl("остатки").ok(),
        &["компонент «main»: Helm не может", "wrong password ***»"],
    );
    let events = eventually("the event", || {
        let events = shop.get("/api/v1/namespaces/default/events").to_string();
        (events.contains("kubepkg.helm-failed").then_some(events)).ok_or("none yet")
    });
    assert!(!format!("{events}{}", shop.get(PACKAGES)).contains("hunter2"));

    // The first release's CRD has no place for the details.
    let details = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/conditions/items/properties/messageDetails";
    let (path, patch) = (
        format!("{CRDS}/packages.kubepkg.dev"),
        json!([{"op": "remove", "path": details}]),
    );
    (shop.request("PATCH", &path, "application/json-patch+json", &patch)).unwrap();
    eventually("the English to be quoted", || {
        let shown = ctl("остатки").ok();
        let quoted = shown.contains("«2.0.0 failed: ConfigMap till/state");
        quoted.then_some(()).ok_or(shown)
    });
}
