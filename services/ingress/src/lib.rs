//! The ingress of a single node: nginx on the node's port 80, told what the Ingresses ask for.

mod address;
mod nginx;
mod routes;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Service};
use k8s_openapi::api::networking::v1::{Ingress, IngressLoadBalancerIngress};
use kube::api::Patch;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::reflector::{self, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

use nginx::Nginx;
use routes::{Plan, Verdict};

/// What the IngressClass names as its `controller`.
const NAME: &str = "assnetes.dev/edge-ingress";
const RETRY: Duration = Duration::from_secs(5);

type Changes = BoxStream<'static, ()>;

/// A copy of the objects, kept fresh while the stream is polled.
fn follow<K>(api: Api<K>, name: Option<&str>) -> (Store<K>, Changes)
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let config = watcher::Config {
        field_selector: name.map(|name| format!("metadata.name={name}")),
        ..Default::default()
    };
    let (store, writer) = reflector::store();
    let changes = watcher(api, config)
        .default_backoff()
        .modify(|object| object.managed_fields_mut().clear())
        .reflect(writer)
        .map(|change| {
            if let Err(error) = change {
                eprintln!("watching {}: {error}", K::plural(&()));
            }
        });
    (store, changes.boxed())
}

fn is_filled<K>(store: &Store<K>) -> bool
where
    K: Resource<DynamicType = ()> + Clone + 'static,
{
    store.wait_until_ready().now_or_never().is_some()
}

/// Serves the cluster's Ingresses on `node`. Ends only if nginx does, or cannot be run.
pub async fn run(client: Client, node: &str) -> std::io::Result<()> {
    let (ingresses, of_ingresses) = follow(Api::<Ingress>::all(client.clone()), None);
    let (services, of_services) = follow(Api::<Service>::all(client.clone()), None);
    let (nodes, of_nodes) = follow(Api::<Node>::all(client.clone()), Some(node));
    let notes = Api::<ConfigMap>::namespaced(client.clone(), "kube-system");
    let (notes, of_notes) = follow(notes, Some(address::FORWARDED_PORTS));
    let changes = stream::select_all([of_ingresses, of_services, of_nodes, of_notes]);
    let mut changes = changes.ready_chunks(1000);
    while !(is_filled(&ingresses) && is_filled(&services) && is_filled(&nodes) && is_filled(&notes))
    {
        changes.next().await;
    }
    let plan = || Plan::new(&ingresses.state(), &services.state());
    let mut nginx = Nginx::start(&plan()).await?;
    let mut reporter = Reporter {
        client,
        told: BTreeSet::new(),
    };
    loop {
        let plan = plan();
        nginx.serve(&plan)?;
        let (node, note) = (nodes.state().pop(), notes.state().pop());
        let address = address::outside(node.as_deref(), note.as_deref());
        let is_reported = reporter.report(&plan.verdicts, address.as_ref()).await;
        tokio::select! {
            _ = changes.next() => {}
            () = tokio::time::sleep(RETRY), if !is_reported => {}
            error = nginx.ended() => return Err(error),
        }
    }
}

struct Reporter {
    client: Client,
    /// The complaints that stand and have had their event, by the Ingress's UID.
    told: BTreeSet<(String, String)>,
}

impl Reporter {
    /// Whether all was written. One Ingress's failure does not keep the others waiting.
    async fn report(
        &mut self,
        verdicts: &[Verdict],
        address: Option<&IngressLoadBalancerIngress>,
    ) -> bool {
        let earlier = std::mem::take(&mut self.told);
        let mut is_complete = true;
        for verdict in verdicts {
            let ingress = &verdict.ingress;
            let mut outcomes = vec![self.write_status(verdict, address).await];
            for complaint in &verdict.complaints {
                let key = (ingress.uid().unwrap_or_default(), complaint.clone());
                let outcome = match earlier.contains(&key) {
                    true => Ok(()),
                    false => self.complain(ingress, complaint).await,
                };
                self.told.extend(outcome.is_ok().then_some(key));
                outcomes.push(outcome);
            }
            for error in outcomes.into_iter().filter_map(Result::err) {
                eprintln!("{}: {error}", routes::full_name(ingress));
                is_complete = false;
            }
        }
        is_complete
    }

    async fn write_status(
        &self,
        verdict: &Verdict,
        address: Option<&IngressLoadBalancerIngress>,
    ) -> kube::Result<()> {
        let ingress = &verdict.ingress;
        let wanted = Vec::from_iter(address.filter(|_| verdict.is_served).cloned());
        let shown = (ingress.status.as_ref())
            .and_then(|status| status.load_balancer.as_ref()?.ingress.as_deref());
        if shown.unwrap_or_default() == wanted {
            return Ok(());
        }
        let namespace = ingress.namespace().unwrap_or_default();
        let patch = Patch::Merge(json!({"status": {"loadBalancer": {"ingress": wanted}}}));
        Api::<Ingress>::namespaced(self.client.clone(), &namespace)
            .patch_status(&ingress.name_any(), &Default::default(), &patch)
            .await
            .map(drop)
    }

    async fn complain(&self, ingress: &Ingress, complaint: &str) -> kube::Result<()> {
        // The API refuses a note over 1 KiB.
        let note = &complaint[..complaint.floor_char_boundary(1000)];
        let event = Event {
            type_: EventType::Warning,
            reason: "NotAsAsked".to_owned(),
            note: Some(note.to_owned()),
            action: "Serve".to_owned(),
            secondary: None,
        };
        // A recorder counts events of one reason as repeats, and would drop this one's text.
        let recorder = Recorder::new(self.client.clone(), NAME.into());
        recorder.publish(&event, &ingress.object_ref(&())).await
    }
}
