//! What the commands do.

mod adopt;
mod bundles;
mod charts;
mod declared;
mod diff;
mod error;
mod fleet;
mod indexes;
mod install;
pub(crate) mod installation;
mod listing;
mod plan;
mod preview;
mod releases;
mod remove;
mod rendering;
mod repositories;
mod request;
mod resolution;
mod row;
mod running;
mod settings;
mod status;
mod unpinned;
mod wait;

use std::time::Duration;

use cluster::object::text;
use cluster::{Apply, Cluster, Discovery, Resource, View};
use serde_json::{Value, json};
use wording::{Message, message};

use crate::api::{
    DEFAULT_GROUP, Package, PackageSpec, SYSTEM_NAMESPACE, annotation, crds, hub_crds, keys,
};
use crate::change_set::{ChangeSet, Effect};
use crate::engine::together;
use crate::graph::PackageGraph;
use crate::manifests::identify;
use crate::store::Store;

pub use adopt::Adopted;
pub use declared::Declared;
pub use error::Error;
pub use fleet::{MemberRow, NewMember, SetMemberRow, SetRow};
pub use status::{ComponentHealth, ObjectHealth, ObjectState, PackageHealth};

pub use indexes::{Indexes, SearchResult};
pub use installation::{ClusterInfo, Controller, Installation, Logins, install_chart};
pub use listing::HistoryRow;
pub use plan::InstallPlan;
pub use preview::{Loss, Remediation};
pub use remove::{RemovalOptions, RemovalPlan};
pub use repositories::{RepositoryRow, Weakening};
pub use request::{InstallRequest, Placement, Unpublished};
pub use row::Row;
pub use settings::Settings;
pub use unpinned::UnpinnedImage;
pub use wait::WaitTarget;

const KINDS: [&str; 4] = ["Repository", "Package", "PackageSource", "PackageRevision"];
const FORCE: Apply = Apply {
    force: true,
    dry_run: false,
    view: View::Metadata,
};
/// How long a kind may take to be served after its CRD is written.
const ESTABLISHMENT: Duration = Duration::from_secs(300);

/// The package manager of one cluster.
#[derive(Clone)]
pub struct Manager {
    pub(crate) store: Store,
}

fn serves(discovery: &Discovery, group: &str) -> bool {
    KINDS.iter().all(|kind| {
        discovery
            .versions(group, kind)
            .iter()
            .any(|resource| resource.version == "v1")
    })
}

/// Upstream's group wins if a cluster has several.
fn served_group(discovery: &Discovery) -> Option<String> {
    let groups = discovery
        .resources()
        .filter(|resource| resource.kind == "PackageRevision")
        .map(|resource| &resource.group);
    groups
        .filter(|group| serves(discovery, group))
        .min_by_key(|group| (*group != DEFAULT_GROUP, *group))
        .cloned()
}

impl Manager {
    /// Finds it under `group`, or else under whichever group serves it.
    pub async fn find(client: kube::Client, group: Option<&str>) -> Result<Self, Error> {
        let cluster = Cluster::new(client, crate::MANAGER);
        let discovery = cluster.discovery().await?;
        let group = match group {
            Some(group) => serves(&discovery, group).then(|| group.to_owned()),
            None => served_group(&discovery),
        };
        Ok(Self {
            store: Store::new(cluster, group.ok_or(Error::NoPackageManager)?),
        })
    }

    /// The same, but a cluster that has none gets one with the first [`install`](Self::install),
    /// and until then reads as having no packages.
    pub async fn find_or_await(client: kube::Client, group: Option<&str>) -> Result<Self, Error> {
        let cluster = Cluster::new(client, crate::MANAGER);
        let group = match (served_group(&*cluster.discovery().await?), group) {
            (Some(served), None) => served,
            (None, named) => named.unwrap_or(DEFAULT_GROUP).to_owned(),
            (Some(_), Some(named)) if serves(&*cluster.discovery().await?, named) => {
                named.to_owned()
            }
            (Some(_), Some(_)) => return Err(Error::NoPackageManager),
        };
        let mut store = Store::new(cluster, group);
        store.may_lack_kinds = !serves(&*store.cluster.discovery().await?, &store.group);
        Ok(Self { store })
    }

    /// Whether the cluster has its kinds.
    pub async fn is_served(&self) -> Result<bool, Error> {
        Ok(serves(
            &*self.store.cluster.discovery().await?,
            self.group(),
        ))
    }

    /// Installs or updates the CRDs and the system namespace, and waits until the kinds are served.
    /// A cluster that has a package manager under another group keeps that group, and gets no second.
    pub async fn bootstrap(client: kube::Client, group: &str) -> Result<Self, Error> {
        let cluster = Cluster::new(client, crate::MANAGER);
        let discovery = cluster.discovery().await?;
        let group = served_group(&discovery)
            .filter(|_| !serves(&discovery, group))
            .unwrap_or_else(|| group.to_owned());
        let store = Store::new(cluster, group);
        let manager = Self { store };
        manager.establish().await?;
        Ok(manager)
    }

    /// Its CRDs, with those of a hub if it is one.
    async fn definitions(&self) -> Result<Vec<Value>, Error> {
        let hub = self.is_hub().await?.then(|| hub_crds(self.group()));
        Ok([crds(self.group()), hub.unwrap_or_default()].concat())
    }

    async fn establish(&self) -> Result<(), Error> {
        let (cluster, group) = (&self.store.cluster, self.group());
        self.define(self.definitions().await?).await?;
        cluster.ensure_namespace(SYSTEM_NAMESPACE).await?;
        until_served(cluster, message!("own-kinds"), |discovery| {
            serves(discovery, group)
        })
        .await
    }

    async fn define(&self, crds: Vec<Value>) -> Result<(), Error> {
        const DIGEST: &str = "kubepkg.dev/schema-digest";
        let cluster = &self.store.cluster;
        let install = async |mut crd: Value| {
            let digest = pricelist::Digest::of_json(&crd).to_string();
            let path = Resource::crds().path("", text(&crd["metadata"]["name"]));
            if cluster
                .get(&path, View::Metadata)
                .await?
                .is_none_or(|live| annotation(&live.metadata, DIGEST) != Some(&digest))
            {
                crd["metadata"]["annotations"] = json!({DIGEST: digest});
                cluster.apply(&path, &crd.to_string(), FORCE).await?;
            }
            Ok::<_, Error>(())
        };
        together(crds.into_iter().map(install))
            .all()
            .await
            .into_iter()
            .collect()
    }

    /// Its API group.
    pub fn group(&self) -> &str {
        &self.store.group
    }

    /// Does what [`apply`] does.
    pub async fn apply(&self, objects: &[Value]) -> Result<ChangeSet, Error> {
        apply_all(&self.store.cluster, objects).await
    }

    /// Orders a package with all its requirements but `ignore`, unless it was ever ordered this way
    /// before: one that its owner has since removed stays removed. Tells whether it was ordered now.
    pub async fn order_once(&self, name: &str, ignore: &[String]) -> Result<bool, Error> {
        let cluster = &self.store.cluster;
        let mark = format!("ordered.{name}");
        let marker =
            Resource::new("v1", "ConfigMap", "configmaps", true).path(SYSTEM_NAMESPACE, &mark);
        if cluster.get(&marker, View::Metadata).await?.is_some() {
            return Ok(false);
        }
        let mut package = Package::new(
            name,
            PackageSpec {
                ignore_dependencies: ignore.to_vec(),
                ..PackageSpec::default()
            },
        );
        package.annotate(keys::INSTALL_REQUIREMENTS, "true");
        package.annotate(keys::ORDERED_BY, "node");
        let ordered = match self.store.save(&package).await {
            Err(error) if error.is(409) => false,
            outcome => outcome.map(|_| true)?,
        };
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": mark}});
        cluster.apply(&marker, &body.to_string(), FORCE).await?;
        Ok(ordered)
    }

    async fn graph(&self) -> Result<PackageGraph, Error> {
        let (packages, sources) = tokio::try_join!(self.store.list(""), self.store.list(""))?;
        Ok(PackageGraph::new(packages, sources))
    }

    async fn package(&self, name: &str) -> Result<Package, Error> {
        match self.store.get(name).await? {
            Some(package) => Ok(package),
            None => Err(not_installed(&self.graph().await?, name)),
        }
    }
}

/// Applies objects in order, by forced server-side apply, to a cluster that need not have the
/// package manager. One without a namespace goes to `default`.
pub async fn apply(client: kube::Client, objects: &[Value]) -> Result<ChangeSet, Error> {
    apply_all(&Cluster::new(client, crate::MANAGER), objects).await
}

async fn apply_all(cluster: &Cluster, objects: &[Value]) -> Result<ChangeSet, Error> {
    let mut changes = ChangeSet::default();
    for (at, object) in objects.iter().enumerate() {
        let (key, version) = identify(object, "default", &*cluster.discovery().await?)?;
        if objects[..at]
            .iter()
            .any(|earlier| earlier["spec"]["names"]["kind"] == key.kind)
        {
            until_served(cluster, Message::verbatim(&key.kind), |discovery| {
                discovery.exact(&key, &version).is_some()
            })
            .await?;
        }
        let discovery = cluster.discovery().await?;
        let resource = discovery.exact(&key, &version);
        let resource = resource.ok_or_else(|| {
            Error::Invalid(message!(
                "version-not-served",
                key,
                version = text(&object["apiVersion"])
            ))
        })?;
        match cluster
            .apply(&resource.path_of(&key), &object.to_string(), FORCE)
            .await
        {
            Err(error) if !error.transient() => {
                return Err(Error::Invalid(message!(
                    "about",
                    subject = key,
                    cause = error
                )));
            }
            outcome => changes.add("", &key, Effect::of_write(outcome?.1)),
        }
    }
    Ok(changes)
}

fn not_installed(graph: &PackageGraph, name: &str) -> Error {
    let nearest = userfiles::nearest(name, graph.wanted().map(|(name, _)| name)).map(str::to_owned);
    Error::NotInstalled {
        name: name.to_owned(),
        nearest,
    }
}

async fn until_served(
    cluster: &Cluster,
    what: Message,
    served: impl Fn(&Discovery) -> bool,
) -> Result<(), Error> {
    let started = tokio::time::Instant::now();
    let mut discovery = cluster.discovery().await?;
    while !served(&discovery) {
        if started.elapsed() > ESTABLISHMENT {
            return Err(Error::Invalid(message!("not-established", what)));
        }
        tokio::time::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(2)),
        )
        .await;
        discovery = cluster.rediscover().await?;
    }
    Ok(())
}

/// A value for an annotation that asks for something anew.
fn nonce() -> String {
    jiff::Timestamp::now().to_string()
}
