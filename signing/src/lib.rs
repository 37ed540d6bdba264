//! Keys, signatures and the root of trust: bytes and a time in, a verdict out.
//!
//! The formats are kubepkg's. Nothing here reads a file, a clock or the network.

mod go_json;
mod keys;
mod revision;
mod root;
mod signatures;
#[cfg(test)]
mod tests;
mod trust;

pub use go_json::go_json;
pub use keys::{KeyError, PrivateKey, PublicKey, Signature};
pub use revision::{RoleChange, RootChange};
pub use root::{Delegation, MAX_ROOT_VERSION, Role, Roles, Root, RootChain, RootPin, SignedRoot};
pub use signatures::Signatures;
pub use trust::{Refusal, Trust, TrustError};

wording::catalogue!();

fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}
