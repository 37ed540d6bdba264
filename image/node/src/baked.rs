//! What a bake tells the node.

use std::collections::BTreeMap;

use pricelist::fetch::Location;
use pricelist::image::ImageRef;
use serde::{Deserialize, Serialize};
use wording::{Context, Message, message};

use crate::layout;

/// The image's description. It travels with the executable that reads it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baked {
    /// The distro's name, which a new node takes as its own.
    pub distro: String,
    /// The system's version. An upgrade must be newer.
    #[serde(default = "first_version")]
    pub version: pricelist::Version,
    /// The PEM key that signs upgrades.
    pub upgrade_key: Option<String>,
    /// The time at which the price list was verified. The node's clock is never earlier.
    pub time: jiff::Timestamp,
    /// The PEM certificate of the authority whose clients administer the cluster. Nothing in an
    /// image without an owner.
    pub administrator_ca: Option<String>,
    /// Kernel modules to load, each with its parameters.
    pub modules: Vec<Vec<String>>,
    /// Kernel settings, by their dotted names.
    pub sysctls: BTreeMap<String, String>,
    /// Those to ask when nothing on the node's network tells the time.
    #[serde(default)]
    pub time_servers: Vec<String>,
    /// The node's own container images, as `name:tag@digest`.
    pub images: Vec<ImageRef>,
    /// The one among them that holds a pod's namespaces.
    pub pause_image: ImageRef,
    /// The layers with which all our images begin.
    pub shared_layers: SharedLayers,
    /// Whether the node gives its launcher typed events. The first release has only its console.
    #[serde(default)]
    pub typed_events: bool,
    /// The compiled addons.
    pub addons: Vec<serde_json::Value>,
    /// What to buy; nothing for a node without a package manager.
    pub purchase: Option<Purchase>,
}

/// Digests of uncompressed layers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SharedLayers {
    /// The first layer, which has only `/tmp`.
    pub tmp: pricelist::Digest,
    /// The second, which has the files of [`layout::OWN_LAYER`].
    pub own: pricelist::Digest,
}

/// The order that the node places for itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Purchase {
    /// The address of the price list whose copy the image carries.
    pub url: String,
    /// The meta package.
    pub package: String,
    /// Requirements to go without.
    pub without: Vec<String>,
    /// The images of the pods that the order starts, which are worth unpacking ahead.
    pub images: Vec<ImageRef>,
}

fn first_version() -> pricelist::Version {
    "0.0.0".parse().expect("it is a version")
}

impl Purchase {
    /// Whether the price list's address is one that cannot be followed.
    pub fn is_offline_only(&self) -> bool {
        self.url
            .parse()
            .is_ok_and(|location| Location::is_offline_only(&location))
    }
}

impl Baked {
    /// What an upgrade bundle calls its administrator.
    pub fn administrator(&self) -> Result<String, Message> {
        let authority = self.administrator_ca.as_deref();
        authority.map_or(Ok("nobody".to_owned()), protocol::pki::fingerprint_of_pem)
    }

    pub(crate) fn system(&self) -> protocol::System {
        protocol::System {
            version: self.version.to_string(),
            time: self.time,
        }
    }

    pub(crate) fn read() -> Result<Self, Message> {
        let text = fs_err::read(layout::BAKED)?;
        serde_json::from_slice(&text)
            .map_err(Message::quote)
            .context(|| message!("baked-damaged", path = layout::BAKED))
    }
}
