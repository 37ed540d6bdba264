//! Readies the cluster for a boot, after the API server starts and before anything else does.
//!
//! etcd still says that the node, its pods and the packages are ready, as they were when the
//! last boot ended. All of that is withdrawn here, so whatever is ready later became so in this
//! boot.

use std::time::Duration;

use cluster::ApiError;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{
    Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
};
use kube::{Client, ResourceExt};
use protocol::Event;
use serde_json::{Value, json};
use wording::{Message, message};

use crate::baked::Baked;
use crate::configs::{self, CONTROLLERS, KUBELET_CLIENT, PACKAGE_MANAGER};
use crate::console;

const MESSAGE: &str = "the node has restarted";
const RBAC: &str = "rbac.authorization.k8s.io";

pub async fn run() -> Result<(), Message> {
    let client = configs::client("prepare").await?;
    let ask = || http::Request::get("/readyz").body(Vec::new());
    while client
        .request_text(ask().map_err(Message::quote)?)
        .await
        .is_err()
    {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    crate::probation_packages::note_states(&client).await?;
    let kinds = [
        ("", "Node"),
        ("", "Pod"),
        ("apps", "ReplicaSet"),
        ("apps", "Deployment"),
        ("apps", "StatefulSet"),
        ("apps", "DaemonSet"),
        (kubepkg::DEFAULT_GROUP, "Package"),
    ];
    // Bootstrap takes this binding for a sign that the node has its own package manager.
    if Baked::read()?.purchase.is_some() {
        past_admission(grant(&client, PACKAGE_MANAGER, "cluster-admin")).await?;
    }
    let withdrawals = kinds.map(|(group, kind)| past_admission(withdraw(&client, group, kind)));
    tokio::try_join!(
        past_admission(crate::forwarded::publish(&client)),
        past_admission(grant_controllers(&client)),
        past_admission(establish_kinds(&client)),
        past_admission(grant(&client, KUBELET_CLIENT, "system:kubelet-api-admin")),
        futures::future::try_join_all(withdrawals),
    )?;
    crate::workloads::note(&client).await
}

/// A webhook has no pod until the kubelet starts, which is after this. The node was prepared on
/// the boots before anyone could add one, so it goes on without the write.
async fn past_admission(write: impl Future<Output = kube::Result<()>>) -> Result<(), ApiError> {
    match write.await.map_err(ApiError::from) {
        Err(cause) if cause.is_from_admission() => {
            let cause = message!("boot-past-admission", cause);
            console::report(Event::Warning { cause });
            Ok(())
        }
        outcome => outcome,
    }
}

/// The API server establishes a CRD only when it sees it change. One that a power cut caught
/// between its creation and that would wait five minutes for the server's next look at them all.
async fn establish_kinds(client: &Client) -> kube::Result<()> {
    let kind = resource("apiextensions.k8s.io", "CustomResourceDefinition");
    let definitions = Api::<DynamicObject>::all_with(client.clone(), &kind);
    let now = jiff::Timestamp::now().to_string();
    let touch = Patch::Merge(json!({"metadata": {"annotations": {"kuberoot.dev/woken": now}}}));
    for mut definition in definitions.list(&Default::default()).await? {
        let is_established = items(&mut definition.data["status"], "conditions")
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True");
        if !is_established {
            let name = definition.name_any();
            definitions
                .patch(&name, &Default::default(), &touch)
                .await?;
        }
    }
    Ok(())
}

fn resource(group: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))
}

/// An account and a connection for each controller are slow to set up, so the controller manager
/// gets the sum of their roles. It could issue any of their tokens anyway.
async fn grant_controllers(client: &Client) -> kube::Result<()> {
    const ROLE: &str = "node:controllers";
    let resource = resource(RBAC, "ClusterRole");
    let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let built_in = ListParams::default().labels("kubernetes.io/bootstrapping=rbac-defaults");
    let roles = api.list(&built_in).await?.items;
    let of_controller = |role: &&DynamicObject| role.name_any().starts_with("system:controller:");
    let rules = roles.iter().filter(of_controller);
    let rules = rules.filter_map(|role| role.data["rules"].as_array());
    let role = json!({
        "metadata": {"name": ROLE},
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "rules": Vec::from_iter(rules.flatten()),
    });
    let params = PatchParams::apply("node").force();
    api.patch(ROLE, &params, &Patch::Apply(role)).await?;
    grant(client, CONTROLLERS, ROLE).await
}

async fn grant(client: &Client, user: &str, role: &str) -> kube::Result<()> {
    let resource = resource(RBAC, "ClusterRoleBinding");
    let name = format!("node:{user}");
    let binding = json!({
        "metadata": {"name": name},
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
    });
    let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let params = PatchParams::apply("node").force();
    api.patch(&name, &params, &Patch::Apply(binding)).await?;
    Ok(())
}

pub async fn withdraw_packages(client: &Client) -> Result<(), Message> {
    crate::probation_packages::note_states(client).await?;
    Ok(past_admission(withdraw(client, kubepkg::DEFAULT_GROUP, "Package")).await?)
}

async fn withdraw(client: &Client, group: &str, kind: &str) -> kube::Result<()> {
    let resource = &resource(group, kind);
    let all = Api::<DynamicObject>::all_with(client.clone(), resource);
    let objects = match all.list(&Default::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
        listed => listed?.items,
    };
    let now = jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string();
    let patch = async |object: DynamicObject| {
        let status = not_ready(kind, &object.data["status"], &now);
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

fn not_ready(kind: &str, status: &Value, now: &str) -> Value {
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
            let reason = if kind == "Package" {
                "Progressing"
            } else {
                crate::workloads::RESTARTED
            };
            let change = json!({
                "status": "False", "reason": reason, "message": MESSAGE, "lastTransitionTime": now,
            });
            json_patch::merge(condition, &change);
        }
    }
    status
}

fn items<'a>(status: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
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
            "message": MESSAGE, "lastTransitionTime": "now",
        });
        let after =
            json!({"replicas": 2, "readyReplicas": 0, "conditions": [unavailable, progressing]});
        assert_eq!(not_ready("Deployment", &before, "now"), after);
        assert_eq!(not_ready("Deployment", &after, "later"), after);
        assert_eq!(not_ready("Package", &Value::Null, "now"), Value::Null);
    }
}
