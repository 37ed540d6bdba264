//! Recognising a person of the role Администратор by a Kubernetes token.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use cluster::{ADMINISTRATORS_GROUP, Cluster, Json};
use protocol::api::TOKEN_AUDIENCE;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

const LONGEST_TOKEN: usize = 4096;
/// Anyone can make the node ask, and the API server does not slow the node down.
static TURNS: Semaphore = Semaphore::const_new(2);

/// The account of the request's token, if the API server says that it is for this API, and that
/// its holder may act as an administrator. While that server is down nobody may.
pub async fn administrator(headers: &HeaderMap) -> Option<String> {
    let token = headers.get(AUTHORIZATION)?.to_str().ok()?;
    let token = (token.strip_prefix("Bearer ")).filter(|it| it.len() <= LONGEST_TOKEN)?;
    let _turn = TURNS.acquire().await.ok()?;
    let cluster = Cluster::new(crate::configs::client("prepare").await.ok()?, "node");
    let review = async |group: &str, kind: &str, spec: Value| {
        let path = format!("/apis/{group}.k8s.io/v1/{}s", kind.to_lowercase());
        let body = json!({"apiVersion": format!("{group}.k8s.io/v1"), "kind": kind, "spec": spec});
        Some(cluster.create(&path, &body, Json).await.ok()?["status"].take())
    };
    let question = json!({"token": token, "audiences": [TOKEN_AUDIENCE]});
    let holder = review("authentication", "TokenReview", question).await?;
    let is_for_us = holder["authenticated"] == true && holder["audiences"][0] == TOKEN_AUDIENCE;
    let account = holder["user"]["username"].as_str().filter(|_| is_for_us)?;
    let right = json!({"verb": "impersonate", "resource": "groups", "name": ADMINISTRATORS_GROUP});
    let question = json!({"user": account, "resourceAttributes": right});
    let verdict = review("authorization", "SubjectAccessReview", question).await?;
    (verdict["allowed"] == true).then(|| account.to_owned())
}
