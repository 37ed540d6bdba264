//! Leader election on a Lease.
//!
//! As in client-go, a lease has run out when it has not changed for its duration by the observer's
//! own clock, and a holder that cannot renew stops well before anyone could think so.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::object::text;
use crate::{ApiError, Cluster, Live, Outage, Resource, View};

#[derive(Clone, Copy)]
pub struct Timing {
    /// How long a lease that is not renewed is still held.
    pub duration: Duration,
    /// A holder that has not renewed for this long stops. It is shorter than `duration`.
    pub renew_deadline: Duration,
    /// How often it is renewed. Those who wait look twice as often.
    pub period: Duration,
}

pub struct Lease {
    pub cluster: Cluster,
    pub namespace: String,
    pub name: String,
    /// No other candidate has it.
    pub identity: String,
    pub timing: Timing,
}

/// Why the lease is not ours yet.
pub enum Obstacle<'a> {
    /// Told once for each holder.
    HeldBy(&'a str),
    Failed(&'a ApiError),
}

fn leases() -> Resource {
    Resource::new("coordination.k8s.io/v1", "Lease", "leases", true)
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

impl Lease {
    fn path(&self) -> String {
        leases().path(&self.namespace, &self.name)
    }

    /// Waits to become the holder, and tells when the term began.
    pub async fn acquire(&self, tell: impl Fn(Obstacle<'_>)) -> Instant {
        let mut watched = None;
        loop {
            let asked = Instant::now();
            match self.try_to_acquire(&mut watched, &tell).await {
                Ok(true) => return asked,
                Err(error) if !error.is(409) => tell(Obstacle::Failed(&error)),
                _ => {}
            }
            sleep(self.timing.period / 2).await;
        }
    }

    /// `watched` is the lease's spec as last seen, and since when it has been so.
    async fn try_to_acquire(
        &self,
        watched: &mut Option<(Value, Instant)>,
        tell: &impl Fn(Obstacle<'_>),
    ) -> Result<bool, ApiError> {
        let (cluster, path, usual) = (&self.cluster, self.path(), self.timing.duration);
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": usual.as_secs(), "acquireTime": now(), "renewTime": now()});
        let Some(Live { metadata, data, .. }) = cluster.get(&path, View::Whole).await? else {
            cluster.ensure_namespace(&self.namespace).await?;
            let lease = json!({"metadata": {"name": self.name}, "spec": spec});
            let collection = leases().collection(&self.namespace);
            cluster.create(&collection, &lease, View::Metadata).await?;
            return Ok(true);
        };
        let (held, holder) = (&data["spec"], text(&data["spec"]["holderIdentity"]));
        let is_free = holder.is_empty() || holder == self.identity;
        if !is_free
            && watched
                .as_ref()
                .is_none_or(|(seen, _)| seen["holderIdentity"] != holder)
        {
            tell(Obstacle::HeldBy(holder));
        }
        watched.take_if(|(seen, _)| seen != held);
        let (_, since) = watched.get_or_insert_with(|| (held.clone(), Instant::now()));
        let duration = held["leaseDurationSeconds"].as_u64();
        if !is_free && since.elapsed() < duration.map_or(usual, Duration::from_secs) {
            return Ok(false);
        }
        spec["leaseTransitions"] = json!(held["leaseTransitions"].as_i64().unwrap_or(0) + 1);
        let patch =
            json!({"metadata": {"resourceVersion": metadata.resource_version}, "spec": spec});
        cluster.patch(&path, &patch, View::Metadata).await?;
        Ok(true)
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

    /// Renews the lease until it is lost, and gives the cause. `tell` hears of the failures that
    /// it outlives.
    pub async fn keep(&self, mut renewed: Instant, tell: impl Fn(&ApiError)) -> ApiError {
        let Timing {
            renew_deadline,
            period,
            ..
        } = self.timing;
        loop {
            sleep(period).await;
            let asked = Instant::now();
            match timeout_at(renewed + renew_deadline, self.change("renewTime", &now())).await {
                Ok(Ok(_)) => renewed = asked,
                // A server that has just started refuses everybody until it has read the roles.
                Ok(Err(error))
                    if (error.transient() || error.is(401) || error.is(403))
                        && renewed.elapsed() + period < renew_deadline =>
                {
                    tell(&error)
                }
                Ok(Err(error)) => return error,
                Err(_) => return ApiError::Unreachable(Outage::Silent),
            }
        }
    }

    /// Lets another candidate lead at once.
    pub async fn release(&self) {
        let _ = timeout(self.timing.period, self.change("holderIdentity", "")).await;
    }
}
