//! The node as a virtual machine.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;

use builder::Image;
use cluster::WINDOW_PORT;
use node::layout::{CLOSED_TO_PODS, FORWARDED_FROM};
use protocol::Event;
use protocol::api::{API_PORT, NODE_PORT};
use rustix::process::Signal;
use tokio::process::Child;
use wording::{Context, Message, message};

use crate::folder::{EVENTS, Folder, Ports};
use crate::monitor::Monitor;
use crate::{Firmware, Helper, Launch};

const QEMU: &str = "qemu-system-x86_64";
const DISK: &str = "disk.img";
/// Blank and sparse, until the administrator has the node format it for backups.
const SECOND_DISK: &str = "second-disk.img";
const SECOND_DISK_SIZE: u64 = 40 << 30;
/// Kernel arguments for a VM without KVM. An emulated processor does not speculate, and pays dearly for guards against
/// it. Its clock only seems unsteady, when the host is busy. Every timer is costly to it, and Go's
/// runtime sets thousands a second unless they are rounded to the tick.
pub const WHEN_EMULATED: &str = "mitigations=off tsc=reliable no_timer_check highres=off nohz=off \
    init_on_alloc=0 randomize_kstack_offset=off hardened_usercopy=off";

/// Where Debian, Ubuntu, Fedora and Arch keep the firmware; `VARS` is beside `CODE`.
const UEFI: &[&str] = &[
    "/usr/share/OVMF/OVMF_CODE_4M.fd",
    "/usr/share/OVMF/OVMF_CODE.fd",
    "/usr/share/edk2/ovmf/OVMF_CODE.fd",
    "/usr/share/edk2/x64/OVMF_CODE.4m.fd",
];
const SECURE_BOOT: &[&str] = &[
    "/usr/share/OVMF/OVMF_CODE_4M.ms.fd",
    "/usr/share/edk2/ovmf/OVMF_CODE.secboot.fd",
];

impl Firmware {
    /// The file with its code, and that with its first variables.
    pub fn files(self) -> Result<[String; 2], Message> {
        let places = if self == Self::Uefi {
            UEFI
        } else {
            SECURE_BOOT
        };
        let code = places.iter().find(|path| Path::new(path).exists());
        let code = code.context(|| message!("no-firmware"))?;
        Ok([code.to_string(), code.replace("CODE", "VARS")])
    }

    /// QEMU's arguments for a machine that has it, with its variables in `firmware.fd`.
    pub fn machine(self) -> Result<String, Message> {
        let [code, _] = self.files()?;
        // Secure Boot keeps its keys from the guest by a mode of the processor that is slow to emulate.
        let guard = match self {
            Self::Uefi => "smm=off",
            Self::SecureBoot => "smm=on -global driver=cfi.pflash01,property=secure,value=on",
        };
        Ok(format!(
            "-machine q35,{guard} -drive if=pflash,format=raw,readonly=on,file={code} \
             -drive if=pflash,format=raw,file=firmware.fd"
        ))
    }
}

/// The words that run QEMU, and the number of threads that it may emulate with. Before 8.1 it has a
/// race between them that now and then crashes the guest.
fn emulator() -> Result<(Vec<OsString>, &'static str), Message> {
    let own = std::process::Command::new(QEMU)
        .arg("--version")
        .output()
        .ok();
    let own = own.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    if own
        .as_ref()
        .is_some_and(|banner| kvm_works() || !is_racy(banner))
    {
        return Ok((vec![QEMU.into()], "multi"));
    }
    match components::Cache::default().qemu() {
        Ok(words) => Ok((words, "multi")),
        Err(_) if own.is_some() => Ok((vec![QEMU.into()], "single")),
        Err(cause) => Err(cause).context(|| message!("no-qemu")),
    }
}

/// Of a banner such as `QEMU emulator version 7.2.19 (Debian …)`.
fn is_racy(banner: &str) -> bool {
    let numbers = banner
        .split([' ', '.'])
        .filter_map(|word| word.parse::<u32>().ok());
    numbers.take(2).lt([8, 1])
}

pub async fn start(
    launch: &Launch,
    image: &Image,
    folder: &mut Folder,
) -> Result<(Child, Monitor), Message> {
    let variables = fs_err::read(&launch.firmware.files()?[1])?;
    userfiles::write_atomic(folder.path().join("firmware.fd"), variables)?;
    refresh_disk(image, folder)?;
    let second_disk = folder.path().join(SECOND_DISK);
    if !second_disk.exists() {
        let mut disk = userfiles::AtomicFile::create(second_disk)?;
        disk.file().set_len(SECOND_DISK_SIZE)?;
        disk.commit()?;
    }

    let emulated = !kvm_works();
    let mut command = Helper::Tied.command(folder)?;
    let (qemu, threads) = tokio::task::spawn_blocking(emulator)
        .await
        .map_err(Message::quote)??;
    let arguments = arguments(
        &launch.firmware.machine()?,
        emulated.then_some(threads),
        launch.network,
        folder.ports(),
    );
    command.args(qemu).args(arguments.split_whitespace());
    command.args(["-m", &launch.memory.to_string()]);
    command.args(launch.plug.iter().flat_map(|plug| plug.qemu_arguments()));
    let mut seed = launch.seed.clone();
    if let Some(ticket) = &launch.ticket {
        let mut disk = builder::SeedDisk::default();
        disk.set("ticket", ticket)?;
        disk.write(seed.insert(folder.path().join("ticket.iso")))?;
    }
    if let Some(seed) = &seed {
        command.args(["-drive", &seed_drive(seed)?]);
    }
    let extra = "type=11,value=io.systemd.boot.kernel-cmdline-extra";
    let words = kernel_arguments(launch, emulated);
    // QEMU takes a single comma for the end of a value.
    let addresses = folder.ports().web_addresses().replace(',', ",,");
    command.args([
        "-smbios",
        &format!("{extra}={words} {FORWARDED_FROM}={addresses}"),
    ]);
    let mut process = command.spawn()?;
    let monitor = Monitor::attach(&mut process, emulated).await;
    Ok((process, monitor))
}

fn kernel_arguments(launch: &Launch, emulated: bool) -> String {
    let mut words = vec![format!("{}=/dev/ttyS1", Event::PORT_ARGUMENT)];
    words.extend((launch.closed_to_pods()).map(|address| format!("{CLOSED_TO_PODS}={address}")));
    words.extend(
        launch
            .plug
            .map(|plug| format!("assnetes.ip=eth1:{}", plug.with_prefix())),
    );
    words.extend(emulated.then(|| WHEN_EMULATED.to_owned()));
    words.join(" ")
}

fn seed_drive(seed: &Path) -> Result<String, Message> {
    let path = (seed.canonicalize().ok().filter(|path| path.is_file()))
        .context(|| message!("no-seed", seed))?;
    let path = path.to_str().context(|| message!("seed-path"))?;
    let path = path.replace(',', ",,");
    Ok(format!("if=virtio,format=raw,readonly=on,file={path}"))
}

/// The node runs on a copy of the image. A rebaked image replaces the system and keeps the data.
fn refresh_disk(image: &Image, folder: &mut Folder) -> Result<(), Message> {
    let (path, id) = (folder.path().join(DISK), image.id.to_string());
    if !path.exists() {
        let mut disk = userfiles::AtomicFile::create(&path)?;
        image.write_onto(disk.file())?;
        disk.commit()?;
    } else if folder.image() != Some(&id) {
        // Until the record names the image again, every start repeats the write.
        folder.set_image(None)?;
        let disk = fs_err::OpenOptions::new().write(true).open(&path)?;
        image.write_onto(disk.file())?;
    }
    folder.set_image(Some(id))
}

/// `/dev/kvm` can exist where the processor offers no virtualisation.
fn kvm_works() -> bool {
    let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    processor
        .split_whitespace()
        .any(|flag| matches!(flag, "vmx" | "svm"))
        && File::options()
            .read(true)
            .write(true)
            .open("/dev/kvm")
            .is_ok()
}

/// Files are named from the state folder, whose own path may have any character in it.
fn arguments(machine: &str, threads: Option<&str>, network: bool, ports: Ports) -> String {
    // Newer processors' vector instructions are slower to emulate than to go without.
    let processor = match threads {
        Some(threads) => &format!("-accel tcg,thread={threads},tb-size=1024 -cpu Westmere"),
        None => "-accel kvm -cpu host",
    };
    let cores = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let restrict = if network { "off" } else { "on" };
    let Ports {
        api,
        http,
        https,
        window,
        node,
    } = ports;
    format!(
        "-nodefaults -display none {machine} -machine sata=off {processor} -smp {cores}
         -drive if=none,id=disk,format=raw,discard=unmap,file={DISK}
         -device virtio-blk-pci,drive=disk,bootindex=0 -device virtio-rng-pci
         -drive if=none,id=second,format=raw,discard=unmap,file={SECOND_DISK}
         -device virtio-blk-pci,drive=second
         -netdev user,id=net,ipv6=off,restrict={restrict},\
         hostfwd=tcp:127.0.0.1:{api}-:{API_PORT},hostfwd=tcp:127.0.0.1:{http}-:80,\
         hostfwd=tcp:127.0.0.1:{https}-:443,hostfwd=tcp:127.0.0.1:{node}-:{NODE_PORT},\
         hostfwd=tcp:127.0.0.1:{window}-:{WINDOW_PORT}
         -device virtio-net-pci,netdev=net,romfile=
         -chardev file,id=console,append=on,path=console.log -serial chardev:console
         -chardev file,id=events,append=on,path={EVENTS} -serial chardev:events -qmp stdio"
    )
}

pub fn become_tied(program: &OsStr, arguments: &[OsString]) -> Result<(), Message> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
        .map_err(std::io::Error::from)?;
    let error = std::process::Command::new(program).args(arguments).exec();
    Err(error).context(|| message!("not-started", program = program.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qemu_before_8_1_is_known_by_its_banner() {
        let racy = |version| {
            is_racy(&format!(
                "QEMU emulator version {version} (Debian 1:9.2+ds)"
            ))
        };
        assert_eq!(
            ["7.2.19", "8.0.4", "8.1.0", "10.0.2"].map(racy),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_network_leaves_the_hosts_loopback_closed_to_pods_unless_asked() {
        let words = |network, pods_see_host| {
            let mut launch = Launch::new("disk.img".into(), crate::Runtime::Vm);
            (launch.network, launch.pods_see_host) = (network, pods_see_host);
            kernel_arguments(&launch, false)
        };
        let events = "ASSNETES_EVENTS=/dev/ttyS1";
        let closed = format!("{events} ASSNETES_CLOSED_TO_PODS=10.0.2.2");
        assert_eq!(words(true, false), closed);
        assert_eq!(words(true, true), events);
        assert_eq!(words(false, false), events);
    }

    #[test]
    fn the_vm_is_cut_off_unless_asked_and_listens_only_on_loopback() {
        let netdev = |network| {
            let all = arguments(
                "-machine q35",
                Some("multi"),
                network,
                Ports {
                    api: 1,
                    http: 2,
                    https: 4,
                    node: 3,
                    window: 5,
                },
            );
            all.split_whitespace()
                .find(|word| word.starts_with("user,"))
                .unwrap()
                .to_owned()
        };
        let forwards = "hostfwd=tcp:127.0.0.1:1-:6443,hostfwd=tcp:127.0.0.1:2-:80,\
                        hostfwd=tcp:127.0.0.1:4-:443,hostfwd=tcp:127.0.0.1:3-:50000,\
                        hostfwd=tcp:127.0.0.1:5-:8383";
        assert_eq!(
            netdev(false),
            format!("user,id=net,ipv6=off,restrict=on,{forwards}")
        );
        assert!(netdev(true).contains("restrict=off"));
    }
}
