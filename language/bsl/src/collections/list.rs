//! `СписокЗначений`.

use std::cell::RefCell;

use super::{OVERHEAD, elements, find, index_of, position_of, shift, sort, step};
use crate::{Args, Charge, Contents, Error, Method, Name, Object, Result, Value};

pub(crate) struct ValueList {
    /// Each is an [`Item`].
    items: RefCell<Vec<Value>>,
    _charge: Charge,
}

struct Item {
    parts: RefCell<[Value; 4]>,
    _charge: Charge,
}

const PARTS: [[&str; 3]; 4] = [
    ["Значение", "значение", "value"],
    ["Представление", "представление", "presentation"],
    ["Пометка", "пометка", "check"],
    ["Картинка", "картинка", "picture"],
];

fn item([value, presentation, check, picture]: [Value; 4]) -> Result<Value> {
    Charge::check(0)?;
    let parts = [
        value,
        presentation.to_text().into(),
        check.bool_or(false)?.into(),
        picture,
    ]
    .into();
    Ok(Value::object(Item {
        parts,
        _charge: Charge::new(OVERHEAD + 64),
    }))
}

fn parts(item: &Value) -> [Value; 4] {
    item.downcast::<Item>()
        .map(|item| item.parts.borrow().clone())
        .unwrap_or_default()
}

fn value_of(item: &Value) -> Value {
    let [value, ..] = parts(item);
    value
}

/// What an item shows as. A string is shared, not copied.
fn caption(item: &Value) -> Value {
    item.downcast::<Item>()
        .map(Item::caption)
        .unwrap_or_default()
        .to_text()
        .into()
}

impl Item {
    fn caption(&self) -> Value {
        match &*self.parts.borrow() {
            [_, presentation, ..] if presentation.is_filled() => presentation.clone(),
            [Value::Object(object), ..] if object.identity().is_none() => object.type_name().into(),
            [value, ..] => value.clone(),
        }
    }
}

impl ValueList {
    pub fn new(items: Vec<Value>) -> Self {
        Self {
            items: items.into(),
            _charge: Charge::object::<Self>(),
        }
    }

    fn sort(&self, key: fn(&Value) -> Value, args: &mut Args<'_>) -> Result<()> {
        let [direction] = args.take(0)?;
        let descending = crate::enumerations::choice(&direction, "НаправлениеСортировки")? == 1;
        let mut items = self.items.borrow().clone();
        sort(&mut items, |left, right| {
            if descending {
                key(right).sort_order(&key(left))
            } else {
                key(left).sort_order(&key(right))
            }
        })?;
        self.items.replace(items);
        Ok(())
    }

    fn change(&self, method: &Name, args: &mut Args<'_>) -> Result<()> {
        match method.method() {
            Method::Clear => args.take(0).map(|[]| self.release())?,
            Method::Move => args
                .take(2)
                .and_then(|[element, by]| shift(&mut self.items.borrow_mut(), &element, &by))?,
            Method::Delete => {
                let position = position_of(&self.items.borrow(), &args.take::<1>(1)?[0])?;
                self.items.borrow_mut().remove(position);
            }
            Method::LoadValues => {
                let values = elements(&args.take::<1>(1)?[0])?.into_iter();
                self.items.replace(
                    values
                        .map(|value| {
                            item([value, Value::Undefined, Value::Undefined, Value::Undefined])
                        })
                        .collect::<Result<_>>()?,
                );
            }
            Method::FillChecks => {
                let check = args.take::<1>(1)?[0].to_bool()?;
                self.items
                    .borrow()
                    .iter()
                    .filter_map(Value::downcast::<Item>)
                    .for_each(|item| item.parts.borrow_mut()[2] = check.into());
            }
            Method::SortByValue => self.sort(value_of, args)?,
            Method::SortByPresentation => self.sort(caption, args)?,
            _ => return Err(Error::no_method(self.type_name(), method)),
        }
        Ok(())
    }
}

impl Object for ValueList {
    fn type_name(&self) -> &str {
        "СписокЗначений"
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        let items = self.items.borrow();
        Ok(Some(items[key.to_position(items.len())?].clone()))
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        let count = self.items.borrow().len();
        let insert = |position, parts| {
            item(parts).inspect(|item| self.items.borrow_mut().insert(position, item.clone()))
        };
        match method.method() {
            Method::Count => args.take(0).map(|[]| count.into()),
            Method::Get => self
                .index(&args.take::<1>(1)?[0])
                .map(Option::unwrap_or_default),
            Method::Add => insert(count, args.take(0)?),
            Method::Insert => args
                .take::<5>(1)
                .and_then(|[index, parts @ ..]| insert(index.to_position(count + 1)?, parts)),
            Method::IndexOf => args
                .take(1)
                .map(|[element]| index_of(&self.items.borrow(), &element)),
            Method::FindByValue => {
                let ([wanted], items) = (args.take(1)?, self.items.borrow());
                let found = find(items.iter().map(value_of), &wanted)?;
                Ok(found.map(|at| items[at].clone()).unwrap_or_default())
            }
            Method::UnloadValues => args
                .take(0)
                .map(|[]| Vec::from_iter(self.items.borrow().iter().map(value_of)).into()),
            Method::Copy => {
                args.take::<0>(0)?;
                let items = self
                    .items
                    .borrow()
                    .iter()
                    .map(parts)
                    .map(item)
                    .collect::<Result<Vec<_>>>()?;
                Ok(Value::object(Self::new(items)))
            }
            _ => self.change(method, args).map(|()| Value::Undefined),
        }
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        Ok(step(&self.items.borrow(), cursor))
    }

    fn is_filled(&self) -> bool {
        !self.items.borrow().is_empty()
    }

    fn present(&self) -> String {
        // As on the platform, a long list is cut short.
        let shown = |item: &Value| String::from_iter(caption(item).to_str().chars().take(1000));
        Vec::from_iter(self.items.borrow().iter().take(1000).map(shown)).join("; ")
    }

    fn release(&self) {
        self.items.take();
    }
}

fn part(name: &Name) -> Option<usize> {
    PARTS.iter().position(|names| names.contains(&name.key()))
}

impl Object for Item {
    fn type_name(&self) -> &str {
        "ЭлементСпискаЗначений"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        Some(self.parts.borrow()[part(name)?].clone())
    }

    fn set(&self, name: &Name, value: Value) -> Result<bool> {
        let Some(part) = part(name) else {
            return Ok(false);
        };
        let value = match part {
            1 => value.to_text().into(),
            2 => value.to_bool()?.into(),
            _ => value,
        };
        self.parts.borrow_mut()[part] = value;
        Ok(true)
    }

    fn contents(&self) -> Contents {
        Contents::Pairs(
            PARTS
                .iter()
                .map(|names| names[0].into())
                .zip(self.parts.borrow().clone())
                .collect(),
        )
    }

    fn present(&self) -> String {
        self.caption().to_string()
    }

    fn release(&self) {
        self.parts.take();
    }
}
