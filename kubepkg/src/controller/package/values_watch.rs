//! Following the Secrets and ConfigMaps that a Package takes values from.

use std::sync::Arc;

use cluster::{Change, Cluster, Live};
use futures::{StreamExt, stream};
use pricelist::Digest;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::Reconciler;
use crate::api::{Package, ValuesReference};
use crate::controller::context::Context;
use crate::render::values_from::content;

/// It ends when it is dropped.
#[derive(Default)]
pub struct ValuesWatch {
    references: Vec<ValuesReference>,
    user: Option<String>,
    task: JoinSet<()>,
}

impl Reconciler {
    /// Returns once the graph has the digest of the values that the Package now refers to.
    pub async fn watch_values(&mut self, package: &Package) {
        let changeable = |one: &&ValuesReference| {
            !(one.namespace.is_empty() && one.name.starts_with(ValuesReference::ADOPTED))
        };
        let references =
            Vec::from_iter(package.spec.values_references().filter(changeable).cloned());
        let (user, watch) = (package.spec.user(), self.values_watch.as_ref());
        if watch.is_some_and(|watch| watch.references == references && watch.user == user) {
            return;
        }
        if let Some(mut old) = self.values_watch.take() {
            old.task.shutdown().await;
        }
        let mut watch = ValuesWatch::default();
        if !references.is_empty() {
            let (known, is_known) = oneshot::channel();
            let (context, name) = (self.context.clone(), self.name.clone());
            let cluster = package.spec.reader(&context.store.cluster);
            watch
                .task
                .spawn(follow(context, cluster, name, references.clone(), known));
            let _ = is_known.await;
        } else {
            (self.context.graph()).update(&self.name, |member| member.values_digest.clear());
        }
        (watch.references, watch.user) = (references, user);
        self.values_watch = Some(Box::new(watch));
    }
}

/// The digest reaches those who may not read a Secret, so the UID keeps them from testing guesses.
fn digest(reference: &ValuesReference, object: &Live) -> String {
    let salt = object.metadata.uid.as_deref().unwrap_or_default();
    let salted = content(reference, object).map(|content| [salt.as_bytes(), &content].concat());
    salted
        .map(|bytes| Digest::of(bytes).hex())
        .unwrap_or_default()
}

/// Drops `known` once it has heard of every object.
async fn follow(
    context: Arc<Context>,
    cluster: Cluster,
    name: String,
    references: Vec<ValuesReference>,
    known: oneshot::Sender<()>,
) {
    let watches = Vec::from_iter(references.iter().enumerate().map(|(at, reference)| {
        let object = reference.object();
        let changes = cluster.watch_one(&reference.resource(), &object.namespace, &object.name);
        changes.map(move |change| (at, change))
    }));
    let (mut changes, mut known) = (stream::select_all(watches), Some(known));
    let mut digests = vec![None; references.len()];
    let mut is_listed = vec![false; references.len()];
    while let Some((at, change)) = changes.next().await {
        match change {
            Change::Listing => is_listed[at] = false,
            Change::Present(object) => {
                (digests[at], is_listed[at]) = (Some(digest(&references[at], &object)), true);
            }
            Change::Listed if is_listed[at] => {}
            // The rendering says that it cannot be read.
            Change::Broken(error) if !error.is(403) || digests[at].is_some() => {}
            Change::Listed | Change::Gone(_) | Change::Broken(_) => {
                digests[at] = Some(String::new())
            }
        }
        if digests.iter().all(Option::is_some) {
            let all = Digest::of_json(&digests).hex();
            context.change(&name, |member| member.values_digest = all);
            drop(known.take());
        }
    }
}
