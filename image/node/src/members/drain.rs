//! Taking pods off a worker, and a worker out of the cluster.

use cluster::object::{is_deleting, list, text};
use cluster::{Resource, View};
use serde_json::{Value, json};
use wording::Message;

use super::objects::Objects;
use super::{Roster, presence};

fn volumes() -> Resource {
    Resource::new("v1", "PersistentVolume", "persistentvolumes", false)
}

fn name(object: &Value) -> String {
    format!("{}/{}", text(&object["namespace"]), text(&object["name"]))
}

/// Whether something would make it again, and it could run on another node.
fn can_move(pod: &Value) -> bool {
    let mut owners = list(&pod["metadata"]["ownerReferences"]).iter();
    let has_claim = |volume: &Value| volume.get("persistentVolumeClaim").is_some();
    owners.any(|owner| owner["controller"] == true && owner["kind"] != "DaemonSet")
        && !list(&pod["spec"]["volumes"]).iter().any(has_claim)
}

fn runs(pod: &Value) -> bool {
    !is_deleting(pod) && !["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"]))
}

impl Objects {
    async fn pods_on(&self, node: &str) -> Result<Vec<Value>, Message> {
        let query = [("fieldSelector", &*format!("spec.nodeName={node}"))];
        Ok(self
            .cluster
            .list_json(&Resource::pods(), "", &query)
            .await?)
    }

    async fn volumes_on(&self, node: &str) -> Result<Vec<Value>, Message> {
        let mut all = self.cluster.list_json(&volumes(), "", &[]).await?;
        all.retain(|volume| volume["metadata"]["annotations"]["assnetes.dev/node"] == node);
        Ok(all)
    }

    /// Evicts the pods that can move. For the others it only asks whether their disruption budgets
    /// would allow it. Gives those that must not stop yet.
    pub(super) async fn drain(&self, node: &str) -> Result<Vec<String>, Message> {
        self.cordon(node, true).await?;
        let mut held = Vec::new();
        for pod in self.pods_on(node).await?.iter().filter(|pod| runs(pod)) {
            let metadata =
                json!({"namespace": pod["metadata"]["namespace"], "name": pod["metadata"]["name"]});
            let options = json!({"dryRun": (!can_move(pod)).then_some(["All"])});
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
            let path = Resource::pods().path_of_json(pod) + "/eviction";
            if self
                .cluster
                .create(&path, &eviction, cluster::Json)
                .await
                .is_err_and(|error| !error.is(404))
            {
                held.push(name(&metadata));
            }
        }
        Ok(held)
    }

    /// For a node that does not answer. A pod with a volume waits for it.
    pub(super) async fn evacuate(&self, node: &str) -> Result<(), Message> {
        for pod in self
            .pods_on(node)
            .await?
            .iter()
            .filter(|pod| runs(pod) && can_move(pod))
        {
            self.cluster
                .delete(
                    &Resource::pods().path_of_json(pod),
                    pod["metadata"]["uid"].as_str(),
                )
                .await?;
        }
        Ok(())
    }

    /// It can be repeated, and the Node goes last, so that one tells whether anything is left.
    pub(super) async fn erase(&self, node: &str) -> Result<(), Message> {
        self.cordon(node, true).await?;
        for volume in self.volumes_on(node).await? {
            let claim = &volume["spec"]["claimRef"];
            if let Some(uid) = claim["uid"].as_str() {
                let path = Resource::claims().path(text(&claim["namespace"]), text(&claim["name"]));
                // A conflict means a later claim of the same name.
                self.cluster
                    .delete(&path, Some(uid))
                    .await
                    .or_else(|error| if error.is(409) { Ok(false) } else { Err(error) })?;
            }
            self.cluster
                .delete(&volumes().path_of_json(&volume), None)
                .await?;
        }
        for pod in self.pods_on(node).await? {
            self.cluster
                .delete_with(
                    &Resource::pods().path_of_json(&pod),
                    json!({"gracePeriodSeconds": 0}),
                )
                .await?;
        }
        self.remove(node).await
    }

    pub(super) async fn has_node(&self, node: &str) -> Result<bool, Message> {
        let path = Resource::new("v1", "Node", "nodes", false).path("", node);
        Ok(self.cluster.get(&path, View::Metadata).await?.is_some())
    }
}

/// The claims whose volumes are on a worker.
pub async fn claims(worker: &str) -> Result<Vec<String>, Message> {
    Roster::read()?.member(worker)?;
    let all = Objects::connect().await?.volumes_on(worker).await?;
    Ok(all
        .iter()
        .map(|volume| {
            name(
                volume["spec"]
                    .get("claimRef")
                    .unwrap_or(&volume["metadata"]),
            )
        })
        .collect())
}

/// Nothing holds a worker that does not answer.
pub async fn drain(worker: &str) -> Result<Vec<String>, Message> {
    Roster::read()?.member(worker)?;
    match presence::status(worker) {
        Some(_) => Objects::connect().await?.drain(worker).await,
        None => Ok(Vec::new()),
    }
}

/// What a failure leaves in Kubernetes is removed when the control plane next looks its workers over.
pub async fn exclude(worker: &str) -> Result<(), Message> {
    let had_joined = Roster::change(|roster| {
        let mut member = roster.member(worker)?.clone();
        member.is_excluded = true;
        roster
            .rollout
            .iter_mut()
            .for_each(|rollout| rollout.nodes.retain(|(name, _)| name != worker));
        Ok(match member.machine {
            Some(_) => roster.members.insert(worker.to_owned(), member).is_some(),
            None => roster.members.remove(worker).is_none(),
        })
    })?;
    if had_joined {
        presence::connect_peers().await?;
        Objects::connect().await?.erase(worker).await?;
    }
    Ok(())
}
