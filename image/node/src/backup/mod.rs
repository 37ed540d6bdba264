//! Backups.

use crate::console::LastBackup;

const LAST: &str = "/var/lib/node/last-backup.json";

pub(crate) fn last() -> Option<LastBackup> {
    serde_json::from_slice(&std::fs::read(LAST).ok()?).ok()
}
