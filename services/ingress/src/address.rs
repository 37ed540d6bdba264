//! Where a browser finds the node's port 80.

use std::net::SocketAddr;

use k8s_openapi::api::core::v1::{ConfigMap, Node};
use k8s_openapi::api::networking::v1::{IngressLoadBalancerIngress, IngressPortStatus};

/// A ConfigMap in `kube-system`. Its key `80` is the address that is forwarded to that port.
pub const FORWARDED_PORTS: &str = "forwarded-ports";

/// The forwarded address if there is one, else the node's own.
pub fn outside(
    node: Option<&Node>,
    note: Option<&ConfigMap>,
) -> Option<IngressLoadBalancerIngress> {
    let forwarded = || note?.data.as_ref()?.get("80")?.trim().parse().ok();
    let own = |kind: &str| {
        let addresses = node?.status.as_ref()?.addresses.as_ref()?;
        let found = addresses.iter().find(|address| address.type_ == kind)?;
        Some(SocketAddr::new(found.address.parse().ok()?, 80))
    };
    let address = forwarded()
        .or_else(|| own("ExternalIP"))
        .or_else(|| own("InternalIP"))?;
    Some(IngressLoadBalancerIngress {
        hostname: None,
        ip: Some(address.ip().to_string()),
        ports: Some(vec![IngressPortStatus {
            error: None,
            port: address.port().into(),
            protocol: "TCP".to_owned(),
        }]),
    })
}
