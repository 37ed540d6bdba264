//! Getting indexes, charts and images from web servers, registries and directories.
//!
//! Whatever is pinned is looked for in the blob cache first, and is verified wherever it came
//! from. A host under `.invalid` is never contacted.

mod auth;
mod chart;
mod chart_address;
mod credentials;
mod error;
mod helm_index;
mod helpers;
mod http;
mod image;
mod index;
mod location;
mod login;
mod refusal;
mod registry;
mod retry;
mod verify;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use wording::{Message, message};

pub use chart::CHART_LAYER;
pub use chart_address::FoundChart;
pub use credentials::{Credentials, Found};
pub use error::FetchError;
pub(crate) use error::optional;
pub(crate) use http::Body;
pub(crate) use index::TITLE;
pub use location::Location;
pub use login::Login;
pub(crate) use verify::{CLOCK_SKEW, INDEX_FILE, SIGNATURE_FILE};
pub use verify::{IndexFiles, Seen, VerifiedIndex};

use crate::image::ImageRef;
use crate::{BlobCache, BlobError, Digest};

/// The largest index, in bytes.
pub const MAX_INDEX: u64 = 64 << 20;
/// The largest signature file or root.
pub const MAX_SIGNATURE: u64 = 1 << 20;
/// The largest chart archive or tree.
pub const MAX_CHART: u64 = 64 << 20;
/// The largest Helm index or download of a recipe.
pub const MAX_DOWNLOAD: u64 = 256 << 20;
/// The largest OCI manifest.
pub const MAX_MANIFEST: u64 = 4 << 20;

/// How to reach servers. Proxies come from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
#[derive(Debug, Clone)]
pub struct Options {
    /// Use only the cache and local files.
    pub offline: bool,
    /// Registries, as `host[:port]`, that are spoken to without TLS.
    pub plain_http: Vec<String>,
    /// Speak to every registry without TLS.
    pub plain_http_everywhere: bool,
    /// Logins for registries and web servers.
    pub credentials: Credentials,
    /// Certificates in PEM that are trusted beside the system's.
    pub ca_pems: Vec<String>,
    /// `oci://host/path`, from which all charts and images come instead of their own addresses.
    pub mirror: Option<String>,
    /// How long a server may be silent. Beyond it, a transfer must also average 8 KiB a second.
    pub read_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            offline: false,
            plain_http: Vec::new(),
            plain_http_everywhere: false,
            credentials: Credentials::default(),
            ca_pems: Vec::new(),
            mirror: None,
            read_timeout: Duration::from_secs(30),
        }
    }
}

impl Options {
    pub(crate) fn scheme_for(&self, registry: &str) -> &'static str {
        let listed = self
            .plain_http
            .iter()
            .any(|plain| plain.eq_ignore_ascii_case(registry));
        if listed || self.plain_http_everywhere {
            "http"
        } else {
            "https"
        }
    }
}

struct Shared {
    cache: BlobCache,
    options: Options,
    mirror: Option<ImageRef>,
    certificates: Vec<reqwest::Certificate>,
    /// With the proxy, and without it for loopback.
    clients: [[OnceLock<Result<reqwest::Client, Message>>; 2]; 2],
    sessions: Mutex<registry::Sessions>,
}

/// A client with a cache. Clones share their connections and logins.
#[derive(Clone)]
pub struct Fetcher {
    shared: Arc<Shared>,
    /// The index beside which charts and images are looked for.
    home: Option<url::Url>,
}

impl std::fmt::Debug for Fetcher {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Fetcher").field(self.cache()).finish()
    }
}

/// Runs blocking work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Says what was wanted rather than which request failed. A damaged local copy says more than the
/// failure to replace it.
fn name_the_artifact(what: &Message, local: Option<BlobError>, remote: FetchError) -> FetchError {
    match (local, remote) {
        (Some(damage), remote) if remote.is_unavailable() => damage.into(),
        (_, FetchError::Offline(_)) => FetchError::Offline(what.clone()),
        (_, FetchError::NoAddress(_)) => FetchError::NoAddress(what.clone()),
        (_, other) => other,
    }
}

impl Fetcher {
    /// Checks the options. Nothing is read or sent yet, so making one is cheap.
    pub fn new(cache: BlobCache, options: Options) -> Result<Self, FetchError> {
        let mut certificates = Vec::new();
        for pem in &options.ca_pems {
            let read = reqwest::Certificate::from_pem_bundle(pem.as_bytes())
                .ok()
                .filter(|read| !read.is_empty());
            certificates.extend(read.ok_or_else(|| FetchError::Invalid(message!("fetch-bad-ca")))?);
        }
        let mirror = options
            .mirror
            .as_deref()
            .map(ImageRef::prefix)
            .transpose()?;
        let shared = Shared {
            cache,
            options,
            mirror,
            certificates,
            clients: Default::default(),
            sessions: Mutex::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            home: None,
        })
    }

    /// A clone that also looks for charts and images beside the index at this address, where a
    /// directory price list keeps them.
    #[must_use]
    pub fn beside(&self, index_url: &str) -> Self {
        let home = match index_url.parse() {
            Ok(location) if Location::is_offline_only(&location) => None,
            Ok(Location::Url(url)) => Some(url),
            _ => None,
        };
        Self {
            home,
            ..self.clone()
        }
    }

    /// One that uses the network even if this one is offline, for the place that the user has
    /// named as the destination.
    pub fn online(&self) -> Result<Self, FetchError> {
        if !self.options().offline {
            return Ok(self.clone());
        }
        let options = Options {
            offline: false,
            ..self.options().clone()
        };
        Self::new(self.cache().clone(), options)
    }

    /// Its cache.
    pub fn cache(&self) -> &BlobCache {
        &self.shared.cache
    }

    /// Its options.
    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    pub(crate) fn is_plain(&self, host: &str) -> bool {
        self.options().scheme_for(host) == "http"
    }

    fn sessions<T>(&self, visit: impl FnOnce(&mut registry::Sessions) -> T) -> T {
        visit(
            &mut self
                .shared
                .sessions
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }

    pub(crate) async fn with_cache<T: Send + 'static>(
        &self,
        work: impl FnOnce(&BlobCache) -> T + Send + 'static,
    ) -> T {
        let shared = self.shared.clone();
        blocking(move || work(&shared.cache)).await
    }

    /// The cached blob, else the download, which is verified and cached.
    async fn through_cache(
        &self,
        what: Message,
        pin: Option<Digest>,
        download: impl Future<Output = Result<Vec<u8>, FetchError>>,
    ) -> Result<Vec<u8>, FetchError> {
        let damage = match self
            .with_cache(move |cache| pin.map_or(Ok(None), |pin| cache.read(&pin)))
            .await
        {
            Ok(Some(bytes)) => return Ok(bytes),
            outcome => outcome.err(),
        };
        let bytes = Box::pin(download)
            .await
            .map_err(|error| name_the_artifact(&what, damage, error))?;
        self.with_cache(move |cache| {
            pin.map_or(Ok(()), |expected| {
                error::expect_digest(what, expected, Digest::of(&bytes))
            })?;
            cache.put(&bytes)?;
            Ok(bytes)
        })
        .await
    }
}

#[cfg(test)]
mod tests;
