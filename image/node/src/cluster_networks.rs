//! The addresses that the cluster uses inside itself. They are chosen when it is made.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use wording::{Context, Message, bail, ensure, message};

const PREFIX: u8 = 16;
/// The number of a lone node, and so of a control plane.
pub const CONTROL_PLANE: u8 = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterNetworks {
    pub pods: Ipv4Net,
    pub services: Ipv4Net,
}

impl Default for ClusterNetworks {
    fn default() -> Self {
        let network = |second| Ipv4Net::new_assert(Ipv4Addr::new(10, second, 0, 0), PREFIX);
        Self {
            pods: network(200),
            services: network(201),
        }
    }
}

fn within(network: Ipv4Net, [third, fourth]: [u8; 2]) -> Ipv4Addr {
    let [first, second, ..] = network.addr().octets();
    Ipv4Addr::new(first, second, third, fourth)
}

impl ClusterNetworks {
    /// The cluster's, or before it is made those that it will have.
    pub fn current() -> Self {
        let wanted = crate::settings::current().cluster_networks;
        crate::state::networks().or(wanted).unwrap_or_default()
    }

    /// How pods and other nodes reach the node with this number. It never changes, so the cluster
    /// outlives any DHCP lease.
    pub fn inner_address(self, node: u8) -> Ipv4Addr {
        within(self.pods, [255, node + 1])
    }

    pub fn inner_addresses(self) -> Ipv4Net {
        Ipv4Net::new_assert(within(self.pods, [255, 0]), 24)
    }

    pub fn pods_of(self, node: u8) -> Ipv4Net {
        Ipv4Net::new_assert(within(self.pods, [node, 0]), 24)
    }

    pub fn api_service(self) -> Ipv4Addr {
        within(self.services, [0, 1])
    }

    pub fn dns_service(self) -> Ipv4Addr {
        within(self.services, [0, 10])
    }

    pub fn check_outside(self, ip: Ipv4Addr) -> Result<(), Message> {
        let is_inside = self.pods.contains(&ip) || self.services.contains(&ip);
        ensure!(
            !is_inside,
            "settings-cluster-network",
            ip,
            networks = self.to_string()
        );
        Ok(())
    }
}

impl fmt::Display for ClusterNetworks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.pods, self.services)
    }
}

impl FromStr for ClusterNetworks {
    type Err = Message;

    fn from_str(text: &str) -> Result<Self, Message> {
        let network = |word: &str| {
            let network = word.parse::<Ipv4Net>().ok().filter(|it| {
                it.addr().is_private() && it.prefix_len() == PREFIX && *it == it.trunc()
            });
            network.context(|| message!("settings-not-cluster-network", text = format!("{word:?}")))
        };
        match crate::settings::values::list(text, network)?[..] {
            [pods, services] if pods != services => Ok(Self { pods, services }),
            _ => bail!("settings-two-networks"),
        }
    }
}
