//! Telling the cluster which of a launcher's ports lead to the node's 80 and 443, so that statuses
//! give addresses that open in the host's browser.

use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;

use crate::layout::{FORWARDED_PORTS, RUN};

fn file() -> PathBuf {
    Path::new(RUN).join(FORWARDED_PORTS)
}

/// Keeps what the init was told, for the service that prepares the cluster.
pub fn note(addresses: Option<String>) -> std::io::Result<()> {
    userfiles::write_private(file(), addresses.unwrap_or_default())
}

/// The last boot may have been under another launcher, or under none.
pub async fn publish(client: &kube::Client) -> kube::Result<()> {
    let noted = std::fs::read_to_string(file()).unwrap_or_default();
    let notes = Api::<ConfigMap>::namespaced(client.clone(), "kube-system");
    let Some((http, https)) = noted.split_once(',') else {
        return match notes.delete(FORWARDED_PORTS, &Default::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            outcome => outcome.map(drop),
        };
    };
    let note = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": FORWARDED_PORTS},
        "data": {"80": http, "443": https},
    }));
    let params = PatchParams::apply("launcher").force();
    loop {
        match notes.patch(FORWARDED_PORTS, &params, &note).await {
            // A new API server may be ready before it has made its namespaces.
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            outcome => return outcome.map(drop),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
