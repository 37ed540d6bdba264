//! Calls to the API server, for objects of any kind.

mod chunks;
mod discovery;
mod error;
mod typed;
mod warnings;
mod watch;

use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube::api::DynamicObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use chunks::{Shelf, gzip};
pub use discovery::{Discovery, Resource};
pub use error::{ApiError, Silence};
pub use typed::{Archive, Store};
pub use warnings::{server_warnings, with_warnings};
pub use watch::Change;

/// Our field manager. It does not depend on the executable's name.
pub const MANAGER: &str = "kubepkg";
/// How many requests one package has in flight.
pub const CONCURRENCY: usize = 16;
/// Longer than the server's own limit, so that its answer is heard.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(150);

/// An object as the server has it.
pub type Live = DynamicObject;

/// How much of an object is wanted back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Whole,
    Metadata,
}

impl View {
    fn accept(self, list: bool) -> &'static str {
        match (self, list) {
            (Self::Whole, _) => "application/json",
            (Self::Metadata, false) => {
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
            }
            (Self::Metadata, true) => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
        }
    }
}

/// The manner of a server-side apply.
#[derive(Debug, Clone, Copy)]
pub struct Apply {
    pub force: bool,
    pub dry_run: bool,
    pub view: View,
}

impl Apply {
    /// One that takes no field from another manager, and stores nothing.
    pub fn dry_run(view: View) -> Self {
        Self {
            force: false,
            dry_run: true,
            view,
        }
    }
}

/// A connection, and what is known of the kinds that it serves.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    known: Arc<RwLock<Option<Arc<Discovery>>>>,
    discovering: Arc<tokio::sync::Mutex<()>>,
    /// A moving average over the latest requests.
    latency: Arc<Mutex<Duration>>,
}

impl Cluster {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            known: Arc::default(),
            discovering: Arc::default(),
            latency: Arc::default(),
        }
    }

    /// The pause before a request that only keeps people informed. On a slow server it is longer
    /// than `usual`, so that telling of the work does not hold the work up.
    pub fn leisure(&self, usual: Duration) -> Duration {
        let latency = *self.latency.lock().unwrap();
        (latency * 20).min(Duration::from_secs(10)).max(usual)
    }

    /// The served kinds, as last seen.
    pub async fn discovery(&self) -> Result<Arc<Discovery>, ApiError> {
        let known = self.known.read().unwrap().clone();
        match known {
            Some(known) => Ok(known),
            None => self.discover_unless(|_| true).await,
        }
    }

    /// The served kinds, as of this call or later. Callers at the same time share one request.
    pub async fn rediscover(&self) -> Result<Arc<Discovery>, ApiError> {
        let asked = Instant::now();
        self.discover_unless(move |known| known.asked >= asked)
            .await
    }

    async fn discover_unless(
        &self,
        will_do: impl Fn(&Discovery) -> bool,
    ) -> Result<Arc<Discovery>, ApiError> {
        let _alone = self.discovering.lock().await;
        let known = self.known.read().unwrap().clone();
        if let Some(known) = known.filter(|known| will_do(known)) {
            return Ok(known);
        }
        let fresh = Arc::new(Discovery::fetch(self).await?);
        *self.known.write().unwrap() = Some(fresh.clone());
        Ok(fresh)
    }

    pub fn forget_discovery(&self) {
        *self.known.write().unwrap() = None;
    }

    /// One request. All but creations are repeated a few times if the connection breaks.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        (content_type, body): (&str, Bytes),
    ) -> Result<(u16, Bytes), ApiError> {
        let mut pauses = [50, 200, 600]
            .into_iter()
            .filter(|_| method != Method::POST);
        loop {
            let request = http::Request::builder()
                .method(&method)
                .uri(path)
                .header(ACCEPT, accept)
                .header(CONTENT_TYPE, content_type)
                .body(body.clone().into())
                .map_err(|cause| ApiError::Unreadable(cause.to_string()))?;
            // Boxed, or every task that may ever send a request would carry room for one.
            let exchange = Box::pin(async {
                let sent = Instant::now();
                let response = self.client.send(request).await?;
                {
                    let mut latency = self.latency.lock().unwrap();
                    *latency = (*latency * 7 + sent.elapsed()) / 8;
                }
                if method != Method::GET && method != Method::DELETE {
                    warnings::hear(response.headers());
                }
                let code = response.status().as_u16();
                Ok::<_, kube::Error>((code, response.into_body().collect_bytes().await?))
            });
            let error = match tokio::time::timeout(REQUEST_TIMEOUT, exchange).await {
                Ok(Ok((code, body))) if code < 300 => return Ok((code, body)),
                Ok(Ok((code, body))) => return Err(ApiError::answer(code, &body)),
                Ok(Err(kube::Error::Service(cause))) if cause.is::<Silence>() => {
                    return Err(ApiError::Unreachable(cause.to_string()));
                }
                Ok(Err(error)) => ApiError::from(error),
                Err(_) => return Err(ApiError::Unreachable(Silence.to_string())),
            };
            match pauses.next() {
                Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
                None => return Err(error),
            }
        }
    }

    pub async fn read(&self, path: &str, accept: &str) -> Result<Bytes, ApiError> {
        let nothing = ("application/json", Bytes::new());
        Ok(self.send(Method::GET, path, accept, nothing).await?.1)
    }

    pub async fn get(&self, path: &str, view: View) -> Result<Option<Live>, ApiError> {
        let body = absent_is_none(self.read(path, view.accept(false)).await)?;
        body.map(|body| parse(&body)).transpose()
    }

    /// The objects of a collection that match `query`, such as `[("labelSelector", "a=b")]`.
    pub async fn list(
        &self,
        collection: &str,
        query: &[(&str, &str)],
        view: View,
    ) -> Result<Vec<Live>, ApiError> {
        #[derive(Deserialize)]
        struct Page {
            metadata: kube::core::ListMeta,
            items: Option<Vec<Live>>,
        }
        let (mut items, mut next) = (Vec::new(), String::new());
        loop {
            let paging = [("limit", "250"), ("continue", &next)];
            let path = with_query(collection, &[query, &paging].concat());
            let page: Page = parse(&self.read(&path, view.accept(true)).await?)?;
            items.extend(page.items.into_iter().flatten().map(|mut item| {
                item.metadata.managed_fields = None;
                item
            }));
            next = page.metadata.continue_.unwrap_or_default();
            if next.is_empty() {
                return Ok(items);
            }
        }
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        (content_type, body): (&str, &Value),
        view: View,
    ) -> Result<Live, ApiError> {
        let path = format!("{path}?fieldManager={MANAGER}");
        let body = (content_type, body.to_string().into());
        parse(&self.send(method, &path, view.accept(false), body).await?.1)
    }

    pub async fn create(
        &self,
        collection: &str,
        body: &Value,
        view: View,
    ) -> Result<Live, ApiError> {
        self.write(Method::POST, collection, ("application/json", body), view)
            .await
    }

    pub async fn replace(&self, path: &str, body: &Value, view: View) -> Result<Live, ApiError> {
        self.write(Method::PUT, path, ("application/json", body), view)
            .await
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub async fn patch(&self, path: &str, patch: &Value, view: View) -> Result<Live, ApiError> {
        let content_type = match patch {
            Value::Array(_) => "application/json-patch+json",
            _ => "application/merge-patch+json",
        };
        self.write(Method::PATCH, path, (content_type, patch), view)
            .await
    }

    /// Server-side apply. It also tells whether the object was created.
    pub async fn apply(
        &self,
        path: &str,
        json: &str,
        how: Apply,
    ) -> Result<(Live, bool), ApiError> {
        let dry_run = if how.dry_run { "&dryRun=All" } else { "" };
        // An apply refuses unknown fields in any case. Validation would only have the server parse
        // the body again for repeated keys, which our JSON cannot have.
        let path = format!(
            "{path}?fieldManager={MANAGER}&fieldValidation=Ignore&force={}{dry_run}",
            how.force
        );
        let body = ("application/apply-patch+yaml", json_as_yaml(json).into());
        let (code, body) = self
            .send(Method::PATCH, &path, how.view.accept(false), body)
            .await?;
        Ok((parse(&body)?, code == 201))
    }

    /// Deletes the object if it still has that UID, and tells whether finalizers or a grace period
    /// keep it for now.
    pub async fn delete(&self, path: &str, uid: Option<&str>) -> Result<bool, ApiError> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        let body = ("application/json", options.to_string().into());
        let accept = View::Metadata.accept(false);
        let answer = absent_is_none(self.send(Method::DELETE, path, accept, body).await)?;
        let answer: Option<Value> = answer.map(|(_, body)| parse(&body)).transpose()?;
        Ok(answer.is_some_and(|object| object["metadata"]["deletionTimestamp"].is_string()))
    }

    pub async fn delete_labelled(&self, collection: &str, labels: &str) -> Result<(), ApiError> {
        let path = with_query(collection, &[("labelSelector", labels)]);
        let (accept, nothing) = (
            View::Metadata.accept(true),
            ("application/json", Bytes::new()),
        );
        absent_is_none(self.send(Method::DELETE, &path, accept, nothing).await).map(drop)
    }

    /// Creates a namespace unless it is there.
    pub async fn ensure_namespace(&self, name: &str) -> Result<(), ApiError> {
        let namespaces = Resource::namespaces();
        if self
            .get(&namespaces.path("", name), View::Metadata)
            .await?
            .is_some()
        {
            return Ok(());
        }
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self
            .create(&namespaces.collection(""), &body, View::Metadata)
            .await
        {
            Err(error) if !error.is(409) => Err(error),
            _ => Ok(()),
        }
    }
}

pub fn absent_is_none<T>(outcome: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match outcome {
        Err(error) if error.is(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(|cause| ApiError::Unreadable(cause.to_string()))
}

fn with_query(path: &str, query: &[(&str, &str)]) -> String {
    let mut encoded = url::form_urlencoded::Serializer::new(String::new());
    encoded.extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
    format!("{path}?{}", encoded.finish())
}

/// The server reads an apply body as YAML, which refuses or folds some characters that JSON
/// leaves raw.
fn json_as_yaml(json: &str) -> String {
    let special = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let (mut yaml, mut copied) = (String::with_capacity(json.len()), 0);
    for (at, found) in json.match_indices(special) {
        yaml.push_str(&json[copied..at]);
        yaml.extend(found.chars().map(|c| format!("\\u{:04x}", u32::from(c))));
        copied = at + found.len();
    }
    yaml + &json[copied..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn characters_that_yaml_would_change_are_escaped() {
        let escaped = super::json_as_yaml("\"я\u{85}\u{7f}b\u{2028}\"");
        assert_eq!(escaped, r#""я\u0085\u007fb\u2028""#);
    }
}
