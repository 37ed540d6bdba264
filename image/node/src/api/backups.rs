//! The requests about backups, and the threads that keep their schedules.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use protocol::Status;
use protocol::api::NewSchedule;
use protocol::backup::{Key, Summary};
use protocol::storage::{NewStorage, is_remote};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use wording::{Context, Message, message};

use super::exclusive::{self, Permit};
use super::schedule::{self, Schedule};
use super::storage::{self, Connected};
use crate::backup::restore;
use crate::control::{self, Command};
use crate::layout::RUN;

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
    let schedule = Schedule::begin(new.plan, new.recipient, new.format.as_deref())?;
    Place::SecondDisk.noted(schedule.back_up())
}

pub fn end_schedule() -> Result<(), Message> {
    Schedule::end()?;
    Place::SecondDisk.noted(Ok(()))
}

pub fn store_now() -> Result<String, Message> {
    let schedule = Schedule::read()?.context(|| message!("schedule-none"))?;
    Place::SecondDisk.noted(schedule.back_up())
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
    Place::Storage.noted(Connected::required()?.back_up())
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

    /// Nothing, unless a backup is due and the node is free to take it.
    fn attempt(self) -> Option<Result<String, Message>> {
        match self {
            Self::SecondDisk => when_free(
                || Ok(Schedule::read()?.filter(Schedule::is_due)),
                Schedule::back_up,
            ),
            Self::Storage => when_free(
                || Ok(Connected::read()?.filter(Connected::is_due)),
                Connected::back_up,
            ),
        }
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

fn when_free<T>(
    due: impl Fn() -> Result<Option<T>, Message>,
    back_up: impl FnOnce(T) -> Result<String, Message>,
) -> Option<Result<String, Message>> {
    let _ = due().transpose()?;
    let status: Status = control::ask(Command::Status).ok()?;
    let _permit = exclusive::permit()
        .ok()
        .filter(|_| status.ready || status.uptime > BOOT_SECONDS)?;
    // It may have changed before the permit came.
    Some(due().transpose()?.and_then(back_up))
}
