//! The reconciler inside a command, for a cluster that has no controller.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Apply, Resource, View};
use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::context::{Context, Scope};
use super::{Options, lead, lease};
use crate::SYSTEM_NAMESPACE;
use crate::store::Store;

/// How the identity of a command begins in the lease. No host has such a name.
pub const COMMAND: &str = "(command)";
const MARK: &str = "unelected-controller";

/// The path of the ConfigMap by which a controller that takes no lease is known to be there.
pub fn unelected_mark() -> String {
    Resource::config_maps().path(SYSTEM_NAMESPACE, MARK)
}

pub async fn mark_unelected(store: &Store) {
    let (cluster, path) = (&store.cluster, unelected_mark());
    if let Ok(None) = cluster.get(&path, View::Metadata).await {
        let mark = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": MARK}})
            .to_string();
        let how = Apply {
            dry_run: false,
            ..Apply::dry_run(View::Metadata)
        };
        if let Err(error) = cluster.apply(&path, &mark, how).await {
            tracing::warn!("commands cannot tell that this controller runs: {error}");
        }
    }
}

/// It works on the named packages alone, under the controller's lease, until it is dropped.
pub struct StandIn {
    scope: Scope,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl StandIn {
    pub(crate) fn start<'a>(mut store: Store, names: impl Iterator<Item = &'a str>) -> Self {
        store.may_lack_kinds = false;
        let scope = Scope::new(BTreeMap::from_iter(
            names.map(|name| (name.to_owned(), false)),
        ));
        let ((stop, stopped), shared) = (oneshot::channel(), scope.clone());
        let task = tokio::spawn(async move {
            let term = || {
                let mut context = Context::new(store.clone(), Options::default());
                context.scope = Some(shared.clone());
                Arc::new(context)
            };
            let lease = lease(&store, COMMAND);
            lead(Some(&lease), term, async { drop(stopped.await) }).await;
        });
        Self { scope, stop, task }
    }

    /// Returns when it has looked at each of these packages, and has nothing more to do for them.
    pub async fn until_idle(&self, names: &[&str]) {
        let at_rest =
            |all: &BTreeMap<_, _>| names.iter().all(|name| all.get(*name) != Some(&false));
        drop(self.scope.subscribe().wait_for(at_rest).await);
    }

    /// Gives up the lease.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}
