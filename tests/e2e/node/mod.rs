//! Tests of the appliance, in the sandbox and in a VM.

mod appliance;
mod delivery;
mod logs;
mod running;

pub use running::{Node, Runtime};
