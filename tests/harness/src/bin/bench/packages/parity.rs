//! Whether charts come out as they do with Helm: the objects in the cluster, and what `helm get` prints.
//!
//! Each chart goes the way that users take: `init` under another name, `publish`, `install`. Helm
//! installs it twice, and whatever differs between those two, such as passwords and assigned
//! addresses, is not compared. Helm's second release is then adopted, which must restart nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use harness::{Cluster, Shop};
use serde_json::{Value, json};

use super::charts::{CRDS, delete_crds, generated};
use super::create_namespace;

/// Every field of every object, and every line that Helm prints, by its place.
type Facts = BTreeMap<String, Value>;

/// `BENCH_CHART` lists the charts' folders as `PATH` lists programs'. Both tools are given the
/// values in `FOLDER.values.yaml`, if there is such a file.
pub fn parity(ctl: &Path) {
    // A chart's webhook then has no address to be called at, since no pod has one.
    let cluster = Cluster::start_with(&["--enable-aggregator-routing"]);
    let shop = Shop::on(cluster, ctl.with_file_name("kubepkg"), "kubepkg.dev");
    let _operator = shop.operator("");
    let folders = match std::env::var_os("BENCH_CHART") {
        Some(list) => Vec::from_iter(
            std::env::split_paths(&list).map(|folder| folder.canonicalize().unwrap()),
        ),
        None => {
            generated().write(&shop.user, "generated");
            vec![shop.user.path("generated/files")]
        }
    };
    println!("Charts installed by kubepkg and by Helm");
    let mut equal = true;
    for (at, folder) in folders.iter().enumerate() {
        equal &= std::thread::scope(|scope| {
            let comparison = scope.spawn(|| compare(&shop, folder, at));
            while !comparison.is_finished() {
                play_kubelet(&shop);
                std::thread::sleep(Duration::from_millis(200));
            }
            comparison.join().unwrap_or(false)
        });
    }
    assert!(equal, "some charts come out otherwise than with Helm");
}

/// Says that each Job's pod has succeeded, and that each other pod is ready.
fn play_kubelet(shop: &Shop) {
    let pods = shop.get("/api/v1/pods?fieldSelector=status.phase%3DPending");
    for pod in pods["items"].as_array().into_iter().flatten() {
        let status = match pod["spec"]["restartPolicy"].as_str() {
            Some("Always") => {
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]})
            }
            _ => json!({"phase": "Succeeded"}),
        };
        let [namespace, name] =
            ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/status");
        // It may be gone already.
        let _ = shop.request(
            "PATCH",
            &path,
            "application/merge-patch+json",
            &json!({"status": status}),
        );
    }
}

fn compare(shop: &Shop, folder: &Path, at: usize) -> bool {
    let name = &format!("package-{at}");
    let chart: Value =
        userfiles::yaml::from_str(&shop.helm("show chart").arg(folder).ok()).unwrap();
    let [title, version] = ["name", "version"].map(|field| chart[field].as_str().unwrap());
    let values = std::fs::read(folder.with_added_extension("values.yaml"));
    shop.user.write("values.yaml", values.unwrap_or_default());
    shop.run(&format!("init {name} --no-images -f values.yaml --chart"))
        .arg(folder)
        .ok();
    shop.run(&format!("publish {name} --to site --sign-key key.key"))
        .ok();
    shop.subscribe();
    shop.refresh();
    create_namespace(shop, name);
    // Not `-n`, with which kubectl refuses the chart's objects in other namespaces.
    shop.kubectl(&format!("config set-context --current --namespace {name}"))
        .ok();
    shop.run(&format!("install {name} -f values.yaml -y --timeout 5m"))
        .ok();
    let (ours, objects) = facts(shop, name);
    let remove = || {
        shop.run(&format!("remove {name} -y --wait --delete-claims"))
            .ok();
        delete_crds(shop);
    };
    remove();
    let with_helm = || {
        shop.helm(&format!("install {name} -n {name} -f values.yaml"))
            .arg(folder)
            .ok();
        facts(shop, name).0
    };
    let first = with_helm();
    shop.helm(&format!("uninstall {name} -n {name}")).ok();
    delete_crds(shop);
    let second = with_helm();
    let places = BTreeSet::from_iter(ours.keys().chain(first.keys()));
    let (steady, random): (Vec<_>, Vec<_>) = places
        .into_iter()
        .partition(|place| first.get(*place) == second.get(*place));
    let differing = Vec::from_iter(
        steady
            .iter()
            .filter(|place| ours.get(**place) != first.get(**place)),
    );
    println!(
        "  {title} {version}: {objects} objects; of {} fields and lines {} differ; {} more differ between Helm's own installs",
        steady.len(),
        differing.len(),
        random.len()
    );
    for place in differing.iter().take(20) {
        let [ours, helms] = [&ours, &first].map(|facts| facts.get(**place).unwrap_or(&Value::Null));
        println!("    {place}: {ours}, and with Helm {helms}");
    }
    let undisturbed = adopt(shop, name);
    remove();
    differing.is_empty() && undisturbed
}

/// Takes Helm's release over, and says whether every workload is the same one, with the same pods.
fn adopt(shop: &Shop, name: &str) -> bool {
    let templates = || {
        let mut facts = Facts::new();
        for plural in ["deployments", "statefulsets", "daemonsets"] {
            let all = shop.get(&format!("/apis/apps/v1/{plural}"));
            for workload in all["items"].as_array().unwrap() {
                let metadata = &workload["metadata"];
                let place = format!("{plural} {}/{}", metadata["namespace"], metadata["name"]);
                facts.insert(
                    place,
                    json!([metadata["uid"], workload["spec"]["template"]]),
                );
            }
        }
        facts
    };
    let before = templates();
    shop.run(&format!("adopt {name} -y --timeout 5m")).ok();
    let after = templates();
    let changed = Vec::from_iter(
        before
            .keys()
            .filter(|place| before.get(*place) != after.get(*place)),
    );
    println!(
        "    adopted: of {} pod templates {} changed",
        before.len(),
        changed.len()
    );
    changed.iter().for_each(|place| println!("    {place}"));
    changed.is_empty()
}

/// Of a release, with the number of its objects.
fn facts(shop: &Shop, name: &str) -> (Facts, usize) {
    let (mut facts, mut objects) = (Facts::new(), Vec::new());
    for what in ["manifest", "hooks", "notes"] {
        let text = shop.helm(&format!("get {what} {name} -n {name}")).ok();
        facts.extend(
            text.lines()
                .enumerate()
                .map(|(at, line)| (format!("line {} of the {what}", at + 1), json!(line))),
        );
        if what != "notes" && !userfiles::yaml::documents(&text).unwrap().is_empty() {
            let get = shop.kubectl("get -f - --ignore-not-found -o json");
            let found: Value =
                serde_json::from_str(&get.stdin(text).ok()).unwrap_or(json!({"items": []}));
            objects.extend(
                found["items"]
                    .as_array()
                    .cloned()
                    .unwrap_or_else(|| vec![found]),
            );
        }
    }
    objects.retain(|object| object["kind"] != "CustomResourceDefinition");
    let crds = shop
        .names(CRDS)
        .into_iter()
        .filter(|crd| !crd.ends_with("kubepkg.dev"));
    objects.extend(crds.map(|crd| shop.get(&format!("{CRDS}/{crd}"))));
    let count = objects.len();
    for mut object in objects {
        let (metadata, _) = (object["metadata"].take(), object["status"].take());
        let mut annotations = metadata["annotations"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        annotations.retain(|key, _| {
            !key.starts_with("kubepkg.dev/") && key != "deployment.kubernetes.io/revision"
        });
        object["metadata"] = json!({"labels": metadata["labels"], "annotations": annotations});
        let place = format!(
            "{} {}/{}",
            object["kind"], metadata["namespace"], metadata["name"]
        );
        flatten(place, object, &mut facts);
    }
    (facts, count)
}

fn flatten(place: String, value: Value, facts: &mut Facts) {
    let inner: Vec<(String, Value)> = match value {
        Value::Object(fields) if !fields.is_empty() => fields.into_iter().collect(),
        Value::Array(items) if !items.is_empty() => items
            .into_iter()
            .enumerate()
            .map(|(at, item)| (at.to_string(), item))
            .collect(),
        leaf => return drop(facts.insert(place, leaf)),
    };
    for (name, value) in inner {
        flatten(format!("{place}.{name}"), value, facts);
    }
}
