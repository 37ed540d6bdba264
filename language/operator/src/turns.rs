//! How many passes run at once.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

/// Keeps a burst of objects from becoming a burst of threads. A pass that takes long gives its turn
/// to the next, so stuck ones hold up nobody until there are very many.
pub(crate) struct Turns {
    brisk: Semaphore,
    all: Semaphore,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            brisk: Semaphore::new(16),
            all: Semaphore::new(128),
        }
    }
}

impl Turns {
    pub async fn take<T>(&self, work: impl Future<Output = T>) -> T {
        let (_place, turn) = (self.all.acquire().await, self.brisk.acquire().await);
        let mut work = std::pin::pin!(work);
        match timeout(Duration::from_millis(500), &mut work).await {
            Ok(outcome) => outcome,
            Err(_) => {
                drop(turn);
                work.await
            }
        }
    }
}
