//! Why an object is not ready or not gone, as it, its pods and its events tell it.

use serde_json::Value;
use wording::{Message, message};

use crate::health::{State, lacks_address, pod_trouble, words_of};
use crate::object::{Key, condition, is_deleting, list, text};
use crate::{Cluster, Json, OPERATOR_GROUP, Resource, events};

/// Conditions that tell of trouble, each with the status in which it does.
const TROUBLES: [(&str, &str); 8] = [
    ("Failed", "True"),
    ("ReplicaFailure", "True"),
    ("NamespaceDeletionContentFailure", "True"),
    ("NamespaceDeletionDiscoveryFailure", "True"),
    ("NamespaceContentRemaining", "True"),
    ("Progressing", "False"),
    ("AbleToScale", "False"),
    ("NamesAccepted", "False"),
];

fn has_pods(resource: &Resource) -> bool {
    matches!(
        (&*resource.group, &*resource.kind),
        ("apps", _) | ("batch", "Job")
    )
}

fn is_core(resource: &Resource, kind: &str) -> bool {
    resource.group.is_empty() && resource.kind == kind
}

/// What pods and events add to an object's health. `None` if nothing says why, or the cluster
/// cannot be asked.
pub async fn cause(cluster: &Cluster, resource: &Resource, key: &Key) -> Option<Message> {
    if !has_pods(resource)
        && !is_core(resource, "Pod")
        && !is_core(resource, "PersistentVolumeClaim")
    {
        return None;
    }
    let object = cluster.fetch(&resource.path_of(key), Json).await.ok()?;
    match of_pods(cluster, &object).await {
        None => last_event(cluster, &object, WARNINGS).await,
        found => found,
    }
}

/// `state` and its `cause`, unless that only repeats it.
pub fn with_cause(state: Message, cause: Option<Message>) -> Message {
    match cause.filter(|cause| !state.to_string().contains(&cause.to_string())) {
        Some(cause) => state.because(cause),
        None => state,
    }
}

/// The best cause that can be found of whatever keeps an object from being ready, or gone.
pub async fn explain(cluster: &Cluster, resource: &Resource, object: &Value) -> Option<Message> {
    if is_deleting(object) {
        return of_deletion(resource, object);
    }
    if has_pods(resource)
        && let Some(cause) = of_pods(cluster, object).await
    {
        return Some(cause);
    }
    match stated(resource, object) {
        // A claim that waits for its pod or its provisioner says so in ordinary events.
        None if is_core(resource, "PersistentVolumeClaim") => last_event(cluster, object, "").await,
        None => (last_event(cluster, object, WARNINGS).await).or_else(|| awaited(resource, object)),
        found => found,
    }
}

/// What an object waits for from a controller that may not be there at all.
fn awaited(resource: &Resource, object: &Value) -> Option<Message> {
    if resource.group == OPERATOR_GROUP && object["status"]["observedGeneration"] == 0 {
        return Some(message!("cause-no-operator"));
    }
    lacks_address(resource, object).then(|| message!("cause-no-address"))
}

/// What the object itself says, which takes no request.
pub fn stated(resource: &Resource, object: &Value) -> Option<Message> {
    let troubles = TROUBLES.iter().filter_map(|(kind, status)| {
        condition(object, kind).filter(|found| found["status"] == *status)
    });
    // A pod's only says that a container is not ready.
    let ready = condition(object, "Ready")
        .filter(|ready| !is_core(resource, "Pod") && ready["status"] != "True");
    let parts = troubles.chain(ready).chain([&object["status"]]);
    let words = parts
        .map(|part| text(&part["message"]).trim())
        .find(|words| !words.is_empty());
    pod_trouble(object).or_else(|| Some(words_of(resource, words?)))
}

fn of_deletion(resource: &Resource, object: &Value) -> Option<Message> {
    if is_core(resource, "PersistentVolumeClaim") {
        return Some(message!("cause-mounted"));
    } else if is_core(resource, "PersistentVolume") {
        return Some(message!("cause-claimed"));
    }
    let finalizers = Vec::from_iter(list(&object["metadata"]["finalizers"]).iter().map(text));
    stated(resource, object)
        .or_else(|| (!finalizers.is_empty()).then(|| message!("cause-finalizers", finalizers)))
}

/// The trouble of the newest pod that has one.
async fn of_pods(cluster: &Cluster, workload: &Value) -> Option<Message> {
    let labels = workload["spec"]["selector"]["matchLabels"]
        .as_object()?
        .iter();
    let selector =
        Vec::from_iter(labels.map(|(name, value)| format!("{name}={}", text(value)))).join(",");
    let (kind, namespace) = (Resource::pods(), text(&workload["metadata"]["namespace"]));
    let query = [("labelSelector", &*selector)];
    let mut pods = cluster.list_json(&kind, namespace, &query).await.ok()?;
    pods.retain(|pod| State::of(&kind, pod) != State::Ready && !is_deleting(pod));
    pods.sort_by_key(|pod| text(&pod["metadata"]["creationTimestamp"]).to_owned());
    let troubled = pods
        .iter()
        .rev()
        .find_map(|pod| Some((pod, stated(&kind, pod)?)));
    let (pod, cause) = match troubled {
        Some(found) => found,
        None => (
            pods.last()?,
            last_event(cluster, pods.last()?, WARNINGS).await?,
        ),
    };
    Some(message!(
        "cause-pod",
        name = text(&pod["metadata"]["name"]),
        cause
    ))
}

const WARNINGS: &str = ",type=Warning";

/// `filter` is added to the field selector.
async fn last_event(cluster: &Cluster, object: &Value, filter: &str) -> Option<Message> {
    let metadata = &object["metadata"];
    let fields = format!("involvedObject.uid={}{filter}", metadata["uid"].as_str()?);
    let (kind, query) = (Resource::events(), [("fieldSelector", &*fields)]);
    let all = cluster
        .list_json(&kind, text(&metadata["namespace"]), &query)
        .await
        .ok()?;
    let version = |event: &&Value| {
        text(&event["metadata"]["resourceVersion"])
            .parse::<u64>()
            .ok()
    };
    all.iter().max_by_key(version).map(events::note)
}
