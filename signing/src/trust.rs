//! What a subscriber trusts, and why something is refused.

use jiff::Timestamp;

use crate::{KeyError, PublicKey};

/// Whom a subscriber believes about one price list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trust {
    /// Anyone: no signature is looked at.
    Unsigned,
    /// A signature by any one of these keys.
    Keys(Vec<PublicKey>),
    /// A chain of roots, of which the first is signed by `threshold` of these keys.
    Root {
        /// The pinned root keys.
        keys: Vec<PublicKey>,
        /// How many of them must have signed.
        threshold: usize,
    },
}

/// Why a trust configuration is unusable.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TrustError {
    /// No key, and unsigned indexes are not allowed.
    #[error(
        "no key is trusted; give the publisher's public key or root keys, or allow an unsigned index"
    )]
    NoKeys,
    /// A key that cannot be read, counted from 1.
    #[error("trusted key {0}: {1}")]
    Key(usize, KeyError),
    /// A threshold that the keys cannot meet.
    #[error(
        "the root threshold is {threshold}, but it must be between 1 and the number of root keys, {keys}"
    )]
    Threshold {
        /// The threshold given.
        threshold: usize,
        /// The number of different keys given.
        keys: usize,
    },
}

impl Trust {
    /// Reads a Repository's settings: root keys with their threshold win over public keys, and
    /// `allow_unsigned` counts only when there are neither.
    pub fn from_pems(
        public_keys: &[String],
        root: Option<(&[String], usize)>,
        allow_unsigned: bool,
    ) -> Result<Self, TrustError> {
        let read = |pems: &[String]| {
            let mut keys = Vec::new();
            for (position, pem) in pems.iter().enumerate() {
                let key = PublicKey::from_pem(pem).map_err(|e| TrustError::Key(position + 1, e))?;
                if !keys.contains(&key) {
                    keys.push(key);
                }
            }
            Ok(keys)
        };
        match root {
            Some((pems, threshold)) => {
                let keys = read(pems)?;
                if !(1..=keys.len()).contains(&threshold) {
                    return Err(TrustError::Threshold {
                        threshold,
                        keys: keys.len(),
                    });
                }
                Ok(Self::Root { keys, threshold })
            }
            None if !public_keys.is_empty() => read(public_keys).map(Self::Keys),
            None if allow_unsigned => Ok(Self::Unsigned),
            None => Err(TrustError::NoKeys),
        }
    }
}

/// Why signed data is not believed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// There is no signature file.
    #[error("the index has no signature beside it")]
    MissingSignature,
    /// The signature file is in neither form.
    #[error(
        "the signature file is damaged: it is neither a base64 Ed25519 signature nor a list of at most 64"
    )]
    MalformedSignature,
    /// No trusted key signed these bytes.
    #[error(
        "the signature does not match: the index or its signature was changed, or it was signed with a key that is not trusted"
    )]
    BadSignature,
    /// Too few keys of a role signed.
    #[error("{what} has {valid} of the {threshold} signatures that it needs from {role}")]
    Threshold {
        /// What was signed.
        what: String,
        /// Whose signatures were wanted.
        role: String,
        /// How many were valid.
        valid: usize,
        /// How many are needed.
        threshold: usize,
    },
    /// A root that is unusable whoever signed it.
    #[error("the root of trust is invalid: {0}")]
    InvalidRoot(String),
    /// A root older than one seen before.
    #[error("root version {offered} is offered, but version {seen} was seen before")]
    RootRollback {
        /// The version offered now.
        offered: u32,
        /// The version seen before.
        seen: u32,
    },
    /// Another root under a version seen before.
    #[error("root version {0} differs from the one that was seen before under this number")]
    RootFork(u32),
    /// Past its expiry.
    #[error(
        "{what} expired at {at}; its publisher must renew it, unless this machine's clock is wrong"
    )]
    Expired {
        /// What expired.
        what: String,
        /// When.
        at: Timestamp,
    },
    /// An index without expiry under a root of trust.
    #[error("the index has no `expires`, which a root of trust requires")]
    NoExpiry,
    /// An index older than one seen before.
    #[error("the index is older than the one seen before, which was generated at {seen}")]
    Replay {
        /// When the index seen before was generated.
        seen: Timestamp,
    },
    /// An index dated so far ahead that accepting it would block the true ones.
    #[error(
        "the index is dated {0}, which is in the future; check the publisher's clock and this machine's"
    )]
    FromTheFuture(Timestamp),
}
