//! Lengths of time in flags, with Russian or English units.

use jiff::SignedDuration;
use kubepkg::api::GoDuration;

const WANTED: &str = "нужен срок с единицей: 20с, 10мин, 1ч30м или 90s";

pub fn parse(text: &str) -> Result<GoDuration, &'static str> {
    let nanoseconds = || manifest::duration(text).map(|time| format!("{}ns", time.as_nanos()));
    (text.parse().ok())
        .or_else(|| nanoseconds()?.parse().ok())
        .ok_or(WANTED)
}

/// One of whole seconds, and at least one.
pub fn positive(text: &str) -> Result<SignedDuration, &'static str> {
    match parse(text)?.0.as_secs() {
        0 => Err("нужен срок не короче секунды"),
        seconds => Ok(SignedDuration::from_secs(seconds.cast_signed())),
    }
}
