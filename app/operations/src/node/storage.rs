//! The node's storage outside the machine.

use std::io::{self, BufReader, BufWriter, Seek};
use std::path::{Path, PathBuf};

use jiff::civil::Time;
use protocol::ClientError;
use protocol::backup::{Header, Recipient};
use protocol::pki::Authority;
use protocol::storage::{Contents, Login, NewStorage, RemoteCopy, Storage, Terms};
use wording::{Context, Message, ensure, message};

use super::Node;
use super::backups::{Counted, key, unfit};
use crate::{Reporter, backup_file};

/// Refuses an address that cannot be a storage's. It needs no node and no login.
pub fn check_storage(storage: &Storage, reporter: &dyn Reporter) -> Result<(), Message> {
    let is_plain = offsite::check_address(&storage.address)?.scheme() == "http";
    if is_plain && storage.protocol == protocol::storage::Protocol::WebDav {
        reporter.warning(message!("node-storage-plain"));
    }
    Ok(())
}

impl Node {
    /// The node tries the storage, and keeps it only if it works. Its backups go there daily `at`.
    pub async fn connect_storage(
        &self,
        storage: Storage,
        login: Login,
        at: Time,
    ) -> Result<(), Message> {
        let new = NewStorage {
            storage,
            login,
            at,
            backups: Recipient::new(self.administrator()?),
            files: Recipient::new(self.administrator()?),
        };
        self.ask(self.client.connect_storage(&new)).await
    }

    /// The node forgets the storage and its login. The copies stay there.
    pub async fn disconnect_storage(&self) -> Result<(), Message> {
        self.ask(self.client.disconnect_storage()).await
    }

    /// The storage, and the copies in it.
    pub async fn storage(&self) -> Result<Contents, Message> {
        self.ask(self.client.storage()).await
    }

    /// How the storage is set up, if there is one, even when it refuses the node.
    pub async fn storage_terms(&self) -> Result<Option<Terms>, Message> {
        match self.client.storage_terms().await {
            // An older node has no such request, and damaged terms must not prevent new ones.
            Err(ClientError::Refused(_)) => Ok(None),
            outcome => self.ask(async { outcome }).await,
        }
    }

    /// Takes a backup into the storage, and gives its name.
    pub async fn send_backup(&self) -> Result<String, Message> {
        self.ask(self.client.send_backup()).await
    }

    /// The copy of this name in the storage.
    pub async fn remote_copy(&self, name: &str) -> Result<RemoteCopy, Message> {
        let mut all = self.storage().await?.copies.into_iter();
        let found = all.find(|copy| copy.name == name);
        found.context(|| message!("node-storage-absent", name))
    }

    /// Deletes it for good.
    pub async fn delete_remote_copy(&self, copy: &RemoteCopy) -> Result<(), Message> {
        self.ask(self.client.delete_remote_copy(&copy.name)).await
    }

    /// Brings a copy to this machine as a new file, which appears only if it is whole. A node's
    /// backup stays sealed, and a file such as a dump is opened.
    pub async fn fetch_remote_copy(
        &self,
        name: &str,
        path: Option<PathBuf>,
        backup_key: Option<&Authority>,
        reporter: &dyn Reporter,
    ) -> Result<PathBuf, Message> {
        let copy = self.remote_copy(name).await?;
        let unfit = || unfit(Path::new(name));
        let header = copy.header.context(|| message!("node-backup-bad-header"));
        let key = key(&header.context(unfit)?, self.reader(backup_key)?).context(unfit)?;
        let path = path.unwrap_or_else(|| {
            let extension = match &copy.file {
                Some(file) if file.ends_with(".tar.gz") => "tar.gz",
                Some(_) => "dt",
                None => "backup",
            };
            format!("{}.{extension}", name.replace('/', "-")).into()
        });
        ensure!(!path.exists(), "node-backup-exists", path);

        let mut sealed = backup_file(&path)?;
        let transfer = reporter.transfer(None, Some(copy.size));
        let mut out = Counted(BufWriter::new(sealed.file()), transfer);
        self.ask(self.client.stored_backup(name, &mut out)).await?;
        drop(out);
        sealed.file().rewind()?;
        let mut input = BufReader::with_capacity(1 << 20, sealed.file());
        let header = Header::read(&mut input).context(unfit)?;
        if copy.file.is_some() {
            let mut opened = backup_file(&path)?;
            io::copy(&mut header.open(&key, input), opened.file()).context(unfit)?;
            opened.commit()?;
        } else {
            protocol::backup::verify(&header, &key, input).context(unfit)?;
            sealed.commit()?;
        }
        Ok(path)
    }
}
