//! Putting a verified bundle where a cluster can use it.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::{Bundle, BundleError};
use crate::archive::unpack_chart;
use crate::fetch::{self, FetchError, Fetcher, IndexFiles, Location, Seen, VerifiedIndex};
use crate::image::ImageRef;
use crate::publish::Artifact;

/// One price list of a bundle, now in the mirror.
#[derive(Debug, Clone)]
pub struct Imported {
    /// Its name.
    pub name: String,
    /// The address to subscribe to.
    pub url: String,
    /// The mirror had a newer index of it, which stays.
    pub kept_newer: bool,
}

impl Bundle {
    /// Pushes the charts and images to their places in the mirror, and then the indexes, which are
    /// not changed: subscribers verify them as they would the originals.
    pub async fn import(
        &self,
        options: fetch::Options,
        mirror: &ImageRef,
    ) -> Result<Vec<Imported>, BundleError> {
        let fetcher = Fetcher::new(self.blobs.clone(), options)?;
        for chart in &self.artifacts.charts {
            let tgz = fetcher.chart(chart).await?;
            let files =
                unpack_chart(&tgz).map_err(|error| FetchError::invalid(&chart.name, error))?;
            let description = crate::recipe::described(&files, &chart.name, &chart.version)
                .map_err(|error| FetchError::invalid(&chart.name, error))?;
            Artifact::chart(&description, &tgz)
                .push(&fetcher, &chart.in_mirror(mirror)?)
                .await?;
        }
        for (reference, image) in &self.artifacts.images {
            let place = mirror
                .mirror_of(&reference.name())
                .map_err(FetchError::from)?;
            // A tag can move to another build; the first keeps this one from being collected.
            let lasting = format!("pinned-{}", &image.manifest.digest.hex()[..16]);
            for tag in Vec::from_iter([&lasting].into_iter().chain(&reference.tag)) {
                fetcher
                    .push_image(image, &place.tagged(tag).map_err(FetchError::from)?)
                    .await?;
            }
        }
        let mut imported = Vec::new();
        for (origin, index) in &self.repositories {
            let prefix = mirror
                .join(&format!("repositories/{}", origin.name))
                .map_err(FetchError::from)?;
            let place = prefix.join("index").map_err(FetchError::from)?;
            let there = fetcher.existing(&place, || fetcher.index_artifact(&place, None));
            let kept_newer = self.is_newer(there.await?, index);
            if !kept_newer {
                Artifact::index(&index.files).push(&fetcher, &place).await?;
            }
            imported.push(Imported {
                name: origin.name.clone(),
                url: Location::Registry(prefix).to_string(),
                kept_newer,
            });
        }
        Ok(imported)
    }

    /// Copies the charts and images into the blob cache at `root`, and nothing else that the file had.
    pub fn copy_into(&self, root: &Path) -> Result<(), FetchError> {
        let parts = self
            .artifacts
            .images
            .iter()
            .flat_map(|(_, image)| image.parts());
        let mut digests = Vec::from_iter(parts.map(|part| part.digest));
        for chart in &self.artifacts.charts {
            digests.extend(chart.pin()?);
        }
        Ok(self.blobs.copy_into(root, digests)?)
    }

    fn is_newer(&self, there: Option<IndexFiles>, ours: &VerifiedIndex) -> bool {
        let there = there.and_then(|files| files.verify(&self.trust, &Seen::default(), None).ok());
        there.is_some_and(|there| there.index.generated > ours.index.generated)
    }

    /// Writes each index under `dir/<name>`, for a web server, unless a newer one is there.
    pub fn write_site(&self, dir: &Path) -> std::io::Result<()> {
        for (origin, index) in &self.repositories {
            let folder = dir.join(&origin.name);
            if !self.is_newer(IndexFiles::read_dir(&folder).ok(), index) {
                index.files.write_dir(&folder)?;
            }
        }
        Ok(())
    }

    /// Writes `dir/<registry>/hosts.toml`, which makes containerd pull each image from the mirror,
    /// and `dir/talos-patch.yaml`, which says the same to Talos.
    pub fn write_node_config(
        &self,
        dir: &Path,
        mirror: &ImageRef,
        options: &fetch::Options,
    ) -> Result<(), BundleError> {
        let scheme = options.scheme_for(&mirror.registry);
        let mut talos = serde_json::Map::new();
        for registry in BTreeSet::from_iter(
            self.artifacts
                .images
                .iter()
                .map(|(reference, _)| &reference.registry),
        ) {
            let ImageRef {
                registry: host,
                repository,
                ..
            } = mirror.mirror_of(registry).map_err(FetchError::from)?;
            let endpoint = format!("{scheme}://{host}/v2/{repository}");
            talos.insert(
                registry.clone(),
                json!({"endpoints": [endpoint], "overridePath": true}),
            );
            let text = format!(
                "[host.\"{endpoint}\"]\n  capabilities = [\"pull\", \"resolve\"]\n  override_path = true\n"
            );
            userfiles::write_atomic(dir.join(registry).join("hosts.toml"), text)?;
        }
        let patch = json!({"machine": {"registries": {"mirrors": talos}}});
        let patch = userfiles::yaml::value_to_string(&patch);
        Ok(userfiles::write_atomic(
            dir.join("talos-patch.yaml"),
            patch,
        )?)
    }
}
