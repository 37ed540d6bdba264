//! Backups that the node takes by itself, onto its second disk.

use std::io::{self, BufReader, BufWriter, Seek, Write};

use std::path::Path;

use jiff::Timestamp;
use protocol::LastBackup;
use protocol::backup::{Header, Overview, Plan, Recipient, Stored};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, ensure, message};

use super::subject::Subject;
use crate::backup::SCHEDULE;
use crate::vm::second_disk::{self, Mounted};

const FORMAT: u32 = 1;
const EXTENSION: &str = ".backup";

/// `backup-schedule.json`.
#[derive(Serialize, Deserialize)]
pub struct Schedule {
    format: u32,
    plan: Plan,
    #[serde(rename = "lock")]
    recipient: Recipient,
    last: Option<Timestamp>,
}

fn schedule_file() -> std::path::PathBuf {
    Path::new("/var").join(SCHEDULE)
}

impl Schedule {
    pub fn read() -> Result<Option<Self>, Message> {
        let text = match fs_err::read(schedule_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let schedule = serde_json::from_slice::<Self>(&text).ok();
        let schedule = schedule.filter(|schedule| schedule.format == FORMAT);
        schedule.map(Some).context(|| message!("schedule-damaged"))
    }

    pub fn required() -> Result<Self, Message> {
        Self::read()?.context(|| message!("schedule-none"))
    }

    fn write(&self) -> io::Result<()> {
        userfiles::write_private(schedule_file(), serde_json::to_vec(self)?)
    }

    /// Sets it, after erasing the disk `format` if one is named.
    pub fn begin(plan: Plan, recipient: Recipient, format: Option<&str>) -> Result<(), Message> {
        format.map_or(Ok(()), second_disk::format)?;
        Mounted::open()?;
        let (format, last) = (FORMAT, None);
        let schedule = Self {
            format,
            plan,
            recipient,
            last,
        };
        Ok(schedule.write()?)
    }

    pub fn end() -> io::Result<()> {
        match fs_err::remove_file(schedule_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub fn is_due(&self) -> bool {
        (self.plan).is_due(self.last, Timestamp::now(), &crate::site::time_zone())
    }

    /// The fingerprint of the administrator who can read its backups.
    pub fn reader(&self) -> &str {
        &self.recipient.administrator
    }

    /// Gives the new file's name. It displaces an old one only once it has been read back.
    pub fn back_up(mut self, subject: Subject<'_>) -> Result<String, Message> {
        let disk = Mounted::open()?;
        userfiles::remove_unfinished(disk.path())?;
        let (node, recipient, now) = (
            subject.status()?,
            subject.recipient(&self.recipient),
            Timestamp::now(),
        );
        self.last = Some(now);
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
        let whose = subject
            .0
            .map(|worker| format!("-{worker}"))
            .unwrap_or_default();
        let name = format!(
            "{number:06}-{}{whose}{EXTENSION}",
            now.strftime("%Y%m%d-%H%M")
        );
        let mut file = userfiles::AtomicFile::create(disk.path().join(&name))?;
        let mut out = BufWriter::with_capacity(1 << 20, file.file());
        if let Err(cause) = subject.write(&recipient, &mut out) {
            // What a full disk has refused is still in the buffer.
            let is_full = out
                .flush()
                .is_err_and(|error| error.kind() == io::ErrorKind::StorageFull);
            ensure!(!is_full, "schedule-no-room", cause);
            return Err(cause);
        }
        drop(out);
        let written = file.file();
        written.sync_all()?;
        rustix::fs::fadvise(&written, 0, None, rustix::fs::Advice::DontNeed)
            .map_err(io::Error::from)?;
        written.rewind()?;
        let mut written = BufReader::with_capacity(1 << 20, written);
        let header = Header::read(&mut written)?;
        ensure!(
            header.fingerprint == node.fingerprint,
            "schedule-not-read-back"
        );
        let summary = protocol::backup::verify(&header, &recipient.key, written);
        let time = summary.context(|| message!("schedule-not-read-back"))?.time;
        file.commit()?;
        if subject.0.is_none() {
            self.write()?;
        }
        subject.note(&LastBackup {
            time,
            file: Some(name.clone()),
        })?;
        prune()?;
        Ok(name)
    }
}

/// Backups are ordered by their numbers, since a clock can be wrong.
fn number(backup: &Stored) -> Option<u64> {
    Some(backup.name.split_once('-')?.0.parse::<u32>().ok()?.into())
}

/// All but the last `kept` of one node's. Another's may be the only ones it has.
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

pub fn overview() -> Result<Overview, Message> {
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
    read: impl FnOnce(BufReader<fs_err::File>) -> Result<T, Message>,
) -> Result<T, Message> {
    let disk = Mounted::open()?;
    let is_there = list(disk.path())?.iter().any(|backup| backup.name == name);
    ensure!(is_there, "schedule-no-backup");
    read(BufReader::with_capacity(
        1 << 20,
        fs_err::File::open(disk.path().join(name))?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_clusters_oldest_backups_are_deleted() {
        let dir = tempfile::tempdir().unwrap();
        let recipient = crate::backup::tests::administrator(dir.path()).1;
        for (name, cluster) in [
            ("000001-b.backup", "other"),
            ("000002-z.backup", "ours"),
            ("000010-a.backup", "ours"),
            ("000009-y.backup", "ours"),
            ("by-hand.backup", "ours"),
        ] {
            let file = std::fs::File::create(dir.path().join(name)).unwrap();
            let header = Header::new("node".to_owned(), cluster.to_owned(), 0, &recipient);
            header.seal(&recipient.key, file).unwrap();
        }
        std::fs::write(dir.path().join("000000-damaged.backup"), "").unwrap();
        let all = list(dir.path()).unwrap();
        let names = Vec::from_iter(surplus(&all, "ours", 1).into_iter().map(|old| &old.name));
        assert_eq!(names, ["000009-y.backup", "000002-z.backup"]);
    }
}
