//! Scalars in the types that their fields want.

use serde_json::Value;

use crate::schema::Shape;

/// The converted value, or what was wanted. Parameters are strings, so a
/// string may stand for a number.
pub(crate) fn convert(value: &Value, text: &str, shape: &Shape) -> Result<Value, &'static str> {
    let typed = bsl::Value::from(text);
    let number = || typed.to_number().ok().filter(|_| value.is_string());
    match shape {
        Shape::Text | Shape::Quantity => Ok(text.into()),
        Shape::Integer if value.is_i64() => Ok(value.clone()),
        Shape::Integer => value
            .as_f64()
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
            .map(|whole| whole as i64)
            .or_else(|| number()?.to_i64())
            .map(Value::from)
            .ok_or("целое число"),
        Shape::Number if !value.is_number() => {
            number().map(|number| number.to_f64().into()).ok_or("число")
        }
        Shape::Boolean if !value.is_boolean() => typed
            .to_bool()
            .map(Value::from)
            .map_err(|_| "Истина или Ложь"),
        _ => Ok(value.clone()),
    }
}
