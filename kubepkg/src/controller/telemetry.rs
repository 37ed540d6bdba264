//! Probes, metrics and events.

use std::sync::{Arc, Mutex, Weak};

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use cluster::events::Event;
use http::{StatusCode, header};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use wording::{Message, message};

use super::Options;
use super::context::Context;
use crate::api::{Kind, Object, StoredMessage};
use crate::{Error, MANAGER};

/// The controller is ready once it has found its CRDs, whether or not it leads.
#[derive(Clone, Default)]
pub struct Telemetry(Arc<Mutex<Weak<Context>>>);

impl Telemetry {
    pub async fn serve(
        options: &Options,
        servers: &mut JoinSet<std::io::Result<()>>,
    ) -> Result<Self, Error> {
        let telemetry = Self::default();
        for address in std::collections::BTreeSet::from_iter(
            options
                .metrics_address
                .into_iter()
                .chain(options.probe_address),
        ) {
            let listener = TcpListener::bind(address).await;
            let listener = listener
                .map_err(|cause| Error::Invalid(message!("cannot-listen", address, cause)))?;
            let routes = Router::new()
                .route("/healthz", get("ok"))
                .route(
                    "/readyz",
                    get(async |State(own): State<Self>| own.context().map(|_| "ok")),
                )
                .route("/metrics", get(Self::metrics))
                .with_state(telemetry.clone());
            servers.spawn(axum::serve(listener, routes).into_future());
        }
        Ok(telemetry)
    }

    pub fn attach(&self, context: &Arc<Context>) {
        *self.0.lock().unwrap() = Arc::downgrade(context);
    }

    fn context(&self) -> Result<Arc<Context>, (StatusCode, &'static str)> {
        let context = self.0.lock().unwrap().upgrade();
        context.ok_or((
            StatusCode::SERVICE_UNAVAILABLE,
            "waiting for the cluster and the CRDs",
        ))
    }

    async fn metrics(State(own): State<Self>) -> impl IntoResponse {
        let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        (own.context()).map(|context| ([(header::CONTENT_TYPE, format)], metrics(&context)))
    }
}

fn metrics(context: &Context) -> String {
    type Labels = Vec<(&'static str, String)>;
    let mut registry = Registry::with_prefix("kubepkg");
    let mut gauge = |name: &str, help: &str| {
        let family = Family::<Labels, Gauge>::default();
        registry.register(name, help, family.clone());
        move |labels: Labels, value: i64| {
            family.get_or_create(&labels).set(value);
        }
    };
    let ready = gauge("package_ready", "Whether the package is ready");
    let info = gauge(
        "package_info",
        "The applied version and the newest revision",
    );
    let loaded = gauge("repository_ready", "Whether the last refresh succeeded");
    let generated = gauge(
        "repository_index_generated_timestamp_seconds",
        "When the index in use was generated",
    );
    for package in context
        .graph()
        .members()
        .filter_map(|(_, member)| member.package.as_ref())
    {
        let (name, status) = (("package", package.name().to_owned()), &package.status);
        ready(vec![name.clone()], status.conditions.ready().into());
        let version = status.version.escape_default().to_string();
        info(
            vec![
                name,
                ("version", version),
                ("revision", status.current_revision.to_string()),
            ],
            1,
        );
    }
    for (name, repo) in &context.repositories().0 {
        let labels = vec![("repository", name.clone())];
        loaded(
            labels.clone(),
            (repo.index_status == super::context::IndexStatus::Loaded).into(),
        );
        if let Some(time) = repo.index.as_ref().and_then(|index| index.generated) {
            generated(labels, time.as_second());
        }
    }
    let revisions = Family::<Labels, Counter>::default();
    for ((package, outcome), count) in context.outcomes.0.lock().unwrap().iter() {
        revisions
            .get_or_create(&vec![
                ("package", package.clone()),
                ("outcome", (*outcome).to_owned()),
            ])
            .inc_by(*count);
    }
    registry.register("revisions", "Finished revisions", revisions);
    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}

impl Context {
    /// Logs it and sends an Event, which nothing waits for.
    pub fn event<K: Kind>(&self, about: &Object<K>, normal: bool, reason: &str, message: &Message) {
        tracing::info!(
            "{} {}: {reason}: {message}",
            K::KIND.to_lowercase(),
            about.name()
        );
        let regarding = json!({
            "apiVersion": format!("{}/v1", self.store.group),
            "kind": K::KIND,
            "metadata": {"name": about.name(), "uid": about.metadata.uid},
        });
        let (cluster, reason) = (self.store.cluster.clone(), reason.to_owned());
        let message = StoredMessage::new(message.clone(), 1024);
        tokio::spawn(async move {
            let event = Event {
                regarding: &regarding,
                is_warning: !normal,
                action: "Reconcile",
                reason: &reason,
                note: message.text(),
                message: message.details(),
                controller: MANAGER,
                instance: MANAGER,
            };
            cluster.record(event).await
        });
    }
}
