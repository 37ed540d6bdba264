//! How servers are reached.

use std::path::PathBuf;

use pricelist::BlobCache;
use pricelist::fetch::{self, Credentials, Fetcher};
use wording::Message;

/// The default has the user's own logins and cache, and uses TLS.
#[derive(Default)]
pub struct Network {
    pub offline: bool,
    pub plain_http: bool,
    pub plain_http_registries: Vec<String>,
    pub registry_config: Option<PathBuf>,
    pub ca_files: Vec<PathBuf>,
    pub cache_dir: Option<PathBuf>,
}

impl Network {
    pub fn fetcher(&self) -> Result<Fetcher, Message> {
        let mut credentials = Credentials::of_user();
        if let Some(file) = &self.registry_config {
            fs_err::metadata(file)?;
            credentials = credentials.with_config_file(file);
        }
        let options = fetch::Options {
            offline: self.offline,
            plain_http: self.plain_http_registries.clone(),
            plain_http_everywhere: self.plain_http,
            credentials,
            ca_pems: self
                .ca_files
                .iter()
                .map(userfiles::read_text)
                .collect::<Result<_, _>>()?,
            ..fetch::Options::default()
        };
        Ok(Fetcher::new(
            self.cache_dir
                .as_ref()
                .map_or_else(BlobCache::default, BlobCache::new),
            options,
        )?)
    }
}
