//! The package manager. No pod runs here, so a test that needs one ready says so in its status.

mod adopting;
mod applying;
mod bare_charts;
mod buying;
mod ceding;
mod charts;
mod components;
mod connection;
mod controller;
mod crashes;
mod declared;
mod drift;
mod fixtures;
mod hooks;
mod hub;
mod image_policy;
mod indirect_losses;
mod languages;
mod migrations;
mod neighbours;
mod overrides;
mod refusals;
mod rendering;
mod requirements;
mod retention;
mod revisions;
mod sequences;
mod sizes;
mod succession;
mod supply;
mod tenants;
mod versions;

use harness::{Product, Shop, Webhook, config_map, eventually};
use serde_json::{Value, json};

const PACKAGES: &str = "/apis/kubepkg.dev/v1/packages";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

fn shop() -> Shop {
    Shop::start(env!("CARGO_BIN_EXE_kubepkg"), "kubepkg.dev")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A chart whose ConfigMap has its release's name, and the value `text`, by default `usual`.
fn greeter(name: &str, version: &str) -> Product {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}'}\ndata: {value: {{ toJson .Values.text }}, chart: '{{ .Chart.Version }}'}\n";
    Product::new(name, version)
        .file(
            "Chart.yaml",
            format!("apiVersion: v2\nname: {name}\nversion: {version}\n"),
        )
        .file("values.yaml", "# What it says.\ntext: usual\n")
        .file("templates/map.yaml", template)
}

fn package(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": name}, "spec": spec})
}

fn set_spec(shop: &Shop, name: &str, spec: Value) {
    shop.patch(&format!("{PACKAGES}/{name}"), &json!({"spec": spec}));
}

/// Waits until the controller has answered the Package as it is now, and it is ready.
#[track_caller]
fn until_ready(shop: &Shop, name: &str) {
    shop.until_row(name, &["ReconciliationSucceeded"]);
}

fn config_map_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps/{name}")
}

/// The `value` of a ConfigMap, or `null`.
fn value(shop: &Shop, namespace: &str, name: &str) -> Value {
    shop.get(&config_map_path(namespace, name))["data"]["value"].clone()
}

fn deployment(name: &str, replicas: u32) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "app", "image": "app.invalid/app:1"}]},
            },
        },
    })
}

/// A Job that succeeds without a pod.
fn job(name: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app.invalid/app:1"}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"completions": 0, "template": {"spec": pod}}})
}

fn annotated(mut object: Value, annotations: Value) -> Value {
    object["metadata"]["annotations"] = annotations;
    object
}

/// A namespaced kind of the group `example.org` whose spec has these string fields. The last version is stored.
fn crd(kind: &str, versions: &[&str], fields: &[&str]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let fields = serde_json::Map::from_iter(
        fields
            .iter()
            .map(|field| ((*field).to_owned(), json!({"type": "string"}))),
    );
    let version = |name: &&str| {
        let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}, "status": status}});
        json!({"name": name, "served": true, "storage": versions.last() == Some(name), "schema": {"openAPIV3Schema": schema}})
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.org")},
        "spec": {
            "group": "example.org",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": Vec::from_iter(versions.iter().map(version)),
        },
    })
}

fn resource(kind: &str, version: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("example.org/{version}"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Gives a namespace's pods a status, as a kubelet would, once there is one.
fn report_pods(shop: &Shop, namespace: &str, status: &Value) {
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    for pod in eventually("a pod", || {
        Some(shop.names(&pods))
            .filter(|pods| !pods.is_empty())
            .ok_or("none yet")
    }) {
        shop.patch(&format!("{pods}/{pod}/status"), &json!({"status": status}));
    }
}

fn running() -> Value {
    json!({"phase": "Running", "containerStatuses": null, "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]})
}

/// A version that fails, once applied, if `text` is `broken`.
fn checked(name: &str, version: &str, text: &str) -> Product {
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "data.value != ''", "failed": "data.value == 'broken'"});
    Product::new(name, version)
        .objects([config_map("state", text), config_map(text, version)])
        .install("healthCheckExprs", json!([check]))
}

/// A Job that fails within a second.
fn doomed_job(name: &str) -> Value {
    let mut job = job(name);
    (
        job["spec"]["completions"],
        job["spec"]["activeDeadlineSeconds"],
    ) = (json!(1), json!(1));
    job
}

/// A webhook on the ConfigMaps of the releases in one namespace.
fn guard(webhook: &Webhook, namespace: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "guard"},
        "webhooks": [{
            "name": "guard.example.org",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": webhook.client_config(),
            "objectSelector": {"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE", "UPDATE"]}],
        }],
    })
}

/// Each revision as its version and phase.
fn history(shop: &Shop, package: &str) -> Vec<String> {
    let rows: Vec<Value> =
        serde_json::from_str(&shop.run(&format!("history {package} -o json")).ok()).unwrap();
    Vec::from_iter(rows.iter().map(|row| {
        format!(
            "{} {}",
            row["version"].as_str().unwrap(),
            row["phase"].as_str().unwrap()
        )
    }))
}
