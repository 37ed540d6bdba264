//! An index in a registry, which has neither locks nor conditional writes.
//!
//! Subscribers read the tag `latest`. A publisher first pushes its index under a tag of its own,
//! a claim, and lists the claims both before and after it moves `latest`. Of two publishers at
//! once, at least one therefore sees the other's claim, and publishes the union. A claim whose
//! publisher died is taken up by the next one.

use std::collections::BTreeSet;

use wording::{Message, message};

use super::artifacts::Artifact;
use super::{PublishError, Signed, Signer};
use crate::fetch::{FetchError, Fetcher, optional};
use crate::image::ImageRef;
use crate::{Digest, Index};

const MAX_ROUNDS: usize = 50;

pub struct Registry {
    /// The index's repository.
    place: ImageRef,
    /// Claims below this number were settled when `latest` was read.
    floor: u64,
    highest: u64,
    /// Claims that are part of what this publisher has in hand.
    merged: BTreeSet<String>,
    /// What `latest` held when it was read.
    live: Index,
}

/// `claim-<number>-<start of the manifest's digest>`.
fn claim(number: u64, manifest: Digest) -> String {
    format!("claim-{number}-{}", &manifest.hex()[..16])
}

fn number_of(tag: &str) -> Option<u64> {
    tag.strip_prefix("claim-")?
        .split_once('-')?
        .0
        .parse::<u32>()
        .ok()
        .map(u64::from)
}

impl Registry {
    pub async fn open(
        fetcher: &Fetcher,
        prefix: &ImageRef,
        signer: &Signer,
    ) -> Result<(Self, Signed), PublishError> {
        let place = prefix.join("index").map_err(FetchError::from)?;
        let mut registry = Self {
            place,
            floor: 0,
            highest: 0,
            merged: BTreeSet::new(),
            live: Index::default(),
        };
        let read = || fetcher.index_artifact(&registry.place, None);
        let Some(files) = fetcher.existing(&registry.place, read).await? else {
            return Ok((registry, Signed::default()));
        };
        let digest = files.etag.as_ref().and_then(|text| text.parse().ok());
        for tag in fetcher.tags(&registry.place).await? {
            if let Some(number) = number_of(&tag)
                .filter(|number| digest.is_some_and(|digest| claim(*number, digest) == tag))
            {
                registry.floor = registry.floor.max(number);
                registry.merged.insert(tag);
            }
        }
        let signed = signer.verify_existing(files)?;
        registry.live = signed.index.clone();
        Ok((registry, signed))
    }

    /// Adds to `index` what other claims have, and moves `base` on to the newest among them.
    /// Says whether there were any.
    pub async fn take_up_claims(
        &mut self,
        fetcher: &Fetcher,
        signer: &Signer,
        base: &mut Signed,
        index: &mut Index,
    ) -> Result<bool, PublishError> {
        let mut found = false;
        for tag in fetcher.tags(&self.place).await? {
            let Some(number) = number_of(&tag) else {
                continue;
            };
            self.highest = self.highest.max(number);
            if number < self.floor || self.merged.contains(&tag) {
                continue;
            }
            let place = self.place.tagged(&tag).map_err(FetchError::from)?;
            // A tag can be listed a moment before it can be read; the next listing finds it again.
            let Some(files) = optional(fetcher.index_artifact(&place, None).await)? else {
                continue;
            };
            self.merged.insert(tag);
            // What our keys did not sign is nobody's claim.
            let Ok(other) = signer.verify_existing(files) else {
                continue;
            };
            merge(index, &other.index, &self.live);
            if other.index.generated > base.index.generated {
                (base.index.generated, base.index.expires) =
                    (other.index.generated, other.index.expires);
            }
            if other.files.roots.len() > base.files.roots.len() {
                base.files.roots = other.files.roots;
            }
            // The bytes no longer stand for the date, so the next signing writes new ones.
            base.files.index.clear();
            found = true;
        }
        if found && let Some(files) = optional(fetcher.index_artifact(&self.place, None).await)? {
            yield_to(index, &signer.verify_existing(files)?.index);
        }
        Ok(found)
    }

    pub async fn commit(
        &mut self,
        fetcher: &Fetcher,
        signer: &Signer,
        mut base: Signed,
        mut index: Index,
    ) -> Result<(Signed, Vec<Message>), PublishError> {
        for _ in 0..MAX_ROUNDS {
            let (new, warnings) = signer.sign(&base, index.clone())?;
            if new.files.named() == base.files.named() {
                return Ok((new, warnings));
            }
            let artifact = Artifact::index(&new.files);
            self.highest += 1;
            let tag = claim(self.highest, artifact.digest());
            artifact
                .push(fetcher, &self.place.tagged(&tag).map_err(FetchError::from)?)
                .await?;
            self.merged.insert(tag);
            base = new.clone();
            if self
                .take_up_claims(fetcher, signer, &mut base, &mut index)
                .await?
            {
                continue;
            }
            artifact.push(fetcher, &self.place).await?;
            if !self
                .take_up_claims(fetcher, signer, &mut base, &mut index)
                .await?
            {
                return Ok((new, warnings));
            }
        }
        Err(PublishError::Invalid(message!("publish-contended")))
    }
}

/// What subscribers can see by now is published, and so wins over other content under its version.
fn yield_to(index: &mut Index, published: &Index) {
    for (name, entry) in published.entries() {
        let ours = index.packages.entry(name.to_owned()).or_default();
        if ours
            .get(&entry.version, entry.build)
            .is_none_or(|own| own.digest != entry.digest)
        {
            ours.insert(entry.clone());
        }
    }
}

/// The union. Of two contents under one version the one that is `live` wins, else the lower
/// digest, so that everyone agrees. A withdrawal wins over its absence.
fn merge(index: &mut Index, other: &Index, live: &Index) {
    for (name, theirs) in &other.packages {
        let ours = index
            .packages
            .entry(name.clone())
            .or_insert_with(|| theirs.clone());
        for entry in &theirs.versions {
            let published = live
                .packages
                .get(name)
                .and_then(|listing| listing.get(&entry.version, entry.build));
            match ours.get(&entry.version, entry.build) {
                _ if published == Some(entry) => {}
                Some(own) if own.digest == entry.digest => {
                    let mut own = own.clone();
                    own.yanked = own.yanked.or(entry.yanked.clone());
                    own.signatures.merge(&entry.signatures);
                    ours.insert(own);
                }
                Some(own) if published.is_some() || own.digest < entry.digest => {}
                _ => ours.insert(entry.clone()),
            }
        }
    }
}
