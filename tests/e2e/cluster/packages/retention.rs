//! Nothing that holds data is lost untold: neither an object, nor a field of one.

use harness::{Product, Shop, config_map, eventually};
use serde_json::{Value, json};

use super::fixtures::*;
use super::{CRDS, PACKAGES, annotated, assert_has, crd, resource, shop, value};

const CHART: &str = "apiVersion: v2\nname: main\nversion: 1.0.0\n";

#[test]
fn data_outlives_upgrades_rollbacks_and_removals() {
    let shop = shop();
    install_storage(&shop);
    let mut operator = shop.operator("");
    let scratch = annotated(
        claim("scratch"),
        json!({"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": "before-hook-creation"}),
    );
    let early = |object| annotated(object, json!({"helm.sh/hook": "pre-install,pre-upgrade"}));
    let shipping = |name, version, kind, fields| {
        Product::new(name, version)
            .file("Chart.yaml", CHART)
            .file("crds/a.yaml", crd(kind, &["v1"], fields).to_string())
            .with(
                "crds",
                json!([format!("{}s.example.org", kind.to_lowercase())]),
            )
    };
    shop.publish(
        [
            Product::new("firm", "1.0.0")
                .objects([
                    stateful_set("set", "for-set"),
                    database("base", "for-base"),
                    database("empty", "for-empty"),
                    claim("files"),
                    mounting("web", "files", "for-files"),
                    annotated(
                        config_map("marked", "a"),
                        json!({"helm.sh/resource-policy": " Keep"}),
                    ),
                    scratch.clone(),
                ])
                .objects(["for-set", "for-base", "for-empty", "for-files"].map(secret)),
            Product::new("firm", "2.0.0").objects([config_map("page", "two"), scratch.clone()]),
            Product::new("firm", "3.0.0").objects([config_map("page", "three"), scratch]),
            shipping("guest", "1.0.0", "Lamp", &["old"]),
            Product::new("grabber", "1.0.0").objects([crd("Lamp", &["v1"], &["old"])]),
            shipping("maker", "1.0.0", "Desk", &["old"]),
            shipping("maker", "2.0.0", "Desk", &["old", "used", "unused"]),
            Product::new("hooked", "1.0.0").objects([early(crd("Pen", &["v1"], &["old", "used"]))]),
            Product::new("hooked", "2.0.0").objects([early(crd("Pen", &["v1"], &["old"]))]),
            Product::new("sealed", "1.0.0").objects([
                stateful_set("set", "unsealed"),
                resource("Shard", "v1", "seal", json!({})),
            ]),
            Product::new("sealed", "2.0.0").objects([config_map("page", "two")]),
            Product::new("heir", "1.0.0")
                .objects([stateful_set("set", "unsealed")])
                .install("namespace", json!("sealed")),
            shipping("twin", "1.0.0", "Desk", &["old"]),
            Product::new("house", "1.0.0").objects(a_set_with_dependencies()),
            Product::new("house", "2.0.0").objects([config_map("page", "two")]),
        ]
        .into_iter()
        .chain(super::indirect_losses::products())
        .chain(super::applying::products()),
    );
    shop.subscribe();
    an_upgrade_keeps_and_lists(&shop);
    drop(operator);
    operator = shop.operator("");
    the_list_lasts_until_the_objects_go(&shop);
    a_crd_made_by_hand(&shop);
    fields_in_use(&shop);
    a_crd_that_is_a_hook(&shop);
    kept_data_passes_to_another_package(&shop);
    a_kept_set_keeps_what_its_pods_need(&shop);
    super::indirect_losses::story(&shop);
    super::applying::story(&shop);
    drop(operator);
}

fn objects(shop: &Shop) -> Vec<String> {
    let all = shop
        .kubectl("get statefulsets,deployments,databases,pvc,secrets -n firm -o name")
        .ok();
    let names = all
        .lines()
        .filter_map(|line| Some(line.split_once('/')?.1.to_owned()));
    names.filter(|name| !name.starts_with("sh.helm")).collect()
}

const KEPT: [&str; 8] = [
    "ConfigMap firm/marked",
    "PersistentVolumeClaim firm/data-set-0",
    "PersistentVolumeClaim firm/files",
    "Secret firm/for-base",
    "Secret firm/for-files",
    "Secret firm/for-set",
    "StatefulSet firm/set",
    "Database firm/base",
];

fn an_upgrade_keeps_and_lists(shop: &Shop) {
    shop.run("install firm@1.0.0 -y --wait").ok();
    provision(shop, "firm", "base");
    shop.until(
        &format!("{}/data-set-0", claims_path("firm")),
        "/kind",
        json!("PersistentVolumeClaim"),
    );
    let scratch =
        || shop.get(&format!("{}/scratch", claims_path("firm")))["metadata"]["uid"].clone();
    let before = scratch();
    let plan = shop.run("plan firm@2.0.0 --diff").ok();
    for object in KEPT {
        assert_has(&plan, &[&format!("= {object} ")]);
    }
    assert_has(
        &plan,
        &[
            "kubectl delete statefulset.apps -n firm set",
            "- Database firm/empty",
            "- Secret firm/for-empty",
            "- Deployment firm/web",
        ],
    );
    shop.run("install firm@2.0.0 -y --wait").ok();
    assert_eq!(kept_objects(shop, "firm"), KEPT);
    assert_eq!(
        objects(shop),
        [
            "set",
            "base",
            "base-shard",
            "data-set-0",
            "files",
            "scratch",
            "for-base",
            "for-files",
            "for-set"
        ]
    );
    assert_eq!(scratch(), before);

    // What comes back is the package's again, and a rollback keeps as an upgrade does.
    shop.run("rollback firm --wait").ok();
    assert_eq!(kept_objects(shop, "firm"), [""; 0]);
    shop.run("rollback firm --to 2 --wait").ok();
    assert_eq!(kept_objects(shop, "firm"), KEPT);
}

fn the_list_lasts_until_the_objects_go(shop: &Shop) {
    shop.patch(
        &format!("{PACKAGES}/firm"),
        &json!({"spec": {"revisionHistoryLimit": 1}}),
    );
    shop.run("install firm@3.0.0 -y --wait").ok();
    assert_eq!(kept_objects(shop, "firm"), KEPT);
    let (_, command) = kept(shop, "firm").pop().unwrap();
    shop.kubectl(command.strip_prefix("kubectl").unwrap()).ok();
    eventually("the list to lose it", || {
        (kept_objects(shop, "firm") == KEPT[..7])
            .then_some(())
            .ok_or("not yet")
    });

    let shown = shop.run("remove firm").stdin("n\n").run().stdout;
    assert_has(
        &shown,
        &[
            KEPT[0],
            KEPT[1],
            KEPT[2],
            KEPT[4],
            KEPT[5],
            "kubectl delete persistentvolumeclaim -n firm data-set-0",
        ],
    );
    let shown = shop.run("remove firm --delete-claims -y --wait").ok();
    assert_has(
        shown.split_once("all that they hold").unwrap().1,
        &[KEPT[1], KEPT[2]],
    );
    // That one is the garbage collector's to delete.
    assert!(objects(shop).iter().all(|name| name == "base-shard"));
    assert_eq!(value(shop, "firm", "marked"), "a");
}

fn a_set_with_dependencies() -> [Value; 5] {
    let mut set = stateful_set("set", "absent");
    set["spec"]["serviceName"] = json!("peers");
    let pod = &mut set["spec"]["template"]["spec"];
    pod["serviceAccountName"] = json!("runner");
    pod["volumes"] = json!([{"name": "files", "configMap": {"name": "settings"}}]);
    [
        set,
        config_map("settings", "a"),
        config_map("unused", "a"),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "peers"}, "spec": {"clusterIP": "None"}}),
    ]
}

fn a_kept_set_keeps_what_its_pods_need(shop: &Shop) {
    shop.run("install house@1.0.0 -y --wait").ok();
    shop.run("install house@2.0.0 -y --wait").ok();
    let listed = format!("{:?}", kept(shop, "house"));
    assert_has(
        &listed,
        &[
            "ConfigMap house/settings",
            "Service house/peers",
            "ServiceAccount house/runner",
        ],
    );
    assert!(value(shop, "house", "unused").is_null());
    shop.run("remove house -y --wait").ok();
    assert!(value(shop, "house", "settings").is_null());
}

fn a_crd_made_by_hand(shop: &Shop) {
    shop.create(CRDS, &crd("Lamp", &["v1"], &["old", "new"]));
    shop.kubectl("wait --for condition=Established crd/lamps.example.org")
        .ok();
    let lamps = "/apis/example.org/v1/namespaces/default/lamps";
    shop.create(lamps, &resource("Lamp", "v1", "a", json!({"new": "mine"})));
    let definition = || shop.get(&format!("{CRDS}/lamps.example.org"));
    let before = definition();
    shop.run("install guest -y --wait").ok();
    shop.until_row(
        "guest",
        &["lamps.example.org is someone else's, and is used as it is"],
    );
    assert_has(
        &shop.run("install grabber -y --wait").fails(),
        &[
            "lamps.example.org exists and belongs to no package",
            "kubepkg adopt grabber",
        ],
    );
    shop.run("remove guest grabber --delete-crds -y --wait")
        .ok();
    assert_eq!(definition(), before);
    assert_eq!(shop.get(&format!("{lamps}/a"))["spec"]["new"], "mine");
}

fn fields_in_use(shop: &Shop) {
    let (path, desks) = (
        format!("{CRDS}/desks.example.org"),
        "/apis/example.org/v1/namespaces/default/desks",
    );
    let fields = || {
        let schema = &shop.get(&path)["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        Vec::from_iter(
            schema["properties"]["spec"]["properties"]
                .as_object()
                .unwrap()
                .keys()
                .cloned(),
        )
    };
    let store = |name: &str, spec: Value| {
        let desk = resource("Desk", "v1", name, spec);
        eventually("the schema to be in force", || {
            shop.request(
                "POST",
                &format!("{desks}?fieldValidation=Strict"),
                "application/json",
                &desk,
            )
        })
    };
    shop.run("install maker@1.0.0 -y --wait").ok();
    shop.run("install maker@2.0.0 -y --wait").ok();
    store("a", json!({"used": "mine"}));
    let remark = "desks.example.org keeps .spec.used, which stored objects use";
    assert_has(&shop.run("plan maker@1.0.0 --diff").ok(), &[remark]);
    shop.run("rollback maker --wait").ok();
    shop.until_row("maker", &[remark]);
    assert_eq!(fields(), ["old", "used"]);
    assert_eq!(shop.get(&format!("{desks}/a"))["spec"]["used"], "mine");

    // Nor does the repair of a CRD that someone has upgraded by hand drop one.
    let policy = |policy: &str| {
        let changed = shop.patch(
            &format!("{PACKAGES}/maker"),
            &json!({"spec": {"driftPolicy": policy}}),
        );
        let generation = changed["metadata"]["generation"].clone();
        shop.until(
            &format!("{PACKAGES}/maker"),
            "/status/conditions/0/observedGeneration",
            generation,
        );
    };
    policy("Report");
    let wider = crd("Desk", &["v1"], &["old", "used", "extra", "idle"]);
    shop.patch(&path, &json!({"spec": wider["spec"]}));
    store("b", json!({"extra": "mine"}));
    policy("Repair");
    eventually("the repair", || {
        (fields() == ["extra", "old", "used"])
            .then_some(())
            .ok_or("not yet")
    });

    shop.run("install twin -y --wait").ok();
    let shown = shop.run("remove maker --delete-crds -y --wait").ok();
    assert!(
        shown.contains("these stay") && !shown.contains("all that they hold"),
        "{shown}"
    );
    assert_eq!(shop.names(desks), ["a", "b"]);
}

fn a_crd_that_is_a_hook(shop: &Shop) {
    shop.run("install hooked@1.0.0 -y --wait").ok();
    shop.kubectl("wait --for condition=Established crd/pens.example.org")
        .ok();
    let pens = "/apis/example.org/v1/namespaces/default/pens";
    shop.create(pens, &resource("Pen", "v1", "a", json!({"used": "mine"})));
    shop.run("install hooked@2.0.0 -y --wait").ok();
    assert_has(
        &shop.get(&format!("{CRDS}/pens.example.org"))["spec"].to_string(),
        &["used"],
    );
}

fn kept_data_passes_to_another_package(shop: &Shop) {
    shop.run("install sealed@1.0.0 -y --wait").ok();
    let seal = shop.get("/apis/example.org/v1/namespaces/sealed/shards/seal");
    shop.create(
        "/api/v1/namespaces/sealed/secrets",
        &owned(secret("unsealed"), &seal),
    );
    let claim = format!("{}/data-set-0", claims_path("sealed"));
    shop.until(&claim, "/kind", json!("PersistentVolumeClaim"));
    let before = shop.get(&claim)["metadata"]["uid"].clone();
    shop.run("install sealed@2.0.0 -y --wait").ok();
    assert_eq!(
        kept_objects(shop, "sealed"),
        [
            "PersistentVolumeClaim sealed/data-set-0",
            "StatefulSet sealed/set",
            "Shard sealed/seal"
        ]
    );
    shop.run("adopt heir -y --wait").ok();
    eventually("the list to lose them", || {
        (kept(shop, "sealed").len() == 1)
            .then_some(())
            .ok_or("not yet")
    });
    shop.run("remove sealed --delete-claims -y --wait").ok();
    let after = &shop.get(&claim)["metadata"];
    assert!(after["uid"] == before && after["deletionTimestamp"].is_null());
}
