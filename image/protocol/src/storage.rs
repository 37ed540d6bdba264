//! Storage outside the machine, as the node's API speaks of it.

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::backup::{Header, Recipient};

/// How a storage is spoken to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "protocol", rename_all = "lowercase")]
pub enum Protocol {
    /// The address is the server's, followed by the bucket and any folder.
    S3 { region: String },
    /// The address is a folder's.
    WebDav,
}

/// How many days, weeks and months keep their last copy. Only those that have a copy count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    pub days: u16,
    pub weeks: u16,
    pub months: u16,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            days: 7,
            weeks: 4,
            months: 6,
        }
    }
}

/// All about a storage that is no secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    #[serde(flatten)]
    pub protocol: Protocol,
    pub address: String,
    pub retention: Retention,
}

/// For S3, the identifier of an access key and its secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub user: String,
    pub password: String,
}

/// The body of `PUT /v1/storage`.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewStorage {
    pub storage: Storage,
    pub login: Login,
    /// When the node's daily backup is due, in the site's time zone.
    pub at: Time,
    /// For the node's backups. It never leaves the node.
    pub backups: Recipient,
    /// For the files that pods send, such as dumps.
    pub files: Recipient,
}

impl NewStorage {
    /// A backup is due on each day that has had none, and a day begins at `at`.
    pub fn is_due(&self, last: Timestamp, now: Timestamp, zone: &TimeZone) -> bool {
        let start = self.at.duration_since(Time::midnight());
        let day = |time| zone.to_datetime(time).saturating_sub(start).date();
        day(last) != day(now)
    }
}

/// A copy that was sent to its end, and read back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteCopy {
    /// Its series, a slash, and its own name.
    pub name: String,
    /// What it takes in the storage.
    pub size: u64,
    /// The name of the file that it holds; none for a node's backup.
    pub file: Option<String>,
    /// None if its description in the storage is damaged.
    pub header: Option<Header>,
}

/// The answer to `GET /v1/storage/terms`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub storage: Storage,
    pub at: Time,
}

/// The answer to `GET /v1/storage`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub storage: Storage,
    pub at: Time,
    /// Those of every node, in the order of their names.
    pub copies: Vec<RemoteCopy>,
}

/// Whether a backup's name is that of one in the storage, and not on the second disk.
pub fn is_remote(name: &str) -> bool {
    name.contains('/')
}
