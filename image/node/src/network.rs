//! Links, addresses and routes.

use std::net::Ipv4Addr;

use futures::TryStreamExt;
use ipnet::Ipv4Net;
use rtnetlink::packet_route::route::{RouteMessage, RouteScope};
use rtnetlink::{AddressMessageBuilder, LinkUnspec, LinkVeth, RouteMessageBuilder};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, message};

/// The link that has the node's inner address.
const INNER: &str = "inner";

/// The addresses of all links, each with its link's name.
pub fn addresses() -> Vec<(String, Ipv4Addr, u8)> {
    let links = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    Vec::from_iter(links.filter_map(|link| match link.addr {
        if_addrs::IfAddr::V4(own) => Some((link.name, own.ip, own.prefixlen)),
        if_addrs::IfAddr::V6(_) => None,
    }))
}

/// Those of them by which other machines find the node.
pub fn outside_addresses() -> impl Iterator<Item = (String, Ipv4Addr, u8)> {
    let is_inside = |link: &str| {
        ["lo", INNER, crate::overlay::LINK].contains(&link) || link.starts_with("veth")
    };
    addresses()
        .into_iter()
        .filter(move |(link, ..)| !is_inside(link))
}

/// For a process in the node's network, once the node has begun to boot.
pub fn inner_address() -> Option<Ipv4Addr> {
    let mut addresses = addresses().into_iter();
    addresses.find_map(|(link, ip, _)| (link == INNER).then_some(ip))
}

#[derive(Clone)]
pub struct Network(pub(crate) rtnetlink::Handle);

/// A link's index.
#[derive(Debug, Clone, Copy)]
pub struct Link(pub u32);

impl Network {
    pub fn connect() -> std::io::Result<Self> {
        let (connection, handle, _) = rtnetlink::new_connection()?;
        tokio::spawn(connection);
        Ok(Self(handle))
    }

    /// Gives the node its inner address, and a last-resort route that leads nowhere: without
    /// some default route a Service's address could not even be tried.
    pub async fn set_up_inside(&self, address: Ipv4Addr) -> Result<(), Message> {
        self.bring_up("lo").await?;
        let pair = LinkVeth::new(INNER, "nowhere").build();
        let added = self.0.link().add(pair).execute().await;
        added
            .map_err(Message::quote)
            .context(|| message!("network-no-veth"))?;
        self.bring_up("nowhere").await?;
        let inner = self.bring_up(INNER).await?;
        self.add_address(inner, address, 32).await?;
        self.set_route(inner, Route::default_via(None), 4000)
            .await?;
        // With no DNS server, it is the node's "port unreachable" that makes a lookup fail quickly.
        fs_err::write("/proc/sys/net/ipv4/icmp_ratemask", "0")?;
        Ok(fs_err::write("/proc/sys/net/ipv4/ip_forward", "1")?)
    }

    pub async fn bring_up(&self, name: &str) -> Result<Link, Message> {
        let mut found = self.0.link().get().match_name(name.to_owned()).execute();
        let index = found
            .try_next()
            .await
            .map_err(Message::quote)?
            .context(|| message!("network-no-link"))?
            .header
            .index;
        let up = LinkUnspec::new_with_index(index).up().build();
        let done = self.0.link().set(up).execute().await;
        done.map_err(Message::quote)
            .context(|| message!("network-link-down", name))?;
        Ok(Link(index))
    }

    pub async fn add_address(&self, link: Link, ip: Ipv4Addr, prefix: u8) -> Result<(), Message> {
        let request = self.0.address().add(link.0, ip.into(), prefix).replace();
        (request.execute().await)
            .map_err(Message::quote)
            .context(|| message!("network-address-not-added", ip))
    }

    pub async fn remove_address(
        &self,
        link: Link,
        ip: Ipv4Addr,
        prefix: u8,
    ) -> Result<(), Message> {
        let address = AddressMessageBuilder::<Ipv4Addr>::new().index(link.0);
        let request = self.0.address().del(address.address(ip, prefix).build());
        (request.execute().await)
            .map_err(Message::quote)
            .context(|| message!("network-address-not-removed", ip))
    }

    pub async fn set_mtu(&self, link: Link, mtu: u16) -> Result<(), Message> {
        let change = LinkUnspec::new_with_index(link.0).mtu(mtu.into()).build();
        (self.0.link().set(change).execute().await).map_err(Message::quote)
    }

    pub async fn set_route(&self, link: Link, route: Route, metric: u32) -> Result<(), Message> {
        let request = self.0.route().add(route.message(link, metric)).replace();
        (request.execute().await)
            .map_err(Message::quote)
            .context(|| message!("network-no-route", to = route.to.to_string()))
    }

    /// The kernel may have removed it with its address.
    pub async fn remove_route(&self, link: Link, route: Route, metric: u32) {
        let _ = self
            .0
            .route()
            .del(route.message(link, metric))
            .execute()
            .await;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub to: Ipv4Net,
    /// Nothing for a network that is on the link itself.
    pub via: Option<Ipv4Addr>,
}

impl Route {
    pub fn default_via(via: Option<Ipv4Addr>) -> Self {
        let to = Ipv4Net::default();
        Self { to, via }
    }

    pub fn is_default(&self) -> bool {
        self.to.prefix_len() == 0
    }

    fn message(self, link: Link, metric: u32) -> RouteMessage {
        let route = RouteMessageBuilder::<Ipv4Addr>::new()
            .destination_prefix(self.to.network(), self.to.prefix_len())
            .output_interface(link.0)
            .priority(metric);
        match self.via {
            Some(gateway) => route.gateway(gateway).onlink().build(),
            None => route.scope(RouteScope::Link).build(),
        }
    }
}
