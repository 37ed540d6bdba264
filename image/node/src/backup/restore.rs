//! Restoring, in two steps. The running node unpacks and checks a backup beside its data, and
//! the init commits it with one rename as it begins to reboot. The next boot swaps the two before
//! anything starts, and can be cut off and repeated at any point.

use std::collections::HashSet;
use std::io::{self, BufRead};
use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use protocol::backup::records::{self, Entry, Kind, Record, Summary};
use protocol::backup::{Header, Key};
use protocol::{LastBackup, Status};
use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, XattrFlags};
use wording::{Context, Message, ensure, message};

use super::{FOLDERS, KEYS, STORAGE, contents, path_of};
use crate::cluster_networks::ClusterNetworks;
use crate::control::{self, Command};
use crate::state::{self, LAST_BACKUP, State};

/// Whatever is here can be deleted.
const SCRATCH: &str = "lib/restore/scratch";
/// Whatever is here must be swapped in.
const COMMITTED: &str = "lib/restore/committed";
/// What the running node must be left with.
const SPARE_SPACE: u64 = 400 << 20;

pub fn remove(folder: &Path) -> io::Result<()> {
    match fs_err::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn flush(var: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(std::fs::File::open(var)?)?)
}

/// Frees the space of a restore that was cut short.
pub fn tidy(var: &Path) -> io::Result<()> {
    remove(&var.join(SCRATCH))
}

/// The first step. Until [`commit`], the node is as it was. `stored` is the backup's name, if it
/// is on the second disk or in the storage.
pub fn stage(
    var: &Path,
    key: &Key,
    stored: Option<&str>,
    mut backup: impl BufRead,
) -> Result<Summary, Message> {
    let scratch = var.join(SCRATCH);
    let header = Header::read(&mut backup)?;
    let roster = crate::members::Roster::read().unwrap_or_default();
    if let Some(name) = roster.name_of(&header.fingerprint) {
        wording::bail!("restore-of-worker", name);
    }
    tidy(var)?;
    let (free, needed) = (
        crate::mounts::space(var)?.free,
        header.size.saturating_add(SPARE_SPACE),
    );
    ensure!(
        free >= needed,
        "restore-no-room",
        needed = needed >> 20,
        free = free >> 20
    );
    let staged = unpack(&scratch, &header, key, backup).and_then(|summary| {
        let (time, file) = (summary.time, stored.map(str::to_owned));
        // A cluster that goes back to an earlier backup still has its later ones.
        let is_ours = State::open(&var.join("lib/node"), "")
            .is_ok_and(|state| state.cluster_ca.fingerprint() == header.fingerprint);
        let later = state::last_backup(var).filter(|last| is_ours && last.time >= time);
        state::note_backup(
            &scratch.join("new"),
            &later.unwrap_or(LastBackup { time, file }),
        )?;
        let storage = scratch.join("new").join(STORAGE);
        if var.join(STORAGE).exists() && storage.exists() {
            fs_err::remove_file(storage)?;
        }
        flush(var)?;
        Ok(summary)
    });
    staged
        .inspect_err(|_| drop(tidy(var)))
        .context(|| message!("restore-nothing-changed"))
}

/// A reboot must follow at once, or whatever is written from now on is lost at some later one.
pub fn commit(var: &Path) -> io::Result<()> {
    fs_err::rename(var.join(SCRATCH), var.join(COMMITTED))?;
    // A failure here is no reason to go on running, since the rename may stand.
    drop(flush(var));
    Ok(())
}

fn unpack(
    scratch: &Path,
    header: &Header,
    key: &Key,
    rest: impl BufRead,
) -> Result<Summary, Message> {
    let (numbered, tree) = (scratch.join("numbered"), scratch.join("new"));
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(scratch)?;
    for folder in [&numbered, &tree.join("lib/node"), &tree.join("cache")] {
        fs_err::create_dir_all(folder)?;
    }
    let open = |number: u64| {
        let mut options = fs_err::OpenOptions::new();
        options
            .create(true)
            .write(true)
            .open(numbered.join(number.to_string()))
    };
    let (mut folders, mut made) = (Vec::new(), HashSet::new());
    let summary = records::read(header.open(key, rest), |record| {
        let entry = match record {
            Record::Block {
                number,
                offset,
                bytes,
            } => {
                return Ok(open(number)?.file().write_all_at(bytes, offset)?);
            }
            Record::Entry(entry) => entry,
        };
        let name = path_of(&entry.path);
        ensure!(
            has_a_place(&name, &made),
            "restore-stray-file",
            name = format!("{name:?}")
        );
        let path = tree.join(&name);
        match &entry.kind {
            Kind::Folder => {
                fs_err::create_dir(&path)?;
                made.insert(name);
                folders.push((path, entry));
                return Ok(());
            }
            Kind::File { number, size } => {
                let file = open(*number)?;
                file.set_len(*size)?;
                fs_err::hard_link(file.path(), &path)?;
            }
            Kind::Link(target) => fs_err::os::unix::fs::symlink(path_of(target), &path)?,
            Kind::Pipe => rustix::fs::mknodat(CWD, &path, FileType::Fifo, Mode::empty(), 0)
                .map_err(io::Error::from)?,
        }
        describe(&path, &entry).context(|| message!("restore-file", path = format!("{name:?}")))
    })?;
    for (path, entry) in folders.iter().rev() {
        describe(path, entry).context(|| message!("restore-file", path = format!("{path:?}")))?;
    }
    remove(&numbered)?;
    for name in FOLDERS {
        fs_err::create_dir_all(tree.join(name))?;
    }
    ensure!(
        KEYS.iter().all(|name| tree.join(name).is_file()),
        "restore-no-keys"
    );
    let networks = State::open(&tree.join("lib/node"), "")?.record.networks;
    if networks != ClusterNetworks::current() {
        admit_networks(networks, &control::ask(Command::Status)?)?;
    }
    Ok(summary)
}

/// For a backup whose cluster has other networks than this node's.
pub(super) fn admit_networks(networks: ClusterNetworks, status: &Status) -> Result<(), Message> {
    // The reboot would fall back, to a system that may not know of such networks.
    ensure!(!status.on_probation, "slots-on-probation");
    let addresses = status.addresses.values();
    for address in addresses.filter_map(|text| text.parse::<ipnet::Ipv4Net>().ok()) {
        ensure!(
            networks.check_outside(address.addr()).is_ok(),
            "restore-networks",
            networks = networks.to_string(),
            address = address.addr()
        );
    }
    Ok(())
}

/// Whether it is one of a backup's contents, or is directly in a folder that this backup made.
/// So nothing is ever written through a link.
fn has_a_place(name: &Path, made: &HashSet<PathBuf>) -> bool {
    let is_plain = name
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    let is_root = contents().any(|root| name == Path::new(root));
    is_plain && (is_root || name.parent().is_some_and(|parent| made.contains(parent)))
}

fn describe(path: &Path, entry: &Entry) -> io::Result<()> {
    std::os::unix::fs::lchown(path, Some(entry.owner.0), Some(entry.owner.1))?;
    for (name, value) in &entry.attributes {
        rustix::fs::lsetxattr(path, name.bytes(), &value.bytes(), XattrFlags::empty())?;
    }
    if !matches!(entry.kind, Kind::Link(_)) {
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(entry.mode))?;
    }
    let (tv_sec, tv_nsec) = entry.modified;
    let times = Timestamps {
        last_access: Timespec { tv_sec, tv_nsec },
        last_modification: Timespec { tv_sec, tv_nsec },
    };
    Ok(rustix::fs::utimensat(
        CWD,
        path,
        &times,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

/// The renames that are left of the second step, in order.
pub(super) fn renames(var: &Path) -> Vec<(PathBuf, PathBuf)> {
    let committed = var.join(COMMITTED);
    let aside = |name: &str| (var.join(name), committed.join(name.replace('/', "-")));
    if !committed.exists() {
        return Vec::new();
    }
    // What the kubelet keeps belongs to the pods of the cluster that is being replaced.
    let mut renames = vec![aside("lib/kubelet"), aside("lib/node/keys-lost")];
    for name in contents().chain([LAST_BACKUP]) {
        let new = committed.join("new").join(name);
        if new.exists() {
            renames.extend([aside(name), (new, var.join(name))]);
        }
    }
    renames.retain(|(from, _)| from.exists());
    renames.push((committed, var.join(SCRATCH)));
    renames
}

/// The second step, if a first was taken. Tells whether it was.
pub fn finish(var: &Path) -> io::Result<bool> {
    let renames = renames(var);
    for (from, to) in &renames {
        let folders = [from, to].map(|path| path.parent().unwrap_or(var));
        fs_err::create_dir_all(folders[1])?;
        fs_err::rename(from, to)?;
        for folder in folders {
            fs_err::File::open(folder)?.sync_all()?;
        }
    }
    // It fails unless the folder is empty. A lone node's backups then stay open to the first release.
    let _ = std::fs::remove_dir(var.join(crate::layout::MEMBERSHIP));
    Ok(!renames.is_empty())
}
