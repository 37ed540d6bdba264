//! Layers of values.

pub use pricelist::chart::merge;
use serde_json::Value;
use wording::{Message, message};

/// The path of a value that the two set differently.
pub fn disagreement(one: &Value, other: &Value) -> Option<Vec<String>> {
    let (Value::Object(one), Value::Object(other)) = (one, other) else {
        return (one != other).then(Vec::new);
    };
    one.iter().find_map(|(name, value)| {
        let mut path = disagreement(value, other.get(name)?)?;
        path.insert(0, name.clone());
        Some(path)
    })
}

/// The platform's values without the top-level keys that a chart's closed schema would refuse.
pub fn admitted(platform: &Value, schema: Option<&[u8]>) -> Value {
    let schema: Value = schema
        .and_then(|json| serde_json::from_slice(json).ok())
        .unwrap_or_default();
    let mut root = &schema;
    for _ in 0..16 {
        let target = root["$ref"]
            .as_str()
            .and_then(|target| schema.pointer(target.strip_prefix('#')?));
        root = target.unwrap_or(root);
    }
    let mut values = platform.as_object().cloned().unwrap_or_default();
    if root["additionalProperties"] == false && root["patternProperties"].is_null() {
        values.retain(|name, _| root["properties"].get(name).is_some());
    }
    Value::Object(values)
}

/// A message without the strings of `secret`, which Helm's complaints may quote. The shortest
/// are no secrets, and would take ordinary words with them.
pub fn masked(message: String, secret: &Value) -> String {
    match secret {
        Value::String(text) if text.len() >= 4 => message.replace(text, "***"),
        Value::Array(items) => items.iter().fold(message, masked),
        Value::Object(fields) => fields.values().fold(message, masked),
        _ => message,
    }
}

/// `--set` assignments for the whole numbers that Helm would print in exponent form, or round, if
/// it read them from a file.
pub fn exact_integers(values: &Value) -> Result<Vec<String>, Message> {
    fn walk(path: &str, value: &Value, found: &mut Vec<String>) -> Result<(), Message> {
        match value {
            Value::Number(number) => match number.as_i64() {
                Some(whole) if whole.unsigned_abs() >= 1_000_000 => {
                    found.push(format!("{path}={whole}"))
                }
                None if number
                    .as_f64()
                    .is_some_and(|float| (2f64.powi(63)..1e21).contains(&float.abs())) =>
                {
                    return Err(message!("number-too-large", path));
                }
                _ => {}
            },
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    walk(&format!("{path}[{at}]"), item, found)?;
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    let escape = |c: char| {
                        "\\.,=[]{}"
                            .contains(c)
                            .then_some('\\')
                            .into_iter()
                            .chain([c])
                    };
                    let name: String = name.chars().flat_map(escape).collect();
                    walk(
                        &if path.is_empty() {
                            name
                        } else {
                            format!("{path}.{name}")
                        },
                        field,
                        found,
                    )?;
                }
            }
            _ => {}
        }
        Ok(())
    }
    let mut found = Vec::new();
    walk("", values, &mut found).map(|()| found)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_merge_and_all_else_replaces() {
        let mut values = json!({"a": {"b": 1, "c": [1, 2]}, "d": 1});
        merge(&mut values, &json!({"a": {"c": [3]}, "d": null}));
        assert_eq!(values, json!({"a": {"b": 1, "c": [3]}, "d": null}));
        assert_eq!(
            disagreement(&values, &json!({"a": {"b": 2}})).unwrap(),
            ["a", "b"]
        );
        assert_eq!(disagreement(&values, &json!({"a": {"b": 1, "e": 2}})), None);
    }

    #[test]
    fn a_closed_schema_gets_only_the_platform_keys_that_it_knows() {
        let schema = json!({"$ref": "#/$defs/v", "$defs": {"v": {"additionalProperties": false, "properties": {"a": {}}}}});
        let platform = json!({"a": 1, "b": 2});
        assert_eq!(
            admitted(&platform, Some(schema.to_string().as_bytes())),
            json!({"a": 1})
        );
        assert_eq!(admitted(&platform, None), platform);
    }

    #[test]
    fn secret_values_are_taken_out_of_a_complaint() {
        let secret = json!({"db": {"passwords": ["hunter2"], "tls": "no"}});
        assert_eq!(
            masked("'hunter2' does not match".to_owned(), &secret),
            "'***' does not match"
        );
    }

    #[test]
    fn large_integers_are_passed_apart_or_refused() {
        let values = json!({"a.b": [{"c": 123456789}], "small": 7});
        assert_eq!(exact_integers(&values).unwrap(), [r"a\.b[0].c=123456789"]);
        assert!(
            exact_integers(&json!({"n": u64::MAX}))
                .unwrap_err()
                .to_string()
                .contains("as a string")
        );
    }
}
