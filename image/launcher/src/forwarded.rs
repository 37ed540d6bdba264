//! Telling the cluster of an image that the first release baked which of the host's ports lead to
//! its 80 and 443. Later images are told at power-on, and pass it on themselves.

use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};

use node::layout::FORWARDED_PORTS;
use serde_json::json;

use crate::folder::Ports;

/// Tries until the API server has taken it.
pub async fn announce(kubeconfig: PathBuf, ports: Ports) {
    while write(&kubeconfig, ports).await.is_err() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn write(
    kubeconfig: &Path,
    ports: Ports,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let client = cluster::connect::for_service(kubeconfig).await?;
    let address = |port: u16| format!("127.0.0.1:{port}");
    let note = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": FORWARDED_PORTS},
        "data": {"80": address(ports.http), "443": address(ports.https)},
    }));
    let notes = Api::<ConfigMap>::namespaced(client, "kube-system");
    let params = PatchParams::apply("launcher").force();
    notes.patch(FORWARDED_PORTS, &params, &note).await?;
    Ok(())
}
