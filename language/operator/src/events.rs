//! Kubernetes events. One that repeats is counted, not written again.

use serde_json::{Value, json};

use crate::api::has_code;
use crate::runtime::Shared;
use crate::{GROUP, short_hash, text};

/// At most `limit` bytes of a text.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!(
        "{}…",
        &text[..text.floor_char_boundary(limit - '…'.len_utf8())]
    )
}

pub(crate) async fn record(
    shared: &Shared,
    object: &Value,
    is_warning: bool,
    reason: &str,
    note: &str,
) -> kube::Result<()> {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().unwrap_or("default");
    let hash = short_hash(&json!([metadata["uid"], is_warning, reason, note]).to_string());
    let name = format!("{}.{hash}", crate::folder::word(text(&metadata["name"])));
    let now = format!("{:.6}", jiff::Timestamp::now());
    let event = json!({
        "metadata": {"name": name},
        "eventTime": now,
        "type": if is_warning { "Warning" } else { "Normal" },
        "action": "Обработка",
        "reason": shorten(reason, 128),
        "note": shorten(note, 1024),
        "reportingController": format!("{GROUP}/{}", shared.operator.name()),
        "reportingInstance": shorten(&shared.instance, 128),
        "regarding": {"apiVersion": object["apiVersion"], "kind": object["kind"], "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]},
    });
    let events = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
    match shared.api.create(&events, &event).await {
        Err(error) if has_code(&error, 409) => {
            let path = format!("{events}/{name}");
            let count = shared.api.get(&path).await?["series"]["count"]
                .as_i64()
                .unwrap_or(1);
            shared
                .api
                .patch(
                    &path,
                    &json!({"series": {"count": count + 1, "lastObservedTime": now}}),
                )
                .await
                .map(drop)
        }
        outcome => outcome.map(drop),
    }
}
