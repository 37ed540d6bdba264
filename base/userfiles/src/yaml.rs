//! YAML as kubectl reads it, and YAML that every reader reads alike.
//!
//! Reading follows YAML 1.1 the way `sigs.k8s.io/yaml` does: `yes` and `off` are booleans, `0644`
//! is octal, `<<` merges, and dates stay text. A typed field that wants text takes any scalar as
//! it was typed, so `version: 1.10` is `"1.10"`, and `null` stands for an empty text, list or map.
//!
//! Input is refused beyond [`MAX_DEPTH`], [`MAX_NODES`], [`MAX_ANCHORS`] and [`MAX_ALIAS_BYTES`].
//!
//! The syntax is granit-parser's, on which serde-saphyr also stands. serde-saphyr itself reads
//! other values than kubectl, and writes other bytes than those in published digests: the tests
//! list each difference.

mod de;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wording::{Message, Worded, message};

pub use de::invalid;
pub use read::{Node, Stream};
pub use write::{to_string, value_to_string};

/// How deeply lists and maps may nest, aliases included.
pub const MAX_DEPTH: usize = 128;
/// How many scalars, lists and maps one input may hold. Beyond a million it must also have five
/// bytes for each, as real files do, since a value takes many times that in memory.
pub const MAX_NODES: usize = 8_000_000;
/// How many anchors one input may define.
pub const MAX_ANCHORS: usize = 100_000;
/// Roughly how much memory the expansion of all aliases of one input may take.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;

/// Why a text is not the YAML that was wanted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The line of the input, from 1.
    pub line: Option<usize>,
    /// What is wrong there.
    pub message: Message,
}

impl Error {
    fn at(line: usize, message: Message) -> Self {
        Self {
            line: Some(line),
            message,
        }
    }
}

impl Worded for Error {
    fn message(&self) -> Message {
        match self.line {
            Some(line) => message!("yaml-line", line).because(&self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Worded::message(self).fmt(formatter)
    }
}

impl From<Error> for Message {
    fn from(error: Error) -> Self {
        error.message()
    }
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        Self {
            line: None,
            message,
        }
    }
}

/// Reads a text of one document. Unknown fields are ignored; an empty text reads as `null`.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    Stream::parse(text)?.only()?.read()
}

/// Like [`from_str`], but unknown fields and repeated keys are errors.
pub fn from_str_strict<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    Stream::parse(text)?.only()?.read_strict()
}

/// Reads every document of a text, leaving out the empty ones.
pub fn documents(text: &str) -> Result<Vec<Value>, Error> {
    Stream::parse(text)?.documents().map(Node::read).collect()
}
