//! Finding this boot's settings: on NoCloud disks, in what was kept of them, and in the kernel's
//! arguments.

use std::fs::File;
use std::io::{self, Read};

use protocol::pki::Authority;
use rustix::mount::{self, MountFlags, UnmountFlags};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, ensure, message};

use super::Machine;

use crate::settings::{self, Reading, Settings};

/// It belongs to the machine and not to the cluster, so a backup leaves it out.
const KEPT: &str = "/var/lib/machine/settings.json";
const FORMAT: u32 = 1;
const PLACE: &str = "/run/seed";
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Kept {
    format: u32,
    settings: Settings,
}

/// Puts the settings in force, and names each wrong one on the console. A ticket is not kept with them.
pub fn apply(machine: &Machine) -> Result<(&'static Settings, Option<String>), Message> {
    let (kept, is_lost) = match read_kept() {
        Ok(kept) => (kept, false),
        Err(error) => {
            let text = message!("seed-kept-lost", kept = KEPT, cause = error);
            machine.console.trouble("settings", text);
            (Settings::default(), true)
        }
    };
    let mut readings = Vec::from_iter(disks().into_iter().map(|(device, kind)| {
        let mut reading = Reading::default();
        if let Err(error) = read_disk(&device, kind, &mut reading) {
            (reading.complaints).push(message!("seed-disk", device, cause = error));
        }
        reading
    }));
    let mut arguments = Reading::from_arguments(&fs_err::read_to_string("/proc/cmdline")?);
    let wanted = (arguments.settings.clone()).over(merge(&mut readings, &kept));
    let networks = crate::state::networks().or(wanted.cluster_networks);
    for reading in readings.iter_mut().chain([&mut arguments]) {
        reading.keep_outside(networks.unwrap_or_default());
    }
    let mut settings = merge(&mut readings, &kept);
    let ticket = arguments.settings.ticket.take().or(settings.ticket.take());
    let complaints = readings.into_iter().flat_map(|reading| reading.complaints);
    if is_lost && settings.administrator_ca.is_none() {
        // The lost file may have taken the node away from whoever baked it.
        let folder = tempfile::tempdir()?;
        let nobody = Authority::open(&folder.path().join("ca"), "nobody")?;
        settings.administrator_ca = Some(nobody.certificate().to_owned());
    } else if settings != kept
        && let Err(error) = keep(settings.clone())
    {
        machine.console.warn(error);
    }
    arguments.settings.over(settings).put_in_force()?;
    for (number, complaint) in (1..).zip(complaints.chain(arguments.complaints)) {
        let text = message!("settings-ignored", complaint);
        machine.console.trouble(&format!("setting {number}"), text);
    }
    Ok((settings::current(), ticket))
}

/// A sound disk with the map `assnetes` replaces what was kept, but for the keys: it must not hand
/// the node back to whoever baked it. Any other only adds to it: a hypervisor's own, which cannot
/// name most settings; one with a mistake; and one with nothing but keys, whose owner must still
/// find the node at its address.
fn merge(disks: &mut [Reading], kept: &Settings) -> Settings {
    let are_sound = disks.iter().all(|disk| disk.complaints.is_empty());
    let has_keys_alone = |Reading { settings, .. }: &Reading| {
        *settings != Settings::default() && *settings == settings.clone().keys()
    };
    let replaces = |disk: &Reading| disk.has_own_map && !has_keys_alone(disk);
    let mut base = kept.clone();
    if are_sound && disks.iter().any(replaces) {
        base = base.keys();
    } else if are_sound && disks.iter().any(|disk| disk.settings.cards.is_some()) {
        // These were those of the network that the node is leaving.
        (base.dns, base.routes, base.mtu) = (None, None, None);
    }
    // The disk that the owner wrote has the last word over the hypervisor's.
    disks.sort_by_key(|disk| disk.settings.administrator_ca.is_some());
    (disks.iter()).fold(base, |lower, disk| disk.settings.clone().over(lower))
}

fn read_kept() -> Result<Settings, Message> {
    let kept: Kept = match std::fs::read(KEPT) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Settings::default()),
        text => serde_json::from_slice(&text?).map_err(Message::quote)?,
    };
    ensure!(
        kept.format == FORMAT,
        "seed-kept-newer",
        format = kept.format
    );
    Ok(kept.settings)
}

fn keep(settings: Settings) -> io::Result<()> {
    let format = FORMAT;
    let text = serde_json::to_vec_pretty(&Kept { format, settings })?;
    userfiles::write_private(KEPT, text)
}

/// The devices labelled `cidata`, each with its kind of file system.
fn disks() -> Vec<(String, &'static str)> {
    let all = std::fs::read_dir("/sys/class/block").into_iter().flatten();
    let all = all.flatten().filter(|entry| {
        let description = std::fs::read_to_string(entry.path().join("uevent"));
        let is_ours = description.is_ok_and(|text| text.contains("PARTNAME=assnetes-"));
        !is_ours && entry.file_name() != "dm-0"
    });
    let mut found = Vec::from_iter(all.filter_map(|entry| {
        let device = format!("/dev/{}", entry.file_name().display());
        let mut start = Vec::new();
        let mut disk = File::open(&device).ok()?.take(34 << 10);
        disk.read_to_end(&mut start).ok()?;
        Some((device, seed_kind(&start)?))
    }));
    found.sort();
    found
}

fn seed_kind(start: &[u8]) -> Option<&'static str> {
    let has = |offset: usize, text: &str| {
        let found = start.get(offset..offset + text.len());
        found.is_some_and(|found| found.eq_ignore_ascii_case(text.as_bytes()))
    };
    let labelled = |offset| has(offset, "cidata ") || has(offset, "cidata\0");
    if has(32769, "CD001") && labelled(32808) {
        Some("iso9660")
    } else if has(54, "FAT") && labelled(43) || has(82, "FAT32") && labelled(71) {
        Some("vfat")
    } else {
        None
    }
}

fn read_disk(device: &str, kind: &str, reading: &mut Reading) -> Result<(), Message> {
    fs_err::create_dir_all(PLACE)?;
    let flags = MountFlags::RDONLY | MountFlags::NODEV | MountFlags::NOSYMFOLLOW;
    mount::mount(device, PLACE, kind, flags, None)
        .map_err(Message::quote)
        .context(|| message!("seed-not-mounted"))?;
    let outcome = read_files(reading);
    mount::unmount(PLACE, UnmountFlags::DETACH).map_err(std::io::Error::from)?;
    outcome
}

fn read_files(reading: &mut Reading) -> Result<(), Message> {
    let present = Vec::from_iter(fs_err::read_dir(PLACE)?.flatten());
    let mut any = false;
    for name in settings::FILES {
        // A plain ISO 9660 has no hyphens, and an editor may add an extension.
        let is_it = |file: &&fs_err::DirEntry| {
            let stem = file.path().file_stem().unwrap_or_default().to_owned();
            (stem.to_string_lossy().replace('_', "-")).eq_ignore_ascii_case(name)
        };
        if let Some(file) = present.iter().find(is_it) {
            let about = file.metadata()?;
            let fits = about.is_file() && about.len() <= LARGEST_FILE;
            ensure!(fits, "seed-large-file", name);
            reading.read_file(name, &fs_err::read(file.path())?);
            any = true;
        }
    }
    ensure!(any, "seed-empty", files = settings::FILES[..]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disk(user_data: &str, ca: Option<&str>) -> Reading {
        let mut reading = Reading::default();
        reading.read_file("user-data", user_data.as_bytes());
        reading.settings.administrator_ca = ca.map(str::to_owned);
        reading
    }

    #[test]
    fn a_disk_replaces_what_was_kept_but_for_the_keys_and_a_mistake_loses_nothing() {
        let kept = disk("assnetes: {hostname: old, ntp: a}", Some("mine")).settings;
        let merged = |disks: &mut [Reading]| {
            let settings = merge(disks, &kept);
            let [name, ca] = [settings.host_name, settings.administrator_ca].map(Option::unwrap);
            format!("{name} {ca} {}", settings.ntp.is_some())
        };
        assert_eq!(merged(&mut []), "old mine true");
        let keyless = disk("assnetes: {hostname: new}", None);
        assert_eq!(merged(&mut [keyless]), "new mine false");
        let wrong = disk("assnetes: {hostname: '-'}", None);
        assert_eq!(merged(&mut [wrong]), "old mine true");
        let keys = || disk("assnetes: {}", Some("next"));
        assert_eq!(merged(&mut [keys()]), "old next true");
        let hypervisors = || disk("hostname: new", None);
        assert_eq!(merged(&mut [keys(), hypervisors()]), "new next true");
        let owners = disk("assnetes: {hostname: own}", Some("next"));
        assert_eq!(merged(&mut [owners, hypervisors()]), "own next false");
        let blank = disk("assnetes: {}", None);
        assert_eq!(merge(&mut [blank], &kept), kept.clone().keys());
    }

    #[test]
    fn a_hypervisors_disk_changes_only_what_it_names() {
        let rest = "ntp: a, clock: hardware, proxy: 'p:3128', no-proxy: b, mirror: m";
        let owners = |first: &str| {
            let reading = disk(&format!("assnetes: {{{first}, {rest}}}"), Some("mine"));
            assert_eq!(reading.complaints, []);
            reading.settings
        };
        let kept = owners("hostname: old, ip: 10.0.0.5/24, dns: 10.0.0.1");

        let mut drive = [disk("hostname: new", None)];
        let renamed = owners("hostname: new, ip: 10.0.0.5/24, dns: 10.0.0.1");
        assert_eq!(merge(&mut drive, &kept), renamed);

        let dhcp = "{version: 2, ethernets: {eth0: {dhcp4: true}}}";
        drive[0].read_file("network-config", dhcp.as_bytes());
        let moved = owners("hostname: new, ip: 'eth0:dhcp'");
        assert_eq!(merge(&mut drive, &kept), moved);
    }
}
