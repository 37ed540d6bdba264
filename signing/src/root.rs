//! The root of trust: which keys sign what, and how one root hands over to the next.

use std::collections::BTreeMap;

use globset::Glob;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use userfiles::yaml;
use wording::{Message, message};

use crate::{PublicKey, Refusal, Signatures, go_json};

/// The longest chain of roots that is followed.
pub const MAX_ROOT_VERSION: u32 = 1024;

/// Keys, of which some number must sign.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Role {
    /// Ids of keys in [`Root::keys`].
    pub keyids: Vec<String>,
    /// How many of them must sign.
    pub threshold: usize,
}

/// The two roles that every root has.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    /// Signs the index.
    pub index: Role,
    /// Signs this root and the next.
    pub root: Role,
}

/// Packages whose every version must also be signed by keys of their own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delegation {
    /// The team's name.
    pub name: String,
    /// Globs of package names.
    pub packages: Vec<String>,
    /// Ids of keys in [`Root::keys`].
    pub keyids: Vec<String>,
    /// How many of them must sign.
    pub threshold: usize,
}

/// The signed part of a root. The order of the fields is that of the signed bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Root {
    /// Counts from 1.
    pub version: u32,
    /// When it stops being believed, unless a newer root follows.
    pub expires: Timestamp,
    /// Public keys in PEM, by id.
    pub keys: BTreeMap<String, String>,
    /// Who signs the index and the root.
    pub roles: Roles,
    /// The first that matches a package applies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delegations: Vec<Delegation>,
}

impl Root {
    /// The bytes that are signed.
    pub fn message(&self) -> Vec<u8> {
        go_json(self)
    }

    /// `sha256:` and the hash of [`Root::message`].
    pub fn digest(&self) -> String {
        format!("sha256:{}", crate::sha256_hex(&self.message()))
    }

    /// Files these keys in the root, and returns their ids for a role or delegation.
    pub fn enrol(&mut self, keys: &[PublicKey]) -> Vec<String> {
        let enrolled: BTreeMap<_, _> = keys.iter().map(|key| (key.id(), key.to_pem())).collect();
        self.keys.extend(enrolled.clone());
        enrolled.into_keys().collect()
    }

    /// The keys with these ids.
    pub fn keys_of(&self, keyids: &[String]) -> Vec<PublicKey> {
        keyids
            .iter()
            .filter_map(|id| PublicKey::from_pem(self.keys.get(id)?).ok())
            .collect()
    }

    /// Checks that every key is filed under its own id and every threshold can be met.
    pub fn validate(&self) -> Result<(), Refusal> {
        let invalid = |problem| Err(Refusal::InvalidRoot(problem));
        if !(1..=MAX_ROOT_VERSION).contains(&self.version) {
            return invalid(message!("root-version-range", limit = MAX_ROOT_VERSION));
        }
        for (id, pem) in &self.keys {
            match PublicKey::from_pem(pem) {
                Ok(key) if key.id() == *id => {}
                Ok(key) => return invalid(message!("root-key-misfiled", key = key.id(), id)),
                Err(error) => return invalid(message!("root-key", id).because(error)),
            }
        }
        let roles = [("root", &self.roles.root), ("index", &self.roles.index)]
            .map(|(name, role)| (name, &role.keyids, role.threshold));
        let delegations = self
            .delegations
            .iter()
            .map(|one| (one.name.as_str(), &one.keyids, one.threshold));
        for (name, keyids, threshold) in roles.into_iter().chain(delegations) {
            if let Some(id) = keyids.iter().find(|id| !self.keys.contains_key(*id)) {
                return invalid(message!("root-unknown-key", name, id));
            }
            let keys = keyids
                .iter()
                .collect::<std::collections::BTreeSet<_>>()
                .len();
            if !(1..=keys).contains(&threshold) {
                return invalid(message!("root-threshold", name, threshold, keys));
            }
        }
        match self
            .delegations
            .iter()
            .flat_map(|one| &one.packages)
            .find_map(|glob| Glob::new(glob).err())
        {
            Some(error) => invalid(Message::quote(error)),
            None => Ok(()),
        }
    }

    /// Checks that enough index keys signed these bytes.
    pub fn verify_index(&self, index: &[u8], signatures: &Signatures) -> Result<(), Refusal> {
        let Role { keyids, threshold } = &self.roles.index;
        let role = message!("role-index-keys", version = self.version);
        require(
            signatures.signers(index, &self.keys_of(keyids)),
            *threshold,
            message!("the-index"),
            role,
        )
    }

    /// A function from a package's name to the delegation that applies to it.
    pub fn delegation_finder<'a>(&'a self) -> impl Fn(&str) -> Option<&'a Delegation> {
        let globs = |one: &'a Delegation| {
            one.packages
                .iter()
                .filter_map(move |glob| Some((Glob::new(glob).ok()?.compile_matcher(), one)))
        };
        let matchers: Vec<_> = self.delegations.iter().flat_map(globs).collect();
        move |package| {
            matchers
                .iter()
                .find(|(glob, _)| glob.is_match(package))
                .map(|(_, one)| *one)
        }
    }
}

fn require(valid: usize, threshold: usize, what: Message, role: Message) -> Result<(), Refusal> {
    if valid >= threshold.max(1) {
        return Ok(());
    }
    Err(Refusal::Threshold {
        what,
        role,
        valid,
        threshold,
    })
}

/// The contents of `root.yaml`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedRoot {
    /// The root.
    pub signed: Root,
    /// Signatures of [`Root::message`].
    #[serde(default)]
    pub signatures: Signatures,
}

impl SignedRoot {
    /// Reads and validates a root, without looking at its signatures. Unknown fields are refused.
    pub fn parse(file: &[u8]) -> Result<Self, Refusal> {
        let root: Self = yaml::from_str_strict(&String::from_utf8_lossy(file))
            .map_err(|e| Refusal::InvalidRoot(e.into()))?;
        root.signed.validate()?;
        Ok(root)
    }

    /// The file.
    pub fn to_file(&self) -> String {
        yaml::value_to_string(&serde_json::json!(self))
    }

    fn require(&self, keys: &[PublicKey], threshold: usize, role: Message) -> Result<(), Refusal> {
        let valid = self.signatures.signers(&self.signed.message(), keys);
        require(
            valid,
            threshold,
            message!("the-root", version = self.signed.version),
            role,
        )
    }

    /// Checks that enough of `authority`'s root keys signed this root.
    pub fn verify_under(&self, authority: &Root) -> Result<(), Refusal> {
        let Role { keyids, threshold } = &authority.roles.root;
        self.require(
            &authority.keys_of(keyids),
            *threshold,
            message!("role-root-keys", version = authority.version),
        )
    }
}

/// The newest root that a subscriber has seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RootPin {
    /// Its version.
    pub version: u32,
    /// Its [`Root::digest`].
    pub digest: String,
}

/// Roots verified so far, from version 1 on.
#[derive(Debug)]
pub struct RootChain(Vec<Root>);

impl RootChain {
    /// Begins with `root/1.yaml`, which the pinned keys and its own root keys must have signed.
    pub fn start(first: &[u8], pinned: &[PublicKey], threshold: usize) -> Result<Self, Refusal> {
        let root = Self::read(first, 1)?;
        root.require(pinned, threshold, message!("role-trusted-keys"))?;
        Ok(Self(vec![root.signed]))
    }

    /// Adds the next root, which the root keys of both versions must have signed.
    pub fn push(&mut self, next: &[u8]) -> Result<(), Refusal> {
        let root = Self::read(next, self.newest().version + 1)?;
        root.verify_under(self.newest())?;
        self.0.push(root.signed);
        Ok(())
    }

    fn read(file: &[u8], version: u32) -> Result<SignedRoot, Refusal> {
        let root = SignedRoot::parse(file)?;
        if root.signed.version != version {
            return Err(Refusal::InvalidRoot(message!(
                "root-misnamed",
                version,
                held = root.signed.version
            )));
        }
        root.verify_under(&root.signed)?;
        Ok(root)
    }

    /// The last root added.
    pub fn newest(&self) -> &Root {
        &self.0[self.0.len() - 1]
    }

    /// The root with this version, if the chain reaches it.
    pub fn get(&self, version: u32) -> Option<&Root> {
        self.0.get((version as usize).checked_sub(1)?)
    }

    /// Returns the newest root, if it is unexpired and the chain passes through the root seen before.
    pub fn current(&self, seen: Option<&RootPin>, now: Timestamp) -> Result<&Root, Refusal> {
        let newest = self.newest();
        if let Some(seen) = seen {
            let then = self.get(seen.version).ok_or(Refusal::RootRollback {
                offered: newest.version,
                seen: seen.version,
            })?;
            if then.digest() != seen.digest {
                return Err(Refusal::RootFork(seen.version));
            }
        }
        if newest.expires <= now {
            return Err(Refusal::Expired {
                what: message!("the-root", version = newest.version),
                at: newest.expires,
            });
        }
        Ok(newest)
    }
}
