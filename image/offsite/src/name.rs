//! The names of series and of copies.

use std::fmt;

use jiff::Timestamp;
use wording::{Context, Message, message};

const TIME: &str = "%Y%m%d-%H%M%S";

/// The copies of one thing on one node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Series(String);

impl Series {
    /// The backups of the node that these hex digits stand for.
    pub fn of_node(sender: &str) -> Result<Self, Message> {
        Self::new("node", sender)
    }

    /// `subject` tells it from the node's other series.
    pub fn new(subject: &str, sender: &str) -> Result<Self, Message> {
        let digits = sender.chars().take(12);
        let name = format!("{subject}-{}", String::from_iter(digits));
        Self::parse(&name).context(|| message!("bad-series", name))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let fits = text.starts_with(char::is_alphanumeric) && text.chars().all(is_plain);
        fits.then(|| Self(text.to_owned()))
    }

    pub(crate) fn folder(&self) -> &str {
        &self.0
    }
}

/// A copy's series, and its own name there: its time in UTC, and four random digits.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Name {
    pub series: Series,
    pub own: String,
}

impl Name {
    pub fn new(series: &Series, time: Timestamp) -> Self {
        Self {
            series: series.clone(),
            own: format!("{}-{:04x}", time.strftime(TIME), fastrand::u16(..)),
        }
    }

    /// Nothing, unless [`Self::new`] could have given it.
    pub fn within(series: &Series, own: &str) -> Option<Self> {
        let (time, digits) = own.rsplit_once('-')?;
        jiff::civil::DateTime::strptime(TIME, time).ok()?;
        let fits = digits.len() == 4 && digits.chars().all(|c| c.is_ascii_hexdigit());
        fits.then(|| Self {
            series: series.clone(),
            own: own.to_owned(),
        })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (series, own) = text.split_once('/')?;
        Self::within(&Series::parse(series)?, own)
    }

    pub fn manifest(&self) -> String {
        format!("{self}.json")
    }

    pub fn part(&self, number: u64) -> String {
        format!("{self}/{number:06}")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.series.0, self.own)
    }
}
