//! PID 1 in a VM, and all that only it may touch: disks, the clock, modules and power.

mod clock;
mod dhcp;
mod disk;
pub mod modules;
mod power;
pub mod second_disk;

use std::convert::Infallible;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::fs::OFlags;
use rustix::mount::{self, MountFlags, MountPropagationFlags};

use crate::baked::Baked;
use crate::children::run_tool;
use crate::console::{Console, Event};
use crate::init::{self, Ending, Platform};
use crate::layout::{self, ROOT_ARGUMENT};
use crate::{Role, configs, mounts};

/// Proof that this process is the init of a machine booted from our image.
pub struct Machine {
    root_partition: String,
    console: Console,
}

impl Machine {
    pub fn claim() -> anyhow::Result<Self> {
        const REFUSAL: &str = "this is the init of the appliance; boot it with `1sctl image run`";
        ensure!(rustix::process::getpid().is_init(), REFUSAL);
        if !std::path::Path::new("/proc/self").exists() {
            let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
            mounts::new("proc", "/proc", plain, c"")?;
            mounts::new("sysfs", "/sys", plain, c"")?;
            mounts::new("devtmpfs", "/dev", MountFlags::NOSUID, c"mode=755")?;
        }
        let arguments = fs_err::read_to_string("/proc/cmdline")?;
        let root = (arguments.split_whitespace().rev())
            .find_map(|word| word.strip_prefix(ROOT_ARGUMENT)?.strip_prefix('='));
        let open = |device| {
            let mut options = File::options();
            let options = options
                .read(true)
                .write(true)
                .custom_flags(OFlags::NOCTTY.bits() as i32);
            options.open(device).ok()
        };
        let [serial, screen] = ["/dev/ttyS0", "/dev/tty0"].map(open);
        let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        let started = Instant::now().checked_sub(uptime.try_into()?);
        Ok(Self {
            root_partition: root.context(REFUSAL)?.to_owned(),
            console: Console::new(serial, screen, started.unwrap_or_else(Instant::now)),
        })
    }

    /// In the initramfs: mounts the root and becomes its init.
    pub fn switch_root(self) -> anyhow::Result<()> {
        let Err(error) = self.try_switch_root();
        self.halt(&error)
    }

    fn try_switch_root(&self) -> anyhow::Result<Infallible> {
        let mut loader = modules::Loader::open(self)?;
        loader.load("squashfs")?;
        let deadline = Instant::now() + Duration::from_secs(120);
        let root = loop {
            loader.load_for_devices(&self.console);
            if let Some(root) = disk::Partition::named(&self.root_partition) {
                break root;
            }
            ensure!(
                Instant::now() < deadline,
                "no disk has the partition {}; attach the disk as virtio, SATA, NVMe or SCSI",
                self.root_partition
            );
            std::thread::sleep(Duration::from_millis(20));
        };
        fs_err::create_dir_all("/root")?;
        mount::mount(&root.device, "/root", "squashfs", MountFlags::RDONLY, None)
            .with_context(|| format!("cannot mount the root on {}", root.device))?;
        for folder in ["/proc", "/sys", "/dev"] {
            mount::mount_move(folder, format!("/root{folder}"))?;
        }
        // The initramfs cannot be unmounted, so its memory is freed file by file.
        for folder in ["/opt", "/usr"] {
            fs_err::remove_dir_all(folder)?;
        }
        std::env::set_current_dir("/root")?;
        mount::mount_move(".", "/")?;
        rustix::process::chroot(".")?;
        std::env::set_current_dir("/")?;
        Err(layout::role_command("", Role::VmInit)
            .env_clear()
            .exec()
            .into())
    }

    /// In the root: runs the node, then turns the machine off.
    pub fn run(self) -> anyhow::Result<()> {
        match self.boot() {
            Ok(ending) => {
                disk::close_state(&self);
                self.console.say(ending.event());
                power::end(&self, ending)
            }
            Err(error) => self.halt(&error),
        }
    }

    fn boot(&self) -> anyhow::Result<Ending> {
        let baked = Baked::read()?;
        self.console.say(Event::Booting(baked.distro.clone()));
        mounts::scratch()?;
        let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        mounts::new("cgroup2", "/sys/fs/cgroup", plain, c"")?;
        let shared = MountPropagationFlags::SHARED | MountPropagationFlags::REC;
        mount::mount_change("/", shared)?;
        modules::load_drivers(self)?;
        disk::open_state(self)?;
        clock::correct(self, baked.time)?;
        self.apply_profile(&baked);
        configs::write_resolvers(&[])?;
        let ending = init::run(
            Platform::Vm,
            &baked,
            &self.console,
            async |network, name| {
                tokio::select! {
                    () = dhcp::keep_leases(self, &network, name) => {}
                    () = clock::keep_saving(self) => {}
                    () = power::button_pressed(self) => {}
                }
                Ending::PowerOff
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
                    .warn(format!("cannot set {name} to {value}: {error}"));
            }
        }
    }

    /// Leaves the cause on the screen. If the init ended, the kernel's panic would scroll it away.
    fn halt(&self, error: &anyhow::Error) -> ! {
        rustix::fs::sync();
        self.console.say(Event::Failed(format!("{error:#}")));
        loop {
            std::thread::park();
        }
    }
}
