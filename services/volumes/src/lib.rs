//! A provisioner that gives each claim a folder on the node where its first pod was scheduled.
//! One runs on every node. A claim's size is recorded but not enforced.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::runtime::controller::{Action, Controller};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

/// What a StorageClass names as its `provisioner`.
const NAME: &str = "assnetes.dev/local-path";
const NODE: &str = "assnetes.dev/node";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Disk(#[from] std::io::Error),
    #[error(transparent)]
    Shape(#[from] serde_json::Error),
    #[error("a folder on a node cannot be {0}; ask for an empty file system, or use another class")]
    Unsupported(&'static str),
}

struct Provisioner {
    client: Client,
    node: String,
    /// The same path on the node and in this pod.
    folder: PathBuf,
}

/// Serves the claims of `node` from `folder`, for ever.
pub async fn run(client: Client, node: String, folder: PathBuf) {
    let claims = Controller::new(Api::all(client.clone()), Default::default());
    let volumes = Controller::new(Api::all(client.clone()), Default::default());
    let provisioner = Arc::new(Provisioner {
        client,
        node,
        folder,
    });
    let claims = claims.run(provide_or_explain, retry, provisioner.clone());
    let volumes = volumes.run(reclaim, retry, provisioner);
    tokio::join!(claims.count(), volumes.count());
}

fn retry<K: ResourceExt>(object: Arc<K>, error: &Error, _: Arc<Provisioner>) -> Action {
    eprintln!("{}: {error}", object.name_any());
    Action::requeue(Duration::from_secs(15))
}

fn annotated(object: &impl ResourceExt, name: &str, value: &str) -> bool {
    object
        .annotations()
        .get(name)
        .is_some_and(|found| found == value)
}

async fn provide_or_explain(
    claim: Arc<PersistentVolumeClaim>,
    provisioner: Arc<Provisioner>,
) -> Result<Action, Error> {
    let Err(error) = provide(&claim, &provisioner).await else {
        return Ok(Action::await_change());
    };
    let event = Event {
        type_: EventType::Warning,
        reason: "ProvisioningFailed".to_owned(),
        note: Some(error.to_string()),
        action: "Provision".to_owned(),
        secondary: None,
    };
    let recorder = Recorder::new(provisioner.client.clone(), NAME.into());
    recorder.publish(&event, &claim.object_ref(&())).await?;
    match error {
        Error::Unsupported(_) => Ok(Action::await_change()),
        error => Err(error),
    }
}

async fn provide(claim: &PersistentVolumeClaim, provisioner: &Provisioner) -> Result<(), Error> {
    let spec = claim.spec.clone().unwrap_or_default();
    let is_ours = annotated(claim, "volume.kubernetes.io/storage-provisioner", NAME)
        && annotated(
            claim,
            "volume.kubernetes.io/selected-node",
            &provisioner.node,
        );
    if !is_ours || spec.volume_name.is_some() || claim.meta().deletion_timestamp.is_some() {
        return Ok(());
    }
    if spec.volume_mode.as_deref() == Some("Block") {
        return Err(Error::Unsupported("a block device"));
    }
    if spec.data_source.is_some() || spec.data_source_ref.is_some() {
        return Err(Error::Unsupported("filled from a data source"));
    }
    let class_name = spec.storage_class_name.unwrap_or_default();
    let class: StorageClass = Api::all(provisioner.client.clone())
        .get(&class_name)
        .await?;
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    let path = provisioner.folder.join(&name);
    fs_err::create_dir_all(&path)?;
    fs_err::set_permissions(&path, std::fs::Permissions::from_mode(0o777))?;
    fs_err::File::open(&provisioner.folder)?.sync_all()?;
    let volume = json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: NAME, NODE: provisioner.node}},
        "spec": {
            "accessModes": spec.access_modes,
            "capacity": spec.resources.and_then(|resources| resources.requests),
            "claimRef": {"namespace": claim.namespace(), "name": claim.name_any(), "uid": claim.uid()},
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
                {"key": "kubernetes.io/hostname", "operator": "In", "values": [provisioner.node]},
            ]}]}},
            "persistentVolumeReclaimPolicy": class.reclaim_policy,
            "storageClassName": class_name,
        },
    });
    let volumes = Api::<PersistentVolume>::all(provisioner.client.clone());
    match volumes
        .create(&Default::default(), &serde_json::from_value(volume)?)
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
        outcome => Ok(outcome.map(drop)?),
    }
}

async fn reclaim(
    volume: Arc<PersistentVolume>,
    provisioner: Arc<Provisioner>,
) -> Result<Action, Error> {
    if !is_disposable(&volume, &provisioner.node) {
        return Ok(Action::await_change());
    }
    // The watch may lag behind someone who has just chosen to retain the volume.
    let (volumes, name) = (
        Api::<PersistentVolume>::all(provisioner.client.clone()),
        volume.name_any(),
    );
    if (volumes.get_opt(&name).await?).is_some_and(|now| is_disposable(&now, &provisioner.node)) {
        // By the volume's name, so an edited path cannot lead outside the folder.
        let path = provisioner.folder.join(&name);
        tokio::task::spawn_blocking(move || remove(&path))
            .await
            .map_err(std::io::Error::other)??;
        volumes.delete(&name, &Default::default()).await?;
    }
    Ok(Action::await_change())
}

fn is_disposable(volume: &PersistentVolume, node: &str) -> bool {
    let phase = volume
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    let policy = volume
        .spec
        .as_ref()
        .and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
    annotated(volume, PROVISIONED_BY, NAME)
        && annotated(volume, NODE, node)
        && (phase, policy) == (Some("Released"), Some("Delete"))
}

fn remove(folder: &Path) -> std::io::Result<()> {
    match fs_err::remove_dir_all(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_released_volumes_on_this_node_are_erased() {
        for (owner, node, phase, policy, erased) in [
            (NAME, "here", "Released", "Delete", true),
            (NAME, "here", "Released", "Retain", false),
            (NAME, "here", "Bound", "Delete", false),
            (NAME, "there", "Released", "Delete", false),
            ("another", "here", "Released", "Delete", false),
        ] {
            let volume = serde_json::from_value(json!({
                "metadata": {"annotations": {PROVISIONED_BY: owner, NODE: node}},
                "spec": {"persistentVolumeReclaimPolicy": policy},
                "status": {"phase": phase},
            }));
            assert_eq!(is_disposable(&volume.unwrap(), "here"), erased);
        }
    }
}
