//! The requests about backups, and the threads that keep their schedules.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use protocol::Status;
use protocol::api::NewSchedule;
use protocol::backup::{Key, Summary};
use protocol::storage::{NewStorage, is_remote};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use wording::{Message, ensure, message};

use super::exclusive::{self, Permit};
use super::schedule::{self, Schedule};
use super::storage::{self, Connected};
use super::subject::Subject;
use crate::backup::restore;
use crate::control::{self, Command};
use crate::layout::RUN;
use crate::members::Roster;

const LOOK_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(15 * 60);
/// A boot is not slowed by a backup, unless it has taken this many seconds already.
const BOOT_SECONDS: u64 = 15 * 60;

/// Whether the cluster has yet to hear of the storage as it is now. A restore may have changed it.
static UNPUBLISHED: AtomicBool = AtomicBool::new(true);

/// Where scheduled backups go. Each place has a schedule of its own, and fails by itself.
#[derive(Clone, Copy)]
enum Place {
    SecondDisk,
    Storage,
}

/// A backup that is unpacked and verified. Unless the init commits it, dropping this deletes it.
pub struct Staged {
    pub summary: Summary,
    _permit: Permit,
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = restore::tidy(Path::new("/var"));
    }
}

/// Reads a backup from the second disk or the storage, whichever its name is of.
pub fn with_named<T>(
    name: &str,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T, Message>,
) -> Result<T, Message> {
    match is_remote(name) {
        true => storage::with_copy(name, read),
        false => schedule::with_stored(name, |mut file| read(&mut file)),
    }
}

/// From the second disk or the storage if a backup there is named, and else from `upload`.
pub fn stage(
    key: &Key,
    stored: Option<&str>,
    upload: impl Read,
    _permit: Permit,
) -> Result<Staged, Message> {
    let var = Path::new("/var");
    let summary = match stored {
        Some(name) => with_named(name, |file| restore::stage(var, key, stored, file)),
        None => restore::stage(var, key, None, BufReader::with_capacity(1 << 18, upload)),
    }?;
    Ok(Staged { summary, _permit })
}

pub fn begin_schedule(new: NewSchedule) -> Result<String, Message> {
    Schedule::begin(new.plan, new.recipient, new.format.as_deref())?;
    store_now()
}

pub fn end_schedule() -> Result<(), Message> {
    Schedule::end()?;
    Place::SecondDisk.noted(Ok(()))
}

pub fn store_now() -> Result<String, Message> {
    Schedule::required()?;
    Place::SecondDisk.noted(Place::SecondDisk.back_up_all())
}

/// Connects a storage, or with nothing disconnects it.
pub fn set_storage(new: Option<NewStorage>) -> Result<(), Message> {
    match new {
        Some(new) => Connected::begin(new)?,
        None => Connected::end()?,
    }
    UNPUBLISHED.store(true, Ordering::SeqCst);
    Place::Storage.noted(Ok(()))
}

pub fn send_now() -> Result<String, Message> {
    Connected::required()?;
    Place::Storage.noted(Place::Storage.back_up_all())
}

impl Place {
    /// Keeps the console up to date with the last attempt.
    fn noted<T>(self, outcome: Result<T, Message>) -> Result<T, Message> {
        let trouble = match (self, &outcome) {
            (Self::SecondDisk, Err(cause)) => Some(message!("schedule-failed", cause)),
            (Self::Storage, Err(cause)) => Some(message!("storage-failed", cause)),
            (Self::SecondDisk, Ok(_)) => (Schedule::read().ok().flatten())
                .filter(|schedule| is_gone(schedule.reader()))
                .map(|_| message!("schedule-old-key")),
            (Self::Storage, Ok(_)) => (Connected::read().ok().flatten())
                .filter(|storage| is_gone(storage.reader()))
                .map(|_| message!("storage-old-key")),
        };
        let topic = match self {
            Self::SecondDisk => "backup",
            Self::Storage => "storage",
        };
        let _ = control::ask::<()>(Command::Trouble(topic.to_owned(), trouble));
        outcome
    }

    fn back_up(self, subject: Subject<'_>) -> Result<String, Message> {
        match self {
            Self::SecondDisk => Schedule::required()?.back_up(subject),
            Self::Storage => Connected::required()?.back_up(subject),
        }
    }

    /// The workers whose last backup to this place has failed.
    fn missed(self) -> MutexGuard<'static, Vec<String>> {
        static MISSED: [Mutex<Vec<String>>; 2] = [const { Mutex::new(Vec::new()) }; 2];
        MISSED[self as usize]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the name of this node's own backup.
    fn back_up_all(self) -> Result<String, Message> {
        let name = self.back_up(Subject(None))?;
        self.back_up_workers(|_| true).map(|()| name)
    }

    /// One that fails does not keep the others from their backups.
    fn back_up_workers(self, is_wanted: impl Fn(&String) -> bool) -> Result<(), Message> {
        let roster = Roster::read()?;
        let names = roster
            .workers()
            .map(|(name, ..)| name)
            .filter(|name| is_wanted(name));
        let failure = |name: &String| {
            Some((
                name.clone(),
                message!(
                    "member-not-backed-up",
                    name,
                    cause = self.back_up(Subject(Some(name))).err()?
                ),
            ))
        };
        let (missed, failures): (Vec<_>, Vec<_>) = names.filter_map(failure).unzip();
        *self.missed() = missed;
        ensure!(
            failures.is_empty(),
            "member-others-backed-up",
            failures = Message::join(failures, "; ")
        );
        Ok(())
    }

    /// Nothing, if the place has no schedule.
    fn is_due(self) -> Result<Option<bool>, Message> {
        Ok(match self {
            Self::SecondDisk => Schedule::read()?.map(|schedule| schedule.is_due()),
            Self::Storage => Connected::read()?.map(|storage| storage.is_due()),
        })
    }

    /// Nothing, unless a backup is due or was missed, and the node is free to take it.
    fn attempt(self) -> Option<Result<(), Message>> {
        if self.is_due().transpose()? == Ok(false) && self.missed().is_empty() {
            return None;
        }
        let status: Status = control::ask(Command::Status).ok()?;
        let _permit = exclusive::permit()
            .ok()
            .filter(|_| status.ready || status.uptime > BOOT_SECONDS)?;
        // It may have changed before the permit came.
        let missed = self.missed().clone();
        Some(self.is_due().transpose()?.and_then(|is_due| match is_due {
            true => self.back_up_all().map(drop),
            false => self.back_up_workers(|name| missed.contains(name)),
        }))
    }
}

/// Whether the node no longer has the administrator of this fingerprint.
fn is_gone(administrator: &str) -> bool {
    let all = CertificateDer::pem_file_iter(format!("{RUN}/administrator.crt"));
    !(all.into_iter().flatten().flatten())
        .any(|der| protocol::pki::fingerprint(&der) == administrator)
}

/// Never ends.
pub fn keep_schedule() {
    if let Ok(_permit) = exclusive::permit() {
        let _ = Place::SecondDisk.noted(restore::tidy(Path::new("/var")).map_err(Into::into));
        let _ = Place::Storage.noted(Ok(()));
    }
    let mut places = [Place::SecondDisk, Place::Storage].map(|place| (place, None::<Instant>));
    loop {
        std::thread::sleep(LOOK_EVERY);
        for (place, failed) in &mut places {
            if failed.is_none_or(|time| time.elapsed() >= RETRY_AFTER)
                && let Some(outcome) = place.attempt()
            {
                *failed = place.noted(outcome).is_err().then(Instant::now);
            }
        }
    }
}

/// Never ends. Kubernetes may be down when the storage changes.
pub fn keep_published() {
    loop {
        std::thread::sleep(LOOK_EVERY);
        if UNPUBLISHED.swap(false, Ordering::SeqCst) && storage::publish().is_err() {
            UNPUBLISHED.store(true, Ordering::SeqCst);
        }
    }
}
