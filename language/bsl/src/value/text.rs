//! Strings. Appending takes time in proportion to what is appended, whoever else holds the string.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

use crate::{Charge, Name, Result};

/// Up to this many bytes, copying is cheaper than deferring.
const SHORT: usize = 256;
const OVERHEAD: usize = 160;
const SPARE_CAPACITY: usize = 64;
const SPARE_COUNT: usize = 16;

/// An immutable string whose characters are Unicode code points. Cloning is cheap.
#[derive(Clone)]
pub struct Text(Rc<Node>);

/// Exactly one of `flat` and `pending` is filled.
struct Node {
    flat: OnceCell<String>,
    /// A flat string that was shared when it was appended to, and what was appended. By the time
    /// it is read, the variable that shared it has usually been overwritten, and its buffer is taken.
    pending: Cell<Option<Box<(Text, String)>>>,
    bytes: usize,
    chars: Cell<Option<usize>>,
    /// The character last looked up and its offset, so that walking along the string is linear.
    cursor: Cell<(usize, usize)>,
    name: OnceCell<Name>,
    charge: Charge,
}

thread_local! {
    /// Short strings that were dropped, emptied. Reusing one saves two allocations.
    static SPARE: RefCell<Vec<Rc<Node>>> = const { RefCell::new(Vec::new()) };
}

impl Drop for Text {
    #[inline]
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            self.recycle();
        }
    }
}

impl Text {
    fn recycle(&mut self) {
        if self
            .0
            .flat
            .get()
            .is_some_and(|buffer| buffer.capacity() <= SPARE_CAPACITY)
        {
            self.0.charge.set(0);
            let _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < SPARE_COUNT {
                    spare.push(self.0.clone());
                }
            });
        }
    }

    /// A string that `fill` writes, of about `capacity` bytes.
    #[inline]
    pub(crate) fn build(capacity: usize, fill: impl FnOnce(&mut String)) -> Self {
        if capacity <= SPARE_CAPACITY
            && let Ok(Some(mut spare)) = SPARE.try_with(|spare| spare.borrow_mut().pop())
            && let Some(node) = Rc::get_mut(&mut spare)
            && let Some(buffer) = node.flat.get_mut()
        {
            buffer.clear();
            fill(buffer);
            node.bytes = buffer.len();
            node.chars.set(None);
            node.cursor.set((0, 0));
            node.name.take();
            node.charge.set(OVERHEAD + node.bytes);
            return Self(spare);
        }
        let mut buffer = String::with_capacity(capacity.max(24));
        fill(&mut buffer);
        buffer.into()
    }

    #[inline]
    fn with(flat: OnceCell<String>, bytes: usize) -> Self {
        let charge = Charge::new(OVERHEAD + bytes);
        let (pending, chars, cursor, name) = Default::default();
        Self(Rc::new(Node {
            flat,
            pending,
            bytes,
            chars,
            cursor,
            name,
            charge,
        }))
    }

    /// The characters.
    #[inline]
    pub fn as_str(&self) -> &str {
        self.0
            .flat
            .get_or_init(|| self.0.pending.take().map(join).unwrap_or_default())
    }

    /// The string as a property's name. That of a literal knows its place in the program.
    pub fn to_name(&self) -> Name {
        if self.0.bytes > SHORT && self.0.name.get().is_none() {
            return Name::new(self);
        }
        self.0.name.get_or_init(|| Name::new(self)).clone()
    }

    pub(crate) fn char_count(&self) -> usize {
        let count = self.0.chars.get().unwrap_or_else(|| self.chars().count());
        self.0.chars.set(Some(count));
        count
    }

    /// The offset of a character, or of the end if there are not so many.
    pub(crate) fn offset(&self, index: usize) -> usize {
        let (text, count) = (self.as_str(), self.char_count());
        if index >= count || count == text.len() {
            return if index >= count { text.len() } else { index };
        }
        let (from, start) = match self.0.cursor.get() {
            (at, offset) if at == index => return offset,
            (at, offset) if at + 1 == index => (index, offset + first_char(&text[offset..]).len()),
            (at, _) if index < at / 2 => (0, 0),
            (at, _) if index > at.midpoint(count) => (count, text.len()),
            cursor => cursor,
        };
        let offset = if index == from {
            Some(start)
        } else if index > from {
            text[start..]
                .char_indices()
                .nth(index - from)
                .map(|(offset, _)| start + offset)
        } else {
            text[..start]
                .char_indices()
                .nth_back(from - index - 1)
                .map(|(offset, _)| offset)
        };
        let offset = offset.unwrap_or(text.len());
        self.0.cursor.set((index, offset));
        offset
    }

    pub(crate) fn slice(&self, start: usize, count: usize) -> &str {
        let from = self.offset(start);
        let rest = &self[from..];
        if count == 1 {
            return first_char(rest);
        }
        &rest[..self.offset(start.saturating_add(count)) - from]
    }

    pub(crate) fn push(&mut self, tail: &str) -> Result<()> {
        let bytes = self.0.bytes + tail.len();
        let chars = self.0.chars.get().map(|count| count + tail.chars().count());
        if let Some(node) = Rc::get_mut(&mut self.0) {
            Charge::check(tail.len())?;
            let pending = node
                .pending
                .get_mut()
                .as_mut()
                .map(|pending| &mut pending.1);
            if let Some(end) = node.flat.get_mut().or(pending) {
                end.push_str(tail);
            }
            node.bytes = bytes;
            node.name.take();
            node.charge.set(OVERHEAD + bytes);
        } else if self.0.bytes < SHORT {
            Charge::check(bytes)?;
            *self = Self::build(bytes, |joined| {
                joined.push_str(self);
                joined.push_str(tail);
            });
        } else {
            Charge::check(bytes)?;
            self.as_str();
            let head = std::mem::replace(self, Self::with(OnceCell::new(), bytes));
            self.0.pending.set(Some(Box::new((head, tail.to_owned()))));
        }
        self.0.chars.set(chars);
        Ok(())
    }
}

#[inline]
fn first_char(text: &str) -> &str {
    let width = text
        .bytes()
        .next()
        .map_or(0, |byte| byte.leading_ones().max(1));
    &text[..width as usize]
}

#[expect(clippy::boxed_local, reason = "it is stored boxed")]
fn join(pending: Box<(Text, String)>) -> String {
    let (mut head, tail) = *pending;
    match Rc::get_mut(&mut head.0).and_then(|node| node.flat.take()) {
        Some(buffer) => buffer + &tail,
        None => [head.as_str(), &tail].concat(),
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl From<String> for Text {
    #[inline]
    fn from(text: String) -> Self {
        let bytes = text.len();
        Self::with(text.into(), bytes)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::build(text.len(), |buffer| buffer.push_str(text))
    }
}

impl From<&Name> for Text {
    fn from(name: &Name) -> Self {
        let text = Self::from(name.as_str());
        text.0.name.get_or_init(|| name.clone());
        text
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
            || (self.0.bytes == other.0.bytes && self.as_str() == other.as_str())
    }
}
