//! Backups: the cluster's state, its keys and its volumes, as they were at one moment.
//!
//! `take` writes one while the node runs, and `restore` reads one back. [`protocol::backup`] has
//! their format.

pub mod restore;
mod take;
#[cfg(test)]
pub mod tests;

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use protocol::backup::records::Raw;
use protocol::backup::{Recipient, Summary};
use wording::{Context, Message, message};

use crate::control::{Command, Control};

/// The folders under `/var` that a backup holds.
const FOLDERS: [&str; 4] = [
    "cache/kubepkg",
    "lib/local-path",
    "lib/etcd",
    crate::layout::MEMBERSHIP,
];
/// The node's name and keys. The rest of its folder belongs to the machine.
const KEYS: [&str; 3] = [
    "lib/node/state.json",
    "lib/node/cluster-ca.pem",
    "lib/node/proxy-ca.pem",
];
/// A backup without one leaves the node's own in place.
pub const SCHEDULE: &str = "lib/node/backup-schedule.json";
/// The node's own stays in place, since the password may have changed after the backup.
pub const STORAGE: &str = "lib/node/storage.json";

fn contents() -> impl Iterator<Item = &'static str> {
    FOLDERS.into_iter().chain(KEYS).chain([SCHEDULE, STORAGE])
}

fn path_of(raw: &Raw) -> PathBuf {
    OsString::from_vec(raw.bytes()).into()
}

/// Backs up the node that this process runs on.
pub fn of_this_node(recipient: &Recipient, out: impl io::Write) -> Result<Summary, Message> {
    let pause = || {
        let mut init = Control::connect()?;
        init.ask::<()>(Command::Pause)?;
        Ok(move || init.ask::<()>(Command::Resume))
    };
    let summary = take::take(Path::new("/var"), recipient, out, pause)
        .context(|| message!("backup-failed"))?;
    println!("backed up: {}", serde_json::json!(summary));
    Ok(summary)
}
