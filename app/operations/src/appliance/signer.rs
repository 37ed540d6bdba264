//! Whom a node is to believe about its price list.

use std::path::PathBuf;

use builder::Signer;
use pricelist::publish;
use wording::{Message, bail};

/// With nothing, it is the user's own key.
#[derive(Default)]
pub struct SignerFiles {
    /// The publisher's public key.
    pub key: Option<PathBuf>,
    /// Or the keys of the first root of trust.
    pub root_keys: Vec<PathBuf>,
    /// How many of those must sign; by default one.
    pub root_threshold: Option<usize>,
}

impl SignerFiles {
    pub(super) fn read(&self) -> Result<Signer, Message> {
        if self.root_keys.is_empty() {
            return Ok(Signer::Key(match &self.key {
                Some(file) => publish::read_public_key(file)?,
                None => publish::local_key()?.0.public(),
            }));
        }
        let mut keys = Vec::new();
        for file in &self.root_keys {
            let key = publish::read_public_key(file)?;
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let (threshold, count) = (self.root_threshold.unwrap_or(1), keys.len());
        if !(1..=count).contains(&threshold) {
            bail!("bake-threshold", threshold, count);
        }
        Ok(Signer::Root { keys, threshold })
    }
}
