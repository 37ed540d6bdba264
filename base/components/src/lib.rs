//! Fetches and caches Debian and conda-forge packages as file trees.
//!
//! Every function blocks; call it through `spawn_blocking` from async code. A tree appears in the
//! cache whole or not at all, and is shared: never write into one.

mod conda;
mod debian;
mod programs;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wording::{Message, Worded};

pub use conda::conda_url;
pub use debian::{DebianPackage, DebianTree};
pub use programs::installed;

wording::catalogue!();

/// Why a component could not be had.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("component")]
#[non_exhaustive]
pub enum Error {
    /// The conda-forge package is not among the pinned ones.
    UnknownPackage {
        /// As it was asked for.
        name: String,
        /// The names that have a pin.
        known: String,
    },
    /// The name cannot be a Debian package's.
    InvalidName(String),
    /// The download failed.
    Download {
        /// The archive's name.
        file: String,
        /// The chain of causes.
        cause: Message,
    },
    /// The download is not what was pinned.
    Checksum {
        /// The archive's name.
        file: String,
        /// The pin.
        expected: String,
        /// What arrived.
        actual: String,
    },
    /// A tree has links and modes that only Linux keeps.
    NeedsLinux(String),
    /// The pinned build of this program would not run here.
    NotForThisSystem(String),
    /// mmdebstrap is not installed.
    NoMmdebstrap,
    /// mmdebstrap ran and failed.
    Mmdebstrap {
        /// What was asked for.
        packages: String,
        /// The end of its output.
        output: String,
    },
    /// The cache could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The one TLS provider of all our programs.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
)]
pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Makes it the process's default, unless there is one. Call it before making a client.
pub fn use_tls() {
    let _ = Arc::unwrap_or_clone(tls_provider()).install_default();
}

type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// A folder of fetched trees. Several processes may use one at the same time.
#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    progress: Progress,
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Cache").field(&self.root).finish()
    }
}

impl Default for Cache {
    /// The user's cache.
    fn default() -> Self {
        Self::at(userfiles::folders::cache().join("components"))
    }
}

impl Cache {
    /// A cache in `root`, which is created when first needed.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            progress: Arc::new(|_| {}),
        }
    }

    /// Calls `progress` with the name of whatever is about to be downloaded.
    #[must_use]
    pub fn with_progress(mut self, progress: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(progress);
        self
    }

    /// The folder `name`, which `fill` makes if the cache lacks it. The name must stand for the
    /// content. Of several callers one fills the folder and the others wait for it.
    pub fn entry<E: From<io::Error>>(
        &self,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<PathBuf, E> {
        let path = self.root.join(name);
        if path.is_dir() {
            return Ok(path);
        }
        fs_err::create_dir_all(&self.root)?;
        let lock = fs_err::File::create(self.root.join(format!(".{name}.lock")))?;
        lock.file().lock()?;
        if !path.is_dir() {
            // The name is fixed, so that the next try clears what a killed one left.
            let partial = self.root.join(format!(".{name}.partial"));
            if partial.exists() {
                fs_err::remove_dir_all(&partial)?;
            }
            fs_err::create_dir(&partial)?;
            fill(&partial)?;
            fs_err::rename(&partial, &path)?;
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_fill_is_not_cached_and_a_good_one_runs_once() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::at(dir.path());
        let failed = cache.entry("tree", |path| {
            std::fs::write(path.join("half"), "")?;
            Err(io::Error::other("cut"))
        });
        assert!(failed.is_err());
        let whole = |path: &Path| std::fs::write(path.join("whole"), "");
        let tree = cache.entry("tree", whole).unwrap();
        assert!(tree.join("whole").exists() && !tree.join("half").exists());
        let again = cache.entry("tree", |_| Err(io::Error::other("filled twice")));
        assert_eq!(again.unwrap(), tree);
    }
}
