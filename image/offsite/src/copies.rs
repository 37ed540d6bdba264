//! Sending, listing, reading and deleting copies.

use std::io::{self, BufRead, Write};

use cluster::settings::Settings;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use protocol::backup::{Header, Key};
use protocol::storage::{Login, RemoteCopy, Retention, Storage};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, ensure, message};

use crate::name::{Name, Series};
use crate::parts::{Reader, Writer};
use crate::retention::surplus;
use crate::store::{Patience, Store};

const FORMAT: u32 = 1;
const LONGEST_MANIFEST: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    size: u64,
    file: Option<String>,
    header: Header,
}

/// A copy that is to be made.
pub struct Sending<'a> {
    pub series: &'a Series,
    /// It goes into the copy's name.
    pub time: Timestamp,
    /// The name of the file that it holds; none for a node's backup.
    pub file: Option<&'a str>,
    /// What it is sealed with, to read it back.
    pub key: &'a Key,
}

/// A storage with its login.
pub struct Remote {
    store: Store,
    parts: Store,
    retention: Retention,
}

impl Remote {
    /// Sends nothing yet. The authorities and the proxy of `site` come on top of the environment's.
    pub fn new(storage: &Storage, login: &Login, site: &Settings) -> Result<Self, Message> {
        Ok(Self {
            store: Store::new(storage, login, site, Patience::Short)?,
            parts: Store::new(storage, login, site, Patience::Long)?,
            retention: storage.retention,
        })
    }

    /// Writes a small file, finds it, reads it and deletes it.
    pub fn probe(&self) -> Result<(), Message> {
        let name = format!("probe-{:08x}", fastrand::u32(..));
        self.store.list("")?;
        self.store.put(&name, name.clone())?;
        let is_listed = self.store.list("")?.files.contains(&name);
        let content = self.store.get(&name, LONGEST_MANIFEST)?;
        self.store.delete(&name)?;
        ensure!(
            is_listed && content.as_deref() == Some(name.as_bytes()),
            "not-read-back"
        );
        Ok(())
    }

    /// Stores the sealed stream that `fill` writes. The copy exists only once it has been read back.
    pub fn send(
        &self,
        sending: &Sending<'_>,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), Message>,
    ) -> Result<RemoteCopy, Message> {
        self.delete_unfinished(sending.series)?;
        let name = Name::new(sending.series, sending.time);
        let manifest = self.write(&name, sending, fill).inspect_err(|_| {
            // What cannot be deleted now goes before the next copy.
            let _ = self.store.delete_folder(&name.to_string());
        })?;
        let text = serde_json::json!(manifest).to_string();
        self.parts.put(&name.manifest(), text)?;
        Ok(described(&name, Some(manifest)))
    }

    fn write(
        &self,
        name: &Name,
        sending: &Sending<'_>,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), Message>,
    ) -> Result<Manifest, Message> {
        // WebDAV makes the folder only after a refusal, which a large request may never get to read.
        self.store.put(&name.part(0), Vec::new())?;
        let mut out = Writer::new(&self.parts, name);
        fill(&mut out)?;
        let size = out.finish()?;
        let read_back = || {
            let mut written = Reader::new(&self.parts, name.clone(), size);
            let header = Header::read(&mut written)?;
            io::copy(&mut header.open(sending.key, written), &mut io::sink())?;
            Ok::<_, Message>(header)
        };
        Ok(Manifest {
            format: FORMAT,
            size,
            file: sending.file.map(str::to_owned),
            header: read_back().context(|| message!("not-read-back"))?,
        })
    }

    /// Parts with no manifest are left by a sender that was killed, or by a deletion that was.
    fn delete_unfinished(&self, series: &Series) -> Result<(), Message> {
        let listing = self.store.list(series.folder())?;
        let folders = listing.folders.iter();
        for name in folders.filter_map(|folder| Name::within(series, folder)) {
            if !listing.files.contains(&format!("{}.json", name.own)) {
                self.store.delete_folder(&name.to_string())?;
            }
        }
        Ok(())
    }

    /// Deletes those of the series that are not needed beside `newest`, which was just sent.
    pub fn prune(
        &self,
        series: &Series,
        newest: &RemoteCopy,
        zone: &TimeZone,
    ) -> Result<(), Message> {
        let time = |copy: &RemoteCopy| Some(copy.header.as_ref()?.time);
        let prune = || {
            let all = self.series(series)?;
            let times = Vec::from_iter(all.iter().filter_map(time));
            let old = time(newest).map(|newest| surplus(&times, newest, self.retention, zone));
            let old = old.unwrap_or_default();
            let is_old = |copy: &&RemoteCopy| time(copy).is_some_and(|time| old.contains(&time));
            (all.iter().filter(is_old)).try_for_each(|copy| self.delete(&copy.name))
        };
        prune().context(|| message!("not-pruned"))
    }

    /// The copies of every series, in the order of their names.
    pub fn list(&self) -> Result<Vec<RemoteCopy>, Message> {
        let mut folders = self.store.list("")?.folders;
        folders.sort();
        let mut all = Vec::new();
        for series in folders.iter().filter_map(|folder| Series::parse(folder)) {
            all.extend(self.series(&series)?);
        }
        Ok(all)
    }

    /// The copies of one, oldest first.
    pub fn series(&self, series: &Series) -> Result<Vec<RemoteCopy>, Message> {
        let names = self.names(series)?.into_iter();
        names
            .map(|name| Ok(described(&name, self.manifest(&name)?)))
            .collect()
    }

    fn names(&self, series: &Series) -> Result<Vec<Name>, Message> {
        let mut files = self.store.list(series.folder())?.files;
        files.sort();
        let name = |file: &String| Name::within(series, file.strip_suffix(".json")?);
        Ok(files.iter().filter_map(name).collect())
    }

    fn manifest(&self, name: &Name) -> Result<Option<Manifest>, Message> {
        let text = self.store.get(&name.manifest(), LONGEST_MANIFEST)?;
        let manifest = text.and_then(|text| serde_json::from_slice::<Manifest>(&text).ok());
        Ok(manifest.filter(|manifest| manifest.format == FORMAT))
    }

    fn find(&self, name: &str) -> Result<Name, Message> {
        let absent = || message!("no-copy", name);
        let found = Name::parse(name).context(absent)?;
        ensure!(self.names(&found.series)?.contains(&found), "no-copy", name);
        Ok(found)
    }

    /// The copy's sealed stream, which only opening it verifies.
    pub fn read(&self, name: &str) -> Result<impl BufRead + use<'_>, Message> {
        let found = self.find(name)?;
        let manifest = self.manifest(&found)?;
        let manifest = manifest.context(|| message!("bad-manifest", name))?;
        let mut parts = Reader::new(&self.parts, found, manifest.size);
        // People choose a copy by its manifest, which is not sealed.
        let header = Header::read(&mut parts.fill_buf()?)?;
        let is_described = serde_json::json!(header) == serde_json::json!(manifest.header);
        ensure!(is_described, "bad-manifest", name);
        Ok(parts)
    }

    /// It is gone from the list before any part of it is.
    pub fn delete(&self, name: &str) -> Result<(), Message> {
        let name = self.find(name)?;
        self.store.delete(&name.manifest())?;
        self.store.delete_folder(&name.to_string())
    }
}

fn described(name: &Name, manifest: Option<Manifest>) -> RemoteCopy {
    let (size, file, header) = match manifest {
        Some(manifest) => (manifest.size, manifest.file, Some(manifest.header)),
        None => (0, None, None),
    };
    RemoteCopy {
        name: name.to_string(),
        size,
        file,
        header,
    }
}
