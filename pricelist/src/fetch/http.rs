//! HTTP with limits: on redirects, size and time.

use std::error::Error;
use std::io::Write;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response};
use rustls::CertificateError::UnknownIssuer;
use rustls::InvalidMessage::InvalidContentType;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};
use wording::{Message, message};

use super::retry::retried;
use super::{FetchError, Fetcher};
use crate::Digest;

const MAX_REDIRECTS: usize = 5;
/// Bytes a second, on average, that a transfer must reach once the read timeout has passed.
const MIN_RATE: f64 = 8192.0;

/// A body that can be sent again.
#[derive(Clone)]
pub enum Body {
    Empty,
    Bytes(bytes::Bytes),
    Cached(Digest),
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: Body::Empty,
        }
    }

    pub fn only_reads(&self) -> bool {
        [Method::GET, Method::HEAD].contains(&self.method)
    }

    pub fn header(mut self, name: header::HeaderName, value: &str) -> Self {
        if let Ok(mut value) = HeaderValue::from_str(value) {
            value.set_sensitive(name == header::AUTHORIZATION);
            self.headers.insert(name, value);
        }
        self
    }
}

/// An address without what may be secret in it: the login and the query.
pub fn shown(url: &Url) -> String {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" => path.display().to_string(),
        _ => format!(
            "{}://{}",
            url.scheme(),
            &url[url::Position::BeforeHost..url::Position::AfterPath]
        ),
    }
}

pub fn host_and_port(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

pub fn has_no_address(url: &Url) -> bool {
    url.host_str()
        .is_some_and(|host| host.trim_end_matches('.').rsplit('.').next() == Some("invalid"))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub fn header_text(response: &Response, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn network(url: &Url, error: &reqwest::Error) -> FetchError {
    // The outermost message repeats the address, with its query.
    let root = std::iter::successors(error.source(), |error| inner(*error)).last();
    FetchError::Network {
        url: shown(url),
        cause: root.map_or_else(|| message!("fetch-transfer-failed"), explain),
    }
}

/// The `source` of an `io::Error` skips the error that it wraps.
fn inner<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref().and_then(std::io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

fn explain(cause: &(dyn Error + 'static)) -> Message {
    use rustls::Error::{InvalidCertificate, InvalidMessage};
    let words = cause.to_string();
    match (cause.downcast_ref(), cause.downcast_ref::<std::io::Error>()) {
        (Some(InvalidCertificate(UnknownIssuer)), _) => message!("fetch-private-ca", words),
        (Some(InvalidCertificate(_)), _) => message!("fetch-bad-certificate", words),
        (Some(InvalidMessage(InvalidContentType)), _) => message!("fetch-no-tls"),
        (_, Some(system)) => message!("fetch-system-cause", system),
        _ => message!("fetch-foreign-cause", words),
    }
}

impl Fetcher {
    /// Clients are made on first use, since loading the system's certificates takes a while.
    fn client(&self, url: &Url) -> Result<&Client, FetchError> {
        let direct = is_loopback(url);
        let proxied = || {
            let names = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
            names.iter().any(|name| std::env::var_os(name).is_some())
        };
        let tls = url.scheme() != "http" || !direct && proxied();
        let build = || {
            components::use_tls();
            let base = || {
                let builder = Client::builder().redirect(reqwest::redirect::Policy::none());
                let builder = builder.user_agent(concat!("assnetes/", env!("CARGO_PKG_VERSION")));
                if direct { builder.no_proxy() } else { builder }
            };
            let own = || self.shared.certificates.iter().cloned();
            // The system's are of no use without TLS, and fail on a machine that has none.
            let built = match tls.then(|| base().tls_certs_merge(own()).build()) {
                Some(Ok(client)) => Ok(client),
                _ => base().tls_certs_only(own()).build(),
            };
            built.map_err(|error| network(url, &error).into())
        };
        let client = self.shared.clients[usize::from(direct)][usize::from(tls)].get_or_init(build);
        client.as_ref().map_err(|problem| {
            FetchError::Invalid(message!("fetch-no-tls-client").because(problem))
        })
    }

    /// Sends a request and follows redirects. Credentials stay with the origin they were given for.
    pub(super) async fn send(&self, mut request: Request) -> Result<Response, FetchError> {
        let first = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(&request).await?;
            let Some(location) = header_text(&response, header::LOCATION)
                .filter(|_| response.status().is_redirection())
            else {
                return Ok(response);
            };
            let next = request
                .url
                .join(location)
                .ok()
                .filter(|next| ["https", request.url.scheme()].contains(&next.scheme()));
            request.url = next.ok_or_else(|| {
                FetchError::invalid(shown(&first), message!("fetch-unsafe-redirect"))
            })?;
            if request.url.origin() != first.origin() {
                request.headers.remove(header::AUTHORIZATION);
                if request.method == Method::POST && !matches!(request.body, Body::Empty) {
                    return Err(FetchError::invalid(
                        shown(&first),
                        message!("fetch-login-redirect"),
                    ));
                }
            }
        }
        Err(FetchError::invalid(
            shown(&first),
            message!("fetch-many-redirects", max_redirects = MAX_REDIRECTS),
        ))
    }

    async fn send_once(&self, request: &Request) -> Result<Response, FetchError> {
        let url = &request.url;
        if !["http", "https"].contains(&url.scheme()) {
            return Err(FetchError::invalid(shown(url), message!("fetch-not-http")));
        } else if has_no_address(url) {
            return Err(FetchError::NoAddress(Message::verbatim(shown(url))));
        } else if self.options().offline {
            return Err(FetchError::Offline(Message::verbatim(shown(url))));
        }
        let (body, size) = match &request.body {
            Body::Empty => (None, 0),
            Body::Bytes(bytes) => (Some(reqwest::Body::from(bytes.clone())), bytes.len() as u64),
            Body::Cached(digest) => {
                let digest = *digest;
                let blob = self.with_cache(move |cache| cache.require(&digest)).await?;
                let stream = tokio_util::io::ReaderStream::with_capacity(
                    tokio::fs::File::from_std(blob.file),
                    1 << 18,
                );
                (Some(reqwest::Body::wrap_stream(stream)), blob.size)
            }
        };
        let mut builder = self
            .client(url)?
            .request(request.method.clone(), url.clone())
            .headers(request.headers.clone());
        if !request.only_reads() {
            builder = builder
                .header(header::CONTENT_LENGTH, size)
                .body(body.unwrap_or_default());
        }
        let sent = timeout(self.allowance(size), builder.send()).await;
        sent.map_err(|_| FetchError::TooSlow(shown(url)))?
            .map_err(|error| network(url, &error))
    }

    fn allowance(&self, bytes: u64) -> Duration {
        self.options().read_timeout + Duration::from_secs_f64(bytes as f64 / MIN_RATE)
    }

    /// Streams a body into `sink`, within the limits on size and time.
    pub(super) async fn drain(
        &self,
        url: &Url,
        mut response: Response,
        limit: u64,
        sink: &mut (impl Write + Send),
    ) -> Result<(), FetchError> {
        let (started, mut size) = (Instant::now(), 0);
        let too_large = || FetchError::TooLarge {
            url: shown(url),
            limit,
        };
        if response
            .content_length()
            .is_some_and(|length| length > limit)
        {
            return Err(too_large());
        }
        loop {
            let deadline =
                (started + self.allowance(size)).min(Instant::now() + self.options().read_timeout);
            let chunk = timeout_at(deadline, response.chunk())
                .await
                .map_err(|_| FetchError::TooSlow(shown(url)))?;
            let Some(chunk) = chunk.map_err(|error| network(url, &error))? else {
                return Ok(());
            };
            size += chunk.len() as u64;
            if size > limit {
                return Err(too_large());
            }
            sink.write_all(&chunk)?;
        }
    }

    pub(super) async fn body(
        &self,
        url: &Url,
        response: Response,
        limit: u64,
    ) -> Result<Vec<u8>, FetchError> {
        let mut bytes = Vec::new();
        self.drain(url, response, limit, &mut bytes).await?;
        Ok(bytes)
    }

    /// Copies a web page or a local file into `sink`, once.
    pub(super) async fn copy(
        &self,
        url: &Url,
        limit: u64,
        sink: &mut (impl Write + Send),
    ) -> Result<(), FetchError> {
        if url.scheme() != "file" {
            let response = self.get(Request::new(Method::GET, url.clone())).await?;
            return self.drain(url, response, limit, sink).await;
        }
        let path = url
            .to_file_path()
            .map_err(|()| FetchError::invalid(url, message!("fetch-bad-file-url")))?;
        let failed = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::NotFound => FetchError::NotFound(Message::verbatim(shown(url))),
            _ => FetchError::invalid(shown(url), error),
        };
        let metadata = tokio::fs::metadata(&path).await.map_err(failed)?;
        if !metadata.is_file() {
            return Err(FetchError::invalid(
                shown(url),
                message!("fetch-not-a-file"),
            ));
        } else if metadata.len() > limit {
            return Err(FetchError::TooLarge {
                url: shown(url),
                limit,
            });
        }
        let mut file = tokio::fs::File::open(&path)
            .await
            .map_err(failed)?
            .take(limit);
        let mut buffer = vec![0; metadata.len().clamp(1 << 10, 1 << 20) as usize];
        loop {
            match file.read(&mut buffer).await.map_err(failed)? {
                0 => return Ok(()),
                count => sink.write_all(&buffer[..count])?,
            }
        }
    }

    /// A web page or a local file.
    pub(crate) async fn read(&self, url: &Url, limit: u64) -> Result<Vec<u8>, FetchError> {
        retried(|| async move {
            let mut bytes = Vec::new();
            self.copy(url, limit, &mut bytes).await.map(|()| bytes)
        })
        .await
    }
}
