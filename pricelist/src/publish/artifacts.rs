//! Charts, trees and indexes as artifacts in a registry.

use std::path::Path;

use serde_json::Value;
use wording::{Message, bail, message};

use super::PublishError;
use crate::Digest;
use crate::archive;
use crate::fetch::{Body, CHART_LAYER, FetchError, Fetcher, IndexFiles, TITLE};
use crate::image::{Descriptor, ImageRef, MANIFEST, Manifest};
use crate::recipe::{Built, BuiltChart};

const CONTENT: &str = "dev.kubepkg.content.digest";
const CREATED: (&str, &str) = ("org.opencontainers.image.created", "1970-01-01T00:00:00Z");

/// A manifest with the bytes of its configuration and layers.
pub struct Artifact {
    manifest: Manifest,
    blobs: Vec<bytes::Bytes>,
}

impl Artifact {
    fn new(config_type: &str, config: Vec<u8>) -> Self {
        let mut manifest = Manifest::new(Descriptor::of(config_type, &config), Vec::new());
        manifest
            .annotations
            .insert(CREATED.0.into(), CREATED.1.into());
        Self {
            manifest,
            blobs: vec![config.into()],
        }
    }

    fn layer(mut self, descriptor: Descriptor, content: &[u8]) -> Self {
        self.manifest.layers.push(descriptor);
        self.blobs.push(content.to_vec().into());
        self
    }

    fn annotated(mut self, key: &str, value: impl ToString) -> Self {
        self.manifest
            .annotations
            .insert(key.into(), value.to_string());
        self
    }

    pub fn chart(description: &Value, tgz: &[u8]) -> Self {
        Self::new(
            "application/vnd.cncf.helm.config.v1+json",
            signing::go_json(description),
        )
        .layer(Descriptor::of(CHART_LAYER, tgz), tgz)
    }

    pub fn index(files: &IndexFiles) -> Self {
        let empty = Self::new(
            "application/vnd.assnetes.pricelist.config.v1+json",
            b"{}".into(),
        );
        files
            .named()
            .into_iter()
            .fold(empty, |artifact, (name, content)| {
                artifact.layer(
                    Descriptor::of("application/vnd.assnetes.pricelist.file.v1", content)
                        .annotated(TITLE, &name),
                    content,
                )
            })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.manifest.to_bytes())
    }

    /// Uploads what is missing, and then moves the tag in one step.
    pub async fn push(&self, fetcher: &Fetcher, to: &ImageRef) -> Result<(), FetchError> {
        for blob in &self.blobs {
            fetcher
                .push_blob(to, Digest::of(blob), Body::Bytes(blob.clone()))
                .await?;
        }
        fetcher
            .push_manifest(to, MANIFEST, Body::Bytes(self.manifest.to_bytes().into()))
            .await
    }
}

fn place_of(chart: &BuiltChart) -> Result<ImageRef, FetchError> {
    chart.reference.in_registry()?.ok_or_else(|| {
        FetchError::invalid(
            &chart.reference.repository,
            message!("publish-not-in-registry"),
        )
    })
}

/// Drops the charts that the registry already has, and points the spec at those copies, which
/// may be compressed otherwise. A tag with other content is an error.
pub async fn reuse_tags(
    fetcher: &Fetcher,
    built: &mut Built,
    warnings: &mut Vec<Message>,
) -> Result<(), PublishError> {
    for chart in std::mem::take(&mut built.charts) {
        let place = place_of(&chart)?;
        let Some((_, manifest)) = fetcher
            .existing(&place, || fetcher.pull_manifest(&place))
            .await?
        else {
            built.charts.push(chart);
            continue;
        };
        // The annotation is the registry's word, and what is pinned here gets signed: read the bytes.
        let layer = manifest
            .layers
            .iter()
            .find(|layer| layer.media_type == CHART_LAYER);
        let digest = layer
            .ok_or_else(|| FetchError::invalid(&place, message!("publish-tag-taken")))?
            .digest;
        let there = fetcher
            .pull_blob(&place, digest, crate::fetch::MAX_CHART)
            .await?;
        let differences = super::difference::of_charts(&there, &chart, warnings);
        if !differences.is_empty() {
            let (package, version, build) = (
                built.metadata.name.clone(),
                built.spec.version.clone(),
                built.spec.build,
            );
            return Err(PublishError::Changed {
                package,
                version,
                build,
                next: build + 1,
                differences,
            });
        }
        let pinned = built
            .spec
            .variants
            .iter_mut()
            .flat_map(|variant| &mut variant.components)
            .filter_map(|one| one.chart.as_mut());
        pinned
            .filter(|one| **one == chart.reference)
            .for_each(|one| one.digest = digest.to_string());
    }
    Ok(())
}

pub async fn upload(fetcher: &Fetcher, built: &Built) -> Result<(), FetchError> {
    for (reference, image) in &built.images {
        // The version's tag moves with each build; this one keeps the image from being collected.
        let lasting = format!(
            "{}-{}",
            reference.tag.as_deref().unwrap_or_default(),
            built.spec.build
        );
        fetcher
            .push_image(image, &reference.tagged(&lasting)?)
            .await?;
        fetcher.push_image(image, reference).await?;
    }
    for chart in &built.charts {
        let mut artifact =
            Artifact::chart(&chart.description, &chart.tgz).annotated(CONTENT, chart.content);
        if let Some(home) = built.metadata.annotations.get(crate::recipe::HOME) {
            artifact = artifact.annotated("org.opencontainers.image.source", home);
        }
        artifact
            .annotated(
                "org.opencontainers.image.revision",
                &chart.reference.version,
            )
            .push(fetcher, &place_of(chart)?)
            .await?;
    }
    Ok(())
}

/// Pushes a chart as `helm push` does, and gives its address.
pub async fn push_chart(
    fetcher: &Fetcher,
    files: &archive::Files,
    prefix: &ImageRef,
) -> Result<ImageRef, Message> {
    let metadata = crate::chart::metadata(files)?;
    let [name, version] = ["name", "version"].map(|field| metadata[field].as_str().unwrap_or(""));
    let place = prefix.join(name)?.tagged(version)?;
    let tgz = archive::pack(files, &format!("{name}/"))?;
    Artifact::chart(&metadata, &tgz)
        .push(fetcher, &place)
        .await?;
    Ok(place)
}

/// Pushes a package's charts and images to the registry that they are named in, with no index.
/// A tag that exists is reused if its content is equal, and is an error if not. Returns warnings.
pub async fn push_package(
    fetcher: &Fetcher,
    built: &mut Built,
) -> Result<Vec<Message>, PublishError> {
    let mut warnings = Vec::new();
    reuse_tags(fetcher, built, &mut warnings).await?;
    built.check_no_stray_secrets()?;
    upload(fetcher, built).await?;
    Ok(warnings)
}

/// Pushes a folder of charts as an `OCIArtifact`, and returns its pinned name.
pub async fn push_tree(
    fetcher: &Fetcher,
    dir: &Path,
    to: &ImageRef,
    annotations: &[(&str, &str)],
) -> Result<ImageRef, PublishError> {
    let files = crate::recipe::read_tree(dir, dir)?;
    let paths = Vec::from_iter(crate::chart::stray_secrets(&files));
    if !paths.is_empty() {
        bail!("chart-stray-secrets", paths);
    }
    let tgz = archive::pack(&files, "")?;
    let layer = Descriptor::of("application/vnd.cncf.flux.content.v1.tar+gzip", &tgz);
    let artifact =
        Artifact::new("application/vnd.cncf.flux.config.v1+json", b"{}".into()).layer(layer, &tgz);
    let artifact =
        (annotations.iter()).fold(artifact, |one, (key, value)| one.annotated(key, value));
    artifact
        .push(
            fetcher,
            &ImageRef {
                digest: None,
                ..to.clone()
            },
        )
        .await?;
    Ok(to.pinned(artifact.digest()))
}
