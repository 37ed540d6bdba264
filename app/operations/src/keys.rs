//! Keys as people name them: who signs, and whose signature is believed.

use std::path::PathBuf;

use jiff::SignedDuration;
use pricelist::publish::{self, Signer};
use signing::{PrivateKey, PublicKey, Trust, TrustError};
use wording::{Context, Message, bail, ensure, message};

/// Private keys from files, and from environment variables that hold their PEM.
pub fn private_keys(files: &[PathBuf], variables: &[String]) -> Result<Vec<PrivateKey>, Message> {
    let keys = files.iter().map(|file| publish::read_private_key(file));
    let mut keys = keys.collect::<Result<Vec<_>, _>>()?;
    for name in variables {
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_name, "key-variable-name");
        let pem = std::env::var(name).ok().filter(|pem| !pem.is_empty());
        let pem = pem.context(|| message!("key-variable-unset", name))?;
        let key = PrivateKey::from_pem(&pem);
        keys.push(key.map_err(|cause| message!("key-variable-invalid", name, cause))?);
    }
    Ok(keys)
}

pub(crate) fn public_keys(files: &[PathBuf]) -> Result<Vec<PublicKey>, Message> {
    let keys = files.iter().map(|file| publish::read_public_key(file));
    Ok(keys.collect::<Result<_, _>>()?)
}

pub(crate) fn public_pems(files: &[PathBuf]) -> Result<Vec<String>, Message> {
    Ok(public_keys(files)?.iter().map(PublicKey::to_pem).collect())
}

/// Believes what one of the `public` keys signed, or a root that `threshold` of the `root` keys did.
pub fn trust(
    public: &[PathBuf],
    root: &[PathBuf],
    threshold: usize,
    allow_unsigned: bool,
) -> Result<Trust, Message> {
    let (public, root) = (public_pems(public)?, public_pems(root)?);
    let root = (!root.is_empty()).then_some((&root[..], threshold));
    match Trust::from_pems(&public, root, allow_unsigned) {
        Err(TrustError::NoKeys) => bail!("key-none-trusted"),
        trust => Ok(trust?),
    }
}

/// Who signs an index, and how.
pub struct Signing {
    pub key_files: Vec<PathBuf>,
    pub key_variables: Vec<String>,
    pub previous_keys: Vec<PathBuf>,
    pub roots: Vec<PathBuf>,
    pub life: Option<SignedDuration>,
}

impl Signing {
    /// A signer with the keys that were named, which may be none.
    pub fn named(&self) -> Result<Signer, Message> {
        let root = |file| userfiles::read_text(file).map(String::into_bytes);
        Ok(Signer {
            keys: private_keys(&self.key_files, &self.key_variables)?,
            previous_keys: public_keys(&self.previous_keys)?,
            roots: self.roots.iter().map(root).collect::<Result<_, _>>()?,
            life: self.life,
            history: Some(userfiles::folders::data().join("published")),
            ..Signer::default()
        })
    }

    /// With no key named, the user's local key signs. The file of the public key comes too, if it
    /// is known.
    pub fn or_local(&self) -> Result<(Signer, Option<PathBuf>), Message> {
        let mut signer = self.named()?;
        if signer.keys.is_empty() {
            let (key, public) = publish::local_key()?;
            signer.keys.push(key);
            return Ok((signer, Some(public)));
        }
        let beside = self.key_files.first().map(|key| key.with_extension("pub"));
        Ok((signer, beside.filter(|file| file.is_file())))
    }
}
