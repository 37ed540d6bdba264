//! Why something could not be fetched or sent.

use signing::Refusal;

use crate::image::ImageRefError;
use crate::{BlobError, Digest, IndexError};

/// Why something could not be fetched or sent. Addresses in it have no password and no query.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// It is not cached, and the network is not to be used.
    #[error("{0} is not in the cache, and offline nothing is downloaded")]
    Offline(String),
    /// Its host is under `.invalid`.
    #[error(
        "{0} is not in the cache and cannot be downloaded: its price list was published without an address"
    )]
    NoAddress(String),
    /// The server or the directory does not have it.
    #[error("{0} was not found")]
    NotFound(String),
    /// The server turned the request away.
    #[error(
        "access to {what} was denied{}{}",
        words.as_ref().map(|words| format!(" ({words})")).unwrap_or_default(),
        if *needs_login { "; log in with `docker login`, or check the credentials given for this host" } else { "" }
    )]
    Denied {
        /// The address or the repository.
        what: String,
        /// The registry's explanation.
        words: Option<String>,
        /// Whether the cause may be a missing or wrong login.
        needs_login: bool,
    },
    /// The server limits how often it is asked.
    #[error(
        "{url} is busy: {cause}; try again {}",
        retry_after.map_or("later".to_owned(), |pause| format!("in {} s", pause.as_secs()))
    )]
    Busy {
        /// The address.
        url: String,
        /// What it answered.
        cause: String,
        /// How long it asks to be left alone.
        retry_after: Option<std::time::Duration>,
    },
    /// The connection failed, or the server answered with an error.
    #[error("cannot reach {url}: {cause}")]
    Network {
        /// The address.
        url: String,
        /// What happened.
        cause: String,
    },
    /// The body is longer than anything of its kind may be.
    #[error("{url} is larger than the limit of {}", size(*limit))]
    TooLarge {
        /// The address.
        url: String,
        /// The limit, in bytes.
        limit: u64,
    },
    /// The server is silent, or sends too slowly.
    #[error("{0} answers too slowly, so it was given up")]
    TooSlow(String),
    /// What arrived is not what was pinned.
    #[error("{what} was changed or damaged: its digest is {actual}, not the expected {expected}")]
    Mismatch {
        /// Where it came from.
        what: String,
        /// The pin.
        expected: Digest,
        /// The digest of what arrived.
        actual: Digest,
    },
    /// An address, a setting or an answer makes no sense.
    #[error("{what}: {problem}")]
    Invalid {
        /// Which.
        what: String,
        /// What is wrong with it.
        problem: String,
    },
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

fn size(bytes: u64) -> String {
    if bytes.is_multiple_of(1 << 20) {
        format!("{} MiB", bytes >> 20)
    } else {
        format!("{bytes} bytes")
    }
}

impl From<std::io::Error> for FetchError {
    fn from(error: std::io::Error) -> Self {
        Self::Cache(error.into())
    }
}

impl FetchError {
    pub(crate) fn invalid(what: impl ToString, problem: impl ToString) -> Self {
        Self::Invalid {
            what: what.to_string(),
            problem: problem.to_string(),
        }
    }

    /// The reason for a Repository's Ready condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Index(_) => "InvalidIndex",
            Self::Refused(_) => "IndexRefused",
            _ => "FetchFailed",
        }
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
    what: impl ToString,
    expected: Digest,
    actual: Digest,
) -> Result<(), FetchError> {
    if actual == expected {
        Ok(())
    } else {
        Err(FetchError::Mismatch {
            what: what.to_string(),
            expected,
            actual,
        })
    }
}
