//! Programs that run in the background.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::eventually;

/// A running program whose output goes to a log. Dropping it kills it, and shows the end of the
/// log if the test is failing.
pub struct Process {
    child: Child,
    name: String,
    log: NamedTempFile,
}

impl Process {
    /// Starts `command` with no input.
    pub fn spawn(command: &mut Command) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        let log = NamedTempFile::new().unwrap();
        let output = || File::options().append(true).open(log.path()).unwrap();
        let command = command
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output());
        let child = command.spawn().unwrap_or_else(|e| panic!("{name}: {e}"));
        Self { child, name, log }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// A figure of its memory, such as `VmRSS` or the peak of that, `VmHWM`.
    pub fn mebibytes(&self, figure: &str) -> u64 {
        mebibytes(self.id(), figure)
    }

    /// The processor time of all its threads so far.
    pub fn processor_time(&self) -> std::time::Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
        // utime and stime, in hundredths of a second.
        let ticks = fields
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap());
        std::time::Duration::from_millis(ticks.sum::<u64>() * 10)
    }

    /// Its standard output and error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// How it ended, if it has.
    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for it to end by itself.
    pub fn wait(&mut self) -> ExitStatus {
        let what = format!("{} to exit", self.name);
        eventually(&what, || self.exited().ok_or("it still runs"))
    }

    /// Freezes it with SIGSTOP while `work` runs.
    pub fn while_stopped(&self, work: impl FnOnce()) {
        kill_process(Pid::from_child(&self.child), Signal::STOP).unwrap();
        work();
        kill_process(Pid::from_child(&self.child), Signal::CONT).unwrap();
    }

    /// Does what Ctrl-C does, and waits for it to end.
    pub fn interrupt(&mut self) -> ExitStatus {
        if self.exited().is_none() {
            kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        }
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(25)..].join("\n");
            eprintln!("--- the end of the output of {}\n{tail}", self.name);
        }
    }
}

/// A figure of the memory of the process with this id.
pub fn mebibytes(id: u32, figure: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with(figure))
        .unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap()
        / 1024
}

/// A loopback port for a program that cannot choose its own. It lies below the range that the
/// kernel hands out, and a lock keeps other test processes off it for as long as this one lives.
pub fn free_port() -> u16 {
    static HELD: Mutex<Vec<File>> = Mutex::new(Vec::new());
    let locks = std::env::temp_dir().join(format!(
        "assnetes-test-ports-{}",
        rustix::process::getuid().as_raw()
    ));
    std::fs::create_dir_all(&locks).unwrap();
    for port in 21000..30000 {
        let lock = File::create(locks.join(port.to_string())).unwrap();
        if lock.try_lock().is_ok() && TcpListener::bind(("127.0.0.1", port)).is_ok() {
            HELD.lock().unwrap().push(lock);
            return port;
        }
    }
    panic!("no loopback port is free");
}
