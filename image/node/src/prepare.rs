//! Readies the cluster for a boot, after the API server starts and before anything else does.
//!
//! etcd still says that the node, its pods and the packages are ready, as they were when the
//! last boot ended. All of that is withdrawn here, so whatever is ready later became so in this
//! boot.

use std::time::Duration;

use cluster::ApiError;
use kube::api::{Api, DynamicObject, ListParams, Patch, PatchParams};
use kube::{Client, ResourceExt};
use protocol::Event;
use serde_json::json;
use wording::{Message, message};

use crate::baked::Baked;
use crate::configs::{self, CONTROLLERS, KUBELET_CLIENT, PACKAGE_MANAGER};
use crate::console;
use crate::readiness::{Cause, items, resource, withdraw};
use crate::state::State;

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
    let node = State::current()?.record.name;
    let withdrawals = kinds
        .map(|(group, kind)| past_admission(withdraw(&client, group, kind, &node, Cause::Restart)));
    tokio::try_join!(
        past_admission(crate::forwarded::publish(&client)),
        past_admission(grant_controllers(&client)),
        past_admission(establish_kinds(&client)),
        past_admission(grant(&client, KUBELET_CLIENT, "system:kubelet-api-admin")),
        futures::future::try_join_all(withdrawals),
    )?;
    crate::workloads::note(&client, &node).await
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

pub async fn grant(client: &Client, user: &str, role: &str) -> kube::Result<()> {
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
    Ok(past_admission(withdraw(
        client,
        kubepkg::DEFAULT_GROUP,
        "Package",
        "",
        Cause::Restart,
    ))
    .await?)
}
