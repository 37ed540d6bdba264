//! Starting and reaping processes. PID 1 inherits every orphan, so all waiting is done here.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::rc::Rc;

use rustix::process::{Pid, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use wording::{Message, message};

/// It lives on one thread, so a child is always registered before it can be reaped.
#[derive(Clone)]
pub struct Children(Rc<RefCell<HashMap<Pid, oneshot::Sender<ExitStatus>>>>);

pub struct Child {
    pub pid: Pid,
    pub exit: oneshot::Receiver<ExitStatus>,
}

impl Children {
    /// From here on `std::process::Child::wait` must not be used.
    pub fn start_reaping() -> io::Result<Self> {
        let children = Self(Rc::default());
        let mut ended = signal(SignalKind::child())?;
        let waiting = children.0.clone();
        tokio::task::spawn_local(async move {
            while ended.recv().await.is_some() {
                while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                    if let Some(waiter) = waiting.borrow_mut().remove(&pid) {
                        let _ = waiter.send(ExitStatus::from_raw(status.as_raw()));
                    }
                }
            }
        });
        Ok(children)
    }

    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let pid = Pid::from_child(&command.spawn()?);
        let (sender, exit) = oneshot::channel();
        self.0.borrow_mut().insert(pid, sender);
        Ok(Child { pid, exit })
    }
}

/// Runs a tool to its end, before reaping has started, and gives its exit code if `accepted`
/// has it.
pub fn run_tool(words: &[&str], accepted: &[i32]) -> Result<i32, Message> {
    let mut command = Command::new(words[0]);
    let output = command.args(&words[1..]).env("PATH", PATH).output();
    let output =
        output.map_err(|error| message!("tool-not-started", tool = words[0], cause = error))?;
    let code = output.status.code().filter(|code| accepted.contains(code));
    code.ok_or_else(|| {
        let text = String::from_utf8_lossy(&output.stderr);
        message!(
            "tool-failed",
            tool = words[0],
            status = output.status,
            output = text.trim()
        )
    })
}

pub const PATH: &str = "/usr/sbin:/usr/bin";
