//! Tests of the appliance, in the sandbox and in a VM.

mod appliance;
mod bootstrap;
mod delivery;
mod logs;
mod operators;
mod running;
mod standin;

pub use running::{Node, Runtime};
