//! Deleting objects at once, and marking them for deletion.

use cluster::object::is_deleting;
use cluster::{ApiError, View};
use manifest::{DELETION_MARK, Kind};
use serde_json::json;
use wording::{Message, bail, message};

use super::connection::Connection;
use super::kind::{Object, ObjectKind};
use super::losses::{is_left_volume, losses};
use crate::Reporter;

/// The kinds that the operator `udalenie-pomechennyh` deletes.
const SWEPT: [&str; 7] = [
    "Deployment",
    "StatefulSet",
    "Service",
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "ServiceAccount",
];

pub struct Deletion {
    pub object: Object,
    /// The data that goes with it. A person must agree to lose any.
    pub losses: Vec<Message>,
}

/// The request holds only for the very object that was looked up and shown.
async fn request(
    connection: &Connection,
    object: &Object,
    dry_run: &[&str],
) -> Result<bool, ApiError> {
    let options =
        json!({"preconditions": {"uid": object.json["metadata"]["uid"]}, "dryRun": dry_run});
    connection
        .cluster
        .delete_with(&object.path(), options)
        .await
}

pub async fn plan_deletion(
    connection: &Connection,
    kind: &ObjectKind,
    name: &str,
) -> Result<Deletion, Message> {
    let object = connection.named(kind, name).await?;
    let losses = losses(connection, &object).await;
    if !losses.is_empty() {
        // Nobody is asked about what the cluster would refuse anyway.
        request(connection, &object, &["All"]).await?;
    }
    Ok(Deletion { object, losses })
}

/// Begins the deletion, which [`wait`](super::wait) can follow.
pub async fn delete(
    connection: &Connection,
    Deletion { object, .. }: Deletion,
) -> Result<Object, Message> {
    if is_deleting(&object.json) {
        // A namespace refuses a second request.
        return Ok(object);
    }
    if is_left_volume(&object.json) {
        // Deleting the object would leave the files. The provisioner erases them, and then the object.
        let version = &object.json["metadata"]["resourceVersion"];
        let erase = json!({"metadata": {"resourceVersion": version}, "spec": {"persistentVolumeReclaimPolicy": "Delete"}});
        connection
            .cluster
            .patch(&object.path(), &erase, View::Metadata)
            .await?;
    } else {
        request(connection, &object, &[]).await?;
    }
    Ok(object)
}

/// Refuses a mark that nothing would ever act on.
pub fn ensure_swept(kind: &ObjectKind, reporter: &dyn Reporter) -> Result<(), Message> {
    let is_built_in = Kind::built_in()
        .iter()
        .any(|known| known.kind == kind.resource.kind);
    if kind.is_document() && !is_built_in {
        reporter.progress(message!("mark-own-kind"));
    } else if !SWEPT.contains(&kind.standard_name()) {
        let swept = SWEPT
            .iter()
            .filter_map(|name| Kind::built_in().iter().find(|known| known.kind == *name));
        let swept = Vec::from_iter(swept.map(|known| known.plural));
        bail!("mark-not-swept", kind = kind.title, swept);
    }
    Ok(())
}

/// Sets or removes the mark. It holds only for the very object that was looked up.
pub async fn mark(
    connection: &Connection,
    object: &Object,
    is_marked: bool,
) -> Result<(), Message> {
    let mark = is_marked.then(|| format!("{:.0}", jiff::Timestamp::now()));
    let uid = &object.json["metadata"]["uid"];
    let patch = json!({"metadata": {"uid": uid, "annotations": {DELETION_MARK: mark}}});
    connection
        .cluster
        .patch(&object.path(), &patch, View::Metadata)
        .await?;
    Ok(())
}
