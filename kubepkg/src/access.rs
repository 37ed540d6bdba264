//! Reaching repositories: credentials, trust, and the copy of each index that the cluster keeps.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use cluster::{ApiError, Cluster, Resource, View};
use pricelist::fetch::{Credentials, Fetcher, IndexFiles, Location, Seen, VerifiedIndex};
use pricelist::{BlobCache, Digest, fetch};
use serde_json::{Value, json};
use signing::{RootPin, Trust};
use wording::{Message, message};

use crate::api::{Repository, RepositorySpec, SecretRef, Source, keys};
use crate::blobs::BlobStore;
use crate::compute;

/// How indexes and charts are fetched, beside what each Repository says.
#[derive(Debug, Clone, Default)]
pub struct Access {
    /// Registries, as `host[:port]`, that are reached without TLS.
    pub plain_http_registries: Vec<String>,
    /// Reach every registry without TLS.
    pub plain_http: bool,
    /// A Docker config file, tried before the user's own.
    pub registry_config: Option<PathBuf>,
    /// Secrets of type dockerconfigjson, tried before any file and read at each pull.
    pub registry_secrets: Vec<SecretRef>,
    /// PEM files of private authorities, trusted beside the system's.
    pub ca_files: Vec<PathBuf>,
    /// A registry path that charts are pulled from instead of their own addresses.
    pub mirror: Option<String>,
}

/// One key of a Secret after another.
pub(crate) async fn read_secret(
    cluster: &Cluster,
    name: &SecretRef,
) -> Result<impl Fn(&str) -> Option<Vec<u8>> + use<>, Message> {
    let secret = cluster
        .get(
            &Resource::secrets().path(&name.namespace, &name.name),
            View::Whole,
        )
        .await;
    let secret = secret.map_err(|cause| message!("secret-unreadable", name, cause))?;
    let secret = secret.ok_or_else(|| message!("secret-absent", name))?;
    Ok(move |key: &str| BASE64.decode(secret.data["data"][key].as_str()?).ok())
}

/// A blob cache, and the fetchers that were made for it lately: one costs a reading of the
/// system's certificates, and keeps its connections.
pub(crate) struct FetcherPool {
    pub cache: BlobCache,
    recent: Mutex<HashMap<Digest, (Instant, Fetcher)>>,
}

impl FetcherPool {
    pub fn new(cache: BlobCache) -> Self {
        Self {
            cache,
            recent: Mutex::default(),
        }
    }

    /// `settings` stands for all that is in the options.
    fn fetcher(&self, settings: Digest, options: fetch::Options) -> Result<Fetcher, Message> {
        let mut recent = self.recent.lock().unwrap();
        recent.retain(|_, (made, _)| made.elapsed() < Duration::from_secs(60));
        if let Some((_, fetcher)) = recent.get(&settings) {
            return Ok(fetcher.clone());
        }
        let fetcher = Fetcher::new(self.cache.clone(), options)?;
        recent.insert(settings, (Instant::now(), fetcher.clone()));
        Ok(fetcher)
    }
}

impl Access {
    /// A fetcher with the credentials and authorities of `repository` and of no other.
    pub(crate) async fn fetcher(
        &self,
        cluster: &Cluster,
        fetchers: &FetcherPool,
        repository: Option<&RepositorySpec>,
    ) -> Result<Fetcher, Message> {
        let mut credentials = Credentials::of_user();
        if let Some(file) = &self.registry_config {
            credentials = credentials.with_config_file(file);
        }
        let own = repository.and_then(|spec| spec.secret_ref.as_ref());
        let mut logins = Vec::new();
        for name in self.registry_secrets.iter().rev().chain(own) {
            let key = read_secret(cluster, name).await?;
            let basic = || {
                let url = url::Url::parse(&repository.filter(|_| Some(name) == own)?.url).ok()?;
                let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
                let auth =
                    BASE64.encode([key("username")?, b":".to_vec(), key("password")?].concat());
                Some(
                    json!({"auths": {host: {"auth": auth}}})
                        .to_string()
                        .into_bytes(),
                )
            };
            logins.push(
                key(".dockerconfigjson")
                    .or_else(basic)
                    .ok_or_else(|| message!("secret-without-login", name))?,
            );
        }
        let plain = repository
            .iter()
            .flat_map(|spec| &spec.plain_http_registries);
        let ca_pems = self.ca_files.iter().map(userfiles::read_text);
        let mut ca_pems = ca_pems.collect::<Result<Vec<_>, _>>()?;
        ca_pems.extend(
            repository
                .map(|spec| spec.ca_bundle.clone())
                .filter(|pem| !pem.is_empty()),
        );
        let options = fetch::Options {
            plain_http: self
                .plain_http_registries
                .iter()
                .chain(plain)
                .cloned()
                .collect(),
            plain_http_everywhere: self.plain_http,
            credentials: logins
                .iter()
                .cloned()
                .fold(credentials, Credentials::with_config_json),
            ca_pems,
            mirror: self.mirror.clone(),
            ..fetch::Options::default()
        };
        let settings = Digest::of_json(&(logins, &options.plain_http, &options.ca_pems));
        let fetcher = fetchers.fetcher(settings, options)?;
        Ok(repository.map_or(fetcher.clone(), |spec| fetcher.beside(&spec.url)))
    }
}

impl RepositorySpec {
    pub(crate) fn trusted(&self) -> Result<Trust, Message> {
        let root = self
            .trust
            .as_ref()
            .map(|root| (&*root.root_keys, root.root_threshold.unwrap_or(1) as usize));
        Trust::from_pems(&self.public_keys, root, self.allow_unsigned).map_err(Message::from)
    }

    pub(crate) fn offline_only(&self) -> bool {
        self.url
            .parse::<Location>()
            .is_ok_and(|location| location.is_offline_only())
    }
}

impl Repository {
    pub(crate) fn seen(&self) -> Seen {
        let status = &self.status;
        let root = RootPin {
            version: status.root_version,
            digest: status.root_digest.clone(),
        };
        Seen {
            generated: status.index_generated,
            root: Some(root).filter(|root| root.version > 0),
        }
    }

    /// The index that the status names, from the cluster's copy, verified again but for its expiry.
    pub(crate) async fn copy(&self, cluster: &Cluster) -> Result<Option<VerifiedIndex>, ApiError> {
        let (Ok(trust), false) = (self.spec.trusted(), self.status.index_digest.is_empty()) else {
            return Ok(None);
        };
        let blobs = BlobStore::indexes(cluster, self.name());
        for address in blobs.addresses().await?.iter().rev() {
            let files = blobs
                .get(address)
                .await?
                .and_then(|bytes| IndexFiles::from_bytes(&bytes).ok());
            if let Some(files) = files
                .filter(|files| Digest::of(&files.index).to_string() == self.status.index_digest)
            {
                let (trust, seen) = (trust.clone(), self.seen());
                if let Ok(verified) = compute(move || files.verify(&trust, &seen, None)).await {
                    return Ok(Some(verified));
                }
            }
        }
        Ok(None)
    }
}

/// The values that all packages get.
pub(crate) async fn platform_values(
    cluster: &Cluster,
    secret: Option<&SecretRef>,
) -> Result<Value, Message> {
    let Some(secret) = secret else {
        return Ok(json!({}));
    };
    let file = read_secret(cluster, secret).await?("values.yaml").unwrap_or_default();
    let text = userfiles::decode(&file)
        .map_err(|cause| message!("secret-not-text", key = "values.yaml", secret, cause))?;
    let values = userfiles::yaml::from_str(&text);
    values.map_err(|cause| match cause.line {
        Some(line) => message!("platform-values-wrong-at", secret, line),
        None => message!("platform-values-wrong", secret),
    })
}

/// The archives of the charts that came with an unpublished package. They may hold secrets, so they
/// stay out of the blob cache.
pub(crate) async fn local_charts(
    cluster: &Cluster,
    source: &Source,
) -> Result<Vec<Vec<u8>>, Message> {
    let (blobs, mut charts) = (BlobStore::charts(cluster, source.name()), Vec::new());
    let addresses = source.annotation(keys::CHARTS).unwrap_or_default();
    for address in addresses.split_whitespace() {
        charts.push(blobs.get(address).await?.ok_or(message!("charts-gone"))?);
    }
    Ok(charts)
}

/// What is to be said of an index that was just fetched.
pub(crate) fn index_warnings(index: &VerifiedIndex) -> Vec<Message> {
    let expiry = index.expiry_warning(jiff::Timestamp::now());
    index.warnings.iter().cloned().chain(expiry).collect()
}
