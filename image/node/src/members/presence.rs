//! Hearing from workers, and acting when one falls silent.
//!
//! Kubernetes' own patience with a node is five minutes here, for the sake of a slow control plane
//! and of the pause of a backup. Heartbeats come from a process that neither of those holds up.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use protocol::Status;
use protocol::api::NODE_PORT;
use protocol::members::{Heartbeat, Members, Peer, Standing, Worker};
use tokio::sync::{OnceCell, watch};
use wording::{Context, Message, message};

use super::Roster;
use super::objects::Objects;
use crate::alerts::{self, Troubles};
use crate::baked::Baked;
use crate::cluster_networks::CONTROL_PLANE;
use crate::network::Network;
use crate::readiness::Cause;
use crate::state::State;
use crate::{configs, overlay, registry};

/// How long an answer with no news is held back.
const HOLD: Duration = Duration::from_secs(8);
const SILENCE: Duration = Duration::from_secs(45);
const LOOK_EVERY: Duration = Duration::from_secs(3);

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The workers that the node's own network leads to.
static PEERS: LazyLock<watch::Sender<Vec<Peer>>> = LazyLock::new(watch::Sender::default);

/// Who has shown a certificate that is no administrator's.
#[derive(Clone)]
pub struct Caller {
    /// The certificate's subject.
    pub user: String,
    /// The digest of its public key.
    pub key: String,
    pub address: IpAddr,
}

fn heard() -> MutexGuard<'static, BTreeMap<String, (Instant, Status)>> {
    static HEARD: Mutex<BTreeMap<String, (Instant, Status)>> = Mutex::new(BTreeMap::new());
    HEARD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Nothing, unless the worker has called lately.
pub fn status(name: &str) -> Option<Status> {
    heard()
        .get(name)
        .filter(|(time, _)| time.elapsed() < SILENCE)
        .map(|(_, status)| status.clone())
}

/// Whether it has had the time to call, and has not.
pub fn is_silent(name: &str) -> bool {
    silence(name) >= SILENCE
}

fn silence(name: &str) -> Duration {
    heard()
        .get(name)
        .map_or(*STARTED, |(time, _)| *time)
        .elapsed()
}

pub fn list() -> Result<Members, Message> {
    let Roster {
        members, rollout, ..
    } = Roster::read()?;
    let workers = members
        .into_iter()
        .filter(|(_, member)| !member.is_excluded)
        .map(|(name, member)| {
            let worker = match (member.machine.map(|machine| machine.address), status(&name)) {
                (None, _) => Worker::Invited {
                    expires: member.expires,
                },
                (Some(address), Some(status)) => Worker::Present {
                    address,
                    status: status.into(),
                },
                (Some(address), None) => Worker::Silent {
                    address,
                    status: heard().get(&name).map(|(_, status)| status.clone().into()),
                },
            };
            (name, worker)
        });
    Ok(Members {
        workers: workers.collect(),
        rollout,
    })
}

/// Brings the node's own network in line with the roster. A lone node is left as it is.
pub async fn connect_peers() -> Result<(), Message> {
    static NETWORK: tokio::sync::Mutex<Option<Network>> = tokio::sync::Mutex::const_new(None);
    static REGISTRY: OnceCell<()> = OnceCell::const_new();
    let mut network = NETWORK.lock().await;
    let roster = Roster::read()?;
    let peers = Vec::from_iter(roster.workers().filter_map(|(_, number, machine)| {
        Some(Peer {
            number,
            address: machine.address?,
        })
    }));
    if peers == *PEERS.borrow() {
        return Ok(());
    }
    let (state, connection) = (
        State::current()?,
        network.take().map_or_else(Network::connect, Ok)?,
    );
    overlay::connect(network.insert(connection), &state, &peers).await?;
    configs::write_hosts(
        &state,
        roster.workers().map(|(name, number, _)| (name, number)),
    )?;
    REGISTRY
        .get_or_try_init(async || {
            Ok::<_, Message>(registry::start(&Baked::read()?, state.inner_address()).await?)
        })
        .await?;
    PEERS.send_replace(peers);
    Ok(())
}

/// The address from which this node's packets reach that one.
fn own_address(toward: Ipv4Addr) -> Option<Ipv4Addr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    socket.connect((toward, NODE_PORT)).ok()?;
    version_4(socket.local_addr().ok()?.ip())
}

fn version_4(address: IpAddr) -> Option<Ipv4Addr> {
    match address {
        IpAddr::V4(address) => Some(address),
        IpAddr::V6(_) => None,
    }
}

pub async fn answer(caller: Caller, heartbeat: Heartbeat) -> Result<Standing, Message> {
    let address = version_4(caller.address).context(|| message!("member-no-address"))?;
    let name = caller.user.trim_start_matches("system:node:").to_owned();
    let is_excluded = Roster::change(|roster| {
        let member = roster
            .members
            .get_mut(&name)
            .context(|| message!("member-unknown"))?;
        let machine = member
            .machine
            .as_mut()
            .filter(|machine| machine.key == caller.key);
        machine.context(|| message!("member-unknown"))?.address = Some(address);
        Ok(member.is_excluded)
    })?;
    if is_excluded {
        return Ok(Standing::Excluded);
    }
    let mut is_ready = heartbeat.status.ready;
    heard().insert(name.clone(), (Instant::now(), heartbeat.status));
    connect_peers().await?;
    if heartbeat.is_booting {
        let objects = Objects::connect().await?;
        objects.admit(&name, &State::current()?.record.name).await?;
        if Roster::read()?.member(&name).is_err() {
            return objects.erase(&name).await.map(|()| Standing::Excluded);
        }
        objects.withdraw_readiness(&name, Cause::Restart).await?;
    } else if !is_ready {
        is_ready = Objects::connect().await?.is_ready(&name).await;
    } else {
        let known = heartbeat.peers.get(1..).unwrap_or_default();
        let _ =
            tokio::time::timeout(HOLD, PEERS.subscribe().wait_for(|peers| peers != known)).await;
    }
    let own = Peer {
        number: CONTROL_PLANE,
        address: own_address(address).context(|| message!("member-no-address"))?,
    };
    let peers = [&[own], &**PEERS.borrow()].concat();
    Ok(Standing::Member {
        peers,
        site: serde_json::json!(crate::site::current()),
        is_ready,
    })
}

/// What Kubernetes has last been told of a worker.
#[derive(PartialEq)]
enum Shown {
    Present(Troubles),
    /// It is shown twice, since a pod may have been put there in the moment before the Node was tainted.
    Silent {
        is_long: bool,
    },
    Excluded,
}

/// Never ends.
pub async fn keep() {
    let mut shown = BTreeMap::new();
    LazyLock::force(&STARTED);
    loop {
        if let Err(cause) = look_over(&mut shown).await {
            println!("the workers: {cause}");
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn look_over(shown: &mut BTreeMap<String, Shown>) -> Result<(), Message> {
    connect_peers().await?;
    let mut outcome = Ok(());
    for (name, member) in Roster::read()?.members {
        let now = match status(&name) {
            _ if member.is_excluded => Shown::Excluded,
            Some(status) => Shown::Present(alerts::troubles(&status)),
            None if member.machine.is_some() && is_silent(&name) => Shown::Silent {
                is_long: silence(&name) > SILENCE + HOLD,
            },
            None => continue,
        };
        if shown.get(&name) != Some(&now) {
            shown.remove(&name);
            let told = show(&name, &now)
                .await
                .map(|()| drop(shown.insert(name, now)));
            outcome = outcome.and(told);
        }
    }
    outcome
}

async fn show(name: &str, now: &Shown) -> Result<(), Message> {
    let objects = Objects::connect().await?;
    match now {
        Shown::Present(troubles) => {
            objects.mark_silent(name, false).await?;
            alerts::publish(&objects.cluster, name, troubles)
                .await
                .then_some(())
                .context(|| message!("member-no-node", name))
        }
        Shown::Silent { .. } => {
            objects.withdraw_readiness(name, Cause::Silence).await?;
            objects.mark_silent(name, true).await?;
            objects.evacuate(name).await
        }
        Shown::Excluded if objects.has_node(name).await? => objects.erase(name).await,
        Shown::Excluded => Ok(()),
    }
}
