//! Tests of the appliance, in the sandbox and in a VM.

mod administration;
mod appliance;
mod backup;
mod bitrix;
mod bootstrap;
mod delivery;
mod distro;
mod ingress;
mod logs;
mod operators;
mod packages;
mod running;
mod standin;
mod web;

pub use running::{Node, Runtime};
