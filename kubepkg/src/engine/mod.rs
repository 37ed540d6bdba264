//! The apply engine: it checks a record, applies it, watches what it applied, and removes it.
//!
//! Every operation here may be cut short after any write and run again from its beginning.

mod apply;
mod ceded;
pub mod compare;
mod drift;
mod health_checks;
mod holders;
mod hooks;
mod ledger;
mod live;
mod namespaces;
mod ownership;
mod pace;
mod passwords;
mod preflight;
mod prepare;
mod prune;
mod readiness;
mod retention;
mod rollout;
mod scale_down;
mod schema;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cluster::object::Key;
use cluster::{ApiError, Cluster};
use futures::StreamExt;

pub use apply::{Terms, adoption_hint, cause_of_refusal, contested_fields};
pub use drift::Inspection;
pub use health_checks::compile as compile_health_check;
pub use ledger::Ledger;
pub use live::Sight;
pub use ownership::{Owner, helms_fields, obstacle, owner};
pub use pace::{Journal, Pace};
pub use readiness::Examiner;
pub use retention::{Fate, Parting};
pub use schema::strands_objects;

use crate::CONCURRENCY;
use crate::api::{PackageSpec, reason};
use crate::record::Record;
use crate::store::Store;

/// Why an operation did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// It cannot be done as things stand, for this reason of the Ready condition.
    #[error("{1}")]
    Refused(&'static str, String),
    /// Something else is wanted by now.
    #[error("the package was changed meanwhile")]
    Interrupted,
    /// A request failed; the operation can be run again.
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// Stands for a reason in the fault of a hook, which is not tried again unasked.
pub const HOOK_FAILED: &str = "HookFailed";

impl Fault {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Refused(reason::INVALID_CONFIGURATION, message.into())
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::Refused(reason::UPGRADE_FAILED, message.into())
    }
}

/// What all packages of one cluster share.
pub struct Engine {
    pub cluster: Cluster,
    pub group: String,
    pub namespace_labels: BTreeMap<String, String>,
    pub ledger: Arc<Ledger>,
    pub sight: Sight,
}

impl Engine {
    pub fn new(store: &Store, namespace_labels: BTreeMap<String, String>) -> Self {
        let ledger = Arc::new(Ledger::default());
        Self {
            cluster: store.cluster.clone(),
            group: store.group.clone(),
            namespace_labels,
            sight: Sight::new(store.cluster.clone(), ledger.clone()),
            ledger,
        }
    }
}

/// That an object, when it had `fields` as ours, was what the body with `digest` asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Match {
    pub digest: u64,
    pub fields: u64,
}

/// What is known to match. It lives in memory; without it objects are merely applied again.
pub type Matches = HashMap<Key, Match>;

/// The engine at work for one package.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub engine: &'a Engine,
    pub package: &'a str,
    pub spec: &'a PackageSpec,
    /// The record of the last good revision.
    pub previous: Option<&'a Record>,
}

/// Runs the futures a few at a time, and gives their outputs in order.
pub fn together<F: Future, I: IntoIterator<Item = F>>(work: I) -> Together<F> {
    Together(work.into_iter().collect())
}

pub struct Together<F>(Vec<F>);

impl<F: Future> Together<F> {
    pub async fn all(self) -> Vec<F::Output> {
        async fn numbered<F: Future>((number, future): (usize, F)) -> (usize, F::Output) {
            (number, future.await)
        }
        let numbered = Vec::from_iter(self.0.into_iter().enumerate().map(numbered));
        let mut outputs: Vec<_> = futures::stream::iter(numbered)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        outputs.sort_by_key(|(number, _)| *number);
        outputs.into_iter().map(|(_, output)| output).collect()
    }
}
