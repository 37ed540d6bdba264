//! Lengths of time in flags, with Russian or English units.

use jiff::SignedDuration;
use kubepkg::api::GoDuration;
use wording::{Context, Message, bail, message};

fn read(text: &str) -> Option<GoDuration> {
    let nanoseconds = || manifest::duration(text).map(|time| format!("{}ns", time.as_nanos()));
    (text.parse().ok()).or_else(|| nanoseconds()?.parse().ok())
}

pub fn parse(text: &str) -> Result<GoDuration, Message> {
    read(text).context(|| message!("flag-duration", text = format!("{text:?}")))
}

/// One of whole seconds, and at least one.
pub fn positive(text: &str) -> Result<SignedDuration, Message> {
    match read(text).map(|time| time.0.as_secs()) {
        seconds @ (None | Some(0)) => bail!("flag-life", short = seconds.is_some()),
        Some(seconds) => Ok(SignedDuration::from_secs(seconds.cast_signed())),
    }
}
