//! Requests to stop.

use std::time::{Duration, Instant};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C, a closed terminal or a service manager's request.
pub struct Interrupts([Signal; 3]);

impl Interrupts {
    pub fn catch() -> std::io::Result<Self> {
        let [a, b, c] = [
            SignalKind::interrupt(),
            SignalKind::hangup(),
            SignalKind::terminate(),
        ];
        Ok(Self([signal(a)?, signal(b)?, signal(c)?]))
    }

    pub async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    /// A second request. `timeout` and some shells deliver the first one twice.
    pub async fn another(&mut self) {
        let asked = Instant::now();
        while asked.elapsed() < Duration::from_secs(1) {
            self.next().await;
        }
    }
}
