//! Events, as a list and under an object.

use jiff::Timestamp;
use manifest::Kind;
use serde_json::Value;

use super::api::{Cluster, with_query};
use super::table::{GAP, age};
use super::{items, one_line, text};
use crate::output;

/// When it last happened. Old and new reporters fill in different fields.
fn time(event: &Value) -> Option<Timestamp> {
    let times = [
        &event["series"]["lastObservedTime"],
        &event["lastTimestamp"],
        &event["eventTime"],
        &event["metadata"]["creationTimestamp"],
    ];
    times.iter().find_map(|time| text(time).parse().ok())
}

/// The events of an object, the oldest first.
pub async fn about(cluster: &Cluster, object: &Value) -> kube::Result<Vec<Value>> {
    let metadata = &object["metadata"];
    let path = match metadata["namespace"].as_str() {
        Some(namespace) => format!("/api/v1/namespaces/{namespace}/events"),
        None => "/api/v1/events".to_owned(),
    };
    let (kind, name) = (text(&object["kind"]), text(&metadata["name"]));
    let selector = format!("involvedObject.kind={kind},involvedObject.name={name}");
    let list = cluster
        .get(&with_query(&path, &[("fieldSelector", &selector)]))
        .await?;
    let mut events = items(&list["items"]).to_vec();
    // An earlier object may have had this name. A kubelet gives its node's name for a uid.
    events.retain(|event| {
        ["", name, text(&metadata["uid"])].contains(&text(&event["involvedObject"]["uid"]))
    });
    events.sort_by_key(time);
    Ok(events)
}

/// A table with the latest event last.
pub fn table(mut events: Vec<Value>, with_namespace: bool) -> String {
    events.sort_by_key(time);
    let row = |event: &Value| {
        let object = &event["involvedObject"];
        let kind = text(&object["kind"]);
        let kind = Kind::of(text(&object["apiVersion"]), kind).map_or(kind, |known| known.singular);
        let count = event["series"]["count"]
            .as_u64()
            .or(event["count"].as_u64());
        let cells = [
            text(&event["metadata"]["namespace"]),
            &time(event).map(age).unwrap_or_default(),
            if event["type"] == "Warning" {
                "! Предупреждение"
            } else {
                "Обычное"
            },
            text(&event["reason"]),
            &format!("{kind}/{}", text(&object["name"])),
            &count.unwrap_or(1).to_string(),
            text(&event["message"]),
        ]
        .map(one_line);
        cells[usize::from(!with_namespace)..].to_vec()
    };
    let header = [
        "ПОДРАЗДЕЛЕНИЕ",
        "ДАВНОСТЬ",
        "ТИП",
        "ПРИЧИНА",
        "ОБЪЕКТ",
        "РАЗ",
        "СООБЩЕНИЕ",
    ];
    let rows = Vec::from_iter(events.iter().map(row));
    output::table(&header[usize::from(!with_namespace)..], &rows, GAP)
}
