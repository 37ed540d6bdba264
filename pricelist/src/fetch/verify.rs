//! The files of an index, and the verdict on them. Nothing here reads a clock or the network.

use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use signing::{Refusal, Root, RootChain, RootPin, Signatures, Trust};
use wording::{Message, message};

use super::FetchError;
use crate::archive;
use crate::{Digest, Index};

pub const INDEX_FILE: &str = "index.yaml";
pub const SIGNATURE_FILE: &str = "index.yaml.sig";
/// Names the form of [`IndexFiles::to_bytes`].
const FORMAT: (&str, &[u8]) = ("format", b"1");
/// How far ahead of the subscriber's clock an index may be dated.
pub const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);
const WARN_BEFORE_EXPIRY: SignedDuration = SignedDuration::from_hours(7 * 24);

/// An index and what vouches for it, as fetched and not yet believed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IndexFiles {
    /// `index.yaml`.
    pub index: bytes::Bytes,
    /// `index.yaml.sig`.
    pub signature: Option<Vec<u8>>,
    /// `root/1.yaml` and all that follow it.
    pub roots: Vec<Vec<u8>>,
    /// The server's `ETag` for the index.
    pub etag: Option<String>,
    /// The server's `Last-Modified` for the index.
    pub last_modified: Option<String>,
}

/// What a subscriber remembers, so that it is never led back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Seen {
    /// When the last accepted index was generated.
    pub generated: Option<Timestamp>,
    /// The last accepted root.
    pub root: Option<RootPin>,
}

/// An index that passed every check.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct VerifiedIndex {
    /// Its content, less the versions that `warnings` name.
    pub index: Arc<Index>,
    /// The files that were verified.
    pub files: IndexFiles,
    /// The digest of `index.yaml`.
    pub digest: Digest,
    /// The newest root, under a root of trust.
    pub root: Option<RootPin>,
    /// When the index or its root expires, whichever is first.
    pub expires: Option<Timestamp>,
    /// Versions that were left out, and why.
    pub warnings: Vec<Message>,
}

impl VerifiedIndex {
    /// What to remember for the next refresh.
    pub fn seen(&self) -> Seen {
        Seen {
            generated: self.index.generated,
            root: self.root.clone(),
        }
    }

    /// A sentence for the last week before it expires, or the last quarter of a shorter life.
    pub fn expiry_warning(&self, now: Timestamp) -> Option<Message> {
        let expires = self.expires?;
        // The index's own life: renewing it must not shorten the notice of its root's end.
        let life = self
            .index
            .expires
            .zip(self.index.generated)
            .map(|(end, start)| end.duration_since(start));
        let notice = life.map_or(WARN_BEFORE_EXPIRY, |life| WARN_BEFORE_EXPIRY.min(life / 4));
        (expires.duration_since(now) <= notice)
            .then(|| message!("fetch-expiry", past = expires <= now, expires))
    }
}

pub fn root_file(version: usize) -> String {
    format!("root/{version}.yaml")
}

impl IndexFiles {
    /// Checks signatures, digests and freshness. With `at` absent, expiry is not judged: that is
    /// for a local copy, which was judged when it was made.
    pub fn verify(
        &self,
        trust: &Trust,
        seen: &Seen,
        at: Option<Timestamp>,
    ) -> Result<VerifiedIndex, FetchError> {
        self.clone().into_verified(trust, seen, at)
    }

    pub(super) fn into_verified(
        self,
        trust: &Trust,
        seen: &Seen,
        at: Option<Timestamp>,
    ) -> Result<VerifiedIndex, FetchError> {
        let signatures =
            || Signatures::parse(self.signature.as_ref().ok_or(Refusal::MissingSignature)?);
        let (mut root, mut floor) = (None, seen.generated);
        match trust {
            Trust::Unsigned => {}
            Trust::Keys(keys) if signatures()?.any_valid(&self.index, keys) => {}
            Trust::Keys(_) => return Err(Refusal::BadSignature.into()),
            Trust::Root { keys, threshold } => {
                let (first, later) = self
                    .roots
                    .split_first()
                    .ok_or(Refusal::InvalidRoot(message!("index-no-root")))?;
                let mut chain = RootChain::start(first, keys, *threshold)?;
                later.iter().try_for_each(|next| chain.push(next))?;
                let current = chain.current(seen.root.as_ref(), at.unwrap_or(Timestamp::MIN))?;
                current.verify_index(&self.index, &signatures()?)?;
                // A date signed by keys that have all been withdrawn must not block their successors.
                let before = seen.root.as_ref().and_then(|pin| chain.get(pin.version));
                if before.is_some_and(|old| {
                    !old.roles
                        .index
                        .keyids
                        .iter()
                        .any(|id| current.roles.index.keyids.contains(id))
                }) {
                    floor = None;
                }
                root = Some(current.clone());
            }
        }
        let (mut index, mut warnings) = Index::parse(&self.index)?;
        check_dates(&index, floor, at)?;
        if let Some(root) = &root {
            index.expires.ok_or(Refusal::NoExpiry)?;
            apply_delegations(root, &mut index, &mut warnings);
        }
        Ok(VerifiedIndex {
            expires: index
                .expires
                .into_iter()
                .chain(root.as_ref().map(|root| root.expires))
                .min(),
            index: Arc::new(index),
            digest: Digest::of(&self.index),
            files: self,
            root: root.map(|root| RootPin {
                version: root.version,
                digest: root.digest(),
            }),
            warnings,
        })
    }

    /// The files by their paths in a price list, in the order in which to write them.
    pub(crate) fn named(&self) -> Vec<(String, &[u8])> {
        let mut named = Vec::from_iter(
            (1..)
                .map(root_file)
                .zip(self.roots.iter().map(Vec::as_slice)),
        );
        named.extend(
            self.roots
                .last()
                .map(|newest| ("root.yaml".into(), &newest[..])),
        );
        named.extend(
            self.signature
                .as_deref()
                .map(|signature| (SIGNATURE_FILE.into(), signature)),
        );
        named.push((INDEX_FILE.into(), &self.index));
        named
    }

    pub(crate) fn from_named(mut take: impl FnMut(&str) -> Option<Vec<u8>>) -> Option<Self> {
        let (index, signature) = (take(INDEX_FILE)?, take(SIGNATURE_FILE));
        let roots = (1..=signing::MAX_ROOT_VERSION as usize)
            .map_while(|version| take(&root_file(version)))
            .collect();
        Some(Self {
            index: index.into(),
            signature,
            roots,
            ..Self::default()
        })
    }

    /// Reads them from a price list's directory or a seed directory.
    pub fn read_dir(dir: &Path) -> io::Result<Self> {
        fs_err::metadata(dir.join(INDEX_FILE))?;
        let files = Self::from_named(|name| std::fs::read(dir.join(name)).ok());
        files.ok_or_else(|| io::Error::other(message!("cannot-read", path = dir.join(INDEX_FILE))))
    }

    /// Writes them into a directory, the index last.
    pub fn write_dir(&self, dir: &Path) -> io::Result<()> {
        self.named()
            .into_iter()
            .try_for_each(|(name, content)| userfiles::write_atomic(dir.join(name), content))
    }

    /// All of them as one compressed value, for storing.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut files = self.named();
        files.push((FORMAT.0.into(), FORMAT.1));
        archive::pack_large(&files).expect("short names can be written to memory")
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FetchError> {
        let files = archive::unpack(bytes)
            .ok()
            .filter(|files| files.get(FORMAT.0).is_some_and(|format| format == FORMAT.1));
        let read = files.and_then(|mut files| Self::from_named(|name| files.remove(name)));
        read.ok_or_else(|| FetchError::Invalid(message!("fetch-stored-index")))
    }
}

fn check_dates(
    index: &Index,
    floor: Option<Timestamp>,
    at: Option<Timestamp>,
) -> Result<(), Refusal> {
    match (floor, at, index.generated, index.expires) {
        (Some(seen), _, generated, _) if generated < floor => Err(Refusal::Replay { seen }),
        (_, Some(now), _, Some(at)) if at <= now => Err(Refusal::Expired {
            what: message!("the-index"),
            at,
        }),
        (_, Some(now), Some(generated), _) if generated.duration_since(now) > CLOCK_SKEW => {
            Err(Refusal::FromTheFuture(generated))
        }
        _ => Ok(()),
    }
}

fn apply_delegations(root: &Root, index: &mut Index, warnings: &mut Vec<Message>) {
    let delegation_of = root.delegation_finder();
    index.packages.retain(|name, listing| {
        let Some(delegation) = delegation_of(name) else {
            return true;
        };
        let keys = root.keys_of(&delegation.keyids);
        listing.versions.retain(|entry| {
            let (valid, needed) = (
                entry.signatures.signers(&entry.message(name), &keys),
                delegation.threshold,
            );
            if valid < needed {
                warnings.push(message!(
                    "index-undersigned",
                    name,
                    version = entry.version,
                    valid,
                    needed,
                    team = delegation.name
                ));
            }
            valid >= needed
        });
        !listing.versions.is_empty()
    });
}
