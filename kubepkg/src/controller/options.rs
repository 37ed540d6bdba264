//! How the controller is set up.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use wording::Message;

use crate::Access;
use crate::api::SecretRef;

/// How the controller runs. Fill it with `..Options::default()`, since it may gain fields.
#[derive(Clone)]
pub struct Options {
    /// The API group; if absent, the one that is served.
    pub api_group: Option<String>,
    /// The blob cache, where fetched charts are kept.
    pub cache_dir: PathBuf,
    /// Read-only blob caches that are consulted before any network.
    pub seed_dirs: Vec<PathBuf>,
    /// Copies of price lists that stand in until a newer index is fetched.
    pub baked: Vec<Baked>,
    /// Whether to work only while holding the lease.
    pub leader_election: bool,
    /// Called before a version is applied; it can refuse it with a cause.
    pub before_apply: Option<BeforeApply>,
    /// Whether a package stays at its version, whatever the price lists offer, while that meets its constraint.
    pub keep_versions: bool,
    /// Helm 4, for templated charts; if absent, the one on the path, else conda-forge's.
    pub helm: Option<PathBuf>,
    /// Credentials and routes to registries.
    pub access: Access,
    /// A Secret whose `values.yaml` lies under every package's values.
    pub values_secret: Option<SecretRef>,
    /// Labels for the namespaces of releases.
    pub namespace_labels: BTreeMap<String, String>,
    /// Whether pods may run images that no package pins.
    pub image_policy: super::PolicyOptions,
    /// How many packages are rendered or applied at once. One that waits does not count.
    pub package_workers: usize,
    /// The pause before a failed revision is first tried again; it doubles each time.
    pub retry_backoff: Duration,
    /// The longest such pause.
    pub retry_backoff_max: Duration,
    /// Where `/metrics` is served.
    pub metrics_address: Option<SocketAddr>,
    /// Where `/healthz` and `/readyz` are served.
    pub probe_address: Option<SocketAddr>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            api_group: None,
            cache_dir: pricelist::BlobCache::default().root().to_owned(),
            seed_dirs: Vec::new(),
            baked: Vec::new(),
            leader_election: true,
            before_apply: None,
            keep_versions: false,
            helm: None,
            access: Access::default(),
            values_secret: None,
            namespace_labels: BTreeMap::new(),
            image_policy: Default::default(),
            package_workers: 4,
            retry_backoff: Duration::from_secs(30),
            retry_backoff_max: Duration::from_secs(600),
            metrics_address: None,
            probe_address: None,
        }
    }
}

/// A copy of a price list. It is verified against the keys of the Repository with this address,
/// and never replaces a newer index.
#[derive(Debug, Clone)]
pub struct Baked {
    /// The Repository's `url`.
    pub url: String,
    /// The index and what vouches for it.
    pub files: pricelist::fetch::IndexFiles,
    /// The time at which its expiry is judged.
    pub judged_at: jiff::Timestamp,
}

/// A version that is about to be applied.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Delivery {
    /// The package's name.
    pub package: String,
    /// Its version.
    pub version: String,
    /// Its build.
    pub build: u32,
    /// The images that its PackageSource lists.
    pub images: Vec<String>,
    /// The address of the repository that it comes from.
    pub repository_url: Option<String>,
}

/// See [`Options::before_apply`]. It may be called more than once for a version.
pub type BeforeApply =
    Arc<dyn Fn(Delivery) -> BoxFuture<'static, Result<(), Message>> + Send + Sync>;
