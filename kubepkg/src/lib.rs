//! The kubepkg API, apply engine, controller and purchase operations.
//!
//! [`controller::run`] makes the cluster match its Packages. [`Manager`] is what the commands
//! call: it writes Packages and Repositories and reads statuses, and returns typed results.

pub mod api;
mod cluster;
pub mod controller;
mod engine;
mod error;
mod field;
mod helm_record;
mod http_server;
mod inventory;
mod object;
mod ops;
mod record;
mod render;
mod suppliers;
mod supply;
mod world;

pub use api::{DEFAULT_GROUP, SYSTEM_NAMESPACE, crds};
pub use cluster::{ApiError, Silence, server_warnings};
pub use engine::compare::FieldChange;
pub use error::Error;
pub use ops::{
    Adopted, ClusterInfo, Controller, Effect, HistoryRow, Indexes, InstallPlan, InstallRequest,
    Installation, Logins, Loss, Manager, ObjectChange, Remediation, RemovalOptions, RemovalPlan,
    RepositoryRow, Row, SearchResult, Settings, Unpublished, WaitTarget, Weakening, apply,
};
pub use supply::Access;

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
