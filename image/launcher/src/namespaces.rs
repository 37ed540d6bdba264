//! The process between the launcher and a sandbox's init. It opens the host's ports, moves into
//! new namespaces, unpacks the image's root into memory and starts the init that is in it.
//!
//! It must stay on one thread: the kernel allows no more after a new PID namespace.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path};
use std::process::Stdio;
use std::time::Duration;

use backhand::InnerNode;
use builder::Image;
use node::layout;
use protocol::api::{API_PORT, NODE_PORT};
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{Gid, Pid, Signal, Uid};
use rustix::thread::{self, UnshareFlags};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use wording::{Context, Message, ensure, message};

use crate::folder::{EVENTS, Ports};
use crate::lan::{self, Plug};

/// The part of the state folder that belongs to the sandbox's root user.
pub const FOLDER: &str = "sandbox";

#[derive(Serialize, Deserialize)]
pub struct Options {
    pub ports: Ports,
    pub resolver: Option<String>,
    pub closed_to_pods: Option<Ipv4Addr>,
    pub plug: Option<Plug>,
}

pub fn run(options: &Options, image: &[OsString]) -> Result<(), Message> {
    let image = Image::open(Path::new(
        image.first().context(|| message!("sandbox-no-image"))?,
    ))?;
    let listen = |port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let forwards = [
        (listen(options.ports.api)?, API_PORT),
        (listen(options.ports.http)?, 80),
        (listen(options.ports.https)?, 443),
        (listen(options.ports.node)?, NODE_PORT),
        (listen(options.ports.window)?, cluster::WINDOW_PORT),
    ];
    let events = match image.description()?.typed_events {
        true => fs_err::OpenOptions::new()
            .append(true)
            .open(EVENTS)?
            .into_file()
            .into(),
        false => io::stderr().into(),
    };
    std::env::set_current_dir(FOLDER)?;
    let socket = options.plug.map(Plug::socket).transpose()?;
    unshare().context(|| message!("sandbox-forbidden"))?;
    let card = options
        .plug
        .map(Plug::card)
        .transpose()
        .context(|| message!("sandbox-no-lan"))?;
    become_root().context(|| message!("sandbox-forbidden"))?;
    for folder in ["root", "var"] {
        fs_err::create_dir_all(folder)?;
    }
    mount::mount("root", "root", "tmpfs", MountFlags::empty(), c"mode=755")
        .map_err(io::Error::from)?;
    unpack(&image, Path::new("root"))?;
    drop(image);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    if let Some((card, socket)) = card.zip(socket) {
        runtime.spawn(lan::relay(card, socket));
    }
    runtime.block_on(supervise(options, events, forwards))
}

fn unshare() -> io::Result<()> {
    let all = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWUTS
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWCGROUP;
    // SAFETY: only `UnshareFlags::FILES` can break Rust's assumptions, and it is not among them.
    #[expect(unsafe_code)]
    unsafe {
        thread::unshare_unsafe(all)?;
    }
    // The launcher maps the ids between these two bytes.
    io::stdout().write_all(b"\n")?;
    io::stdin().read_exact(&mut [0])
}

fn become_root() -> io::Result<()> {
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT)?;
    thread::set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?;
    rustix::process::umask(0o022.into());
    Ok(mount::mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?)
}

fn unpack(image: &Image, into: &Path) -> Result<(), Message> {
    let root = image.root()?;
    let mut links = Vec::new();
    for node in root.files() {
        let plain = node
            .fullpath
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        let path = into.join(std::path::PathBuf::from_iter(plain));
        match &node.inner {
            InnerNode::Dir(_) => fs_err::create_dir_all(&path)?,
            InnerNode::File(file) => {
                let mut options = std::fs::File::options();
                let options = options
                    .write(true)
                    .create_new(true)
                    .mode(node.header.permissions.into());
                let mut content = io::BufReader::with_capacity(1 << 20, root.file(file).reader());
                io::copy(&mut content, &mut options.open(&path)?)
                    .context(|| message!("sandbox-root-damaged"))?;
            }
            InnerNode::Symlink(link) => links.push((&link.link, path)),
            _ => {}
        }
    }
    // Links come last, so that nothing is written through one.
    Ok(links
        .iter()
        .try_for_each(|(target, path)| symlink(target, path))?)
}

async fn supervise(
    options: &Options,
    events: Stdio,
    forwards: [(std::net::TcpListener, u16); 5],
) -> Result<(), Message> {
    let mut init =
        tokio::process::Command::from(layout::role_command("root", node::Role::SandboxInit));
    init.env_clear().envs(
        options
            .resolver
            .iter()
            .map(|address| (node::RESOLVER_VARIABLE, address)),
    );
    init.env(layout::FORWARDED_FROM, options.ports.web_addresses());
    init.envs(
        options
            .plug
            .map(|plug| (node::LAN_VARIABLE, plug.with_prefix())),
    );
    init.envs(std::env::vars_os().filter(|(name, _)| name == node::TICKET_VARIABLE));
    if let Some(address) = options.closed_to_pods {
        init.env(layout::CLOSED_TO_PODS, address.to_string());
    }
    let mut init = init.stdin(Stdio::null()).stdout(events).spawn()?;
    let pid = init
        .id()
        .and_then(|pid| Pid::from_raw(pid.try_into().ok()?))
        .context(|| message!("sandbox-no-init"))?;
    for (listener, port) in forwards {
        listener.set_nonblocking(true)?;
        tokio::spawn(forward(TcpListener::from_std(listener)?, port));
    }
    let launcher = io::stdin().as_fd().try_clone_to_owned()?;
    let mut launcher = tokio::net::unix::pipe::Receiver::from_owned_fd(launcher)?;
    let shut_down = async {
        let _ = launcher.read_u8().await;
        // An init that has not yet asked for the signal never gets it.
        while rustix::process::kill_process(pid, Signal::TERM).is_ok() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        std::future::pending().await
    };
    let status = tokio::select! {
        status = init.wait() => status?,
        status = shut_down => status,
    };
    ensure!(status.success(), "sandbox-init-failed", status);
    Ok(())
}

/// The listener is in the host's network, and this process is in the sandbox's.
async fn forward(listener: TcpListener, port: u16) {
    loop {
        let Ok((mut outside, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        tokio::spawn(async move {
            let node = node::inner_address().ok_or(std::io::ErrorKind::NetworkDown)?;
            let mut inside = TcpStream::connect((node, port)).await?;
            inside.set_nodelay(true)?;
            outside.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut outside, &mut inside).await
        });
    }
}
