//! All the people of a served window share its memory, so what may take much of it waits its turn.

use tokio::sync::{Semaphore, SemaphorePermit};

pub static PROGRAMS: Turns = Turns(Semaphore::const_new(1));
pub static QUERIES: Turns = Turns(Semaphore::const_new(2));

/// Of one query in a pod. Its result is then copied into a page.
pub const QUERY_MEMORY: usize = 64 << 20;

pub struct Turns(Semaphore);

impl Turns {
    /// The turn lasts until this is dropped.
    pub async fn wait(&self) -> Option<SemaphorePermit<'_>> {
        self.0.acquire().await.ok()
    }
}
