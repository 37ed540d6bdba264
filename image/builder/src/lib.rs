//! Bakes appliance images, and runs them in QEMU or in a sandbox of Linux namespaces.
//!
//! Only `1sctl` calls this crate, so its errors are in Russian. Nothing here needs root, a loop
//! device or a container engine.

mod bake;
mod disk;
mod distro;
mod export;
mod formats;
mod kernel;
mod own_files;
mod price_list;
mod root;
mod run;
mod sbom;
mod seed_disk;
mod tree;
mod upgrade;
mod verity;

pub use bake::{Bake, BakedImage};
pub use distro::Distro;
pub use formats::DiskFormat;
pub use own_files::OwnFiles;
pub use price_list::{LeftOut, PriceList, Signer};
pub use run::{Helper, Launch, LocalNode, Running, Runtime, WHEN_EMULATED};
pub use seed_disk::SeedDisk;
pub use upgrade::{UpgradeTerms, write_upgrade};

use node::pki::Authority;

/// The file with the administrator's certificate authority. Whoever has it administers every
/// node whose image was baked with it.
pub fn administrator_key() -> std::path::PathBuf {
    userfiles::folders::config().join("administrator-ca.pem")
}

/// The public half of the user's own publisher's key, which signs their upgrades.
fn upgrade_key() -> anyhow::Result<String> {
    Ok(pricelist::publish::local_key()?.0.public().to_pem())
}

fn administrator() -> anyhow::Result<Authority> {
    Authority::open(&administrator_key(), "Assnetes administrator CA")
}
