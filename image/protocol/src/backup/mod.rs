//! A node's backups: their format, and what its API says of them.
//!
//! `seal` is the file's outside and `records` its inside.

pub mod records;
mod seal;

use std::io::Read;
use std::num::{NonZeroU16, NonZeroU32};

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use wording::Message;

pub use records::Summary;
pub use seal::{Header, Key, chacha};

/// All that a node is told in order to write backups that only its administrator can read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipient {
    /// The fingerprint of the administrator's certificate authority.
    pub administrator: String,
    salt: String,
    pub key: Key,
}

impl Recipient {
    /// A new one. It opens no backup that was made under another.
    pub fn new(administrator: &crate::pki::Authority) -> Self {
        let salt = uuid::Uuid::new_v4().to_string();
        Self {
            administrator: administrator.fingerprint(),
            key: Key::derive(administrator, &salt),
            salt,
        }
    }

    /// One that a worker may be given: it opens that worker's backups, and no other node's.
    pub fn for_worker(&self, name: &str) -> Self {
        Self {
            administrator: self.administrator.clone(),
            salt: format!("{}/{name}", self.salt),
            key: self.key.narrowed(name),
        }
    }
}

/// Reads the rest of a backup whose header has been read, and fails unless all of it is whole.
pub fn verify(header: &Header, key: &Key, rest: impl Read) -> Result<Summary, Message> {
    records::read(header.open(key, rest), |_| Ok(()))
}

/// When to back up, and how many to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The period.
    pub every_minutes: NonZeroU32,
    /// Any one of the moments at which a backup is due.
    pub from: Timestamp,
    /// If set, periods are counted by the site's clock instead, from this time on the day of `from`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// How many of this cluster's backups stay on the disk.
    pub keep: NonZeroU16,
}

impl Plan {
    /// A backup is due in each period that has had none, so one that was missed while the node
    /// was off is made up for, and a clock that jumps back does not stop them.
    pub fn is_due(&self, last: Option<Timestamp>, now: Timestamp, zone: &TimeZone) -> bool {
        let length = i64::from(self.every_minutes.get()) * 60;
        let since_start = |time: Timestamp| match self.at {
            Some(at) => {
                let start = zone.to_datetime(self.from).date().to_datetime(at);
                zone.to_datetime(time).duration_since(start).as_secs()
            }
            None => time.as_second() - self.from.as_second(),
        };
        let period = |time| since_start(time).div_euclid(length);
        last.is_none_or(|last| period(last) != period(now))
    }
}

/// A disk that is not the node's own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    /// The kernel's name for it.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// Whether it was formatted for backups.
    pub for_backups: bool,
    /// Whether its start is all zero.
    pub blank: bool,
}

/// A backup on the second disk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    /// Its file's name.
    pub name: String,
    /// Its file's size.
    pub size: u64,
    /// None if that is damaged.
    pub header: Option<Header>,
}

/// The schedule, the disks and the backups on them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overview {
    /// None if backups are not scheduled.
    pub plan: Option<Plan>,
    /// The disks that could hold backups.
    pub disks: Vec<Disk>,
    /// Oldest first.
    pub backups: Vec<Stored>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_gets_a_key_of_its_own_which_the_administrator_can_work_out() {
        let administrator = crate::pki::Authority::parse(
            &crate::pki::Authority::generate_administrators().unwrap(),
        )
        .unwrap();
        let own = Recipient::new(&administrator);
        let keys = [own.for_worker("a"), own.for_worker("b"), own].map(|recipient| {
            let header = Header::new(String::new(), String::new(), 0, &recipient);
            assert_eq!(header.key(&administrator).unwrap().0, recipient.key.0);
            recipient.key.0
        });
        assert_eq!(std::collections::BTreeSet::from(keys).len(), 3);
    }

    #[test]
    fn one_backup_is_due_in_each_period_whatever_the_clock_does() {
        let at = |text: &str| format!("2030-01-{text}:00Z").parse().unwrap();
        let plan = Plan {
            every_minutes: NonZeroU32::new(24 * 60).unwrap(),
            from: at("20T03:00"),
            at: None,
            keep: NonZeroU16::MIN,
        };
        assert!(plan.is_due(None, at("10T12:00"), &TimeZone::UTC));
        for (now, due) in [
            ("10T23:00", false),
            ("11T02:59", false),
            ("11T03:00", true),
            ("25T12:00", true),
            ("01T12:00", true),
        ] {
            let is_due = plan.is_due(Some(at("10T12:00")), at(now), &TimeZone::UTC);
            assert_eq!(is_due, due, "{now}");
        }
    }
}
