//! A virtual machine with the hardware that a test chooses, run as a hypervisor would run it:
//! with no launcher, on a disk that the test can damage between boots.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use harness::{Process, Run, User, eventually_within, free_port};
use jiff::{SignedDuration, Timestamp};
use launcher::Firmware;
use serde_json::Value;

use crate::Programs;

pub const PATIENCE: Duration = Duration::from_secs(1200);
/// Where the root slots and the state start on a disk.
pub const ROOT_A: u64 = 257 << 20;
pub const ROOT_B: u64 = ROOT_A + (1536 << 20);
pub const STATE: u64 = ROOT_B + (1536 << 20);

/// Writes the distro `bare`, which buys nothing, and so boots soonest.
pub fn bare_distro(user: &User) {
    let profile = "apiVersion: kuberoot.dev/v1alpha1\nkind: Distribution\nmetadata: {name: bare}\n\
                   spec: {roles: {controlPlane: {packages: false}}}\n";
    user.write("bare/profile.yaml", profile);
}

pub fn bake_bare(user: &User, file: &str, version: &str) {
    bare_distro(user);
    let flags = ["--distro", "bare", "--image-version", version];
    let command = ["image", "build", "--offline", "--out", file];
    user.ctl(&[&command[..], &flags].concat()).ok();
}

/// Of this machine's clock, to the nearest day.
pub fn days_ahead(time: &str) -> i64 {
    let ahead = (time.parse::<Timestamp>().unwrap()).duration_since(Timestamp::now());
    (ahead + SignedDuration::from_hours(12)).as_hours() / 24
}

/// Overwrites a part of one of the user's files.
pub fn overwrite(user: &User, file: &str, offset: u64, bytes: &[u8]) {
    let file = File::options().write(true).open(user.path(file)).unwrap();
    file.write_all_at(bytes, offset).unwrap();
}

/// What a machine is made of, in QEMU's words. It always has a virtio card on a closed network,
/// through which the test reaches it.
#[derive(Clone)]
pub struct Hardware {
    /// The devices for the drive `disk`.
    pub disk: &'static str,
    /// More of QEMU's arguments, with no spaces inside any.
    pub more: String,
    /// More options of the closed network.
    pub network: String,
    pub kernel_arguments: &'static str,
    /// A user's machine keeps the one that it first had.
    pub firmware: Firmware,
}

impl Default for Hardware {
    fn default() -> Self {
        Self {
            disk: "-device virtio-blk-pci,drive=disk,bootindex=0",
            more: String::new(),
            network: String::new(),
            kernel_arguments: "",
            firmware: Firmware::Uefi,
        }
    }
}

/// Dropping it cuts its power. It lives no longer than the thread that turned it on.
pub struct Vm<'a> {
    user: &'a User,
    qemu: Process,
    /// How much of the console has been waited through.
    seen: usize,
    api_port: u16,
    node_port: u16,
}

impl Hardware {
    /// Boots the user's file `disk`, and writes to it. Its extension gives its format. A user has one machine at a time.
    pub fn power_on<'a>(&self, user: &'a User, disk: &str) -> Vm<'a> {
        if !user.path("firmware.fd").exists() {
            std::fs::copy(&self.firmware.files().unwrap()[1], user.path("firmware.fd")).unwrap();
        }
        user.write("console.log", "");
        let [api_port, node_port] = [free_port(), free_port()];
        let format = disk.rsplit('.').next().unwrap().replace("img", "raw");
        let arguments = format!(
            "-nodefaults -display none {}
             -accel tcg,thread=multi,tb-size=1024 -cpu Westmere -smp 2 -m 2048
             -drive if=none,id=disk,format={format},file={disk} {} -device virtio-rng-pci
             -netdev user,id=net,ipv6=off,restrict=on,hostfwd=tcp:127.0.0.1:{api_port}-:6443,\
             hostfwd=tcp:127.0.0.1:{node_port}-:50000{} -device virtio-net-pci,netdev=net,romfile=
             -chardev file,id=console,append=on,path=console.log -serial chardev:console
             -monitor unix:monitor,server=on,wait=off {} -smbios",
            self.firmware.machine().unwrap(),
            self.disk,
            self.network,
            self.more
        );
        let extra = format!(
            "type=11,value=io.systemd.boot.kernel-cmdline-extra={} {}",
            launcher::WHEN_EMULATED,
            self.kernel_arguments
        );
        let words = harness::qemu().into_iter();
        let words = words.chain(arguments.split_whitespace().map(str::to_owned));
        let command = words.fold(user.ctl(&["internal", "tied"]), Run::arg);
        Vm {
            qemu: command.arg(extra).spawn(),
            seen: 0,
            user,
            api_port,
            node_port,
        }
    }
}

impl Vm<'_> {
    /// All that it has written to its serial port since it was turned on.
    pub fn console(&self) -> String {
        let bytes = std::fs::read(self.user.path("console.log")).unwrap();
        String::from_utf8_lossy(&bytes).replace(['\r', '\x1b'], "")
    }

    /// Waits for a line with `text`, after the last one waited for, and gives the rest of it.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        let (rest, end) = self.line(self.seen, text);
        self.seen = end;
        rest
    }

    /// The same for a line that may have come at any time.
    #[track_caller]
    pub fn says(&mut self, text: &str) -> String {
        self.line(0, text).0
    }

    #[track_caller]
    fn line(&mut self, from: usize, text: &str) -> (String, usize) {
        eventually_within(PATIENCE, text, || {
            let (is_off, console) = (self.qemu.exited().is_some(), self.console());
            let after = console[from..].split_once(text);
            if let Some((rest, later)) = after.and_then(|(_, after)| after.split_once('\n')) {
                return Ok((rest.to_owned(), console.len() - later.len()));
            }
            let has_failed = console.contains("] failed: ") && console.ends_with('\n');
            assert!(!is_off && !has_failed, "no {text:?} will come:\n{console}");
            Err(console)
        })
    }

    /// `1sctl узел` for this node, as `user`, with the fingerprint from its console.
    pub fn ctl_as(&mut self, user: &User, words: &[&str]) -> Run {
        let fingerprint = self.says("CA fingerprint: ");
        let address = format!("127.0.0.1:{}", self.node_port);
        let flags = ["узел", "--адрес", &address, "--отпечаток", &fingerprint];
        user.ctl(&[&flags, words].concat())
    }

    pub fn ctl(&mut self, words: &[&str]) -> Run {
        self.ctl_as(self.user, words)
    }

    /// Waits until the node's API answers `user`.
    pub fn status_as(&mut self, user: &User) -> Value {
        let text = eventually_within(PATIENCE, "the node's API", || {
            let command = self.ctl_as(user, &["состояние", "--вывод", "json"]);
            command.run().result()
        });
        serde_json::from_str(&text).unwrap()
    }

    pub fn status(&mut self) -> Value {
        self.status_as(self.user)
    }

    /// Gets a fresh kubeconfig, which the user's kubectl then uses.
    pub fn log_in(&mut self) {
        let server = format!("https://127.0.0.1:{}", self.api_port);
        let words = ["доступ", "--сервер", &server, "--выход", "kubeconfig"];
        self.ctl(&words).ok();
        self.user.use_kubeconfig(&self.user.path("kubeconfig"));
    }

    /// Gives a command to QEMU's monitor.
    pub fn monitor(&self, command: &str) {
        if let Ok(mut monitor) = UnixStream::connect(self.user.path("monitor")) {
            let _ = writeln!(monitor, "{command}");
            let _ = monitor.shutdown(std::net::Shutdown::Write);
            let _ = std::io::copy(&mut monitor, &mut std::io::sink());
        }
    }

    /// Requires a clean shutdown.
    pub fn press_power_button(self) {
        self.monitor("system_powerdown");
        self.wait_until_off();
    }

    pub fn wait_until_off(mut self) {
        self.wait_for("stopped cleanly");
        assert!(self.qemu.wait().success());
        assert!(!self.console().contains("still in use"));
    }

    /// Whatever the guest has not handed to its disk is lost.
    pub fn cut_power(self) {}

    /// The pause is the chance itself, and waits for nothing.
    pub fn cut_power_within(self, seconds: u64, random: &mut fastrand::Rng, what: &str) {
        let pause = Duration::from_millis(random.u64(..seconds * 1000));
        std::thread::sleep(pause);
        let console = self.console();
        let last = console.lines().rfind(|line| line.contains("[node "));
        println!(
            "  cut {pause:.1?} into {what}, after {}",
            last.unwrap_or_default()
        );
    }
}
