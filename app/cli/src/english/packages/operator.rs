//! `kubepkg operator`.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::{GoDuration, SecretRef};
use kubepkg::controller::Options;

use super::flags::AccessFlags;
use crate::english::Global;
use crate::shop::operator::{self, Bind};

#[derive(Args)]
pub struct Operator {
    /// Work only while holding the lease, so that a second controller waits
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    leader_elect: bool,
    /// Where fetched charts are kept
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Helm 4, which renders templated charts; by default the one on the path, else conda-forge's
    #[arg(long, value_name = "FILE")]
    helm: Option<PathBuf>,
    /// A Secret whose values.yaml lies under every package's values
    #[arg(long, value_name = "NAMESPACE/NAME")]
    values_secret: Option<SecretRef>,
    /// A label for the namespaces of releases
    #[arg(long, value_name = "NAME=VALUE", value_parser = operator::label)]
    namespace_label: Vec<(String, String)>,
    /// How many packages are rendered or applied at once
    #[arg(long, value_name = "N", default_value_t = 4)]
    package_workers: usize,
    /// The pause before a failed revision is first tried again
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    retry_backoff: GoDuration,
    /// The longest such pause
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    retry_backoff_max: GoDuration,
    /// Where /metrics is served, or 0; :8080 in a pod, else nowhere
    #[arg(long, value_name = "ADDRESS", value_parser = operator::bind)]
    metrics_bind_address: Option<Bind>,
    /// Where /healthz and /readyz are served, or 0; :8081 in a pod, else nowhere
    #[arg(long, value_name = "ADDRESS", value_parser = operator::bind)]
    health_probe_bind_address: Option<Bind>,
    #[command(flatten)]
    access: AccessFlags,
}

impl Operator {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let defaults = Options::default();
        let options = Options {
            api_group: global.api_group.clone(),
            cache_dir: self.cache_dir.unwrap_or(defaults.cache_dir),
            leader_election: self.leader_elect,
            helm: self.helm,
            access: self.access.into(),
            values_secret: self.values_secret,
            namespace_labels: self.namespace_label.into_iter().collect(),
            package_workers: self.package_workers,
            retry_backoff: self.retry_backoff.0,
            retry_backoff_max: self.retry_backoff_max.0,
            ..defaults
        };
        operator::run(
            global.client().await?,
            options,
            self.metrics_bind_address,
            self.health_probe_bind_address,
        )
        .await
    }
}
