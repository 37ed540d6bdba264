//! `kubepkg bootstrap`.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::{GoDuration, SecretRef};

use super::Global;
use super::publishing::NetworkFlags;
use crate::bootstrap::{Action, ControllerOptions, Request};
use crate::shop::{Language, operator};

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
    /// A Docker config whose logins only pull; packages' namespaces get these and no others
    #[arg(long, value_name = "FILE", conflicts_with = "uninstall")]
    pull_config: Option<PathBuf>,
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
    /// Do not ask before --purge
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    controller: ControllerFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The controller's options; those that are not named are kept")]
struct ControllerFlags {
    /// Pull charts from this registry path instead of their own addresses
    #[arg(
        long = "mirror",
        value_name = "HOST/PATH",
        conflicts_with = "uninstall"
    )]
    mirror: Option<String>,
    /// A Secret of type dockerconfigjson with registry logins
    #[arg(
        long = "registry-secret",
        value_name = "NAMESPACE/NAME",
        conflicts_with = "uninstall"
    )]
    registry_secrets: Vec<SecretRef>,
    /// A Secret whose values.yaml lies under every package's values
    #[arg(
        long = "values-secret",
        value_name = "NAMESPACE/NAME",
        conflicts_with = "uninstall"
    )]
    values_secret: Option<SecretRef>,
    /// A label for the namespaces of releases
    #[arg(long = "namespace-label", value_name = "NAME=VALUE", value_parser = operator::label, conflicts_with = "uninstall")]
    namespace_labels: Vec<(String, String)>,
    /// How many packages are rendered or applied at once
    #[arg(
        long = "package-workers",
        value_name = "N",
        conflicts_with = "uninstall"
    )]
    package_workers: Option<usize>,
    /// The pause before a failed revision is first tried again
    #[arg(
        long = "retry-backoff",
        value_name = "DURATION",
        conflicts_with = "uninstall"
    )]
    retry_backoff: Option<GoDuration>,
    /// The longest such pause
    #[arg(
        long = "retry-backoff-max",
        value_name = "DURATION",
        conflicts_with = "uninstall"
    )]
    retry_backoff_max: Option<GoDuration>,
    /// First drop the arguments, replicas, resources and node selector that the controller has
    #[arg(long = "reset-options", conflicts_with = "uninstall")]
    reset: bool,
}

impl From<ControllerFlags> for ControllerOptions {
    fn from(flags: ControllerFlags) -> Self {
        Self {
            mirror: flags.mirror,
            registry_secrets: flags.registry_secrets,
            values_secret: flags.values_secret,
            namespace_labels: flags.namespace_labels,
            package_workers: flags.package_workers,
            retry_backoff: flags.retry_backoff,
            retry_backoff_max: flags.retry_backoff_max,
            reset: flags.reset,
        }
    }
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
            pull_config: self.pull_config,
            fetcher: self.network.fetcher()?,
            controller: self.controller.into(),
            yes: self.yes,
            dry_run: self.dry_run,
            timeout: self.timeout.0,
        };
        request.run(global.client().await?).await
    }
}
