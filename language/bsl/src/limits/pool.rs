//! The memory that all the interpreters of a process share.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::{Error, Result};

/// How long a thread waits for those that hold more than their share to end.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) static PROCESS: Pool = Pool::new(usize::MAX);

/// Limits the bytes of values that all interpreters hold together. When they run out, a call that
/// wants more than an equal share fails, and the others wait for what it frees.
pub fn limit_process_memory(bytes: usize) {
    PROCESS.accounts().capacity = bytes;
}

pub(super) struct Pool {
    accounts: Mutex<Accounts>,
    freed: Condvar,
}

struct Accounts {
    capacity: usize,
    reserved: usize,
    holders: usize,
}

impl Accounts {
    fn has_room(&self, held: usize, wanted: usize) -> bool {
        wanted <= held || wanted - held <= self.capacity.saturating_sub(self.reserved)
    }

    fn share(&self, held: usize) -> usize {
        self.capacity / (self.holders + usize::from(held == 0))
    }
}

impl Pool {
    const fn new(capacity: usize) -> Self {
        Self {
            accounts: Mutex::new(Accounts {
                capacity,
                reserved: 0,
                holders: 0,
            }),
            freed: Condvar::new(),
        }
    }

    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes one thread's reservation. Making it smaller always succeeds.
    pub fn resize(&self, held: usize, wanted: usize) -> Result<()> {
        let (mut accounts, _) = self
            .freed
            .wait_timeout_while(self.accounts(), PATIENCE, |accounts| {
                !accounts.has_room(held, wanted) && wanted <= accounts.share(held)
            })
            .unwrap_or_else(PoisonError::into_inner);
        if !accounts.has_room(held, wanted) {
            return Err(Error::limit(format!(
                "Превышен предел памяти, общий для одновременных вызовов: {} МиБ",
                accounts.capacity.div_ceil(1 << 20)
            )));
        }
        accounts.reserved = accounts.reserved - held + wanted;
        accounts.holders = accounts.holders + usize::from(wanted > 0) - usize::from(held > 0);
        if wanted < held {
            self.freed.notify_all();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Pool;

    #[test]
    fn the_greedy_holder_fails_and_the_modest_one_gets_what_it_frees() {
        let pool = Pool::new(100);
        pool.resize(0, 10).unwrap();
        pool.resize(0, 90).unwrap();
        std::thread::scope(|scope| {
            let modest = scope.spawn(|| pool.resize(10, 20));
            assert!(pool.resize(90, 91).unwrap_err().is_limit());
            pool.resize(90, 0).unwrap();
            modest.join().unwrap().unwrap();
        });
        pool.resize(20, 100).unwrap();
        assert!(pool.resize(100, 101).is_err());
    }
}
