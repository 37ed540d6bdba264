//! Key files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use signing::{PrivateKey, PublicKey};
use wording::Worded;

/// Why a key could not be read or made.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("key-file")]
#[non_exhaustive]
pub enum KeyFileError {
    /// The file is not the key that was wanted.
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        cause: signing::KeyError,
    },
    /// A key pair would be overwritten.
    Exists(PathBuf),
    /// The file could not be read.
    #[error(transparent)]
    Read(#[from] userfiles::ReadError),
    /// The file could not be written.
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// Reads a `.key` file.
pub fn read_private_key(file: &Path) -> Result<PrivateKey, KeyFileError> {
    PrivateKey::from_pem(&userfiles::read_text(file)?).map_err(|cause| KeyFileError::Invalid {
        path: file.into(),
        cause,
    })
}

/// Reads a `.pub` file.
pub fn read_public_key(file: &Path) -> Result<PublicKey, KeyFileError> {
    PublicKey::from_pem(&userfiles::read_text(file)?).map_err(|cause| KeyFileError::Invalid {
        path: file.into(),
        cause,
    })
}

/// `<prefix>.key` and `<prefix>.pub`.
pub fn key_files(prefix: &Path) -> [PathBuf; 2] {
    ["key", "pub"].map(|ending| prefix.with_added_extension(ending))
}

/// Makes a key pair in [`key_files`], unless either file exists. Only its owner can read the first.
pub fn keygen(prefix: &Path) -> Result<PrivateKey, KeyFileError> {
    let [private, public] = key_files(prefix);
    if let Some(taken) = [&private, &public].into_iter().find(|file| file.exists()) {
        return Err(KeyFileError::Exists(taken.clone()));
    }
    let key = PrivateKey::generate().map_err(|cause| KeyFileError::Invalid {
        path: private.clone(),
        cause,
    })?;
    let folder = prefix
        .parent()
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    let mut temp = userfiles::unfinished_file(folder, userfiles::Readers::Owner)?;
    temp.write_all(key.to_pem().as_bytes())?;
    temp.as_file().sync_all()?;
    temp.persist_noclobber(&private)
        .map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => KeyFileError::Exists(private),
            _ => failure.error.into(),
        })?;
    userfiles::write_atomic(public, key.public().to_pem())?;
    Ok(key)
}

/// The user's own publishing key, made on first use, and the file of its public half.
pub fn local_key() -> Result<(PrivateKey, PathBuf), KeyFileError> {
    let prefix = userfiles::folders::config().join("publisher");
    let [private, public] = key_files(&prefix);
    let key = match keygen(&prefix) {
        Err(KeyFileError::Exists(_)) => read_private_key(&private)?,
        made => made?,
    };
    if !read_public_key(&public).is_ok_and(|written| written == key.public()) {
        userfiles::write_atomic(&public, key.public().to_pem())?;
    }
    Ok((key, public))
}
