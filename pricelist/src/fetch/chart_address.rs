//! A chart by the address that a person types: a folder, an archive, or a name in a Helm
//! repository or a registry.

use std::path::Path;

use wording::{Context, Message, bail, ensure, message};

use super::chart::CHART_LAYERS;
use super::location::web_address;
use super::{FetchError, Fetcher, MAX_CHART, blocking};
use crate::chart::CHART_FILE;
use crate::image::ImageRef;
use crate::recipe::{NO_ADDRESS, read_tree};
use crate::spec::ChartRef;
use crate::{Constraint, Version, archive};

/// A chart's archive.
#[derive(Debug, Clone)]
pub struct FoundChart {
    /// Its bytes.
    pub tgz: Vec<u8>,
    /// Its repository without any login, or [`NO_ADDRESS`].
    pub repository: String,
}

impl From<Vec<u8>> for FoundChart {
    fn from(tgz: Vec<u8>) -> Self {
        let repository = NO_ADDRESS.to_owned();
        Self { tgz, repository }
    }
}

fn read_local(path: &Path) -> Result<Vec<u8>, Message> {
    ensure!(path.exists(), "chart-address-absent", path);
    if !path.is_dir() {
        let limit = MAX_CHART >> 20;
        let is_small = fs_err::metadata(path)?.len() <= MAX_CHART;
        ensure!(is_small, "chart-address-large", path, limit);
        return Ok(fs_err::read(path)?);
    }
    ensure!(path.join(CHART_FILE).exists(), "chart-address-folder", path);
    Ok(archive::pack_quickly(&read_tree(path, path)?, "chart/")?)
}

/// The highest version that fits. With no constraint that is never a prerelease, as in Helm.
fn newest<'a>(listed: &'a [String], wanted: &Constraint) -> Option<&'a String> {
    let parsed = (listed.iter()).filter_map(|text| Some((Version::lenient(text).ok()?, text)));
    let fits = |(version, _): &(Version, _)| {
        wanted.matches(version) && !(wanted.is_any() && version.is_prerelease())
    };
    Some(parsed.filter(fits).max()?.1)
}

impl Fetcher {
    /// `version` is one version or a constraint. In an address it may follow the name, after `@`.
    pub async fn find_chart(
        &self,
        address: &str,
        version: Option<&str>,
    ) -> Result<FoundChart, Message> {
        let is_file = |url: url::Url| url.path().ends_with(".tgz");
        let is_download = address.starts_with("http") && address.parse().is_ok_and(is_file);
        let is_pinned = address.starts_with("oci://") && address.contains("@sha256:");
        let is_local = !address.contains("://");
        let is_fixed = is_download || is_pinned || is_local;
        ensure!(!is_fixed || version.is_none(), "chart-address-version");
        if is_local {
            let path = Path::new(address).to_owned();
            return Ok(blocking(move || read_local(&path)).await?.into());
        } else if is_download {
            return Ok(self.download(address, None).await?.into());
        } else if is_pinned {
            return Ok(self.layer(&address.parse()?, &CHART_LAYERS).await?.into());
        }
        let parts = address.trim_end_matches('/').rsplit_once('/');
        let (repository, name) = parts
            .filter(|(repository, _)| !repository.ends_with('/'))
            .context(|| message!("chart-address-nameless"))?;
        let (name, version) = match (name.split_once(['@', ':']), version) {
            (Some(_), Some(_)) => bail!("chart-address-version"),
            (named, _) => named.unwrap_or((name, version.unwrap_or_default())),
        };
        let mut chart = ChartRef {
            repository: repository.into(),
            name: name.into(),
            version: version.into(),
            digest: String::new(),
        };
        if version.parse::<Version>().is_err() {
            chart.version = self.newest_version(&chart).await?;
        }
        let tgz = self.chart(&chart).await?;
        if !repository.starts_with("oci://") {
            let url = web_address(repository)?;
            chart.repository =
                url.origin().ascii_serialization() + url.path().trim_end_matches('/');
        }
        let repository = chart.repository;
        Ok(FoundChart { tgz, repository })
    }

    async fn newest_version(&self, chart: &ChartRef) -> Result<String, Message> {
        let (name, wanted) = (&chart.name, Constraint::optional(&chart.version)?);
        let mut listed = match chart.repository.starts_with("oci://") {
            true => {
                let place = ImageRef::prefix(&chart.repository).and_then(|all| all.join(name));
                let tags = self.tags(&place.map_err(FetchError::from)?).await?;
                tags.iter().map(|tag| tag.replace('_', "+")).collect()
            }
            false => self.versions_in_helm_index(chart).await?,
        };
        ensure!(!listed.is_empty(), "chart-address-unlisted", name);
        listed.sort_by_cached_key(|text| std::cmp::Reverse(Version::lenient(text).ok()));
        let others = Vec::from_iter(listed.iter().take(5));
        (newest(&listed, &wanted).cloned())
            .context(|| message!("chart-address-no-version", name, others))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_is_a_prerelease_only_on_request() {
        let listed = ["1.9.0", "v1.10.0", "2.0.0-rc.1", "latest"].map(str::to_owned);
        let choice = |text| newest(&listed, &Constraint::optional(text).unwrap()).cloned();
        assert_eq!(
            ["", "~1.9", ">=2.0.0-0", "3"].map(|text| choice(text).unwrap_or_default()),
            ["v1.10.0", "1.9.0", "2.0.0-rc.1", ""]
        );
    }
}
