//! Where the work for a request runs.

use wording::{Message, message};

/// Runs `work` on a thread of its own, since operations may block and need not be `Send`. It stops
/// when the browser no longer waits.
pub async fn apart<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T, Message> + Send + 'static,
) -> Result<T, Message> {
    let (mut sender, receiver) = tokio::sync::oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    let thread = tokio::task::spawn_blocking(move || {
        runtime.block_on(async {
            tokio::select! {
                outcome = work() => drop(sender.send(outcome)),
                () = sender.closed() => {}
            }
        });
    });
    (thread.await).map_err(|cause| message!("crashed", cause))?;
    receiver.await.map_err(Message::quote)?
}
