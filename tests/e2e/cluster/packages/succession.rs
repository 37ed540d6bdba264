//! What Assnetes 0.1 published and installed goes on as it was. See `release-0.1/README.md`.

use std::collections::BTreeMap;

use harness::{Shop, eventually};
use serde_json::{Value, json};

use super::{PACKAGES, assert_has, config_map_path, history, report_pods, running, shop, value};

const NAMES: [&str; 3] = ["counter", "my-postgres", "settings"];
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/db/deployments/db-my-postgres";
const RECIPE: &str = "recipes/my-postgres/recipe.yaml";

fn collection(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let version = text("/apiVersion").unwrap();
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace = text("/metadata/namespace").map(|name| format!("namespaces/{name}/"));
    let plural = format!("{}s", text("/kind").unwrap().to_lowercase()).replace("ys", "ies");
    format!(
        "/{root}/{version}/{}{plural}",
        namespace.unwrap_or_default()
    )
}

/// Creates the stored objects with their statuses and managed fields, and returns their paths.
fn restore(shop: &Shop) -> Vec<String> {
    let stored = std::fs::read_to_string(shop.user.path("cluster.jsonl")).unwrap();
    let (mut uids, mut paths) = (Vec::<[String; 2]>::new(), Vec::new());
    for line in stored.lines() {
        let line = (uids.iter()).fold(line.to_owned(), |line, [old, new]| line.replace(old, new));
        let mut object: Value = serde_json::from_str(&line).unwrap();
        let [uid, fields] = ["uid", "managedFields"].map(|name| object["metadata"][name].take());
        let (mut status, collection) = (object["status"].take(), collection(&object));
        if object["kind"] == "Repository" {
            object["spec"]["url"] = format!("{}/index.yaml", shop.server.url()).into();
        }
        let create = || shop.request("POST", &collection, "application/json", &object);
        let created = eventually("its kind to be served", create)["metadata"].take();
        uids.push([&uid, &created["uid"]].map(|uid| uid.as_str().unwrap().to_owned()));
        let path = format!("{collection}/{}", created["name"].as_str().unwrap());
        if object["apiVersion"] == "kubepkg.dev/v1" && status.is_object() {
            // So that it shows when the new controller has looked at it.
            let conditions = status.get_mut("conditions").and_then(Value::as_array_mut);
            for condition in conditions.into_iter().flatten() {
                condition["observedGeneration"] = json!(0);
            }
            shop.patch(&format!("{path}/status"), &json!({"status": status}));
        }
        shop.patch(&path, &json!({"metadata": {"managedFields": fields}}));
        paths.push(path);
    }
    paths
}

/// What shows any write to the restored objects, and any new object of their kinds. Statuses may
/// be written, so an object that has one is shown without it.
fn state(shop: &Shop, paths: &[String]) -> BTreeMap<String, Value> {
    let collections = paths.iter().map(|path| path.rsplit_once('/').unwrap().0);
    let mut state = BTreeMap::new();
    for collection in std::collections::BTreeSet::from_iter(collections) {
        for object in shop.get(collection)["items"].as_array().unwrap() {
            let about = &object["metadata"];
            let seen = match object["status"] {
                Value::Null => about["resourceVersion"].clone(),
                _ => json!([about["uid"], about["generation"], object["spec"]]),
            };
            state.insert(format!("{collection}/{}", about["name"]), seen);
        }
    }
    // The controller's copy of the price list follows each new signature.
    state.retain(|path, _| !path.contains("index.site."));
    let pods = shop.names("/api/v1/namespaces/db/pods");
    state.insert("pods".into(), pods.into());
    state
}

#[test]
fn a_new_controller_and_a_new_publisher_change_nothing_that_the_first_release_made() {
    let shop = shop();
    let fixtures = harness::repository().join("tests/e2e/cluster/packages/release-0.1/.");
    shop.user.command("cp", &["-r"]).arg(fixtures).arg(".").ok();
    let paths = restore(&shop);
    let keys = ["release.pub", "key.pub"].map(|key| userfiles::read_text(shop.user.path(key)));
    shop.patch(
        "/apis/kubepkg.dev/v1/repositories/site",
        &json!({"spec": {"publicKeys": keys.map(Result::unwrap)}}),
    );
    report_pods(&shop, "db", &running());
    shop.until(DEPLOYMENT, "/status/availableReplicas", json!(1));
    for namespace in ["counter", "db", "settings"] {
        let path = config_map_path(namespace, "kube-root-ca.crt");
        shop.until(&path, "/kind", json!("ConfigMap"));
    }
    let job = "/apis/batch/v1/namespaces/db/jobs/migrate";
    shop.until(job, "/status/ready", json!(0));
    let (before, histories) = (state(&shop, &paths), NAMES.map(|name| history(&shop, name)));
    let unchanged = || {
        for name in NAMES {
            eventually(&format!("{name} to be Ready"), || {
                let status = shop.get(&format!("{PACKAGES}/{name}"))["status"].take();
                let ready = |one: &Value| {
                    one["type"] == "Ready"
                        && one["status"] == "True"
                        && one["observedGeneration"] == 1
                };
                let mut conditions = status["conditions"].as_array().into_iter().flatten();
                conditions.any(ready).then_some(()).ok_or(status.clone())
            });
        }
        assert_eq!(NAMES.map(|name| history(&shop, name)), histories);
        assert_eq!(state(&shop, &paths), before);
    };

    let _operator = shop.operator("");
    shop.refresh();
    unchanged();
    assert_eq!(shop.row("counter")["reason"], "RolledBack");
    let build = format!("{PACKAGES}/my-postgres");
    shop.until(&build, "/status/build", json!(1));

    let publish = || {
        shop.run(
            "publish recipes --to site --sign-key key.key --previous-key release.pub --next-build",
        )
    };
    let again = publish().run();
    assert_eq!(again.stdout.matches("unchanged").count(), 3, "{again}");
    assert_has(&again.stderr, &["my-postgres 1.4.0-1 stays as it was"]);
    shop.refresh();
    unchanged();

    // Its records are in use: drift is repaired from them, and a new value renders as before.
    let random = value(&shop, "db", "random");
    shop.delete(&config_map_path("db", "random"));
    shop.until(&config_map_path("db", "random"), "/data/value", random);
    let deployment = || state(&shop, &[DEPLOYMENT.to_owned()]);
    let running = deployment();
    shop.run("install my-postgres --set size=3 -y --wait").ok();
    assert_eq!(deployment(), running);
    let database = "/apis/example.org/v1/namespaces/db/databases/db-my-postgres";
    assert_eq!(shop.get(database)["spec"]["size"], 3);

    // A new build would rename the objects, so the recipe must choose.
    shop.user
        .write("recipes/my-postgres/chart/values.yaml", "size: 4\n");
    assert_has(&publish().fails(), &["`name: my-postgres`", "`name: pg`"]);
    let unpublished = shop.run("install --from recipes/my-postgres -y").fails();
    assert_has(&unpublished, &["the installed chart", "`name: pg`"]);
    let recipe = userfiles::read_text(shop.user.path(RECIPE)).unwrap();
    let named = recipe.replace("{from:", "{name: my-postgres, from:");
    shop.user.write(RECIPE, named);
    publish().ok();
    shop.refresh();
    let image = "/spec/template/spec/containers/0/image";
    shop.until(DEPLOYMENT, image, json!("app.invalid/app:1.4.0"));
}
