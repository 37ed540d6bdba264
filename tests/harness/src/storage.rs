//! Remote storage: rclone, serving a folder.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use crate::{Process, eventually, free_port, tool};

/// An S3 or WebDAV server.
pub struct StorageServer {
    running: Mutex<(Command, Option<Process>)>,
    /// Its host and port.
    pub address: String,
}

impl StorageServer {
    /// The name that it admits.
    pub const USER: &str = "kladovshchik";
    /// The password of that name.
    pub const PASSWORD: &str = "amb4rnyj-zam0k";

    /// Serves `folder` on loopback as `protocol`, which is `s3` or `webdav`. The folders in it are
    /// the buckets. `flags` are rclone's.
    pub fn start(protocol: &str, folder: &Path, flags: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        Self::start_in(&[], address, protocol, folder, flags)
    }

    /// The same in the network that the words `enter` run a program in.
    pub fn start_in(
        enter: &[String],
        address: String,
        protocol: &str,
        folder: &Path,
        flags: &[&str],
    ) -> Self {
        let (user, password) = (Self::USER, Self::PASSWORD);
        let login = match protocol {
            "s3" => vec![format!("--auth-key={user},{password}")],
            _ => vec![format!("--user={user}"), format!("--pass={password}")],
        };
        let mut command = Command::new("env");
        command.args(enter).arg(tool("rclone", "rclone"));
        command.args(["serve", protocol, "--config="]);
        command.args(["--addr", &address]).args(login).args(flags);
        command.arg(folder);
        let running = Mutex::new((command, None));
        let server = Self { running, address };
        server.restart();
        server
    }

    /// It sees files that were added, removed or resized behind its back only after this.
    pub fn restart(&self) {
        let (command, process) = &mut *self.running.lock().unwrap();
        drop(process.take());
        let process = process.insert(Process::spawn(command));
        eventually("rclone to listen", || match process.log() {
            log if log.contains(&format!("://{}/", self.address)) => Ok(()),
            log => Err(log),
        });
    }
}
