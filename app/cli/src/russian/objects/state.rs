//! How far an object has got, by its status.

use manifest::{Gender, is_marked};
use serde_json::Value;

use super::{items, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Failed,
    /// A node that is not ready.
    Closed,
    /// A pod or a claim that has no place yet.
    Pending,
    Progressing,
    Working,
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let conditions = items(&object["status"]["conditions"]);
    let found = conditions
        .iter()
        .find(|condition| condition["type"] == name);
    found.unwrap_or(&Value::Null)
}

/// The status of a pod's container that cannot start, or has ended badly.
pub fn broken_container(pod: &Value) -> Option<&Value> {
    let lists = ["initContainerStatuses", "containerStatuses"];
    let mut all = lists.iter().flat_map(|list| items(&pod["status"][list]));
    all.find(|container| {
        let state = &container["state"];
        let reason = text(&state["waiting"]["reason"]);
        !matches!(reason, "" | "ContainerCreating" | "PodInitializing")
            || state["terminated"]["exitCode"]
                .as_i64()
                .is_some_and(|code| code != 0)
    })
}

/// Whether a workload has fewer ready or updated pods than it should.
fn is_rolling(kind: &str, object: &Value) -> bool {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |field: &str| status[field].as_u64().unwrap_or(0);
    let strategy = &spec["updateStrategy"];
    let updates_all = strategy["type"] != "OnDelete"
        && strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0) == 0;
    match kind {
        "Deployment" | "StatefulSet" | "ReplicaSet" => {
            count("readyReplicas") < spec["replicas"].as_u64().unwrap_or(1)
                || (kind != "ReplicaSet"
                    && updates_all
                    && count("updatedReplicas") < count("replicas"))
        }
        "DaemonSet" => {
            let wanted = count("desiredNumberScheduled");
            count("numberReady") < wanted
                || (updates_all && count("updatedNumberScheduled") < wanted)
        }
        _ => false,
    }
}

impl State {
    /// `kind` is empty for a custom resource.
    pub fn of(kind: &str, object: &Value) -> Self {
        let (status, ready) = (&object["status"], condition(object, "Ready"));
        let holds = |name: &str| condition(object, name)["status"] == "True";
        let observed = status["observedGeneration"].as_u64();
        let is_stale = observed < object["metadata"]["generation"].as_u64()
            && match kind {
                "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet" => true,
                kind => kind.is_empty() && observed.is_some(),
            };
        let has_failed = holds("Failed")
            || holds("ReplicaFailure")
            || matches!(text(&ready["reason"]), "Refused" | "Failed")
            || (kind == "Deployment" && condition(object, "Progressing")["status"] == "False")
            || (kind == "Pod" && broken_container(object).is_some());
        let is_unready = is_rolling(kind, object)
            || (!ready.is_null() && !holds("Ready"))
            || (kind == "Pod" && !holds("Ready"))
            || (kind == "Job" && !holds("Complete"))
            || (kind == "CustomResourceDefinition" && !holds("Established"));
        match text(&status["phase"]) {
            _ if kind == "Node" && !holds("Ready") => Self::Closed,
            _ if is_stale => Self::Progressing,
            "Succeeded" => Self::Working,
            phase if has_failed || matches!(phase, "Failed" | "Lost") => Self::Failed,
            "Pending" => Self::Pending,
            _ if is_unready => Self::Progressing,
            _ => Self::Working,
        }
    }

    /// The cell `СОСТОЯНИЕ` of an object in this state.
    pub fn words(self, object: &Value, gender: Gender) -> String {
        let verb = |one, many| if gender == Gender::Plural { many } else { one };
        match self {
            _ if is_deleting(object) => verb("✗ удаляется", "✗ удаляются").to_owned(),
            _ if is_marked(object) => format!("✗ {} на удаление", gender.agree("помечен")),
            Self::Closed => "! склад закрыт".to_owned(),
            Self::Failed => "! ошибка проведения".to_owned(),
            Self::Pending => format!(
                "○ {}, не {}",
                gender.agree("записан"),
                gender.agree("проведён")
            ),
            Self::Progressing => verb("○ проводится", "○ проводятся").to_owned(),
            Self::Working => format!("✓ {}", gender.agree("проведён")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_state_follows_the_status() {
        let not_ready = json!([{"type": "Ready", "status": "False"}]);
        let refused = json!([{"type": "Ready", "status": "False", "reason": "Refused"}]);
        let crashing = json!([{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
        let replicas = |all: u8| json!({"observedGeneration": 2, "readyReplicas": 1, "replicas": all, "updatedReplicas": 1});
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
            (
                "Pod",
                json!({"phase": "Running", "containerStatuses": crashing}),
                "! ошибка проведения",
            ),
            ("Pod", json!({"phase": "Failed"}), "! ошибка проведения"),
            (
                "PersistentVolumeClaim",
                json!({"phase": "Pending"}),
                "○ записано, не проведено",
            ),
            ("Node", json!({"conditions": not_ready}), "! склад закрыт"),
            ("Deployment", replicas(2), "○ проводится"),
            ("StatefulSet", replicas(2), "○ проводится"),
            ("Deployment", replicas(1), "✓ проведено"),
            (
                "Job",
                json!({"conditions": [{"type": "Failed", "status": "True"}]}),
                "! ошибка проведения",
            ),
            ("", json!({"observedGeneration": 0}), "○ проводится"),
            (
                "",
                json!({"observedGeneration": 1, "conditions": refused}),
                "○ проводится",
            ),
            (
                "",
                json!({"observedGeneration": 2, "conditions": refused}),
                "! ошибка проведения",
            ),
        ] {
            let object = json!({"metadata": {"generation": 2}, "status": status});
            let words = State::of(kind, &object).words(&object, Gender::Neuter);
            assert_eq!(words, expected, "{kind} {status}");
        }
    }
}
