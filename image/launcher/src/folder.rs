//! A node's state folder on the host.

use std::fs::{File, TryLockError};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wording::{Context, Message, bail, ensure, message};

use crate::{Launch, Runtime};

const FORMAT: u32 = 1;
const RECORD: &str = "launch.json";
const LOCK: &str = "lock";
const NODE_LOCK: &str = "node.lock";
pub const EVENTS: &str = "events.jsonl";

/// Loopback ports on the host.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Ports {
    pub api: u16,
    pub http: u16,
    #[serde(default)]
    pub https: u16,
    #[serde(default)]
    pub node: u16,
    #[serde(default)]
    pub window: u16,
}

impl Ports {
    /// The value of [`node::layout::FORWARDED_FROM`].
    pub fn web_addresses(self) -> String {
        format!("127.0.0.1:{},127.0.0.1:{}", self.http, self.https)
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    runtime: Runtime,
    /// Kept so that copies of the kubeconfig go on working.
    ports: Ports,
    /// The image that the VM's disk was last written from.
    image: Option<String>,
}

/// Only one launcher at a time has it open.
pub struct Folder {
    path: PathBuf,
    record: Record,
    _locks: [File; 2],
}

impl Folder {
    pub fn open(launch: &Launch) -> Result<Self, Message> {
        let path = match &launch.state {
            Some(path) => std::path::absolute(path)?,
            None => default_path(launch)?,
        };

        let made = std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path);
        made.context(|| message!("state-not-made", path))?;
        ensure!(
            path.join(LOCK).exists() || fs_err::read_dir(&path)?.next().is_none(),
            "state-foreign",
            path
        );
        let lock = fs_err::File::create(path.join(LOCK))?.into_file();
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("state-in-use", path),
            outcome => outcome.map_err(std::io::Error::from)?,
        }
        let node_lock = lock_for_node(&path.join(NODE_LOCK))?;
        let last = read_record(&path.join(RECORD))?;
        if last
            .as_ref()
            .is_some_and(|last| last.runtime != launch.runtime)
        {
            bail!("state-other-runtime", path);
        }
        let last_ports = last.as_ref().map_or(
            Ports {
                api: 6443,
                http: 8080,
                https: 8443,
                node: 0,
                window: 8384,
            },
            |last| last.ports,
        );
        let api = reserve(launch.api_port, last_ports.api)?;
        let http = reserve(launch.http_port, last_ports.http)?;
        let https = reserve(launch.https_port, last_ports.https)?;
        let node = reserve(launch.node_port, last_ports.node)?;
        let window = reserve(launch.window_port, last_ports.window)?;
        let record = Record {
            format: FORMAT,
            runtime: launch.runtime,
            ports: Ports {
                api: api.local_addr()?.port(),
                http: http.local_addr()?.port(),
                https: https.local_addr()?.port(),
                node: node.local_addr()?.port(),
                window: window.local_addr()?.port(),
            },
            image: last.and_then(|last| last.image),
        };
        let folder = Self {
            path,
            record,
            _locks: [lock, node_lock],
        };
        folder.save()?;
        Ok(folder)
    }

    fn save(&self) -> std::io::Result<()> {
        let text = serde_json::to_vec_pretty(&self.record)?;
        userfiles::write_atomic(self.path.join(RECORD), text)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn ports(&self) -> Ports {
        self.record.ports
    }

    pub fn image(&self) -> Option<&str> {
        self.record.image.as_deref()
    }

    pub fn set_image(&mut self, id: Option<String>) -> Result<(), Message> {
        self.record.image = id;
        Ok(self.save()?)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.path.join("kubeconfig")
    }

    pub fn console(&self) -> PathBuf {
        self.path.join("console.log")
    }

    pub fn events(&self) -> PathBuf {
        self.path.join(EVENTS)
    }

    /// Empties the events and the console, so nothing that an earlier boot said is taken for news.
    /// Gives the console.
    pub fn start_logs(&self) -> std::io::Result<File> {
        fs_err::write(self.events(), "")?;
        let mut options = fs_err::OpenOptions::new();
        let file = options.create(true).append(true).open(self.console())?;
        file.set_len(0)?;
        Ok(file.into_file())
    }

    pub fn console_end(&self) -> String {
        let bytes = std::fs::read(self.console()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes).replace(['\x1b', '\r'], "");
        let lines = Vec::from_iter(text.lines());
        lines[lines.len().saturating_sub(10)..].join("\n")
    }
}

fn default_path(launch: &Launch) -> std::io::Result<PathBuf> {
    let image = fs_err::canonicalize(&launch.image)?;
    let hash = hex::encode(&Sha256::digest(image.as_os_str().as_encoded_bytes())[..3]);
    let runtime = match launch.runtime {
        Runtime::Vm => "vm",
        Runtime::Sandbox => "sandbox",
    };
    let name = format!(
        "{}-{hash}-{runtime}",
        image.file_stem().unwrap_or_default().display()
    );
    Ok(userfiles::folders::data().join("nodes").join(name))
}

/// A node outlives a killed launcher while it shuts down. So the launcher's children inherit this lock,
/// and the next launcher waits until the last of them has ended.
fn lock_for_node(path: &Path) -> std::io::Result<File> {
    let lock = fs_err::File::create(path)?.into_file();
    lock.lock()?;
    rustix::io::fcntl_setfd(&lock, rustix::io::FdFlags::empty())?;
    Ok(lock)
}

fn read_record(path: &Path) -> Result<Option<Record>, Message> {
    if !path.exists() {
        return Ok(None);
    }
    let damaged = || message!("state-damaged", path);
    let value: serde_json::Value = serde_json::from_slice(&fs_err::read(path)?)
        .map_err(Message::quote)
        .context(damaged)?;
    let is_newer = value["format"]
        .as_u64()
        .is_some_and(|format| format > FORMAT.into());
    ensure!(!is_newer, "state-newer", path);
    serde_json::from_value(value)
        .map_err(Message::quote)
        .context(damaged)
}

fn reserve(asked: Option<u16>, preferred: u16) -> Result<TcpListener, Message> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    match asked {
        Some(port) => bind(port).context(|| message!("port-taken", port)),
        None => Ok(bind(preferred).or_else(|_| bind(0))?),
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_holds_the_lock_after_its_launcher_has_gone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(NODE_LOCK);
        let lock = lock_for_node(&path).unwrap();
        let mut node = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        drop(lock);
        let next = File::open(&path).unwrap();
        assert!(matches!(next.try_lock(), Err(TryLockError::WouldBlock)));
        node.wait().unwrap();
        next.lock().unwrap();
    }
}
