//! The disk for backups. It is found by its label, is formatted only when the administrator names
//! it, and is mounted only while in use. In a sandbox a folder stands for it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use protocol::backup::Disk;
use rustix::mount::{self, MountFlags, UnmountFlags};
use wording::{Context, Message, bail, ensure, message};

use crate::children::run_tool;

use crate::layout::SANDBOX_SECOND_DISK;

const LABEL: &str = "assnetes-backups";
const PLACE: &str = "/run/second-disk";

/// How many have it mounted.
static USERS: Mutex<usize> = Mutex::new(0);

fn users() -> MutexGuard<'static, usize> {
    USERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn in_sandbox() -> bool {
    Path::new(SANDBOX_SECOND_DISK).exists()
}

/// Every writable disk that has no node's partitions on it.
pub fn candidates() -> Vec<Disk> {
    if in_sandbox() {
        return vec![Disk {
            name: "second-disk".to_owned(),
            size: crate::mounts::space(SANDBOX_SECOND_DISK).map_or(0, |space| space.total),
            for_backups: true,
            blank: false,
        }];
    }
    survey(Path::new("/sys/block"), Path::new("/dev"))
}

fn survey(descriptions: &Path, devices: &Path) -> Vec<Disk> {
    const EXT4_LABEL: usize = 1024 + 120;
    let text = |file: PathBuf| std::fs::read_to_string(file).unwrap_or_default();
    let describe = |entry: std::fs::DirEntry| {
        let (name, path) = (entry.file_name().into_string().ok()?, entry.path());
        let mut inside = std::fs::read_dir(&path).ok()?.flatten();
        let is_a_nodes =
            inside.any(|it| text(it.path().join("uevent")).contains("PARTNAME=assnetes-"));
        let is_writable = text(path.join("ro")).trim() == "0" && !name.starts_with("sr");
        if is_a_nodes || !is_writable || !path.join("device").exists() {
            return None;
        }
        let mut start = vec![0; 1 << 17];
        File::open(devices.join(&name))
            .ok()?
            .read_exact(&mut start)
            .ok()?;
        Some(Disk {
            name,
            size: text(path.join("size")).trim().parse::<u64>().ok()? * 512,
            for_backups: start[EXT4_LABEL..].starts_with(LABEL.as_bytes()),
            blank: start.iter().all(|byte| *byte == 0),
        })
    };
    let entries = std::fs::read_dir(descriptions)
        .into_iter()
        .flatten()
        .flatten();
    let mut disks = Vec::from_iter(entries.filter_map(describe));
    disks.sort_by(|a, b| a.name.cmp(&b.name));
    disks
}

/// Erases the disk.
pub fn format(name: &str) -> Result<(), Message> {
    ensure!(!in_sandbox(), "second-disk-folder");
    let users = users();
    ensure!(*users == 0, "second-disk-busy");
    let (name, disks) = (name.trim_start_matches("/dev/"), candidates());
    ensure!(
        disks.iter().any(|disk| disk.name == name),
        "second-disk-unknown"
    );
    // Repeating the command that began a schedule must not erase what it has made.
    let is_lost = |disk: &Disk| disk.name == name && check(&format!("/dev/{name}")).is_err();
    if let Some(disk) = disks.iter().find(|disk| disk.for_backups && !is_lost(disk)) {
        bail!("second-disk-formatted", disk = disk.name);
    }
    let (lazy, device) = ("-Elazy_itable_init=1,nodiscard", format!("/dev/{name}"));
    run_tool(
        &[
            "mke2fs",
            "-Fq",
            "-text4",
            "-m0",
            "-Tlargefile",
            "-L",
            LABEL,
            lazy,
            &device,
        ],
        &[0],
    )?;
    Ok(())
}

pub struct Mounted(&'static str);

impl Mounted {
    pub fn open() -> Result<Self, Message> {
        if in_sandbox() {
            return Ok(Self(SANDBOX_SECOND_DISK));
        }
        let mut users = users();
        if *users == 0 {
            mount_it()?;
        }
        *users += 1;
        Ok(Self(PLACE))
    }

    pub fn path(&self) -> &Path {
        Path::new(self.0)
    }
}

/// Repairs what is safe to. Nobody may be using the disk.
fn check(device: &str) -> Result<i32, Message> {
    // This process may have been killed while it had the disk.
    let _ = mount::unmount(PLACE, UnmountFlags::empty());
    run_tool(&["e2fsck", "-p", device], &[0, 1, 2])
        .context(|| message!("second-disk-damaged", device))
}

fn mount_it() -> Result<(), Message> {
    let mut disks = candidates();
    disks.retain(|disk| disk.for_backups);
    let device = match &disks[..] {
        [disk] => format!("/dev/{}", disk.name),
        [] => bail!("second-disk-none"),
        _ => bail!("second-disk-several"),
    };
    check(&device)?;
    fs_err::create_dir_all(PLACE)?;
    let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC | MountFlags::NOATIME;
    mount::mount(&device, PLACE, "ext4", plain, c"errors=remount-ro")
        .map_err(Message::quote)
        .context(|| message!("second-disk-not-mounted", device))?;
    // It may have been made larger.
    let _ = run_tool(&["resize2fs", &device], &[0]);
    Ok(())
}

impl Drop for Mounted {
    fn drop(&mut self) {
        if self.0 == PLACE {
            let mut users = users();
            *users -= 1;
            if *users == 0 {
                let _ = mount::unmount(PLACE, UnmountFlags::empty());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nodes_own_disk_is_never_offered_and_a_used_one_is_not_called_blank() {
        let dir = tempfile::tempdir().unwrap();
        let write = |path: String, content: &[u8]| {
            userfiles::write_atomic(dir.path().join(path), content).unwrap()
        };
        for (name, read_only, label) in [
            ("vda", "0", ""),
            ("vdb", "0", ""),
            ("vdc", "0", LABEL),
            ("vdd", "0", "photos"),
            ("vde", "1", ""),
        ] {
            let mut start = vec![0; 1 << 20];
            start[1144..][..label.len()].copy_from_slice(label.as_bytes());
            write(format!("dev/{name}"), &start);
            for (file, text) in [("ro", read_only), ("size", "2048\n"), ("device", "")] {
                write(format!("sys/{name}/{file}"), text.as_bytes());
            }
        }
        write(
            "sys/vda/vda4/uevent".to_owned(),
            b"PARTN=4\nPARTNAME=assnetes-state\n",
        );
        let disks = survey(&dir.path().join("sys"), &dir.path().join("dev"));
        let found = Vec::from_iter(disks.iter().map(|it| (&*it.name, it.for_backups, it.blank)));
        assert_eq!(
            found,
            [
                ("vdb", false, true),
                ("vdc", true, false),
                ("vdd", false, false)
            ]
        );
    }
}
