//! The long work, of which the node does one piece at a time.

use std::io;

use anyhow::Context;
use tokio::sync::{Mutex, MutexGuard};

use super::streams::Upload;

static TURN: Mutex<()> = Mutex::const_new(());

pub type Turn = MutexGuard<'static, ()>;

pub fn turn() -> anyhow::Result<Turn> {
    let busy = "the node is busy with a backup, a restore, an upgrade or a bundle; try again later";
    TURN.try_lock().ok().context(busy)
}

/// Does `work` on a thread. The rest of a refused upload is read too, because a caller that is
/// cut off while it sends never sees the cause.
pub async fn alone<T: Send + 'static>(
    upload: Upload,
    work: impl FnOnce(&mut Upload) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    with_turn(upload, |upload, _turn| work(upload)).await
}

/// The same, for work whose result keeps the turn.
pub async fn with_turn<T: Send + 'static>(
    mut upload: Upload,
    work: impl FnOnce(&mut Upload, Turn) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(move || {
        let outcome = turn().and_then(|turn| work(&mut upload, turn));
        let _ = io::copy(&mut upload, &mut io::sink());
        outcome
    })
    .await?
}

pub fn install_upgrade(bundle: &mut Upload) -> anyhow::Result<String> {
    crate::vm::upgrade::install(bundle)
}
