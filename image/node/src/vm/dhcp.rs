//! Addresses by DHCP, on every network card. The cluster does not wait for them.

use std::net::Ipv4Addr;
use std::time::Duration;

use mozim::{DhcpV4Client, DhcpV4Config, DhcpV4Lease, DhcpV4State};

use super::Machine;
use crate::configs;
use crate::console::Event;
use crate::network::{Link, Network};

/// Never ends.
pub async fn keep_leases(machine: &Machine, network: &Network, host_name: &str) {
    let links = std::fs::read_dir("/sys/class/net")
        .into_iter()
        .flatten()
        .flatten();
    let cards = links.filter(|link| link.path().join("device").exists());
    let cards = Vec::from_iter(cards.filter_map(|card| card.file_name().into_string().ok()));
    if cards.is_empty() {
        (machine.console).warn("there is no network card; add a virtio, e1000 or vmxnet3 one");
    }
    let keep = async |name: &String| {
        let mut card = Card {
            machine,
            network,
            name,
            address: None,
        };
        let mut last_complaint = String::new();
        loop {
            let Err(error) = card.follow_leases(host_name).await;
            let complaint = format!("DHCP on {name}: {error:#}; trying again");
            if complaint != last_complaint {
                machine.console.warn(&complaint);
            }
            last_complaint = complaint;
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    };
    futures::future::join_all(cards.iter().map(keep)).await;
    std::future::pending().await
}

struct Card<'a> {
    machine: &'a Machine,
    network: &'a Network,
    name: &'a str,
    address: Option<(Ipv4Addr, u8)>,
}

impl Card<'_> {
    async fn follow_leases(&mut self, host_name: &str) -> anyhow::Result<std::convert::Infallible> {
        let link = self.network.bring_up(self.name).await?;
        let mac = fs_err::read_to_string(format!("/sys/class/net/{}/address", self.name))?;
        let mut config = DhcpV4Config::new(self.name);
        config.set_iface_index(link.0).set_iface_mac(mac.trim())?;
        config.set_host_name(host_name).use_mac_as_client_id();
        config.set_timeout_sec(60);
        let mut client = DhcpV4Client::init(config, None).await?;
        loop {
            if let DhcpV4State::Done(lease) = client.run().await? {
                self.take(link, &lease).await?;
            }
        }
    }

    async fn take(&mut self, link: Link, lease: &DhcpV4Lease) -> anyhow::Result<()> {
        let (ip, prefix) = (lease.yiaddr, lease.prefix_length());
        let changed = self.address != Some((ip, prefix));
        if changed && let Some((old, old_prefix)) = self.address.take() {
            self.network.remove_address(link, old, old_prefix).await?;
        }
        self.network.add_address(link, ip, prefix).await?;
        self.address = Some((ip, prefix));
        // Even without a gateway the route tells the kubelet which address is the node's.
        let gateway = lease.gateways.iter().flatten().next().copied();
        let metric = if gateway.is_some() { 100 } else { 2000 } + link.0;
        self.network
            .set_default_route(link, gateway, metric)
            .await?;
        if let Some(servers) = &lease.dns_srvs {
            configs::write_resolvers(servers)?;
        }
        if changed {
            (self.machine.console).say(Event::Address(format!("{ip}/{prefix} on {}", self.name)));
        }
        Ok(())
    }
}
