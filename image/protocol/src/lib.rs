//! What a node and its administrator agree on: the node's API with its client, the node's events,
//! its backups, and the keys behind them. It builds on any system.

pub mod api;
pub mod backup;
mod client;
mod events;
mod local;
pub mod members;
mod pinned;
pub mod pki;
mod status;
pub mod storage;

pub use client::{Caller, Client, ClientError};
pub use events::Event;
pub use local::LocalNode;
pub use pinned::Pinned;
pub use status::{LastBackup, Notes, ServiceStatus, Space, Status, System};

wording::catalogue!();

/// The first argument of every command that is not meant for people.
pub const INTERNAL: &str = "internal";
