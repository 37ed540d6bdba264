//! How a node stands.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wording::Message;

/// What the screen shows, and what the node's API answers to `GET /v1/status`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The distro's name.
    pub distro: String,
    /// What it runs.
    pub system: System,
    /// For a worker, the address or the host name of its control plane.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control_plane: Option<String>,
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
    /// What makes its giver the administrator, until the node has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_code: Option<String>,
    /// Whether the kubelet has become ready in this boot.
    pub node_ready: bool,
    /// Whether everything has been bought in this boot.
    pub ready: bool,
    /// Whether this boot must become healthy, or else fall back to the other slot.
    pub on_probation: bool,
    /// Whether a shutdown has begun.
    pub stopping: bool,

    /// The services that have been started.
    pub services: BTreeMap<String, ServiceStatus>,

    /// The namespace and name of each pod that was ready before this boot, and is not yet again.
    pub starting_pods: Vec<(String, String)>,
    /// The state partition.
    pub space: Option<Space>,
    /// The last backup that is known to be whole.
    pub last_backup: Option<LastBackup>,
    /// All that it says in words.
    #[serde(flatten, serialize_with = "send", deserialize_with = "receive")]
    pub notes: Notes<Message>,
}

/// One baked system.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct System {
    pub version: String,
    /// Tells two bakes of one version apart.
    pub time: Timestamp,
}

/// The parts of a status that are words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes<T> {
    /// Why the node cannot go on.
    pub failure: Option<T>,
    /// Each package, with what it waits for unless it is ready.
    pub packages: BTreeMap<String, Option<T>>,
    /// Further things worth knowing, such as the version, by their names.
    pub facts: BTreeMap<String, T>,
    /// What is wrong now, by topic.
    pub troubles: BTreeMap<String, T>,
    /// The cluster's alerts, by their names.
    pub alerts: BTreeMap<String, T>,
    /// The last few passing warnings, oldest first.
    pub warnings: Vec<(Timestamp, T)>,
}

impl<T> Default for Notes<T> {
    fn default() -> Self {
        Self {
            failure: None,
            packages: BTreeMap::new(),
            facts: BTreeMap::new(),
            troubles: BTreeMap::new(),
            alerts: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }
}

impl<T> Notes<T> {
    pub fn map<U>(&self, change: impl Fn(&T) -> U + Copy) -> Notes<U> {
        let named = |(name, note): (&String, &T)| (name.clone(), change(note));
        let package =
            |(name, cause): (&String, &Option<T>)| (name.clone(), cause.as_ref().map(change));
        Notes {
            failure: self.failure.as_ref().map(change),
            packages: self.packages.iter().map(package).collect(),
            facts: self.facts.iter().map(named).collect(),
            troubles: self.troubles.iter().map(named).collect(),
            alerts: self.alerts.iter().map(named).collect(),
            warnings: self
                .warnings
                .iter()
                .map(|(time, note)| (*time, change(note)))
                .collect(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct SentNotes {
    #[serde(flatten)]
    english: Notes<String>,
    messages: Option<Notes<Message>>,
}

fn send<S: Serializer>(notes: &Notes<Message>, out: S) -> Result<S::Ok, S::Error> {
    let (english, messages) = (notes.map(Message::to_string), Some(notes.clone()));
    SentNotes { english, messages }.serialize(out)
}

fn receive<'de, D: Deserializer<'de>>(input: D) -> Result<Notes<Message>, D::Error> {
    let SentNotes { english, messages } = SentNotes::deserialize(input)?;
    Ok(messages.unwrap_or_else(|| english.map(|text| Message::quote(text))))
}

/// One of the node's services.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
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
    /// Its name on the second disk or in the storage; none for one that the administrator fetched.
    pub file: Option<String>,
}

impl LastBackup {
    /// Whether it went to the storage outside the machine.
    pub fn is_in_storage(&self) -> bool {
        self.file.as_deref().is_some_and(crate::storage::is_remote)
    }
}

impl Status {
    /// Whether it has bought everything, and all its services and packages are up now.
    pub fn is_healthy(&self) -> bool {
        self.ready
            && !self.stopping
            && self.services.values().all(|service| service.running)
            && self.notes.packages.values().all(Option::is_none)
    }

    /// Whether it is healthy, and neither it nor the cluster asks for attention.
    pub fn all_is_well(&self) -> bool {
        self.is_healthy() && self.notes.troubles.is_empty() && self.notes.alerts.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use wording::{Language, message};

    use super::*;

    #[test]
    fn a_status_has_its_words_in_english_and_is_read_with_or_without_their_messages() {
        let mut status = Status {
            uptime: 5,
            ..Status::default()
        };
        status
            .notes
            .troubles
            .insert("backup".into(), message!("backup-not-one"));
        status.notes.packages.insert("coredns".into(), None);
        let mut sent = serde_json::json!(status);
        assert_eq!(sent["troubles"]["backup"], "this is not a backup of a node");
        assert_eq!(Status::deserialize(&sent).unwrap(), status);
        sent.as_object_mut().unwrap().remove("messages");
        let notes = Status::deserialize(&sent).unwrap().notes;
        assert_eq!(
            notes.troubles["backup"].render(Language::Russian),
            "«this is not a backup of a node»"
        );
        assert_eq!(notes.packages, status.notes.packages);
    }
}
