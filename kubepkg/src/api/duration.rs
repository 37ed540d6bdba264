//! Durations as Go writes them. jiff refuses some that Go and our CRDs accept, such as `30s1m`,
//! and prints `10m` where the digest of a Package needs `10m0s`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wording::{Message, message};

/// A duration such as `90s` or `1h30m`. It prints as Go does: `1m30s`, `1h30m0s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GoDuration(pub Duration);

/// Longer ones would overflow Go's, and a deadline made from them.
const LONGEST: Duration = Duration::from_nanos(i64::MAX as u64);

impl FromStr for GoDuration {
    type Err = Message;

    fn from_str(text: &str) -> Result<Self, Message> {
        let invalid = || message!("not-a-duration", text = format!("{text:?}"));
        if text == "0" {
            return Ok(Self(Duration::ZERO));
        }
        let numeric = |c: char| c.is_ascii_digit() || c == '.';
        let (mut rest, mut nanos) = (text, 0.0);
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).ok_or_else(invalid)?);
            let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
            let scale = match unit {
                "ns" => 1.0,
                "us" | "µs" => 1e3,
                "ms" => 1e6,
                "s" => 1e9,
                "m" => 60e9,
                "h" => 3600e9,
                _ => return Err(invalid()),
            };
            nanos += number.parse::<f64>().map_err(|_| invalid())? * scale;
            rest = tail;
            if rest.is_empty() {
                return Ok(Self(
                    Duration::from_nanos(nanos.round() as u64).min(LONGEST),
                ));
            }
        }
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (whole, nanos) = (self.0.as_secs(), f64::from(self.0.subsec_nanos()));
        let seconds = ((whole % 60) as f64 * 1e9 + nanos) / 1e9;
        match whole {
            0 if nanos > 0.0 => write!(f, "{}ms", nanos / 1e6),
            0..60 => write!(f, "{seconds}s"),
            60..3600 => write!(f, "{}m{seconds}s", whole / 60),
            _ => write!(f, "{}h{}m{seconds}s", whole / 3600, whole / 60 % 60),
        }
    }
}

impl TryFrom<String> for GoDuration {
    type Error = Message;

    fn try_from(text: String) -> Result<Self, Message> {
        text.parse()
    }
}

impl From<GoDuration> for String {
    fn from(duration: GoDuration) -> Self {
        duration.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::GoDuration;

    #[test]
    fn durations_read_and_print_as_in_go() {
        for (typed, printed) in [
            ("10m", "10m0s"),
            ("90s", "1m30s"),
            ("1.5h", "1h30m0s"),
            ("1m0.5s", "1m0.5s"),
            ("250ms", "250ms"),
            ("0", "0s"),
        ] {
            assert_eq!(typed.parse::<GoDuration>().unwrap().to_string(), printed);
        }
        for (typed, printed) in [("30s1m", "1m30s"), ("1.5h30m", "2h0m0s")] {
            assert_eq!(typed.parse::<GoDuration>().unwrap().to_string(), printed);
            assert!(typed.parse::<jiff::SignedDuration>().is_err(), "{typed}");
        }
        for wrong in ["", "10", "m", "1d", "-1s", "1..5s", "1s2", "10 m"] {
            assert!(wrong.parse::<GoDuration>().is_err(), "{wrong}");
        }
    }
}
