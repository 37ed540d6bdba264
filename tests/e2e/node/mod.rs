//! Tests of the appliance, in the sandbox and in a VM.

mod administration;
mod appliance;
mod backup;
pub mod bitrix;
mod bootstrap;
pub mod branch;
mod closed;
pub mod delivery;
mod distro;
pub mod enterprise;
pub mod full_disk;
mod guide;
mod history;
mod https;
mod ingress;
pub mod lan;
mod logs;
mod operators;
pub mod ownerless;
mod packages;
mod running;
mod standin;
pub mod storage;
pub mod vm;
pub mod web;
mod week;
mod window;
pub mod workers;

pub use running::{Node, Runtime};
