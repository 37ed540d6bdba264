//! The node as a virtual machine.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::Context;
use node::layout::{API_PORT, NODE_PORT};
use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin};

use super::{Folder, Helper, Launch, Ports};
use crate::disk::Image;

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
const FIRMWARE: &[&str] = &[
    "/usr/share/OVMF/OVMF_CODE_4M.fd",
    "/usr/share/OVMF/OVMF_CODE.fd",
    "/usr/share/edk2/ovmf/OVMF_CODE.fd",
    "/usr/share/edk2/x64/OVMF_CODE.4m.fd",
];

pub struct Monitor {
    input: Option<ChildStdin>,
    pub emulated: bool,
}

impl Monitor {
    pub async fn power_down(&mut self) {
        self.send("system_powerdown").await;
    }

    /// If QEMU has ended, the console says why.
    async fn send(&mut self, command: &str) {
        if let Some(input) = &mut self.input {
            let _ = input
                .write_all(format!("{{\"execute\": \"{command}\"}}\n").as_bytes())
                .await;
        }
    }
}

/// The words that run Debian 13's QEMU with its own libraries. It is fetched on first use.
fn debian_qemu() -> Result<Vec<String>, components::Error> {
    let tree = components::Cache::default().debian(&["qemu-system-x86"])?;
    let within = |path: &str| tree.root.join("usr").join(path).display().to_string();
    Ok(vec![
        within("lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"),
        "--library-path".to_owned(),
        within("lib/x86_64-linux-gnu"),
        within("bin/qemu-system-x86_64"),
        "-L".to_owned(),
        within("share/qemu"),
        "-L".to_owned(),
        within("share/seabios"),
    ])
}

/// The words that run QEMU, and the number of threads that it may emulate with. Before 8.1 it has a
/// race between them that now and then crashes the guest.
fn emulator() -> anyhow::Result<(Vec<String>, &'static str)> {
    let own = std::process::Command::new(QEMU)
        .arg("--version")
        .output()
        .ok();
    let own = own.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    if own
        .as_ref()
        .is_some_and(|banner| kvm_works() || !is_racy(banner))
    {
        return Ok((vec![QEMU.to_owned()], "multi"));
    }
    match debian_qemu() {
        Ok(words) => Ok((words, "multi")),
        Err(_) if own.is_some() => Ok((vec![QEMU.to_owned()], "single")),
        Err(cause) => Err(cause).context(
            "нет QEMU, и взять его из Debian не удалось; установите его: apt-get install qemu-system-x86",
        ),
    }
}

/// Of a banner such as `QEMU emulator version 7.2.19 (Debian …)`.
fn is_racy(banner: &str) -> bool {
    let numbers = banner
        .split([' ', '.'])
        .filter_map(|word| word.parse::<u32>().ok());
    numbers.take(2).lt([8, 1])
}

pub fn firmware() -> anyhow::Result<&'static str> {
    let firmware = FIRMWARE
        .iter()
        .copied()
        .find(|path| Path::new(path).exists());
    firmware.context("нет прошивки UEFI; установите её: apt-get install ovmf")
}

pub async fn start(
    launch: &Launch,
    image: &Image,
    folder: &mut Folder,
) -> anyhow::Result<(Child, Monitor)> {
    let firmware = firmware()?;
    let variables = fs_err::read(firmware.replace("CODE", "VARS"))?;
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
    let (qemu, threads) = tokio::task::spawn_blocking(emulator).await??;
    let arguments = arguments(
        firmware,
        emulated.then_some(threads),
        launch.network,
        folder.ports(),
    );
    command.args(qemu).args(arguments.split_whitespace());
    command.args(["-m", &launch.memory.to_string()]);
    if let Some(seed) = &launch.seed {
        command.args(["-drive", &seed_drive(seed)?]);
    }
    if emulated {
        let extra = "type=11,value=io.systemd.boot.kernel-cmdline-extra";
        command.args(["-smbios", &format!("{extra}={WHEN_EMULATED}")]);
    }
    let mut process = command.stdout(std::process::Stdio::null()).spawn()?;
    let input = process.stdin.take();
    let mut monitor = Monitor { input, emulated };
    monitor.send("qmp_capabilities").await;
    Ok((process, monitor))
}

fn seed_drive(seed: &Path) -> anyhow::Result<String> {
    let path = (seed.canonicalize().ok().filter(|path| path.is_file())).with_context(|| {
        let seed = seed.display();
        format!("нет файла {seed}; запишите его командой «1sctl образ настройки»")
    })?;
    let path = path
        .to_str()
        .context("путь к диску с настройками не в UTF-8")?;
    let path = path.replace(',', ",,");
    Ok(format!("if=virtio,format=raw,readonly=on,file={path}"))
}

/// The node runs on a copy of the image. A rebaked image replaces the system and keeps the data.
fn refresh_disk(image: &Image, folder: &mut Folder) -> anyhow::Result<()> {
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
fn arguments(firmware: &str, threads: Option<&str>, network: bool, ports: Ports) -> String {
    // Newer processors' vector instructions are slower to emulate than to go without.
    let processor = match threads {
        Some(threads) => &format!("-accel tcg,thread={threads},tb-size=1024 -cpu Westmere"),
        None => "-accel kvm -cpu host",
    };
    let cores = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let restrict = if network { "off" } else { "on" };
    let Ports { api, http, node } = ports;
    format!(
        "-nodefaults -display none -machine q35,smm=off,sata=off {processor} -smp {cores}
         -drive if=pflash,format=raw,readonly=on,file={firmware}
         -drive if=pflash,format=raw,file=firmware.fd
         -drive if=none,id=disk,format=raw,discard=unmap,file={DISK}
         -device virtio-blk-pci,drive=disk,bootindex=0 -device virtio-rng-pci
         -drive if=none,id=second,format=raw,discard=unmap,file={SECOND_DISK}
         -device virtio-blk-pci,drive=second
         -netdev user,id=net,ipv6=off,restrict={restrict},\
         hostfwd=tcp:127.0.0.1:{api}-:{API_PORT},hostfwd=tcp:127.0.0.1:{http}-:80,\
         hostfwd=tcp:127.0.0.1:{node}-:{NODE_PORT}
         -device virtio-net-pci,netdev=net,romfile=
         -chardev file,id=console,append=on,path=console.log -serial chardev:console -qmp stdio"
    )
}

pub fn become_tied(program: &OsStr, arguments: &[OsString]) -> anyhow::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let error = std::process::Command::new(program).args(arguments).exec();
    Err(error).with_context(|| format!("не запустить {}", program.display()))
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
    fn the_vm_is_cut_off_unless_asked_and_listens_only_on_loopback() {
        let netdev = |network| {
            let all = arguments(
                "code.fd",
                Some("multi"),
                network,
                Ports {
                    api: 1,
                    http: 2,
                    node: 3,
                },
            );
            all.split_whitespace()
                .find(|word| word.starts_with("user,"))
                .unwrap()
                .to_owned()
        };
        let forwards = "hostfwd=tcp:127.0.0.1:1-:6443,hostfwd=tcp:127.0.0.1:2-:80,\
                        hostfwd=tcp:127.0.0.1:3-:50000";
        assert_eq!(
            netdev(false),
            format!("user,id=net,ipv6=off,restrict=on,{forwards}")
        );
        assert!(netdev(true).contains("restrict=off"));
    }
}
