//! The controller's options, as bootstrap passes them to its pod.

use cluster::settings::ImagePolicy;
use kubepkg::api::{GoDuration, SecretRef};
use pricelist::fetch::Fetcher;

/// Those of `kubepkg operator` that make sense in a pod.
pub struct ControllerOptions {
    pub mirror: Option<String>,
    pub registry_secrets: Vec<SecretRef>,
    pub values_secret: Option<SecretRef>,
    pub namespace_labels: Vec<(String, String)>,
    pub image_policy: Option<ImagePolicy>,
    pub image_policy_exclude: Option<Vec<String>>,
    pub package_workers: Option<usize>,
    pub retry_backoff: Option<GoDuration>,
    pub retry_backoff_max: Option<GoDuration>,
    /// Whether those that it runs with are dropped first.
    pub reset: bool,
}

impl ControllerOptions {
    /// A mirror is reached without TLS if this command would reach it so.
    pub fn flags(&self, fetcher: &Fetcher) -> Vec<String> {
        let network = fetcher.options();
        let host = self
            .mirror
            .iter()
            .filter_map(|mirror| mirror.trim_start_matches("oci://").split('/').next());
        let plain = host.filter(|host| {
            network.plain_http_everywhere || network.plain_http.iter().any(|plain| plain == host)
        });
        let secret = |secret: &SecretRef| format!("{}/{}", secret.namespace, secret.name);
        let labels = self.namespace_labels.iter();
        let options: [(&str, Vec<String>); 10] = [
            ("mirror", Vec::from_iter(self.mirror.clone())),
            ("plain-http-registry", plain.map(str::to_owned).collect()),
            (
                "registry-secret",
                self.registry_secrets.iter().map(secret).collect(),
            ),
            (
                "values-secret",
                self.values_secret.iter().map(secret).collect(),
            ),
            (
                "namespace-label",
                labels
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect(),
            ),
            (
                "image-policy",
                self.image_policy
                    .iter()
                    .map(ImagePolicy::to_string)
                    .collect(),
            ),
            (
                "image-policy-exclude",
                self.image_policy_exclude
                    .iter()
                    .map(|names| names.join(","))
                    .collect(),
            ),
            (
                "package-workers",
                self.package_workers.iter().map(usize::to_string).collect(),
            ),
            (
                "retry-backoff",
                self.retry_backoff
                    .iter()
                    .map(GoDuration::to_string)
                    .collect(),
            ),
            (
                "retry-backoff-max",
                self.retry_backoff_max
                    .iter()
                    .map(GoDuration::to_string)
                    .collect(),
            ),
        ];
        let flags = options
            .iter()
            .flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
        flags.collect()
    }
}
