//! A program's dates have no zone and are read in the operator's; the API has instants.

use bsl::{Charge, Contents, Date, Error, Map, Result, Value};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use manifest::hosting;
use serde_json::Value as Json;

use crate::text;

const DEEPEST: usize = 64;

/// The same instant on another zone's clocks. The empty date stays empty.
fn moved(date: Date, from: &TimeZone, to: &TimeZone) -> Date {
    let instant = from.to_timestamp(date.civil()).ok();
    instant
        .filter(|_| date != Date::default())
        .and_then(|instant| Date::from_civil(to.to_datetime(instant)).ok())
        .unwrap_or(date)
}

/// A value with its dates in UTC, as translation takes them.
pub(super) fn to_universal(value: &Value, zone: &TimeZone) -> Result<Value> {
    fn copy(value: &Value, zone: &TimeZone, depth: usize) -> Result<Value> {
        Charge::check(0)?;
        if depth > DEEPEST {
            return Err(
                Error::new(format!("Превышен предел вложенности объекта: {DEEPEST}"))
                    .hint("проверьте, не ссылается ли он на самого себя"),
            );
        }
        Ok(match (value, value.contents()) {
            _ if hosting::is_void(value) => Value::Undefined,
            (Value::Date(date), _) => moved(*date, zone, &TimeZone::UTC).into(),
            (_, Contents::List(items)) => {
                let items = items.iter().map(|item| copy(item, zone, depth + 1));
                items.collect::<Result<Vec<_>>>()?.into()
            }
            (_, Contents::Pairs(pairs)) => {
                let pair = |(key, part): (Value, Value)| Ok((key, copy(&part, zone, depth + 1)?));
                let pairs = pairs.into_iter().map(pair).collect::<Result<Vec<_>>>()?;
                Value::object(Map::new(pairs))
            }
            (_, Contents::Opaque) => value.clone(),
        })
    }
    match zone.to_fixed_offset() {
        Ok(offset) if offset.is_zero() => Ok(value.clone()),
        _ => copy(value, zone, 0),
    }
}

fn has_dates(schema: &Json) -> bool {
    schema["format"] == "date-time"
        || schema
            .as_object()
            .is_some_and(|parts| parts.values().any(has_dates))
}

/// Turns into dates the fields of `value` that `schema` calls so. It was loaded from `data`.
pub(super) fn read(value: &Value, data: &Json, schema: &Json, zone: &TimeZone) {
    let Value::Object(object) = value else {
        return;
    };
    let items = crate::items(data).iter().enumerate();
    let items = items.map(|(at, item)| (Value::from(at), item, &schema["items"]));
    let fields = data.as_object().into_iter().flatten().map(|(key, part)| {
        let own = schema["properties"].get(key);
        let inner = own.unwrap_or(&schema["additionalProperties"]);
        (Value::from(key.as_str()), part, inner)
    });
    for (key, part, inner) in items.chain(fields).filter(|(.., inner)| has_dates(inner)) {
        if let Ok(instant) = text(part).parse::<Timestamp>()
            && let Ok(date) = Date::from_civil(TimeZone::UTC.to_datetime(instant))
        {
            let _ = object.set_index(&key, &moved(date, &TimeZone::UTC, zone).into());
        } else if let Ok(Some(child)) = object.index(&key) {
            read(&child, part, inner, zone);
        }
    }
}
