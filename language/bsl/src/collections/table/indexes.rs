//! A value table's `Индексы`. They are only recorded: a search gives the same answer without them.

use std::cell::RefCell;
use std::rc::Rc;

use super::columns::{ColumnRef, Columns};
use crate::collections::{OVERHEAD, position_of, step};
use crate::{Args, Charge, Error, Method, Name, Object, Result, Text, Value};

pub(super) struct Indexes {
    columns: Rc<Columns>,
    list: RefCell<Vec<Value>>,
}

struct Index {
    columns: Rc<Columns>,
    keys: Vec<ColumnRef>,
    _charge: Charge,
}

impl Indexes {
    pub fn of(columns: &Rc<Columns>) -> Self {
        Self {
            columns: columns.clone(),
            list: RefCell::default(),
        }
    }
}

impl Object for Indexes {
    fn type_name(&self) -> &str {
        "ИндексыКоллекции"
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        let list = self.list.borrow();
        Ok(Some(list[key.to_position(list.len())?].clone()))
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        let mut list = self.list.borrow_mut();
        match method.method() {
            Method::Count => return args.take(0).map(|[]| list.len().into()),
            Method::Add => {
                let keys = self.columns.listed(&args.take::<1>(1)?[0])?;
                let _charge = Charge::new(OVERHEAD + size_of_val(&keys[..]));
                let index = Value::object(Index {
                    columns: self.columns.clone(),
                    keys,
                    _charge,
                });
                list.push(index.clone());
                return Ok(index);
            }
            Method::Delete => {
                let position = position_of(&list, &args.take::<1>(1)?[0])?;
                list.remove(position);
            }
            Method::Clear => args.take(0).map(|[]| list.clear())?,
            _ => return Err(Error::no_method(self.type_name(), method)),
        }
        Ok(Value::Undefined)
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        Ok(step(&self.list.borrow(), cursor))
    }
}

impl Index {
    /// The names of those of its columns that the table still has.
    fn names(&self) -> Vec<Value> {
        let present = self.columns.all();
        self.keys
            .iter()
            .filter(|key| present.contains(key))
            .map(|key| Text::from(&key.name()).into())
            .collect()
    }
}

impl Object for Index {
    fn type_name(&self) -> &str {
        "ИндексКоллекции"
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        let names = self.names();
        Ok(Some(names[key.to_position(names.len())?].clone()))
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        Ok(step(&self.names(), cursor))
    }

    fn present(&self) -> String {
        Vec::from_iter(self.names().iter().map(Value::to_string)).join(", ")
    }
}
