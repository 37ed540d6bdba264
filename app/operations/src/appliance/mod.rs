//! Baking the appliance, running it, and what goes with an image: seed disks and upgrades.

mod bake;
mod export;
mod group;
mod run;
mod seed;
mod signer;
mod upgrade;

pub use bake::{Bake, Unavailable};
pub use export::Export;
pub use group::Group;
pub use run::Session;
pub use seed::Seed;
pub use signer::SignerFiles;
pub use upgrade::{Upgrade, WrittenUpgrade};
