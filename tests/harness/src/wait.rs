//! Waiting for conditions.

use std::fmt::Display;
use std::time::{Duration, Instant};

/// How long a condition may take. It is generous, because only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Pauses that grow with the time already spent, so a long wait costs little.
struct Pace {
    started: Instant,
    limit: Duration,
}

impl Pace {
    fn new(limit: Duration) -> Self {
        let started = Instant::now();
        Self { started, limit }
    }

    #[track_caller]
    fn pause(&self, what: &str, last: impl Display) -> Duration {
        let spent = self.started.elapsed();
        assert!(spent < self.limit, "waited {spent:.0?} for {what}: {last}");
        (spent / 8).clamp(Duration::from_millis(20), Duration::from_secs(2))
    }
}

/// Repeats `check` until it succeeds; after [`PATIENCE`] panics with its last error.
#[track_caller]
pub fn eventually<T, E: Display>(what: &str, check: impl FnMut() -> Result<T, E>) -> T {
    eventually_within(PATIENCE, what, check)
}

/// [`eventually`] with another limit.
#[track_caller]
pub fn eventually_within<T, E: Display>(
    limit: Duration,
    what: &str,
    mut check: impl FnMut() -> Result<T, E>,
) -> T {
    let pace = Pace::new(limit);
    loop {
        match check() {
            Ok(value) => return value,
            Err(error) => std::thread::sleep(pace.pause(what, error)),
        }
    }
}

/// [`eventually`] for async tests.
pub async fn eventually_async<T, E: Display>(
    what: &str,
    mut check: impl AsyncFnMut() -> Result<T, E>,
) -> T {
    let pace = Pace::new(PATIENCE);
    loop {
        match check().await {
            Ok(value) => return value,
            Err(error) => tokio::time::sleep(pace.pause(what, error)).await,
        }
    }
}
