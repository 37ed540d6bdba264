//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::{StatusCode, header};
use webhook::Presented;

use crate::metrics::Metrics;
use crate::mirror::Mirror;
use crate::shared::Shared;

pub(crate) struct Probes {
    pub operators: Vec<Arc<Shared>>,
    pub presented: Option<Presented>,
    pub metrics: Arc<Metrics>,
}

impl Probes {
    /// A replica is ready when it sees its objects and can answer checks, whether or not it leads.
    fn is_ready(&self) -> bool {
        let mut mirrors = self.operators.iter().flat_map(|shared| &shared.mirrors);
        mirrors.all(Mirror::is_filled)
            && self.operators.iter().all(|shared| shared.site.is_read())
            && self
                .presented
                .as_ref()
                .is_none_or(|presented| presented.read().unwrap().is_some())
    }

    async fn until_ready(&self) {
        while !self.is_ready() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn announce(self: Arc<Self>) {
        self.until_ready().await;
        let titles = Vec::from_iter(
            self.operators
                .iter()
                .map(|shared| shared.operator.title.as_str()),
        );
        tracing::info!("обработки запущены: {}", titles.join(", "));
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get("ok"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .fallback((
                StatusCode::NOT_FOUND,
                "there are /healthz, /readyz and /metrics",
            ))
            .with_state(self)
    }
}

async fn readiness(State(probes): State<Arc<Probes>>) -> (StatusCode, &'static str) {
    // A probe that comes a moment early should not cost the pod a whole period.
    match tokio::time::timeout(Duration::from_secs(3), probes.until_ready()).await {
        Ok(()) => (StatusCode::OK, "ok"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "starting"),
    }
}

async fn metrics(State(probes): State<Arc<Probes>>) -> impl IntoResponse {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, format)], probes.metrics.text())
}
