//! The storage outside the machine, and the daily backups that go there.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use cluster::Cluster;
use jiff::Timestamp;
use offsite::pod::Access;
use offsite::{Remote, Sending, Series};
use protocol::storage::{Contents, NewStorage, Terms};
use protocol::{LastBackup, Status};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, message};

use super::subject::Subject;
use crate::backup::STORAGE;
use crate::control::{self, Command};

const FORMAT: u32 = 1;

/// `storage.json`.
#[derive(Serialize, Deserialize)]
pub struct Connected {
    format: u32,
    #[serde(flatten)]
    settings: NewStorage,
    /// When the last backup began, or else when the storage was connected.
    last: Timestamp,
}

fn file() -> PathBuf {
    Path::new("/var").join(STORAGE)
}

/// Ends the names of this node's series. A trial restore on another machine gets series of its
/// own, so its copies never displace these.
fn sender(fingerprint: &str) -> io::Result<String> {
    let installation = crate::state::installation()?;
    Ok(pricelist::Digest::of([fingerprint, &installation].concat()).hex())
}

impl Connected {
    pub fn read() -> Result<Option<Self>, Message> {
        let text = match fs_err::read(file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let connected = serde_json::from_slice::<Self>(&text).ok();
        let connected = connected.filter(|connected| connected.format == FORMAT);
        connected.map(Some).context(|| message!("storage-damaged"))
    }

    pub fn required() -> Result<Self, Message> {
        Self::read()?.context(|| message!("storage-none"))
    }

    fn write(&self) -> io::Result<()> {
        userfiles::write_private(file(), serde_json::to_vec(self)?)
    }

    /// Keeps the settings only if they work. It takes no backup, since this may be a fresh node
    /// that is about to be restored.
    pub fn begin(settings: NewStorage) -> Result<(), Message> {
        let earlier = Self::read().ok().flatten();
        let connected = Self {
            format: FORMAT,
            settings,
            last: earlier.map_or_else(Timestamp::now, |earlier| earlier.last),
        };
        connected.remote()?.probe()?;
        Ok(connected.write()?)
    }

    pub fn end() -> io::Result<()> {
        match fs_err::remove_file(file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub fn remote(&self) -> Result<Remote, Message> {
        let NewStorage { storage, login, .. } = &self.settings;
        Remote::new(storage, login, &crate::site::outgoing())
    }

    pub fn is_due(&self) -> bool {
        (self.settings).is_due(self.last, Timestamp::now(), &crate::site::time_zone())
    }

    /// The fingerprint of the administrator who can read its copies.
    pub fn reader(&self) -> &str {
        &self.settings.backups.administrator
    }

    pub fn terms(self) -> Terms {
        let NewStorage { storage, at, .. } = self.settings;
        Terms { storage, at }
    }

    pub fn contents(self) -> Result<Contents, Message> {
        Ok(Contents {
            copies: self.remote()?.list()?,
            storage: self.settings.storage,
            at: self.settings.at,
        })
    }

    /// Gives the new copy's name. It displaces old ones only once it has been read back.
    pub fn back_up(mut self, subject: Subject<'_>) -> Result<String, Message> {
        let (node, remote) = (subject.status()?, self.remote()?);
        let series = Series::of_node(&sender(&node.fingerprint)?)?;
        let (recipient, time) = (&subject.recipient(&self.settings.backups), Timestamp::now());
        let sending = Sending {
            series: &series,
            time,
            file: None,
            key: &recipient.key,
        };
        let copy = remote.send(&sending, |out| subject.write(recipient, out))?;
        if subject.0.is_none() {
            self.last = time;
            self.write()?;
        }
        subject.note(&LastBackup {
            time,
            file: Some(copy.name.clone()),
        })?;
        // The backups of a node that has not come up may be worth less than its old ones.
        if node.ready {
            remote.prune(&series, &copy, &crate::site::time_zone())?;
        }
        Ok(copy.name)
    }
}

/// Reads a copy from the storage.
pub fn with_copy<T>(
    name: &str,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T, Message>,
) -> Result<T, Message> {
    let remote = Connected::required()?.remote()?;
    let mut copy = remote.read(name)?;
    read(&mut copy)
}

/// Tells the cluster's operators of the storage, or that there is none.
pub fn publish() -> Result<(), Message> {
    let fingerprint = control::ask::<Status>(Command::Status)?.fingerprint;
    let sender = sender(&fingerprint)?;
    let access = Connected::read()?.map(|Connected { settings, .. }| {
        Access::new(
            settings.storage,
            settings.login,
            settings.files,
            fingerprint,
            sender,
        )
    });
    crate::single_thread()?.block_on(async {
        let cluster = Cluster::new(crate::configs::client("kubepkg").await?, "node");
        match access {
            Some(access) => access.publish(&cluster).await?,
            None => Access::withdraw(&cluster).await?,
        }
        Ok(())
    })
}
