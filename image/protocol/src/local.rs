//! The nodes that launchers are running for this user, so that `1sctl узел` finds them.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A node that a launcher is running.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LocalNode {
    /// Its state folder, for people to read.
    pub state: String,
    /// The loopback port of the node's own API.
    pub port: u16,
    /// The loopback port of Kubernetes' API.
    pub api_port: u16,
    /// The fingerprint from its console.
    pub fingerprint: String,
}

fn folder() -> PathBuf {
    userfiles::folders::data().join("running")
}

impl LocalNode {
    /// All of them, by port.
    pub fn all() -> Vec<Self> {
        let read = |entry: std::fs::DirEntry| {
            let file = File::open(entry.path()).ok()?;
            // One that nobody holds was left by a launcher that was killed.
            let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
            serde_json::from_reader(is_held.then_some(file)?).ok()
        };
        let entries = std::fs::read_dir(folder()).into_iter().flatten().flatten();
        let mut all: Vec<Self> = entries.filter_map(read).collect();
        all.sort_by_key(|node| node.port);
        all
    }

    /// It is listed until the result is dropped.
    pub fn register(&self) -> std::io::Result<tempfile::NamedTempFile> {
        fs_err::create_dir_all(folder())?;
        let mut entry = tempfile::NamedTempFile::with_prefix_in("node-", folder())?;
        entry.write_all(&serde_json::to_vec(self)?)?;
        entry.as_file().lock()?;
        Ok(entry)
    }
}
