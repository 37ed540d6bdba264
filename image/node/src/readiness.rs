//! Withdrawing a readiness that the cluster still shows, and that no longer holds.

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

const RESTART: &str = "the node has restarted";

#[derive(Clone, Copy)]
pub enum Cause {
    Restart,
    Silence,
}

pub fn resource(group: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))
}

/// Of nodes and pods only those of `node`, and of any other kind all.
pub async fn withdraw(
    client: &Client,
    group: &str,
    kind: &str,
    node: &str,
    cause: Cause,
) -> kube::Result<()> {
    let resource = &resource(group, kind);
    let all = Api::<DynamicObject>::all_with(client.clone(), resource);
    let selector = match kind {
        "Node" => ListParams::default().fields(&format!("metadata.name={node}")),
        "Pod" => ListParams::default().fields(&format!("spec.nodeName={node}")),
        _ => ListParams::default(),
    };
    let objects = match all.list(&selector).await {
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
        listed => listed?.items,
    };
    let now = jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string();
    let patch = async |object: DynamicObject| {
        let status = not_ready(kind, &object.data["status"], cause, &now);
        if status == object.data["status"] {
            return Ok(());
        }
        let api = match object.namespace() {
            Some(namespace) => Api::namespaced_with(client.clone(), &namespace, resource),
            None => all.clone(),
        };
        let patch = Patch::Merge(json!({"status": status}));
        (api.patch_status(&object.name_any(), &Default::default(), &patch)
            .await)
            .map(drop)
    };
    let patches = stream::iter(objects).map(patch).buffer_unordered(8);
    patches.try_collect().await
}

fn not_ready(kind: &str, status: &Value, cause: Cause, now: &str) -> Value {
    let mut status = status.clone();
    for count in [
        "readyReplicas",
        "availableReplicas",
        "numberReady",
        "numberAvailable",
    ] {
        if let Some(count) = status.get_mut(count) {
            *count = json!(0);
        }
    }
    for container in items(&mut status, "containerStatuses") {
        container["ready"] = json!(false);
    }
    for condition in items(&mut status, "conditions") {
        let says_ready = matches!(
            condition["type"].as_str(),
            Some("Ready" | "ContainersReady" | "Available")
        );
        if says_ready && condition["status"] == "True" {
            let (reason, message) = match cause {
                Cause::Restart if kind == "Package" => ("Progressing", RESTART),
                Cause::Restart => (crate::workloads::RESTARTED, RESTART),
                Cause::Silence => ("NodeSilent", "the node does not answer"),
            };
            let change = json!({
                "status": "False", "reason": reason, "message": message, "lastTransitionTime": now,
            });
            json_patch::merge(condition, &change);
        }
    }
    status
}

pub fn items<'a>(
    status: &'a mut Value,
    list: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    let list = status.get_mut(list).and_then(Value::as_array_mut);
    list.into_iter().flatten().filter(|item| item.is_object())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_readiness_is_withdrawn() {
        let progressing = json!({"type": "Progressing", "status": "True"});
        let before = json!({
            "replicas": 2,
            "readyReplicas": 2,
            "conditions": [{"type": "Available", "status": "True"}, progressing],
        });
        let unavailable = json!({
            "type": "Available", "status": "False", "reason": "NodeRestarted",
            "message": RESTART, "lastTransitionTime": "now",
        });
        let after =
            json!({"replicas": 2, "readyReplicas": 0, "conditions": [unavailable, progressing]});
        assert_eq!(
            not_ready("Deployment", &before, Cause::Restart, "now"),
            after
        );
        assert_eq!(
            not_ready("Deployment", &after, Cause::Restart, "later"),
            after
        );
        assert_eq!(
            not_ready("Package", &Value::Null, Cause::Restart, "now"),
            Value::Null
        );
    }
}
