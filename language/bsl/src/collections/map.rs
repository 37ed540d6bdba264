//! `Соответствие` and `ФиксированноеСоответствие`.

use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};

use super::{OVERHEAD, key_and_value};
use crate::{Args, Charge, Contents, Error, Method, Name, Object, Result, Text, Value};

/// Values by keys of any type, in the order in which they were added.
pub struct Map {
    entries: RefCell<IndexMap<Key, Value, foldhash::fast::RandomState>>,
    /// How many keys are [`Key::Deleted`].
    deleted: Cell<usize>,
    serials: RefCell<Serials>,
    fixed: bool,
    charge: Charge,
}

/// A deleted key keeps its position until the next sweep, so deleting takes constant time and does
/// not disturb a loop over the map.
enum Key {
    /// A short string, with a copy of its bytes and length that is compared without following pointers.
    Short(Packed, Text),
    Other(Value),
    Deleted(usize),
}

/// The length of a string of up to 20 bytes, and words that between them cover it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed)]
struct Packed(u64, u64, u32, u8);

impl Packed {
    #[inline(always)]
    fn of(text: &str) -> Option<Self> {
        let bytes = text.as_bytes();
        let length = u8::try_from(bytes.len())
            .ok()
            .filter(|length| *length <= 20)?;
        let front = &bytes[..bytes.len().min(16)];
        Some(
            match (front.first_chunk(), front.last_chunk(), bytes.last_chunk()) {
                (Some(first), Some(second), Some(end)) => Self(
                    u64::from_le_bytes(*first),
                    u64::from_le_bytes(*second),
                    u32::from_le_bytes(*end),
                    length,
                ),
                _ => Self(
                    bytes
                        .iter()
                        .fold(0, |word, byte| word << 8 | u64::from(*byte)),
                    0,
                    0,
                    length,
                ),
            },
        )
    }
}

impl Hash for Packed {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0);
        state.write_u64(self.1);
        state.write_u64(u64::from(self.2) << 8 | u64::from(self.3));
    }
}

impl Equivalent<Key> for Packed {
    #[inline(always)]
    fn equivalent(&self, key: &Key) -> bool {
        matches!(key, Key::Short(packed, _) if packed == self)
    }
}

impl From<Value> for Key {
    #[inline]
    fn from(value: Value) -> Self {
        match value {
            Value::Text(text) => match Packed::of(&text) {
                Some(packed) => Self::Short(packed, text),
                None => Self::Other(text.into()),
            },
            other => Self::Other(other),
        }
    }
}

/// Numbers the entries for good, so that a loop's cursor survives a sweep.
#[derive(Default)]
struct Serials {
    /// Those of the entries that the last sweep kept.
    kept: Vec<usize>,
    /// How many entries all sweeps have removed. Later entries are numbered by position plus this.
    swept: usize,
}

impl Serials {
    fn at(&self, position: usize) -> usize {
        self.kept
            .get(position)
            .copied()
            .unwrap_or(position + self.swept)
    }

    /// The position of the first entry with at least this number.
    fn position(&self, serial: usize) -> usize {
        if serial >= self.kept.len() + self.swept {
            serial - self.swept
        } else {
            self.kept.partition_point(|kept| *kept < serial)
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
            Self::Short(packed, _) => packed.hash(state),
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
            serials: RefCell::default(),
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

    #[inline]
    pub(crate) fn find(&self, key: &Value) -> Option<Value> {
        let entries = self.entries.borrow();
        if let Value::Text(text) = key
            && let Some(packed) = Packed::of(text)
        {
            return entries.get(&packed).cloned();
        }
        entries.get(&Key::Other(key.clone())).cloned()
    }

    pub(crate) fn insert(&self, key: Value, value: Value) {
        let mut entries = self.entries.borrow_mut();
        if entries.insert(key.into(), value).is_none() {
            if self.deleted.get() * 2 > entries.len() {
                let mut serials = self.serials.borrow_mut();
                serials.kept = (entries.keys().enumerate())
                    .filter(|(_, key)| !matches!(key, Key::Deleted(_)))
                    .map(|(position, _)| serials.at(position))
                    .collect();
                serials.swept += self.deleted.get();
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
        let (entries, serials) = (self.entries.borrow(), self.serials.borrow());
        loop {
            let position = serials.position(*cursor);
            *cursor = serials.at(position) + 1;
            match entries.get_index(position)? {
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
        match self.find(key) {
            None if self.fixed => Err(Error::new("Значение, соответствующее ключу, не задано")),
            found => Ok(Some(found.unwrap_or_default())),
        }
    }

    fn set_index(&self, key: &Value, value: &Value) -> Result<bool> {
        if self.fixed {
            return Ok(false);
        }
        if let Value::Text(text) = key
            && let Some(packed) = Packed::of(text)
            && let Some(old) = self.entries.borrow_mut().get_mut(&packed)
        {
            *old = value.clone();
            return Ok(true);
        }
        self.insert(key.clone(), value.clone());
        Ok(true)
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        match method.method() {
            Method::Count => return args.take(0).map(|[]| self.count().into()),
            Method::Get => {
                return args
                    .take(1)
                    .map(|[key]| self.find(&key).unwrap_or_default());
            }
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
        self.serials.take();
        self.deleted.set(0);
        self.charge.set(OVERHEAD);
    }
}
