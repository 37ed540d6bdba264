//! How the node stands: all its events so far, folded into one value.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Event;

const WARNINGS_KEPT: usize = 5;

/// What the screen shows, and what the node's API answers to `GET /v1/status`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The distro's name.
    pub distro: String,
    /// Differs from boot to boot.
    pub boot: String,
    /// The node's clock.
    pub time: Timestamp,
    /// Seconds since power-on.
    pub uptime: u64,
    /// Each network card's address.
    pub addresses: BTreeMap<String, String>,
    /// The fingerprint of the cluster's certificate authority.
    pub fingerprint: String,
    /// Whether the kubelet has become ready in this boot.
    pub node_ready: bool,
    /// Whether everything has been bought in this boot.
    pub ready: bool,
    /// Whether this boot must become healthy, or else fall back to the other slot.
    pub on_probation: bool,
    /// Whether a shutdown has begun.
    pub stopping: bool,
    /// Why the node cannot go on.
    pub failure: Option<String>,
    /// The services that have been started.
    pub services: BTreeMap<String, ServiceStatus>,
    /// Each package, with what it waits for unless it is ready.
    pub packages: BTreeMap<String, Option<String>>,
    /// The namespace and name of each pod that was ready before this boot, and is not yet again.
    pub starting_pods: Vec<(String, String)>,
    /// The state partition.
    pub space: Option<Space>,
    /// The last backup that is known to be whole.
    pub last_backup: Option<LastBackup>,
    /// Further things worth knowing, such as the version, by their names.
    pub facts: BTreeMap<String, String>,
    /// What is wrong now, by topic.
    pub troubles: BTreeMap<String, String>,
    /// The last few passing warnings, oldest first.
    pub warnings: Vec<(Timestamp, String)>,
}

/// One of the node's services.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ServiceStatus {
    /// Whether its process is there.
    pub running: bool,
    /// How often it has ended in this boot.
    pub restarts: u32,
}

/// The size of a file system, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Space {
    /// What is left.
    pub free: u64,
    /// All of it.
    pub total: u64,
}

/// When a backup was taken, and where it went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastBackup {
    /// When it began.
    pub time: Timestamp,
    /// Its file on the second disk; none for one that the administrator fetched.
    pub file: Option<String>,
}

impl Space {
    pub(crate) fn of(path: impl AsRef<std::path::Path>) -> std::io::Result<Self> {
        let found = rustix::fs::statvfs(path.as_ref())?;
        Ok(Self {
            free: found.f_bavail * found.f_frsize,
            total: found.f_blocks * found.f_frsize,
        })
    }

    /// Under a tenth, but always well before the kubelet evicts pods.
    pub(crate) fn is_low(self) -> bool {
        self.free < (self.total / 10).clamp(512 << 20, 8 << 30)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [free, total] = [self.free, self.total].map(|bytes| bytes as f64 / f64::from(1 << 30));
        write!(f, "{free:.1} of {total:.1} GiB free")
    }
}

impl Status {
    pub(super) fn note(&mut self, event: &Event) {
        match event {
            Event::Booting(distro) => self.distro.clone_from(distro),
            Event::Address(text) => {
                let (address, card) = text.split_once(" on ").unwrap_or((text, ""));
                self.addresses.insert(card.to_owned(), address.to_owned());
            }
            Event::Authority(fingerprint) => self.fingerprint.clone_from(fingerprint),
            Event::Started(name) => drop(self.services.entry(name.clone()).or_default()),
            Event::NodeReady => self.node_ready = true,
            Event::Package { name, waiting } => {
                self.packages.insert(name.clone(), waiting.clone());
            }
            Event::Removed(name) => drop(self.packages.remove(name)),
            Event::Ready => self.ready = true,
            Event::Warning(text) => {
                self.warnings.retain(|(_, earlier)| earlier != text);
                self.warnings.push((Timestamp::now(), text.clone()));
                (self.warnings).drain(..self.warnings.len().saturating_sub(WARNINGS_KEPT));
            }
            Event::Failed(text) => self.failure = Some(text.clone()),
            Event::Stopping => self.stopping = true,
            _ => {}
        }
    }

    /// Whether it has bought everything, and all its services and packages are up now.
    pub fn is_healthy(&self) -> bool {
        self.ready
            && !self.stopping
            && self.services.values().all(|service| service.running)
            && self.packages.values().all(Option::is_none)
    }
}
