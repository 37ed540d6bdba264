//! A worker's one conversation with its control plane: it tells how it stands, and hears where the
//! other nodes are. The control plane takes the call's source for the worker's address.

use std::path::Path;
use std::time::{Duration, Instant};

use protocol::members::{Heartbeat, Peer, Standing};
use protocol::pki::Identity;
use protocol::{Caller, Event, Status};
use tokio::time::{sleep, timeout};
use wording::{Context, Message, message};

use super::Worker;
use crate::control::{self, Command};
use crate::network::Network;
use crate::platform::Ending;
use crate::state::State;
use crate::{configs, console, overlay, owner, site};

/// Longer than the control plane holds an answer back.
const ANSWER: Duration = Duration::from_secs(15);
const HASTY: Duration = Duration::from_millis(300);
const RETRY: Duration = Duration::from_secs(2);
/// Machines that are turned on together are not ready together.
const TOLERATED: Duration = Duration::from_secs(20);

/// Never ends while the node is a member.
pub async fn keep(mut worker: Worker, network: Network) {
    if worker.is_excluded {
        let trouble = message!("member-excluded", name = worker.ticket.name);
        let _ = control::ask::<()>(Command::Trouble("cluster".to_owned(), Some(trouble)));
        return;
    }
    let (mut peers, mut answered, mut shown) = (Vec::new(), Instant::now(), None);
    loop {
        let outcome = timeout(ANSWER, beat(&mut worker, &network, &mut peers)).await;
        let silent = || {
            message!(
                "worker-unreachable",
                host = worker.ticket.host,
                cause = std::io::Error::from(std::io::ErrorKind::TimedOut)
            )
        };
        let failure = outcome.unwrap_or_else(|_| Err(silent())).err();
        if failure.is_none() {
            answered = Instant::now();
        }
        let is_late = answered.elapsed() > TOLERATED;
        let trouble = failure.filter(|_| is_late);
        if trouble != shown {
            let _ = control::ask::<()>(Command::Trouble("cluster".to_owned(), trouble.clone()));
            shown = trouble;
        }
        sleep(if is_late { RETRY } else { HASTY }).await;
    }
}

async fn beat(
    worker: &mut Worker,
    network: &Network,
    known: &mut Vec<Peer>,
) -> Result<(), Message> {
    // The administrator may have given it another ticket, which takes effect at the reboot.
    if super::current().is_some_and(|stored| stored.ticket != worker.ticket) {
        return Ok(());
    }
    if worker.grant.is_none() {
        worker.enrol().await?;
    }
    let grant = worker
        .grant
        .clone()
        .context(|| message!("member-unknown"))?;
    let identity = Identity {
        certificate: grant.certificate.clone(),
        key: worker.key.clone(),
    };
    let heartbeat = Heartbeat {
        status: control::ask::<Status>(Command::Status)?,
        is_booting: !Path::new(&configs::kubeconfig("kubelet")).exists(),
        peers: known.clone(),
    };
    let standing = worker
        .client(Caller::Certificate(&identity))?
        .heartbeat(&heartbeat)
        .await;
    let Standing::Member {
        peers,
        site,
        is_ready,
    } = standing.map_err(|error| worker.explain(error))?
    else {
        // Its pods end with the reboot, and its volumes stay.
        worker.is_excluded = true;
        worker.write()?;
        return control::ask(Command::End(Ending::Reboot));
    };
    let state = State::current()?;
    if peers != *known {
        overlay::connect(network, &state, &peers).await?;
        *known = peers;
    }
    site::adopt(serde_json::from_value(site).map_err(Message::quote)?)?;
    if heartbeat.is_booting {
        if heartbeat.status.claim_code.is_some() {
            owner::hand_over(&grant.administrator)?;
        }
        configs::write_worker_credentials(&state, &identity, &grant)?;
    } else if is_ready && !heartbeat.status.ready {
        console::report(Event::NodeReady);
        console::report(Event::Ready);
    }
    Ok(())
}
