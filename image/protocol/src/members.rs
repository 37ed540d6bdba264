//! A cluster of several nodes: tickets, what a worker and its control plane tell each other, and
//! what an administrator sees of them.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wording::{Context, Message, ensure, message};

use crate::Status;

const TICKET_START: &str = "bilet1.";
/// Each has a /24 of the pods' /16. The control plane has the first, and the inner addresses the last.
pub const MOST_WORKERS: u8 = 253;

/// What lets one machine become a worker. It holds a secret, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The worker's name in the cluster.
    pub name: String,
    /// Its addresses follow from this.
    pub number: u8,
    /// The control plane's address or host name.
    pub host: String,
    /// Of the cluster's certificate authority.
    pub fingerprint: String,
    /// The pods' and the Services'.
    pub networks: String,
    pub secret: String,
}

/// A worker's name goes into its certificate, so it must be none that the control plane answers to.
pub fn check_name(name: &str) -> Result<(), Message> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label = name.len() <= 40
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.chars().all(is_plain);
    ensure!(
        is_label,
        "member-bad-name",
        name = format!("{name:.50}").replace(char::is_control, " ")
    );
    ensure!(
        ![crate::api::SERVER_NAME, "localhost", "kubernetes"].contains(&name),
        "member-reserved-name",
        name
    );
    Ok(())
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::json!(self).to_string();
        write!(f, "{TICKET_START}{}", BASE64_URL_SAFE_NO_PAD.encode(json))
    }
}

impl FromStr for Ticket {
    type Err = Message;

    /// Mail and terminals break long lines, so white space does not count.
    fn from_str(text: &str) -> Result<Self, Message> {
        let text = String::from_iter(text.split_whitespace());
        let encoded = text
            .strip_prefix(TICKET_START)
            .context(|| message!("ticket-not-one"))?;
        let json = BASE64_URL_SAFE_NO_PAD.decode(encoded).unwrap_or_default();
        let is_sound = |ticket: &Self| {
            check_name(&ticket.name).is_ok() && (1..=MOST_WORKERS).contains(&ticket.number)
        };
        serde_json::from_slice(&json)
            .ok()
            .filter(is_sound)
            .context(|| message!("ticket-damaged"))
    }
}

/// The body of `POST /v1/tickets`.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    pub name: String,
    /// Where workers find the control plane; by default at its own address.
    pub host: Option<String>,
    /// How long the ticket holds.
    pub minutes: u16,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Invited {
    pub ticket: String,
    pub expires: Timestamp,
    pub host: String,
    /// Whether DHCP gave that address, and so may take it away.
    pub is_leased: bool,
}

/// The body of `POST /v1/join`, by which an administrator gives a node its ticket.
#[derive(Serialize, Deserialize)]
pub struct Joining {
    pub ticket: Ticket,
    /// Whether its volumes may be erased.
    pub replace: bool,
}

/// The body of `POST /v1/enrolment`, by which a node spends its ticket.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Enrolment {
    pub name: String,
    pub secret: String,
    /// As PEM.
    pub public_key: String,
    /// Of the node's own authority, by which its API is known.
    pub fingerprint: String,
}

/// The answer, each part as PEM.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub certificate: String,
    /// The cluster's.
    pub authority: String,
    /// The authority of the cluster's administrator, for a node that has no owner.
    pub administrator: String,
}

/// Where a node of the cluster is on the outside network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub number: u8,
    pub address: Ipv4Addr,
}

/// The body of `POST /v1/heartbeat`. The answer is held back for some seconds unless it has news.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heartbeat {
    pub status: Status,
    /// Its kubelet has not started in this boot.
    pub is_booting: bool,
    /// As it last heard of them.
    pub peers: Vec<Peer>,
}

#[derive(Serialize, Deserialize)]
#[serde(
    tag = "standing",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Standing {
    Member {
        peers: Vec<Peer>,
        /// The site's settings.
        site: serde_json::Value,
        /// Whether Kubernetes takes it for ready.
        is_ready: bool,
    },
    Excluded,
}

/// The answer to `GET /v1/members`.
#[derive(Default, Serialize, Deserialize)]
pub struct Members {
    pub workers: BTreeMap<String, Worker>,
    /// The last upgrade of them all.
    pub rollout: Option<Rollout>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub enum Worker {
    /// Its ticket is not spent yet.
    Invited { expires: Timestamp },
    /// It has not been heard of lately. The status is its last, if any came in this boot.
    Silent {
        address: Option<Ipv4Addr>,
        status: Option<Box<Status>>,
    },
    Present {
        address: Option<Ipv4Addr>,
        status: Box<Status>,
    },
}

impl Worker {
    pub fn has_joined(&self) -> bool {
        !matches!(self, Self::Invited { .. })
    }
}

/// How fast an upgrade of all nodes goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pace {
    /// How many workers at a time, after the first; by default a tenth of them.
    pub at_once: Option<std::num::NonZeroU8>,
    /// How long a worker's pods may hold it up.
    pub patience_minutes: u16,
}

/// An upgrade of all nodes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub target: crate::System,
    pub pace: Pace,
    /// The control plane, and then the workers in their order.
    pub nodes: Vec<(String, Stage)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "camelCase")]
pub enum Stage {
    Waiting,
    /// `held` are the pods that may not stop yet.
    Draining {
        since: Timestamp,
        held: Vec<String>,
    },
    /// `boot` is the one that the upgrade ends.
    Sending {
        boot: String,
    },
    Booting {
        boot: String,
        since: Timestamp,
    },
    Done,
    Failed {
        cause: Message,
    },
}

impl Rollout {
    /// The first node that has failed, with the cause.
    pub fn failure(&self) -> Option<Message> {
        self.nodes.iter().find_map(|(name, stage)| match stage {
            Stage::Failed { cause } => Some(message!(
                "rollout-stopped",
                name,
                cause,
                version = self.target.version
            )),
            _ => None,
        })
    }

    /// The places in `nodes` of those whose turn it is. The control plane goes alone, and so does the
    /// first worker. After a failure nobody begins.
    pub fn active(&self) -> Vec<usize> {
        let having = |is_so: fn(&Stage) -> bool| {
            (0..self.nodes.len()).filter(move |at| is_so(&self.nodes[*at].1))
        };
        let mut active = Vec::from_iter(having(|stage| {
            !matches!(stage, Stage::Waiting | Stage::Done | Stage::Failed { .. })
        }));
        let room = match having(|stage| *stage == Stage::Done).count() {
            _ if self.failure().is_some() => 0,
            0 | 1 => 1,
            _ => self
                .pace
                .at_once
                .map_or((self.nodes.len() - 1).div_ceil(10), |number| {
                    number.get().into()
                }),
        };
        let free = room.saturating_sub(active.len());
        active.extend(having(|stage| *stage == Stage::Waiting).take(free));
        active
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_outlives_broken_lines_and_a_cut_one_is_refused() {
        let ticket = |name: &str, number| Ticket {
            name: name.into(),
            number,
            host: "h".into(),
            fingerprint: "f".into(),
            networks: "n".into(),
            secret: "s".into(),
        };
        let text = ticket("sklad-2", 1).to_string();
        let wrapped = format!(" {}\r\n  {}\r\n", &text[..30], &text[30..]);
        assert!(wrapped.parse() == Ok(ticket("sklad-2", 1)));
        let refusal = |text: &str| text.parse::<Ticket>().err().unwrap();
        assert_eq!(refusal("ticket.txt"), message!("ticket-not-one"));
        for text in [
            text[..text.len() - 4].to_owned(),
            ticket("a --flag", 1).to_string(),
            ticket("node", 1).to_string(),
            ticket("a", 0).to_string(),
            ticket("a", 254).to_string(),
        ] {
            assert_eq!(refusal(&text), message!("ticket-damaged"));
        }
    }

    #[test]
    fn two_nodes_go_alone_then_a_tenth_and_after_a_failure_nobody_begins() {
        let mut rollout = Rollout {
            target: Default::default(),
            pace: Pace {
                at_once: None,
                patience_minutes: 0,
            },
            nodes: Vec::from_iter((0..100).map(|number| (number.to_string(), Stage::Waiting))),
        };
        for (done, active) in [(0, 0..1), (1, 1..2), (2, 2..12), (95, 95..100), (100, 0..0)] {
            let mut later = rollout.clone();
            later.nodes[..done]
                .iter_mut()
                .for_each(|node| node.1 = Stage::Done);
            assert_eq!(later.active(), Vec::from_iter(active));
        }
        rollout.nodes[1].1 = Stage::Failed {
            cause: Message::verbatim(""),
        };
        rollout.nodes[2].1 = Stage::Sending {
            boot: String::new(),
        };
        assert_eq!(rollout.active(), [2]);
    }
}
