//! A node that is a worker of another's cluster: what it keeps of that, and how it becomes one.
//!
//! The key is stored before the ticket is spent, and the control plane answers the same key again.
//! So a power cut at any point of a join loses nothing.

pub mod heartbeat;

use std::io;
use std::path::{Path, PathBuf};

use protocol::api::NODE_PORT;
use protocol::members::{Enrolment, Grant, Joining, Ticket};
use protocol::{Caller, Client, ClientError, Pinned, Status};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, ensure, message};

use crate::cluster_networks::{CONTROL_PLANE, ClusterNetworks};
use crate::console::Console;
use crate::layout::{CACHE, MEMBERSHIP, STATE};
use crate::state::{self, State};
use crate::{backup, services};

const FORMAT: u32 = 1;
const VAR: &str = "/var";
const VOLUMES: &str = "/var/lib/local-path";
/// The key of a join that has been asked for, and is not yet committed.
const NEXT_KEY: &str = "/var/lib/machine/joining.key";

/// `worker.json`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    format: u32,
    pub ticket: Ticket,
    /// As PEM.
    key: String,
    /// Nothing until the control plane has taken the ticket.
    grant: Option<Grant>,
    /// It no longer calls, so a control plane that is restored does not get it back.
    is_excluded: bool,
    /// What the node had before it joined is yet to be erased.
    has_leftovers: bool,
}

fn file(var: &Path) -> PathBuf {
    var.join(MEMBERSHIP).join("worker.json")
}

/// Nothing, unless this node is a worker.
pub fn current() -> Option<Worker> {
    Worker::read(Path::new(VAR)).ok().flatten()
}

pub fn number() -> u8 {
    current().map_or(CONTROL_PLANE, |worker| worker.ticket.number)
}

fn volumes() -> usize {
    std::fs::read_dir(VOLUMES).map_or(0, Iterator::count)
}

impl Worker {
    pub fn read(var: &Path) -> Result<Option<Self>, Message> {
        let text = match fs_err::read(file(var)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let worker = serde_json::from_slice::<Self>(&text)
            .ok()
            .filter(|worker| worker.format == FORMAT);
        worker
            .map(Some)
            .context(|| message!("membership-damaged", path = file(var)))
    }

    fn write(&self) -> io::Result<()> {
        userfiles::write_private(file(Path::new(VAR)), serde_json::to_vec(self)?)
    }

    /// A new ticket for the place that it has already keeps its key and its volumes.
    fn with(ticket: Ticket) -> Result<Self, Message> {
        ticket.networks.parse::<ClusterNetworks>()?;
        let is_same = |old: &Self| {
            (&old.ticket.name, &old.ticket.fingerprint) == (&ticket.name, &ticket.fingerprint)
        };
        if let Some(old) = current().filter(is_same) {
            return Ok(Self {
                ticket,
                grant: None,
                is_excluded: false,
                ..old
            });
        }
        if !Path::new(NEXT_KEY).exists() {
            userfiles::write_private(
                NEXT_KEY,
                protocol::pki::new_key()
                    .map_err(Message::quote)?
                    .serialize_pem(),
            )?;
        }
        Ok(Self {
            format: FORMAT,
            ticket,
            key: fs_err::read_to_string(NEXT_KEY)?,
            grant: None,
            is_excluded: false,
            has_leftovers: true,
        })
    }

    fn client(&self, caller: Caller<'_>) -> Result<Client, Message> {
        let pinned = Pinned::new(vec![self.ticket.fingerprint.clone()]);
        Client::new(&format!("{}:{NODE_PORT}", self.ticket.host), pinned, caller)
    }

    fn explain(&self, error: ClientError) -> Message {
        let host = &self.ticket.host;
        match error {
            ClientError::Refused(cause) => message!("worker-refused", host, cause),
            ClientError::OtherNode | ClientError::NotAdministrator => {
                message!("worker-other-cluster", host)
            }
            other => message!("worker-unreachable", host, cause = other),
        }
    }

    /// Spends the ticket, and stores what it has brought.
    async fn enrol(&mut self) -> Result<(), Message> {
        let enrolment = Enrolment {
            name: self.ticket.name.clone(),
            secret: self.ticket.secret.clone(),
            public_key: rcgen::KeyPair::from_pem(&self.key)
                .map_err(Message::quote)?
                .public_key_pem(),
            fingerprint: State::current()?.cluster_ca.fingerprint(),
        };
        let granted = self.client(Caller::Anyone)?.enrol(&enrolment).await;
        self.grant = Some(granted.map_err(|error| self.explain(error))?);
        Ok(self.write()?)
    }

    fn erase_leftovers(&mut self) -> io::Result<()> {
        for folder in [services::ETCD_DATA, "/var/lib/kubelet", VOLUMES, CACHE] {
            backup::restore::remove(Path::new(folder))?;
        }
        let marks = [state::FOUNDED, state::KEYS_LOST].map(|mark| Path::new(STATE).join(mark));
        let of_backups = [backup::SCHEDULE, backup::STORAGE, state::LAST_BACKUP]
            .map(|name| Path::new(VAR).join(name));
        let others = [NEXT_KEY, crate::site::KEPT, crate::members::ROSTER].map(PathBuf::from);
        for file in marks
            .into_iter()
            .chain(of_backups)
            .chain(others)
            .filter(|file| file.exists())
        {
            fs_err::remove_file(file)?;
        }
        rustix::fs::syncfs(std::fs::File::open(VAR)?)?;
        self.has_leftovers = false;
        self.write()
    }
}

/// For a node that runs. A reboot must follow at once. A refusal changes nothing.
pub async fn join(Joining { ticket, replace }: Joining, status: &Status) -> Result<(), Message> {
    let ticket: Ticket = ticket.to_string().parse()?;
    ensure!(!status.on_probation, "slots-on-probation");
    ensure!(
        ticket.fingerprint != status.fingerprint,
        "worker-own-ticket"
    );
    ensure!(!crate::members::has_workers(), "worker-has-workers");
    let networks: ClusterNetworks = ticket.networks.parse()?;
    crate::network::outside_addresses().try_for_each(|(_, ip, _)| networks.check_outside(ip))?;
    let (mut worker, volumes) = (Worker::with(ticket)?, volumes());
    ensure!(
        replace || !worker.has_leftovers || volumes == 0,
        "worker-has-volumes",
        volumes
    );
    worker.enrol().await
}

/// At a boot, before anything starts: takes the seed disk's ticket if the node has nothing to lose
/// by that, and finishes a join.
pub fn settle(ticket: Option<&str>, console: &Console) -> Result<Option<Worker>, Message> {
    let mut worker = Worker::read(Path::new(VAR))?;
    // An excluded worker may still have its seed disk, so it too takes a new ticket only through its API.
    let is_member = worker.as_ref().is_some_and(|worker| worker.grant.is_some());
    if let Some(ticket) = ticket.filter(|_| !is_member) {
        let has_data = volumes() > 0 || Path::new(services::ETCD_DATA).join("member").exists();
        match ticket.parse().and_then(Worker::with) {
            Ok(new) if new.has_leftovers && has_data => {
                console.trouble("ticket", message!("worker-ticket-not-taken"))
            }
            Ok(new) => worker.insert(new).write()?,
            Err(cause) => console.trouble("ticket", cause),
        }
    }
    let Some(mut worker) = worker else {
        return Ok(None);
    };
    if worker.has_leftovers {
        worker.erase_leftovers()?;
    }
    let Ticket { name, host, .. } = &worker.ticket;
    console.update(|status| status.control_plane = Some(host.clone()));
    console.fact("role", message!("worker-role", name, host));
    Ok(Some(worker))
}
