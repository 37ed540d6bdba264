//! Finding a chart in the `index.yaml` of a Helm repository.

use url::Url;
use userfiles::yaml;
use wording::message;

use super::http::shown;
use super::location::web_address;
use super::{FetchError, Fetcher, MAX_DOWNLOAD, blocking};
use crate::image::ImageRef;
use crate::spec::ChartRef;
use crate::{Digest, Version};

#[derive(serde::Deserialize)]
struct Entry {
    version: String,
    urls: Vec<String>,
    #[serde(default)]
    digest: String,
}

/// Where a chart's archive is.
pub enum Archive {
    /// With the digest that the index gives, if any.
    Web(Url, Option<Digest>),
    Registry(ImageRef),
}

impl ChartRef {
    pub(super) fn helm_index(&self) -> Result<Url, FetchError> {
        let mut url = web_address(&self.repository)?;
        url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
        Ok(url)
    }
}

/// Like Helm, it skips the entries that make no sense.
fn entries(text: &[u8], chart: &str) -> Result<Vec<Entry>, yaml::Error> {
    let stream = yaml::Stream::parse(&String::from_utf8_lossy(text))?;
    let listed = stream.only()?.get("entries").and_then(|all| all.get(chart));
    let items = listed.map(yaml::Node::items).transpose()?;
    let sound = items
        .into_iter()
        .flatten()
        .filter_map(|item| item.read().ok());
    Ok(sound
        .filter(|entry: &Entry| !entry.urls.is_empty())
        .collect())
}

/// The version as it is spelt, else in another spelling, else with any build metadata.
fn choose<'a>(entries: &'a [Entry], wanted: &str) -> Option<&'a Entry> {
    let like = |cut: fn(&str) -> &str| {
        let wanted = Version::lenient(wanted).ok()?;
        let fits =
            |entry: &&Entry| Version::lenient(cut(&entry.version)).is_ok_and(|own| own == wanted);
        entries.iter().find(fits)
    };
    let exact = entries.iter().find(|entry| entry.version == wanted);
    exact
        .or_else(|| like(|text| text))
        .or_else(|| like(|text| text.split('+').next().unwrap_or(text)))
}

impl Entry {
    fn archive(&self, index: &Url) -> Result<Archive, FetchError> {
        let address = &self.urls[0];
        if address.starts_with("oci://") {
            let place: ImageRef = address.replace('+', "_").parse()?;
            return Ok(Archive::Registry(match (&place.tag, place.digest) {
                (None, None) => place.tagged(&self.version)?,
                _ => place,
            }));
        }
        let joined = index.join(address);
        let mut url = web_address(joined.as_ref().map_or(address.as_str(), Url::as_str))?;
        // The repository's own files are read with its login and its query.
        if url.origin() == index.origin() {
            if url.username().is_empty() {
                _ = (
                    url.set_username(index.username()),
                    url.set_password(index.password()),
                );
            }
            if url.query().is_none() {
                url.set_query(index.query());
            }
        }
        Ok(Archive::Web(url, Digest::from_hex(&self.digest).ok()))
    }
}

impl Fetcher {
    async fn helm_entries(&self, chart: &ChartRef) -> Result<Vec<Entry>, FetchError> {
        let url = chart.helm_index()?;
        let (text, name) = (self.read(&url, MAX_DOWNLOAD).await?, chart.name.clone());
        let entries = blocking(move || entries(&text, &name)).await;
        entries.map_err(|error| FetchError::invalid(shown(&url), error))
    }

    pub(super) async fn versions_in_helm_index(
        &self,
        chart: &ChartRef,
    ) -> Result<Vec<String>, FetchError> {
        let entries = self.helm_entries(chart).await?.into_iter();
        Ok(entries.map(|entry| entry.version).collect())
    }

    pub(super) async fn find_in_helm_index(&self, chart: &ChartRef) -> Result<Archive, FetchError> {
        let (url, entries) = (chart.helm_index()?, self.helm_entries(chart).await?);
        if let Some(entry) = choose(&entries, &chart.version) {
            return entry.archive(&url);
        }
        let others = Vec::from_iter(entries.iter().take(5).map(|entry| entry.version.as_str()));
        let (name, version, url) = (&chart.name, &chart.version, shown(&url));
        Err(FetchError::NotFound(match others.is_empty() {
            true => message!("fetch-chart-in-index", name, version, url),
            false => message!("fetch-chart-among", name, version, url, others),
        }))
    }
}
