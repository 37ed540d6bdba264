//! Leader election on a Lease.
//!
//! As in client-go, a lease has run out when it has not changed for its duration by the observer's
//! own clock, and a holder that cannot renew stops well before anyone could think so.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::api::SYSTEM_NAMESPACE;
use crate::cluster::{ApiError, Cluster, Live, Resource, Store, View};
use crate::object::text;

const DURATION: Duration = Duration::from_secs(15);
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);

pub struct Lease {
    cluster: Cluster,
    name: String,
    identity: String,
}

fn leases() -> Resource {
    Resource::new("coordination.k8s.io/v1", "Lease", "leases", true)
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

impl Lease {
    pub fn new(store: &Store) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "kubepkg".to_owned());
        let unique = getrandom::u64().unwrap_or_else(|_| std::process::id().into());
        Self {
            cluster: store.cluster.clone(),
            name: format!("kubepkg.{}", store.group),
            identity: format!("{host}_{unique:016x}"),
        }
    }

    fn path(&self) -> String {
        leases().path(SYSTEM_NAMESPACE, &self.name)
    }

    pub async fn acquire(&self) {
        let mut watched = None;
        loop {
            match self.try_to_acquire(&mut watched).await {
                Ok(true) => return tracing::info!("leading as {}", self.identity),
                Ok(false) => {}
                Err(error) => tracing::warn!("the lease cannot be taken: {error}"),
            }
            sleep(PERIOD / 2).await;
        }
    }

    /// `watched` is the lease's spec as last seen, and since when it has been so.
    async fn try_to_acquire(
        &self,
        watched: &mut Option<(Value, Instant)>,
    ) -> Result<bool, ApiError> {
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": DURATION.as_secs(), "acquireTime": now(), "renewTime": now()});
        let Some(Live { metadata, data, .. }) = self.cluster.get(&self.path(), View::Whole).await?
        else {
            self.cluster.ensure_namespace(SYSTEM_NAMESPACE).await?;
            let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}, "spec": spec});
            return self
                .cluster
                .create(
                    &leases().collection(SYSTEM_NAMESPACE),
                    &lease,
                    View::Metadata,
                )
                .await
                .map(|_| true);
        };
        let (held, holder) = (&data["spec"], text(&data["spec"]["holderIdentity"]));
        if watched
            .as_ref()
            .is_none_or(|(seen, _)| seen["holderIdentity"] != held["holderIdentity"])
            && !holder.is_empty()
        {
            tracing::info!("waiting while {holder} leads");
        }
        watched.take_if(|(seen, _)| seen != held);
        let (_, since) = watched.get_or_insert_with(|| (held.clone(), Instant::now()));
        let duration = held["leaseDurationSeconds"]
            .as_u64()
            .map_or(DURATION, Duration::from_secs);
        if !holder.is_empty() && holder != self.identity && since.elapsed() < duration {
            return Ok(false);
        }
        spec["leaseTransitions"] = json!(held["leaseTransitions"].as_i64().unwrap_or(0) + 1);
        let patch =
            json!({"metadata": {"resourceVersion": metadata.resource_version}, "spec": spec});
        self.cluster
            .patch(&self.path(), &patch, View::Metadata)
            .await
            .map(|_| true)
    }

    async fn change(&self, field: &str, value: &str) -> Result<Live, ApiError> {
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "add", "path": format!("/spec/{field}"), "value": value},
        ]);
        self.cluster
            .patch(&self.path(), &patch, View::Metadata)
            .await
    }

    /// Returns only when the lease is lost, with the cause.
    pub async fn keep(&self) -> String {
        let mut renewed = Instant::now();
        loop {
            sleep(PERIOD).await;
            let asked = Instant::now();
            match timeout_at(renewed + RENEW_WITHIN, self.change("renewTime", &now())).await {
                Ok(Ok(_)) => renewed = asked,
                Ok(Err(error))
                    if error.transient() && renewed.elapsed() + PERIOD < RENEW_WITHIN =>
                {
                    tracing::warn!("the lease cannot be renewed: {error}")
                }
                Ok(Err(error)) => return format!("the lease cannot be renewed: {error}"),
                Err(_) => return "the cluster does not answer".to_owned(),
            }
        }
    }

    pub async fn release(&self) {
        let _ = timeout_at(Instant::now() + PERIOD, self.change("holderIdentity", "")).await;
    }
}
