//! The ingress of a single node: nginx on the node's ports 80 and 443, told what the Ingresses ask for,
//! and on the window's port.

mod acme;
mod address;
mod nginx;
mod own_certificate;
mod report;
mod routes;
#[cfg(test)]
mod tests;
mod tls;

use std::fmt::Debug;
use std::time::Duration;

use certificates::stored::TLS_SECRETS;
use cluster::Cluster;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret, Service};
use k8s_openapi::api::networking::v1::Ingress;
use kube::runtime::reflector::{self, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

use address::Machine;
use nginx::Nginx;
use own_certificate::OwnCertificate;
use report::Reporter;
use routes::Plan;
use tls::Choice;

wording::catalogue!();

/// What the IngressClass names as its `controller`.
const NAME: &str = "assnetes.dev/edge-ingress";
const RETRY: Duration = Duration::from_secs(5);
/// No watch tells of the clock, or of a card's new address.
const LOOK_EVERY: Duration = Duration::from_secs(60);

type Changes = BoxStream<'static, ()>;

/// A copy of the objects that have these fields, kept fresh while the stream is polled.
fn follow<K>(api: Api<K>, fields: &str) -> (Store<K>, Changes)
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let changes = watcher(api, watcher::Config::default().fields(fields))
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
    let named = |name: &str| format!("metadata.name={name}");
    let (ingresses, of_ingresses) = follow(Api::<Ingress>::all(client.clone()), "");
    let (services, of_services) = follow(Api::<Service>::all(client.clone()), "");
    let (secrets, of_secrets) = follow(Api::<Secret>::all(client.clone()), TLS_SECRETS);
    let (nodes, of_nodes) = follow(Api::<Node>::all(client.clone()), &named(node));
    let notes = Api::<ConfigMap>::namespaced(client.clone(), "kube-system");
    let (notes, of_notes) = follow(notes, &named(address::FORWARDED_PORTS));
    let changes = [of_ingresses, of_services, of_secrets, of_nodes, of_notes];
    let mut changes = stream::select_all(changes).ready_chunks(1000);
    while !(is_filled(&ingresses)
        && is_filled(&services)
        && is_filled(&secrets)
        && is_filled(&nodes)
        && is_filled(&notes))
    {
        changes.next().await;
    }
    let cluster = Cluster::new(client.clone(), "edge-ingress");
    let (orders, of_orders) = tokio::sync::watch::channel(Vec::new());
    tokio::spawn(acme::fulfil_orders(cluster.clone(), of_orders));
    let (mut nginx, mut own) = (Nginx::default(), OwnCertificate::default());
    let mut reporter = Reporter::new(client);
    loop {
        let mut plan = Plan::new(&ingresses.state(), &services.state());
        let secrets = Vec::from_iter(secrets.state().iter().map(|secret| json!(secret)));
        let (object, note) = (nodes.state().pop(), notes.state().pop());
        let (machine, now) = (Machine::look(node, object, note)?, Timestamp::now());
        let renewal = own.keep(&cluster, &secrets, &machine, &plan, now).await;
        let choice = Choice::new(&mut plan, &secrets, &own, &machine, now);
        nginx.serve(&plan, &choice, machine.is_forwarded).await?;
        orders.send_replace(secrets);

        let (mut troubles, mut is_done) = (choice.troubles, renewal.is_ok());
        troubles.extend(renewal.err().map(|cause| ("authority".to_owned(), cause)));
        is_done &= reporter.publish(&cluster, troubles).await;
        is_done &= (reporter.report(&plan.verdicts, machine.shown.as_ref())).await;
        tokio::select! {
            _ = changes.next() => {}
            () = tokio::time::sleep(if is_done { LOOK_EVERY } else { RETRY }) => {}
            error = nginx.ended() => return Err(error),
        }
    }
}
