//! Why an image could not be made.

use std::io;

use wording::{Message, Worded};

/// Why an image could not be made.
#[derive(Debug, thiserror::Error, Worded)]
pub enum AssembleError {
    /// The definition is wrong.
    #[worded(transparent)]
    Invalid(Message),
    /// A Debian or conda-forge package could not be had.
    #[error(transparent)]
    Component(#[from] components::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<Message> for AssembleError {
    fn from(problem: Message) -> Self {
        Self::Invalid(problem)
    }
}
