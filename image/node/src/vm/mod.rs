//! PID 1 in a VM, and all that only it may touch: disks, the clock, modules and power.

mod ballast;
mod cards;
mod clock;
mod disk;
pub mod guest_agent;
pub mod modules;
mod ntp;
mod power;
pub mod second_disk;
mod seed;
mod thrashing;
pub mod upgrade;
mod verity;

use std::convert::Infallible;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use protocol::Event;
use rustix::fs::OFlags;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{Resource, Rlimit, setrlimit};
use wording::{Context, Message, ensure, message};

use crate::baked::Baked;
use crate::children::run_tool;
use crate::console::Console;
use crate::layout::{self, ROOT_ARGUMENT};
use crate::platform::{Ending, Platform};
use crate::release::Verity;
use crate::{Role, init, mounts};

const SCREEN: &str = "/dev/tty0";
/// For every service and pod. The kernel's own limit of 1,024 is too few for a busy server.
const OPEN_FILES: Rlimit = Rlimit {
    current: Some(1 << 20),
    maximum: Some(1 << 20),
};

/// The value of one of the kernel's arguments.
fn argument(name: &str) -> Option<String> {
    let arguments = std::fs::read_to_string("/proc/cmdline").ok()?;
    let mut words = arguments.split_whitespace().rev();
    words.find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

pub fn ask_to_power_off() -> Result<(), Message> {
    use rustix::process::{Pid, Signal, kill_process};
    argument(ROOT_ARGUMENT).context(|| message!("machine-not-init"))?;
    Ok(kill_process(Pid::INIT, Signal::TERM).map_err(std::io::Error::from)?)
}

/// Proof that this process is the init of a machine booted from our image.
pub struct Machine {
    root_partition: String,
    console: Console,
}

impl Machine {
    pub fn claim() -> Result<Self, Message> {
        ensure!(rustix::process::getpid().is_init(), "machine-not-init");
        if !std::path::Path::new("/proc/self").exists() {
            let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
            mounts::new("proc", "/proc", plain, c"")?;
            mounts::new("sysfs", "/sys", plain, c"")?;
            mounts::new("devtmpfs", "/dev", MountFlags::NOSUID, c"mode=755")?;
        }
        let open = |device: &str| {
            let mut options = File::options();
            let options = options
                .read(true)
                .write(true)
                .custom_flags(OFlags::NOCTTY.bits() as i32);
            options.open(device).ok()
        };
        let [serial, screen] = ["/dev/ttyS0", SCREEN].map(open);
        let launcher = argument(Event::PORT_ARGUMENT).and_then(|port| open(&port));
        let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        let started = Instant::now().checked_sub(uptime.try_into().map_err(Message::quote)?);
        Ok(Self {
            root_partition: argument(ROOT_ARGUMENT).context(|| message!("machine-not-init"))?,
            console: Console::new(
                serial,
                screen,
                launcher,
                started.unwrap_or_else(Instant::now),
            ),
        })
    }

    /// In the initramfs: mounts the root and becomes its init.
    pub fn switch_root(self) -> Result<(), Message> {
        let Err(error) = self.try_switch_root();
        self.halt(&error)
    }

    fn try_switch_root(&self) -> Result<Infallible, Message> {
        let mut loader = modules::Loader::open(self)?;
        for module in ["squashfs", "dm_verity", "blake2b_generic"] {
            loader.load(module)?;
        }
        let deadline = Instant::now() + Duration::from_secs(120);
        let root = loop {
            loader.load_for_devices(&self.console);
            if let Some(root) = disk::Partition::named(&self.root_partition)? {
                break root;
            }
            ensure!(
                Instant::now() < deadline,
                "machine-no-root",
                partition = self.root_partition
            );
            std::thread::sleep(Duration::from_millis(20));
        };
        let tree = argument(Verity::ARGUMENT).and_then(|value| Verity::parse(&value));
        let tree = tree.context(|| message!("machine-no-verity"))?;
        let unverified = || message!("machine-root-not-verified", partition = root.device);
        let verified = verity::Root::open(self, &root.device, &tree).context(unverified)?;
        if let Err(error) = upgrade::leave_if_damaged(self, || verified.check()) {
            self.console.warn(error);
        }
        let verified = verified.activate().context(unverified)?;
        fs_err::create_dir_all("/root")?;
        mount::mount(verified, "/root", "squashfs", MountFlags::RDONLY, None)
            .map_err(Message::quote)
            .context(|| message!("machine-root-not-mounted", device = root.device))?;
        for folder in ["/proc", "/sys", "/dev"] {
            mount::mount_move(folder, format!("/root{folder}")).map_err(std::io::Error::from)?;
        }
        // The initramfs cannot be unmounted, so its memory is freed file by file.
        for folder in ["/opt", "/usr"] {
            fs_err::remove_dir_all(folder)?;
        }
        std::env::set_current_dir("/root")?;
        mount::mount_move(".", "/").map_err(std::io::Error::from)?;
        rustix::process::chroot(".").map_err(std::io::Error::from)?;
        std::env::set_current_dir("/")?;
        Err(layout::role_command("", Role::VmInit)
            .env_clear()
            .exec()
            .into())
    }

    /// In the root: runs the node, then turns the machine off.
    pub fn run(self) -> Result<(), Message> {
        match self.boot() {
            Ok(ending) => {
                disk::close_state(&self);
                self.console.say(ending.event());
                Ok(power::end(&self, ending)?)
            }
            Err(error) => self.halt(&error),
        }
    }

    fn boot(&self) -> Result<Ending, Message> {
        let mut baked = Baked::read()?;
        // It fails on a machine with no screen.
        if run_tool(&["setfont", "-C", SCREEN, layout::FONT], &[0]).is_ok() {
            self.console.font_is_loaded();
        }
        self.console.say(Event::Booting {
            distro: baked.distro.clone(),
        });
        mounts::scratch()?;
        let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        mounts::new("cgroup2", "/sys/fs/cgroup", plain, c"")?;
        let shared = MountPropagationFlags::SHARED | MountPropagationFlags::REC;
        mount::mount_change("/", shared).map_err(std::io::Error::from)?;
        modules::load_drivers(self)?;
        let probation = upgrade::probation::begin(self);
        disk::open_state(self)?;
        ballast::release_if_full(&self.console);
        let (settings, ticket) = seed::apply(self)?;
        crate::owner::settle(&mut baked, &self.console)?;
        clock::correct(self, baked.time)?;
        setrlimit(Resource::Nofile, OPEN_FILES).map_err(std::io::Error::from)?;
        self.apply_profile(&baked);
        power::answer_the_hypervisor(self)?;
        crate::forwarded::note(argument(layout::FORWARDED_FROM))?;
        let ending = init::run(
            Platform::Vm,
            &baked,
            &self.console,
            &settings.dns.clone().unwrap_or_else(cards::last_resolvers),
            argument(layout::CLOSED_TO_PODS).and_then(|address| address.parse().ok()),
            ticket.as_deref(),
            async |network, name| {
                let (offers, time_servers) = tokio::sync::watch::channel(ntp::Offer::default());
                let background = async {
                    tokio::join!(
                        cards::keep_addresses(self, &network, name, &offers),
                        ntp::keep_time(self, &baked, time_servers),
                        clock::keep_saving(self),
                        ballast::keep(),
                        thrashing::prevent(&self.console),
                    )
                };
                tokio::select! {
                    _ = background => Ending::Reboot,
                    () = upgrade::probation::judge(self, probation.as_ref()) => Ending::Reboot,
                    () = disk::turned_read_only(self) => Ending::Reboot,
                    () = power::button_pressed(self) => Ending::PowerOff,
                }
            },
        )?;
        clock::save(self);
        Ok(ending)
    }

    /// A wrong module or setting is named, and the node still comes up.
    fn apply_profile(&self, baked: &Baked) {
        for module in &baked.modules {
            let words = ["modprobe", "--"].into_iter();
            let words = Vec::from_iter(words.chain(module.iter().map(String::as_str)));
            if let Err(error) = run_tool(&words, &[0]) {
                self.console.warn(error);
            }
        }
        for (name, value) in &baked.sysctls {
            let path = format!("/proc/sys/{}", name.replace('.', "/"));
            if let Err(error) = std::fs::write(path, value) {
                self.console
                    .warn(message!("machine-sysctl", name, value, cause = error));
            }
        }
    }

    /// Falls back if this boot is on probation. Otherwise leaves the cause on the screen: if the
    /// init ended, the kernel's panic would scroll it away.
    fn halt(&self, error: &Message) -> ! {
        rustix::fs::sync();
        if upgrade::probation::fail(self, error) {
            self.console.say(Event::Rebooting);
            power::reset();
        }
        self.console.say(Event::Failed {
            cause: error.clone(),
        });
        if let Ok(runtime) = crate::single_thread() {
            runtime.block_on(power::button_pressed(self));
            let _ = power::end(self, Ending::PowerOff);
        }
        loop {
            std::thread::park();
        }
    }
}
