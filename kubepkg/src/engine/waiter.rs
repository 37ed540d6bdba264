//! Waiting, with a deadline.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use wording::{Message, message};

use crate::api::GoDuration;
use crate::failure::ReconcileError;

/// The one way in which an operation waits: it says what for, and ends at a deadline or when the
/// operation is no longer wanted.
pub struct Waiter<'a> {
    started: Instant,
    timeout: Duration,
    wake: &'a Notify,
    progress: &'a watch::Sender<Option<Message>>,
    wanted: &'a (dyn Fn() -> bool + Sync),
    same_since: Mutex<Instant>,
}

impl<'a> Waiter<'a> {
    pub fn new(
        started: Instant,
        timeout: Duration,
        wake: &'a Notify,
        progress: &'a watch::Sender<Option<Message>>,
        wanted: &'a (dyn Fn() -> bool + Sync),
    ) -> Self {
        let same_since = Mutex::new(Instant::now());
        Self {
            started,
            timeout,
            wake,
            progress,
            wanted,
            same_since,
        }
    }

    /// How long objects may make no progress before what waits for them goes ahead.
    pub fn stall_timeout(&self) -> Duration {
        (self.timeout / 4).min(Duration::from_secs(30))
    }

    pub fn overdue(&self) -> bool {
        self.started.elapsed() >= self.timeout
    }

    /// Fails if the operation is no longer wanted.
    pub fn check_wanted(&self) -> Result<(), ReconcileError> {
        (self.wanted)()
            .then_some(())
            .ok_or(ReconcileError::Interrupted)
    }

    /// Returns when a watched object changes, or after a pause that grows while `what` stays the same.
    pub async fn wait_for(&self, what: Message) -> Result<(), ReconcileError> {
        self.check_wanted()?;
        if self.overdue() {
            return Err(ReconcileError::failed(message!(
                "gave-up",
                timeout = GoDuration(self.timeout),
                what
            )));
        }
        let message = Some(message!("waiting-for", what));
        if *self.progress.borrow() != message {
            self.progress.send_replace(message);
            *self.same_since.lock().unwrap() = Instant::now();
        }
        let waited = self.same_since.lock().unwrap().elapsed();
        let pause = (waited / 4).clamp(Duration::from_millis(20), Duration::from_secs(5));
        let left = self.timeout.saturating_sub(self.started.elapsed());
        let _ = tokio::time::timeout(pause.min(left), self.wake.notified()).await;
        Ok(())
    }
}
