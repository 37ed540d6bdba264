//! Boots an image in QEMU or in a sandbox of Linux namespaces, and follows its events.

mod authority;
mod first_release;
mod folder;
mod forwarded;
mod lan;
mod monitor;
mod namespaces;
mod qemu;
mod sandbox;

use std::io::{BufRead, BufReader, Seek};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use builder::Image;
use protocol::pki::Authority;
use protocol::{Event, LocalNode};
use serde::{Deserialize, Serialize};
use tokio::process::Child;
use wording::{Context, Message, bail, ensure, message};

use folder::Folder;
pub use lan::{Lan, Plug};
pub use qemu::WHEN_EMULATED;

wording::catalogue!();

/// Where QEMU and slirp4netns show this machine's loopback to a node with a network.
const HOST_LOOPBACK: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);

/// How an image is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// QEMU with UEFI, under KVM where that works.
    Vm,
    /// Linux namespaces on this machine's kernel.
    Sandbox,
}

/// What starts a VM.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Firmware {
    #[default]
    Uefi,
    /// With Microsoft's keys enrolled, as hypervisors have it.
    SecureBoot,
}

impl Runtime {
    /// Fails, saying what to install, if this machine cannot run it.
    pub fn check(self, firmware: Firmware) -> Result<(), Message> {
        match self {
            Self::Vm => firmware.files().map(drop),
            Self::Sandbox if firmware != Firmware::Uefi => bail!("firmware-in-sandbox"),
            Self::Sandbox => sandbox::Ids::find().map(drop),
        }
    }
}

/// What to boot, and how. The image itself is only read.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Launch {
    /// The baked image.
    pub image: PathBuf,
    /// Where it runs.
    pub runtime: Runtime,
    /// For a VM.
    pub firmware: Firmware,
    /// The folder for the node's data; by default one for this image in the user's data folder.
    pub state: Option<PathBuf>,
    /// A NoCloud disk with settings, for a VM.
    pub seed: Option<PathBuf>,
    /// Its place on a private network.
    pub plug: Option<Plug>,
    /// Makes it a worker, unless it is one already. It takes the place of the seed disk.
    pub ticket: Option<String>,
    /// Whether the node can reach anything outside itself.
    pub network: bool,
    /// Whether pods can then reach this machine's loopback, as the node itself can.
    pub pods_see_host: bool,
    /// A VM's memory, in MiB.
    pub memory: u32,
    /// The loopback port for the API server; by default the last one, or any that is free.
    pub api_port: Option<u16>,
    /// The same for the node's port 80.
    pub http_port: Option<u16>,
    /// The same for its port 443.
    pub https_port: Option<u16>,
    /// The same for the node's own API.
    pub node_port: Option<u16>,
    /// The same for the window.
    pub window_port: Option<u16>,
}

/// A node that is running. Dropping it cuts its power.
pub struct Running {
    folder: Folder,
    process: Child,
    control: Control,
    events: BufReader<fs_err::File>,
    /// See [`node::baked::Baked::typed_events`].
    typed_events: bool,
    line: Vec<u8>,
    name: String,
    fingerprint: Option<String>,
    is_ours: bool,
    api_is_ready: bool,
    has_failed: bool,
    launch: Launch,
    after: After,
    _listed: Option<tempfile::NamedTempFile>,
    /// They end with the node.
    tasks: tokio::task::JoinSet<()>,
}

/// What the launcher does when the node's process ends well.
#[derive(Clone, Copy, PartialEq, Eq)]
enum After {
    Nothing,
    /// A sandbox has no firmware to reboot it.
    StartAgain,
    /// The power button was pressed, which outweighs a reboot.
    StayOff,
}

enum Control {
    Vm(monitor::Monitor),
    Sandbox(sandbox::Handle),
}

impl Launch {
    /// With a default state folder and ports, and no network.
    pub fn new(image: PathBuf, runtime: Runtime) -> Self {
        Self {
            image,
            runtime,
            firmware: Firmware::default(),
            state: None,
            seed: None,
            plug: None,
            ticket: None,
            network: false,
            pods_see_host: false,
            memory: 3072,
            api_port: None,
            http_port: None,
            https_port: None,
            node_port: None,
            window_port: None,
        }
    }

    /// The same image as a worker of the node that this has started, whose folder is `state`.
    pub fn worker(&self, state: &Path, name: &str, plug: Plug) -> Self {
        Self {
            state: Some(state.join(name)),
            seed: None,
            plug: Some(plug),
            api_port: Some(0),
            http_port: Some(0),
            https_port: Some(0),
            node_port: None,
            window_port: Some(0),
            ..self.clone()
        }
    }

    /// The node's firewall closes it, because QEMU cannot, and because the node itself may follow
    /// a price list there.
    fn closed_to_pods(&self) -> Option<Ipv4Addr> {
        (self.network && !self.pods_see_host).then_some(HOST_LOOPBACK)
    }

    /// Powers the node on. A VM lives no longer than the thread that polls this.
    pub async fn start(&self) -> Result<Running, Message> {
        if self.seed.is_some() && self.runtime == Runtime::Sandbox {
            bail!("seed-in-sandbox");
        }
        let image = Image::open(&self.image)?;
        let baked = image.description()?;
        let is_ours = baked.administrator()? == Authority::of_user()?.fingerprint();
        let mut folder = Folder::open(self)?;
        let (process, control) = match self.runtime {
            Runtime::Vm => {
                let (process, monitor) = qemu::start(self, &image, &mut folder).await?;
                (process, Control::Vm(monitor))
            }
            Runtime::Sandbox => {
                let (process, handle) = sandbox::start(self, &folder).await?;
                (process, Control::Sandbox(handle))
            }
        };
        let events = if baked.typed_events {
            folder.events()
        } else {
            folder.console()
        };
        Ok(Running {
            events: BufReader::new(fs_err::File::open(events)?),
            typed_events: baked.typed_events,
            line: Vec::new(),
            name: baked.distro,
            fingerprint: None,
            folder,
            process,
            control,
            is_ours,
            api_is_ready: false,
            has_failed: false,
            launch: self.clone(),
            after: After::Nothing,
            _listed: None,
            tasks: Default::default(),
        })
    }
}

impl Running {
    /// The node's next event, or nothing once it is off. By [`Event::ApiReady`] the kubeconfig
    /// is written. It can be cancelled and called again.
    pub async fn next(&mut self) -> Result<Option<Event>, Message> {
        loop {
            let ended = self.process.try_wait()?;
            self.events.read_until(b'\n', &mut self.line)?;
            if self.line.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                let read = if self.typed_events {
                    Event::from_line
                } else {
                    first_release::event
                };
                match read(&line) {
                    Some(event) => return self.note(&event).map(|()| Some(event)),
                    None => continue,
                }
            }
            if let Control::Vm(monitor) = &mut self.control
                && let Some(waited) = monitor.reset_if_hung().await
            {
                let cause = message!("boot-hung", seconds = waited.as_secs());
                return Ok(Some(Event::Warning { cause }));
            }
            match ended {
                Some(status) if status.success() && self.after == After::StartAgain => {
                    let (process, handle) = sandbox::start(&self.launch, &self.folder).await?;
                    (self.process, self.control) = (process, Control::Sandbox(handle));
                    self.events.rewind()?;
                    self.after = After::Nothing;
                }
                Some(status) if status.success() => return Ok(None),
                Some(status) => bail!("node-crashed", status, console = self.folder.console_end()),
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    fn note(&mut self, event: &Event) -> Result<(), Message> {
        if let Control::Vm(monitor) = &mut self.control {
            monitor.init_was_heard();
        }
        match event {
            Event::Authority { fingerprint } => {
                self.fingerprint = Some(fingerprint.clone());
                let listed = LocalNode {
                    state: self.folder.path().display().to_string(),
                    port: self.folder.ports().node,
                    api_port: self.folder.ports().api,
                    fingerprint: fingerprint.clone(),
                };
                // Commands that are given no node mean the control plane.
                if self.launch.plug.is_none_or(|plug| plug.is_first()) {
                    self._listed = Some(listed.register()?);
                }
            }
            Event::Rebooting
                if self.launch.runtime == Runtime::Sandbox && self.after == After::Nothing =>
            {
                self.after = After::StartAgain;
            }
            Event::Booting { .. } => self.api_is_ready = false,
            Event::ApiReady => {
                self.api_is_ready = true;
                self.log_in()?;
            }
            // A seed disk or a claim may have replaced the baked one, in this boot or an earlier one.
            Event::Administrator { fingerprint } => {
                self.is_ours = *fingerprint == Authority::of_user()?.fingerprint();
                self.log_in()?;
            }
            Event::Failed { .. } => self.has_failed = true,
            _ => {}
        }
        Ok(())
    }

    fn log_in(&mut self) -> Result<(), Message> {
        if self.is_ours && self.api_is_ready {
            self.write_kubeconfig()?;
            if !self.typed_events {
                let task = forwarded::announce(self.folder.kubeconfig(), self.folder.ports());
                self.tasks.spawn(task);
            }
        }
        Ok(())
    }

    fn write_kubeconfig(&self) -> Result<(), Message> {
        let fingerprint = self.fingerprint.as_deref();
        let fingerprint = fingerprint.context(|| message!("no-fingerprint"))?;
        let port = self.folder.ports().api;
        let ca = authority::fetch(port, fingerprint)
            .map_err(Message::quote)
            .context(|| message!("wrong-certificate"))?;
        let identity = Authority::of_user()?.administrator()?;
        let config = identity.kubeconfig(&self.name, &format!("https://127.0.0.1:{port}"), &ca);
        Ok(userfiles::write_private(
            self.folder.kubeconfig(),
            format!("{config:#}\n"),
        )?)
    }

    /// A node whose boot failed only shows the cause, and has nothing to lose.
    pub fn can_shut_down(&self) -> bool {
        !self.has_failed
    }

    /// Asks the node to shut down. It may not hear this early in its boot, so ask again until
    /// [`next`](Self::next) gives nothing.
    pub async fn press_power_button(&mut self) {
        self.after = After::StayOff;
        match &mut self.control {
            Control::Vm(monitor) => monitor.power_down().await,
            Control::Sandbox(handle) => handle.shut_down(),
        }
    }

    /// The administrator's kubeconfig, unless the image was baked with another's key.
    pub fn kubeconfig(&self) -> Option<PathBuf> {
        self.is_ours.then(|| self.folder.kubeconfig())
    }

    /// The folder with the node's data and `console.log`.
    pub fn state(&self) -> &Path {
        self.folder.path()
    }

    /// The loopback address of its own API, and its fingerprint once it has told that.
    pub fn api(&self) -> (String, Option<&str>) {
        (
            format!("127.0.0.1:{}", self.folder.ports().node),
            self.fingerprint.as_deref(),
        )
    }

    /// The loopback port that leads to the node's port 80.
    pub fn http_port(&self) -> u16 {
        self.folder.ports().http
    }

    /// The one that leads to its port 443.
    pub fn https_port(&self) -> u16 {
        self.folder.ports().https
    }

    /// The one that leads to its window.
    pub fn window_port(&self) -> u16 {
        self.folder.ports().window
    }

    /// Whether the processor is emulated, which makes everything many times slower.
    pub fn is_emulated(&self) -> bool {
        matches!(&self.control, Control::Vm(monitor) if monitor.emulated)
    }
}

/// What the launcher starts its own executable as, with [`protocol::INTERNAL`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Helper {
    /// Makes a sandbox's namespaces and forwards its ports.
    Namespaces,
    /// Becomes another program, which ends when the launcher does.
    Tied,
}

impl Helper {
    fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Tied => "tied",
        }
    }

    /// The helper that `name` starts.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Namespaces, Self::Tied]
            .into_iter()
            .find(|helper| helper.name() == name)
    }

    /// Does its work. Call it before any thread is started.
    pub fn run(self, arguments: &[std::ffi::OsString]) -> Result<(), Message> {
        let (first, rest) = arguments
            .split_first()
            .context(|| message!("helper-no-arguments"))?;
        match self {
            Self::Namespaces => {
                let options = serde_json::from_slice(first.as_encoded_bytes());
                namespaces::run(&options.map_err(Message::quote)?, rest)
            }
            Self::Tied => qemu::become_tied(first, rest),
        }
    }

    /// It is in a process group of its own, so that Ctrl-C reaches only the launcher.
    fn command(self, folder: &Folder) -> Result<tokio::process::Command, Message> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.args([protocol::INTERNAL, self.name()]);
        command
            .current_dir(folder.path())
            .process_group(0)
            .kill_on_drop(true);
        command
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::piped());
        command.stderr(folder.start_logs()?);
        Ok(command)
    }
}

/// Fails with the package to install unless `program` is on the path.
fn require(program: &str, package: &str) -> Result<(), Message> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    ensure!(found, "no-program", program, package);
    Ok(())
}
