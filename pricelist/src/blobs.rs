//! Content kept by its digest. Every function here blocks.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::NamedTempFile;
use wording::{Worded, message};

use crate::Digest;
use crate::digest::Hashing;

/// Why the cache cannot hand out a blob.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("blob")]
pub enum BlobError {
    /// The only copy is in a seed directory, and is not what its name says.
    Corrupt {
        /// The file.
        path: PathBuf,
        /// The digest of what it holds.
        actual: Digest,
    },
    /// A file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A blob that has just been verified.
#[derive(Debug)]
pub struct Blob {
    /// Open for reading, at its start.
    pub file: File,
    /// Its length.
    pub size: u64,
}

/// A directory of `blobs/sha256/<hex>`, as in an OCI layout, behind any number of read-only ones.
/// Whatever it hands out was hashed on that call, unless it is [for one job](Self::for_one_job).
/// Several processes may share one.
#[derive(Debug, Clone)]
pub struct BlobCache {
    root: PathBuf,
    seeds: Vec<PathBuf>,
    /// In a cache for one job, the blobs that it has hashed.
    verified: Option<Arc<Mutex<BTreeSet<Digest>>>>,
}

impl Default for BlobCache {
    /// The user's cache.
    fn default() -> Self {
        Self::new(userfiles::folders::cache())
    }
}

/// Where a blob lies under the root of a cache or a price list.
pub(crate) fn relative_path(digest: &Digest) -> String {
    format!("{}/{}", BlobCache::FOLDER, digest.hex())
}

impl BlobCache {
    /// The folder of blobs under the root of a cache or a price list. Each is named by its digest's hex.
    pub const FOLDER: &str = "blobs/sha256";

    /// A cache in `root`, which is created on the first write.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            seeds: Vec::new(),
            verified: None,
        }
    }

    /// The same for passing large blobs on at once: it hashes each only once, and does not wait for
    /// the disk. What a power cut damages is found by the next job, and fetched again.
    #[must_use]
    pub(crate) fn for_one_job(self) -> Self {
        let verified = Some(Arc::default());
        Self { verified, ..self }
    }

    fn note_verified(&self, digest: Digest) {
        (self.verified.iter()).for_each(|all| all.lock().unwrap().extend([digest]));
    }

    /// Adds directories that are consulted first and never written to.
    #[must_use]
    pub fn with_seeds(mut self, seeds: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.seeds.extend(seeds.into_iter().map(Into::into));
        self
    }

    /// The writable directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Opens a blob, if there is one. A damaged copy in the writable directory is deleted.
    pub fn open(&self, digest: &Digest) -> Result<Option<Blob>, BlobError> {
        let is_known = (self.verified.iter()).any(|all| all.lock().unwrap().contains(digest));
        self.find(digest, |path| {
            let mut file = fs_err::File::open(path)?.into_file();
            let (actual, size) = match is_known && path.starts_with(&self.root) {
                true => (*digest, file.metadata()?.len()),
                false => Digest::of_reader(&mut file)?,
            };
            file.rewind()?;
            Ok((actual, Blob { file, size }))
        })
    }

    /// Like [`open`](Self::open), for a blob that fits in memory.
    pub fn read(&self, digest: &Digest) -> Result<Option<Vec<u8>>, BlobError> {
        self.find(digest, |path| {
            fs_err::read(path).map(|bytes| (Digest::of(&bytes), bytes))
        })
    }

    fn find<T>(
        &self,
        digest: &Digest,
        load: impl Fn(&Path) -> io::Result<(Digest, T)>,
    ) -> Result<Option<T>, BlobError> {
        let mut damage = None;
        for root in self.seeds.iter().chain([&self.root]) {
            let path = root.join(relative_path(digest));
            match load(&path) {
                Ok((actual, blob)) if actual == *digest => {
                    if *root == self.root {
                        self.note_verified(actual);
                    }
                    return Ok(Some(blob));
                }
                Ok(_) if *root == self.root => _ = std::fs::remove_file(path),
                Ok((actual, _)) => damage = Some(BlobError::Corrupt { path, actual }),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => damage = Some(error.into()),
            }
        }
        damage.map_or(Ok(None), Err)
    }

    /// The length of the file under this name in the writable directory, without verifying it.
    pub(crate) fn size(&self, digest: &Digest) -> Option<u64> {
        self.root
            .join(relative_path(digest))
            .metadata()
            .ok()
            .map(|file| file.len())
    }

    /// Stores bytes.
    pub fn put(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = Digest::of(bytes);
        if !std::fs::read(self.root.join(relative_path(&digest))).is_ok_and(|old| old == bytes) {
            let mut writer = self.writer()?;
            writer.write_all(bytes)?;
            writer.finish().keep()?;
        }
        Ok(digest)
    }

    pub(crate) fn writer(&self) -> io::Result<BlobWriter> {
        userfiles::create_folder(&self.root.join("blobs/sha256"))?;
        let temp = userfiles::unfinished_file(&self.root, userfiles::Readers::Usual)?;
        Ok(BlobWriter {
            cache: self.clone(),
            temp: Hashing::new(temp),
        })
    }

    /// Copies blobs into another directory of this layout, unless it has them intact.
    pub fn copy_into(
        &self,
        root: &Path,
        digests: impl IntoIterator<Item = Digest>,
    ) -> Result<(), BlobError> {
        let other = Self::new(root);
        for digest in BTreeSet::from_iter(digests) {
            if other.open(&digest)?.is_none() {
                let mut writer = other.writer()?;
                io::copy(
                    &mut io::BufReader::with_capacity(1 << 18, self.require(&digest)?.file),
                    &mut writer,
                )?;
                writer.finish().keep()?;
            }
        }
        Ok(())
    }

    /// Those in the writable directory.
    pub fn list(&self) -> io::Result<Vec<Digest>> {
        let files = match fs_err::read_dir(self.root.join(Self::FOLDER)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?.collect::<io::Result<Vec<_>>>()?,
        };
        let named = |file: fs_err::DirEntry| Digest::from_hex(file.file_name().to_str()?).ok();
        Ok(files.into_iter().filter_map(named).collect())
    }

    /// Where a blob may lie, the writable directory first.
    pub(crate) fn places(&self, digest: &Digest) -> Vec<PathBuf> {
        let roots = [&self.root].into_iter().chain(&self.seeds);
        roots.map(|root| root.join(relative_path(digest))).collect()
    }

    /// From the writable directory, if it is there.
    pub(crate) fn remove(&self, digest: &Digest) -> io::Result<()> {
        match fs_err::remove_file(self.root.join(relative_path(digest))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    /// Opens a blob that was fetched or built a moment ago.
    pub(crate) fn require(&self, digest: &Digest) -> Result<Blob, BlobError> {
        let gone = || io::Error::other(message!("blob-gone", digest, folder = self.root));
        Ok(self.open(digest)?.ok_or_else(gone)?)
    }
}

/// A blob on its way in. Dropping it leaves nothing behind.
pub(crate) struct BlobWriter {
    cache: BlobCache,
    temp: Hashing<NamedTempFile>,
}

/// A blob that is written, but not yet in the cache.
pub(crate) struct Written {
    pub digest: Digest,
    pub size: u64,
    cache: BlobCache,
    temp: NamedTempFile,
}

impl BlobWriter {
    pub fn finish(self) -> Written {
        let (temp, digest, size) = self.temp.finish();
        Written {
            digest,
            size,
            cache: self.cache,
            temp,
        }
    }
}

impl Written {
    pub fn keep(self) -> io::Result<(Digest, u64)> {
        let path = self.cache.root.join(relative_path(&self.digest));
        match self.cache.verified {
            Some(_) => userfiles::name_file(self.temp, &path)?,
            None => userfiles::finish_file(self.temp, &path)?,
        }
        self.cache.note_verified(self.digest);
        Ok((self.digest, self.size))
    }
}

impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temp.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.temp.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_copy_is_never_handed_out() {
        let dir = tempfile::tempdir().unwrap();
        let (seed, own) = (dir.path().join("seed"), dir.path().join("own"));
        let digest = BlobCache::new(&seed).put(b"chart").unwrap();
        let cache = BlobCache::new(&own).with_seeds([&seed]);
        assert_eq!(cache.open(&digest).unwrap().unwrap().size, 5);
        assert!(!own.exists());

        std::fs::write(seed.join(relative_path(&digest)), "chArt").unwrap();
        assert!(matches!(
            cache.read(&digest),
            Err(BlobError::Corrupt { .. })
        ));
        cache.put(b"chart").unwrap();
        assert_eq!(cache.read(&digest).unwrap().unwrap(), b"chart");

        std::fs::write(own.join(relative_path(&digest)), "chArt").unwrap();
        assert!(BlobCache::new(&own).open(&digest).unwrap().is_none());
        assert_eq!(cache.size(&digest), None);
    }
}
