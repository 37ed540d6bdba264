//! The apply engine: it checks a record, applies it, watches what it applied, and removes it.
//!
//! Every operation here may be cut short after any write and run again from its beginning.

mod apply;
mod cache;
pub mod compare;
mod data_objects;
mod drift;
mod health_checks;
mod hooks;
mod ignored_fields;
mod journal;
mod kept_dependencies;
mod namespaces;
mod owner_index;
mod ownership;
mod preflight;
mod prepare;
mod prune;
mod readiness;
mod retention;
mod rollout;
mod scale_down;
mod schema;
mod waiter;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cluster::Cluster;
use cluster::object::Key;
use futures::StreamExt;

use crate::CONCURRENCY;
use crate::api::PackageSpec;
use crate::record::Record;
use crate::store::Store;

pub use apply::{FieldPolicy, adoption_hint, cause_of_refusal, contested_fields};
pub use drift::DriftState;

pub use cache::ObjectCache;
pub use journal::Journal;
pub use owner_index::OwnerIndex;
pub use ownership::{Owner, helms_fields, obstacle, owner};
pub use readiness::{HealthChecker, examine};
pub use retention::{Cleanup, Disposition};
pub use schema::strands_objects;
pub use waiter::Waiter;

/// What all packages of one cluster share.
#[derive(Clone)]
pub struct Engine {
    pub cluster: Cluster,
    pub group: String,
    pub namespace_labels: BTreeMap<String, String>,
    pub owner_index: Arc<OwnerIndex>,
    pub cache: Arc<ObjectCache>,
}

impl Engine {
    pub fn new(store: &Store, namespace_labels: BTreeMap<String, String>) -> Self {
        let owner_index = Arc::new(OwnerIndex::default());
        Self {
            cluster: store.cluster.clone(),
            group: store.group.clone(),
            namespace_labels,
            cache: Arc::new(ObjectCache::new(store.cluster.clone(), owner_index.clone())),
            owner_index,
        }
    }

    /// The engine that writes with the rights of the package's service account, if it has one. It
    /// still reads with its own: to tell whose an object is, or what holds data, takes more.
    pub fn writing_for(&self, spec: &PackageSpec) -> Self {
        Self {
            cluster: spec.confined(&self.cluster, |method| method != http::Method::GET),
            ..self.clone()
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
pub struct ResourceManager<'a> {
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
