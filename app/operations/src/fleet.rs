//! What a member of a fleet gives to its hub.

use std::path::Path;

use cluster::connect::Endpoint;
use cluster::object::text;
use cluster::{Cluster, Json, Resource};
use jiff::{SignedDuration, Timestamp};
use kubepkg::{Manager, SYSTEM_NAMESPACE};
use serde_json::json;
use wording::{Message, ensure, message};

use crate::Reporter;

const ACCOUNT: &str = "hub";
const ROLE: &str = "kubepkg-hub";
const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

/// Writes a kubeconfig that has rights on Packages and Repositories, and on nothing else.
pub async fn invite_hub(
    client: kube::Client,
    manager: &Manager,
    endpoint: &Endpoint,
    file: &Path,
    reporter: &dyn Reporter,
) -> Result<(), Message> {
    ensure!(!file.exists(), "people-file-exists", file);
    let rbac = "rbac.authorization.k8s.io";
    let rule = json!({"apiGroups": [manager.group()], "resources": ["packages", "repositories"], "verbs": ["list", "create", "update", "delete"]});
    manager
        .apply(&[
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": ACCOUNT, "namespace": SYSTEM_NAMESPACE}}),
            json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": ROLE}, "rules": [rule]}),
            json!({
                "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": ROLE},
                "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": ROLE},
                "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": SYSTEM_NAMESPACE}],
            }),
        ])
        .await?;
    let path = Resource::new("v1", "ServiceAccount", "serviceaccounts", true)
        .path(SYSTEM_NAMESPACE, ACCOUNT)
        + "/token";
    let request = json!({"spec": {"expirationSeconds": YEAR.as_secs() * 20}});
    let issued = Cluster::new(client, "kubepkg")
        .create(&path, &request, Json)
        .await?;
    let until = text(&issued["status"]["expirationTimestamp"]);
    if until
        .parse()
        .is_ok_and(|end: Timestamp| end < Timestamp::now() + YEAR)
    {
        reporter.warning(message!("fleet-short-token", until));
    }
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": ACCOUNT,
        "contexts": [{"name": ACCOUNT, "context": {"cluster": "member", "user": ACCOUNT}}],
        "users": [{"name": ACCOUNT, "user": {"token": issued["status"]["token"]}}],
        "clusters": [{"name": "member", "cluster": endpoint}],
    });
    Ok(userfiles::write_private(file, format!("{kubeconfig:#}\n"))?)
}
