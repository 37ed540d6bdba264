//! The node tells the cluster of its own troubles, and shows the alerts that the cluster holds.

use std::collections::BTreeMap;
use std::time::Duration;

use cluster::alerts::{Alert, NODE_TROUBLES};
use cluster::{Cluster, Resource, View, absent_is_none};
use protocol::Status;
use serde_json::json;
use wording::{Message, Worded, message};

use crate::control::{self, Command};

const LOOK_EVERY: Duration = Duration::from_secs(15);

pub type Troubles = BTreeMap<String, Message>;

/// Never ends. While the API server is down, the last alerts stay on the screen.
pub async fn exchange(client: kube::Client) {
    let cluster = Cluster::new(client, "node");
    let system = rustix::system::uname();
    let node = system.nodename().to_string_lossy();
    let mut published = None;
    loop {
        if let Ok(status) = control::ask::<Status>(Command::Status) {
            let troubles = troubles(&status);
            if published.as_ref() != Some(&troubles) && publish(&cluster, &node, &troubles).await {
                published = Some(troubles);
            }
            if let Ok(alerts) = absent_is_none(Alert::list(&cluster).await) {
                let alerts = shown(alerts.unwrap_or_default(), &node);
                if alerts != status.notes.alerts {
                    let _ = control::ask::<()>(Command::Alerts(alerts));
                }
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

pub fn troubles(status: &Status) -> Troubles {
    let down = status.services.iter().filter(|(_, it)| !it.running);
    let down = down.map(|(name, _)| (format!("service {name}"), message!("service-down", name)));
    down.chain(status.notes.troubles.clone()).collect()
}

/// Tells whether the cluster has taken them. It has no Node until the kubelet has registered.
pub async fn publish(cluster: &Cluster, node: &str, troubles: &Troubles) -> bool {
    let path = Resource::new("v1", "Node", "nodes", false).path("", node);
    let value = (!troubles.is_empty()).then(|| json!(troubles).to_string());
    let patch = json!({"metadata": {"annotations": {NODE_TROUBLES: value}}});
    cluster.patch(&path, &patch, View::Metadata).await.is_ok()
}

/// The status has this node's own troubles already, and fresher.
fn shown(alerts: Vec<Alert>, node: &str) -> BTreeMap<String, Message> {
    let others = alerts.into_iter().filter(|alert| alert.node != node);
    others
        .map(|alert| (alert.name.clone(), alert.message()))
        .collect()
}
