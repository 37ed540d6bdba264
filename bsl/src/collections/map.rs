//! `Соответствие` and `ФиксированноеСоответствие`.

use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};

use super::{OVERHEAD, key_and_value};
use crate::{Args, Charge, Contents, Error, Method, Name, Object, Result, Value};

/// Values by keys of any type, in the order in which they were added.
pub struct Map {
    entries: RefCell<IndexMap<Key, Value, foldhash::fast::RandomState>>,
    /// How many keys are [`Key::Deleted`].
    deleted: Cell<usize>,
    fixed: bool,
    charge: Charge,
}

/// A deleted key keeps its position until the next sweep, so deleting takes constant time and does
/// not disturb a loop over the map.
#[derive(PartialEq, Eq)]
enum Key {
    Present(Value),
    Deleted(usize),
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Present(key) => key.hash(state),
            Self::Deleted(number) => number.hash(state),
        }
    }
}

impl Equivalent<Key> for Value {
    fn equivalent(&self, key: &Key) -> bool {
        matches!(key, Key::Present(key) if key == self)
    }
}

impl Map {
    /// A map that a program can change.
    pub fn new(pairs: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let map = Self {
            entries: RefCell::default(),
            deleted: Cell::new(0),
            fixed: false,
            charge: Charge::new(OVERHEAD),
        };
        pairs
            .into_iter()
            .for_each(|(key, value)| map.insert(key, value));
        map
    }

    /// Makes it read-only.
    #[must_use]
    pub fn fixed(self) -> Self {
        Self {
            fixed: true,
            ..self
        }
    }

    fn count(&self) -> usize {
        self.entries.borrow().len() - self.deleted.get()
    }

    fn find(&self, key: &Value) -> Value {
        self.entries.borrow().get(key).cloned().unwrap_or_default()
    }

    pub(crate) fn insert(&self, key: Value, value: Value) {
        let mut entries = self.entries.borrow_mut();
        if entries.insert(Key::Present(key), value).is_none() {
            if self.deleted.get() * 2 > entries.len() {
                entries.retain(|key, _| matches!(key, Key::Present(_)));
                self.deleted.set(0);
            }
            self.charge.set(OVERHEAD + entries.capacity() * 66);
        }
    }

    fn delete(&self, key: &Value) {
        let mut entries = self.entries.borrow_mut();
        if let Some(position) = entries.get_index_of(key)
            && entries
                .replace_index(position, Key::Deleted(self.deleted.get()))
                .is_ok()
        {
            entries[position] = Value::Undefined;
            self.deleted.set(self.deleted.get() + 1);
        }
    }

    fn next_pair(&self, cursor: &mut usize) -> Option<(Value, Value)> {
        let entries = self.entries.borrow();
        loop {
            *cursor += 1;
            if let (Key::Present(key), value) = entries.get_index(*cursor - 1)? {
                return Some((key.clone(), value.clone()));
            }
        }
    }
}

impl Object for Map {
    fn type_name(&self) -> &str {
        if self.fixed {
            "ФиксированноеСоответствие"
        } else {
            "Соответствие"
        }
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        if self.fixed && !self.entries.borrow().contains_key(key) {
            return Err(Error::new("Значение, соответствующее ключу, не задано"));
        }
        Ok(Some(self.find(key)))
    }

    fn set_index(&self, key: &Value, value: &Value) -> Result<bool> {
        if !self.fixed {
            self.insert(key.clone(), value.clone());
        }
        Ok(!self.fixed)
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        match method.method() {
            Method::Count => return args.take(0).map(|[]| self.count().into()),
            Method::Get => return args.take(1).map(|[key]| self.find(&key)),
            Method::Insert if !self.fixed => {
                args.take(1).map(|[key, value]| self.insert(key, value))?
            }
            Method::Delete if !self.fixed => args.take(1).map(|[key]| self.delete(&key))?,
            Method::Clear if !self.fixed => args.take(0).map(|[]| self.release())?,
            _ => return Err(Error::no_method(self.type_name(), method)),
        }
        Ok(Value::Undefined)
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        Ok(self
            .next_pair(cursor)
            .map(|(key, value)| key_and_value(key, value)))
    }

    fn contents(&self) -> Contents {
        let mut cursor = 0;
        Contents::Pairs(std::iter::from_fn(|| self.next_pair(&mut cursor)).collect())
    }

    fn is_filled(&self) -> bool {
        self.count() > 0
    }

    fn release(&self) {
        self.entries.take();
        self.deleted.set(0);
        self.charge.set(OVERHEAD);
    }
}
