//! Files and folders in a storage, by their paths from our own folder there.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use cluster::settings::Settings;
use object_store::aws::AmazonS3Builder;
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{
    BackoffConfig, Certificate, ClientOptions, HeaderMap, HeaderValue, ObjectStore, ObjectStoreExt,
    RetryConfig,
};
use protocol::storage::{Login, Protocol, Storage};
use tokio::runtime::Runtime;
use url::Url;
use wording::{Context, Message, ensure, message};

use crate::failure::explain;

const OWN_FOLDER: &str = "assnetes";

/// How long a request may take, and how often it is tried again.
#[derive(Clone, Copy)]
pub enum Patience {
    /// Someone may be waiting for the answer.
    Short,
    /// A part goes over a slow line, and a break in it must not undo hours of work.
    Long,
}

/// The names in a folder.
pub struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

pub struct Store {
    objects: Box<dyn ObjectStore>,
    has_folders: bool,
    root: Path,
    address: String,
    runtime: Runtime,
}

/// Refuses an address that is not plain HTTP or HTTPS, without repeating it: it may hold a login.
pub fn check_address(address: &str) -> Result<Url, Message> {
    let url = Url::parse(address).ok().filter(|url| {
        ["http", "https"].contains(&url.scheme())
            && url.query().is_none()
            && url.fragment().is_none()
    });
    let url = url.context(|| message!("bad-address"))?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "login-in-address"
    );
    Ok(url)
}

fn client_options(site: &Settings, timeout: Duration) -> object_store::Result<ClientOptions> {
    let mut options = ClientOptions::new()
        .with_allow_http(true)
        .with_connect_timeout(Duration::from_secs(15))
        .with_timeout(timeout);
    for authority in Certificate::from_pem_bundle(site.ca.as_bytes())? {
        options = options.with_root_certificate(authority);
    }
    Ok(match &site.proxy {
        Some(proxy) => (options.with_proxy_url(proxy)).with_proxy_excludes(site.exceptions()),
        None => options,
    })
}

impl Store {
    /// Sends nothing yet.
    pub fn new(
        storage: &Storage,
        login: &Login,
        site: &Settings,
        patience: Patience,
    ) -> Result<Self, Message> {
        components::use_tls();
        let (address, Login { user, password }) = (storage.address.clone(), login);
        let failed = |error: object_store::Error| explain(&error, &storage.address);
        let url = check_address(&address)?;
        let server = url.origin().ascii_serialization();
        let path = Path::from_url_path(url.path()).map_err(|_| message!("bad-address"))?;
        let is_line = |text: &String| !text.is_empty() && !text.contains(char::is_control);
        ensure!(is_line(user) && is_line(password), "bad-login");
        let (seconds, max_retries) = match patience {
            Patience::Short => (60, 2),
            Patience::Long => (900, 30),
        };
        let timeout = Duration::from_secs(seconds);
        let options = client_options(site, timeout).map_err(failed)?;
        let retry = RetryConfig {
            backoff: BackoffConfig::default(),
            max_retries,
            retry_timeout: timeout,
        };
        let (objects, folder): (Box<dyn ObjectStore>, Path) = match &storage.protocol {
            Protocol::S3 { region } => {
                let is_word = |text: &str| text.chars().all(|c| c.is_ascii_graphic());
                ensure!(is_word(user), "bad-login");
                ensure!(is_word(region), "bad-region");
                let mut parts = path.parts();
                let bucket = parts.next().filter(|bucket| is_word(bucket.as_ref()));
                let bucket = bucket.context(|| message!("no-bucket"))?;
                let builder = AmazonS3Builder::new()
                    .with_client_options(options)
                    .with_retry(retry)
                    .with_endpoint(server)
                    .with_bucket_name(bucket.as_ref())
                    .with_region(region)
                    .with_access_key_id(user)
                    .with_secret_access_key(password)
                    .with_disable_bulk_delete(true);
                (Box::new(builder.build().map_err(failed)?), parts.collect())
            }
            Protocol::WebDav => {
                let pair = BASE64_STANDARD.encode(format!("{user}:{password}"));
                let mut basic =
                    HeaderValue::try_from(format!("Basic {pair}")).map_err(Message::quote)?;
                basic.set_sensitive(true);
                let headers = HeaderMap::from_iter([(http::header::AUTHORIZATION, basic)]);
                let builder = HttpBuilder::new()
                    .with_client_options(options.with_default_headers(headers))
                    .with_retry(retry)
                    .with_url(server);
                (Box::new(builder.build().map_err(failed)?), path.clone())
            }
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        Ok(Self {
            objects,
            has_folders: storage.protocol == Protocol::WebDav,
            root: folder.join(OWN_FOLDER),
            address,
            runtime: runtime.enable_all().build()?,
        })
    }

    fn path(&self, path: &str) -> Path {
        let parts = path.split_terminator('/');
        parts.fold(self.root.clone(), |folder, part| folder.join(part))
    }

    fn run<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T, Message> {
        let outcome = self.runtime.block_on(request);
        outcome.map_err(|error| explain(&error, &self.address))
    }

    pub fn put(&self, path: &str, content: impl Into<Bytes>) -> Result<(), Message> {
        let content: Bytes = content.into();
        self.run(self.objects.put(&self.path(path), content.into()))
            .map(drop)
    }

    /// Nothing if it is absent, or longer than `limit`.
    pub fn get(&self, path: &str, limit: u64) -> Result<Option<Bytes>, Message> {
        self.run(async {
            match self.objects.get(&self.path(path)).await {
                Ok(found) if found.meta.size <= limit => found.bytes().await.map(Some),
                Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(None),
                Err(error) => Err(error),
            }
        })
    }

    /// One level only, since most WebDAV servers refuse to list more.
    pub fn list(&self, folder: &str) -> Result<Listing, Message> {
        let found = self.run(self.objects.list_with_delimiter(Some(&self.path(folder))))?;
        let name = |path: &Path| path.filename().map(str::to_owned);
        let files = found.objects.iter().map(|file| &file.location);
        Ok(Listing {
            files: files.filter_map(name).collect(),
            folders: found.common_prefixes.iter().filter_map(name).collect(),
        })
    }

    /// Absence is fine.
    pub fn delete(&self, path: &str) -> Result<(), Message> {
        self.run(async {
            match self.objects.delete(&self.path(path)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                outcome => outcome,
            }
        })
    }

    /// With the files in it.
    pub fn delete_folder(&self, folder: &str) -> Result<(), Message> {
        if self.has_folders {
            return self.delete(folder);
        }
        let mut files = self.list(folder)?.files.into_iter();
        files.try_for_each(|file| self.delete(&format!("{folder}/{file}")))
    }
}
