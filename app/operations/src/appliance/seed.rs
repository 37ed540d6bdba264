//! Writing a CD with a node's settings.

use std::path::Path;

use builder::SeedDisk;
use wording::{Context, Message, message};

use crate::settings::{Change, read_authorities};

/// The settings as they were typed. What is absent or empty stays unsaid.
#[derive(Default)]
pub struct Seed {
    pub name: Option<String>,
    /// With its mask, and perhaps its card: `eth1:192.168.1.5/24`.
    pub address: Option<String>,
    pub gateway: Option<String>,
    /// Each is a network and its gateway: `10.5.0.0/16:192.168.1.254`.
    pub routes: Vec<String>,
    pub mtu: Option<String>,
    /// The pods' and the Services': `172.30.0.0/16,172.31.0.0/16`.
    pub cluster_networks: Option<String>,
    pub dns: Vec<String>,
    pub ntp: Vec<String>,
    /// Whether the machine's clock holds even when it is behind the last saved time.
    pub trust_clock: bool,
    pub site: Change,
    pub mirror: Option<String>,
    /// It makes a fresh node a worker.
    pub ticket: Option<protocol::members::Ticket>,
    /// Whether the user's public keys go with them, which hands the node to the user.
    pub with_keys: bool,
}

impl Seed {
    /// Tells whether the disk will replace the node's earlier settings, or only its keys.
    pub fn write(self, file: &Path) -> Result<bool, Message> {
        let list = |items: Vec<String>| (!items.is_empty()).then(|| items.join(","));
        let clock = self.trust_clock.then(|| "hardware".to_owned());
        let ca = read_authorities(&self.site.authority_files.unwrap_or_default())?;
        let (mut disk, mut replaces) = (
            SeedDisk::default(),
            !self.with_keys && self.ticket.is_none(),
        );
        for (name, value) in [
            ("hostname", self.name),
            ("cluster-networks", self.cluster_networks),
            ("ip", self.address),
            ("gateway", self.gateway),
            ("routes", list(self.routes)),
            ("mtu", self.mtu),
            ("dns", list(self.dns)),
            ("ntp", list(self.ntp)),
            ("clock", clock),
            ("time-zone", self.site.time_zone),
            ("ca", Some(ca).filter(|ca| !ca.is_empty())),
            ("proxy", self.site.proxy),
            ("no-proxy", self.site.no_proxy.and_then(list)),
            ("mirror", self.mirror),
        ] {
            if let Some(value) = value {
                replaces = true;
                disk.set(name, &value)
                    .context(|| message!("seed-refused", name))?;
            }
        }
        if let Some(ticket) = self.ticket {
            disk.set("ticket", &ticket.to_string())?;
        }
        if self.with_keys {
            disk.add_own_keys()?;
        }
        disk.write(file)?;
        Ok(replaces)
    }
}
