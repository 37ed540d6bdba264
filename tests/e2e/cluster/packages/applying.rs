//! What Helm's users write and server-side apply would refuse or get wrong.

use harness::{Product, Shop, config_map};
use serde_json::{Value, json};

use super::fixtures::claim;
use super::{assert_has, crd, deployment, resource, value};

const WEB: &str = "/apis/apps/v1/namespaces/traps/deployments/web";

pub fn products() -> Vec<Product> {
    let web = |change: &dyn Fn(&mut Value)| {
        let mut web = deployment("web", 5);
        web["spec"]["paused"] = json!(true);
        web["spec"]["template"]["spec"]["containers"][0]["env"] =
            json!([{"name": "MODE", "value": "first"}, {"name": "MODE", "value": "last"}]);
        change(&mut web["spec"]);
        web
    };
    let mut unnamed = claim("data");
    unnamed["spec"]["volumeName"] = json!("");
    let traps = |version, web| {
        Product::new("traps", version).objects([
            web,
            unnamed.clone(),
            crd("Note", &["v1"], &["text", "title"]),
            resource("Note", "v1", "a", json!({"text": "a", "title": null})),
            json!({"apiVersion": "v1", "kind": "List", "metadata": {"name": "all"}, "items": [config_map("item", version)]}),
        ])
    };
    let mut stuck = deployment("stuck", 1);
    stuck["spec"]["progressDeadlineSeconds"] = json!(1);
    vec![
        traps("1.0.0", web(&|_| {})),
        traps(
            "2.0.0",
            web(&|spec| {
                spec.as_object_mut().unwrap().remove("replicas");
                spec["strategy"] = json!({"type": "Recreate"});
            }),
        ),
        traps("3.0.0", web(&|spec| spec["replicas"] = Value::Null)),
        Product::new("stuck", "1.0.0").objects([stuck.clone()]),
        Product::new("stuck", "2.0.0").objects([stuck, config_map("cure", "a")]),
    ]
}

pub fn story(shop: &Shop) {
    shop.run("install traps@1.0.0 -y --wait").ok();
    let spec = || shop.get(WEB)["spec"].clone();
    assert_eq!(
        spec()["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "MODE", "value": "last"}])
    );
    assert_eq!(
        shop.get("/apis/example.org/v1/namespaces/traps/notes/a")["spec"],
        json!({"text": "a"})
    );
    shop.patch(
        "/api/v1/namespaces/traps/persistentvolumeclaims/data",
        &json!({"spec": {"volumeName": "found"}}),
    );

    let plan = shop.run("plan traps@2.0.0 --diff").ok();
    assert!(
        plan.contains("Recreate") && !plan.contains("replicas"),
        "{plan}"
    );
    for (version, strategy) in [("2.0.0", "Recreate"), ("3.0.0", "RollingUpdate")] {
        shop.run(&format!("install traps@{version} -y --wait")).ok();
        assert_eq!(
            json!([
                spec()["replicas"],
                spec()["strategy"]["type"],
                value(shop, "traps", "item")
            ]),
            json!([5, strategy, version])
        );
    }
    assert_has(
        &shop.run("install stuck@1.0.0 -y --wait").fails(),
        &["Deployment stuck/stuck: it has exceeded its progress deadline"],
    );
    // The next version may be what its pods were waiting for.
    shop.run("install stuck@2.0.0 -y").ok();
    shop.until(
        &super::config_map_path("stuck", "cure"),
        "/data/value",
        json!("a"),
    );
    shop.until_row("stuck", &["Progressing", "progress deadline"]);
    super::report_pods(shop, "stuck", &super::running());
    assert_eq!(
        shop.until_row("stuck", &["ReconciliationSucceeded"])["revision"],
        2
    );
}
