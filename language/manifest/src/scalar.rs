//! Scalars in the types that their fields want.

use jiff::tz::TimeZone;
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

/// A key as text. A number has no spaces between its digits, and a boolean or a date is as in a label.
pub(crate) fn key_text(key: &bsl::Value) -> bsl::Text {
    match key {
        bsl::Value::Number(number) => number.to_string().into(),
        bsl::Value::Bool(truth) => truth.to_string().into(),
        bsl::Value::Date(date) => {
            let text = date.to_string();
            text.trim_end_matches("T00:00:00").replace(':', "-").into()
        }
        _ => key.to_text(),
    }
}

/// The moment when clocks in `zone` show this date. It keeps its digits and gains an offset. The
/// year 1 holds the empty date and bare times of day, which are no moments.
pub(crate) fn instant(date: bsl::Date, zone: &TimeZone) -> String {
    let moment = zone.to_zoned(date.civil()).ok();
    match moment.filter(|moment| moment.year() > 1 && !moment.offset().is_zero()) {
        Some(moment) => (moment.timestamp().display_with_offset(moment.offset())).to_string(),
        None => format!("{date}Z"),
    }
}

/// The same moment as [`instant`], in UTC.
pub(crate) fn universal_instant(date: bsl::Date, zone: &TimeZone) -> String {
    let moment = zone.to_timestamp(date.civil()).ok();
    match moment.filter(|_| date.civil().year() > 1) {
        Some(moment) => moment.to_string(),
        None => format!("{date}Z"),
    }
}
