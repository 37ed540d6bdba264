//! Flags that several publishing commands take.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use jiff::SignedDuration;
use pricelist::fetch::Fetcher;
use pricelist::recipe::Builder;

use crate::publishing::{self, Network, Signing};
use crate::shop::Language;
use crate::shop::buying::read_values;

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct NetworkFlags {
    /// Take downloads and other people's images from the cache only
    #[arg(long)]
    offline: bool,
    /// Speak to every registry without TLS
    #[arg(long)]
    plain_http: bool,
    /// Speak to this registry without TLS
    #[arg(long, value_name = "HOST:PORT")]
    plain_http_registry: Vec<String>,
    /// Logins in Docker's format, tried before ~/.docker/config.json
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
    /// Also trust this certificate authority
    #[arg(long, value_name = "FILE")]
    ca_file: Vec<PathBuf>,
    /// Keep downloads here, instead of the user's cache folder
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl NetworkFlags {
    pub fn fetcher(&self) -> anyhow::Result<Fetcher> {
        let network = Network {
            offline: self.offline,
            plain_http: self.plain_http,
            plain_http_registries: self.plain_http_registry.clone(),
            registry_config: self.registry_config.clone(),
            ca_files: self.ca_file.clone(),
            cache_dir: self.cache_dir.clone(),
        };
        Ok(network.fetcher()?)
    }

    pub fn builder(&self) -> anyhow::Result<(Fetcher, Builder)> {
        let fetcher = self.fetcher()?;
        let builder = Builder::new(
            &fetcher,
            publishing::components("downloading"),
            publishing::own_layer().ok(),
            publishing::compiler(),
        );
        Ok((fetcher, builder))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Values to render the charts with; they are not published")]
pub struct ValueFlags {
    /// Values from a YAML file, or - for standard input
    #[arg(long = "values", short = 'f', value_name = "FILE")]
    values_files: Vec<PathBuf>,
    /// Set values as Helm does: a.b=1,c[0]=x,d={p,q}
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Like --set, but every value is a string
    #[arg(long, value_name = "NAME=VALUE")]
    set_string: Vec<String>,
}

impl ValueFlags {
    pub fn values(&self) -> anyhow::Result<serde_json::Map<String, serde_json::Value>> {
        let files = (self.values_files.iter()).map(|file| read_values(file, Language::English));
        let typed = self.set.iter().map(|text| (text.clone(), false));
        let strings = self.set_string.iter().map(|text| (text.clone(), true));
        let settings = kubepkg::Settings {
            files: files.collect::<anyhow::Result<_>>()?,
            assignments: typed.chain(strings).collect(),
            ..Default::default()
        };
        Ok(settings.values()?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Signing")]
pub struct SignFlags {
    /// Sign with this private key; repeat it for several
    #[arg(long, value_name = "FILE")]
    sign_key: Vec<PathBuf>,
    /// Sign with the private key that this environment variable holds
    #[arg(long, value_name = "NAME")]
    sign_key_env: Vec<String>,
    /// Also believe the existing index under this public key, as when keys change
    #[arg(long, value_name = "FILE")]
    previous_key: Vec<PathBuf>,
    /// Publish this signed root of trust beside the index
    #[arg(long, value_name = "FILE")]
    root: Vec<PathBuf>,
    /// How long the index is valid, such as 720h or 30d [default: as before]
    #[arg(long, value_name = "TIME", value_parser = publishing::life)]
    expires: Option<SignedDuration>,
}

impl SignFlags {
    pub fn signing(&self) -> Signing<'_> {
        Signing {
            key_files: &self.sign_key,
            key_variables: &self.sign_key_env,
            previous_keys: &self.previous_key,
            roots: &self.root,
            life: self.expires,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

pub fn warn(warnings: &[String]) {
    warnings
        .iter()
        .for_each(|warning| crate::output::note(format!("warning: {warning}")));
}

/// Reads `NAME=VALUE`.
pub fn pair<T: std::str::FromStr>(text: &str) -> Result<(String, T), &'static str> {
    let parts = text
        .split_once('=')
        .filter(|(name, value)| !name.is_empty() && !value.is_empty());
    parts
        .and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)))
        .ok_or("write two values with `=` between them")
}
