//! Reading a bundle, and believing no more of it than its indexes vouch for.

use std::io::{self, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;
use signing::Trust;
use tar::EntryType;
use userfiles::UnfinishedFolder;

use super::{BundleError, CONTENTS_FILE, Cargo, Contents, KIND, Listed, Origin, of_package};
use crate::BlobCache;
use crate::archive::{Files, MAX_ENTRIES, clean_path};
use crate::fetch::{
    self, FetchError, Fetcher, IndexFiles, MAX_INDEX, Seen, VerifiedIndex, blocking,
};
use crate::seed::Chosen;

/// A bundle whose every package is listed in a verified index, and is complete.
#[derive(Debug)]
pub struct Bundle {
    /// Its price lists.
    pub repositories: Vec<(Origin, VerifiedIndex)>,
    /// Its packages.
    pub packages: Vec<Chosen>,
    /// What the receiver should know.
    pub warnings: Vec<String>,
    pub(super) trust: Trust,
    pub(super) cargo: Cargo,
    /// A blob cache with what the file held.
    pub(super) unpacked: UnfinishedFolder,
}

/// Streams blobs into `cache`, and returns the small files. No name in the file becomes a path.
fn unpack(file: &Path, cache: &BlobCache) -> Result<Files, BundleError> {
    let invalid = |problem: &dyn std::fmt::Display| {
        BundleError::Invalid(format!(
            "{} is damaged, or is not a bundle: {problem}",
            file.display()
        ))
    };
    let mut archive =
        tar::Archive::new(BufReader::with_capacity(1 << 20, fs_err::File::open(file)?));
    let (mut files, mut left) = (Files::new(), 2 * MAX_INDEX);
    for (count, entry) in archive.entries()?.raw(true).enumerate() {
        let mut entry = entry.map_err(|_| invalid(&"it is not a whole tar file"))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let path = match (entry.header().entry_type(), clean_path(&name)) {
            _ if count >= MAX_ENTRIES => {
                return Err(invalid(&format!("it has more than {MAX_ENTRIES} files")));
            }
            (EntryType::Directory | EntryType::XHeader | EntryType::XGlobalHeader, _) => continue,
            (EntryType::Regular, Some(path)) => path,
            _ => return Err(invalid(&format!("{name:?} is a link, or leads outside it"))),
        };
        if let Some(hex) = path
            .strip_prefix("oci/blobs/sha256/")
            .or_else(|| path.strip_prefix("charts/")?.strip_suffix(".tgz"))
        {
            let mut writer = cache.writer()?;
            io::copy(&mut BufReader::with_capacity(1 << 20, entry), &mut writer)?;
            let written = writer.finish();
            if written.digest.hex() != hex {
                return Err(invalid(&format!(
                    "{path} has the digest {}",
                    written.digest
                )));
            }
            written.keep()?;
        } else {
            left = left.checked_sub(entry.size()).ok_or_else(|| {
                invalid(&format!(
                    "its indexes take more than {} MiB",
                    (2 * MAX_INDEX) >> 20
                ))
            })?;
            entry.read_to_end(files.entry(path).or_default())?;
        }
    }
    Ok(files)
}

impl Bundle {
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
            BlobCache::new(unpacked.path()),
            fetch::Options {
                offline: true,
                ..Default::default()
            },
        )?;
        let (path, cache) = (file.to_owned(), inside.cache().clone());
        let mut files = blocking(move || unpack(&path, &cache)).await?;
        let invalid =
            |problem: String| BundleError::Invalid(format!("{}: {problem}", file.display()));
        let contents = userfiles::yaml::from_str::<Contents>(&String::from_utf8_lossy(
            &files.remove(CONTENTS_FILE).unwrap_or_default(),
        ));
        let contents = contents.map_err(|error| invalid(format!("{CONTENTS_FILE}: {error}")))?;
        if contents.kind != KIND || contents.packages.is_empty() {
            return Err(invalid(
                "it is not a bundle of packages; `kubepkg bundle create` makes one".into(),
            ));
        }
        let mut bundle = Self {
            repositories: Vec::new(),
            packages: Vec::new(),
            warnings: Vec::new(),
            trust: trust.clone(),
            cargo: Cargo::default(),
            unpacked,
        };
        for origin in contents.repositories {
            let found = IndexFiles::from_named(|name| {
                files.remove(&format!("repositories/{}/{name}", origin.name))
            });
            let found = found
                .filter(|_| crate::spec::is_package_name(&origin.name))
                .ok_or_else(|| invalid(format!("it lacks the index of {:?}", origin.name)))?;
            let index = found
                .verify(trust, &Seen::default(), Some(now))
                .map_err(|error| BundleError::Repository(origin.name.clone(), Box::new(error)))?;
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
                invalid(format!(
                    "it lists {name:?} {version}, which no verified index in it has"
                ))
            })?;
            bundle.warnings.extend(entry.yanked.as_ref().map(|reason| {
                format!("{name} {version} was withdrawn by its publisher: {reason}")
            }));
            let package = Chosen {
                name,
                repository,
                spec: entry.spec.clone(),
            };
            bundle
                .cargo
                .load(&inside, &package)
                .await
                .map_err(|cause| match cause {
                    FetchError::Offline(what) | FetchError::NoAddress(what) => {
                        invalid(format!("it is incomplete: {} needs {what}", package.name))
                    }
                    other => of_package(&package, other),
                })?;
            bundle.packages.push(package);
        }
        Ok(bundle)
    }
}
