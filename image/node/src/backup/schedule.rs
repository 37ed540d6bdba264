//! Backups that the node takes by itself, onto its second disk.

use std::io::{self, BufReader, BufWriter, Seek};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::Path;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Header, Lock, SCHEDULE};
use crate::console::{LastBackup, Status};
use crate::control::{Control, Order};
use crate::vm::second_disk::{self, Mounted};

const FORMAT: u32 = 1;
const EXTENSION: &str = ".backup";

/// When to back up, and how many to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The period.
    pub every_minutes: NonZeroU32,
    /// Any one of the moments at which a backup is due.
    pub from: Timestamp,
    /// How many of this cluster's backups stay on the disk.
    pub keep: NonZeroU16,
}

impl Plan {
    /// A backup is due in each period that has had none, so one that was missed while the node
    /// was off is made up for, and a clock that jumps back does not stop them.
    fn is_due(&self, last: Option<Timestamp>, now: Timestamp) -> bool {
        let length = i64::from(self.every_minutes.get()) * 60;
        let period =
            |time: Timestamp| (time.as_second() - self.from.as_second()).div_euclid(length);
        last.is_none_or(|last| period(last) != period(now))
    }
}

/// A disk that is not the node's own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Disk {
    /// The kernel's name for it.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// Whether it was formatted for backups.
    pub for_backups: bool,
    /// Whether its start is all zero.
    pub blank: bool,
}

/// A backup on the second disk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stored {
    /// Its file's name.
    pub name: String,
    /// Its file's size.
    pub size: u64,
    /// None if that is damaged.
    pub header: Option<Header>,
}

/// The schedule, the disks and the backups on them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// None if backups are not scheduled.
    pub plan: Option<Plan>,
    /// The disks that could hold backups.
    pub disks: Vec<Disk>,
    /// Oldest first.
    pub backups: Vec<Stored>,
}

/// `backup-schedule.json`.
#[derive(Serialize, Deserialize)]
pub struct Schedule {
    format: u32,
    plan: Plan,
    lock: Lock,
    last: Option<Timestamp>,
}

fn schedule_file() -> std::path::PathBuf {
    Path::new("/var").join(SCHEDULE)
}

impl Schedule {
    pub fn read() -> anyhow::Result<Option<Self>> {
        let text = match fs_err::read(schedule_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let schedule = serde_json::from_slice::<Self>(&text).ok();
        let schedule = schedule.filter(|schedule| schedule.format == FORMAT);
        schedule
            .map(Some)
            .context("the schedule of backups cannot be read; set it again")
    }

    fn write(&self) -> io::Result<()> {
        userfiles::write_private(schedule_file(), serde_json::to_vec(self)?)
    }

    /// Sets it, after erasing the disk `format` if one is named.
    pub fn begin(plan: Plan, lock: Lock, format: Option<&str>) -> anyhow::Result<Self> {
        format.map_or(Ok(()), second_disk::format)?;
        Mounted::open()?;
        let (format, last) = (FORMAT, None);
        let schedule = Self {
            format,
            plan,
            lock,
            last,
        };
        schedule.write()?;
        Ok(schedule)
    }

    pub fn end() -> io::Result<()> {
        match fs_err::remove_file(schedule_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub fn is_due(&self) -> bool {
        self.plan.is_due(self.last, Timestamp::now())
    }

    /// The fingerprint of the administrator who can read its backups.
    pub fn reader(&self) -> &str {
        &self.lock.administrator
    }

    /// Gives the new file's name. It displaces an old one only once it has been read back.
    pub fn back_up(mut self) -> anyhow::Result<String> {
        let disk = Mounted::open()?;
        userfiles::remove_unfinished(disk.path())?;
        let now = Timestamp::now();
        self.last = Some(now);
        let node: Status = Control::connect()?.ask(Order::Status)?;
        let prune = || {
            let all = list(disk.path())?;
            let old = surplus(&all, &node.fingerprint, self.plan.keep.get().into());
            // The backups of a node that has not come up may be worth less than its old ones.
            let mut old = old.iter().filter(|_| node.ready);
            old.try_for_each(|old| fs_err::remove_file(disk.path().join(&old.name)))
        };
        let before = list(disk.path())?;
        // If fewer are to be kept now, that must free a full disk.
        prune()?;
        let number = before.iter().filter_map(number).max().unwrap_or(0) + 1;
        let name = format!("{number:06}-{}{EXTENSION}", now.strftime("%Y%m%d-%H%M"));
        let mut file = userfiles::AtomicFile::create(disk.path().join(&name))?;
        super::of_this_node(&self.lock, BufWriter::with_capacity(1 << 20, file.file())).map_err(
            |error| match error.downcast_ref().map(io::Error::kind) {
                Some(io::ErrorKind::StorageFull) => {
                    error.context("no room; make the second disk larger, or keep fewer backups")
                }
                _ => error,
            },
        )?;
        let written = file.file();
        written.sync_all()?;
        rustix::fs::fadvise(&written, 0, None, rustix::fs::Advice::DontNeed)?;
        written.rewind()?;
        let mut written = BufReader::with_capacity(1 << 20, written);
        let header = Header::read(&mut written)?;
        let summary = super::verify(&header, &self.lock.key, written);
        let time = summary
            .context("the second disk does not give back what was written")?
            .time;
        file.commit()?;
        self.write()?;
        super::note_good(
            "/var".as_ref(),
            &LastBackup {
                time,
                file: Some(name.clone()),
            },
        )?;
        prune()?;
        Ok(name)
    }
}

/// Backups are ordered by their numbers, since a clock can be wrong.
fn number(backup: &Stored) -> Option<u64> {
    Some(backup.name.split_once('-')?.0.parse::<u32>().ok()?.into())
}

/// All but the last `kept` of this cluster's. Another cluster's may be the only ones it has.
fn surplus<'a>(all: &'a [Stored], cluster: &str, kept: usize) -> Vec<&'a Stored> {
    let is_ours = |backup: &&Stored| {
        number(backup).is_some()
            && backup
                .header
                .as_ref()
                .is_some_and(|it| it.fingerprint == cluster)
    };
    all.iter().filter(is_ours).rev().skip(kept).collect()
}

fn list(folder: &Path) -> io::Result<Vec<Stored>> {
    let read = |file: fs_err::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        let about = file.metadata().ok()?;
        (name.ends_with(EXTENSION) && about.is_file()).then(|| {
            let opened = fs_err::File::open(file.path()).ok();
            let header = opened.and_then(|file| Header::read(&mut BufReader::new(file)).ok());
            Stored {
                name,
                size: about.len(),
                header,
            }
        })
    };
    let mut all = Vec::from_iter(fs_err::read_dir(folder)?.flatten().filter_map(read));
    all.sort_by_key(|backup| (number(backup), backup.name.clone()));
    Ok(all)
}

pub fn overview() -> anyhow::Result<Overview> {
    let disks = second_disk::candidates();
    Ok(Overview {
        plan: Schedule::read()?.map(|schedule| schedule.plan),
        backups: match disks.iter().any(|disk| disk.for_backups) {
            true => list(Mounted::open()?.path())?,
            false => Vec::new(),
        },
        disks,
    })
}

/// Reads a backup from the second disk.
pub fn with_stored<T>(
    name: &str,
    read: impl FnOnce(BufReader<fs_err::File>) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let disk = Mounted::open()?;
    let is_there = list(disk.path())?.iter().any(|backup| backup.name == name);
    ensure!(is_there, "the second disk has no such backup");
    read(BufReader::with_capacity(
        1 << 20,
        fs_err::File::open(disk.path().join(name))?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_backup_is_due_in_each_period_whatever_the_clock_does() {
        let at = |text: &str| format!("2030-01-{text}:00Z").parse().unwrap();
        let plan = Plan {
            every_minutes: NonZeroU32::new(24 * 60).unwrap(),
            from: at("20T03:00"),
            keep: NonZeroU16::MIN,
        };
        assert!(plan.is_due(None, at("10T12:00")));
        for (now, due) in [
            ("10T23:00", false),
            ("11T02:59", false),
            ("11T03:00", true),
            ("25T12:00", true),
            ("01T12:00", true),
        ] {
            assert_eq!(plan.is_due(Some(at("10T12:00")), at(now)), due, "{now}");
        }
    }

    #[test]
    fn only_this_clusters_oldest_backups_are_deleted() {
        let dir = tempfile::tempdir().unwrap();
        let lock = super::super::tests::administrator(dir.path()).1;
        for (name, cluster) in [
            ("000001-b.backup", "other"),
            ("000002-z.backup", "ours"),
            ("000010-a.backup", "ours"),
            ("000009-y.backup", "ours"),
            ("by-hand.backup", "ours"),
        ] {
            let file = std::fs::File::create(dir.path().join(name)).unwrap();
            let header = Header::new("node".to_owned(), cluster.to_owned(), 0, &lock);
            header.seal(&lock.key, file).unwrap();
        }
        std::fs::write(dir.path().join("000000-damaged.backup"), "").unwrap();
        let all = list(dir.path()).unwrap();
        let names = Vec::from_iter(surplus(&all, "ours", 1).into_iter().map(|old| &old.name));
        assert_eq!(names, ["000009-y.backup", "000002-z.backup"]);
    }
}
