//! Waiting, and remembering the steps that must not be repeated.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use cluster::{ApiError, Cluster, View};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::Fault;
use crate::api::{GoDuration, keys};
use crate::record::{Ceded, Entry};

/// The one way in which an operation waits: it says what for, and ends at a deadline or when the
/// operation is no longer wanted.
pub struct Pace<'a> {
    started: Instant,
    timeout: Duration,
    wake: &'a Notify,
    progress: &'a watch::Sender<String>,
    wanted: &'a (dyn Fn() -> bool + Sync),
    same_since: Mutex<Instant>,
}

impl<'a> Pace<'a> {
    pub fn new(
        started: Instant,
        timeout: Duration,
        wake: &'a Notify,
        progress: &'a watch::Sender<String>,
        wanted: &'a (dyn Fn() -> bool + Sync),
    ) -> Self {
        let same_since = Mutex::new(Instant::now());
        Self {
            started,
            timeout,
            wake,
            progress,
            wanted,
            same_since,
        }
    }

    /// How long objects may make no progress before what waits for them goes ahead.
    pub fn patience(&self) -> Duration {
        (self.timeout / 4).min(Duration::from_secs(30))
    }

    pub fn overdue(&self) -> bool {
        self.started.elapsed() >= self.timeout
    }

    /// Fails if the operation is no longer wanted.
    pub fn go_on(&self) -> Result<(), Fault> {
        (self.wanted)().then_some(()).ok_or(Fault::Interrupted)
    }

    /// Returns when a watched object changes, or after a pause that grows while `what` stays the same.
    pub async fn wait_for(&self, what: &str) -> Result<(), Fault> {
        self.go_on()?;
        if self.overdue() {
            return Err(Fault::failed(format!(
                "gave up after {} waiting for {what}",
                GoDuration(self.timeout)
            )));
        }
        let message = format!("waiting for {what}");
        if *self.progress.borrow() != message {
            self.progress.send_replace(message);
            *self.same_since.lock().unwrap() = Instant::now();
        }
        let waited = self.same_since.lock().unwrap().elapsed();
        let pause = (waited / 4).clamp(Duration::from_millis(20), Duration::from_secs(5));
        let left = self.timeout.saturating_sub(self.started.elapsed());
        let _ = tokio::time::timeout(pause.min(left), self.wake.notified()).await;
        Ok(())
    }
}

/// The finished steps of one operation, kept in an annotation of the object that stands for it.
pub struct Journal<'a> {
    cluster: &'a Cluster,
    path: String,
    /// Tells this operation from every other.
    pub id: String,
    done: BTreeSet<String>,
}

impl<'a> Journal<'a> {
    pub const PRELUDES: &'static str = "preludes";

    pub fn new(cluster: &'a Cluster, path: String, id: String, noted: Option<&str>) -> Self {
        let done = Self::steps(noted);
        Self {
            cluster,
            path,
            id,
            done,
        }
    }

    /// The steps in the annotation's value.
    pub fn steps(noted: Option<&str>) -> BTreeSet<String> {
        noted
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    pub fn has(&self, step: &str) -> bool {
        self.done.contains(step)
    }

    /// The rest of the first step that begins so.
    pub fn after(&self, start: &str) -> Option<&str> {
        self.done.iter().find_map(|step| step.strip_prefix(start))
    }

    pub async fn save_kept(&self, kept: &[Entry]) -> Result<(), ApiError> {
        self.annotate(json!({keys::KEPT: json!(kept).to_string()}))
            .await
    }

    pub async fn save_ceded(&self, ceded: &[Ceded]) -> Result<(), ApiError> {
        self.annotate(json!({keys::CEDED: json!(ceded).to_string()}))
            .await
    }

    pub async fn note(&mut self, step: &str) -> Result<(), ApiError> {
        self.done.insert(step.to_owned());
        let mut annotations = json!({keys::STEPS_DONE: json!(self.done).to_string()});
        if step == Self::PRELUDES {
            annotations[keys::HOOKS_DONE] = "true".into();
        }
        self.annotate(annotations).await
    }

    async fn annotate(&self, annotations: Value) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.cluster
            .patch(&self.path, &patch, View::Metadata)
            .await
            .map(drop)
    }
}
