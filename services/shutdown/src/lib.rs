//! How a program in a pod learns that it must end, and pause, which does nothing else.

use tokio::signal::unix::{SignalKind, signal};

/// Holds a pod's namespaces open until it is told to end. Where the pod's containers share their
/// processes, it also reaps the orphans.
pub async fn pause() -> std::io::Result<()> {
    let mut ended = signal(SignalKind::child())?;
    let reap = async {
        while ended.recv().await.is_some() {
            while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
        }
        Ok(())
    };
    until_signal(reap).await
}

/// Runs `work` until SIGTERM or SIGINT, which the first process of a container otherwise ignores.
pub async fn until_signal<E: From<std::io::Error>>(
    work: impl Future<Output = Result<(), E>>,
) -> Result<(), E> {
    let stop = stop_signal()?;
    tokio::select! {
        outcome = work => outcome,
        () = stop => Ok(()),
    }
}

/// Ends at the first SIGTERM or SIGINT after this call.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
