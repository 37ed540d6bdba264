//! Leader election on a Lease. Every write names the version that it replaces, and no replica
//! trusts another's clock: a term is over when the lease has stood still for its whole length.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::api::{Api, explain, has_code};
use crate::text;

const TERM: Duration = Duration::from_secs(30);
/// A leader that has not renewed for this long stops, before another may start.
const GIVE_UP: Duration = Duration::from_secs(25);
const RENEW: Duration = Duration::from_secs(5);
const LOOK: Duration = Duration::from_secs(2);

pub(crate) struct Election {
    pub api: Api,
    pub path: String,
    pub candidate: String,
}

impl Election {
    async fn sign(&self, lease: &Value, holder: &str) -> kube::Result<Value> {
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": TERM.as_secs(), "renewTime": format!("{:.6}", jiff::Timestamp::now())});
        self.api.patch(&self.path, &json!({"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]}, "spec": spec})).await
    }

    /// Waits to become the leader, and tells when the term began.
    pub async fn win(&self) -> Instant {
        let (mut seen, mut since) = (Value::Null, Instant::now());
        loop {
            let attempt = async {
                let lease = self.api.get(&self.path).await?;
                let holder = text(&lease["spec"]["holderIdentity"]);
                let is_free = holder.is_empty() || holder == self.candidate;
                if lease["spec"] != seen {
                    if !is_free && seen["holderIdentity"] != holder {
                        tracing::info!("монопольный режим занят: работает {holder}");
                    }
                    (seen, since) = (lease["spec"].clone(), Instant::now());
                }
                let began = Instant::now();
                match is_free || since.elapsed() >= TERM {
                    true => self
                        .sign(&lease, &self.candidate)
                        .await
                        .map(|_| Some(began)),
                    false => Ok(None),
                }
            };
            match attempt.await {
                Ok(Some(began)) => return began,
                Err(error) if !has_code(&error, 409) => {
                    tracing::warn!("монопольный режим не установлен: {}", explain(&error))
                }
                _ => {}
            }
            sleep(LOOK).await;
        }
    }

    /// Writes `holder` into the lease if it is still ours, and tells whether it was.
    async fn hand_to(&self, holder: &str) -> kube::Result<bool> {
        let lease = self.api.get(&self.path).await?;
        if lease["spec"]["holderIdentity"] != self.candidate {
            return Ok(false);
        }
        self.sign(&lease, holder).await.map(|_| true)
    }

    /// Renews the lease until it is lost.
    pub async fn hold(&self, mut renewed: Instant) {
        loop {
            let renewal = async {
                sleep(RENEW).await;
                (Instant::now(), self.hand_to(&self.candidate).await)
            };
            match timeout_at(renewed + GIVE_UP, renewal).await {
                Ok((asked, Ok(true))) => renewed = asked,
                Ok((_, Err(error))) => {
                    tracing::warn!("монопольный режим не продлён: {}", explain(&error))
                }
                Ok((_, Ok(false))) | Err(_) => return,
            }
        }
    }

    /// Lets another replica lead at once.
    pub async fn resign(&self) {
        let _ = timeout(RENEW, self.hand_to("")).await;
    }
}
