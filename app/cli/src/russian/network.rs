//! How commands reach servers.

use std::path::PathBuf;

use clap::Args;
use pricelist::fetch::Fetcher;

use crate::publishing::Network;

#[derive(Args)]
pub struct TlsFlags {
    /// Доверять и удостоверяющим центрам из этого файла PEM
    #[arg(long = "сертификат", visible_alias = "ca-file", value_name = "ФАЙЛ")]
    pub ca_files: Vec<PathBuf>,
    /// Обращаться к этому реестру без TLS
    #[arg(
        long = "реестр-без-tls",
        visible_alias = "plain-http-registry",
        value_name = "ХОСТ[:ПОРТ]"
    )]
    pub plain_http_registries: Vec<String>,
}

#[derive(Args)]
pub struct NetworkFlags {
    /// Брать загрузки и чужие образы только из кэша
    #[arg(long = "офлайн", visible_alias = "offline")]
    offline: bool,
    /// Обращаться ко всем реестрам без TLS
    #[arg(long = "без-tls", visible_alias = "plain-http")]
    plain_http: bool,
    /// Пароли в формате Docker, прежде ~/.docker/config.json
    #[arg(
        long = "пароли",
        visible_alias = "registry-config",
        value_name = "ФАЙЛ"
    )]
    registry_config: Option<PathBuf>,
    #[command(flatten)]
    tls: TlsFlags,
}

impl NetworkFlags {
    pub fn fetcher(self) -> anyhow::Result<Fetcher> {
        let network = Network {
            offline: self.offline,
            plain_http: self.plain_http,
            plain_http_registries: self.tls.plain_http_registries,
            registry_config: self.registry_config,
            ca_files: self.tls.ca_files,
            cache_dir: None,
        };
        Ok(network.fetcher()?)
    }
}
