//! QEMU's monitor: the power button, and a reset for a boot that hangs.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin};
use tokio::sync::mpsc;

/// How long the firmware, the kernel and the initramfs may take, even emulated on a busy host.
const BOOT_TIMEOUT: Duration = Duration::from_secs(180);

pub struct Monitor {
    input: Option<ChildStdin>,
    resets: mpsc::UnboundedReceiver<()>,
    /// When the boot began, until its init is heard.
    silent_since: Option<Instant>,
    timeout: Duration,
    pub emulated: bool,
}

impl Monitor {
    /// `qemu` speaks QMP on its standard input and output.
    pub async fn attach(qemu: &mut Child, emulated: bool) -> Self {
        let (sender, resets) = mpsc::unbounded_channel();
        if let Some(output) = qemu.stdout.take() {
            tokio::spawn(async move {
                let mut lines = BufReader::new(output).lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    if serde_json::from_str(&line).is_ok_and(|it: Value| it["event"] == "RESET") {
                        let _ = sender.send(());
                    }
                }
            });
        }
        let mut monitor = Self {
            input: qemu.stdin.take(),
            resets,
            silent_since: Some(Instant::now()),
            timeout: BOOT_TIMEOUT,
            emulated,
        };
        monitor.send("qmp_capabilities").await;
        monitor
    }

    pub async fn power_down(&mut self) {
        self.send("system_powerdown").await;
    }

    pub fn init_was_heard(&mut self) {
        self.silent_since = None;
    }

    /// Resets a machine whose init has not started in time, and says how long it waited. Such a
    /// machine has not opened its state. The next boot gets twice as long, so a slow one ends.
    pub async fn reset_if_hung(&mut self) -> Option<Duration> {
        while self.resets.try_recv().is_ok() {
            self.silent_since = Some(Instant::now());
        }
        let waited = self.timeout;
        self.silent_since.take_if(|at| at.elapsed() > waited)?;
        self.timeout *= 2;
        self.send("system_reset").await;
        Some(waited)
    }

    /// If QEMU has ended, the console says why.
    async fn send(&mut self, command: &str) {
        if let Some(input) = &mut self.input {
            let line = format!("{}\n", json!({"execute": command}));
            let _ = input.write_all(line.as_bytes()).await;
        }
    }
}
