//! Why an object is not ready, as its pods and events tell it.

use serde_json::Value;

use super::health::pod_trouble;
use crate::api::resource_version;
use crate::cluster::{Cluster, Resource, View};
use crate::object::{Key, text};

/// `None` if nothing says why, or the cluster cannot be asked.
pub async fn cause(cluster: &Cluster, resource: &Resource, key: &Key) -> Option<String> {
    if !matches!(
        key.sort(),
        ("apps", _) | ("batch", "Job") | ("", "Pod" | "PersistentVolumeClaim")
    ) {
        return None;
    }
    let object = cluster
        .get(&resource.path_of(key), View::Whole)
        .await
        .ok()??;
    let Some(labels) = object.data["spec"]["selector"]["matchLabels"].as_object() else {
        return last_warning(cluster, &key.namespace, object.metadata.uid.as_deref()?).await;
    };
    let selector = Vec::from_iter(
        labels
            .iter()
            .map(|(name, value)| format!("{name}={}", text(value))),
    )
    .join(",");
    let pods = Resource::new("v1", "Pod", "pods", true).collection(&key.namespace);
    let mut pods = cluster
        .list(&pods, &[("labelSelector", &selector)], View::Whole)
        .await
        .ok()?;
    pods.retain(|pod| {
        let ready = crate::object::condition(&pod.data, "Ready")
            .is_some_and(|ready| ready["status"] == "True");
        !ready && pod.metadata.deletion_timestamp.is_none()
    });
    pods.sort_by(|a, b| {
        b.metadata
            .creation_timestamp
            .cmp(&a.metadata.creation_timestamp)
    });
    let troubled = pods
        .iter()
        .find_map(|pod| Some((pod, pod_trouble(&pod.data)?)));
    let (pod, trouble) = match (troubled, pods.first()) {
        (Some(found), _) => found,
        (None, Some(pod)) => (
            pod,
            last_warning(cluster, &key.namespace, pod.metadata.uid.as_deref()?).await?,
        ),
        (None, None) => {
            return last_warning(cluster, &key.namespace, object.metadata.uid.as_deref()?).await;
        }
    };
    Some(format!("pod {}: {trouble}", pod.metadata.name.as_deref()?))
}

async fn last_warning(cluster: &Cluster, namespace: &str, uid: &str) -> Option<String> {
    let fields = format!("involvedObject.uid={uid},type=Warning");
    let events = Resource::events().collection(namespace);
    let events = cluster
        .list(&events, &[("fieldSelector", &fields)], View::Whole)
        .await
        .ok()?;
    let last = events
        .into_iter()
        .max_by_key(|event| resource_version(&event.metadata))?;
    last.data
        .get("message")
        .and_then(Value::as_str)
        .map(str::to_owned)
}
