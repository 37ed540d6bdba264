//! What a subscriber trusts, and why something is refused.

use jiff::Timestamp;
use wording::{Message, Worded};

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
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("trust")]
pub enum TrustError {
    /// No key, and unsigned indexes are not allowed.
    NoKeys,
    /// A key that cannot be read.
    Key {
        /// Which, from 1.
        number: usize,
        /// Why.
        cause: KeyError,
    },
    /// A threshold that the keys cannot meet.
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
            for (number, pem) in (1..).zip(pems) {
                let key =
                    PublicKey::from_pem(pem).map_err(|cause| TrustError::Key { number, cause })?;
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
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("refusal")]
pub enum Refusal {
    /// There is no signature file.
    MissingSignature,
    /// The signature file is in neither form.
    MalformedSignature,
    /// No trusted key signed these bytes.
    BadSignature,
    /// Too few keys of a role signed.
    Threshold {
        /// What was signed.
        what: Message,
        /// Whose signatures were wanted.
        role: Message,
        /// How many were valid.
        valid: usize,
        /// How many are needed.
        threshold: usize,
    },
    /// A root that is unusable whoever signed it.
    InvalidRoot(Message),
    /// A root older than one seen before.
    RootRollback {
        /// The version offered now.
        offered: u32,
        /// The version seen before.
        seen: u32,
    },
    /// Another root under a version seen before.
    RootFork(u32),
    /// Past its expiry.
    Expired {
        /// What expired.
        what: Message,
        /// When.
        at: Timestamp,
    },
    /// An index without expiry under a root of trust.
    NoExpiry,
    /// An index older than one seen before.
    Replay {
        /// When the index seen before was generated.
        seen: Timestamp,
    },
    /// An index dated so far ahead that accepting it would block the true ones.
    FromTheFuture(Timestamp),
}
