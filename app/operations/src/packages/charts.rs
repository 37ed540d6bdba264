//! Charts that are installed, adopted or looked at as they are, with nothing published.

use kubepkg::{Access, Indexes, Manager, Settings, Unpublished};
use pricelist::archive::unpack_chart;
use pricelist::fetch::{Fetcher, FoundChart};
use pricelist::recipe::Builder;
use serde_json::Value;
use wording::{Context, Message, bail, ensure, message};

use super::InstallOptions;
use crate::{Network, Reporter};

/// A chart as a person names it.
pub struct ChartAddress {
    /// A folder, an archive, or a chart's name after its repository's address.
    pub address: String,
    /// A version or a constraint.
    pub version: Option<String>,
}

pub enum ChartSource {
    Address(ChartAddress),
    /// Helm's record of the release that is adopted.
    Record {
        /// Take only the objects that it rendered.
        freeze: bool,
    },
}

fn fetcher(access: &Access) -> Result<Fetcher, Message> {
    let network = Network {
        plain_http: access.plain_http,
        plain_http_registries: access.plain_http_registries.clone(),
        registry_config: access.registry_config.clone(),
        ca_files: access.ca_files.clone(),
        ..Network::default()
    };
    network.fetcher()
}

impl ChartAddress {
    async fn find(&self, fetcher: &Fetcher) -> Result<FoundChart, Message> {
        (fetcher.find_chart(&self.address, self.version.as_deref())).await
    }

    /// Its `values.yaml`.
    pub async fn default_values(&self, access: &Access) -> Result<String, Message> {
        let mut files = unpack_chart(&self.find(&fetcher(access)?).await?.tgz)?;
        Ok(userfiles::decode(&files.remove("values.yaml").unwrap_or_default())?.to_string())
    }

    /// Its objects and hooks, rendered with no cluster.
    pub async fn template(
        &self,
        release: &str,
        namespace: &str,
        settings: &Settings,
        access: &Access,
    ) -> Result<Vec<Value>, Message> {
        let fetcher = fetcher(access)?;
        let (found, values) = (self.find(&fetcher).await?, settings.values()?);
        let builder = Builder::new(&fetcher, components::Cache::default(), None, None);
        builder
            .render(release, namespace, &found.tgz, &values)
            .await
    }
}

/// Whether a word that stands for a package is a chart, as it is typed for Helm.
fn is_address(word: &str) -> bool {
    word.contains(['/', '\\']) || word.ends_with(".tgz") || word == "."
}

impl InstallOptions {
    /// Whether the cluster need have no package manager for it.
    pub fn may_be_a_chart(&self) -> bool {
        self.chart.is_some() || self.adopt.is_some() || self.has_address()
    }

    fn has_address(&self) -> bool {
        self.packages.iter().any(|word| is_address(word))
    }

    /// The package that a chart makes, if one was given, or if an adoption has no other package.
    pub(super) async fn chart_package(
        &mut self,
        manager: &Manager,
        indexes: &Indexes,
        reporter: &dyn Reporter,
    ) -> Result<Option<Unpublished>, Message> {
        ensure!(!self.has_address(), "chart-needs-flag");
        let name = match &self.packages[..] {
            [name] if !name.contains('@') && self.placement.instance_of.is_none() => name.clone(),
            _ if self.chart.is_none() => return Ok(None),
            _ => bail!("chart-needs-one-name"),
        };
        let is_wanted = self.chart.is_some();
        let Some(named) = self.adopt.as_mut() else {
            let Some(ChartSource::Address(chart)) = &self.chart else {
                return Ok(None);
            };
            let found = chart.find(&fetcher(&self.access)?).await?;
            return Unpublished::of_chart(&name, found).map(Some);
        };
        if !is_wanted && (indexes.offers(&name) || manager.knows(&name).await?) {
            return Ok(None);
        }
        ensure!(
            pricelist::spec::is_package_name(&name),
            "adopt-no-release",
            name
        );
        let release = match (named.pop_first(), self.placement.namespace.clone()) {
            (Some((_, release)), _) => release,
            (None, Some(namespace)) => (namespace, name.clone()),
            (None, None) => match manager.find_release(&name).await? {
                // The resolver may know a name that is close.
                None if !is_wanted && !indexes.is_empty() => return Ok(None),
                found => (
                    found.context(|| message!("adopt-no-release", name))?,
                    name.clone(),
                ),
            },
        };
        self.placement.namespace = Some(release.0.clone());
        named.insert(name.clone(), release.clone());
        let found = match &self.chart {
            Some(ChartSource::Address(chart)) => chart.find(&fetcher(&self.access)?).await?,
            other => {
                let freeze = matches!(other, Some(ChartSource::Record { freeze: true }));
                let (found, frozen) = manager.recorded_chart(release, freeze).await?;
                reporter.notice(match frozen {
                    true => message!("adopt-frozen", name),
                    false => message!("adopt-from-record"),
                });
                found
            }
        };
        Unpublished::of_chart(&name, found).map(Some)
    }
}
