//! `kubepkg bootstrap`.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::GoDuration;

use super::Global;
use super::publishing::NetworkFlags;
use crate::bootstrap::{Action, Request};
use crate::shop::Language;

#[derive(Args)]
pub struct Bootstrap {
    /// Put the controller's image and the built-in price list here, and use them
    #[arg(long, value_name = "HOST/PATH")]
    registry: Option<String>,
    /// Use this image of the controller
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// Subscribe to this price list; may be repeated, each with its --key
    #[arg(long, value_name = "URL")]
    price_list: Vec<String>,
    /// The public key of a --price-list
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    /// Leave this package out of the built-in price list
    #[arg(long, value_name = "PACKAGE", requires = "registry")]
    without: Vec<String>,
    /// Install only the CRDs; the controller is then run with `kubepkg operator`
    #[arg(long, conflicts_with = "image")]
    no_controller: bool,
    /// Remove the controller, leaving workloads and records
    #[arg(long, conflicts_with_all = ["registry", "image", "price_list", "no_controller"])]
    uninstall: bool,
    /// With --uninstall, also erase the CRDs and records; workloads stay
    #[arg(long, requires = "uninstall")]
    purge: bool,
    /// Run the checks and print the objects, changing nothing
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for the controller, and then for the price lists
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    timeout: GoDuration,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Bootstrap {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let request = Request {
            language: Language::English,
            group: global
                .api_group
                .clone()
                .unwrap_or(kubepkg::DEFAULT_GROUP.to_owned()),
            action: Action::of(self.no_controller, self.uninstall, self.purge),
            registry: self.registry,
            image: self.image,
            price_lists: self.price_list,
            keys: self.key,
            without: self.without,
            fetcher: self.network.fetcher()?,
            dry_run: self.dry_run,
            timeout: self.timeout.0,
        };
        request.run(global.client().await?).await
    }
}
