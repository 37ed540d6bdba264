//! `ТаблицаЗначений`.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::{Rc, Weak};

use indexmap::IndexMap;

use super::columns::{Chosen, Columns, Row};
use super::indexes::Indexes;
use super::{OVERHEAD, elements, index_of, pairs, position_of, shift, step};
use crate::error::fail;
use crate::{
    Args, Charge, Contents, Error, Handle, Method, Name, Number, Object, Result, Structure, Value,
    fold,
};

pub(crate) struct Table {
    this: Weak<Self>,
    columns: Rc<Columns>,
    /// Each is a [`Row`].
    rows: RefCell<Vec<Value>>,
    indexes: Rc<Indexes>,
}

fn row(value: &Value) -> &Row {
    value.downcast().expect("a table holds only rows")
}

fn total<'a>(rows: impl IntoIterator<Item = &'a Value>, column: &Chosen) -> Result<Value> {
    let mut numbers = rows
        .into_iter()
        .filter_map(|item| row(item).read(column).to_number().ok());
    numbers
        .try_fold(Number::from(0), |sum, number| sum.plus(&number))
        .map(Value::from)
}

impl Table {
    fn new() -> Rc<Self> {
        let columns = Rc::<Columns>::default();
        let indexes = Rc::new(Indexes::of(&columns));
        Rc::new_cyclic(|this| Self {
            this: this.clone(),
            columns,
            rows: RefCell::default(),
            indexes,
        })
    }

    pub fn empty() -> Value {
        Value::Object(Handle::new(Self::new()))
    }

    fn insert(&self, position: usize) -> Value {
        let new = Value::object(Row {
            table: self.this.clone(),
            columns: self.columns.clone(),
            cells: RefCell::default(),
            charge: Charge::new(OVERHEAD),
        });
        self.rows.borrow_mut().insert(position, new.clone());
        new
    }

    fn find_rows(&self, filter: &Value) -> Result<Vec<Value>> {
        let condition = |(name, value)| Ok((self.columns.named(&Structure::key(&name)?)?, value));
        let conditions = pairs(filter)?
            .into_iter()
            .map(condition)
            .collect::<Result<Vec<_>>>()?;
        let fits = |item: &&Value| {
            conditions
                .iter()
                .all(|(column, value)| row(item).read(column) == *value)
        };
        Ok(self.rows.borrow().iter().filter(fits).cloned().collect())
    }

    fn copy(&self, rows: &[Value], columns: &Value) -> Result<Value> {
        let copy = Self::new();
        let twin = |column: Chosen| Ok((copy.columns.add_like(&column)?, column));
        let twins = self
            .columns
            .listed_or_all(columns)?
            .into_iter()
            .map(twin)
            .collect::<Result<Vec<_>>>()?;
        for (position, original) in rows.iter().enumerate() {
            let Some(original) = original
                .downcast::<Row>()
                .filter(|row| row.table.ptr_eq(&self.this))
            else {
                fail!("Строка не принадлежит таблице значений");
            };
            let new = copy.insert(position);
            twins
                .iter()
                .for_each(|(to, from)| row(&new).write(to, original.read(from)));
            Charge::check(0)?;
        }
        Ok(Value::Object(Handle::new(copy)))
    }

    fn sort(&self, order: &str) -> Result<()> {
        let key = |part: &str| {
            let (name, direction) = part
                .trim()
                .split_once(char::is_whitespace)
                .unwrap_or((part.trim(), "возр"));
            let descending = match fold(direction.trim()).as_str() {
                "убыв" | "desc" => true,
                "возр" | "asc" => false,
                _ => fail!("Направление сортировки — Возр или Убыв, а не «{direction}»"),
            };
            Ok((self.columns.named(&Name::new(name))?, descending))
        };
        let keys = order.split(',').map(key).collect::<Result<Vec<_>>>()?;
        self.rows.borrow_mut().sort_by(|left, right| {
            let mut orders = keys.iter().map(|(column, descending)| {
                let order = row(left).read(column).sort_order(&row(right).read(column));
                if *descending { order.reverse() } else { order }
            });
            orders
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        });
        Ok(())
    }

    fn group(&self, keys: &[Chosen], sums: &[Chosen]) -> Result<()> {
        if let Some(both) = sums
            .iter()
            .find(|sum| keys.iter().any(|key| key.name() == sum.name()))
        {
            fail!(
                "Колонка указана и в группировке, и в суммировании ({})",
                both.name()
            );
        }
        let mut groups: IndexMap<Vec<Value>, Vec<Value>> = IndexMap::new();
        for item in self.rows.borrow().iter() {
            groups
                .entry(keys.iter().map(|key| row(item).read(key)).collect())
                .or_default()
                .push(item.clone());
        }
        for group in groups.values() {
            sums.iter().try_for_each(|column| {
                total(group, column).map(|sum| row(&group[0]).write(column, sum))
            })?;
        }
        self.rows
            .replace(groups.values().map(|group| group[0].clone()).collect());
        self.columns.keep_only(&[keys, sums].concat());
        Ok(())
    }

    fn change(&self, method: &Name, args: &mut Args<'_>) -> Result<()> {
        match method.method() {
            Method::Clear => args.take(0).map(|[]| self.rows.borrow_mut().clear())?,
            Method::Move => args
                .take(2)
                .and_then(|[item, by]| shift(&mut self.rows.borrow_mut(), &item, &by))?,
            Method::Sort => args
                .take(1)
                .and_then(|[order, _]| self.sort(&order.to_str()))?,
            Method::GroupBy => args.take(1).and_then(|[keys, sums]| {
                self.group(&self.columns.listed(&keys)?, &self.columns.listed(&sums)?)
            })?,
            Method::Delete => {
                let position = position_of(&self.rows.borrow(), &args.take::<1>(1)?[0])?;
                self.rows.borrow_mut().remove(position);
            }
            Method::LoadColumn => {
                let [values, column] = args.take(2)?;
                let (values, column) = (elements(&values)?, self.columns.choose(&column)?);
                self.rows
                    .borrow()
                    .iter()
                    .zip(values)
                    .for_each(|(item, value)| row(item).write(&column, value));
            }
            Method::FillValues => {
                let [value, columns] = args.take(1)?;
                let columns = self.columns.listed_or_all(&columns)?;
                for item in self.rows.borrow().iter() {
                    columns
                        .iter()
                        .for_each(|column| row(item).write(column, value.clone()));
                    Charge::check(0)?;
                }
            }
            _ => return Err(Error::no_method(self.type_name(), method)),
        }
        Ok(())
    }
}

impl Object for Table {
    fn type_name(&self) -> &str {
        "ТаблицаЗначений"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        match name.key() {
            "колонки" | "columns" => {
                Some(Value::Object(Handle::again(self.columns.clone())))
            }
            "индексы" | "indexes" => {
                Some(Value::Object(Handle::again(self.indexes.clone())))
            }
            _ => None,
        }
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        let rows = self.rows.borrow();
        Ok(Some(rows[key.to_position(rows.len())?].clone()))
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        let count = self.rows.borrow().len();
        match method.method() {
            Method::Count => args.take(0).map(|[]| count.into()),
            Method::Get => self
                .index(&args.take::<1>(1)?[0])
                .map(Option::unwrap_or_default),
            Method::Add => args.take(0).map(|[]| self.insert(count)),
            Method::Insert => {
                Ok(self.insert(args.take::<1>(1)?[0].to_position(usize::MAX)?.min(count)))
            }
            Method::IndexOf => args
                .take(1)
                .map(|[item]| index_of(&self.rows.borrow(), &item)),
            Method::FindRows => self.find_rows(&args.take::<1>(1)?[0]).map(Value::from),
            Method::Total => total(
                self.rows.borrow().iter(),
                &self.columns.choose(&args.take::<1>(1)?[0])?,
            ),
            Method::CopyColumns => self.copy(&[], &args.take::<1>(0)?[0]),
            Method::Find => {
                let [wanted, columns] = args.take(1)?;
                let columns = self.columns.listed_or_all(&columns)?;
                let holds = |item: &&Value| {
                    columns
                        .iter()
                        .any(|column| row(item).read(column) == wanted)
                };
                Ok(self
                    .rows
                    .borrow()
                    .iter()
                    .find(holds)
                    .cloned()
                    .unwrap_or_default())
            }
            Method::UnloadColumn => {
                let column = self.columns.choose(&args.take::<1>(1)?[0])?;
                Ok(Vec::from_iter(
                    self.rows
                        .borrow()
                        .iter()
                        .map(|item| row(item).read(&column)),
                )
                .into())
            }
            Method::Copy => {
                let [rows, columns] = args.take(0)?;
                let rows = match rows.contents() {
                    Contents::List(rows) => rows,
                    _ if rows.given().is_none() => self.rows.borrow().clone(),
                    _ => self.find_rows(&rows)?,
                };
                self.copy(&rows, &columns)
            }
            _ => self.change(method, args).map(|()| Value::Undefined),
        }
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        Ok(step(&self.rows.borrow(), cursor))
    }

    fn is_filled(&self) -> bool {
        !self.rows.borrow().is_empty()
    }

    fn release(&self) {
        self.rows.take();
    }
}
