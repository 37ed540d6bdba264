//! Calls to the API server, for objects of any kind.

use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::AsyncBufRead;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method};
use kube::api::DynamicObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wording::Message;

use crate::object::text;
use crate::{ApiError, Discovery, Outage, Resource, absent_is_none, warnings};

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

/// A whole object as plain JSON, for those who show it or hand it to a script.
#[derive(Debug, Clone, Copy)]
pub struct Json;

/// What an answer is asked for and read as.
pub trait Form: Copy + Send {
    type Object: DeserializeOwned + Send;

    fn accept(self, list: bool) -> &'static str;
}

impl Form for Json {
    type Object = Value;

    fn accept(self, _: bool) -> &'static str {
        "application/json"
    }
}

impl Form for View {
    type Object = Live;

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
pub struct Apply<F = View> {
    pub force: bool,
    pub dry_run: bool,
    pub view: F,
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

/// What the server does about unknown and repeated fields in an apply. Most unknown fields are
/// refused in any case, and validation has it parse the body a second time.
#[derive(Debug, Clone, Copy)]
pub enum Validation {
    Ignore,
    Warn,
    Strict,
}

/// A connection, and what is known of the kinds that it serves.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: kube::Client,
    manager: Arc<str>,
    validation: Validation,
    known: Arc<RwLock<Option<Arc<Discovery>>>>,
    discovering: Arc<tokio::sync::Mutex<()>>,
    /// A moving average over the latest requests.
    latency: Arc<Mutex<Duration>>,
}

impl Cluster {
    /// `manager` is the field manager of its writes.
    pub fn new(client: kube::Client, manager: &str) -> Self {
        Self {
            client,
            manager: manager.into(),
            validation: Validation::Ignore,
            known: Arc::default(),
            discovering: Arc::default(),
            latency: Arc::default(),
        }
    }

    pub fn validating(self, validation: Validation) -> Self {
        Self { validation, ..self }
    }

    /// The same connection with the rights of another user.
    pub fn as_user(&self, user: HeaderValue, manager: &str) -> Self {
        Self {
            manager: manager.into(),
            ..self.impersonating(user, |_| true)
        }
    }

    /// The same connection, on which the requests with these methods have another user's rights.
    pub fn impersonating(&self, user: HeaderValue, methods: fn(&Method) -> bool) -> Self {
        let client = self.client.clone();
        let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
            if methods(request.method()) {
                (request.headers_mut()).insert("impersonate-user", user.clone());
            }
            let client = client.clone();
            async move { client.send(request).await }
        });
        Self {
            client: kube::Client::new(service, self.default_namespace()),
            ..self.clone()
        }
    }

    /// That of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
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
        let (asked, read) = (Instant::now(), |path| {
            self.read(path, Discovery::MEDIA_TYPE)
        });
        let (core, groups) = tokio::try_join!(read("/api"), read("/apis"))?;
        let fresh = Arc::new(Discovery::read(asked, [parse(&core)?, parse(&groups)?])?);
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
                .map_err(unreadable)?;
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
                Ok(Err(error)) => ApiError::from(error),
                Err(_) => ApiError::Unreachable(Outage::Silent),
            };
            let is_silent = matches!(error, ApiError::Unreachable(Outage::Silent));
            match pauses.next().filter(|_| !is_silent) {
                Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
                None => return Err(error),
            }
        }
    }

    pub async fn read(&self, path: &str, accept: &str) -> Result<Bytes, ApiError> {
        let nothing = ("application/json", Bytes::new());
        Ok(self.send(Method::GET, path, accept, nothing).await?.1)
    }

    /// An answer that may have no end, such as a pod's log.
    pub async fn stream(&self, path: &str) -> Result<impl AsyncBufRead + use<>, ApiError> {
        let request = http::Request::get(path)
            .body(Vec::new())
            .map_err(unreadable)?;
        Ok(self.client.request_stream(request).await?)
    }

    /// What is at `path`; its absence is an error.
    pub async fn fetch<F: Form>(&self, path: &str, view: F) -> Result<F::Object, ApiError> {
        parse(&self.read(path, view.accept(false)).await?)
    }

    pub async fn get<F: Form>(&self, path: &str, view: F) -> Result<Option<F::Object>, ApiError> {
        absent_is_none(self.fetch(path, view).await)
    }

    /// The page of a collection that `token` names; an empty one names the first.
    pub async fn page<T: DeserializeOwned>(
        &self,
        collection: &str,
        query: &[(&str, &str)],
        accept: &str,
        token: &str,
    ) -> Result<T, ApiError> {
        let paging = [("limit", "250"), ("continue", token)];
        let path = with_query(collection, &[query, &paging].concat());
        parse(&self.read(&path, accept).await?)
    }

    /// A page of objects, each as it would be if fetched alone, and the next page's token, which
    /// is empty after the last.
    pub async fn json_page(
        &self,
        (resource, namespace): (&Resource, &str),
        query: &[(&str, &str)],
        view: View,
        token: &str,
    ) -> Result<(Vec<Value>, String), ApiError> {
        let collection = resource.collection(namespace);
        let mut page: Value = self
            .page(&collection, query, view.accept(true), token)
            .await?;
        let items = page.get_mut("items").and_then(Value::as_array_mut);
        let mut objects = items.map(std::mem::take).unwrap_or_default();
        for fields in objects.iter_mut().filter_map(Value::as_object_mut) {
            fields.insert("apiVersion".into(), resource.api_version().into());
            fields.insert("kind".into(), resource.kind.as_str().into());
        }
        Ok((objects, text(&page["metadata"]["continue"]).to_owned()))
    }

    /// All the pages of [`Self::json_page`].
    pub async fn list_json(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Value>, ApiError> {
        let (mut all, mut token) = (Vec::new(), String::new());
        loop {
            let page;
            (page, token) = self
                .json_page((resource, namespace), query, View::Whole, &token)
                .await?;
            all.extend(page);
            if token.is_empty() {
                return Ok(all);
            }
        }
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
            let page: Page = self
                .page(collection, query, view.accept(true), &next)
                .await?;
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

    async fn write<F: Form>(
        &self,
        method: Method,
        path: &str,
        (content_type, body): (&str, &Value),
        view: F,
    ) -> Result<F::Object, ApiError> {
        let path = format!("{path}?fieldManager={}", self.manager);
        let body = (content_type, body.to_string().into());
        parse(&self.send(method, &path, view.accept(false), body).await?.1)
    }

    pub async fn create<F: Form>(
        &self,
        collection: &str,
        body: &Value,
        view: F,
    ) -> Result<F::Object, ApiError> {
        self.write(Method::POST, collection, ("application/json", body), view)
            .await
    }

    pub async fn replace(&self, path: &str, body: &Value, view: View) -> Result<Live, ApiError> {
        self.write(Method::PUT, path, ("application/json", body), view)
            .await
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub async fn patch<F: Form>(
        &self,
        path: &str,
        patch: &Value,
        view: F,
    ) -> Result<F::Object, ApiError> {
        let content_type = match patch {
            Value::Array(_) => "application/json-patch+json",
            _ => "application/merge-patch+json",
        };
        self.write(Method::PATCH, path, (content_type, patch), view)
            .await
    }

    /// Server-side apply. It also tells whether the object was created.
    pub async fn apply<F: Form>(
        &self,
        path: &str,
        json: &str,
        how: Apply<F>,
    ) -> Result<(F::Object, bool), ApiError> {
        let dry_run = if how.dry_run { "&dryRun=All" } else { "" };
        let path = format!(
            "{path}?fieldManager={}&fieldValidation={:?}&force={}{dry_run}",
            self.manager, self.validation, how.force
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
        self.delete_with(path, json!({"preconditions": {"uid": uid}}))
            .await
    }

    /// [`Self::delete`] with other DeleteOptions, such as `preconditions` and `dryRun`.
    pub async fn delete_with(&self, path: &str, mut options: Value) -> Result<bool, ApiError> {
        options["propagationPolicy"] = "Background".into();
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

fn unreadable(cause: impl std::error::Error) -> ApiError {
    ApiError::Unreadable(Message::quote(cause))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(unreadable)
}

/// Empty values are left out.
pub fn with_query(path: &str, query: &[(&str, &str)]) -> String {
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
