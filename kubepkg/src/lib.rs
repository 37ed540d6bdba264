//! The kubepkg API, apply engine and controller, and the operations behind the commands.
//!
//! [`controller::run`] makes the cluster match its Packages. [`Manager`] is what the commands
//! call: it writes Packages and Repositories and reads statuses, and returns typed results.

mod access;
pub mod api;
mod blobs;
mod change_set;
pub mod controller;
mod engine;
mod failure;
mod field;
mod fleet;
pub mod gitops;
mod graph;
mod helm_record;
mod image_policy;
mod inventory;
mod manifests;
mod marks;
mod ops;
mod origin;
mod phrases;
mod record;
mod render;
mod store;
mod watch;

pub use access::Access;
pub use api::{DEFAULT_GROUP, SYSTEM_NAMESPACE, crds};
pub use change_set::{ChangeSet, Effect, FieldChange, ObjectChange};
pub use ops::{
    Adopted, ClusterInfo, ComponentHealth, Controller, Declared, Error, HistoryRow, Indexes,
    InstallPlan, InstallRequest, Installation, Logins, Loss, Manager, MemberRow, NewMember,
    ObjectHealth, ObjectState, PackageHealth, Placement, Remediation, RemovalOptions, RemovalPlan,
    RepositoryRow, Row, SearchResult, SetMemberRow, SetRow, Settings, UnpinnedImage, Unpublished,
    WaitTarget, Weakening, apply, install_chart,
};

wording::catalogue!();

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
