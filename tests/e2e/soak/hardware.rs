//! One node's disk moved from machine to machine, with its settings and its misfortunes. Each
//! boot ends long before Kubernetes is up.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use harness::{User, eventually};

use super::guest_agent;
use crate::Programs;
use crate::node::lan::Lan;
use crate::node::vm::{Hardware, ROOT_A, STATE, Vm, bake_bare, days_ahead, overwrite};

const MAC: &str = "bc:24:11:00:00:01";

const PROXMOX_NETWORK: &str = "version: 1
config:
    - type: physical
      name: eth0
      mac_address: 'bc:24:11:00:00:01'
      subnets:
      - type: static
        address: '192.168.77.5'
        netmask: '255.255.255.0'
        gateway: '192.168.77.1'
    - type: nameserver
      address:
      - '192.168.77.1'
";

/// The firmware has no driver for some disk controllers, so it takes the loader from here.
pub const LOADER_ELSEWHERE: &str = "-device virtio-blk-pci,drive=loader,bootindex=0 -drive \
    if=none,id=loader,readonly=on,driver=raw,offset=1048576,size=268435456,file=baked.img";

#[test]
fn a_node_takes_its_settings_on_any_hardware_and_never_formats_its_state() {
    let (baker, owner, lan) = (User::new(), User::new(), Lan::start());
    bake_bare(&baker, "baked.img", "1.0.0");
    (baker.command("cp", &["--sparse=always", "baked.img", "disk.img"])).ok();

    let fingerprint = on_sata_with_the_owners_cd(&baker, &owner, &lan);
    on_nvme_grown_and_with_a_lost_clock(&baker, &owner, &lan);

    // The first superblock is gone, and so is the seed disk.
    overwrite(&baker, "disk.img", STATE, &[0; 4096]);
    let hardware = Hardware {
        disk: "-device virtio-scsi-pci -device scsi-hd,drive=disk,bootindex=0",
        more: lan.card("e1000e", MAC),
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(&baker, "disk.img");
    vm.wait_for("the state partition is damaged, and is being repaired");
    assert_eq!(vm.wait_for("CA fingerprint: "), fingerprint);
    vm.wait_for("address: 192.168.77.5/24");
    vm.cut_power();

    on_pvscsi_with_a_state_beyond_repair(&baker);

    // Only the time in the file system's header is changed, which no reader would mind.
    overwrite(&baker, "disk.img", ROOT_A + 8, &[1]);
    let hardware = Hardware {
        disk: "-device mptsas1068 -device scsi-hd,drive=disk,wwn=0x5000c50015ea71ac",
        more: LOADER_ELSEWHERE.to_owned(),
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(&baker, "disk.img");
    vm.wait_for("dm-verity device corrupted");
    assert!(!vm.console().contains("booting: "));
}

fn on_sata_with_the_owners_cd(baker: &User, owner: &User, lan: &Lan) -> String {
    let seed = owner.ctl(&["образ", "настройки", "--имя", "Buh.firma.test", "--выход"]);
    seed.arg(baker.path("seed.iso")).ok();
    lan.tell_time(Some(400));
    let cd = "-drive if=none,id=cd,media=cdrom,file=seed.iso -device ide-cd,drive=cd,bus=ide.1";
    let hardware = Hardware {
        disk: "-device ide-hd,drive=disk,bus=ide.0,bootindex=0",
        more: lan.card("e1000", MAC) + cd + guest_agent::PORT + "-vga std",
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(baker, "disk.img");
    vm.wait_for("address: 192.168.77.10/24");
    assert!(vm.says("clock: ").contains("from 192.168.77.1"));
    let status = vm.status_as(owner);
    assert_eq!(days_ahead(status["time"].as_str().unwrap()), 400);
    assert!(
        status["troubles"].as_object().unwrap().is_empty(),
        "{status}"
    );
    vm.ctl_as(baker, &["состояние"]).fails();

    lan.wait_for("renew buh");
    lan.give(11);
    vm.wait_for("address: 192.168.77.11/24");
    let fingerprint = vm.says("CA fingerprint: ");
    the_screen_has_russian_letters(baker, &vm);
    guest_agent::tells_addresses_freezes_and_shuts_down(baker, vm, "192.168.77.11");
    a_bios_says_what_to_choose(baker);
    fingerprint
}

/// With no font, each letter of «Адрес» and «Отпечаток» would be the same sign.
fn the_screen_has_russian_letters(user: &User, vm: &Vm) {
    vm.monitor("screendump screen.ppm");
    let picture = std::fs::read(user.path("screen.ppm")).unwrap();
    let [_, size, _, pixels] = Vec::from_iter(picture.splitn(4, |byte| *byte == b'\n'))[..] else {
        panic!("it is no picture");
    };
    let width: usize = String::from_utf8_lossy(size)
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let letter = |row: usize, column: usize| {
        Vec::from_iter(
            (row * 16..)
                .take(16)
                .map(|y| &pixels[(y * width + column * 8) * 3..][..8 * 3]),
        )
    };
    let shapes = std::collections::BTreeSet::from_iter((0..9).map(|column| letter(2, column)));
    assert_eq!(shapes.len(), 8, "«Отпечаток» has one letter twice");
    assert!(letter(1, 3) == letter(2, 3), "both words have «е» there");
}

/// The node has rewritten its partition table by now.
fn a_bios_says_what_to_choose(user: &User) {
    let words = "-nodefaults -display none -machine graphics=off -serial file:bios.log -drive format=raw,file=disk.img,snapshot=on";
    let words = harness::qemu()
        .into_iter()
        .chain(words.split(' ').map(String::from));
    let _qemu = words
        .fold(user.ctl(&["internal", "tied"]), harness::Run::arg)
        .spawn();
    eventually("the advice", || {
        let said = std::fs::read(user.path("bios.log")).unwrap_or_default();
        let said = String::from_utf8_lossy(&said).into_owned();
        said.contains("needs UEFI").then_some(()).ok_or(said)
    });
}

fn on_nvme_grown_and_with_a_lost_clock(baker: &User, owner: &User, lan: &Lan) {
    baker.command("truncate", &["--size=30G", "disk.img"]).ok();
    let user_data = "#cloud-config\nhostname: kassa\nntp: {servers: [time.test]}\n";
    write_fat_seed(
        baker,
        [
            ("network-config", PROXMOX_NETWORK),
            ("user-data", user_data),
        ],
    );
    lan.tell_time(None);
    let seed = "-drive if=virtio,format=raw,file=seed.img -rtc base=2005-01-01";
    let hardware = Hardware {
        disk: "-device nvme,serial=1,drive=disk,bootindex=0",
        more: lan.card("vmxnet3", MAC) + seed,
        kernel_arguments: "assnetes.dns=192.168.77.300",
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(baker, "disk.img");
    let complaint = vm.wait_for("a wrong setting is ignored: ");
    assert!(complaint.contains("assnetes.dns: \"192.168.77.300\" is not"));
    assert!(vm.wait_for("the clock says ").starts_with("2005-01-01"));
    vm.wait_for("address: 192.168.77.5/24");
    lan.wait_for("5 asks for time.test");
    // This disk names no administrator, so the owner is still the one.
    let status = vm.status_as(owner);
    assert_eq!(days_ahead(status["time"].as_str().unwrap()), 400);
    assert!(status["troubles"]["clock"].is_string(), "{status}");
    assert!(status["space"]["total"].as_u64().unwrap() > 25 << 30);
    vm.cut_power();
}

fn on_pvscsi_with_a_state_beyond_repair(baker: &User) {
    let hole = ["--punch-hole", "--length=30G", "disk.img", "--offset"];
    baker
        .command("fallocate", &hole)
        .arg(STATE.to_string())
        .ok();
    let remains = b"what is left of the ledger; ".repeat(100_000);
    overwrite(baker, "disk.img", STATE, &remains);
    let hardware = Hardware {
        disk: "-device pvscsi -device scsi-hd,drive=disk",
        more: LOADER_ELSEWHERE.to_owned(),
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(baker, "disk.img");
    vm.wait_for("failed: the state partition cannot be repaired; nothing was erased");
    vm.cut_power();
    let mut disk = File::open(baker.path("disk.img")).unwrap();
    let mut found = vec![0; remains.len()];
    disk.seek(SeekFrom::Start(STATE)).unwrap();
    disk.read_exact(&mut found).unwrap();
    assert!(found == remains);
}

fn write_fat_seed(user: &User, files: [(&str, &str); 2]) {
    let mut volume = std::io::Cursor::new(vec![0; 2 << 20]);
    let options = fatfs::FormatVolumeOptions::new().volume_label(*b"CIDATA     ");
    fatfs::format_volume(&mut volume, options).unwrap();
    volume.rewind().unwrap();
    let system = fatfs::FileSystem::new(&mut volume, fatfs::FsOptions::new()).unwrap();
    for (name, content) in files {
        let mut file = system.root_dir().create_file(name).unwrap();
        file.write_all(content.as_bytes()).unwrap();
    }
    system.unmount().unwrap();
    user.write("seed.img", volume.into_inner());
}
