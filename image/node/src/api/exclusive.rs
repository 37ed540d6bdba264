//! The long work, of which the node does one piece at a time.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Body;
use wording::{Message, ensure, message};

use super::streams::{Upload, blocking};
use crate::control::{self, Command};

/// Work that takes longer has hung, and scheduled backups are being missed behind it.
const LONGEST_WORK: Duration = Duration::from_secs(6 * 3600);
const LOOK_EVERY: Duration = Duration::from_secs(60);

/// When the present work began.
static BEGUN: Mutex<Option<Instant>> = Mutex::new(None);

fn begun() -> MutexGuard<'static, Option<Instant>> {
    BEGUN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Permit(());

impl Drop for Permit {
    fn drop(&mut self) {
        *begun() = None;
    }
}

pub fn permit() -> Result<Permit, Message> {
    let mut begun = begun();
    ensure!(begun.is_none(), "api-busy");
    *begun = Some(Instant::now());
    Ok(Permit(()))
}

fn trouble(now: Instant) -> Option<Message> {
    let has_hung = now.duration_since((*begun())?) > LONGEST_WORK;
    has_hung.then(|| message!("api-hung"))
}

/// Never ends. Tells the console of work that has hung, which could not report that itself.
pub fn keep_watch() {
    loop {
        let _ = control::ask::<()>(Command::Trouble("busy".into(), trouble(Instant::now())));
        std::thread::sleep(LOOK_EVERY);
    }
}

/// Does `work` on a thread. The rest of a refused upload is read too, because a caller that is
/// cut off while it sends never sees the cause.
pub async fn run<T: Send + 'static>(
    body: Body,
    work: impl FnOnce(&mut Upload) -> Result<T, Message> + Send + 'static,
) -> Result<T, Message> {
    with_permit(body, |upload, _permit| work(upload)).await
}

/// The same, for work whose result keeps the permit.
pub async fn with_permit<T: Send + 'static>(
    body: Body,
    work: impl FnOnce(&mut Upload, Permit) -> Result<T, Message> + Send + 'static,
) -> Result<T, Message> {
    let mut upload = Upload::new(body);
    blocking(move || {
        let outcome = permit().and_then(|permit| work(&mut upload, permit));
        let _ = io::copy(&mut upload, &mut io::sink());
        outcome
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_excludes_other_work_and_is_a_trouble_once_it_has_hung() {
        let held = permit().unwrap();
        let late = Instant::now() + LONGEST_WORK + LOOK_EVERY;
        assert!(permit().is_err() && trouble(Instant::now()).is_none());
        assert_eq!(trouble(late), Some(message!("api-hung")));
        drop(held);
        assert!(trouble(late).is_none() && permit().is_ok());
    }
}
