//! From one signed index to the next.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use signing::{PrivateKey, PublicKey, RootChain, Signatures, SignedRoot};
use wording::{Message, bail, message};

use super::PublishError;
use crate::Index;
use crate::fetch::{CLOCK_SKEW, IndexFiles};
use crate::phrases::in_chart;
use crate::recipe::{Built, Recipe};

/// The life of an index under a root of trust, which must have one.
const DEFAULT_LIFE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A larger file of an image is a program or data, and is not searched for a key.
const LARGEST_SEARCHED: u64 = 4 << 20;

/// How an index is signed and dated.
#[derive(Debug, Clone, Default)]
pub struct Signer {
    /// Each signs the index, and the versions that a delegation gives it.
    pub keys: Vec<PrivateKey>,
    /// Further keys under which the index that is already there is believed.
    pub previous_keys: Vec<PublicKey>,
    /// Roots of trust to add, as files.
    pub roots: Vec<Vec<u8>>,
    /// How long the index is valid. If absent, as long as the one before it was.
    pub life: Option<SignedDuration>,
    /// Sign again with a new date, even if nothing else has changed.
    pub renew: bool,
    /// The time to write. If absent, `SOURCE_DATE_EPOCH`, else the clock.
    pub now: Option<Timestamp>,
    /// A folder that remembers the last index of each destination, so that an older one is refused.
    pub history: Option<PathBuf>,
}

/// A price list's index with its files. One that does not exist yet has empty files.
#[derive(Debug, Clone, Default)]
pub struct Signed {
    /// The index.
    pub index: Index,
    /// Its bytes, signature and roots.
    pub files: IndexFiles,
}

/// `SOURCE_DATE_EPOCH` if it is set, else the clock, in whole seconds.
pub fn source_date() -> Result<Timestamp, PublishError> {
    let second = match std::env::var("SOURCE_DATE_EPOCH")
        .ok()
        .filter(|text| !text.is_empty())
    {
        Some(text) => text.trim().parse().ok(),
        None => Some(Timestamp::now().as_second()),
    };
    let time = second.and_then(|second| Timestamp::from_second(second).ok());
    time.ok_or_else(|| PublishError::Invalid(message!("sign-bad-epoch")))
}

impl Signer {
    /// Whether one of our keys, or of the previous ones, signed the index. With no keys, any will do.
    pub(super) fn believes(&self, files: &IndexFiles) -> bool {
        let ours = Vec::from_iter(
            self.keys
                .iter()
                .map(PrivateKey::public)
                .chain(self.previous_keys.iter().cloned()),
        );
        let signatures = files
            .signature
            .as_ref()
            .and_then(|file| Signatures::parse(file).ok())
            .unwrap_or_default();
        ours.is_empty() || signatures.any_valid(&files.index, &ours)
    }

    /// Reads the index that is to be extended. It must be ours: whatever it lists gets signed.
    pub(super) fn verify_existing(&self, files: IndexFiles) -> Result<Signed, PublishError> {
        if !self.believes(&files) {
            return Err(PublishError::Foreign);
        }
        let (index, warnings) =
            Index::parse(&files.index).map_err(crate::fetch::FetchError::from)?;
        match warnings.first() {
            Some(warning) => Err(PublishError::Invalid(message!("sign-would-lose", warning))),
            None => Ok(Signed { index, files }),
        }
    }

    /// Refuses a package whose charts or images would give away a key that signs it.
    pub(super) fn check_no_key_in(
        &self,
        built: &Built,
        recipe: &Recipe,
    ) -> Result<(), PublishError> {
        let pems = Vec::from_iter(self.keys.iter().map(PrivateKey::to_pem));
        let secrets = Vec::from_iter(pems.iter().filter_map(|pem| pem.lines().nth(1)));
        let holds_key = |content: &[u8]| {
            let text = String::from_utf8_lossy(content);
            secrets.iter().any(|secret| text.contains(secret))
        };
        for (image, path) in recipe.image_files()? {
            if fs_err::metadata(&path)?.len() <= LARGEST_SEARCHED
                && holds_key(&fs_err::read(&path)?)
            {
                bail!("sign-key-in-image", package = recipe.name(), image, path);
            }
        }
        for chart in &built.charts {
            let files = crate::archive::unpack_chart(&chart.tgz)
                .map_err(|error| in_chart(&chart.reference.name, error))?;
            for (path, content) in files {
                if holds_key(&content) {
                    bail!(
                        "sign-key-in-chart",
                        package = built.metadata.name,
                        chart = chart.reference.name,
                        path
                    );
                }
            }
        }
        Ok(())
    }

    /// The roots there are and those to add, and the newest of them.
    fn chain(
        &self,
        mut files: Vec<Vec<u8>>,
    ) -> Result<(Vec<Vec<u8>>, Option<signing::Root>), PublishError> {
        let mut added = self
            .roots
            .iter()
            .map(|file| Ok((SignedRoot::parse(file)?.signed, file)))
            .collect::<Result<Vec<_>, PublishError>>()?;
        added.sort_by_key(|(root, _)| root.version);
        for (root, file) in added {
            match files.get(root.version as usize - 1) {
                Some(there) if SignedRoot::parse(there)?.signed == root => {}
                Some(_) => return Err(signing::Refusal::RootFork(root.version).into()),
                None if files.len() + 1 == root.version as usize => files.push(file.clone()),
                None => {
                    bail!("sign-root-gap", version = files.len() + 1);
                }
            }
        }
        let Some((first, later)) = files.split_first() else {
            return Ok((files, None));
        };
        let own = SignedRoot::parse(first)?.signed;
        let mut chain = RootChain::start(
            first,
            &own.keys_of(&own.roles.root.keyids),
            own.roles.root.threshold,
        )?;
        later.iter().try_for_each(|next| chain.push(next))?;
        let newest = chain.newest().clone();
        Ok((files, Some(newest)))
    }

    /// Dates and signs `index` as the successor of `old`, and says what subscribers would object
    /// to. If nothing has changed and the expiry is not half spent, the bytes stay as they were.
    pub(super) fn sign(
        &self,
        old: &Signed,
        mut index: Index,
    ) -> Result<(Signed, Vec<Message>), PublishError> {
        let now = self.now.map_or_else(source_date, Ok)?;
        let clock = self.now.unwrap_or_else(Timestamp::now);
        let (roots, root) = self.chain(old.files.roots.clone())?;
        let mut warnings = root
            .as_ref()
            .map(|root| self.sign_delegated(root, &mut index))
            .unwrap_or_default();
        let old_life = old
            .index
            .expires
            .zip(old.index.generated)
            .map(|(end, start)| end.duration_since(start));
        let life = self
            .life
            .or(old_life)
            .or(root.as_ref().map(|_| DEFAULT_LIFE));
        let half_spent = old
            .index
            .expires
            .zip(life)
            .is_some_and(|(end, life)| end.duration_since(now) < life / 2);
        let same = !old.files.index.is_empty()
            && index.packages == old.index.packages
            && life == old_life
            && !half_spent
            && !self.renew;
        let (bytes, mut signatures) = if same {
            (index.generated, index.expires) = (old.index.generated, old.index.expires);
            (
                old.files.index.clone(),
                old.files
                    .signature
                    .as_ref()
                    .and_then(|file| Signatures::parse(file).ok())
                    .unwrap_or_default(),
            )
        } else {
            // Strictly later, whatever the clock says: subscribers refuse an earlier date.
            // Only a renewal leaves behind a date so far ahead that they refuse it too.
            let after_old = old
                .index
                .generated
                .filter(|last| !self.renew || last.duration_since(now.max(clock)) <= CLOCK_SKEW)
                .and_then(|last| last.checked_add(SignedDuration::from_secs(1)).ok());
            let generated = after_old.map_or(now, |after_old| after_old.max(now));
            let expires = life.map(|life| generated.checked_add(life)).transpose();
            (index.generated, index.expires) = (
                Some(generated),
                expires.map_err(|_| PublishError::Invalid(message!("sign-expiry-too-far")))?,
            );
            (index.to_file().into(), Signatures::default())
        };
        if let Some(at) = index
            .generated
            .filter(|at| at.duration_since(clock) > CLOCK_SKEW)
        {
            warnings.push(message!("sign-future", at));
        }
        if bytes.len() as u64 > crate::fetch::MAX_INDEX {
            bail!("sign-too-large");
        }
        for key in &self.keys {
            if !signatures.any_valid(&bytes, &[key.public()]) {
                signatures.sign(&bytes, key);
            }
        }
        if let Some(root) = &root {
            if !self.keys.is_empty()
                && !signatures.any_valid(&bytes, &root.keys_of(&root.roles.index.keyids))
            {
                bail!("sign-not-index-key", version = root.version);
            }
            warnings.extend(
                root.verify_index(&bytes, &signatures)
                    .err()
                    .map(|short| message!("sign-undersigned", short)),
            );
            warnings.extend((Some(root.expires) < index.expires).then(|| {
                message!(
                    "sign-root-expires-first",
                    version = root.version,
                    at = root.expires
                )
            }));
        }
        let signature = (!signatures.is_empty()).then(|| signatures.to_file().into_bytes());
        Ok((
            Signed {
                index,
                files: IndexFiles {
                    index: bytes,
                    signature,
                    roots,
                    ..IndexFiles::default()
                },
            },
            warnings,
        ))
    }

    fn sign_delegated(&self, root: &signing::Root, index: &mut Index) -> Vec<Message> {
        let (delegation_of, mut warnings) = (root.delegation_finder(), Vec::new());
        for (name, listing) in &mut index.packages {
            let Some(delegation) = delegation_of(name) else {
                continue;
            };
            let team = root.keys_of(&delegation.keyids);
            for entry in &mut listing.versions {
                let message = entry.message(name);
                for key in self.keys.iter().filter(|key| team.contains(&key.public())) {
                    if !entry.signatures.any_valid(&message, &[key.public()]) {
                        entry.signatures.sign(&message, key);
                    }
                }
                if entry.signatures.signers(&message, &team) < delegation.threshold {
                    warnings.push(message!(
                        "sign-lacks-delegated",
                        name,
                        version = entry.version,
                        team = delegation.name
                    ));
                }
            }
        }
        warnings
    }
}
