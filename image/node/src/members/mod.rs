//! A control plane's workers. It runs in the node's API, so tickets and the network between nodes
//! need no Kubernetes.

pub mod drain;
mod objects;
pub mod presence;
pub mod rollout;
pub mod tickets;

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use protocol::api::NODE_PORT;
use protocol::members::Rollout;
use protocol::{Caller, Client, Pinned};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, message};

use crate::state::State;

pub const ROSTER: &str = "/var/lib/membership/members.json";
const FORMAT: u32 = 1;

/// `members.json`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    format: u32,
    pub members: BTreeMap<String, Member>,
    pub rollout: Option<Rollout>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    number: u8,
    /// The digest of its last ticket's secret.
    secret: String,
    /// When that ticket ends, unless it is spent.
    expires: Timestamp,
    /// Nothing until the ticket is spent.
    machine: Option<Machine>,
    /// Its certificate never lapses, so its name stays taken.
    is_excluded: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The digest of its public key.
    key: String,
    /// Of its own authority.
    pub fingerprint: String,
    /// Where it last called from.
    address: Option<Ipv4Addr>,
}

impl Default for Roster {
    fn default() -> Self {
        Self {
            format: FORMAT,
            members: BTreeMap::new(),
            rollout: None,
        }
    }
}

impl Roster {
    pub fn read() -> Result<Self, Message> {
        let text = match fs_err::read(ROSTER) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text?,
        };
        let roster = serde_json::from_slice::<Self>(&text)
            .ok()
            .filter(|roster| roster.format == FORMAT);
        roster.context(|| message!("membership-damaged", path = ROSTER))
    }

    /// Stores what `change` makes of it, unless that fails.
    fn change<T>(change: impl FnOnce(&mut Self) -> Result<T, Message>) -> Result<T, Message> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let old = Self::read()?;
        let mut new = old.clone();
        let answer = change(&mut new)?;
        if new != old {
            userfiles::write_private(ROSTER, serde_json::json!(new).to_string())?;
        }
        Ok(answer)
    }

    /// Those that have joined, and are not excluded, each with its number.
    pub fn workers(&self) -> impl Iterator<Item = (&String, u8, &Machine)> {
        let present = self
            .members
            .iter()
            .filter(|(_, member)| !member.is_excluded);
        present.filter_map(|(name, member)| Some((name, member.number, member.machine.as_ref()?)))
    }

    pub fn machine(&self, name: &str) -> Result<&Machine, Message> {
        self.member(name)?
            .machine
            .as_ref()
            .context(|| message!("member-silent", name))
    }

    /// The name under which the machine with this authority is a worker, or has been one.
    pub fn name_of(&self, fingerprint: &str) -> Option<&String> {
        let is_it = |member: &Member| {
            member
                .machine
                .as_ref()
                .is_some_and(|machine| machine.fingerprint == fingerprint)
        };
        self.members
            .iter()
            .find_map(|(name, member)| is_it(member).then_some(name))
    }

    /// One that is invited or has joined.
    fn member(&self, name: &str) -> Result<&Member, Message> {
        let found = self.members.get(name).filter(|member| !member.is_excluded);
        found.context(|| message!("member-absent", name))
    }
}

pub fn has_workers() -> bool {
    Roster::read().is_ok_and(|roster| roster.workers().next().is_some())
}

/// For a worker's own API, which takes the cluster's authority for an administrator's.
pub fn client(name: &str) -> Result<Client, Message> {
    let roster = Roster::read()?;
    let machine = roster.machine(name)?;
    let address = machine
        .address
        .context(|| message!("member-silent", name))?;
    let identity = State::current()?.cluster_ca.administrator()?;
    let pinned = Pinned::new(vec![machine.fingerprint.clone()]);
    Client::new(
        &format!("{address}:{NODE_PORT}"),
        pinned,
        Caller::Certificate(&identity),
    )
}
