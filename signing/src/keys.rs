//! Ed25519 keys in the PEM forms that OpenSSL uses.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use wording::Worded;

/// SubjectPublicKeyInfo up to the 32 bytes of the key (RFC 8410).
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
/// PKCS#8 version 1 up to the 32 bytes of the seed. Version 2, the library's default, is not read
/// by every OpenSSL.
const PRIVATE_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PUBLIC: &str = "PUBLIC KEY";
const PRIVATE: &str = "PRIVATE KEY";

/// Why a text is not the key that was wanted. It never quotes the text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("key")]
pub enum KeyError {
    /// No PEM block with this label.
    NotPem(&'static str),
    /// A private key was given for a public one.
    PrivateForPublic,
    /// A public key was given for a private one.
    PublicForPrivate,
    /// The private key has a passphrase.
    Encrypted,
    /// Another algorithm, or damaged contents.
    NotEd25519,
    /// The system gave no random bytes.
    Random(getrandom::Error),
}

/// One signature.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// The id of the key that is said to have made it, or empty.
    #[serde(default)]
    pub keyid: String,
    /// The 64 bytes, in base64.
    pub sig: String,
}

/// A key that checks signatures.
#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    /// Reads a `PUBLIC KEY` block. Text around it, indentation and line endings do not matter.
    pub fn from_pem(text: &str) -> Result<Self, KeyError> {
        if text.contains("PRIVATE KEY-----") {
            return Err(KeyError::PrivateForPublic);
        }
        let key = VerifyingKey::from_public_key_der(&unwrap_pem(text, PUBLIC)?);
        key.ok()
            .filter(|key| !key.is_weak())
            .map(Self)
            .ok_or(KeyError::NotEd25519)
    }

    /// The contents of a `.pub` file.
    pub fn to_pem(&self) -> String {
        wrap_pem(&self.der(), PUBLIC)
    }

    /// The key's id: the SHA-256 of its DER form, in hex.
    pub fn id(&self) -> String {
        crate::sha256_hex(&self.der())
    }

    pub(crate) fn verifies(&self, message: &[u8], base64: &str) -> bool {
        let bytes = STANDARD.decode(base64.trim()).unwrap_or_default();
        ed25519_dalek::Signature::from_slice(&bytes)
            .is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }

    fn der(&self) -> Vec<u8> {
        [PUBLIC_PREFIX, self.0.as_bytes()].concat()
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PublicKey({})", self.id())
    }
}

/// A key that signs. `Debug` shows only the id of its public half.
#[derive(Clone)]
pub struct PrivateKey(SigningKey);

impl PrivateKey {
    /// Makes a new key from the system's randomness.
    pub fn generate() -> Result<Self, KeyError> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(KeyError::Random)?;
        Ok(Self(SigningKey::from_bytes(&seed)))
    }

    /// Reads a `PRIVATE KEY` block. Text around it, indentation and line endings do not matter.
    pub fn from_pem(text: &str) -> Result<Self, KeyError> {
        let der = unwrap_pem(text, PRIVATE).map_err(|error| match error {
            _ if text.contains("ENCRYPTED PRIVATE KEY-----") => KeyError::Encrypted,
            _ if text.contains("PUBLIC KEY-----") => KeyError::PublicForPrivate,
            other => other,
        })?;
        SigningKey::from_pkcs8_der(&der)
            .map(Self)
            .map_err(|_| KeyError::NotEd25519)
    }

    /// The contents of a `.key` file.
    pub fn to_pem(&self) -> String {
        wrap_pem(&[PRIVATE_PREFIX, self.0.as_bytes()].concat(), PRIVATE)
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// Signs the bytes as they are. The same key and bytes always give the same signature.
    pub fn sign(&self, message: &[u8]) -> Signature {
        Signature {
            keyid: self.public().id(),
            sig: STANDARD.encode(self.0.sign(message).to_bytes()),
        }
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PrivateKey({})", self.public().id())
    }
}

/// Both kinds of key fit one line of 64 characters.
fn wrap_pem(der: &[u8], label: &str) -> String {
    format!(
        "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
        STANDARD.encode(der)
    )
}

fn unwrap_pem(text: &str, label: &'static str) -> Result<Vec<u8>, KeyError> {
    let (body, _) = text
        .split_once(&format!("-----BEGIN {label}-----"))
        .and_then(|(_, rest)| rest.split_once(&format!("-----END {label}-----")))
        .ok_or(KeyError::NotPem(label))?;
    STANDARD
        .decode(body.split_whitespace().collect::<String>())
        .map_err(|_| KeyError::NotEd25519)
}
