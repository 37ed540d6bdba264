//! `Соответствие` and `ФиксированноеСоответствие`.

use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};

use indexmap::IndexMap;

use super::{OVERHEAD, key_and_value};
use crate::{Args, Charge, Contents, Error, Method, Name, Object, Result, Text, Value};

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
enum Key {
    /// A short string, with a copy of its bytes and length that is compared without following pointers.
    Short([u8; SHORT + 1], Text),
    Other(Value),
    Deleted(usize),
}

const SHORT: usize = 22;

impl From<Value> for Key {
    #[inline]
    fn from(value: Value) -> Self {
        match value {
            Value::Text(text) if text.len() <= SHORT => {
                let mut bytes = [0; SHORT + 1];
                bytes[..text.len()].copy_from_slice(text.as_bytes());
                bytes[SHORT] = text.len() as u8;
                Self::Short(bytes, text)
            }
            other => Self::Other(other),
        }
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Short(left, _), Self::Short(right, _)) => left == right,
            (Self::Other(left), Self::Other(right)) => left == right,
            (Self::Deleted(left), Self::Deleted(right)) => left == right,
            _ => false,
        }
    }
}

impl Eq for Key {}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Short(bytes, _) => state.write(bytes),
            Self::Other(key) => key.hash(state),
            Self::Deleted(number) => number.hash(state),
        }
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

    fn find(&self, key: Value) -> Option<Value> {
        self.entries.borrow().get(&Key::from(key)).cloned()
    }

    pub(crate) fn insert(&self, key: Value, value: Value) {
        let mut entries = self.entries.borrow_mut();
        if entries.insert(key.into(), value).is_none() {
            if self.deleted.get() * 2 > entries.len() {
                entries.retain(|key, _| !matches!(key, Key::Deleted(_)));
                self.deleted.set(0);
            }
            self.charge.set(OVERHEAD + entries.capacity() * 74);
        }
    }

    fn delete(&self, key: Value) {
        let mut entries = self.entries.borrow_mut();
        if let Some(position) = entries.get_index_of(&Key::from(key))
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
            match entries.get_index(*cursor - 1)? {
                (Key::Short(_, text), value) => return Some((text.clone().into(), value.clone())),
                (Key::Other(key), value) => return Some((key.clone(), value.clone())),
                (Key::Deleted(_), _) => {}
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
        match self.find(key.clone()) {
            None if self.fixed => Err(Error::new("Значение, соответствующее ключу, не задано")),
            found => Ok(Some(found.unwrap_or_default())),
        }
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
            Method::Get => return args.take(1).map(|[key]| self.find(key).unwrap_or_default()),
            Method::Insert if !self.fixed => {
                args.take(1).map(|[key, value]| self.insert(key, value))?
            }
            Method::Delete if !self.fixed => args.take(1).map(|[key]| self.delete(key))?,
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
