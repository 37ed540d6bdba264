//! `Массив` and `ФиксированныйМассив`.

use std::cell::RefCell;

use super::{OVERHEAD, find, step};
use crate::error::fail;
use crate::{Args, Charge, Contents, Error, Method, Name, Object, Result, Value};

/// An array.
pub struct Array {
    items: RefCell<Vec<Value>>,
    fixed: bool,
    charge: Charge,
}

fn cost(items: &Vec<Value>) -> usize {
    OVERHEAD + items.capacity() * size_of::<Value>()
}

impl Array {
    /// An array that a program can change.
    pub fn new(items: Vec<Value>) -> Self {
        Self {
            charge: Charge::new(cost(&items)),
            items: items.into(),
            fixed: false,
        }
    }

    /// Makes it read-only.
    #[must_use]
    pub fn fixed(self) -> Self {
        Self {
            fixed: true,
            ..self
        }
    }

    /// `Новый Массив(размер, …)`: each further size is a further dimension.
    pub(crate) fn sized(sizes: &[Value]) -> Result<Value> {
        let Some((size, inner)) = sizes.split_first() else {
            return Ok(Vec::new().into());
        };
        let Ok(size @ 1..) = usize::try_from(size.to_integer()?) else {
            fail!("Размер массива должен быть больше нуля")
        };
        Charge::check(size.saturating_mul(size_of::<Value>()))?;
        let element = || {
            if inner.is_empty() {
                Ok(Value::Undefined)
            } else {
                Self::sized(inner)
            }
        };
        let (mut items, _counted) = (
            Vec::with_capacity(size),
            Charge::new(size * size_of::<Value>()),
        );
        for _ in 0..size {
            items.push(element()?);
        }
        Ok(items.into())
    }

    fn change(&self, method: &Name, args: &mut Args<'_>) -> Result<()> {
        let mut items = self.items.borrow_mut();
        match method.method() {
            _ if self.fixed => return Err(Error::no_method(self.type_name(), method)),
            Method::Add => {
                let [value] = args.take(0)?;
                items.push(value);
            }
            Method::Insert => {
                let [index, value] = args.take(1)?;
                let (position, length) = (index.to_position(usize::MAX)?, items.len());
                Charge::check(
                    position
                        .saturating_sub(length)
                        .saturating_mul(2 * size_of::<Value>()),
                )?;
                items.resize(length.max(position), Value::Undefined);
                items.insert(position, value);
            }
            Method::Set => {
                let [index, value] = args.take(2)?;
                let position = index.to_position(items.len())?;
                items[position] = value;
            }
            Method::Delete => {
                let position = args.take::<1>(1)?[0].to_position(items.len())?;
                items.remove(position);
            }
            Method::Clear => *items = args.take::<0>(0)?.into(),
            _ => return Err(Error::no_method(self.type_name(), method)),
        }
        self.charge.set(cost(&items));
        Ok(())
    }
}

impl Object for Array {
    fn type_name(&self) -> &str {
        if self.fixed {
            "ФиксированныйМассив"
        } else {
            "Массив"
        }
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        let items = self.items.borrow();
        Ok(Some(items[key.to_position(items.len())?].clone()))
    }

    fn set_index(&self, key: &Value, value: &Value) -> Result<bool> {
        if !self.fixed {
            let mut items = self.items.borrow_mut();
            let position = key.to_position(items.len())?;
            items[position] = value.clone();
        }
        Ok(!self.fixed)
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        let count = self.items.borrow().len();
        match method.method() {
            Method::Count => args.take(0).map(|[]| count.into()),
            Method::UBound => args.take(0).map(|[]| (count as i64 - 1).into()),
            Method::Get => self
                .index(&args.take::<1>(1)?[0])
                .map(Option::unwrap_or_default),
            Method::Find => {
                let [wanted] = args.take(1)?;
                let found = find(self.items.borrow().iter(), &wanted)?;
                Ok(found.map(Value::from).unwrap_or_default())
            }
            _ => self.change(method, args).map(|()| Value::Undefined),
        }
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        Ok(step(&self.items.borrow(), cursor))
    }

    fn contents(&self) -> Contents {
        Contents::List(self.items.borrow().clone())
    }

    fn is_filled(&self) -> bool {
        !self.items.borrow().is_empty()
    }

    fn release(&self) {
        self.items.take();
    }
}

impl From<Vec<Value>> for Value {
    #[inline]
    fn from(items: Vec<Self>) -> Self {
        Self::object(Array::new(items))
    }
}
