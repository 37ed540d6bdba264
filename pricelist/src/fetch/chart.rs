//! Fetching charts, trees of charts, and pinned downloads.

use url::Url;
use userfiles::yaml;

use super::error::expect_digest;
use super::http::{has_no_address, shown};
use super::location::sibling;
use super::{FetchError, Fetcher, MAX_CHART, MAX_DOWNLOAD, blocking};
use crate::Digest;
use crate::archive::{self, Files, clean_path};
use crate::image::ImageRef;
use crate::spec::ChartRef;

pub const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const PROVENANCE_LAYER: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
const TREE_LAYERS: [&str; 3] = [
    "application/vnd.cncf.flux.content.v1.tar+gzip",
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.kubepkg.tree.v1.tar+gzip",
];

#[derive(serde::Deserialize)]
struct HelmEntry {
    version: String,
    #[serde(default)]
    urls: Vec<String>,
    #[serde(default)]
    digest: String,
}

impl ChartRef {
    /// Its digest, if it is pinned.
    pub fn pin(&self) -> Result<Option<Digest>, FetchError> {
        let pin = Some(&self.digest)
            .filter(|text| !text.is_empty())
            .map(|text| text.parse());
        pin.transpose()
            .map_err(|error| FetchError::invalid(format!("chart {}", self.name), error))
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

    fn helm_index(&self) -> Result<Url, FetchError> {
        web_address(&format!(
            "{}/index.yaml",
            self.repository.trim_end_matches('/')
        ))
    }
}

/// An address that came from someone else, and so may not name a local file.
fn web_address(text: &str) -> Result<Url, FetchError> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| {
        FetchError::invalid(
            text.rsplit('@').next().unwrap_or(text),
            "the address must begin with https:// or http://",
        )
    })
}

impl Fetcher {
    /// A chart's `.tgz`, checked against its digest if it is pinned.
    pub async fn chart(&self, chart: &ChartRef) -> Result<Vec<u8>, FetchError> {
        let pin = chart.pin()?;
        self.through_cache(
            format!("chart {} {}", chart.name, chart.version),
            pin,
            self.download_chart(chart, pin),
        )
        .await
    }

    /// A file from the web, checked against its digest if one is given.
    pub async fn download(&self, url: &str, pin: Option<Digest>) -> Result<Vec<u8>, FetchError> {
        let url = web_address(url)?;
        self.through_cache(shown(&url), pin, self.read(&url, MAX_DOWNLOAD))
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
                None => self.layer(&place, &[CHART_LAYER]).await,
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
        let (url, listed) = self.find_in_helm_index(chart).await?;
        let bytes = self.read(&url, MAX_CHART).await?;
        listed.map_or(Ok(()), |expected| {
            expect_digest(shown(&url), expected, Digest::of(&bytes))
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

    async fn find_in_helm_index(
        &self,
        chart: &ChartRef,
    ) -> Result<(Url, Option<Digest>), FetchError> {
        let url = chart.helm_index()?;
        let (text, name) = (self.read(&url, MAX_DOWNLOAD).await?, chart.name.clone());
        let entries = blocking(move || {
            let stream = yaml::Stream::parse(&String::from_utf8_lossy(&text))?;
            let listed = stream
                .only()?
                .get("entries")
                .and_then(|entries| entries.get(&name));
            listed.map(yaml::Node::read::<Vec<HelmEntry>>).transpose()
        });
        let entries = entries
            .await
            .map_err(|error| FetchError::invalid(shown(&url), error))?
            .unwrap_or_default();
        let entry = entries.iter().find(|entry| entry.version == chart.version);
        let found = entry.and_then(|entry| {
            Some((
                url.join(entry.urls.first()?).ok()?,
                Digest::from_hex(&entry.digest).ok(),
            ))
        });
        let Some((archive, digest)) = found else {
            let others = Vec::from_iter(entries.iter().take(5).map(|entry| entry.version.as_str()))
                .join(", ");
            let others = if others.is_empty() {
                others
            } else {
                format!(", which lists {others},")
            };
            return Err(FetchError::NotFound(format!(
                "chart {} {} in {}{others}",
                chart.name,
                chart.version,
                shown(&url)
            )));
        };
        Ok((web_address(archive.as_str())?, digest))
    }

    /// The `.prov` file in which a chart's author signs it.
    pub(crate) async fn provenance(&self, chart: &ChartRef) -> Result<Vec<u8>, FetchError> {
        if let Some(place) = chart.in_registry()? {
            return self.layer(&place, &[PROVENANCE_LAYER]).await;
        }
        let (mut url, _) = self.find_in_helm_index(chart).await?;
        url.set_path(&format!("{}.prov", url.path()));
        self.read(&url, MAX_CHART).await
    }

    async fn layer(&self, place: &ImageRef, types: &[&str]) -> Result<Vec<u8>, FetchError> {
        let (_, manifest) = self.manifest(place).await?;
        let layer = manifest
            .layers
            .iter()
            .find(|layer| types.contains(&layer.media_type.as_str()));
        let digest = layer
            .ok_or_else(|| {
                FetchError::invalid(place, format!("it has no layer of type {}", types[0]))
            })?
            .digest;
        self.through_cache(
            place.to_string(),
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
