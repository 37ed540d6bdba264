//! The label that puts a namespace under the policy.

use std::collections::BTreeMap;
use std::time::Duration;

use cluster::settings::ImagePolicy;
use cluster::{ApiError, Cluster, Live, Resource, View};
use futures::StreamExt;
use serde_json::json;
use tokio::time::sleep;

use super::Guard;
use crate::api::{Revision, annotation, keys, label};

/// Changes that come within this time are dealt with together.
const GATHERING: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);

/// Sets the label or takes it off, unless an administrator has made it `off`.
pub async fn set(
    cluster: &Cluster,
    namespace: &Live,
    mode: Option<ImagePolicy>,
) -> Result<(), ApiError> {
    let (metadata, wanted) = (&namespace.metadata, mode.map(|mode| mode.to_string()));
    let present = label(metadata, keys::IMAGE_POLICY);
    if present == Some("off")
        || (present, is_ours(namespace)) == (wanted.as_deref(), mode.is_some())
    {
        return Ok(());
    }
    let patch = json!({"metadata": {
        "resourceVersion": metadata.resource_version,
        "labels": {keys::IMAGE_POLICY: wanted},
        "annotations": {keys::IMAGE_POLICY: mode.map(|_| "managed")},
    }});
    let path = Resource::namespaces().path("", metadata.name.as_deref().unwrap_or_default());
    cluster::absent_is_none(cluster.patch(&path, &patch, View::Metadata).await).map(drop)
}

pub fn is_ours(namespace: &Live) -> bool {
    annotation(&namespace.metadata, keys::IMAGE_POLICY).is_some()
}

pub async fn namespaces(cluster: &Cluster) -> Result<Vec<Live>, ApiError> {
    cluster
        .list(&Resource::namespaces().collection(""), &[], View::Metadata)
        .await
}

impl Guard {
    fn modes(&self) -> BTreeMap<String, ImagePolicy> {
        let residents = self.pins.borrow().residents().into_iter();
        let guarded =
            residents.filter(|(name, _)| !self.options.exempt().any(|exempt| exempt == name));
        let mode = |has_unpinned| {
            if has_unpinned {
                ImagePolicy::Warn
            } else {
                self.options.mode
            }
        };
        guarded
            .map(|(name, residents)| (name, mode(residents.has_unpinned)))
            .collect()
    }

    /// Call it before a revision's objects are written, so that its first pods are judged by its pins.
    pub async fn prepare_for(&self, revision: &Revision) -> Result<(), ApiError> {
        self.pins.send_modify(|pins| pins.note_revision(revision));
        let (cluster, _turn) = (&self.store.cluster, self.labelling.lock().await);
        let modes = self.modes();
        for name in revision.spec.components.iter().map(|one| &one.namespace) {
            if let Some(namespace) = cluster
                .get(&Resource::namespaces().path("", name), View::Metadata)
                .await?
            {
                set(cluster, &namespace, modes.get(name).copied()).await?;
            }
        }
        Ok(())
    }

    /// A label that an administrator has put on a namespace with no package stays.
    async fn label_all(&self) -> Result<(), ApiError> {
        let (cluster, _turn) = (&self.store.cluster, self.labelling.lock().await);
        let (modes, mut outcome) = (self.modes(), Ok(()));
        for namespace in namespaces(cluster).await? {
            let name = namespace.metadata.name.as_deref().unwrap_or_default();
            let mode = modes.get(name).copied();
            if mode.is_some()
                || is_ours(&namespace)
                || self.options.exempt().any(|exempt| exempt == name)
            {
                outcome = outcome.and(set(cluster, &namespace, mode).await);
            }
        }
        outcome
    }

    /// Never returns.
    pub async fn keep_labels(&self) {
        let (mut pins, mut labelled) = (self.pins.subscribe(), None);
        let watch = self
            .store
            .cluster
            .watch(&Resource::namespaces(), "", View::Metadata);
        let mut edits = watch.ready_chunks(1024);
        loop {
            let modes = Some(self.modes());
            if labelled != modes {
                if let Err(error) = self.label_all().await {
                    tracing::warn!("the image policy's labels: {error}");
                    sleep(RETRY).await;
                    continue;
                }
                labelled = modes;
            }
            tokio::select! {
                _ = pins.changed() => {}
                _ = edits.next() => labelled = None,
            }
            sleep(GATHERING).await;
        }
    }
}
