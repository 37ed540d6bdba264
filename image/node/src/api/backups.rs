//! The requests about backups, and the thread that keeps their schedule.

use std::io::{BufReader, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};

use super::streams::{Body, Download};
use super::work;
use crate::backup::schedule::{self, Schedule};
use crate::backup::{self, Key, Lock, Plan, Summary, restore};
use crate::console::Status;
use crate::control::{Control, Order};
use crate::layout::RUN;

const LOOK_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(15 * 60);
/// A boot is not slowed by a backup, unless it has taken this many seconds already.
const BOOT_SECONDS: u64 = 15 * 60;

/// The body of `PUT /v1/schedule`.
#[derive(Serialize, Deserialize)]
pub struct NewSchedule {
    pub plan: Plan,
    pub lock: Lock,
    /// The disk to erase first.
    pub format: Option<String>,
}

pub fn download(lock: Lock) -> anyhow::Result<Body> {
    let turn = work::turn()?;
    Ok(Download::of(move |out| {
        let _turn = turn;
        backup::of_this_node(&lock, out).map(drop)
    }))
}

pub fn download_stored(name: String) -> Body {
    Download::of(move |out| {
        schedule::with_stored(&name, |mut file| {
            Ok(std::io::copy(&mut file, out).map(drop)?)
        })
    })
}

/// A backup that is unpacked and verified. Unless the init commits it, dropping this deletes it.
pub struct Staged {
    pub summary: Summary,
    _turn: work::Turn,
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
    _turn: work::Turn,
) -> anyhow::Result<Staged> {
    let var = Path::new("/var");
    let summary = match stored {
        Some(name) => schedule::with_stored(name, |file| restore::stage(var, key, stored, file)),
        None => restore::stage(var, key, None, BufReader::with_capacity(1 << 18, upload)),
    }?;
    Ok(Staged { summary, _turn })
}

pub fn begin_schedule(new: NewSchedule) -> anyhow::Result<String> {
    noted(Schedule::begin(new.plan, new.lock, new.format.as_deref())?.back_up())
}

pub fn end_schedule() -> anyhow::Result<()> {
    Schedule::end()?;
    noted(Ok(()))
}

pub fn store_now() -> anyhow::Result<String> {
    let schedule =
        Schedule::read()?.context("there is no schedule; `1sctl node schedule` sets one")?;
    noted(schedule.back_up())
}

/// Keeps the console up to date with the last attempt.
fn noted<T>(outcome: anyhow::Result<T>) -> anyhow::Result<T> {
    let failure = outcome.as_ref().err();
    let trouble = match failure {
        Some(error) => Some(format!("no scheduled backup: {error:#}")),
        None => reader_is_gone().then(|| {
            "backups are made for the key of an earlier administrator; set the schedule again"
                .to_owned()
        }),
    };
    let order = Order::Trouble("backup".to_owned(), trouble);
    let _ = Control::connect().and_then(|mut init| init.ask::<()>(order));
    outcome
}

fn reader_is_gone() -> bool {
    let Ok(Some(schedule)) = Schedule::read() else {
        return false;
    };
    let all = CertificateDer::pem_file_iter(format!("{RUN}/administrator.crt"));
    !(all.into_iter().flatten().flatten())
        .any(|der| crate::pki::fingerprint(&der) == schedule.reader())
}

/// Never ends.
pub fn keep_schedule() {
    if let Ok(_turn) = work::turn() {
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
fn attempt() -> Option<anyhow::Result<String>> {
    let due = || {
        Schedule::read()
            .map(|schedule| schedule.filter(Schedule::is_due))
            .transpose()
    };
    let _ = due()?;
    let status: Status = Control::connect().ok()?.ask(Order::Status).ok()?;
    let _turn = work::turn()
        .ok()
        .filter(|_| status.ready || status.uptime > BOOT_SECONDS)?;
    // It may have changed before the turn came.
    Some(due()?.and_then(Schedule::back_up))
}
