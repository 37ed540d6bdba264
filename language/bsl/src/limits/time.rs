//! Deadlines. One thread watches them all, so that asking reads a flag and not the clock.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// The deadlines of running calls that are still ahead.
static AHEAD: Mutex<Vec<Instant>> = Mutex::new(Vec::new());
static ADDED: Condvar = Condvar::new();
/// How many running calls are past their deadlines.
static OVERDUE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CURRENT: Cell<Option<Deadline>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline {
    at: Instant,
    limit: Duration,
}

impl Deadline {
    pub fn after(limit: Duration) -> Option<Self> {
        let at = Instant::now().checked_add(limit)?;
        Some(Self { at, limit })
    }

    /// Holds on this thread, together with that of an outer interpreter, until the result is dropped.
    pub fn watch(self) -> Watch {
        static WATCHER: Once = Once::new();
        // Without the thread, the clock is still read between statements.
        WATCHER.call_once(|| drop(std::thread::Builder::new().spawn(count_overdue)));
        ahead().push(self.at);
        ADDED.notify_one();
        let outer = CURRENT.get();
        CURRENT.set(Some(outer.map_or(self, |outer| outer.min(self))));
        Watch { at: self.at, outer }
    }
}

pub(crate) struct Watch {
    at: Instant,
    outer: Option<Deadline>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        CURRENT.set(self.outer);
        let mut ahead = ahead();
        if let Some(position) = ahead.iter().position(|at| *at == self.at) {
            ahead.swap_remove(position);
        } else {
            OVERDUE.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

fn ahead() -> MutexGuard<'static, Vec<Instant>> {
    AHEAD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn count_overdue() {
    let mut ahead = ahead();
    loop {
        let now = Instant::now();
        let passed = ahead.extract_if(.., |at| *at <= now).count();
        OVERDUE.fetch_add(passed, Ordering::Relaxed);
        let pause = ahead.iter().min().map_or(Duration::MAX, |next| *next - now);
        (ahead, _) = ADDED
            .wait_timeout(ahead, pause)
            .unwrap_or_else(PoisonError::into_inner);
    }
}

/// Whether some call of this process is past its deadline.
#[inline(always)]
pub(super) fn any_overdue() -> bool {
    OVERDUE.load(Ordering::Relaxed) != 0
}

/// Fails if the running call is past its deadline.
#[inline]
pub(crate) fn check() -> Result<()> {
    if any_overdue() {
        require(Duration::ZERO)
    } else {
        Ok(())
    }
}

/// Fails unless the running call has this much time left by the clock.
#[cold]
pub(crate) fn require(time: Duration) -> Result<()> {
    match CURRENT.get() {
        Some(Deadline { at, limit }) if at.saturating_duration_since(Instant::now()) <= time => {
            let seconds = (limit.as_secs_f64() * 10.0).round() / 10.0;
            Err(Error::limit(format!(
                "Превышен предел времени: {seconds} с"
            )))
        }
        _ => Ok(()),
    }
}

/// Lets a library's callback, which cannot return an error, end the work at the deadline.
#[derive(Clone, Copy)]
pub(crate) struct Interrupt(());

impl Interrupt {
    #[inline]
    pub fn poll(self) {
        if let Err(error) = check() {
            resume_unwind(Box::new(error));
        }
    }
}

pub(crate) fn interruptible<T>(work: impl FnOnce(Interrupt) -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(|| work(Interrupt(())))).map_err(|cause| {
        *cause
            .downcast::<Error>()
            .unwrap_or_else(|panic| resume_unwind(panic))
    })
}
