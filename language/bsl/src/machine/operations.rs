//! Operators on any values. The run loop has its own short ways for integers.

use crate::error::fail;
use crate::limits::time;
use crate::syntax::{Arithmetic, Comparison};
use crate::{Error, Handle, Result, Value};

#[inline(always)]
pub(super) fn integers(operator: Arithmetic, left: i64, right: i64) -> Option<i64> {
    match operator {
        Arithmetic::Add => left.checked_add(right),
        Arithmetic::Subtract => left.checked_sub(right),
        Arithmetic::Multiply => left.checked_mul(right),
        Arithmetic::Divide => (left.checked_rem(right)? == 0).then(|| left / right),
        Arithmetic::Remainder => left.checked_rem(right),
    }
}

pub(super) fn arithmetic(operator: Arithmetic, left: &Value, right: &Value) -> Result<Value> {
    match (left, operator, right) {
        (Value::Date(left), Arithmetic::Subtract, Value::Date(right)) => {
            return Ok((left.seconds() - right.seconds()).into());
        }
        (Value::Date(date), Arithmetic::Add, _) => {
            return Ok(date.plus(right.to_integer()?)?.into());
        }
        (Value::Date(date), Arithmetic::Subtract, _) => {
            return Ok(date.plus(right.to_integer()?.saturating_neg())?.into());
        }
        _ => {}
    }
    let (left, right) = (left.to_number()?, right.to_number()?);
    Ok(Value::Number(match operator {
        Arithmetic::Add => left.plus(&right),
        Arithmetic::Subtract => left.minus(&right),
        Arithmetic::Multiply => left.times(&right),
        Arithmetic::Divide => left.over(&right),
        Arithmetic::Remainder => left.remainder(&right),
    }?))
}

#[inline(always)]
pub(super) fn compare(operator: Comparison, left: &Value, right: &Value) -> Result<bool> {
    if let (Some(left), Some(right)) = (left.as_int(), right.as_int()) {
        return Ok(operator.holds(left.cmp(&right)));
    }
    Ok(match operator {
        Comparison::Equal => left == right,
        Comparison::Unequal => left != right,
        _ => operator.holds(left.compare(right)?),
    })
}

#[inline(always)]
pub(super) fn object<'a>(value: &'a Value, member: &dyn std::fmt::Display) -> Result<&'a Handle> {
    match value {
        Value::Object(object) => Ok(object),
        other => Err(not_an_object(other, member)),
    }
}

#[cold]
fn not_an_object(value: &Value, member: &dyn std::fmt::Display) -> Error {
    Error::new(format!(
        "Значение не является значением объектного типа ({member}): это {}",
        value.type_name()
    ))
}

#[inline]
pub(super) fn index(collection: &Value, key: &Value) -> Result<Value> {
    let object = object(collection, &"[]")?;
    match (object.index(key)?, key) {
        (Some(value), _) => Ok(value),
        (None, Value::Text(name)) => time::check().and_then(|()| object.read(&name.to_name())),
        (None, _) => fail!(
            "Получение элемента по индексу для значения не определено ({})",
            object.type_name()
        ),
    }
}

#[inline]
pub(super) fn set_index(collection: &Value, key: &Value, value: Value) -> Result<()> {
    let object = object(collection, &"[]")?;
    match (object.set_index(key, &value)?, key) {
        (true, _) => Ok(()),
        (false, Value::Text(name)) if !object.type_name().starts_with("Фиксированн") => {
            time::check()?;
            object.write(&name.to_name(), value)
        }
        (false, _) => fail!(
            "Индексированное значение недоступно для записи ({})",
            object.type_name()
        ),
    }
}
