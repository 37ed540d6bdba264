//! Telling the cluster which of the host's ports leads to the node's port 80, so that statuses
//! give addresses that open in the host's browser. The node forgets it at each boot.

use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};

use node::layout::FORWARDED_PORTS;
use serde_json::json;

/// Tries until the API server has taken it.
pub async fn announce(kubeconfig: PathBuf, http_port: u16) {
    while write(&kubeconfig, http_port).await.is_err() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn write(
    kubeconfig: &Path,
    http_port: u16,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let client = cluster::connect::for_service(kubeconfig).await?;
    let note = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": FORWARDED_PORTS},
        "data": {"80": format!("127.0.0.1:{http_port}")},
    }));
    let notes = Api::<ConfigMap>::namespaced(client, "kube-system");
    let params = PatchParams::apply("launcher").force();
    notes.patch(FORWARDED_PORTS, &params, &note).await?;
    Ok(())
}
