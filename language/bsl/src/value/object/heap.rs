//! The objects that one interpreter has made.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::Object;
use crate::limits::memory::{self, Account};

type Objects = Vec<Weak<dyn Object>>;

thread_local! {
    /// The objects made by the interpreter that is running.
    static MADE: RefCell<Option<Objects>> = const { RefCell::new(None) };
}

pub(crate) fn register(object: &Rc<dyn Object>) {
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
    made: Objects,
    /// Dropped last, when the objects have given their bytes back.
    account: Account,
}

/// The thread's state from before an interpreter was entered.
pub(crate) struct Outer(memory::Outer, Option<Objects>);

impl Heap {
    pub fn enter(&mut self, limit: usize) -> Outer {
        let made = MADE.replace(Some(std::mem::take(&mut self.made)));
        Outer(self.account.enter(limit), made)
    }

    pub fn leave(&mut self, Outer(accounts, made): Outer) {
        self.made = MADE.replace(made).unwrap_or_default();
        self.account.leave(accounts);
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        let alive = self.made.iter().filter_map(Weak::upgrade);
        alive.for_each(|object| object.release());
    }
}
