//! Writing the first root, and each next one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use wording::message;

use crate::{Delegation, PublicKey, Refusal, Role, Roles, Root, Signatures, SignedRoot};

/// New keys or a new threshold for a role or a delegation. What is not given stays as it was.
#[derive(Debug, Clone, Default)]
pub struct RoleChange {
    /// Its keys, instead of all that it had.
    pub keys: Vec<PublicKey>,
    /// Its threshold; 1 for a new one.
    pub threshold: Option<usize>,
}

/// How a root differs from the one before it.
#[derive(Debug, Clone, Default)]
pub struct RootChange {
    /// Who signs roots.
    pub root: RoleChange,
    /// Who signs the index.
    pub index: RoleChange,
    /// Delegations to add at the end, or to give other globs, by name.
    pub delegate: Vec<(String, Vec<String>)>,
    /// Who signs for a delegation, by its name.
    pub delegates: BTreeMap<String, RoleChange>,
    /// Delegations to end.
    pub undelegate: Vec<String>,
}

impl RootChange {
    /// The root after `previous`, or the first one; it has no signatures yet.
    pub fn apply(
        &self,
        previous: Option<&Root>,
        expires: Timestamp,
    ) -> Result<SignedRoot, Refusal> {
        let blank = Root {
            version: 0,
            expires,
            keys: BTreeMap::new(),
            roles: Roles::default(),
            delegations: Vec::new(),
        };
        let mut root = previous.cloned().unwrap_or(blank);
        (root.version, root.expires) = (root.version + 1, expires);
        for (name, packages) in &self.delegate {
            match root.delegations.iter_mut().find(|one| one.name == *name) {
                Some(known) => known.packages.clone_from(packages),
                None => root.delegations.push(Delegation {
                    name: name.clone(),
                    packages: packages.clone(),
                    keyids: Vec::new(),
                    threshold: 1,
                }),
            }
        }
        if let Some(name) = self
            .delegates
            .keys()
            .chain(&self.undelegate)
            .find(|name| !root.delegations.iter().any(|one| one.name == **name))
        {
            return Err(Refusal::InvalidRoot(message!("root-no-delegation", name)));
        }
        let mut delegations = std::mem::take(&mut root.delegations);
        delegations.retain(|one| !self.undelegate.contains(&one.name));
        let mut roles = std::mem::take(&mut root.roles);
        let mut used = BTreeSet::new();
        let mut change =
            |keyids: &mut Vec<String>, threshold: &mut usize, change: Option<&RoleChange>| {
                if let Some(change) = change {
                    *threshold = change.threshold.unwrap_or((*threshold).max(1));
                    if !change.keys.is_empty() {
                        *keyids = root.enrol(&change.keys);
                    }
                }
                used.extend(keyids.iter().cloned());
            };
        for (Role { keyids, threshold }, new) in [
            (&mut roles.root, &self.root),
            (&mut roles.index, &self.index),
        ] {
            change(keyids, threshold, Some(new));
        }
        for Delegation {
            name,
            keyids,
            threshold,
            ..
        } in &mut delegations
        {
            change(keyids, threshold, self.delegates.get(name));
        }
        root.keys.retain(|id, _| used.contains(id));
        let signed = Root {
            roles,
            delegations,
            ..root
        };
        signed.validate()?;
        Ok(SignedRoot {
            signed,
            signatures: Signatures::default(),
        })
    }
}
