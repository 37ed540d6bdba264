//! The time that handlers and schedules see.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

use crate::Error;

/// The system's clock by default. Certificates, leases and pauses always follow the system's.
#[derive(Debug, Clone, Default)]
pub struct Clock(Option<Arc<Standing>>);

#[derive(Debug)]
struct Standing {
    time: Mutex<Zoned>,
    file: Option<PathBuf>,
}

impl Clock {
    /// A clock that stands at the RFC 3339 time in this file, and moves when the file is rewritten.
    pub fn from_file(file: PathBuf) -> Result<Self, Error> {
        let time = read(&file).map_err(|cause| {
            Error::Invalid(format!(
                "в файле «{}» должно быть время вида 2026-10-25T12:00:00+03:00: {cause}",
                file.display()
            ))
        })?;
        Ok(Self::standing(
            time.to_zoned(TimeZone::system()),
            Some(file),
        ))
    }

    /// A clock that moves only when it is set, or when its file is rewritten.
    pub(crate) fn standing(time: Zoned, file: Option<PathBuf>) -> Self {
        let time = Mutex::new(time);
        Self(Some(Arc::new(Standing { time, file })))
    }

    /// Does nothing to the system's clock.
    pub(crate) fn set(&self, time: Zoned) {
        if let Some(standing) = &self.0 {
            *standing.time.lock().unwrap() = time;
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        let Some(standing) = &self.0 else {
            return Timestamp::now();
        };
        let mut time = standing.time.lock().unwrap();
        // The file is empty for a moment while it is rewritten.
        if let Some(written) = standing.file.as_ref().and_then(|file| read(file).ok()) {
            *time = written.to_zoned(time.time_zone().clone());
        }
        time.timestamp()
    }

    /// The zone in which it was set.
    pub(crate) fn zone(&self) -> TimeZone {
        match &self.0 {
            Some(standing) => standing.time.lock().unwrap().time_zone().clone(),
            None => TimeZone::system(),
        }
    }
}

fn read(file: &std::path::Path) -> Result<Timestamp, Box<dyn std::error::Error>> {
    Ok(userfiles::read_text(file)?.trim().parse()?)
}
