//! A package's own health checks, in CEL.

use std::collections::HashMap;
use std::sync::Arc;

use cluster::health::Health;
use pricelist::spec::HealthCheckExpr;
use serde_json::Value;
use wording::message;

/// Judges an object by its package's expressions, in Flux's order. One that cannot be evaluated,
/// as when the status is not there yet, does not hold.
pub fn by_expression(check: &HealthCheckExpr, object: &Value) -> Health {
    let observed = object["status"]["observedGeneration"].as_i64();
    if observed.is_some() && observed < object["metadata"]["generation"].as_i64() {
        return Health::unobserved();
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
        Health::Waiting(message!("check-holds", expression = check.in_progress))
    } else if holds(&check.failed) {
        Health::Failed(message!("check-holds", expression = check.failed))
    } else if holds(&check.current) {
        Health::Ready
    } else {
        Health::Waiting(message!("check-unmet", expression = check.current))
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
    }
}
