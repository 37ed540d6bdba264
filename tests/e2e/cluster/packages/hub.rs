//! A hub that is its own member. The soak has a fleet of three.

use harness::{Product, config_map, eventually};
use serde_json::{Value, json};

use super::{PACKAGES, assert_has, package, shop, value};

const SETS: &str = "/apis/kubepkg.dev/v1/packagesets";

#[test]
fn sets_write_hand_over_and_remove_only_what_is_theirs() {
    let shop = shop();
    let product = |name| Product::new(name, "1.0.0").objects([config_map("note", name)]);
    shop.publish(["till", "scales", "own"].map(product));
    let _operator = shop.operator("");
    let add = |flags: &str| {
        shop.run(&format!("cluster add self {flags} --kubeconfig"))
            .arg(shop.cluster.kubeconfig())
            .ok()
    };
    add("--label region=north");
    add("--label size=small");
    let twin = shop
        .run("cluster add twin --kubeconfig")
        .arg(shop.cluster.kubeconfig());
    assert_has(&twin.fails(), &["already the cluster self"]);
    let shows = |words: &str, text: &str| {
        eventually(text, || {
            let said = Vec::from_iter(shop.run(words).ok().split_whitespace().map(str::to_owned))
                .join(" ");
            said.contains(text).then_some(()).ok_or(said)
        })
    };
    shows("cluster list", "yes region=north,size=small");

    let key = std::fs::read_to_string(shop.user.path("key.pub")).unwrap();
    let site = json!([{"name": "site", "spec": {"url": format!("{}/index.yaml", shop.server.url()), "publicKeys": [key]}}]);
    let create = |name: &str, packages: &[&str]| {
        let packages = Vec::from_iter(packages.iter().map(|name| json!({"name": name})));
        let spec = json!({"repositories": site, "packages": packages});
        shop.create(SETS, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "PackageSet", "metadata": {"name": name}, "spec": spec}));
    };
    shop.create(PACKAGES, &package("own", json!({"version": "^1"})));
    create("first", &["till", "scales", "own"]);
    shows(
        "set list",
        "first self no 2/3 Package own: it was made on the member",
    );
    let get = |name: &str| shop.get(&format!("{PACKAGES}/{name}"));
    let before = get("till")["metadata"]["uid"].clone();

    create("second", &["till"]);
    shows(
        "set status second",
        "Package till: it belongs to the set first",
    );
    shop.delete(&format!("{SETS}/first"));
    shows(
        "set status second",
        "clusters ready: 1 of 1 CLUSTER UPDATED till self yes 1.0.0",
    );
    shop.until(&format!("{SETS}/first"), "/kind", Value::Null);
    shop.until(&format!("{PACKAGES}/scales"), "/kind", Value::Null);
    assert_eq!(
        [
            &get("till")["metadata"]["uid"],
            &get("own")["spec"]["version"]
        ],
        [&before, &json!("^1")]
    );

    // Someone who may write the Secret must not run a program on the hub.
    let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [shop.user.path("ran")]}});
    let mut config: Value =
        userfiles::yaml::from_str(&std::fs::read_to_string(shop.cluster.kubeconfig()).unwrap())
            .unwrap();
    config["users"][0]["user"] = plugin;
    shop.patch(
        "/api/v1/namespaces/kubepkg-system/secrets/cluster-self",
        &json!({"stringData": {"kubeconfig": config.to_string()}}),
    );
    shop.kubectl("annotate --overwrite clusters.kubepkg.dev self kubepkg.dev/refresh=now")
        .ok();
    shows("cluster list", "the field exec");
    assert!(!shop.user.path("ran").exists());

    assert_has(
        &shop.run("cluster remove self").ok(),
        &["its packages stay"],
    );
    shop.delete(&format!("{SETS}/second"));
    shop.until(&format!("{SETS}/second"), "/kind", Value::Null);
    assert_eq!(value(&shop, "till", "note"), "till");
}
