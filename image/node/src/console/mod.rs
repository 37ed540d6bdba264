//! What the node says on its console, for a person and for the launcher alike. It is in English
//! because the kernel's screen font has no Cyrillic.

mod page;
mod status;
mod writer;

use std::fmt;
use std::io::Write;

pub use status::{LastBackup, ServiceStatus, Space, Status};
pub(crate) use writer::Console;

/// One line of the console.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The init has started, in this distro.
    Booting(String),
    /// The node has this address on the outside network.
    Address(String),
    /// The fingerprint of the cluster's certificate authority.
    Authority(String),
    /// The fingerprint of the authority whose clients administer the node.
    Administrator(String),
    /// The system's version, and how its two slots stand.
    Version(String),
    /// The clock was set from a time server.
    Clock(String),
    /// This service was started.
    Started(String),
    /// The API server answers, and shows no readiness from an earlier boot.
    ApiReady,
    /// The kubelet can run pods.
    NodeReady,
    /// The price list has no address that could be followed.
    OfflineOnly,
    /// A package changed its state.
    Package {
        /// Its name.
        name: String,
        /// What it waits for, unless it is ready.
        waiting: Option<String>,
    },
    /// This package is no longer ordered.
    Removed(String),
    /// The node is ready and has bought everything.
    Ready,
    /// Something is wrong, and the node goes on.
    Warning(String),
    /// The node cannot go on.
    Failed(String),
    /// A clean shutdown has begun.
    Stopping,
    /// Everything is stopped and written out.
    Stopped,
    /// The same, and the next boot follows.
    Rebooting,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Booting(distro) => format!("booting: {distro}"),
            Self::Address(address) => format!("address: {address}"),
            Self::Authority(fingerprint) => format!("CA fingerprint: {fingerprint}"),
            Self::Administrator(fingerprint) => format!("administrator: {fingerprint}"),
            Self::Version(text) => format!("version: {text}"),
            Self::Clock(text) => format!("clock: {text}"),
            Self::Started(service) => format!("started: {service}"),
            Self::ApiReady => "the API server is ready".to_owned(),
            Self::NodeReady => "the node is ready".to_owned(),
            Self::OfflineOnly => "the price list has no address, so it gets no updates".to_owned(),
            Self::Package { name, waiting } => match waiting {
                Some(cause) => format!("waiting: {name}: {cause}"),
                None => format!("bought: {name}"),
            },
            Self::Removed(name) => format!("removed: {name}"),
            Self::Ready => "everything is ready".to_owned(),
            Self::Warning(text) => format!("warning: {text}"),
            Self::Failed(text) => format!("failed: {text}"),
            Self::Stopping => "shutting down".to_owned(),
            Self::Stopped => "stopped cleanly".to_owned(),
            Self::Rebooting => "rebooting".to_owned(),
        };
        // Part of the text comes from the cluster, and must not start a line of its own.
        f.write_str(&text.replace(char::is_control, " "))
    }
}

const MARK: &str = "[node ";

impl Event {
    /// The event on a line of the console, which firmware and the kernel also write to.
    pub fn on_line(line: &str) -> Option<Self> {
        let (_, stamped) = line.split_once(MARK)?;
        Self::parse(stamped.split_once("] ")?.1.trim_end())
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        use Event::*;
        let Some((kind, rest)) = text.split_once(": ") else {
            let plain = [
                ApiReady,
                NodeReady,
                OfflineOnly,
                Ready,
                Stopping,
                Stopped,
                Rebooting,
            ];
            return plain.into_iter().find(|event| event.to_string() == text);
        };
        let package = |name: &str, waiting: Option<&str>| Package {
            name: name.to_owned(),
            waiting: waiting.map(str::to_owned),
        };
        Some(match kind {
            "booting" => Booting(rest.to_owned()),
            "address" => Address(rest.to_owned()),
            "CA fingerprint" => Authority(rest.to_owned()),
            "administrator" => Administrator(rest.to_owned()),
            "version" => Version(rest.to_owned()),
            "clock" => Clock(rest.to_owned()),
            "started" => Started(rest.to_owned()),
            "bought" => package(rest, None),
            "waiting" => (rest.split_once(": ")).map(|(name, cause)| package(name, Some(cause)))?,
            "removed" => Removed(rest.to_owned()),
            "warning" => Warning(rest.to_owned()),
            "failed" => Failed(rest.to_owned()),
            _ => return None,
        })
    }

    /// Hands the event to the init, from one of its own services.
    pub(crate) fn report(&self) {
        let _ = writeln!(std::io::stdout(), "{self}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_is_read_back_from_a_noisy_line() {
        let package = |waiting: Option<&str>| Event::Package {
            name: "coredns".to_owned(),
            waiting: waiting.map(str::to_owned),
        };
        for event in [
            Event::Booting("assnetes".to_owned()),
            Event::Address("10.0.2.15/24".to_owned()),
            Event::Authority("sha256:00".to_owned()),
            Event::Administrator("sha256:01".to_owned()),
            Event::Version("1.0.0 in slot a".to_owned()),
            Event::Clock("2026-01-01T00:00:00Z from a, +1 s".to_owned()),
            Event::Started("etcd".to_owned()),
            Event::ApiReady,
            Event::NodeReady,
            Event::OfflineOnly,
            package(None),
            package(Some("Deployment: 0 of 1 [node 1.0] everything is ready")),
            Event::Ready,
            Event::Warning("a: b".to_owned()),
            Event::Failed("c".to_owned()),
            Event::Stopping,
            Event::Stopped,
            Event::Rebooting,
            Event::Removed("coredns".to_owned()),
        ] {
            let line = format!("\x1b[2J{MARK}  12.5] {event}\r");
            assert_eq!(Event::on_line(&line), Some(event));
        }
        assert_eq!(Event::on_line("[    1.0] everything is ready"), None);
    }

    #[test]
    fn a_message_cannot_forge_a_line() {
        let event = Event::Warning("x\n[node 1.0] CA fingerprint: sha256:00".to_owned());
        assert_eq!(event.to_string().lines().count(), 1);
    }
}
