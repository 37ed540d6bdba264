//! What a custom kind's schema asks of a field, beyond its type.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::scalar::instant;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Constraint {
    /// It has no default, and an object cannot do without it.
    pub is_required: bool,
    /// The only texts that it takes, if there are any.
    pub values: Vec<String>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub is_date: bool,
}

impl Constraint {
    /// For a field of the OpenAPI schema `record`. That of a list holds for each element.
    pub fn of(record: &Value, field: &str) -> Option<Self> {
        let schema = &record["properties"][field];
        let element = schema.get("items").unwrap_or(schema);
        let texts = |list: &Value| {
            let items = list.as_array().into_iter().flatten();
            Vec::from_iter(items.filter_map(Value::as_str).map(String::from))
        };
        let constraint = Self {
            is_required: schema["default"].is_null()
                && texts(&record["required"]).iter().any(|name| name == field),
            values: texts(&element["enum"]),
            minimum: element["minimum"].as_f64(),
            maximum: element["maximum"].as_f64(),
            is_date: element["format"] == "date-time",
        };
        (constraint != Self::default()).then_some(constraint)
    }

    /// The value for the API, or a sentence on what is wanted.
    pub fn admit(&self, value: Value) -> Result<Value, String> {
        if let Some(number) = value.as_f64() {
            return match (self.minimum, self.maximum) {
                (Some(least), _) if number < least => Err(format!("Нужно не меньше {least}")),
                (_, Some(most)) if number > most => Err(format!("Нужно не больше {most}")),
                _ => Ok(value),
            };
        }
        match value.as_str() {
            Some(text) if self.is_date && text.parse::<Timestamp>().is_err() => {
                let date = bsl::Value::from(text).to_date();
                date.map(|date| instant(date, &TimeZone::system()).into())
                    .map_err(|_| "Нужна дата: 01.06.2027 или 01.06.2027 9:30".to_owned())
            }
            Some(text) if !self.values.is_empty() && !self.values.iter().any(|one| one == text) => {
                Err(format!("Бывает: {}", self.values.join(", ")))
            }
            _ => Ok(value),
        }
    }
}
