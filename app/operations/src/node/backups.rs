//! Taking, checking, scheduling and restoring a node's backups.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use protocol::LastBackup;
use protocol::api::NewSchedule;
use protocol::backup::{Header, Key, Overview, Plan, Recipient, Summary};
use protocol::pki::Authority;
use wording::{Context, Message, Worded, ensure, message};

use super::{Node, Target, Wait, upload};
use crate::{Reporter, Transfer, backup_file};

/// A backup that has been read to its end, and is whole.
pub struct Backup {
    pub header: Header,
    pub summary: Summary,
}

impl Worded for Backup {
    fn message(&self) -> Message {
        let (node, time, volumes) = (
            &self.header.node,
            moment(self.summary.time),
            self.summary.volumes,
        );
        message!("node-backup", node, time, volumes)
    }
}

/// A backup to bring to this machine.
pub struct Fetch {
    /// A new file; by default it is named after the node and the time.
    pub file: Option<PathBuf>,
    /// The worker to back up, instead of the node itself.
    pub worker: Option<String>,
    /// One from the second disk, instead of a new one.
    pub stored: Option<String>,
    /// The key of the administrator for whom that was made, if the node has another now.
    pub backup_key: Option<Authority>,
}

pub struct Fetched {
    pub backup: Backup,
    pub file: PathBuf,
    pub size: u64,
}

/// Where a backup is.
pub enum Source {
    File(PathBuf),
    /// On the node's second disk, under this name.
    Stored(String),
    /// In the node's storage, under this name.
    Remote(String),
}

/// A restore that has been checked as far as its header. It will replace all that the node has.
pub struct Restore {
    pub header: Header,
    source: Source,
    key: Key,
}

/// A time as people read it.
pub fn moment(time: jiff::Timestamp) -> String {
    time.strftime("%d.%m.%Y %H:%M:%S UTC").to_string()
}

/// Reads all of a file. It takes only the key from `target`, and needs no node.
pub fn verify(file: &Path, target: &Target) -> Result<Backup, Message> {
    read_whole(reader(file)?, &target.administrator()?).context(|| unfit(file))
}

fn reader(path: &Path) -> Result<impl BufRead + use<>, Message> {
    let file = std::fs::File::open(path).context(|| message!("node-file-not-opened", path))?;
    Ok(BufReader::with_capacity(1 << 20, file))
}

pub(super) fn unfit(file: &Path) -> Message {
    message!("node-backup-unfit", file)
}

pub(super) fn key(header: &Header, administrator: &Authority) -> Result<Key, Message> {
    header.key(administrator).context(|| {
        message!(
            "node-backup-other-key",
            fingerprint = format!("{:?}", header.administrator)
        )
    })
}

fn read_whole(mut file: impl BufRead, administrator: &Authority) -> Result<Backup, Message> {
    let header = Header::read(&mut file)?;
    let summary = protocol::backup::verify(&header, &key(&header, administrator)?, file)?;
    Ok(Backup { header, summary })
}

pub(super) struct Counted<W>(pub W, pub Box<dyn Transfer>);

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write(bytes)
            .inspect(|length| self.1.advance(*length as u64))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Node {
    /// The key that is to open a backup.
    pub(super) fn reader<'a>(
        &'a self,
        given: Option<&'a Authority>,
    ) -> Result<&'a Authority, Message> {
        given.map_or_else(|| self.administrator(), Ok)
    }

    /// The schedule, and what is on the second disk.
    pub async fn backups(&self) -> Result<Overview, Message> {
        self.ask(self.client.backups()).await
    }

    /// Takes a backup onto the second disk, and gives its name.
    pub async fn store_backup(&self) -> Result<String, Message> {
        self.ask(self.client.store_backup()).await
    }

    /// The file appears only once it has been read back.
    pub async fn fetch_backup(
        &self,
        fetch: Fetch,
        reporter: &dyn Reporter,
    ) -> Result<Fetched, Message> {
        let path = match (fetch.file, &fetch.stored) {
            (Some(file), _) => file,
            (None, Some(name)) => name.into(),
            (None, None) => {
                let now = jiff::Zoned::now().strftime("%Y%m%d-%H%M%S");
                let name = self.status().await?.distro.replace(['/', '\\', ':'], "-");
                format!("{name}-{now}.backup").into()
            }
        };
        ensure!(!path.exists(), "node-backup-exists", path);
        let mut file = backup_file(&path)?;
        let mut out = Counted(BufWriter::new(file.file()), reporter.transfer(None, None));
        let recipient = Recipient::new(self.administrator()?);
        match &fetch.stored {
            Some(name) => self.ask(self.client.stored_backup(name, &mut out)).await?,
            None => {
                self.ask(
                    self.client
                        .back_up(fetch.worker.as_deref(), &recipient, &mut out),
                )
                .await?
            }
        }
        drop(out);
        let size = file.file().stream_position()?;
        file.file().rewind()?;
        let administrator = self.reader(fetch.backup_key.as_ref())?;
        let backup =
            read_whole(BufReader::new(file.file()), administrator).context(|| unfit(&path))?;
        file.commit()?;
        if fetch.stored.is_none() {
            let last = LastBackup {
                time: backup.summary.time,
                file: None,
            };
            let noted = self
                .ask(self.client.note_backup(fetch.worker.as_deref(), &last))
                .await;
            noted.context(|| message!("node-backup-not-noted", path))?;
        }
        Ok(Fetched {
            backup,
            file: path,
            size,
        })
    }

    /// Sets the schedule, after erasing the disk `format` if one is named, and gives the name of
    /// the first backup.
    pub async fn begin_schedule(
        &self,
        plan: Plan,
        format: Option<String>,
    ) -> Result<String, Message> {
        let recipient = Recipient::new(self.administrator()?);
        let schedule = NewSchedule {
            plan,
            recipient,
            format,
        };
        self.ask(self.client.begin_schedule(&schedule)).await
    }

    /// Its backups stay.
    pub async fn end_schedule(&self) -> Result<(), Message> {
        self.ask(self.client.end_schedule()).await
    }

    /// Changes nothing. `backup_key` is that of the backup's administrator, if it is another.
    pub async fn plan_restore(
        &self,
        source: Source,
        backup_key: Option<&Authority>,
    ) -> Result<Restore, Message> {
        let (name, header) = match &source {
            Source::File(file) => (file.as_path(), Header::read(&mut reader(file)?)),
            Source::Remote(name) => {
                let copy = self.remote_copy(name).await?;
                ensure!(copy.file.is_none(), "node-storage-not-a-node", name);
                (
                    Path::new(name),
                    copy.header.context(|| message!("node-backup-bad-header")),
                )
            }
            Source::Stored(name) => {
                let mut all = self.backups().await?.backups.into_iter();
                let found = all.find(|backup| backup.name == *name);
                let found = found.context(|| message!("node-backup-absent"))?;
                (
                    Path::new(name),
                    found.header.context(|| message!("node-backup-bad-header")),
                )
            }
        };
        let header = header.context(|| unfit(name))?;
        let key = key(&header, self.reader(backup_key)?).context(|| unfit(name))?;
        Ok(Restore {
            header,
            source,
            key,
        })
    }

    /// The node reboots into the backup, and takes the fingerprint that is in it.
    pub async fn restore(
        &mut self,
        restore: Restore,
        wait: Wait,
        reporter: &dyn Reporter,
    ) -> Result<(), Message> {
        let Restore {
            header,
            source,
            key,
        } = restore;
        let before = self.status().await?;
        let summary = match source {
            Source::File(file) => {
                let content = upload(&file, reporter).await?;
                self.ask(self.client.restore(&key, content)).await?
            }
            Source::Stored(name) | Source::Remote(name) => {
                self.ask(self.client.restore_stored(&key, &name)).await?
            }
        };
        let backup = Backup { header, summary };
        reporter.progress(message!("node-restore-accepted", backup));
        if backup.header.fingerprint != before.fingerprint {
            self.expect(&backup.header.fingerprint)?;
            reporter.progress(message!("node-restore-keys"));
        }
        self.next_boot(&before, wait, reporter).await.map(drop)
    }
}
