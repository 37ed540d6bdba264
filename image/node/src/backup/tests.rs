use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use protocol::LastBackup;
use protocol::backup::records::{self, BLOCK, Entry, Kind};
use protocol::backup::{Header, Key, chacha};
use protocol::pki::Authority;
use tempfile::TempDir;

use super::*;
use crate::state::{last_backup, note_backup};

pub fn administrator(folder: &Path) -> (Authority, Recipient) {
    let authority = Authority::open(&folder.join("administrator.pem"), "test").unwrap();
    let recipient = Recipient::new(&authority);
    (authority, recipient)
}

/// A node's `/var`. Memory is preferred, because a backup flushes its whole file system.
fn node(name: &str) -> TempDir {
    let var = tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap();
    crate::state::State::open(&var.path().join("lib/node"), name).unwrap();
    for folder in FOLDERS.into_iter().chain(["tmp", "lib/kubelet"]) {
        fs::create_dir_all(var.path().join(folder)).unwrap();
    }
    for file in ["lib/etcd/db", "lib/membership/members.json"] {
        fs::write(var.path().join(file), name).unwrap();
    }
    var
}

fn noise(seed: u8, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let nonce = ring::aead::Nonce::assume_unique_for_key([0; 12]);
    let key = chacha(&[seed], b"noise");
    let _ = key.seal_in_place_separate_tag(nonce, ring::aead::Aad::empty(), &mut bytes);
    bytes
}

/// All that a restore must bring back.
fn picture(var: &Path) -> BTreeMap<PathBuf, String> {
    let roots = contents()
        .map(|name| var.join(name))
        .filter(|root| root.exists());
    let describe = |entry: walkdir::DirEntry| {
        let (path, about) = (entry.path(), entry.path().symlink_metadata().unwrap());
        let content = about.is_file().then(|| fs::read(path).unwrap());
        let facts = (
            content.map(|bytes| (pricelist::Digest::of(&bytes), about.nlink())),
            fs::read_link(path).ok(),
            (about.mode(), about.uid(), about.modified().unwrap()),
        );
        (
            path.strip_prefix(var).unwrap().to_owned(),
            format!("{facts:?}"),
        )
    };
    roots
        .flat_map(walkdir::WalkDir::new)
        .flatten()
        .map(describe)
        .collect()
}

fn back_up(var: &Path, recipient: &Recipient) -> Vec<u8> {
    let mut backup = Vec::new();
    take::take(var, recipient, &mut backup, || Ok(|| Ok(()))).unwrap();
    backup
}

#[test]
fn a_backup_holds_the_files_as_they_were_during_the_pause() {
    let (old, new) = (node("old"), node("new"));
    let (authority, recipient) = administrator(old.path());
    let volume = old.path().join("lib/local-path/том");
    let file = |name: &str| volume.join(name);
    fs::create_dir(&volume).unwrap();
    let names = [
        "patched", "shrunk", "regrown", "renamed", "deleted", "zeroed", "linked",
    ];
    for (seed, name) in (0..).zip(names) {
        fs::write(file(name), noise(seed, 3 * BLOCK + 5)).unwrap();
    }
    let open = |name| fs::File::options().write(true).open(file(name)).unwrap();
    let (mut backup, mut expected) = (Vec::new(), None);
    let pause = || {
        open("patched").write_all_at(b"new", BLOCK as u64 - 1)?;
        open("shrunk").set_len(10)?;
        open("regrown").set_len(10)?;
        open("regrown").set_len(5 * BLOCK as u64)?;
        open("zeroed").write_all(&[0; BLOCK])?;
        fs::rename(file("renamed"), file("moved"))?;
        fs::remove_file(file("deleted"))?;
        fs::hard_link(file("linked"), file("twin"))?;
        fs::write(volume.join(std::ffi::OsStr::from_bytes(b"\xff%41\n")), "")?;
        fs::set_permissions(file("moved"), fs::Permissions::from_mode(0o2750))?;
        symlink("/etc/passwd", file("link"))?;
        expected = Some(picture(old.path()));
        Ok(|| Ok(fs::write(file("patched"), "too late")?))
    };
    let summary = take::take(old.path(), &recipient, &mut backup, pause).unwrap();
    assert_eq!(summary.volumes, 1);
    // Each file was sent once, and then only its changed blocks.
    assert!(
        backup.len() < (names.len() * 3 + 3) * BLOCK,
        "{}",
        backup.len()
    );
    assert!(!backup.windows(11).any(|bytes| bytes == b"PRIVATE KEY"));

    let header = Header::read(&mut &backup[..]).unwrap();
    assert!(header.key(&administrator(new.path()).0).is_none());
    let before = picture(new.path());
    let staged = restore::stage(
        new.path(),
        &header.key(&authority).unwrap(),
        None,
        &backup[..],
    );
    assert_eq!((staged.unwrap(), picture(new.path())), (summary, before));
    assert!(!restore::finish(new.path()).unwrap());
    restore::commit(new.path()).unwrap();
    assert!(restore::finish(new.path()).unwrap());
    restore::tidy(new.path()).unwrap();
    assert_eq!(Some(picture(new.path())), expected);
    assert!(!restore::finish(new.path()).unwrap());
}

#[test]
fn a_restore_that_is_cut_off_after_any_rename_is_finished_by_the_next_boot() {
    let old = node("old");
    let recipient = administrator(old.path()).1;
    let backup = back_up(old.path(), &recipient);
    for done in 0.. {
        let new = node("new");
        fs::write(new.path().join("lib/local-path/stale"), "").unwrap();
        fs::write(new.path().join("lib/node/keys-lost"), "").unwrap();
        restore::stage(new.path(), &recipient.key, None, &backup[..]).unwrap();
        restore::commit(new.path()).unwrap();
        let renames = restore::renames(new.path());
        for (from, to) in &renames[..done] {
            fs::rename(from, to).unwrap();
        }
        restore::finish(new.path()).unwrap();
        assert_eq!(picture(new.path()), picture(old.path()), "{done}");
        assert_eq!(crate::state::loss(new.path()).unwrap(), None);
        assert!(last_backup(new.path()).is_some(), "{done}");
        if done == renames.len() {
            return assert!(done > 10);
        }
    }
}

#[test]
fn a_lone_nodes_backup_leaves_no_workers_behind() {
    let (lone, new) = (node("lone"), node("new"));
    fs::remove_dir_all(lone.path().join(crate::layout::MEMBERSHIP)).unwrap();
    let recipient = administrator(lone.path()).1;
    let backup = back_up(lone.path(), &recipient);
    restore::stage(new.path(), &recipient.key, None, &backup[..]).unwrap();
    restore::commit(new.path()).unwrap();
    restore::finish(new.path()).unwrap();
    assert_eq!(picture(new.path()), picture(lone.path()));
}

#[test]
fn a_damaged_backup_is_refused_and_changes_nothing() {
    let (old, new) = (node("old"), node("new"));
    let recipient = administrator(old.path()).1;
    fs::write(old.path().join("lib/etcd/wal"), noise(0, 200_000)).unwrap();
    let (backup, before) = (back_up(old.path(), &recipient), picture(new.path()));
    let refusal = |key: &Key, bytes: &[u8]| {
        let error = restore::stage(new.path(), key, None, bytes).unwrap_err();
        assert!(!restore::finish(new.path()).unwrap());
        assert_eq!(picture(new.path()), before);
        assert!(!new.path().join("lib/restore/scratch").exists());
        format!("{error:#}")
    };
    let mut rest = &backup[..];
    Header::read(&mut rest).unwrap();
    let (start, piece) = (backup.len() - rest.len(), (1 << 16) + 16);
    for place in (0..start)
        .step_by(7)
        .chain([start, start + piece, backup.len() - 1])
    {
        let mut altered = backup.clone();
        altered[place] ^= 1;
        refusal(&recipient.key, &altered);
        refusal(&recipient.key, &backup[..place]);
    }
    let cut = refusal(&recipient.key, &backup[..start + 2 * piece]);
    assert!(
        cut.contains("nothing was changed: the backup is damaged"),
        "{cut}"
    );
    refusal(&recipient.key, &[&backup[..], b"x"].concat());
    refusal(
        &recipient.key,
        &[&backup[..start + piece], &backup[start + 2 * piece..]].concat(),
    );
    refusal(&administrator(old.path()).1.key, &backup);
    assert!(refusal(&recipient.key, b"assnetes-backup 2\n").contains("use a newer one"));
}

#[test]
fn nothing_is_restored_outside_a_backups_own_folders() {
    let (new, outside) = (node("new"), tempfile::tempdir().unwrap());
    let recipient = administrator(new.path()).1;
    let about = outside.path().metadata().unwrap();
    let entry = |path: &str, kind| Entry {
        path: Raw::of(path.as_bytes()),
        kind,
        mode: 0o700,
        owner: (about.uid(), about.gid()),
        modified: (0, 0),
        attributes: BTreeMap::new(),
    };
    let absolute = format!("{}/x", outside.path().display());
    for stray in ["lib/etcd/link/x", "lib/etcd/..", "lib/machine", &absolute] {
        let entries = [
            entry("lib/etcd", Kind::Folder),
            entry("lib/etcd/link", Kind::Link(Raw::of_path(outside.path()))),
            entry(stray, Kind::Folder),
        ];
        let summary = serde_json::from_value(serde_json::json!({
            "time": jiff::Timestamp::UNIX_EPOCH, "pausedMs": 0, "entries": 3, "volumes": 0,
        }));
        let (mut backup, header) = (
            Vec::new(),
            Header::new("a".into(), "b".into(), 0, &recipient),
        );
        let mut out =
            zstd::Encoder::new(header.seal(&recipient.key, &mut backup).unwrap(), 1).unwrap();
        records::write_end(&mut out, &entries, &summary.unwrap()).unwrap();
        out.finish().unwrap().finish().unwrap();
        let error = restore::stage(new.path(), &recipient.key, None, &backup[..]).unwrap_err();
        assert!(format!("{error:#}").contains("stray file"), "{error:#}");
    }
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_last_backup_after_a_restore_is_that_one_or_a_later_one_of_the_same_cluster() {
    let (old, other) = (node("old"), node("other"));
    let recipient = administrator(old.path()).1;
    let backup = back_up(old.path(), &recipient);
    let (time, file) = (jiff::Timestamp::now(), Some("later".to_owned()));
    for (var, expected) in [(old.path(), "later"), (other.path(), "restored")] {
        let file = file.clone();
        note_backup(var, &LastBackup { time, file }).unwrap();
        restore::stage(var, &recipient.key, Some("restored"), &backup[..]).unwrap();
        restore::commit(var).unwrap();
        restore::finish(var).unwrap();
        assert_eq!(last_backup(var).unwrap().file.unwrap(), expected);
    }
}

#[test]
fn a_restored_machine_takes_the_clusters_keys_and_stays_a_machine_of_its_own() {
    let (old, heir) = (node("old"), node("heir"));
    let read = |var: &TempDir, name| fs::read(var.path().join("lib/node").join(name)).unwrap();
    let own = read(&heir, "installation");
    let recipient = administrator(old.path()).1;
    let backup = back_up(old.path(), &recipient);
    restore::stage(heir.path(), &recipient.key, None, &backup[..]).unwrap();
    restore::commit(heir.path()).unwrap();
    restore::finish(heir.path()).unwrap();
    crate::state::State::open(&heir.path().join("lib/node"), "").unwrap();
    assert_eq!(read(&heir, "cluster-ca.pem"), read(&old, "cluster-ca.pem"));
    assert_eq!(read(&heir, "installation"), own);
    assert_ne!(read(&old, "installation"), own);
}

#[test]
fn a_backups_networks_must_not_hide_the_nodes_own_address() {
    let admit = |address: &str, on_probation| {
        let status = protocol::Status {
            addresses: [("eth0".to_owned(), address.to_owned())].into(),
            on_probation,
            ..Default::default()
        };
        super::restore::admit_networks(Default::default(), &status).map_err(|it| it.to_string())
    };
    assert_eq!(admit("192.168.1.5/24", false), Ok(()));
    assert!(
        admit("10.200.0.5/24", false)
            .unwrap_err()
            .contains("10.200.0.5")
    );
    assert!(
        admit("192.168.1.5/24", true)
            .unwrap_err()
            .contains("probation")
    );
}
