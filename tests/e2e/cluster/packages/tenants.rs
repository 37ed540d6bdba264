//! A package that is applied with the rights of a service account.

use harness::{Shop, config_map, eventually};
use serde_json::{Value, json};

use super::{
    PACKAGES, annotated, assert_has, config_map_path, greeter, package, set_spec, shop,
    until_ready, value,
};

#[test]
fn a_tenants_package_does_no_more_than_its_service_account_may() {
    let shop = shop();
    for words in [
        "create namespace team",
        "create serviceaccount deployer -n team",
        "create rolebinding deployer -n team --clusterrole admin --serviceaccount team:deployer",
        "create secret generic common -n default --from-literal values.yaml=",
        "create configmap victim -n default --from-literal value=theirs",
    ] {
        shop.kubectl(words).ok();
    }
    let common = json!({"stringData": {"values.yaml": "text: the-owners-secret"}});
    shop.patch("/api/v1/namespaces/default/secrets/common", &common);
    // The rules of `admin` are gathered a moment after the cluster's start.
    let may = "auth can-i create secrets -n team --as system:serviceaccount:team:deployer";
    eventually("the rights", || shop.kubectl(may).run().result());
    let _operator = shop.operator("--values-secret default/common");
    let mark = config_map_path("kubepkg-system", "unelected-controller");
    shop.until(&mark, "/kind", json!("ConfigMap"));

    greeter("hello", "1.0.0").write(&shop.user, "hello");
    let install = "web --chart hello/files -n team --service-account team/deployer";
    shop.run(&format!("install {install} -y --wait")).ok();
    assert_eq!(value(&shop, "team", "web"), "usual");
    shop.delete(&config_map_path("team", "web"));
    shop.until(
        &config_map_path("team", "web"),
        "/data/value",
        json!("usual"),
    );

    let mut elsewhere = config_map("stray", "");
    elsewhere["metadata"]["namespace"] = json!("default");
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "stray"}});
    let hook = annotated(elsewhere.clone(), json!({"helm.sh/hook": "pre-upgrade"}));
    let lookup = config_map(
        "loot",
        "{{ (lookup `v1` `Secret` `default` `common`).data }}",
    );
    for object in [elsewhere, role, lookup, hook] {
        shop.user.write(
            "hello/files/templates/more.yaml",
            userfiles::yaml::value_to_string(&object),
        );
        let refusal = shop.run(&format!("install {install} -y --wait")).fails();
        assert_has(&refusal, &["system:serviceaccount:team:deployer", "cannot"]);
    }
    assert_eq!(
        [
            value(&shop, "default", "stray"),
            value(&shop, "team", "loot")
        ],
        [Value::Null, Value::Null]
    );
    std::fs::remove_file(shop.user.path("hello/files/templates/more.yaml")).unwrap();
    shop.run(&format!("install {install} -y --wait")).ok();

    let from = json!([{"kind": "Secret", "namespace": "default", "name": "common"}]);
    set_spec(
        &shop,
        "web",
        json!({"components": {"web": {"valuesFrom": from}}}),
    );
    shop.until_row("web", &["Secret default/common cannot be read"]);
    let patch = json!([{"target": {}, "patch": "[{op: add, path: /metadata, value: {name: victim, namespace: default}}]"}]);
    set_spec(
        &shop,
        "web",
        json!({"components": {"web": {"valuesFrom": null, "patches": patch}}}),
    );
    shop.patch(
        &format!("{PACKAGES}/web"),
        &json!({"metadata": {"annotations": {"kubepkg.dev/adopt": "true"}}}),
    );
    shop.until_row("web", &["default/victim", "cannot patch"]);
    assert_eq!(value(&shop, "default", "victim"), "theirs");
    set_spec(&shop, "web", json!({"components": null}));
    until_ready(&shop, "web");

    shop.kubectl("delete rolebinding deployer -n team").ok();
    eventually("their loss", || {
        shop.kubectl(may).run().result().map_or(Ok(()), Err)
    });
    shop.run("remove web -y").ok();
    shop.until_row("web", &["cannot delete"]);
    assert_eq!(value(&shop, "team", "web"), "usual");
    set_spec(&shop, "web", json!({"serviceAccount": null}));
    shop.until(&format!("{PACKAGES}/web"), "/kind", Value::Null);
    the_documented_policy_binds_a_tenant_to_its_account(&shop);
}

fn the_documented_policy_binds_a_tenant_to_its_account(shop: &Shop) {
    let policy = harness::repository().join("examples/tenant.yaml");
    shop.kubectl("apply -f").arg(policy).ok();
    let apply = |name: &str, spec: Value| {
        let command = shop.kubectl("create --dry-run=server --as ann --as-group team -f -");
        command.stdin(package(name, spec).to_string()).run()
    };
    let account =
        |namespace| json!({"serviceAccount": {"namespace": namespace, "name": "deployer"}});
    eventually("the policy", || {
        let said = apply("team-web", json!({})).stderr;
        said.contains("team/deployer").then_some(()).ok_or(said)
    });
    apply("team-web", account("team")).result().unwrap();
    assert!(apply("team-web", account("kube-system")).result().is_err());
    assert!(apply("coredns", account("team")).result().is_err());
}
