//! Reading a bundle, and believing no more of it than its indexes vouch for.

use std::io::{self, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;
use signing::Trust;
use tar::EntryType;
use userfiles::UnfinishedFolder;
use wording::{Message, message};

use super::{Artifacts, BundleError, CONTENTS_FILE, Contents, KIND, Listed, Origin, of_package};
use crate::BlobCache;
use crate::archive::{Files, MAX_ENTRIES, clean_path};
use crate::fetch::{
    self, FetchError, Fetcher, IndexFiles, MAX_INDEX, Seen, VerifiedIndex, blocking,
};
use crate::phrases::{about, quoted};
use crate::seed::Chosen;

/// A bundle whose every package is listed in a verified index, and is complete.
#[derive(Debug)]
pub struct Bundle {
    /// Its price lists.
    pub repositories: Vec<(Origin, VerifiedIndex)>,
    /// Its packages.
    pub packages: Vec<Chosen>,
    /// What the receiver should know.
    pub warnings: Vec<Message>,
    pub(super) trust: Trust,
    pub(super) artifacts: Artifacts,
    /// What the file held.
    pub(super) blobs: BlobCache,
    _folder: UnfinishedFolder,
}

/// Streams blobs into `cache`, and returns the small files. No name in the file becomes a path.
fn unpack(file: &Path, cache: &BlobCache) -> Result<Files, BundleError> {
    let invalid =
        |problem: Message| BundleError::Invalid(message!("bundle-damaged", file, problem));
    let mut archive =
        tar::Archive::new(BufReader::with_capacity(1 << 20, fs_err::File::open(file)?));
    let (mut files, mut left) = (Files::new(), 2 * MAX_INDEX);
    for (count, entry) in archive.entries()?.raw(true).enumerate() {
        let mut entry = entry.map_err(|_| invalid(message!("bundle-not-tar")))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let path = match (entry.header().entry_type(), clean_path(&name)) {
            _ if count >= MAX_ENTRIES => {
                return Err(invalid(message!(
                    "bundle-many-files",
                    max_entries = MAX_ENTRIES
                )));
            }
            (EntryType::Directory | EntryType::XHeader | EntryType::XGlobalHeader, _) => continue,
            (EntryType::Regular, Some(path)) => path,
            _ => return Err(invalid(message!("bundle-link", name = quoted(name)))),
        };
        if let Some(hex) = path
            .strip_prefix("oci/blobs/sha256/")
            .or_else(|| path.strip_prefix("charts/")?.strip_suffix(".tgz"))
        {
            let mut writer = cache.writer()?;
            io::copy(&mut BufReader::with_capacity(1 << 20, entry), &mut writer)?;
            let written = writer.finish();
            if written.digest.hex() != hex {
                return Err(invalid(message!(
                    "bundle-wrong-digest",
                    path,
                    digest = written.digest
                )));
            }
            written.keep()?;
        } else {
            left = left.checked_sub(entry.size()).ok_or_else(|| {
                invalid(message!(
                    "bundle-large-indexes",
                    limit = (2 * MAX_INDEX) >> 20
                ))
            })?;
            entry.read_to_end(files.entry(path).or_default())?;
        }
    }
    Ok(files)
}

impl Bundle {
    /// The images that its indexes name without a digest. They never travel.
    pub fn unpinned(&self) -> &[Message] {
        &self.artifacts.unpinned
    }

    /// Reads and verifies a bundle as of `now`. Until it is dropped, it takes the file's size
    /// again in the folder `scratch`.
    pub async fn open(
        file: &Path,
        trust: &Trust,
        now: Timestamp,
        scratch: &Path,
    ) -> Result<Self, BundleError> {
        let unpacked = UnfinishedFolder::create(scratch)?;
        let inside = Fetcher::new(
            BlobCache::new(unpacked.path()).for_one_job(),
            fetch::Options {
                offline: true,
                ..Default::default()
            },
        )?;
        let (path, cache) = (file.to_owned(), inside.cache().clone());
        let mut files = blocking(move || unpack(&path, &cache)).await?;
        let invalid = |problem| BundleError::Invalid(about(file.display(), problem));
        let contents = userfiles::yaml::from_str::<Contents>(&String::from_utf8_lossy(
            &files.remove(CONTENTS_FILE).unwrap_or_default(),
        ));
        let contents = contents.map_err(|error| invalid(about(CONTENTS_FILE, error)))?;
        if contents.kind != KIND || contents.packages.is_empty() {
            return Err(invalid(message!("bundle-wrong-kind")));
        }
        let mut bundle = Self {
            repositories: Vec::new(),
            packages: Vec::new(),
            warnings: Vec::new(),
            trust: trust.clone(),
            artifacts: Artifacts::default(),
            blobs: inside.cache().clone(),
            _folder: unpacked,
        };
        for origin in contents.repositories {
            let found = IndexFiles::from_named(|name| {
                files.remove(&format!("repositories/{}/{name}", origin.name))
            });
            let found = found
                .filter(|_| crate::spec::is_package_name(&origin.name))
                .ok_or_else(|| invalid(message!("bundle-no-index", name = quoted(&origin.name))))?;
            let index = found
                .verify(trust, &Seen::default(), Some(now))
                .map_err(|error| BundleError::Repository {
                    name: origin.name.clone(),
                    cause: Box::new(error),
                })?;
            bundle.warnings.extend(index.expiry_warning(now));
            bundle.repositories.push((origin, index));
        }
        for Listed {
            name,
            version,
            build,
            repository,
        } in contents.packages
        {
            let index = bundle
                .repositories
                .iter()
                .find(|(origin, _)| origin.name == repository)
                .map(|(_, verified)| &verified.index);
            let entry = index.and_then(|index| index.packages.get(&name)?.get(&version, build));
            let entry = entry.ok_or_else(|| {
                invalid(message!("bundle-unlisted", name = quoted(&name), version))
            })?;
            bundle.warnings.extend(
                entry
                    .yanked
                    .as_ref()
                    .map(|reason| message!("yanked", name, version, reason)),
            );
            let package = Chosen {
                name,
                repository,
                spec: entry.spec.unpacked(),
                variant: String::new(),
            };
            bundle
                .artifacts
                .load(&inside, &package)
                .await
                .map_err(|cause| match cause {
                    FetchError::Offline(what) | FetchError::NoAddress(what) => {
                        invalid(message!("bundle-incomplete", package = package.name, what))
                    }
                    other => of_package(&package, other),
                })?;
            bundle.packages.push(package);
        }
        Ok(bundle)
    }
}
