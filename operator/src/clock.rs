//! The time that handlers and schedules see.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use crate::Error;

/// The system's clock by default. Certificates, leases and pauses always follow the system's.
#[derive(Debug, Clone, Default)]
pub struct Clock(Option<Arc<(PathBuf, Mutex<Timestamp>)>>);

impl Clock {
    /// A clock that stands at the RFC 3339 time in this file, and moves when the file is rewritten.
    pub fn from_file(file: PathBuf) -> Result<Self, Error> {
        let time = read(&file).map_err(|cause| {
            Error::Invalid(format!(
                "в файле «{}» должно быть время вида 2026-10-25T12:00:00+03:00: {cause}",
                file.display()
            ))
        })?;
        Ok(Self(Some(Arc::new((file, Mutex::new(time))))))
    }

    pub(crate) fn now(&self) -> Timestamp {
        let Some((file, last)) = self.0.as_deref() else {
            return Timestamp::now();
        };
        let mut last = last.lock().unwrap();
        // The file is empty for a moment while it is rewritten.
        *last = read(file).unwrap_or(*last);
        *last
    }
}

fn read(file: &std::path::Path) -> Result<Timestamp, Box<dyn std::error::Error>> {
    Ok(userfiles::read_text(file)?.trim().parse()?)
}
