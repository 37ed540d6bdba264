//! The network between the pods of different nodes: one VXLAN link, on which a node's hardware and
//! inner addresses follow from its number, so nothing is learned or broadcast.

use protocol::members::Peer;
use rtnetlink::LinkVxlan;
use rtnetlink::packet_route::neighbour::NeighbourFlags;
use wording::{Context, Message, message};

use crate::children::run_tool;
use crate::layout::REGISTRY_PORT;
use crate::network::{self, Link, Network, Route};
use crate::state::State;

pub const LINK: &str = "overlay";
const PORT: u16 = 4789;
/// What VXLAN adds to a packet.
const HEADERS: u16 = 50;

fn hardware_address(node: u8) -> Vec<u8> {
    vec![2, 0, 0, 0, 0, node]
}

/// Makes the node reach these, and hear no others. It can be repeated.
pub async fn connect(network: &Network, state: &State, peers: &[Peer]) -> Result<(), Message> {
    let connect = async {
        run_tool(&["nft", &firewall(state, peers)], &[0])?;
        let link = link(network, state).await?;
        let (neighbours, networks) = (network.0.neighbours(), state.record.networks);
        for peer in peers.iter().filter(|peer| peer.number != state.number()) {
            let (hardware, inner) = (
                hardware_address(peer.number),
                networks.inner_address(peer.number),
            );
            let tunnel = neighbours
                .add_bridge(link.0, &hardware)
                .destination(peer.address.into());
            tunnel
                .flags(NeighbourFlags::Own)
                .replace()
                .execute()
                .await
                .map_err(Message::quote)?;
            let neighbour = neighbours
                .add(link.0, inner.into())
                .link_layer_address(&hardware);
            neighbour
                .replace()
                .execute()
                .await
                .map_err(Message::quote)?;
            network
                .set_route(
                    link,
                    Route {
                        to: networks.pods_of(peer.number),
                        via: Some(inner),
                    },
                    0,
                )
                .await?;
        }
        Ok::<_, Message>(())
    };
    connect.await.context(|| message!("overlay-failed"))
}

/// It has the inner address too, so that what the node itself sends there comes from that.
async fn link(network: &Network, state: &State) -> Result<Link, Message> {
    if !std::path::Path::new("/sys/class/net").join(LINK).exists() {
        let new = LinkVxlan::new(LINK, 1)
            .port(PORT)
            .learning(false)
            .address(hardware_address(state.number()));
        network
            .0
            .link()
            .add(new.build())
            .execute()
            .await
            .map_err(Message::quote)?;
    }
    let link = network.bring_up(LINK).await?;
    let mtu = |(card, ..): (String, _, _)| {
        std::fs::read_to_string(format!("/sys/class/net/{card}/mtu"))
            .ok()?
            .trim()
            .parse::<u16>()
            .ok()
    };
    let smallest = network::outside_addresses()
        .filter_map(mtu)
        .fold(1500, u16::min);
    network
        .set_mtu(link, smallest.saturating_sub(HEADERS))
        .await?;
    network
        .add_address(
            link,
            state.inner_address(),
            state.record.networks.inner_addresses().prefix_len(),
        )
        .await?;
    Ok(link)
}

/// A pod's packets leave under its node's address, so they are kept from the port too. The registry
/// is for nodes alone.
fn firewall(state: &State, peers: &[Peer]) -> String {
    // An empty set cannot be written, and nothing comes from this address.
    let peers = String::from_iter(peers.iter().map(|peer| format!("{}, ", peer.address)))
        + "255.255.255.255";
    let inner = state.record.networks.inner_addresses();
    format!(
        "add table ip overlay; delete table ip overlay; table ip overlay {{
  chain arriving {{
    type filter hook input priority filter
    udp dport {PORT} iifname \"veth*\" drop
    udp dport {PORT} ip saddr != {{ {peers} }} drop
    tcp dport {REGISTRY_PORT} iifname != \"lo\" ip saddr != {inner} drop
  }}
  chain through {{
    type filter hook forward priority filter
    udp dport {PORT} ip daddr {{ {peers} }} drop
  }}
}}
"
    )
}
