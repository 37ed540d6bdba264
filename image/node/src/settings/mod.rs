//! What the owner tells a node: on a cloud-init NoCloud disk, or in the kernel's arguments.
//!
//! Nothing here fails as a whole. A wrong setting becomes a complaint, and the others hold.

mod cloud_init;
mod network_config;
#[cfg(test)]
mod tests;
pub(crate) mod values;

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use cluster::settings::check;
use serde::{Deserialize, Serialize};
use wording::{Context, Message, bail, message};

use crate::cluster_networks::ClusterNetworks;
use crate::layout::RUN;
use crate::network::Route;

pub(crate) use cloud_init::FILES;

pub(crate) const MTUS: std::ops::RangeInclusive<u16> = 576..=9000;

/// Every setting's name, in the order in which they are applied.
const NAMES: [&str; 17] = [
    "hostname",
    "cluster-networks",
    "ip",
    "gateway",
    "routes",
    "mtu",
    "dns",
    "ntp",
    "clock",
    "time-zone",
    "ca",
    "proxy",
    "no-proxy",
    "mirror",
    "administrator-ca",
    "upgrade-key",
    "ticket",
];

/// Settings whose every value has been checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub(crate) host_name: Option<String>,
    /// They hold only for a cluster that is yet to be made.
    pub(crate) cluster_networks: Option<ClusterNetworks>,
    /// A card that is not among them asks for DHCP.
    pub(crate) cards: Option<Vec<Card>>,
    /// Each goes to the card in whose network its gateway is.
    pub(crate) routes: Option<Vec<Route>>,
    /// For every card.
    pub(crate) mtu: Option<u16>,
    pub(crate) dns: Option<Vec<Ipv4Addr>>,
    pub(crate) ntp: Option<Vec<String>>,
    pub(crate) clock: Option<Clock>,
    time_zone: Option<String>,
    /// As PEM. They are trusted beside the public authorities.
    ca: Option<String>,
    proxy: Option<String>,
    no_proxy: Option<Vec<String>>,
    mirror: Option<String>,
    /// As PEM. It replaces the baked one.
    pub(crate) administrator_ca: Option<String>,
    /// As PEM. It is trusted beside the baked one.
    pub(crate) upgrade_key: Option<String>,
    /// It makes a fresh node a worker.
    #[serde(skip)]
    pub(crate) ticket: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Card {
    /// Its name or its MAC address; nothing for the first card.
    pub which: Option<String>,
    /// Each with its prefix's length. With none the card asks for DHCP.
    pub addresses: Vec<(Ipv4Addr, u8)>,
    pub gateway: Option<Ipv4Addr>,
}

/// What to believe when the hardware clock is behind the last saved time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Clock {
    Saved,
    Hardware,
}

/// Settings as they are being read, with what was wrong.
#[derive(Debug, Default)]
pub struct Reading {
    pub settings: Settings,
    pub complaints: Vec<Message>,
    /// Whether a file had the map `assnetes`, the only place where every setting can be named.
    pub has_own_map: bool,
}

impl Reading {
    /// Those of the kernel's arguments that start with `assnetes.`.
    pub fn from_arguments(arguments: &str) -> Self {
        let ours = arguments.split_whitespace().filter_map(|word| {
            let word = word.strip_prefix("assnetes.")?;
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let value = value.trim_matches('"').to_owned();
            (!matches!(name, "root" | "verity")).then_some((name, value))
        });
        let mut reading = Self::default();
        reading.set_all(|name| message!("settings-kernel-argument", name), ours);
        reading
    }

    /// Drops the settings that lead into the cluster's own networks.
    pub(crate) fn keep_outside(&mut self, networks: ClusterNetworks) {
        self.complaints.extend(self.settings.drop_inside(networks));
    }

    fn set_all<'a>(
        &mut self,
        place: impl Fn(&str) -> Message,
        pairs: impl Iterator<Item = (&'a str, String)>,
    ) {
        let mut pairs = Vec::from_iter(pairs.map(|(name, value)| (name.replace('_', "-"), value)));
        pairs.sort_by_key(|(name, _)| NAMES.iter().position(|known| known == name));
        for (name, value) in pairs {
            let outcome = self.settings.set(&name, &value);
            self.note(place(&name), outcome);
        }
    }

    fn note<T>(&mut self, place: Message, outcome: Result<T, Message>) -> Option<T> {
        let complain = |error: Message| self.complaints.push(place.because(error));
        outcome.map_err(complain).ok()
    }
}

impl Settings {
    /// Takes a setting as a kernel argument spells it. `gateway` comes after its `ip`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Message> {
        let value = value.trim();
        match name {
            "hostname" => self.host_name = Some(values::host_name(value)?),
            "cluster-networks" => self.cluster_networks = Some(value.parse()?),
            "ip" => self.cards = Some(vec![values::card(value)?]),
            "gateway" => {
                let card = self.cards.iter_mut().flatten().next();
                let card = card.filter(|card| !card.addresses.is_empty());
                let card = card.context(|| message!("settings-gateway-alone"))?;
                card.gateway = Some(values::host(value)?);
            }
            "routes" => self.routes = Some(values::list(value, values::route)?),
            "mtu" => self.mtu = Some(values::mtu(value)?),
            "dns" => self.dns = Some(values::list(value, values::host)?),
            "ntp" => self.ntp = Some(values::list(value, values::host_name)?),
            "clock" => {
                self.clock = Some(match value {
                    "saved" => Clock::Saved,
                    "hardware" => Clock::Hardware,
                    _ => bail!("settings-clock", value = format!("{value:?}")),
                });
            }
            "time-zone" => self.time_zone = Some(check::time_zone(value)?),
            "ca" => self.ca = Some(check::authorities(value.as_bytes())?),
            "proxy" => self.proxy = Some(check::proxy(value)?),
            "no-proxy" => self.no_proxy = Some(values::list(value, check::exception)?),
            "mirror" => self.mirror = Some(values::mirror(value)?),
            "administrator-ca" => self.administrator_ca = Some(values::authority(value)?),
            "upgrade-key" => self.upgrade_key = Some(values::public_key(value)?),
            "ticket" => self.ticket = Some(value.parse::<protocol::members::Ticket>()?.to_string()),
            _ => match userfiles::nearest(name, NAMES) {
                Some(near) => bail!("settings-unknown-near", near),
                None => bail!("settings-unknown", known = NAMES[..]),
            },
        }
        Ok(())
    }

    /// Refuses an address in the networks that a cluster would be made with.
    pub fn check_addresses(&mut self) -> Result<(), Message> {
        let mut complaints = self.drop_inside(self.cluster_networks.unwrap_or_default());
        complaints.pop().map_or(Ok(()), Err)
    }

    fn drop_inside(&mut self, networks: ClusterNetworks) -> Vec<Message> {
        let mut complaints = Vec::new();
        let mut is_inside = |ip: Ipv4Addr| {
            let outcome = networks.check_outside(ip);
            outcome.map_err(|cause| complaints.push(cause)).is_err()
        };
        for card in self.cards.iter_mut().flatten() {
            card.gateway.take_if(|ip| is_inside(*ip));
        }
        let is_wrong = |card: &Card| card.addresses.iter().any(|(ip, _)| is_inside(*ip));
        drop_wrong(&mut self.cards, is_wrong);
        drop_wrong(&mut self.routes, |it| it.via.is_some_and(&mut is_inside));
        drop_wrong(&mut self.dns, |ip| is_inside(*ip));
        complaints
    }

    /// These, and from `lower` what these leave unsaid.
    pub(crate) fn over(self, lower: Self) -> Self {
        Self {
            host_name: self.host_name.or(lower.host_name),
            cluster_networks: self.cluster_networks.or(lower.cluster_networks),
            cards: self.cards.or(lower.cards),
            routes: self.routes.or(lower.routes),
            mtu: self.mtu.or(lower.mtu),
            dns: self.dns.or(lower.dns),
            ntp: self.ntp.or(lower.ntp),
            clock: self.clock.or(lower.clock),
            time_zone: self.time_zone.or(lower.time_zone),
            ca: self.ca.or(lower.ca),
            proxy: self.proxy.or(lower.proxy),
            no_proxy: self.no_proxy.or(lower.no_proxy),
            mirror: self.mirror.or(lower.mirror),
            administrator_ca: self.administrator_ca.or(lower.administrator_ca),
            upgrade_key: self.upgrade_key.or(lower.upgrade_key),
            ticket: self.ticket.or(lower.ticket),
        }
    }

    /// Only who may administer and upgrade the node, and whose worker it is.
    pub(crate) fn keys(self) -> Self {
        Self {
            administrator_ca: self.administrator_ca,
            upgrade_key: self.upgrade_key,
            ticket: self.ticket,
            ..Self::default()
        }
    }

    /// The name that a new node takes in the cluster.
    pub(crate) fn node_name(&self) -> Option<&str> {
        self.host_name.as_ref()?.split('.').next()
    }

    /// What these say of the site.
    pub fn site(&self) -> cluster::settings::Settings {
        cluster::settings::Settings {
            time_zone: self.time_zone.clone(),
            ca: self.ca.clone().unwrap_or_default(),
            proxy: self.proxy.clone(),
            no_proxy: self.no_proxy.clone().unwrap_or_default(),
            image_policy: None,
        }
    }

    /// The mirror's part of containerd's `hosts.toml`.
    pub(crate) fn mirror_host(&self) -> Option<String> {
        let host = |url: &String| {
            format!(
                "[host.{}]\ncapabilities = [\"pull\", \"resolve\"]\noverride_path = {}\n",
                serde_json::json!(url),
                url.contains("/v2/")
            )
        };
        self.mirror.as_ref().map(host)
    }

    pub(crate) fn has_plain_mirror(&self) -> bool {
        (self.mirror.as_ref()).is_some_and(|url| url.starts_with("http://"))
    }

    /// Makes these the [`current`] ones, for the rest of the boot.
    pub(crate) fn put_in_force(&self) -> std::io::Result<()> {
        userfiles::write_private(in_force(), serde_json::to_vec(self)?)
    }
}

/// A list that had only wrong items is left unsaid.
fn drop_wrong<T>(list: &mut Option<Vec<T>>, mut is_wrong: impl FnMut(&T) -> bool) {
    list.take_if(|items| items.extract_if(.., |it| is_wrong(it)).count() > 0 && items.is_empty());
}

fn in_force() -> String {
    format!("{RUN}/settings.json")
}

/// This boot's settings, in any of the node's processes. A sandbox has none.
pub(crate) fn current() -> &'static Settings {
    static CURRENT: LazyLock<Settings> = LazyLock::new(|| {
        let text = std::fs::read(in_force()).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    });
    &CURRENT
}
