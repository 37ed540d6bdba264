//! Whether one object is ready, judged from the object alone.

use std::collections::HashMap;
use std::sync::Arc;

use pricelist::spec::HealthCheckExpr;
use serde_json::Value;

use super::ownership::applied_at;
use crate::cluster::{Live, Resource, View};
use crate::object::{Key, Stage, condition, text};

pub const UNBOUND: &str = "it is not bound";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Health {
    Ready,
    Waiting(String),
    /// It will not become ready by itself.
    Failed(String),
}

/// How much of a kind's objects is needed to judge them.
pub fn view(resource: &Resource) -> View {
    let key = Key::new(&resource.group, &resource.kind, "", "");
    match key.sort() {
        ("apps", _) | ("batch", "Job") | ("apiregistration.k8s.io", _) => View::Whole,
        ("", "Pod" | "PersistentVolumeClaim" | "ReplicationController") => View::Whole,
        _ if key.stage() == Stage::Custom => View::Whole,
        _ => View::Metadata,
    }
}

pub fn assess(resource: &Resource, object: &Live) -> Health {
    if object.metadata.deletion_timestamp.is_some() {
        return Health::Waiting("it is being deleted".to_owned());
    }
    if view(resource) == View::Metadata {
        return Health::Ready;
    }
    let (data, status) = (&object.data, &object.data["status"]);
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let short = |have: i64, want: i64, what: &str| {
        (have < want).then(|| format!("{have} of {want} {what}"))
    };
    let replicas = data["spec"]["replicas"].as_i64().unwrap_or(1);
    let observed = status["observedGeneration"]
        .as_i64()
        .or((resource.group == "apps").then_some(0));
    if observed.is_some_and(|observed| observed < object.metadata.generation.unwrap_or(0)) {
        return Health::Waiting("its controller has not seen it yet".to_owned());
    }
    // Such an object goes on only when a person lets it.
    let spec = &data["spec"];
    if spec["updateStrategy"]["type"] == "OnDelete"
        || spec["paused"] == true
        || spec["suspend"] == true
    {
        return Health::Ready;
    }
    let waiting = match (&*resource.group, &*resource.kind) {
        ("apps", "Deployment" | "ReplicaSet") | ("", "ReplicationController") => {
            let rolling = resource.kind == "Deployment";
            let old = count("replicas") - count("updatedReplicas");
            let lack = short(
                count("availableReplicas"),
                replicas,
                "replicas are available",
            )
            .or(
                short(count("updatedReplicas"), replicas, "replicas are updated")
                    .filter(|_| rolling),
            )
            .or((rolling && old > 0).then(|| format!("{old} old replicas still run")));
            let lack = match says(data, "ReplicaFailure", "True") {
                Some(cause) => lack.map(|lack| format!("{lack}: {cause}")),
                None => lack,
            };
            // The condition of a failed version outlasts the start of the way back.
            let overdue = condition(data, "Progressing").is_some_and(|progress| {
                progress["reason"] == "ProgressDeadlineExceeded"
                    && text(&progress["lastUpdateTime"]).parse().ok() > applied_at(&object.metadata)
            });
            match lack {
                Some(lack) if overdue => {
                    return Health::Failed(format!(
                        "it has exceeded its progress deadline: {lack}"
                    ));
                }
                lack => lack,
            }
        }
        ("apps", "StatefulSet") => {
            let kept = data["spec"]["updateStrategy"]["rollingUpdate"]["partition"]
                .as_i64()
                .unwrap_or(0);
            short(count("readyReplicas"), replicas, "replicas are ready").or(short(
                count("updatedReplicas"),
                replicas - kept,
                "replicas are updated",
            ))
        }
        ("apps", "DaemonSet") => {
            let nodes = count("desiredNumberScheduled");
            short(count("numberAvailable"), nodes, "pods are available").or(short(
                count("updatedNumberScheduled"),
                nodes,
                "pods are updated",
            ))
        }
        ("batch", "Job") => {
            if let Some(cause) = says(data, "Failed", "True") {
                return Health::Failed(cause);
            }
            (says(data, "Complete", "True").is_none()).then(|| "it has not finished".to_owned())
        }
        ("", "Pod") => match text(&status["phase"]) {
            "Failed" => {
                return Health::Failed(pod_trouble(data).unwrap_or_else(|| "it failed".to_owned()));
            }
            "Succeeded" => None,
            _ if says(data, "Ready", "True").is_some() => None,
            _ => Some(pod_trouble(data).unwrap_or_else(|| "it is not ready".to_owned())),
        },
        ("", "PersistentVolumeClaim") => (status["phase"] != "Bound").then(|| UNBOUND.to_owned()),
        ("apiregistration.k8s.io", _) => match says(data, "Available", "True") {
            Some(_) => None,
            None => says(data, "Available", "False").or(Some("it is not available".to_owned())),
        },
        _ => {
            if let Some(cause) = says(data, "Stalled", "True") {
                return Health::Failed(cause);
            }
            (says(data, "Reconciling", "True"))
                .or_else(|| says(data, "Ready", "False"))
                .or_else(|| says(data, "Ready", "Unknown"))
        }
    };
    waiting.map_or(Health::Ready, Health::Waiting)
}

/// The words of a condition, if it has this status.
fn says(object: &Value, kind: &str, status: &str) -> Option<String> {
    let found = condition(object, kind).filter(|found| found["status"] == status)?;
    let words = [&found["message"], &found["reason"]]
        .map(text)
        .into_iter()
        .find(|words| !words.is_empty());
    Some(words.map_or_else(|| format!("{kind} is {status}"), str::to_owned))
}

/// Why a pod does not run, if it says.
pub fn pod_trouble(pod: &Value) -> Option<String> {
    let statuses = ["initContainerStatuses", "containerStatuses"]
        .map(|field| crate::object::list(&pod["status"][field]));
    let of_container = |container: &Value| {
        let (name, waiting) = (text(&container["name"]), &container["state"]["waiting"]);
        let exit = |state: &str| {
            let ended = &container[state]["terminated"];
            let code = ended["exitCode"].as_i64().filter(|code| *code != 0)?;
            Some(format!(
                "exited with code {code} ({})",
                text(&ended["reason"])
            ))
        };
        Some(match text(&waiting["reason"]) {
            "" | "ContainerCreating" | "PodInitializing" => {
                format!("container {name} {}", exit("state")?)
            }
            "CrashLoopBackOff" => {
                let last = exit("lastState").unwrap_or_else(|| "exited".to_owned());
                format!("container {name} is in a crash loop: it {last}")
            }
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
                let (image, cause) = (text(&container["image"]), text(&waiting["message"]));
                format!("container {name} cannot pull the image {image}: {cause}")
            }
            reason => format!("container {name}: {reason}: {}", text(&waiting["message"])),
        })
    };
    let unscheduled = || {
        says(pod, "PodScheduled", "False").map(|cause| format!("it cannot be scheduled: {cause}"))
    };
    statuses
        .into_iter()
        .flatten()
        .find_map(of_container)
        .or_else(unscheduled)
}

/// Checks that a package's CEL expressions are expressions.
pub fn compile(check: &HealthCheckExpr) -> Result<(), String> {
    for source in [&check.current, &check.in_progress, &check.failed] {
        if !source.is_empty() {
            cel::Program::compile(source)
                .map_err(|cause| format!("the health check {source:?} is not CEL: {cause}"))?;
        }
    }
    Ok(())
}

/// Judges an object by its package's expressions, in Flux's order. One that cannot be evaluated,
/// as when the status is not there yet, does not hold.
pub fn by_expression(check: &HealthCheckExpr, object: &Value) -> Health {
    let observed = object["status"]["observedGeneration"].as_i64();
    if observed.is_some() && observed < object["metadata"]["generation"].as_i64() {
        return Health::Waiting("its controller has not seen it yet".to_owned());
    }
    let mut context = cel::Context::default();
    for (name, value) in object.as_object().into_iter().flatten() {
        context.add_variable_from_value(name.clone(), to_cel(value));
    }
    let holds = |source: &str| {
        let program = (!source.is_empty())
            .then(|| cel::Program::compile(source).ok())
            .flatten();
        program
            .is_some_and(|program| matches!(program.execute(&context), Ok(cel::Value::Bool(true))))
    };
    if holds(&check.in_progress) {
        Health::Waiting(format!("`{}` holds", check.in_progress))
    } else if holds(&check.failed) {
        Health::Failed(format!("`{}` holds", check.failed))
    } else if holds(&check.current) {
        Health::Ready
    } else {
        Health::Waiting(format!("`{}` does not hold", check.current))
    }
}

/// Whole numbers become `int`, as in Kubernetes; serde would make the positive ones `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number
            .as_i64()
            .map_or(number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.clone().into(),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, value)| (name.clone(), to_cel(value)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_is_judged_by_its_own_status() {
        let ready = |status| json!({"conditions": [{"type": "Ready", "status": status, "message": "no key"}]});
        let counts = |replicas, updated, available| json!({"observedGeneration": 2, "replicas": replicas, "updatedReplicas": updated, "availableReplicas": available});
        for (api_version, kind, status, expected) in [
            (
                "apps/v1",
                "Deployment",
                json!({}),
                "Waiting(\"its controller has not seen it yet\")",
            ),
            (
                "apps/v1",
                "Deployment",
                counts(2, 2, 1),
                "Waiting(\"1 of 2 replicas are available\")",
            ),
            (
                "apps/v1",
                "Deployment",
                counts(3, 1, 2),
                "Waiting(\"1 of 2 replicas are updated\")",
            ),
            (
                "apps/v1",
                "Deployment",
                counts(3, 2, 2),
                "Waiting(\"1 old replicas still run\")",
            ),
            ("apps/v1", "Deployment", counts(2, 2, 2), "Ready"),
            (
                "apps/v1",
                "StatefulSet",
                counts(2, 2, 0),
                "Waiting(\"0 of 2 replicas are ready\")",
            ),
            (
                "apps/v1",
                "DaemonSet",
                json!({"observedGeneration": 2}),
                "Ready",
            ),
            (
                "batch/v1",
                "Job",
                json!({"conditions": [{"type": "Failed", "status": "True", "reason": "R"}]}),
                "Failed(\"R\")",
            ),
            (
                "v1",
                "PersistentVolumeClaim",
                json!({"phase": "Pending"}),
                "Waiting(\"it is not bound\")",
            ),
            ("a.io/v1", "Box", ready("False"), "Waiting(\"no key\")"),
            ("a.io/v1", "Box", ready("True"), "Ready"),
            ("a.io/v1", "Box", Value::Null, "Ready"),
        ] {
            let object =
                json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
            let health = assess(
                &Resource::new(api_version, kind, "", true),
                &serde_json::from_value(object).unwrap(),
            );
            assert_eq!(format!("{health:?}"), expected, "{kind}");
        }
    }

    #[test]
    fn nothing_is_waited_for_that_waiting_cannot_bring() {
        let overdue = |time| json!([{"type": "Progressing", "reason": "ProgressDeadlineExceeded", "lastUpdateTime": time}]);
        let applied =
            json!([{"manager": "kubepkg", "operation": "Apply", "time": "2020-01-01T00:00:00Z"}]);
        let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
        for (kind, spec, conditions, expected) in [
            ("StatefulSet", on_delete.clone(), json!([]), "Ready"),
            ("DaemonSet", on_delete, json!([]), "Ready"),
            ("Deployment", json!({"paused": true}), json!([]), "Ready"),
            (
                "Deployment",
                json!({}),
                overdue("2020-01-01T00:00:01Z"),
                "Failed",
            ),
            (
                "Deployment",
                json!({}),
                overdue("2020-01-01T00:00:00Z"),
                "Waiting",
            ),
        ] {
            let status = json!({"observedGeneration": 1, "desiredNumberScheduled": 1, "conditions": conditions});
            let object = json!({"metadata": {"generation": 1, "managedFields": applied}, "spec": spec, "status": status});
            let resource = Resource::new("apps/v1", kind, "", true);
            let health = assess(&resource, &serde_json::from_value(object).unwrap());
            assert!(
                format!("{health:?}").starts_with(expected),
                "{kind}: {health:?}"
            );
        }
    }

    #[test]
    fn a_crash_loop_is_named_with_its_exit_code() {
        let pod = json!({"status": {"containerStatuses": [{
            "name": "app",
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
        }]}});
        let expected = "container app is in a crash loop: it exited with code 137 (OOMKilled)";
        assert_eq!(pod_trouble(&pod).unwrap(), expected);
    }

    #[test]
    fn expressions_see_the_fields_of_the_object() {
        let check = HealthCheckExpr {
            current: "status.copies + 1 > spec.copies && status.notes.all(n, n != 'x')".to_owned(),
            failed: "status.phase == 'Broken'".to_owned(),
            ..HealthCheckExpr::default()
        };
        let judge =
            |status| by_expression(&check, &json!({"spec": {"copies": 2}, "status": status}));
        assert!(matches!(judge(json!({})), Health::Waiting(_)));
        assert!(matches!(
            judge(json!({"phase": "Broken"})),
            Health::Failed(_)
        ));
        assert_eq!(judge(json!({"copies": 2, "notes": ["y"]})), Health::Ready);
        assert!(
            compile(&HealthCheckExpr {
                current: "a ==".to_owned(),
                ..check
            })
            .is_err()
        );
    }
}
