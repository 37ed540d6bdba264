//! Arrays, structures, maps, value lists and value tables.

mod array;
mod columns;
mod indexes;
mod list;
mod map;
mod structure;
mod table;

pub use array::Array;
pub(crate) use list::ValueList;
pub use map::Map;
pub use structure::{Structure, key_and_value};
pub(crate) use table::Table;

use crate::error::fail;
use crate::{Result, Value};

/// What a collection costs when it is empty.
const OVERHEAD: usize = 128;

/// The element at a cursor, which is moved on.
fn step<T: Clone>(items: &[T], cursor: &mut usize) -> Option<T> {
    *cursor += 1;
    items.get(*cursor - 1).cloned()
}

/// The names in a list such as `"Имя, Сумма"`.
pub(crate) fn names_in(list: &Value) -> Vec<crate::Name> {
    let place = if let Value::Text(text) = list {
        text.to_name().place()
    } else {
        None
    };
    let list = list.to_str();
    let names = list
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty());
    names.map(|name| crate::Name::placed(name, place)).collect()
}

/// The position of an element that is given by itself or by its index.
fn position_of(items: &[Value], element: &Value) -> Result<usize> {
    match element {
        Value::Object(_) => match items.iter().position(|item| item == element) {
            Some(position) => Ok(position),
            None => fail!("Элемент не принадлежит коллекции"),
        },
        index => index.to_position(items.len()),
    }
}

/// The answer of `Индекс`.
fn index_of(items: &[Value], element: &Value) -> Value {
    items
        .iter()
        .position(|item| item == element)
        .map_or(Value::from(-1_i64), Value::from)
}

/// Carries out `Сдвинуть`.
fn shift(items: &mut Vec<Value>, element: &Value, by: &Value) -> Result<()> {
    let from = position_of(items, element)?;
    let to = Value::from(by.to_integer()?.saturating_add(from as i64)).to_position(items.len())?;
    let moved = items.remove(from);
    items.insert(to, moved);
    Ok(())
}

/// The elements of an array or of another list.
pub(crate) fn elements(list: &Value) -> Result<Vec<Value>> {
    match list.contents() {
        crate::Contents::List(items) => Ok(items),
        _ => Err(list.not_convertible("Массив")),
    }
}

/// The keys and values of a structure or of another keyed collection.
pub(crate) fn pairs(keyed: &Value) -> Result<Vec<(Value, Value)>> {
    match keyed.contents() {
        crate::Contents::Pairs(pairs) => Ok(pairs),
        _ => Err(keyed.not_convertible("Структура")),
    }
}
