//! The part of a boot that is the same in a VM and in a sandbox. The platform has mounted the
//! root, `/var`, `/run`, `/proc`, `/sys` and `/dev`.

use std::cell::Cell;
use std::net::Ipv4Addr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use protocol::Event;
use tokio::signal::unix::{SignalKind, signal};
use wording::{Message, message};

use crate::baked::Baked;
use crate::children::run_tool;
use crate::console::Console;
use crate::layout::{CACHE, LOGS, RUN, STATE};
use crate::network::Network;
use crate::platform::{Ending, Platform};
use crate::services::{self, ETCD_DATA, ETCD_FOLDER, ETCD_SOCKET};
use crate::state::State;
use crate::supervisor::Supervisor;
use crate::vm::guest_agent;
use crate::{configs, control_server, registry, unpack};

/// Runs the node until SIGTERM, a command through its API, or the end of `outside`.
/// That is the platform's own work: its network and its power button. Returns when every process
/// is gone and `/var` is written out.
pub fn run(
    platform: Platform,
    baked: &Baked,
    console: &Console,
    resolvers: &[Ipv4Addr],
    closed_to_pods: Option<Ipv4Addr>,
    ticket: Option<&str>,
    outside: impl AsyncFnOnce(Network, &str) -> Ending,
) -> Result<Ending, Message> {
    if crate::backup::restore::finish(Path::new("/var"))? {
        console.fact("restored", message!("boot-restored"));
    }
    let name = crate::settings::current().node_name();
    let loss = match crate::worker::settle(ticket, console)? {
        Some(_) => None,
        None => crate::state::loss(Path::new("/var"))?,
    };
    let state = State::open(Path::new(STATE), name.unwrap_or(&baked.distro))?;
    console.say(Event::Authority {
        fingerprint: state.cluster_ca.fingerprint(),
    });
    console.update(|status| status.system = baked.system());
    let networks = state.record.networks;
    if (crate::settings::current().cluster_networks).is_some_and(|wanted| wanted != networks) {
        let complaint = message!("settings-networks-fixed", networks = networks.to_string());
        console.trouble("cluster networks", complaint);
    }
    unpack::check_store(state.begin_boot()?, baked, console)?;
    prepare_folders()?;
    if loss.is_none() && state.worker.is_none() {
        state.ready_database(Path::new(ETCD_DATA))?;
    }
    if let Err(error) = crate::images::drop_unfinished() {
        console.warn(error);
    }
    rustix::system::sethostname(state.record.name.as_bytes()).map_err(std::io::Error::from)?;
    // The node keeps its first name, so the ingress reads the present one from here, for its
    // certificate. The kernel takes 64 bytes at most.
    let whole_name = crate::settings::current().host_name.as_deref();
    let whole_name = whole_name.filter(|it| it.len() <= 64).unwrap_or_default();
    rustix::system::setdomainname(whole_name.as_bytes()).map_err(std::io::Error::from)?;
    configs::write_resolvers(resolvers)?;
    configs::write_all(&state, baked, platform, closed_to_pods)?;
    run_tool(&["nft", "--file", &format!("{RUN}/pods.nft")], &[0])?;

    let work = async {
        let mut terminate = signal(SignalKind::terminate())?;
        let network = Network::connect()?;
        network.set_up_inside(state.inner_address()).await?;
        registry::start(baked, Ipv4Addr::LOCALHOST).await?;
        let supervisor = Supervisor::new(console.clone())?;
        let commands = control_server::listen()?;
        supervisor.keep(services::node_api());
        let has_agent = platform == Platform::Vm && guest_agent::port().is_some();
        if has_agent {
            supervisor.keep(services::guest_agent());
        }
        let working = async {
            let services = async {
                match loss {
                    None if state.worker.is_some() => {
                        start_worker(&supervisor, baked, &state, console).await
                    }
                    None => start_services(&supervisor, baked, &state, console).await,
                    Some(loss) => console.trouble("state", message!("boot-state-lost", loss)),
                }
            };
            tokio::join!(services, console.keep_fresh());
            Ending::PowerOff
        };
        let ending = tokio::select! {
            ending = working => ending,
            ending = control_server::serve(commands, &supervisor, console) => ending,
            ending = outside(network, &state.record.name) => ending,
            _ = terminate.recv() => Ending::PowerOff,
        };
        console.say(Event::Stopping);
        if has_agent {
            guest_agent::thaw_soon();
        }
        supervisor.stop_everything().await;
        Ok::<_, Message>(ending)
    };
    let ending = tokio::task::LocalSet::new().block_on(&crate::single_thread()?, work)?;
    if baked.purchase.is_some() {
        crate::images::keep_those_of_the_root().unwrap_or_else(|cause| console.warn(cause));
    }
    // After a disk error this fails, and the reboot that would mend it must still happen.
    let write_out = || {
        rustix::fs::syncfs(std::fs::File::open(STATE)?)?;
        state.end_boot()
    };
    if let Err(error) = write_out() {
        console.warn(message!("boot-not-written", cause = error));
    }
    Ok(ending)
}

fn prepare_folders() -> std::io::Result<()> {
    for folder in [LOGS, CACHE, ETCD_FOLDER, "/var/tmp"] {
        fs_err::create_dir_all(folder)?;
    }
    fs_err::set_permissions(ETCD_FOLDER, std::fs::Permissions::from_mode(0o700))?;
    if !Path::new("/var/run").is_symlink() {
        symlink("../run", "/var/run")?;
    }
    Ok(())
}

/// Never ends. Services start only when what they need answers, because on a slow machine their
/// retries would take the processor from it.
async fn start_services(supervisor: &Supervisor, baked: &Baked, state: &State, console: &Console) {
    supervisor.keep(services::etcd());
    supervisor.keep(services::containerd());
    while !Path::new(ETCD_FOLDER).join(ETCD_SOCKET).exists() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    supervisor.keep(services::api_server(state.record.networks));
    let api_is_ready = Rc::new(Cell::new(false));
    let (too_late, image, screen) = (api_is_ready.clone(), baked.clone(), console.clone());
    tokio::task::spawn_local(
        async move { unpack::ahead(&image, &screen, || !too_late.get()).await },
    );
    supervisor.finish(services::prepare()).await;
    api_is_ready.set(true);
    if let Err(error) = state.founded(Path::new(ETCD_DATA)) {
        console.warn(error);
    }
    console.say(Event::ApiReady);
    for service in services::clients(state) {
        supervisor.keep(service);
    }
    std::future::pending().await
}

/// Never ends. The node's API writes the kubelet's credentials once the control plane has let the node in.
async fn start_worker(supervisor: &Supervisor, baked: &Baked, state: &State, console: &Console) {
    supervisor.keep(services::containerd());
    let buying_nothing = Baked {
        purchase: None,
        ..baked.clone()
    };
    unpack::ahead(&buying_nothing, console, || true).await;
    while !Path::new(&configs::kubeconfig("kubelet")).exists() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    for service in services::of_every_node(state) {
        supervisor.keep(service);
    }
    std::future::pending().await
}
