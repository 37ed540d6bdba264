//! The node's own API: HTTP/1.1 over TLS on [`NODE_PORT`](crate::layout::NODE_PORT), whether or
//! not Kubernetes is up. Its paths begin with the protocol's version, and are listed in
//! `docs/reference/node.md`.

mod backups;
mod client;
mod logs;
mod pinned;
mod routes;
pub(crate) mod server;
mod streams;
mod work;

pub use client::{Client, ClientError};
pub use pinned::Pinned;

/// The name in the API's certificate. A node is known by its authority, since its address changes.
pub(crate) const SERVER_NAME: &str = "node";
/// The group that a caller's certificate must name.
pub const ADMINISTRATORS: &str = "system:masters";
/// The trailer with the cause of a reply that breaks off.
const FAILURE_TRAILER: &str = "failure";

/// The header of a restore that has the backup's key.
const KEY_HEADER: &str = "backup-key";

/// The body of a reply that is not a success.
#[derive(serde::Serialize, serde::Deserialize)]
struct Refusal {
    error: String,
}
