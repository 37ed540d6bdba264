//! A price list as static files: the index, a Helm repository for each package, and an OCI layout.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;
use signing::Signatures;

use super::PublishError;
use crate::fetch::{Fetcher, INDEX_FILE, IndexFiles, SIGNATURE_FILE, blocking};
use crate::image::{Descriptor, INDEX, Image, ImageRef, Manifest};
use crate::recipe::Built;
use crate::walk::{Found, walk};
use crate::{BlobCache, Digest, Index};

const REF_NAME: &str = "org.opencontainers.image.ref.name";

/// A directory that no other publisher is writing to.
pub struct Directory {
    pub path: PathBuf,
    _lock: std::fs::File,
}

fn write_if_changed(file: PathBuf, content: &[u8]) -> io::Result<()> {
    if std::fs::read(&file).is_ok_and(|old| old == content) {
        Ok(())
    } else {
        userfiles::write_atomic(file, content)
    }
}

/// Replaces an index and its signature so that, wherever this is cut short, the index that is
/// there has a valid signature: for a moment the file holds the old signatures and the new.
pub fn replace_index(file: &Path, new: &IndexFiles) -> io::Result<()> {
    let signature_file = file.with_added_extension("sig");
    let Some(signature) = &new.signature else {
        if signature_file.exists() {
            fs_err::remove_file(signature_file)?;
        }
        return write_if_changed(file.into(), &new.index);
    };
    if !std::fs::read(file).is_ok_and(|old| old == new.index) {
        let old = std::fs::read(&signature_file).unwrap_or_default();
        let both = [signature, &old]
            .into_iter()
            .filter_map(|file| Signatures::parse(file).ok())
            .flat_map(|list| list.0);
        write_if_changed(
            signature_file.clone(),
            Signatures(both.take(64).collect()).to_file().as_bytes(),
        )?;
        userfiles::write_atomic(file, &new.index)?;
    }
    write_if_changed(signature_file, signature)
}

/// Those in the `index.json` of an OCI layout.
fn listed_images(layout: &Path) -> Vec<Descriptor> {
    let bytes = std::fs::read(layout.join("index.json")).unwrap_or_default();
    Manifest::parse(&bytes).unwrap_or_default().manifests
}

/// Lists images there, beside those that it has.
fn list_images(layout: &Path, images: &[(ImageRef, Image)]) -> io::Result<()> {
    let listing = with_images(listed_images(layout), images);
    write_if_changed(layout.join("oci-layout"), OCI_LAYOUT)?;
    write_if_changed(layout.join("index.json"), &listing)
}

pub const OCI_LAYOUT: &[u8] = br#"{"imageLayoutVersion":"1.0.0"}"#;

/// An `index.json` in which each image has its name and tag.
pub fn with_images(mut manifests: Vec<Descriptor>, images: &[(ImageRef, Image)]) -> Vec<u8> {
    for (reference, image) in images {
        let name = ImageRef {
            digest: None,
            ..reference.clone()
        }
        .to_string();
        manifests.retain(|old| old.annotations.get(REF_NAME) != Some(&name));
        manifests.push(image.manifest.clone().annotated(REF_NAME, &name));
    }
    manifests.sort_by(|a, b| a.annotations.cmp(&b.annotations));
    signing::go_json(&json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}))
}

impl Directory {
    /// Creates it if need be, and waits for its turn.
    pub async fn lock(path: &Path) -> io::Result<Self> {
        fs_err::create_dir_all(path)?;
        let lock = if cfg!(unix) {
            fs_err::File::open(path)
        } else {
            fs_err::File::create(path.join(".lock"))
        }?
        .into_file();
        Ok(Self {
            path: path.to_owned(),
            _lock: blocking(move || lock.lock().map(|()| lock)).await?,
        })
    }

    /// Deletes the unfinished files of a publisher that was killed.
    pub fn sweep(&self) -> io::Result<()> {
        let ours = |found: &Found| {
            found.relative.starts_with("charts") || found.name().starts_with(userfiles::UNFINISHED)
        };
        let found = walk(&self.path, ours)?.into_iter();
        found
            .filter(|found| found.name().starts_with(userfiles::UNFINISHED))
            .try_for_each(|found| fs_err::remove_file(found.path))
    }

    pub fn read(&self) -> io::Result<Option<IndexFiles>> {
        self.path
            .join(INDEX_FILE)
            .try_exists()?
            .then(|| IndexFiles::read_dir(&self.path))
            .transpose()
    }

    /// Writes whatever of these is missing or damaged.
    pub async fn upload(
        &self,
        fetcher: &Fetcher,
        packages: &[Built],
        carried: Vec<(ImageRef, Image)>,
    ) -> Result<(), PublishError> {
        for built in packages {
            for chart in &built.charts {
                write_if_changed(
                    self.charts_of(&built.metadata.name)
                        .join(chart.reference.file_name()),
                    &chart.tgz,
                )?;
            }
        }
        let images = Vec::from_iter(
            packages
                .iter()
                .flat_map(|built| built.images.clone())
                .chain(carried),
        );
        let path = self.path.clone();
        let copy = move |cache: &BlobCache| {
            cache.copy_into(
                &path,
                images
                    .iter()
                    .flat_map(|(_, image)| image.parts())
                    .map(|part| part.digest),
            )?;
            if images.is_empty() {
                Ok(())
            } else {
                list_images(&path, &images).map_err(crate::BlobError::from)
            }
        };
        Ok(fetcher
            .with_cache(copy)
            .await
            .map_err(crate::fetch::FetchError::from)?)
    }

    /// The index goes on listing the builds whose images are deleted.
    pub fn prune(
        &self,
        index: &Index,
        builds: usize,
        present: &[Built],
        cache: &BlobCache,
    ) -> io::Result<()> {
        let mut specs = Vec::from_iter(present.iter().map(|built| &built.spec));
        for listing in index.packages.values() {
            let newest = listing.versions.iter().take(builds).chain(listing.latest());
            specs.extend(newest.map(|entry| &*entry.spec));
        }
        let wanted = Vec::from_iter(Digest::all_in(&json!(specs).to_string()));
        let mut images = listed_images(&self.path);
        if !images.is_empty() {
            images.retain(|image| wanted.contains(&image.digest));
            write_if_changed(self.path.join("index.json"), &with_images(images, &[]))?;
        }
        let deleted = BlobCache::new(&self.path).keep_only(wanted)?;
        deleted.iter().try_for_each(|digest| cache.remove(digest))
    }

    fn charts_of(&self, package: &str) -> PathBuf {
        self.path.join("charts").join(package)
    }

    pub fn write_roots(&self, files: &IndexFiles) -> io::Result<()> {
        let mut roots = files
            .named()
            .into_iter()
            .filter(|(name, _)| name != INDEX_FILE && name != SIGNATURE_FILE);
        roots.try_for_each(|(name, content)| write_if_changed(self.path.join(name), content))
    }

    pub fn commit(&self, index: &Index, files: &IndexFiles) -> io::Result<()> {
        for (package, listing) in &index.packages {
            let mut entries = std::collections::BTreeMap::<_, Vec<_>>::new();
            let folder = self.charts_of(package);
            for chart in listing
                .versions
                .iter()
                .flat_map(|entry| entry.spec.charts())
                .filter(|chart| folder.join(chart.file_name()).is_file())
            {
                let digest = chart.digest.trim_start_matches("sha256:");
                let entry = json!({"apiVersion": "v2", "name": chart.name, "version": chart.version, "digest": digest, "urls": [chart.file_name()]});
                entries.entry(&chart.name).or_default().push(entry);
            }
            entries.values_mut().for_each(Vec::dedup);
            if !entries.is_empty() {
                let helm_index = userfiles::yaml::value_to_string(
                    &json!({"apiVersion": "v1", "entries": entries}),
                );
                write_if_changed(folder.join(INDEX_FILE), helm_index.as_bytes())?;
            }
        }
        self.write_roots(files)?;
        replace_index(&self.path.join(INDEX_FILE), files)
    }
}
