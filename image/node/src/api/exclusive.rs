//! The long work, of which the node does one piece at a time.

use std::io;

use axum::body::Body;
use tokio::sync::{Mutex, MutexGuard};
use wording::{Message, message};

use super::streams::{Upload, blocking};

static BUSY: Mutex<()> = Mutex::const_new(());

pub type Permit = MutexGuard<'static, ()>;

pub fn permit() -> Result<Permit, Message> {
    BUSY.try_lock().map_err(|_| message!("api-busy"))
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
