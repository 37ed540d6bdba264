//! Signatures, and the file that holds those of an index.

use base64::Engine;
use serde::{Deserialize, Serialize};
use userfiles::yaml;

use crate::{PrivateKey, PublicKey, Refusal, Signature};

/// Each signature may cost a pass over the message for each key, so their number is bounded.
const MAX_SIGNATURES: usize = 64;

/// The signatures of one message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Signatures(pub Vec<Signature>);

#[derive(Deserialize)]
struct ListFile {
    signatures: Signatures,
}

impl Signatures {
    /// Signs a message with each key.
    pub fn of(message: &[u8], keys: &[PrivateKey]) -> Self {
        let mut signatures = Self::default();
        keys.iter().for_each(|key| signatures.sign(message, key));
        signatures
    }

    /// Reads a `.sig` file in either form: a YAML list, or one bare signature in base64.
    pub fn parse(file: &[u8]) -> Result<Self, Refusal> {
        let text = std::str::from_utf8(file)
            .map_err(|_| Refusal::MalformedSignature)?
            .trim();
        if base64::engine::general_purpose::STANDARD
            .decode(text)
            .is_ok_and(|bytes| bytes.len() == 64)
        {
            return Ok(Self(vec![Signature {
                keyid: String::new(),
                sig: text.into(),
            }]));
        }
        let list = yaml::from_str::<ListFile>(text).map(|file| file.signatures);
        list.ok()
            .filter(|list| list.0.len() <= MAX_SIGNATURES)
            .ok_or(Refusal::MalformedSignature)
    }

    /// The `.sig` file: the bare form for one signature, else the list.
    pub fn to_file(&self) -> String {
        match &self.0[..] {
            [only] => format!("{}\n", only.sig),
            _ => self.to_list_file(),
        }
    }

    /// The `.sig` file as a list, which names the keys.
    pub fn to_list_file(&self) -> String {
        yaml::value_to_string(&serde_json::json!({ "signatures": self }))
    }

    /// Adds those of `other` that are not here yet.
    pub fn merge(&mut self, other: &Self) {
        for signature in &other.0 {
            if !self.0.contains(signature) {
                self.0.push(signature.clone());
            }
        }
    }

    /// Adds this key's signature, in place of any that it made before.
    pub fn sign(&mut self, message: &[u8], key: &PrivateKey) {
        let new = key.sign(message);
        self.0
            .retain(|old| old.keyid != new.keyid && old.sig != new.sig);
        self.0.push(new);
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any signature is valid under any of the keys, whatever key it names.
    pub fn any_valid(&self, message: &[u8], keys: &[PublicKey]) -> bool {
        self.0
            .iter()
            .take(MAX_SIGNATURES)
            .any(|signature| keys.iter().any(|key| key.verifies(message, &signature.sig)))
    }

    /// How many different keys among these have signed the message.
    pub fn signers(&self, message: &[u8], keys: &[PublicKey]) -> usize {
        let distinct: std::collections::BTreeMap<_, _> =
            keys.iter().map(|key| (key.id(), key)).collect();
        let signed = |(id, key): &(String, &PublicKey)| {
            let mut candidates = self.0.iter().take(MAX_SIGNATURES);
            candidates.any(|one| {
                (one.keyid.is_empty() || one.keyid == *id) && key.verifies(message, &one.sig)
            })
        };
        distinct.into_iter().filter(signed).count()
    }
}
