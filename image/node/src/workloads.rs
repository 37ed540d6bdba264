//! The pods that were ready before this boot. The node has not come back until they have.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodCondition};
use kube::{Api, Client, ResourceExt};
use protocol::Status;
use wording::Message;

use crate::control::{self, Command};

/// The reason of a condition that a boot has withdrawn.
pub const RESTARTED: &str = "NodeRestarted";

fn readiness(pod: &Pod) -> Option<&PodCondition> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == "Ready")
}

/// Puts them into the status. Call it once readiness is withdrawn, and before the kubelet starts.
pub async fn note(client: &Client, node: &str) -> Result<(), Message> {
    let mut pods = Api::<Pod>::all(client.clone())
        .list(&kube::api::ListParams::default().fields(&format!("spec.nodeName={node}")))
        .await
        .map_err(Message::quote)?
        .items;
    pods.retain(|pod| readiness(pod).is_some_and(|it| it.reason.as_deref() == Some(RESTARTED)));
    let name = |pod: &Pod| (pod.namespace().unwrap_or_default(), pod.name_any());
    control::ask(Command::StartingPods(pods.iter().map(name).collect()))
}

/// Takes each out of the status once it is ready, has ended or is gone.
pub async fn follow(client: Client) -> Result<(), Message> {
    let mut starting = control::ask::<Status>(Command::Status)?.starting_pods;
    while !starting.is_empty() {
        for (namespace, name) in std::mem::take(&mut starting) {
            let pod = Api::namespaced(client.clone(), &namespace)
                .get_opt(&name)
                .await;
            if pod.map_or(true, |pod| pod.is_some_and(|pod| is_starting(&pod))) {
                starting.push((namespace, name));
            }
        }
        control::ask::<()>(Command::StartingPods(starting.clone()))?;
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    Ok(())
}

fn is_starting(pod: &Pod) -> bool {
    let phase = pod
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    !matches!(phase, Some("Succeeded" | "Failed"))
        && readiness(pod).is_none_or(|condition| condition.status != "True")
}
