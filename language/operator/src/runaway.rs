//! Notices a handler that wakes itself without end, by writing something new on every pass.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde_json::Value;

use crate::kind::Kind;

/// So many passes in a row are no longer the steps of one job.
const PATIENCE: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How a handler's write has left an object. Writing the same again gives an equal one.
#[derive(PartialEq, Eq)]
pub(crate) struct Write {
    pub kind: Kind,
    name: String,
    digest: u64,
}

impl Write {
    pub fn of(live: &Value) -> Self {
        let mut own = live.clone();
        // An object's own controller moves its status, and its version with that.
        if live["status"].is_object() {
            own["status"].take();
            own["metadata"]["resourceVersion"].take();
        }
        Self::new(live, &own)
    }

    pub fn of_status(live: &Value) -> Self {
        Self::new(live, &live["status"])
    }

    fn new(live: &Value, written: &Value) -> Self {
        let mut hasher = DefaultHasher::new();
        written.to_string().hash(&mut hasher);
        Self {
            kind: Kind::of(live),
            name: manifest::display_name(live),
            digest: hasher.finish(),
        }
    }
}

/// One object's passes in a row that each wrote something new and were followed by a wake.
#[derive(Default)]
pub(crate) struct Streak {
    length: u32,
    last: Vec<Write>,
}

/// A handler must wait before its next pass, whatever wakes it.
pub(crate) struct Hold {
    pub pause: Duration,
    /// What it has changed again.
    pub kind: Kind,
    pub name: String,
}

impl Streak {
    /// Counts a pass, by its writes to the kinds that wake the handler.
    pub fn count(&mut self, writes: Vec<Write>) -> Option<Hold> {
        let before = std::mem::replace(&mut self.last, writes);
        let Some(changed) = self.last.iter().find(|write| !before.contains(write)) else {
            self.length = 0;
            return None;
        };
        self.length += 1;
        let excess = self.length.checked_sub(PATIENCE)?;
        Some(Hold {
            pause: LONGEST_PAUSE.min(Duration::from_secs(1 << excess.min(10))),
            kind: changed.kind.clone(),
            name: changed.name.clone(),
        })
    }

    /// Nothing has woken the handler for a while.
    pub fn end(&mut self) {
        self.length = 0;
    }
}
