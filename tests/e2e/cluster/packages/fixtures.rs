//! Objects that hold data, and what an operator would do for them.

use harness::Shop;
use serde_json::{Value, json};

use super::{CRDS, crd, deployment, resource};

/// A storage class that binds a claim only for a pod, and the kinds `Database` and `Shard`.
pub fn install_storage(shop: &Shop) {
    let class = json!({"metadata": {"name": "late"}, "provisioner": "none.example.org", "volumeBindingMode": "WaitForFirstConsumer"});
    shop.create("/apis/storage.k8s.io/v1/storageclasses", &class);
    for kind in ["Database", "Shard"] {
        shop.create(CRDS, &crd(kind, &["v1"], &["password"]));
    }
    shop.kubectl(
        "wait --for condition=Established crd/databases.example.org crd/shards.example.org",
    )
    .ok();
}

pub fn claims_path(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims")
}

pub fn claim(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
        "spec": {"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
}

pub fn secret(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": name}})
}

fn reading(name: &str, secret: &str) -> Value {
    let mut workload = deployment(name, 0);
    workload["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": secret}}]);
    workload
}

/// It makes the claim `data-NAME-0`, and is never waited for.
pub fn stateful_set(name: &str, secret: &str) -> Value {
    let mut set = reading(name, secret);
    set["kind"] = json!("StatefulSet");
    set["spec"]["replicas"] = json!(1);
    set["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    set["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
    set
}

pub fn mounting(name: &str, claim: &str, secret: &str) -> Value {
    let mut workload = reading(name, secret);
    workload["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
    workload
}

pub fn database(name: &str, secret: &str) -> Value {
    resource("Database", "v1", name, json!({"password": secret}))
}

pub fn owned(mut object: Value, owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    object["metadata"]["ownerReferences"] = json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}]);
    object
}

/// Gives a Database a Shard, and the Shard a claim. Both are called `NAME-shard`.
pub fn provision(shop: &Shop, namespace: &str, name: &str) {
    let root = format!("/apis/example.org/v1/namespaces/{namespace}");
    let (owner, own) = (
        shop.get(&format!("{root}/databases/{name}")),
        format!("{name}-shard"),
    );
    if owner.is_object() && shop.get(&format!("{root}/shards/{own}")).is_null() {
        let shard = owned(resource("Shard", "v1", &own, json!({})), &owner);
        let shard = shop.create(&format!("{root}/shards"), &shard);
        shop.create(&claims_path(namespace), &owned(claim(&own), &shard));
    }
}

/// A package's `status.kept`, as each object with its command.
pub fn kept(shop: &Shop, package: &str) -> Vec<(String, String)> {
    let package = shop.get(&format!("{}/{package}", super::PACKAGES));
    let word = |kept: &Value, field: &str| kept[field].as_str().unwrap().to_owned();
    let all = package["status"]["kept"].as_array().into_iter().flatten();
    all.map(|kept| (word(kept, "object"), word(kept, "command")))
        .collect()
}

pub fn kept_objects(shop: &Shop, package: &str) -> Vec<String> {
    Vec::from_iter(kept(shop, package).into_iter().map(|(object, _)| object))
}
