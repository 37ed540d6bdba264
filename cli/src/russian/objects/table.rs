//! The tables of `получить`.

use jiff::Timestamp;
use manifest::{Gender, Schemas, is_marked};
use serde_json::Value;

use super::api::Resource;
use crate::output;

pub const GAP: usize = 3;

pub struct Table<'a> {
    resource: &'a Resource,
    with_namespace: bool,
    /// An operator's own columns: their titles, and JSON pointers to their values.
    columns: Vec<(String, String)>,
    rows: Vec<Vec<String>>,
}

impl<'a> Table<'a> {
    /// Of the columns in `definition`, those are shown whose path is a plain chain of fields.
    pub fn new(resource: &'a Resource, definition: &Value, with_namespace: bool) -> Self {
        let columns = list(&definition["spec"]["versions"][0]["additionalPrinterColumns"])
            .iter()
            .map(|column| (text(&column["name"]), text(&column["jsonPath"])))
            .filter(|(_, path)| !path.contains('[') && path != ".metadata.creationTimestamp")
            .map(|(title, path)| (title.to_uppercase(), path.replace('.', "/")));
        Self {
            resource,
            with_namespace,
            columns: columns.collect(),
            rows: Vec::new(),
        }
    }

    /// The kind, unless it is a custom resource, which may share a name with a standard one.
    fn kind(&self) -> &str {
        if Schemas::is_standard(&self.resource.api_version) {
            &self.resource.kind
        } else {
            ""
        }
    }

    pub fn add(&mut self, object: &Value) {
        let created = text(&object["metadata"]["creationTimestamp"]).parse::<Timestamp>();
        let mut row = Vec::from_iter(
            self.with_namespace
                .then(|| text(&object["metadata"]["namespace"])),
        );
        row.push(manifest::display_name(object).replace(char::is_control, " "));
        row.extend(
            extras(self.kind(), object)
                .into_iter()
                .map(|(_, cell)| cell),
        );
        row.extend(self.columns.iter().map(|(_, pointer)| {
            let cell = match object.pointer(pointer).unwrap_or(&Value::Null) {
                Value::Bool(true) => "да".to_owned(),
                Value::Bool(false) => "нет".to_owned(),
                value @ (Value::Null | Value::String(_)) => text(value),
                value => value.to_string(),
            };
            cell.replace(char::is_control, " ")
        }));
        row.push(state(self.kind(), object, self.resource.gender()));
        row.push(
            created
                .map(|created| age(Timestamp::now().duration_since(created).as_secs()))
                .unwrap_or_default(),
        );
        self.rows.push(row);
    }

    /// Nothing, if there are no rows.
    pub fn render(&self) -> Option<String> {
        let mut header = Vec::from_iter(self.with_namespace.then_some("ПОДРАЗДЕЛЕНИЕ"));
        header.push("ИМЯ");
        header.extend(
            extras(self.kind(), &Value::Null)
                .into_iter()
                .map(|(title, _)| title),
        );
        header.extend(self.columns.iter().map(|(title, _)| title.as_str()));
        header.extend(["СОСТОЯНИЕ", "ВОЗРАСТ"]);
        (!self.rows.is_empty()).then(|| output::table(&header, &self.rows, GAP))
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// How many containers or replicas are ready, and how many there should be.
fn readiness(kind: &str, object: &Value) -> Option<(u64, u64)> {
    let (spec, status, count) = (&object["spec"], &object["status"], |value: &Value| {
        value.as_u64().unwrap_or(0)
    });
    match kind {
        "Pod" => Some((
            list(&status["containerStatuses"])
                .iter()
                .filter(|container| container["ready"] == true)
                .count() as u64,
            list(&spec["containers"]).len() as u64,
        )),
        "Deployment" | "StatefulSet" | "ReplicaSet" => Some((
            count(&status["readyReplicas"]),
            spec["replicas"].as_u64().unwrap_or(1),
        )),
        "DaemonSet" => Some((
            count(&status["numberReady"]),
            count(&status["desiredNumberScheduled"]),
        )),
        _ => None,
    }
}

fn extras(kind: &str, object: &Value) -> Vec<(&'static str, String)> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let ready = readiness(kind, object)
        .map(|(ready, wanted)| format!("{ready}/{wanted}"))
        .unwrap_or_default();
    match kind {
        "Pod" => {
            let phase = match status["phase"].as_str() {
                Some("Running") => "Работает",
                Some("Pending") => "Ожидает",
                Some("Succeeded") => "Выполнен",
                Some("Failed") => "Ошибка",
                _ => "Неизвестно",
            };
            let restarts: u64 = list(&status["containerStatuses"])
                .iter()
                .filter_map(|container| container["restartCount"].as_u64())
                .sum();
            vec![
                ("ГОТОВО", ready),
                ("ФАЗА", phase.to_owned()),
                ("ПЕРЕЗАПУСКИ", restarts.to_string()),
            ]
        }
        "Deployment" | "StatefulSet" | "ReplicaSet" => vec![("РЕПЛИКИ", ready)],
        "Node" => vec![("ВЕРСИЯ", text(&status["nodeInfo"]["kubeletVersion"]))],
        "Service" => vec![
            ("ТИП", text(&spec["type"])),
            (
                "АДРЕС",
                text(spec.get("clusterIP").unwrap_or(&spec["externalName"])),
            ),
        ],
        _ => Vec::new(),
    }
}

fn state(kind: &str, object: &Value, gender: Gender) -> String {
    let (metadata, status) = (&object["metadata"], &object["status"]);
    let condition = |name: &str| {
        list(&status["conditions"])
            .iter()
            .find(|condition| condition["type"] == name)
            .map(|condition| condition["status"] == "True")
    };
    let is_rolling =
        kind == "Deployment" && status["updatedReplicas"].as_u64() < status["replicas"].as_u64();
    let is_stale = readiness(kind, object).is_some()
        && kind != "Pod"
        && status["observedGeneration"].as_u64() < metadata["generation"].as_u64();
    let is_unready = readiness(kind, object).is_some_and(|(ready, wanted)| ready < wanted)
        || condition("Ready") == Some(false)
        || (kind == "Job" && condition("Complete") != Some(true));
    match status["phase"].as_str().unwrap_or_default() {
        _ if !metadata["deletionTimestamp"].is_null() || is_marked(object) => {
            format!("✗ {} на удаление", gender.agree("помечен"))
        }
        _ if kind == "Node" && condition("Ready") != Some(true) => "! склад закрыт".to_owned(),
        phase
            if matches!(phase, "Failed" | "Lost")
                || condition("Failed") == Some(true)
                || list(&status["conditions"]).iter().any(|condition| {
                    condition["type"] == "Ready"
                        && matches!(condition["reason"].as_str(), Some("Refused" | "Failed"))
                })
                || (kind == "Deployment" && condition("Progressing") == Some(false)) =>
        {
            "! ошибка проведения".to_owned()
        }
        "Pending" => format!(
            "○ {}, не {}",
            gender.agree("записан"),
            gender.agree("проведён")
        ),
        phase if phase != "Succeeded" && (is_unready || is_rolling || is_stale) => {
            if gender == Gender::Plural {
                "○ проводятся"
            } else {
                "○ проводится"
            }
            .to_owned()
        }
        _ => format!("✓ {}", gender.agree("проведён")),
    }
}

fn age(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{} сек", seconds.max(0)),
        60..3600 => format!("{} мин", seconds / 60),
        3600..172_800 => format!("{} ч", seconds / 3600),
        _ => format!("{} дн", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ages_change_units_at_a_minute_an_hour_and_two_days() {
        let ages = [-3, 59, 60, 3599, 3600, 172_799, 172_800].map(age);
        assert_eq!(
            ages,
            ["0 сек", "59 сек", "1 мин", "59 мин", "1 ч", "47 ч", "2 дн"]
        );
    }

    #[test]
    fn the_state_follows_the_status() {
        let not_ready = json!([{"type": "Ready", "status": "False"}]);
        for (kind, status, expected) in [
            (
                "Pod",
                json!({"phase": "Succeeded", "conditions": not_ready}),
                "✓ проведено",
            ),
            (
                "Pod",
                json!({"phase": "Running", "conditions": not_ready}),
                "○ проводится",
            ),
            ("Pod", json!({"phase": "Failed"}), "! ошибка проведения"),
            (
                "PersistentVolumeClaim",
                json!({"phase": "Pending"}),
                "○ записано, не проведено",
            ),
            ("Node", json!({"conditions": not_ready}), "! склад закрыт"),
            (
                "Deployment",
                json!({"readyReplicas": 1, "replicas": 2, "updatedReplicas": 1}),
                "○ проводится",
            ),
            (
                "Deployment",
                json!({"readyReplicas": 1, "replicas": 1, "updatedReplicas": 1}),
                "✓ проведено",
            ),
            (
                "Job",
                json!({"conditions": [{"type": "Failed", "status": "True"}]}),
                "! ошибка проведения",
            ),
        ] {
            assert_eq!(
                state(kind, &json!({"status": status}), Gender::Neuter),
                expected,
                "{kind} {status}"
            );
        }
    }
}
