//! The requests about backups, and the thread that keeps their schedule.

use std::io::{BufReader, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use protocol::Status;
use protocol::api::NewSchedule;
use protocol::backup::{Key, Summary};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use wording::{Context, Message, message};

use super::exclusive::{self, Permit};
use super::schedule::{self, Schedule};
use crate::backup::restore;
use crate::control::{self, Command};
use crate::layout::RUN;

const LOOK_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(15 * 60);
/// A boot is not slowed by a backup, unless it has taken this many seconds already.
const BOOT_SECONDS: u64 = 15 * 60;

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

/// From the second disk if a backup there is named, and else from `upload`.
pub fn stage(
    key: &Key,
    stored: Option<&str>,
    upload: impl Read,
    _permit: Permit,
) -> Result<Staged, Message> {
    let var = Path::new("/var");
    let summary = match stored {
        Some(name) => schedule::with_stored(name, |file| restore::stage(var, key, stored, file)),
        None => restore::stage(var, key, None, BufReader::with_capacity(1 << 18, upload)),
    }?;
    Ok(Staged { summary, _permit })
}

pub fn begin_schedule(new: NewSchedule) -> Result<String, Message> {
    noted(Schedule::begin(new.plan, new.recipient, new.format.as_deref())?.back_up())
}

pub fn end_schedule() -> Result<(), Message> {
    Schedule::end()?;
    noted(Ok(()))
}

pub fn store_now() -> Result<String, Message> {
    let schedule = Schedule::read()?.context(|| message!("schedule-none"))?;
    noted(schedule.back_up())
}

/// Keeps the console up to date with the last attempt.
fn noted<T>(outcome: Result<T, Message>) -> Result<T, Message> {
    let failure = outcome.as_ref().err();
    let trouble = match failure {
        Some(error) => Some(message!("schedule-failed", cause = error)),
        None => reader_is_gone().then(|| message!("schedule-old-key").to_owned()),
    };
    let command = Command::Trouble("backup".to_owned(), trouble);
    let _ = control::ask::<()>(command);
    outcome
}

fn reader_is_gone() -> bool {
    let Ok(Some(schedule)) = Schedule::read() else {
        return false;
    };
    let all = CertificateDer::pem_file_iter(format!("{RUN}/administrator.crt"));
    !(all.into_iter().flatten().flatten())
        .any(|der| protocol::pki::fingerprint(&der) == schedule.reader())
}

/// Never ends.
pub fn keep_schedule() {
    if let Ok(_permit) = exclusive::permit() {
        let _ = noted(restore::tidy(Path::new("/var")).map_err(Into::into));
    }
    let mut failed: Option<Instant> = None;
    loop {
        std::thread::sleep(LOOK_EVERY);
        if failed.is_none_or(|time| time.elapsed() >= RETRY_AFTER)
            && let Some(outcome) = attempt()
        {
            failed = noted(outcome).is_err().then(Instant::now);
        }
    }
}

/// Nothing, unless a backup is due and the node is free to take it.
fn attempt() -> Option<Result<String, Message>> {
    let due = || {
        Schedule::read()
            .map(|schedule| schedule.filter(Schedule::is_due))
            .transpose()
    };
    let _ = due()?;
    let status: Status = control::ask(Command::Status).ok()?;
    let _permit = exclusive::permit()
        .ok()
        .filter(|_| status.ready || status.uptime > BOOT_SECONDS)?;
    // It may have changed before the permit came.
    Some(due()?.and_then(Schedule::back_up))
}
