//! A worker in Kubernetes. The control plane makes its Node and gives it its rights, and no worker may make a Node.

use cluster::{Apply, Cluster, Json, Resource, View, absent_is_none};
use serde_json::{Value, json};
use wording::Message;

use crate::readiness::{self, Cause};
use crate::{configs, prepare};

/// On a worker's Node, with the control plane's name. A kubelet cannot change a label with this prefix.
const WORKER_OF: &str = "node-restriction.kubernetes.io/worker-of";
/// On the Node of a silent worker, so that a DaemonSet need not wait for it.
const SILENT: &str = "kuberoot.dev/silent";
const POLICY: &str = "node-members";

/// The control plane's own connection to Kubernetes.
pub struct Objects {
    client: kube::Client,
    pub cluster: Cluster,
}

fn node_path(name: &str) -> String {
    Resource::new("v1", "Node", "nodes", false).path("", name)
}

fn user(name: &str) -> String {
    format!("system:node:{name}")
}

impl Objects {
    pub async fn connect() -> Result<Self, Message> {
        let client = configs::client("prepare").await?;
        Ok(Self {
            cluster: Cluster::new(client.clone(), "node"),
            client,
        })
    }

    /// It can be repeated.
    pub async fn admit(&self, name: &str, control_plane: &str) -> Result<(), Message> {
        let group = "admissionregistration.k8s.io/v1";
        let policy = json!({
            "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["nodes"]}]},
            "validations": [{
                "expression": format!("!('system:nodes' in request.userInfo.groups) || object.metadata.name == {}", json!(control_plane)),
                "message": "only the control plane adds a worker's Node",
            }],
        });
        let binding = json!({"policyName": POLICY, "validationActions": ["Deny"]});
        let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "node-role.kubernetes.io/worker": "", WORKER_OF: control_plane});
        for (resource, mut object) in [
            (
                Resource::new(
                    group,
                    "ValidatingAdmissionPolicy",
                    "validatingadmissionpolicies",
                    false,
                ),
                json!({"metadata": {"name": POLICY}, "spec": policy}),
            ),
            (
                Resource::new(
                    group,
                    "ValidatingAdmissionPolicyBinding",
                    "validatingadmissionpolicybindings",
                    false,
                ),
                json!({"metadata": {"name": POLICY}, "spec": binding}),
            ),
            (
                Resource::new("v1", "Node", "nodes", false),
                json!({"metadata": {"name": name, "labels": labels}}),
            ),
        ] {
            (object["apiVersion"], object["kind"]) =
                (json!(resource.api_version()), json!(resource.kind));
            let how = Apply {
                force: true,
                dry_run: false,
                view: View::Metadata,
            };
            self.cluster
                .apply(&resource.path_of_json(&object), &object.to_string(), how)
                .await?;
        }
        prepare::grant(&self.client, &user(name), "system:node-proxier")
            .await
            .map_err(Message::quote)
    }

    pub async fn remove(&self, name: &str) -> Result<(), Message> {
        let bindings = Resource::new(
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            "clusterrolebindings",
            false,
        );
        self.cluster
            .delete(&bindings.path("", &format!("node:{}", user(name))), None)
            .await?;
        Ok(self
            .cluster
            .delete(&node_path(name), None)
            .await
            .map(drop)?)
    }

    /// Of the Node and of its pods.
    pub async fn withdraw_readiness(&self, name: &str, cause: Cause) -> Result<(), Message> {
        for kind in ["Node", "Pod"] {
            readiness::withdraw(&self.client, "", kind, name, cause)
                .await
                .map_err(Message::quote)?;
        }
        Ok(())
    }

    pub async fn is_ready(&self, name: &str) -> bool {
        let node = self.cluster.fetch(&node_path(name), Json).await;
        node.is_ok_and(|node| cluster::object::has_condition(&node, "Ready", "True"))
    }

    async fn patch(&self, name: &str, patch: Value) -> Result<(), Message> {
        Ok(absent_is_none(
            self.cluster
                .patch(&node_path(name), &patch, View::Metadata)
                .await,
        )
        .map(drop)?)
    }

    pub async fn mark_silent(&self, name: &str, is_silent: bool) -> Result<(), Message> {
        self.patch(
            name,
            json!({"metadata": {"labels": {SILENT: is_silent.then_some("true")}}}),
        )
        .await
    }

    pub async fn cordon(&self, name: &str, is_closed: bool) -> Result<(), Message> {
        self.patch(
            name,
            json!({"spec": {"unschedulable": is_closed.then_some(true)}}),
        )
        .await
    }
}
