//! Versions of packages.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use wording::Worded;

use crate::phrases::quoted;

/// A text that is not a version.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("invalid-version")]
pub struct VersionError(String);

/// A semantic version, which displays as it was typed.
///
/// The order is semver's. A leading `v` plays no part, and `+metadata` only breaks ties, so that
/// a choice among versions never depends on the order in which they came.
#[derive(Clone)]
pub struct Version {
    pub(crate) semver: semver::Version,
    text: String,
}

impl Version {
    /// What a PackageSource without a version counts as.
    pub const UNVERSIONED: &str = "0.0.0-unversioned";

    /// Reads a version as Helm does: `1.2` is `1.2.0`, and numbers may have leading zeros.
    /// [`FromStr`] is the strict form, which an index and a recipe need.
    pub fn lenient(text: &str) -> Result<Self, VersionError> {
        let invalid = || VersionError(quoted(text));
        let (numbers, suffix) = split(text);
        let numbers: Vec<u64> = numbers
            .split('.')
            .map(number)
            .collect::<Option<_>>()
            .ok_or_else(invalid)?;
        let semver = assemble(&numbers, suffix).ok_or_else(invalid)?;
        Ok(Self {
            semver,
            text: text.into(),
        })
    }

    /// Whether it has a part after `-`, as a release candidate does.
    pub fn is_prerelease(&self) -> bool {
        !self.semver.pre.is_empty()
    }

    /// The text as it was typed.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Its strict form, with three numbers and no `v`.
    pub fn canonical(&self) -> String {
        self.semver.to_string()
    }

    /// The text without a leading `v`.
    pub fn bare(&self) -> &str {
        self.text.strip_prefix('v').unwrap_or(&self.text)
    }
}

/// Drops a leading `v`, and parts the numbers from `-prerelease+metadata`.
pub(crate) fn split(text: &str) -> (&str, &str) {
    let bare = text.strip_prefix('v').unwrap_or(text);
    bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()))
}

pub(crate) fn number(digits: &str) -> Option<u64> {
    digits
        .bytes()
        .all(|b| b.is_ascii_digit())
        .then(|| digits.parse().ok())?
}

/// Up to three numbers, filled up with zeros, and the suffix.
pub(crate) fn assemble(numbers: &[u64], suffix: &str) -> Option<semver::Version> {
    let part = |at: usize| numbers.get(at).unwrap_or(&0);
    let version = format!("{}.{}.{}{suffix}", part(0), part(1), part(2));
    version.parse().ok().filter(|_| numbers.len() <= 3)
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        match text.strip_prefix('v').unwrap_or(text).parse() {
            Ok(semver) => Ok(Self {
                semver,
                text: text.into(),
            }),
            Err(_) => Err(VersionError(quoted(text))),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.semver == other.semver
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.semver.hash(state);
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.semver.cmp(&other.semver)
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

stored_as_text!(Version);
