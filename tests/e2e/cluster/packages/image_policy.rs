//! The image policy, with a controller outside the cluster. Those in a pod and on the appliance are tested with them.

use harness::{Product, Shop, config_map, eventually, free_port};
use serde_json::{Value, json};

use super::{PACKAGES, assert_has, deployment, package, set_spec, shop};

const LABEL: &str = "/metadata/labels/kubepkg.dev~1image-policy";
const WEBHOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/kubepkg-images";

fn pin(tag: &str, digit: &str) -> String {
    format!("app.invalid/app:{tag}@sha256:{}", digit.repeat(64))
}

fn pod(name: &str, image: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": image}]}})
}

/// The image that a pod would run, or the refusal.
fn admitted(shop: &Shop, namespace: &str, image: &str) -> String {
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    let answer = shop.request("POST", &path, "application/json", &pod("trial", image));
    let text = answer.map_or_else(
        |refusal| refusal["message"].clone(),
        |pod| pod["spec"]["containers"][0]["image"].clone(),
    );
    text.as_str().unwrap().to_owned()
}

#[test]
fn pods_run_only_pinned_images_through_an_upgrade_and_a_rollback() {
    let shop = shop();
    let mut never_ready = deployment("slow", 1);
    never_ready["spec"]["template"]["spec"]["containers"][0]["image"] = json!("app.invalid/app:2");
    let version =
        |version, images: &[String]| Product::new("till", version).with("images", json!(images));
    shop.publish([
        version("1.0.0", &[pin("1", "1"), pin("stable", "1")]).objects([config_map("note", "1")]),
        version("2.0.0", &[pin("2", "2"), pin("stable", "2")]).objects([never_ready]),
        Product::new("plain", "1.0.0").objects([config_map("note", "1")]),
    ]);
    shop.subscribe();
    assert_has(
        &shop.run("operator --image-policy enforce").fails(),
        &["--webhook-host"],
    );
    let flags = format!(
        "--image-policy enforce --webhook-host 127.0.0.1 --webhook-port {}",
        free_port()
    );
    let operator = shop.operator(&flags);
    shop.create(PACKAGES, &package("till", json!({"version": "1.0.0"})));
    shop.create(PACKAGES, &package("plain", json!({})));
    let (till, plain) = ("/api/v1/namespaces/till", "/api/v1/namespaces/plain");
    for name in ["till", "plain"] {
        shop.until_row(name, &["ReconciliationSucceeded"]);
        shop.until(
            &format!("/api/v1/namespaces/{name}/serviceaccounts/default"),
            "/kind",
            json!("ServiceAccount"),
        );
    }
    assert_eq!(
        [till, plain].map(|path| shop.get(path).pointer(LABEL).cloned()),
        [Some(json!("enforce")), Some(json!("warn"))]
    );

    assert_eq!(admitted(&shop, "till", "app.invalid/app:1"), pin("1", "1"));
    assert_has(
        &admitted(&shop, "till", &pin("1", "f")),
        &["no package pins", "image-policy=off"],
    );
    let warned = shop
        .kubectl("run stray -n plain --image=other.invalid/x")
        .run();
    assert!(
        warned.code == 0 && warned.stderr.contains("no package pins other.invalid/x"),
        "{warned}"
    );
    assert_has(
        &shop.run("images --cluster").run().stdout,
        &["Pod/stray  other.invalid/x  plain"],
    );
    assert_eq!(shop.run("images --cluster").run().code, 1);
    shop.delete(&format!("{plain}/pods/stray"));

    shop.create(&format!("{till}/pods"), &pod("own", "app.invalid/app:1"));
    for words in [
        "set image -n till pod/own app=other.invalid/x",
        "debug -n till own --profile=general --image=other.invalid/x",
    ] {
        assert_has(
            &shop.kubectl(words).fails(),
            &["no package pins other.invalid/x"],
        );
    }
    shop.kubectl("create deployment stranger -n till --image=other.invalid/y")
        .ok();
    let events = eventually("the event", || {
        let events = shop
            .kubectl("get events -n till --field-selector=reason=ImageRefused")
            .ok();
        if events.contains("replicaset/stranger") {
            Ok(events)
        } else {
            Err(events)
        }
    });
    assert!(
        !shop.kubectl("get events -A").ok().contains(&pin("1", "f")),
        "a dry run is among {events}"
    );
    assert_has(&shop.run("images --cluster").ok(), &["is pinned"]);

    set_spec(&shop, "till", json!({"version": "2.0.0"}));
    eventually("the new version's pod", || {
        let images = shop
            .kubectl("get pods -n till -l app=slow -o jsonpath={..image}")
            .ok();
        if images == pin("2", "2") {
            Ok(())
        } else {
            Err(images)
        }
    });
    assert_eq!(admitted(&shop, "till", "app.invalid/app:1"), pin("1", "1"));
    assert_eq!(
        admitted(&shop, "till", "app.invalid/app:stable"),
        pin("stable", "2")
    );
    shop.run("rollback till --to 1 --yes --wait").ok();
    assert_eq!(
        admitted(&shop, "till", "app.invalid/app:stable"),
        pin("stable", "1")
    );

    let relabel = |path, mode: &str| {
        shop.patch(
            path,
            &json!({"metadata": {"labels": {"kubepkg.dev/image-policy": mode}}}),
        )
    };
    relabel(plain, "off");
    relabel(till, "warn");
    shop.until(till, LABEL, json!("enforce"));

    drop(operator);
    assert_has(
        &admitted(&shop, "till", "app.invalid/app:1"),
        &["failed calling webhook"],
    );
    shop.kubectl("label -n till pod/own still=possible").ok();
    let _operator = shop.operator("");
    shop.until(WEBHOOK, "/metadata/name", Value::Null);
    assert_eq!(
        [till, plain].map(|path| shop.get(path).pointer(LABEL).cloned()),
        [None, Some(json!("off"))]
    );
}
