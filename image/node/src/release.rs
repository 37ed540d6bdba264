//! What a boot slot holds, and the upgrade bundle that fills one. The builder writes both, and
//! nodes of any earlier release must be able to read them.

use std::fmt;

use pricelist::{Digest, Version};
use serde::{Deserialize, Serialize};

use crate::layout::{ROOT_ARGUMENT, ROOT_PARTITIONS};

/// The version of [`Release`] and [`Manifest`].
pub const FORMAT: u32 = 1;
/// The formats of a node's state that this program reads.
pub const STATE_FORMATS: [u32; 3] = [
    crate::state::FORMATS[0],
    crate::state::FORMATS[1],
    WITH_MEMBERS,
];
/// The state of a worker, or of a control plane that has any.
pub(crate) const WITH_MEMBERS: u32 = 3;

/// The boot loader's entries, on the boot partition.
pub const ENTRIES: &str = "loader/entries";
/// The [`Release`], in a slot's folder.
pub const DESCRIPTION: &str = "release.json";
/// The kernel, in a slot's folder and in a bundle.
pub const KERNEL: &str = "linux";
/// The initramfs, in a slot's folder and in a bundle.
pub const INITRAMFS: &str = "initramfs";
/// The root followed by its hash tree, in a bundle.
pub const ROOT: &str = "root";
/// The [`Manifest`], which is the first file of a bundle.
pub const MANIFEST: &str = "manifest.json";
/// The signature of [`signed_text`], which is the second.
pub const SIGNATURE: &str = "manifest.sig";

/// One of the two places for a system: a root partition, and a folder on the boot partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// The one that a bake fills.
    A,
    /// The one that the first upgrade fills.
    B,
}

impl Slot {
    /// Both.
    pub const ALL: [Self; 2] = [Self::A, Self::B];

    /// The GPT name of its root.
    pub fn partition(self) -> &'static str {
        ROOT_PARTITIONS[self as usize]
    }

    /// Its folder on the boot partition.
    pub fn folder(self) -> String {
        format!("assnetes/{self}")
    }

    pub(crate) fn other(self) -> Self {
        Self::ALL[1 - self as usize]
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["a", "b"][*self as usize])
    }
}

/// One baked system.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// [`FORMAT`].
    pub format: u32,
    /// The distro's name.
    pub distro: String,
    /// The version that it was baked with.
    pub version: Version,
    /// When its price list was signed, which orders releases of one version.
    pub time: jiff::Timestamp,
    /// The formats of the node's state that it reads.
    pub state_formats: Vec<u32>,
    /// The kernel's arguments, but for the one that names the slot.
    pub arguments: String,
    /// The bytes of the root with its hash tree.
    pub root_size: u64,
    /// How long it has to become healthy when it is booted on probation.
    pub probation_seconds: u32,
}

impl Release {
    /// The boot loader's entry for this release in `slot`.
    pub fn entry(&self, slot: Slot) -> String {
        let (folder, root) = (slot.folder(), slot.partition());
        format!(
            "title {} {} (slot {slot})\nlinux /{folder}/{KERNEL}\ninitrd /{folder}/{INITRAMFS}\n\
             options {ROOT_ARGUMENT}={root} {}\n",
            self.distro, self.version, self.arguments
        )
    }
}

/// The name of the entry that a bake writes.
pub const FIRST_ENTRY: &str = "assnetes-1-a.conf";

/// What a bundle's signature vouches for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The system in the bundle.
    #[serde(flatten)]
    pub release: Release,
    /// The fingerprint of the release's administrator's CA, or `nobody`, which must be the node's too. Nothing
    /// if the bundle is meant to change it.
    pub administrator: Option<String>,
    /// The address of the release's price list, or an empty string. A node that follows one takes
    /// no other. Nothing if the bundle is meant to change it.
    pub price_list: Option<String>,
    /// The SHA-256 of [`KERNEL`].
    pub kernel: Digest,
    /// The SHA-256 of [`INITRAMFS`].
    pub initramfs: Digest,
    /// The SHA-256 of [`ROOT`].
    pub root: Digest,
}

/// The same key signs price lists, so neither's signature may pass for the other's.
pub fn signed_text(manifest: &[u8]) -> Vec<u8> {
    [b"assnetes-upgrade\n", manifest].concat()
}

/// The root's hash tree, as the kernel's arguments give it. The tree follows the data in the same
/// partition, in dm-verity's format 1 with no salt and no superblock.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verity {
    /// How many blocks of data there are.
    pub blocks: u64,
    /// The BLAKE2b-256 of the tree's top block, in hex.
    pub hash: String,
}

impl Verity {
    /// The size of a block of data, and of one of hashes.
    pub const BLOCK: usize = 4096;
    pub(crate) const ARGUMENT: &str = "assnetes.verity";

    /// The kernel argument.
    pub fn argument(&self) -> String {
        format!("{}={}:{}", Self::ARGUMENT, self.blocks, self.hash)
    }

    pub(crate) fn parse(value: &str) -> Option<Self> {
        let (blocks, hash) = value.split_once(':')?;
        Some(Self {
            blocks: blocks.parse::<u32>().ok()?.into(),
            hash: hex::encode(hex::decode(hash).ok().filter(|hash| hash.len() == 32)?),
        })
    }
}
