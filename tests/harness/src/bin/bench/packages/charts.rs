//! Charts with CRDs and workloads. No pod runs, so the time is until all objects are applied,
//! which for both tools is before the release's record says `deployed`.

use std::path::Path;
use std::time::Duration;

use harness::{Process, Product, Run, Shop, eventually};
use serde_json::{Value, json};

use super::{create_namespace, report, stocked, timed};

const ROUNDS: usize = 3;
pub(super) const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// All but the package manager's.
pub(super) fn delete_crds(shop: &Shop) {
    for crd in shop
        .names(CRDS)
        .iter()
        .filter(|crd| !crd.ends_with("kubepkg.dev"))
    {
        // Helm's uninstall may have begun to delete it already.
        let path = format!("{CRDS}/{crd}");
        let _ = shop.request("DELETE", &path, "application/json", &Value::Null);
        // It has no objects, and the API server's finalizer stalls on a kind that was never listed.
        let release = json!({"metadata": {"finalizers": null}});
        let _ = shop.request("PATCH", &path, "application/merge-patch+json", &release);
    }
    eventually("the CRDs to go", || {
        (shop.names(CRDS).len() == 4)
            .then_some(())
            .ok_or("some are left")
    });
}

fn clear(shop: &Shop) {
    delete_crds(shop);
    // The API server goes on rebuilding its OpenAPI documents for a while.
    std::thread::sleep(Duration::from_secs(2));
}

/// `chart` is Helm's copy of what the package `name` installs into the namespace `name`.
fn race(shop: &Shop, work: &str, name: &str, chart: &str) {
    create_namespace(shop, name);
    let record = format!("/api/v1/namespaces/{name}/secrets/sh.helm.release.v1.{name}.v1");
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        clear(shop);
        let ours = timed(|| {
            shop.run(&format!("install {name} -y")).ok();
            while shop.get(&record).is_null() {
                std::thread::sleep(Duration::from_millis(25));
            }
        });
        shop.run(&format!("remove {name} -y --wait")).ok();
        clear(shop);
        let helm = timed(|| shop.helm(&format!("install {name} {chart} -n {name}")).ok());
        shop.helm(&format!("uninstall {name} -n {name}")).ok();
        rounds.push([ours, helm]);
    }
    report(work, ["kubepkg", "Helm"], &rounds);
}

/// With `BENCH_CHART`, the chart in that folder; else one of ours that is as large as cert-manager's.
pub fn templated(ctl: &Path) {
    let product = match std::env::var_os("BENCH_CHART") {
        Some(folder) => with_files(Product::new("chart", "1.0.0"), Path::new(&folder), ""),
        None => generated(),
    };
    let (shop, _operator) = stocked(ctl, vec![product]);
    race(
        &shop,
        "Install a templated chart",
        "chart",
        "recipes/chart-1.0.0/files",
    );
}

/// The resident memory of a process and its children, in MiB.
fn family_memory(id: u32) -> u64 {
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let pages = read(format!("/proc/{id}/statm"))
        .split(' ')
        .nth(1)
        .map_or(0, |text| text.parse().unwrap());
    let threads = std::fs::read_dir(format!("/proc/{id}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let children =
        String::from_iter(threads.map(|one| read(format!("{}/children", one.path().display()))));
    let children = children
        .split_whitespace()
        .map(|id| family_memory(id.parse().unwrap()));
    pages / 256 + children.sum::<u64>()
}

/// The time of a command, and the peak of its memory together with that of `beside`.
fn with_peak(command: Run, beside: Option<&Process>) -> (Duration, u64) {
    let (mut process, mut peak) = (command.spawn(), 0);
    let time = timed(|| {
        while process.exited().is_none() {
            let others = beside.map_or(0, |other| family_memory(other.id()));
            peak = peak.max(family_memory(process.id()) + others);
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    assert!(process.wait().success(), "{}", process.log());
    (time, peak)
}

/// Both tools install the chart in the folder `BENCH_CHART` and wait until it is ready. No pod runs,
/// so the values in `BENCH_CHART.values.yaml` must ask for none.
pub fn waiting(ctl: &Path) {
    let Ok(chart) = std::env::var("BENCH_CHART") else {
        return println!("waiting: set BENCH_CHART");
    };
    let fresh = || {
        let shop = Shop::start(ctl.with_file_name("kubepkg"), "kubepkg.dev");
        create_namespace(&shop, "real");
        let operator = shop.operator("--leader-elect");
        std::thread::sleep(Duration::from_secs(3));
        (shop, operator)
    };
    let flags = format!("-n real -f {chart}.values.yaml --wait");
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (shop, operator) = fresh();
        let before = shop.cluster.api_server().processor_time();
        let ours = with_peak(
            shop.run(&format!("install real --chart {chart} {flags} -y")),
            Some(&operator),
        );
        let server = shop.cluster.api_server().processor_time() - before;
        let own = operator.processor_time();
        drop((operator, shop));
        let (shop, _idle) = fresh();
        let helm = with_peak(shop.helm(&format!("install real {chart} {flags}")), None);
        println!("  with the controller and its renderer: {ours:.1?} MiB; Helm: {helm:.1?} MiB");
        println!(
            "    processor time in ours: {server:.1?} of the API server, {own:.1?} of the controller"
        );
        rounds.push([ours.0, helm.0]);
    }
    report("Install a chart and wait", ["kubepkg", "Helm"], &rounds);
}

fn with_files(product: Product, folder: &Path, prefix: &str) -> Product {
    std::fs::read_dir(folder)
        .unwrap()
        .map(Result::unwrap)
        .fold(product, |product, entry| {
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            match std::fs::read(entry.path()) {
                Ok(content) => product.file(&name, content),
                Err(_) => with_files(product, &entry.path(), &format!("{name}/")),
            }
        })
}

/// Six CRDs of 1 MB in all, and 40 other objects.
pub(super) fn generated() -> Product {
    let yaml = userfiles::yaml::value_to_string;
    let metadata = |name: String| json!({"name": name, "labels": {"app": "{{ include `name` . }}", "tier": "{{ .Values.tier }}"}});
    let mut product = Product::new("chart", "1.0.0")
        .file("Chart.yaml", "apiVersion: v2\nname: main\nversion: 1.0.0\n")
        .file("values.yaml", "tier: back\n")
        .file(
            "templates/_helpers.tpl",
            "{{ define `name` }}{{ .Release.Name | trunc 63 }}{{ end }}",
        );
    for at in 0..6 {
        let field = |at| {
            (
                format!("field{at}"),
                json!({"type": "string", "description": format!("Field {at} says what it is for. ").repeat(8)}),
            )
        };
        let section = |at| {
            (
                format!("section{at}"),
                json!({"type": "object", "properties": Value::from_iter((0..20).map(field))}),
            )
        };
        let schema =
            json!({"type": "object", "properties": Value::from_iter((0..26).map(section))});
        let spec = json!({
            "group": "example.org",
            "scope": "Namespaced",
            "names": {"kind": format!("Kind{at}"), "plural": format!("kind{at}s")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        });
        let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata(format!("kind{at}s.example.org")), "spec": spec});
        product = product.file(&format!("templates/crd-{at}.yaml"), yaml(&crd));
    }
    for at in 0..14 {
        let (name, rbac) = (format!("part-{at}"), "rbac.authorization.k8s.io");
        let object = |api_version: &str, kind: &str, rest: Value| {
            let mut object = rest;
            (object["apiVersion"], object["kind"], object["metadata"]) =
                (json!(api_version), json!(kind), metadata(name.clone()));
            format!("---\n{}", yaml(&object))
        };
        let subjects = json!([{"kind": "ServiceAccount", "name": name, "namespace": "{{ .Release.Namespace }}"}]);
        let mut text = object(
            &format!("{rbac}/v1"),
            "ClusterRole",
            json!({"rules": [{"apiGroups": ["example.org"], "resources": ["*"], "verbs": ["get", "list"]}]}),
        ) + &object(
            &format!("{rbac}/v1"),
            "ClusterRoleBinding",
            json!({"roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name}, "subjects": subjects}),
        );
        if at < 4 {
            let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": "app.invalid/app:1"}]}});
            text += &object("v1", "ServiceAccount", json!({}));
            text += &object(
                "v1",
                "Service",
                json!({"spec": {"selector": {"app": name}, "ports": [{"port": 443}]}}),
            );
            text += &object(
                "apps/v1",
                "Deployment",
                json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}}),
            );
        }
        product = product.file(&format!("templates/{name}.yaml"), text);
    }
    product
}

pub fn cloudnative_pg(ctl: &Path) {
    let Some(manifest) = harness::shared("upstream-data/cloudnative-pg/cnpg-1.30.0.yaml") else {
        return;
    };
    // Without its Namespace, which Helm needs to exist already.
    let manifest = std::fs::read_to_string(manifest).unwrap();
    let documents = Vec::from_iter(
        manifest
            .split("\n---\n")
            .filter(|document| !document.contains("\nkind: Namespace\n")),
    );
    let manifest = documents.join("\n---\n");
    let (shop, _operator) = stocked(
        ctl,
        vec![Product::new("cnpg-system", "1.30.0").file("cnpg.yaml", &manifest)],
    );
    shop.user.write(
        "cnpg/Chart.yaml",
        "apiVersion: v2\nname: cnpg\nversion: 1.30.0\n",
    );
    shop.user.write("cnpg/cnpg.yaml", &manifest);
    shop.user
        .write("cnpg/templates/cnpg.yaml", "{{ .Files.Get `cnpg.yaml` }}");
    race(
        &shop,
        "Install CloudNativePG's manifest",
        "cnpg-system",
        "./cnpg",
    );
}
