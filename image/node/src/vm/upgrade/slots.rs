//! The two slots as the boot partition describes them.
//!
//! systemd-boot starts the entry with the highest number in its name. One that ends in `+1` has
//! a single try: the loader renames it to `+0-1` as it starts it, and from then on puts it last.

use std::io;

use wording::{Context, Message, message};

use super::fat::{Disk, Volume};
use crate::release::{DESCRIPTION, ENTRIES, INITRAMFS, KERNEL, Release, Slot};

/// In a slot's folder: why its probation failed.
const FAILURE: &str = "failure";
/// The same as a message, which the first release neither reads nor writes.
const FAILURE_MESSAGE: &str = "failure.json";
/// What `failure` holds after a rollback.
const BY_HAND: &str = "it was rolled back by hand";

/// Why a slot's probation ended without its being kept.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    ByHand,
    Because(Message),
}

/// Of two entries for one boot, the greater is the later word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It will be booted once, on probation.
    Waiting,
    /// It has been, and has not proved healthy.
    Tried,
    Good,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub number: u32,
    pub standing: Standing,
    pub slot: Slot,
}

impl Entry {
    fn name(self) -> String {
        let tries = match self.standing {
            Standing::Waiting => "+1",
            Standing::Tried => "+0-1",
            Standing::Good => "",
        };
        format!("assnetes-{}-{}{tries}.conf", self.number, self.slot)
    }

    fn parse(name: &str) -> Option<Self> {
        let name = name.strip_prefix("assnetes-")?.strip_suffix(".conf")?;
        let (name, standing) = match name.split_once('+') {
            None => (name, Standing::Good),
            Some((name, "1")) => (name, Standing::Waiting),
            Some((name, _)) => (name, Standing::Tried),
        };
        let (number, slot) = name.split_once('-')?;
        Some(Self {
            number: number.parse().ok()?,
            slot: Slot::ALL.into_iter().find(|it| it.to_string() == slot)?,
            standing,
        })
    }
}

/// Every change leaves, at each of its writes, an entry to boot whose files are whole.
pub struct Slots<D>(pub Volume<D>);

impl<D: Disk> Slots<D> {
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let names = self.0.list(ENTRIES)?;
        Ok(names.iter().filter_map(|name| Entry::parse(name)).collect())
    }

    /// Nothing for a slot that is empty or half written.
    pub fn standing(&self, slot: Slot) -> io::Result<Option<Standing>> {
        Ok(self.entry(slot)?.map(|entry| entry.standing))
    }

    fn entry(&self, slot: Slot) -> io::Result<Option<Entry>> {
        let entries = self.entries()?.into_iter();
        Ok(entries.filter(|entry| entry.slot == slot).max())
    }

    pub fn release(&self, slot: Slot) -> Result<Release, Message> {
        let path = format!("{}/{DESCRIPTION}", slot.folder());
        let read = || io::Result::Ok(serde_json::from_slice(&self.0.read(&path)?)?);
        read().context(|| message!("slots-unreadable", path))
    }

    pub fn failure(&self, slot: Slot) -> Option<Failure> {
        let read = |name: &str| self.0.read(&format!("{}/{name}", slot.folder())).ok();
        let text = String::from_utf8_lossy(&read(FAILURE)?).into_owned();
        let message = read(FAILURE_MESSAGE).and_then(|json| serde_json::from_slice(&json).ok());
        Some(match text == BY_HAND {
            true => Failure::ByHand,
            false => Failure::Because(message.unwrap_or_else(|| Message::quote(text))),
        })
    }

    /// Puts a release into `slot`, to be booted next. While `write_root` runs, no entry leads there.
    pub fn fill(
        &self,
        slot: Slot,
        release: &Release,
        [kernel, initramfs]: [&[u8]; 2],
        write_root: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), Message> {
        self.remove_entries(slot, None)?;
        let folder = slot.folder();
        for name in self.0.list(&folder)? {
            self.0.remove(&format!("{folder}/{name}"))?;
        }
        write_root()?;
        let description = serde_json::to_vec(release).map_err(Message::quote)?;
        for (name, content) in [
            (KERNEL, kernel),
            (INITRAMFS, initramfs),
            (DESCRIPTION, &description),
        ] {
            let added = self.0.add(&format!("{folder}/{name}"), content);
            added.context(|| message!("slots-unwritable", name))?;
        }
        self.try_next(slot)
    }

    /// Has the next boot try `slot`.
    pub fn try_next(&self, slot: Slot) -> Result<(), Message> {
        let last = self.entries()?.into_iter().map(|entry| entry.number).max();
        self.enter(Entry {
            number: last.unwrap_or(0).saturating_add(1),
            standing: Standing::Waiting,
            slot,
        })
    }

    /// The loader has done this already, unless the firmware cannot write to the disk.
    pub fn count_try(&self, slot: Slot) -> Result<(), Message> {
        self.set_standing(slot, Standing::Tried)
    }

    /// Ends a probation: `slot` is booted from now on.
    pub fn pass(&self, slot: Slot) -> Result<(), Message> {
        self.set_standing(slot, Standing::Good)?;
        let remove = |name| self.0.remove(&format!("{}/{name}", slot.folder()));
        Ok([FAILURE, FAILURE_MESSAGE]
            .into_iter()
            .try_for_each(remove)?)
    }

    /// Ends a probation: the other slot is booted again.
    pub fn fail(&self, slot: Slot, failure: &Failure) -> Result<(), Message> {
        self.count_try(slot)?;
        let add = |name: &str, text: String| {
            self.0
                .add(&format!("{}/{name}", slot.folder()), text.as_bytes())
        };
        let Failure::Because(cause) = failure else {
            return Ok(add(FAILURE, BY_HAND.to_owned())?);
        };
        add(FAILURE_MESSAGE, serde_json::json!(cause).to_string())?;
        Ok(add(FAILURE, cause.to_string())?)
    }

    fn set_standing(&self, slot: Slot, standing: Standing) -> Result<(), Message> {
        let entry = self.entry(slot)?.context(|| message!("slots-no-entry"))?;
        self.enter(Entry { standing, ..entry })
    }

    /// A new file and then a removal, because a rename that is cut leaves two names on one cluster.
    fn enter(&self, entry: Entry) -> Result<(), Message> {
        if !self.entries()?.contains(&entry) {
            let text = self.release(entry.slot)?.entry(entry.slot);
            (self.0).add(&format!("{ENTRIES}/{}", entry.name()), text.as_bytes())?;
        }
        Ok(self.remove_entries(entry.slot, Some(entry))?)
    }

    fn remove_entries(&self, slot: Slot, but: Option<Entry>) -> io::Result<()> {
        for name in self.0.list(ENTRIES)? {
            let goes = match Entry::parse(&name) {
                Some(entry) => entry.slot == slot && Some(entry) != but,
                // A cut can leave only an entry's short name, which the loader passes over.
                None => name.contains('~'),
            };
            if goes {
                self.0.remove(&format!("{ENTRIES}/{name}"))?;
            }
        }
        Ok(())
    }
}
