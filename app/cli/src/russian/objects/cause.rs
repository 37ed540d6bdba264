//! Why an object does not work yet, or is not gone yet.

use manifest::Kind;
use serde_json::Value;

use super::api::{Cluster, Resource};
use super::state::{State, broken_container, condition, is_deleting};
use super::{events, items, one_line, text};

/// Conditions that tell of trouble, each with the status in which it does.
const TROUBLES: [(&str, &str); 8] = [
    ("Failed", "True"),
    ("ReplicaFailure", "True"),
    ("NamespaceDeletionContentFailure", "True"),
    ("NamespaceDeletionDiscoveryFailure", "True"),
    ("NamespaceContentRemaining", "True"),
    ("PodScheduled", "False"),
    ("Progressing", "False"),
    ("NamesAccepted", "False"),
];

fn of_container(container: &Value) -> String {
    let (name, state) = (text(&container["name"]), &container["state"]);
    let ended = match text(&state["waiting"]["reason"]) {
        "" => &state["terminated"],
        "CrashLoopBackOff" => &container["lastState"]["terminated"],
        reason => {
            let message = text(&state["waiting"]["message"]);
            return format!("контейнер {name} не запускается ({reason}). {message}");
        }
    };
    match text(&ended["reason"]) {
        "OOMKilled" => format!("контейнеру {name} не хватило памяти (OOMKilled)"),
        _ => format!(
            "контейнер {name} упал с кодом {}, см. «1sctl журнал». {}",
            ended["exitCode"],
            text(&ended["message"])
        ),
    }
}

/// What the object itself says.
pub fn stated(kind: &str, object: &Value) -> Option<String> {
    let troubles = TROUBLES.iter().map(|(name, status)| {
        Some(condition(object, name)).filter(|found| found["status"] == *status)
    });
    // A pod's only says that a container is not ready.
    let ready =
        Some(condition(object, "Ready")).filter(|ready| kind != "Pod" && ready["status"] != "True");
    let mut messages = (troubles.chain([ready]).flatten())
        .chain([&object["status"]])
        .map(|part| text(&part["message"]));
    let container = broken_container(object).map(of_container);
    container
        .or_else(|| {
            messages
                .find(|message| !message.is_empty())
                .map(String::from)
        })
        .map(|cause| one_line(&cause))
}

/// What it says, or else what its latest warning says.
async fn own(cluster: &Cluster, kind: &str, object: &Value) -> Option<String> {
    if let Some(cause) = stated(kind, object) {
        return Some(cause);
    }
    let events = events::about(cluster, object).await.ok()?;
    // A claim that waits for its pod or its provisioner says so in ordinary events.
    let is_cause = |event: &&Value| event["type"] == "Warning" || kind == "PersistentVolumeClaim";
    Some(one_line(text(&events.iter().rfind(is_cause)?["message"])))
}

async fn of_pods(cluster: &Cluster, workload: &Value) -> Option<String> {
    let labels = workload["spec"]["selector"]["matchLabels"].as_object()?;
    let selector = labels
        .iter()
        .map(|(key, value)| format!("{key}={}", text(value)));
    let selector = Vec::from_iter(selector).join(",");
    let namespace = workload["metadata"]["namespace"].as_str();
    let pods = cluster
        .all(&Kind::named("Pod")?.into(), namespace, &selector)
        .await
        .ok()?;
    let unready = pods
        .iter()
        .filter(|pod| State::of("Pod", pod) != State::Working);
    let pod = unready.max_by_key(|pod| stated("Pod", pod).is_some())?;
    let cause = own(cluster, "Pod", pod).await?;
    Some(format!("под {}: {cause}", text(&pod["metadata"]["name"])))
}

/// The best cause that can be found, on one line. It is empty if there is none.
pub async fn of(cluster: &Cluster, resource: &Resource, object: &Value) -> String {
    let kind = resource.standard_kind();
    let cause = match kind {
        "PersistentVolumeClaim" if is_deleting(object) => {
            Some("том ещё подключён к поду".to_owned())
        }
        "PersistentVolume" if is_deleting(object) => Some("том ещё занят заявкой".to_owned()),
        _ if is_deleting(object) => stated(kind, object).or_else(|| {
            let holders = Vec::from_iter(items(&object["metadata"]["finalizers"]).iter().map(text));
            (!holders.is_empty())
                .then(|| format!("объект держат финализаторы: {}", holders.join(", ")))
        }),
        "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet" | "Job" => {
            match of_pods(cluster, object).await {
                None => own(cluster, kind, object).await,
                found => found,
            }
        }
        _ => own(cluster, kind, object).await,
    };
    cause.unwrap_or_default()
}
