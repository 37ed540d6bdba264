//! Requests about objects of any kind.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{HeaderValue, Method, Request, header};
use kube::core::Status;
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use crate::kind::Kind;
use crate::target::Target;
use crate::{items, rights, text, with_causes};

const PATIENCE: Duration = Duration::from_secs(90);
const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// A kind with its place in the API.
#[derive(Debug, Clone)]
pub(crate) struct Resource {
    pub kind: Kind,
    pub plural: String,
    pub namespaced: bool,
}

pub(crate) fn segment(text: &str) -> String {
    byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

fn base(kind: &Kind) -> String {
    format!(
        "/{}/{}",
        if kind.group().is_empty() {
            "api"
        } else {
            "apis"
        },
        kind.api_version
    )
}

impl Resource {
    /// The objects of a namespace, or of all if it is empty.
    pub fn collection(&self, namespace: &str) -> String {
        match namespace {
            _ if namespace.is_empty() || !self.namespaced => {
                format!("{}/{}", base(&self.kind), self.plural)
            }
            _ => format!(
                "{}/namespaces/{}/{}",
                base(&self.kind),
                segment(namespace),
                self.plural
            ),
        }
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), segment(name))
    }

    pub fn path_of(&self, object: &Value) -> String {
        self.path(
            text(&object["metadata"]["namespace"]),
            text(&object["metadata"]["name"]),
        )
    }
}

pub(crate) fn with_query<'a>(
    path: &str,
    query: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    format!(
        "{path}?{}",
        Serializer::new(String::new()).extend_pairs(query).finish()
    )
}

pub(crate) fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

pub(crate) fn failure(code: u16, message: &str) -> kube::Error {
    kube::Error::Api(Status::failure(message, "").with_code(code).boxed())
}

/// The API's own words, or what stood in the way of them.
pub(crate) fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => with_causes(other),
    }
}

/// Adds the line that would grant the right, if an operator's request was refused for lack of it.
pub(crate) fn advised(error: kube::Error, method: &Method, path: &str) -> kube::Error {
    match &error {
        // A check's refusal has the same code.
        kube::Error::Api(status)
            if status.code == 403 && status.message.contains("User \"system:obrabotka:") =>
        {
            let target = Target::parse(path);
            let advice = rights::advice(&target.kind(), &target.subresource, target.verb(method));
            failure(403, &format!("{}; {advice}", status.message))
        }
        _ => error,
    }
}

/// Takes 404 for an answer.
pub(crate) fn if_present<T>(outcome: kube::Result<T>) -> kube::Result<Option<T>> {
    match outcome {
        Err(error) if has_code(&error, 404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    pub client: kube::Client,
    discovered: Arc<Mutex<BTreeMap<Kind, Resource>>>,
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            discovered: Arc::default(),
        }
    }

    /// The same connection with the rights of another user, whose name is ASCII.
    pub fn as_user(&self, user: &str) -> Self {
        let (client, user) = (
            self.client.clone(),
            HeaderValue::from_str(user).expect("an ASCII name"),
        );
        let service = tower::service_fn(move |mut request: Request<kube::client::Body>| {
            request
                .headers_mut()
                .insert("impersonate-user", user.clone());
            let client = client.clone();
            async move { client.send(request).await }
        });
        Self::new(kube::Client::new(service, self.client.default_namespace()))
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        [content_type, accept]: [&str; 2],
        body: Option<&Value>,
    ) -> kube::Result<String> {
        let request = Request::builder()
            .method(&method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type)
            .header(header::ACCEPT, accept);
        let body = body
            .map(serde_json::to_vec)
            .transpose()
            .map_err(kube::Error::SerdeError)?;
        let request = request
            .body(body.unwrap_or_default())
            .map_err(kube::Error::HttpError)?;
        let answer = tokio::time::timeout(PATIENCE, self.client.request_text(request)).await;
        answer
            .unwrap_or_else(|_| Err(failure(504, "API не ответил вовремя")))
            .map_err(|error| advised(error, &method, path))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        types: [&str; 2],
        body: Option<&Value>,
    ) -> kube::Result<Value> {
        let mut answer: Value =
            serde_json::from_str(&self.exchange(method, path, types, body).await?)
                .map_err(kube::Error::SerdeError)?;
        slim(&mut answer);
        Ok(answer)
    }

    pub async fn get(&self, path: &str) -> kube::Result<Value> {
        self.send(Method::GET, path, [JSON; 2], None).await
    }

    pub async fn get_text(&self, path: &str) -> kube::Result<String> {
        self.exchange(Method::GET, path, [JSON, "*/*"], None).await
    }

    pub async fn create(&self, collection: &str, object: &Value) -> kube::Result<Value> {
        self.send(Method::POST, collection, [JSON; 2], Some(object))
            .await
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> kube::Result<Value> {
        let content_type = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        self.send(Method::PATCH, path, [content_type, JSON], Some(patch))
            .await
    }

    /// A forced server-side apply.
    pub async fn apply(&self, object: &Value, manager: &str) -> kube::Result<Value> {
        let path = self.resource(&Kind::of(object)).await?.path_of(object);
        let path = with_query(&path, [("fieldManager", manager), ("force", "true")]);
        self.send(
            Method::PATCH,
            &path,
            ["application/apply-patch+yaml", JSON],
            Some(object),
        )
        .await
    }

    pub async fn delete(&self, path: &str, preconditions: Value) -> kube::Result<()> {
        let options =
            serde_json::json!({"propagationPolicy": "Background", "preconditions": preconditions});
        if_present(
            self.send(Method::DELETE, path, [JSON; 2], Some(&options))
                .await,
        )
        .map(drop)
    }

    /// One page of objects, and the token of the next, which is empty after the last.
    pub async fn page(
        &self,
        resource: &Resource,
        namespace: &str,
        selector: &str,
        token: &str,
        whole: bool,
    ) -> kube::Result<(Vec<Value>, String)> {
        let path = with_query(
            &resource.collection(namespace),
            [
                ("limit", "200"),
                ("labelSelector", selector),
                ("continue", token),
            ],
        );
        let mut page = self
            .send(
                Method::GET,
                &path,
                [JSON, if whole { JSON } else { METADATA_ONLY }],
                None,
            )
            .await?;
        let mut objects = page["items"]
            .as_array_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        objects
            .iter_mut()
            .for_each(|object| stamp(object, &resource.kind));
        Ok((objects, text(&page["metadata"]["continue"]).to_owned()))
    }

    /// From the dictionary, or else from the cluster.
    pub async fn resource(&self, kind: &Kind) -> kube::Result<Resource> {
        if let Some(known) = kind.known() {
            return Ok(Resource {
                kind: kind.clone(),
                plural: known.resource.to_owned(),
                namespaced: known.namespaced,
            });
        }
        let known = self.discovered.lock().unwrap().get(kind).cloned();
        match known {
            Some(resource) => Ok(resource),
            None => self.discover(kind).await,
        }
    }

    /// Asks the cluster; 404 if it does not serve the kind.
    pub async fn discover(&self, kind: &Kind) -> kube::Result<Resource> {
        let served = if_present(self.get(&base(kind)).await)?.unwrap_or_default();
        let fits = |entry: &&Value| {
            (entry["kind"] == kind.name || entry["name"] == kind.name)
                && !text(&entry["name"]).contains('/')
        };
        let Some(entry) = items(&served["resources"]).iter().find(fits) else {
            return Err(failure(
                404,
                &format!(
                    "в кластере нет вида {} ({})",
                    kind.title(),
                    manifest::readable_domain(&kind.api_version)
                ),
            ));
        };
        let resource = Resource {
            kind: Kind::new(&kind.api_version, text(&entry["kind"])),
            plural: text(&entry["name"]).to_owned(),
            namespaced: entry["namespaced"] == true,
        };
        self.discovered
            .lock()
            .unwrap()
            .insert(kind.clone(), resource.clone());
        Ok(resource)
    }
}

/// Drops the record of who wrote what, which is most of an object's size.
fn slim(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
}

/// Makes an item of a list the same as the object fetched alone.
pub(crate) fn stamp(object: &mut Value, kind: &Kind) {
    slim(object);
    if let Value::Object(fields) = object {
        fields.insert("apiVersion".into(), kind.api_version.as_str().into());
        fields.insert("kind".into(), kind.name.as_str().into());
    }
}
