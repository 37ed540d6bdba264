//! The cluster as Helm sees it while it renders: read-only, on loopback, under a path that only
//! that one Helm process is told. Helm gets no credentials and can write nothing.

use std::sync::Arc;

use http::{Method, Request};
use serde_json::json;
use tokio::net::TcpListener;

use crate::cluster::{ApiError, Cluster, Discovery};
use crate::http_server::{self, Reply, reply};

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

    /// `discovery` is what the cluster will serve by the time the chart's templates are applied.
    pub async fn serve(
        self,
        cluster: Cluster,
        discovery: Arc<Discovery>,
    ) -> std::convert::Infallible {
        let secret = self.secret;
        http_server::serve(self.listener, move |request| {
            answer(request, secret.clone(), cluster.clone(), discovery.clone())
        })
        .await
    }
}

async fn answer(
    request: Request<()>,
    secret: String,
    cluster: Cluster,
    discovery: Arc<Discovery>,
) -> Reply {
    const JSON: &str = "application/json";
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
            discovery.document(root == "/api").to_string(),
        ),
        _ => match cluster.read(target, JSON).await {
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
