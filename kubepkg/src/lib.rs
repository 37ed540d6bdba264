//! The kubepkg API, apply engine, controller and purchase operations.
//!
//! [`controller::run`] makes the cluster match its Packages. [`Manager`] is what the commands
//! call: it writes Packages and Repositories and reads statuses, and returns typed results.

pub mod api;
mod chunks;
pub mod controller;
mod engine;
mod error;
mod field;
mod helm_record;
mod inventory;
mod ops;
mod record;
mod render;
mod store;
mod suppliers;
mod supply;
mod world;

pub use api::{DEFAULT_GROUP, SYSTEM_NAMESPACE, crds};
pub use engine::compare::FieldChange;
pub use error::Error;
pub use ops::{
    Adopted, ClusterInfo, Controller, Effect, HistoryRow, Indexes, InstallPlan, InstallRequest,
    Installation, Logins, Loss, Manager, ObjectChange, Remediation, RemovalOptions, RemovalPlan,
    RepositoryRow, Row, SearchResult, Settings, Unpublished, WaitTarget, Weakening, apply,
};
pub use supply::Access;

/// Our field manager. It does not depend on the executable's name.
const MANAGER: &str = "kubepkg";
/// How many requests one package has in flight.
const CONCURRENCY: usize = 16;

/// A digest that is only ever compared with others of ours.
fn fingerprint(content: &[u8]) -> u64 {
    use sha2::Digest;
    let digest = sha2::Sha256::digest(content);
    digest
        .iter()
        .take(8)
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Runs work that would hold up other tasks on a thread of its own.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_shutting_down)) => std::future::pending().await,
    }
}

/// ConfigMaps, Secrets, Namespaces and CRDs.
#[cfg(test)]
fn small_discovery() -> cluster::Discovery {
    use cluster::Resource;
    let maps = Resource::new("v1", "ConfigMap", "configmaps", true);
    cluster::Discovery::from_iter([
        maps,
        Resource::secrets(),
        Resource::namespaces(),
        Resource::crds(),
    ])
}
