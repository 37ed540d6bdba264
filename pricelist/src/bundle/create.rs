//! Writing a bundle.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use jiff::Timestamp;
use signing::Trust;
use tar::EntryType;
use wording::{Message, bail, message};

use super::{
    Artifacts, BundleError, CONTENTS_FILE, Contents, KIND, Listed, Origin, catalog, of_package,
};
use crate::archive::{Files, header};
use crate::fetch::{FetchError, Fetcher, Location};
use crate::phrases::about;
use crate::publish::{OCI_LAYOUT, with_images};
use crate::seed::{Chosen, Wanted};
use crate::{BlobCache, BlobError, Digest};

/// Writes the wanted packages and all that they need into the file `out`, whole or not at all.
/// An image without a digest is an error, unless `allow_unpinned` leaves it out. Returns the
/// packages, and warnings.
pub async fn create(
    fetcher: &Fetcher,
    origins: &[(Origin, Trust)],
    now: Timestamp,
    wanted: &Wanted,
    allow_unpinned: bool,
    out: &Path,
) -> Result<(Vec<Chosen>, Vec<Message>), BundleError> {
    let cache = fetcher.cache().clone().for_one_job();
    let fetcher = &Fetcher::new(cache, fetcher.options().clone())?;
    let (catalog, indexes) = catalog(fetcher, origins, now).await?;
    let packages = wanted.choose(&catalog)?;
    let (mut artifacts, mut files, mut warnings) = (Artifacts::default(), Files::new(), Vec::new());
    let mut contents = Contents {
        api_version: crate::index::API_VERSION.into(),
        kind: KIND.into(),
        ..Contents::default()
    };
    for ((origin, _), index) in origins.iter().zip(&indexes) {
        for package in Vec::from_iter(
            packages
                .iter()
                .filter(|package| package.repository == origin.name),
        ) {
            artifacts
                .load(&fetcher.beside(&origin.url), package)
                .await
                .map_err(|cause| of_package(package, cause))?;
        }
        let (location, mut signed) = (origin.url.parse::<Location>()?, index.files.clone());
        // The receiver may trust a root, though the sender trusts a plain key.
        if let (Location::Url(url), []) = (&location, &signed.roots[..]) {
            signed.roots = fetcher.roots(url).await.unwrap_or_default();
        }
        files.extend(signed.named().into_iter().map(|(name, content)| {
            (
                format!("repositories/{}/{name}", origin.name),
                content.to_vec(),
            )
        }));
        contents.repositories.push(Origin {
            url: location.to_string(),
            ..origin.clone()
        });
        contents.created = contents.created.max(index.index.generated);
        warnings.extend(
            index
                .warnings
                .iter()
                .cloned()
                .chain(index.expiry_warning(now)),
        );
    }
    if let Some(first) = artifacts.unpinned.first().filter(|_| !allow_unpinned) {
        bail!("bundle-unverifiable", first);
    }
    warnings.extend(
        artifacts
            .unpinned
            .iter()
            .map(|remark| message!("bundle-left-out", remark)),
    );
    for Chosen {
        name,
        repository,
        spec,
        ..
    } in &packages
    {
        let version = spec.version.parse().map_err(|error| about(name, error))?;
        contents.packages.push(Listed {
            name: name.clone(),
            version,
            build: spec.build,
            repository: repository.clone(),
        });
        contents
            .trees
            .extend(spec.source_ref.iter().map(|tree| tree.url.clone()));
        contents.images.extend(spec.images.iter().cloned());
        if spec.images.is_empty() && spec.components().next().is_some() {
            warnings.push(message!("bundle-no-images", name));
        }
    }
    contents.charts.clone_from(&artifacts.charts);
    files.insert(
        CONTENTS_FILE.into(),
        userfiles::yaml::value_to_string(&serde_json::json!(contents)).into_bytes(),
    );
    files.insert("oci/oci-layout".into(), OCI_LAYOUT.into());
    files.insert(
        "oci/index.json".into(),
        with_images(Vec::new(), &artifacts.images),
    );

    let charts = artifacts
        .charts
        .iter()
        .filter_map(|chart| chart.pin().ok()?)
        .map(|digest| (format!("charts/{}.tgz", digest.hex()), digest));
    let parts = artifacts
        .images
        .iter()
        .flat_map(|(_, image)| image.parts())
        .map(|part| {
            (
                format!("oci/blobs/sha256/{}", part.digest.hex()),
                part.digest,
            )
        });
    let (blobs, out) = (charts.chain(parts).collect(), out.to_owned());
    fetcher
        .with_cache(move |cache| write(cache, &files, &blobs, &out))
        .await
        .map_err(FetchError::from)?;
    Ok((packages, warnings))
}

fn write(
    cache: &BlobCache,
    files: &Files,
    blobs: &BTreeSet<(String, Digest)>,
    out: &Path,
) -> Result<(), BlobError> {
    let mut file = userfiles::AtomicFile::create(out)?;
    let mut archive = tar::Builder::new(BufWriter::with_capacity(1 << 20, file.file()));
    let mut append = |name: &str, size, content: &mut dyn Read| {
        archive.append_data(&mut header(EntryType::Regular, 0o644, size), name, content)
    };
    for (name, content) in files {
        append(name, content.len() as u64, &mut &content[..])?;
    }
    for (name, digest) in blobs {
        let blob = cache.require(digest)?;
        append(
            name,
            blob.size,
            &mut io::BufReader::with_capacity(1 << 20, blob.file),
        )?;
    }
    archive.into_inner()?.flush()?;
    Ok(file.commit()?)
}
