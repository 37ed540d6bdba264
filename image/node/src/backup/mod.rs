//! Backups: the cluster's state, its keys and its volumes, as they were at one moment.
//!
//! `seal` is the file's outside and `records` its inside. `take` writes one while the node runs,
//! `restore` reads one back, and `schedule` keeps some on a second disk.

mod records;
pub(crate) mod restore;
pub(crate) mod schedule;
mod seal;
pub(crate) mod take;
#[cfg(test)]
mod tests;

use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

pub use records::Summary;
pub use schedule::{Disk, Overview, Plan, Stored};
pub use seal::{Header, Key};

use crate::console::LastBackup;
use crate::control::{Control, Order};

/// The folders under `/var` that a backup holds.
const FOLDERS: [&str; 3] = ["cache/kubepkg", "lib/local-path", "lib/etcd"];
/// The node's name and keys. The rest of its folder belongs to the machine.
const KEYS: [&str; 3] = [
    "lib/node/state.json",
    "lib/node/cluster-ca.pem",
    "lib/node/proxy-ca.pem",
];
/// A backup without one leaves the node's own in place.
const SCHEDULE: &str = "lib/node/backup-schedule.json";
const LAST: &str = "lib/node/last-backup.json";

fn contents() -> impl Iterator<Item = &'static str> {
    FOLDERS.into_iter().chain(KEYS).chain([SCHEDULE])
}

/// All that a node is told in order to write backups that only its administrator can read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lock {
    /// The fingerprint of the administrator's certificate authority.
    administrator: String,
    salt: String,
    key: Key,
}

impl Lock {
    /// A new one. It opens no backup that was made under another.
    pub fn new(administrator: &crate::pki::Authority) -> Self {
        let salt = uuid::Uuid::new_v4().to_string();
        Self {
            administrator: administrator.fingerprint(),
            key: Key::derive(administrator, &salt),
            salt,
        }
    }
}

/// Reads the rest of a backup whose header has been read, and fails unless all of it is whole.
pub fn verify(header: &Header, key: &Key, rest: impl Read) -> anyhow::Result<Summary> {
    records::read(header.open(key, rest), |_| Ok(()))
}

pub(crate) fn last(var: &Path) -> Option<LastBackup> {
    serde_json::from_slice(&std::fs::read(var.join(LAST)).ok()?).ok()
}

pub(crate) fn note_good(var: &Path, backup: &LastBackup) -> io::Result<()> {
    userfiles::write_atomic(var.join(LAST), serde_json::to_vec(backup)?)
}

/// Backs up the node that this process runs on.
pub(crate) fn of_this_node(lock: &Lock, out: impl io::Write) -> anyhow::Result<Summary> {
    let pause = || {
        let mut init = Control::connect()?;
        init.ask::<()>(Order::Pause)?;
        Ok(move || init.ask::<()>(Order::Resume))
    };
    let summary = take::take(Path::new("/var"), lock, out, pause).context("the backup failed")?;
    println!("backed up: {}", serde_json::to_string(&summary)?);
    Ok(summary)
}
