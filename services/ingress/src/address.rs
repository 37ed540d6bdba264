//! The names and addresses by which a browser finds the node.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use if_addrs::{IfAddr, Interface};
use ipnet::Ipv4Net;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use k8s_openapi::api::networking::v1::{IngressLoadBalancerIngress, IngressPortStatus};

/// A ConfigMap in `kube-system`. Its keys `80` and `443` are the addresses that are forwarded to those ports.
pub const FORWARDED_PORTS: &str = "forwarded-ports";

pub struct Machine {
    /// The node's name, and its host name if that is another.
    pub names: Vec<String>,
    /// Those of its network cards, each with its prefix.
    pub addresses: Vec<Ipv4Net>,
    /// Whether it is reached only through a launcher's ports on loopback.
    pub is_forwarded: bool,
    /// What the status of an Ingress shows.
    pub shown: Option<IngressLoadBalancerIngress>,
}

impl Machine {
    /// The pod has the node's own network, and its host name in place of the kernel's domain.
    pub fn look(
        name: &str,
        node: Option<Arc<Node>>,
        note: Option<Arc<ConfigMap>>,
    ) -> std::io::Result<Self> {
        let system = rustix::system::uname();
        let mut names = vec![name.to_owned()];
        match &*system.domainname().to_string_lossy() {
            "" | "(none)" => {}
            whole => names.push(whole.to_lowercase()),
        }
        names.dedup();
        let cards = if_addrs::get_if_addrs()?.into_iter();
        Ok(Self {
            names,
            addresses: cards.filter_map(card_address).collect(),
            is_forwarded: forwarded(note.as_deref(), "80").is_some(),
            shown: outside(node.as_deref(), note.as_deref()),
        })
    }
}

fn card_address(link: Interface) -> Option<Ipv4Net> {
    let is_inside = link.is_loopback()
        || ["inner", "overlay"].contains(&&*link.name)
        || link.name.starts_with("veth");
    match link.addr {
        IfAddr::V4(address) if !is_inside => Ipv4Net::new(address.ip, address.prefixlen).ok(),
        _ => None,
    }
}

/// The launcher's address, which leads to no other machine's loopback than the browser's own.
pub fn loopback() -> Ipv4Net {
    Ipv4Addr::LOCALHOST.into()
}

fn forwarded(note: Option<&ConfigMap>, port: &str) -> Option<SocketAddr> {
    note?.data.as_ref()?.get(port)?.trim().parse().ok()
}

/// The forwarded address if there is one, else the node's own. The first port is that of HTTP.
pub fn outside(
    node: Option<&Node>,
    note: Option<&ConfigMap>,
) -> Option<IngressLoadBalancerIngress> {
    let own = |kind: &str| {
        let addresses = node?.status.as_ref()?.addresses.as_ref()?;
        let found = addresses.iter().find(|address| address.type_ == kind)?;
        found.address.parse::<IpAddr>().ok()
    };
    let (ip, ports) = match forwarded(note, "80") {
        Some(http) => {
            let https = forwarded(note, "443").map(|address| address.port());
            (http.ip(), [Some(http.port()), https])
        }
        None => (
            own("ExternalIP").or(own("InternalIP"))?,
            [80, 443].map(Some),
        ),
    };
    let port = |port: u16| IngressPortStatus {
        error: None,
        port: port.into(),
        protocol: "TCP".to_owned(),
    };
    Some(IngressLoadBalancerIngress {
        hostname: None,
        ip: Some(ip.to_string()),
        ports: Some(ports.into_iter().flatten().map(port).collect()),
    })
}
