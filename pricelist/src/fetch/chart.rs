//! Fetching charts, trees of charts, and pinned downloads.

use url::Url;
use wording::{Message, message};

use super::error::expect_digest;
use super::helm_index::Archive;
use super::http::{has_no_address, shown};
use super::image::MAX_MANIFESTS;
use super::location::{sibling, web_address};
use super::{FetchError, Fetcher, MAX_CHART, MAX_DOWNLOAD, blocking};
use crate::Digest;
use crate::archive::{self, Files, clean_path};
use crate::image::ImageRef;
use crate::phrases::in_chart;
use crate::spec::ChartRef;

pub const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
/// Helm wrote the second before version 3.7.
pub const CHART_LAYERS: [&str; 2] = [CHART_LAYER, "application/tar+gzip"];
const PROVENANCE_LAYER: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
const TREE_LAYERS: [&str; 3] = [
    "application/vnd.cncf.flux.content.v1.tar+gzip",
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.kubepkg.tree.v1.tar+gzip",
];

impl ChartRef {
    /// Its digest, if it is pinned.
    pub fn pin(&self) -> Result<Option<Digest>, FetchError> {
        let pin = Some(&self.digest)
            .filter(|text| !text.is_empty())
            .map(|text| text.parse());
        pin.transpose()
            .map_err(|error| FetchError::Invalid(in_chart(&self.name, error)))
    }

    /// The name that Helm gives its archive.
    pub fn file_name(&self) -> String {
        format!("{}-{}.tgz", self.name, self.version)
    }

    /// Its place in a registry, if it is in one.
    pub(crate) fn in_registry(&self) -> Result<Option<ImageRef>, FetchError> {
        if !self.repository.starts_with("oci://") {
            return Ok(None);
        }
        Ok(Some(
            ImageRef::prefix(&self.repository)?
                .join(&self.name)?
                .tagged(&self.version)?,
        ))
    }

    /// The place of its copy in a mirror.
    pub(crate) fn in_mirror(&self, mirror: &ImageRef) -> Result<ImageRef, FetchError> {
        Ok(mirror
            .mirror_of(&format!("{}/{}", self.repository, self.name))?
            .tagged(&self.version)?)
    }
}

impl Fetcher {
    /// A chart's `.tgz`, checked against its digest if it is pinned.
    pub async fn chart(&self, chart: &ChartRef) -> Result<Vec<u8>, FetchError> {
        let pin = chart.pin()?;
        self.through_cache(
            message!(
                "fetch-chart-version",
                name = chart.name,
                version = chart.version
            ),
            pin,
            self.download_chart(chart, pin),
        )
        .await
    }

    /// The digest of the manifest under which a registry has this very archive. A chart that is not
    /// pinned, or not in a registry, has none.
    pub async fn chart_manifest(&self, chart: &ChartRef) -> Result<Option<Digest>, FetchError> {
        let Some((place, pin)) = chart.in_registry()?.zip(chart.pin()?) else {
            return Ok(None);
        };
        let (bytes, manifest) = self.pull_manifest(&place).await?;
        let layer = (manifest.layers.iter()).find(|layer| layer.media_type == CHART_LAYER);
        let absent = || FetchError::invalid(&place, message!("fetch-no-layer", kind = CHART_LAYER));
        expect_digest(
            Message::verbatim(&place),
            pin,
            layer.ok_or_else(absent)?.digest,
        )?;
        Ok(Some(Digest::of(bytes)))
    }

    /// A file from the web, checked against its digest if one is given.
    pub async fn download(&self, url: &str, pin: Option<Digest>) -> Result<Vec<u8>, FetchError> {
        let url = web_address(url)?;
        self.through_cache(
            Message::verbatim(shown(&url)),
            pin,
            self.read(&url, MAX_DOWNLOAD),
        )
        .await
    }

    async fn download_chart(
        &self,
        chart: &ChartRef,
        pin: Option<Digest>,
    ) -> Result<Vec<u8>, FetchError> {
        let mirrored = self
            .shared
            .mirror
            .as_ref()
            .map(|mirror| chart.in_mirror(mirror))
            .transpose()?;
        if let Some(place) = mirrored.or(chart.in_registry()?) {
            return match pin {
                Some(digest) => self.pull_blob(&place, digest, MAX_CHART).await,
                None => self.layer(&place, &CHART_LAYERS).await,
            };
        }
        if let Some(url) = self.chart_at_home(chart) {
            let repository = chart.helm_index()?;
            let belongs_here = url.scheme() == "file"
                || has_no_address(&repository)
                || url.origin() == repository.origin();
            match self.read(&url, MAX_CHART).await {
                Ok(bytes) if belongs_here || pin == Some(Digest::of(&bytes)) => return Ok(bytes),
                Err(error) if has_no_address(&repository) => return Err(error),
                _ => {}
            }
        }
        let (url, listed) = match self.find_in_helm_index(chart).await? {
            Archive::Web(url, listed) => (url, listed),
            Archive::Registry(place) => return self.layer(&place, &CHART_LAYERS).await,
        };
        let bytes = self.read(&url, MAX_CHART).await?;
        listed.map_or(Ok(()), |expected| {
            expect_digest(Message::verbatim(shown(&url)), expected, Digest::of(&bytes))
        })?;
        Ok(bytes)
    }

    /// Where a directory price list keeps this chart. That also finds it when the directory is
    /// read from another address than it was published for.
    fn chart_at_home(&self, chart: &ChartRef) -> Option<Url> {
        let (_, package) = chart
            .repository
            .rsplit_once("/charts/")
            .filter(|_| !chart.digest.is_empty())?;
        let path = clean_path(&format!("charts/{package}/{}", chart.file_name()))
            .filter(|path| !path.contains('%'))?;
        Some(sibling(self.home.as_ref()?, &path))
    }

    /// The `.prov` file in which a chart's author signs it.
    pub(crate) async fn provenance(&self, chart: &ChartRef) -> Result<Vec<u8>, FetchError> {
        let archive = match chart.in_registry()? {
            Some(place) => Archive::Registry(place),
            None => self.find_in_helm_index(chart).await?,
        };
        match archive {
            Archive::Registry(place) => self.layer(&place, &[PROVENANCE_LAYER]).await,
            Archive::Web(mut url, _) => {
                url.set_path(&format!("{}.prov", url.path()));
                self.read(&url, MAX_CHART).await
            }
        }
    }

    /// The first layer of one of these types in the manifest, or in those that it lists.
    pub(super) async fn layer(
        &self,
        place: &ImageRef,
        types: &[&str],
    ) -> Result<Vec<u8>, FetchError> {
        let (_, mut manifest) = self.manifest(place).await?;
        let listed = std::mem::take(&mut manifest.manifests);
        let mut listed = listed.iter().take(MAX_MANIFESTS);
        let digest = loop {
            let mut layers = manifest.layers.iter();
            if let Some(layer) = layers.find(|layer| types.contains(&layer.media_type.as_str())) {
                break layer.digest;
            }
            let next = listed.next().ok_or_else(|| {
                FetchError::invalid(place, message!("fetch-no-layer", kind = types[0]))
            })?;
            manifest = self.manifest(&place.pinned(next.digest)).await?.1;
        };
        self.through_cache(
            Message::verbatim(place),
            Some(digest),
            self.pull_blob(&self.mirrored(place)?, digest, MAX_CHART),
        )
        .await
    }

    /// The files of the `OCIArtifact` at `oci://…`.
    pub async fn tree(&self, url: &str) -> Result<Files, FetchError> {
        let tgz = self.layer(&url.parse()?, &TREE_LAYERS).await?;
        blocking(move || archive::unpack(&tgz))
            .await
            .map_err(|error| FetchError::invalid(url, error))
    }
}
