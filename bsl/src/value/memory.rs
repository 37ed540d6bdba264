//! Counting the memory that values hold. Values never leave their thread, so neither do the counts.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use crate::{Error, Object, Result};

type Objects = Vec<Weak<dyn Object>>;

thread_local! {
    static LIVE: Cell<usize> = const { Cell::new(0) };
    /// The most that `LIVE` may be, and the limit from which that follows.
    static CEILING: Cell<(usize, usize)> = const { Cell::new((usize::MAX, usize::MAX)) };
    /// The objects made by the interpreter that is running.
    static MADE: RefCell<Option<Objects>> = const { RefCell::new(None) };
}

/// Memory that counts towards the interpreter's limit until this is dropped. An [`Object`] that
/// grows keeps one.
#[derive(Debug, Default)]
pub struct Charge(Cell<usize>);

impl Charge {
    /// Starts at this many bytes.
    pub fn new(bytes: usize) -> Self {
        LIVE.set(LIVE.get() + bytes);
        Self(Cell::new(bytes))
    }

    /// Changes the number of bytes. The interpreter notices an excess after the current operation.
    pub fn set(&self, bytes: usize) {
        LIVE.set(LIVE.get() + bytes - self.0.replace(bytes));
    }

    /// Adds to the number of bytes.
    pub fn add(&self, bytes: usize) {
        self.set(self.0.get() + bytes);
    }

    /// Fails if this many more bytes would exceed the limit. Call it before a large allocation.
    #[inline]
    pub fn check(bytes: usize) -> Result<()> {
        let (ceiling, limit) = CEILING.get();
        if LIVE.get().saturating_add(bytes) > ceiling {
            Err(exceeded(limit))
        } else {
            Ok(())
        }
    }
}

#[cold]
fn exceeded(limit: usize) -> Error {
    Error::limit(format!(
        "Превышен предел памяти: {} МиБ",
        limit.div_ceil(1 << 20)
    ))
}

impl Drop for Charge {
    fn drop(&mut self) {
        LIVE.set(LIVE.get() - self.0.get());
    }
}

pub(super) fn register(object: &Rc<dyn Object>) {
    MADE.with_borrow_mut(|made| {
        let Some(made) = made else { return };
        if made.len() == made.capacity() {
            made.retain(|object| object.strong_count() > 0);
            made.reserve(made.len().max(32));
        }
        made.push(Rc::downgrade(object));
    });
}

/// What one interpreter holds. Dropping it empties its objects, which frees cycles among them.
#[derive(Default)]
pub(crate) struct Heap {
    held: usize,
    made: Objects,
}

/// The thread's accounts from before an interpreter was entered.
pub(crate) struct Outer {
    baseline: usize,
    ceiling: (usize, usize),
    made: Option<Objects>,
}

impl Heap {
    /// An interpreter entered from another stays within the limits of both.
    pub fn enter(&mut self, limit: usize) -> Outer {
        let baseline = LIVE.get().saturating_sub(self.held);
        let ceiling = CEILING.replace(CEILING.get().min((baseline.saturating_add(limit), limit)));
        Outer {
            baseline,
            ceiling,
            made: MADE.replace(Some(std::mem::take(&mut self.made))),
        }
    }

    pub fn leave(&mut self, outer: Outer) {
        self.held = LIVE.get().saturating_sub(outer.baseline);
        self.made = MADE.replace(outer.made).unwrap_or_default();
        CEILING.set(outer.ceiling);
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.made
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|object| object.release());
    }
}

#[cfg(test)]
pub(crate) fn live_bytes() -> usize {
    LIVE.get()
}
