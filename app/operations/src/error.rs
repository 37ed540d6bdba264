//! Why an operation on packages or price lists failed.

use wording::{Message, Worded};

/// Each variant has the message of its cause.
#[derive(Debug, thiserror::Error, Worded)]
pub enum Error {
    /// The operation's own refusal.
    #[worded(transparent)]
    Refused(#[from] Message),
    #[worded(transparent)]
    Io(#[from] std::io::Error),
    #[worded(transparent)]
    Read(#[from] userfiles::ReadError),
    #[worded(transparent)]
    Fetch(#[from] pricelist::fetch::FetchError),
    #[worded(transparent)]
    KeyFile(#[from] pricelist::publish::KeyFileError),
    #[worded(transparent)]
    Publish(#[from] pricelist::publish::PublishError),
}
