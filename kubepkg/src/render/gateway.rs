//! The cluster as Helm sees it while it renders: read-only, on loopback, under a path that only
//! that one Helm process is told. Helm gets no credentials and can write nothing.

use std::sync::Arc;

use axum::extract::Request;
use axum::handler::HandlerWithoutStateExt;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use bytes::Bytes;
use cluster::object::text;
use cluster::{ApiError, Cluster, Discovery, Resource, absent_is_none};
use http::{Method, StatusCode, header};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::values::merge;
use crate::record::Manifest;

const JSON: &str = "application/json";

/// What the cluster will have by the time the chart's templates are applied.
pub struct ExpectedCluster {
    pub discovery: Arc<Discovery>,
    /// Those of the package's earlier components.
    pub objects: Vec<Manifest>,
}

impl ExpectedCluster {
    /// The kinds of the API version at `path`, if that is one.
    fn kinds(&self, path: &str) -> Option<Value> {
        let version = path.strip_prefix("/api/").or(path.strip_prefix("/apis/"))?;
        let served = self
            .discovery
            .resources()
            .filter(|resource| resource.api_version() == version);
        let describe = |resource: &Resource| json!({"name": resource.plural, "kind": resource.kind, "namespaced": resource.namespaced, "verbs": ["get", "list"]});
        let resources = Vec::from_iter(served.map(describe));
        (!resources.is_empty()).then(|| json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": resources}))
    }

    /// The object or the list at `target`, with the coming objects laid over what is there.
    async fn read(&self, cluster: &Cluster, target: &str, path: &str) -> Result<Bytes, ApiError> {
        let (mut named, mut listed) = (None, Vec::new());
        for manifest in &self.objects {
            let key = &manifest.key;
            let Some(resource) = self.discovery.exact(key, &manifest.version) else {
                continue;
            };
            let collection = resource.collection(&key.namespace);
            if path == format!("{collection}/{}", key.name) {
                named = Some(manifest.value());
            } else if path == collection || path == resource.collection("") {
                listed.push(manifest.value());
            }
        }
        let live = cluster.read(target, JSON).await;
        let mut answer = match (&named, listed.first()) {
            (None, None) => return live,
            (Some(_), _) => json!({}),
            (None, Some(item)) => {
                json!({"apiVersion": item["apiVersion"], "kind": format!("{}List", text(&item["kind"]))})
            }
        };
        let live =
            absent_is_none(live)?.and_then(|body| serde_json::from_slice::<Value>(&body).ok());
        for layer in live.iter().chain(&named).filter(|layer| layer.is_object()) {
            merge(&mut answer, layer);
        }
        if named.is_none() {
            let mut items = cluster::object::list(&answer["items"]).to_vec();
            for object in listed {
                let same = |item: &&mut Value| {
                    ["name", "namespace"]
                        .iter()
                        .all(|field| item["metadata"][field] == object["metadata"][field])
                };
                match items.iter_mut().find(same) {
                    Some(item) => merge(item, &object),
                    None => items.push(object),
                }
            }
            answer["items"] = items.into();
        }
        Ok(answer.to_string().into())
    }
}

pub struct Gateway {
    listener: TcpListener,
    secret: String,
}

impl Gateway {
    pub async fn open() -> std::io::Result<Self> {
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).map_err(|cause| std::io::Error::other(cause.to_string()))?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self {
            listener,
            secret: format!("/{}", hex::encode(secret)),
        })
    }

    pub fn kubeconfig(&self) -> std::io::Result<String> {
        let server = format!("http://{}{}", self.listener.local_addr()?, self.secret);
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "gateway",
            "contexts": [{"name": "gateway", "context": {"cluster": "gateway"}}],
            "clusters": [{"name": "gateway", "cluster": {"server": server}}],
        })
        .to_string())
    }

    pub async fn serve(
        self,
        cluster: Cluster,
        expected: ExpectedCluster,
    ) -> std::convert::Infallible {
        let (secret, expected) = (self.secret, Arc::new(expected));
        let listener = self
            .listener
            .tap_io(|stream| drop(stream.set_nodelay(true)));
        let handler = move |request: Request| answer(request.map(drop), secret, cluster, expected);
        let _ = axum::serve(listener, handler.into_make_service()).await;
        std::future::pending().await
    }
}

fn reply(code: u16, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let code = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
    (code, [(header::CONTENT_TYPE, content_type)], body.into()).into_response()
}

async fn answer(
    request: Request<()>,
    secret: String,
    cluster: Cluster,
    expected: Arc<ExpectedCluster>,
) -> Response {
    let target = request
        .uri()
        .path_and_query()
        .map_or("", |target| target.as_str());
    let Some(target) = target
        .strip_prefix(&secret)
        .filter(|_| request.method() == Method::GET)
    else {
        return reply(403, "text/plain", "forbidden");
    };
    match target.split('?').next().unwrap_or_default() {
        root @ ("/api" | "/apis") => reply(
            200,
            Discovery::MEDIA_TYPE,
            expected.discovery.document(root == "/api").to_string(),
        ),
        path if let Some(kinds) = expected.kinds(path) => reply(200, JSON, kinds.to_string()),
        path => match expected.read(&cluster, target, path).await {
            Ok(body) => reply(200, JSON, body),
            Err(ApiError::Refused(status)) => {
                let mut body = json!(status);
                (body["kind"], body["apiVersion"]) = (json!("Status"), json!("v1"));
                reply(status.code, JSON, body.to_string())
            }
            Err(error) => reply(502, "text/plain", error.to_string()),
        },
    }
}
