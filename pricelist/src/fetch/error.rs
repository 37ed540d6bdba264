//! Why something could not be fetched or sent.

use signing::Refusal;
use wording::{Message, Worded, message};

use crate::image::ImageRefError;
use crate::phrases::about;
use crate::{BlobError, Digest, IndexError};

/// Why something could not be fetched or sent. Addresses in it have no password and no query.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// It is not cached, and the network is not to be used.
    Offline(Message),
    /// Its host is under `.invalid`.
    NoAddress(Message),
    /// The server or the directory does not have it.
    NotFound(Message),
    /// The server turned the request away.
    Denied {
        /// The address or the repository.
        what: String,
        /// The registry's explanation.
        words: Option<Message>,
        /// Whether the cause may be a missing or wrong login.
        needs_login: bool,
    },
    /// The server limits how often it is asked.
    Busy {
        /// The address.
        url: String,
        /// What it answered.
        cause: Message,
        /// How long it asks to be left alone.
        retry_after: Option<std::time::Duration>,
    },
    /// The connection failed, or the server answered with an error.
    Network {
        /// The address.
        url: String,
        /// What happened.
        cause: Message,
    },
    /// The body is longer than anything of its kind may be.
    TooLarge {
        /// The address.
        url: String,
        /// The limit, in bytes.
        limit: u64,
    },
    /// The server is silent, or sends too slowly.
    TooSlow(String),
    /// What arrived is not what was pinned.
    Mismatch {
        /// Where it came from.
        what: Message,
        /// The pin.
        expected: Digest,
        /// The digest of what arrived.
        actual: Digest,
    },
    /// An address, a setting or an answer makes no sense.
    Invalid(Message),
    /// A name that no registry takes.
    #[error(transparent)]
    Name(#[from] ImageRefError),
    /// The index is authentic, but unsound.
    #[error(transparent)]
    Index(#[from] IndexError),
    /// The index is not believed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A local file is damaged, or cannot be read or written.
    #[error(transparent)]
    Cache(#[from] BlobError),
}

impl Worded for FetchError {
    fn message(&self) -> Message {
        match self {
            Self::Offline(what) => message!("fetch-offline", what),
            Self::NoAddress(what) => message!("fetch-no-address", what),
            Self::NotFound(what) => message!("fetch-not-found", what),
            Self::Denied {
                what,
                words,
                needs_login,
            } => {
                message!("fetch-denied", what, remark = remark(words), needs_login)
            }
            Self::Busy {
                url,
                cause,
                retry_after,
            } => match retry_after {
                Some(pause) => message!("fetch-busy-for", url, cause, seconds = pause.as_secs()),
                None => message!("fetch-busy", url, cause),
            },
            Self::Network { url, cause } => message!("fetch-network", url, cause),
            Self::TooLarge { url, limit } => match limit.is_multiple_of(1 << 20) {
                true => message!("fetch-over-mebibytes", url, limit = limit >> 20),
                false => message!("fetch-over-bytes", url, limit),
            },
            Self::TooSlow(url) => message!("fetch-too-slow", url),
            Self::Mismatch {
                what,
                expected,
                actual,
            } => message!("fetch-mismatch", what, expected, actual),
            Self::Invalid(problem) => problem.clone(),
            Self::Name(error) => error.message(),
            Self::Index(error) => error.message(),
            Self::Refused(error) => error.message(),
            Self::Cache(error) => error.message(),
        }
    }
}

shown_as_message!(FetchError);

/// A server's explanation, if it gave one, in brackets after a space.
pub(super) fn remark(words: &Option<Message>) -> Option<Message> {
    words.as_ref().map(|words| message!("fetch-remark", words))
}

impl From<std::io::Error> for FetchError {
    fn from(error: std::io::Error) -> Self {
        Self::Cache(error.into())
    }
}

impl FetchError {
    pub(crate) fn invalid(name: impl std::fmt::Display, problem: impl Worded) -> Self {
        Self::Invalid(about(name, problem))
    }

    /// The reason for a Repository's Ready condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Index(_) => "InvalidIndex",
            Self::Refused(_) => "IndexRefused",
            _ => "FetchFailed",
        }
    }

    /// Whether what cannot be had now may be there at the next try.
    pub(crate) fn is_transient(&self) -> bool {
        self.is_unavailable() && !matches!(self, Self::NotFound(_) | Self::NoAddress(_))
    }

    /// Whether the thing could not be had at all, as opposed to arriving wrong.
    pub fn is_unavailable(&self) -> bool {
        use FetchError::{Busy, Denied, Network, NoAddress, NotFound, Offline, TooSlow};
        matches!(
            self,
            Offline(_)
                | NoAddress(_)
                | NotFound(_)
                | Denied { .. }
                | Busy { .. }
                | Network { .. }
                | TooSlow(_)
        )
    }
}

/// `None` for what does not exist.
pub(crate) fn optional<T>(outcome: Result<T, FetchError>) -> Result<Option<T>, FetchError> {
    match outcome {
        Err(FetchError::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn expect_digest(
    what: Message,
    expected: Digest,
    actual: Digest,
) -> Result<(), FetchError> {
    if actual == expected {
        Ok(())
    } else {
        Err(FetchError::Mismatch {
            what,
            expected,
            actual,
        })
    }
}
