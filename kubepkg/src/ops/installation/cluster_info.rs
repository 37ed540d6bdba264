//! What a cluster is like, found out before anything is changed.

use std::collections::{BTreeMap, BTreeSet};

use cluster::object::text;
use cluster::{Cluster, Resource, View};
use jiff::Timestamp;
use pricelist::Version;
use serde_json::{Value, json};

use super::{NAME, VERSION, bindings, controller_container, deployments};
use crate::Manager;
use crate::api::{RepositorySpec, SYSTEM_NAMESPACE, annotation, label};
use crate::ops::Error;

/// The user that the appliance's init binds its own controller to.
const APPLIANCE_BINDING: &str = "node:kubepkg-controller";

/// Who acts on the cluster's Packages.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Controller {
    /// Nobody.
    Absent,
    /// A pod that bootstrap installed.
    Installed {
        /// The version of the program that installed it, if that is newer than this one.
        newer: Option<String>,
    },
    /// The appliance's own, which is part of its image.
    Appliance,
    /// Another that holds the lease, such as upstream's or `kubepkg operator`. It has this name.
    Other(String),
}

/// A cluster, as far as it matters for installing the package manager.
#[derive(Clone)]
#[non_exhaustive]
pub struct ClusterInfo {
    /// The package manager, if its kinds are served.
    pub manager: Option<Manager>,
    /// Its controller.
    pub controller: Controller,
    /// Its subscriptions, by name.
    pub repositories: BTreeMap<String, RepositorySpec>,
    /// The kinds of its nodes, such as `linux/amd64`.
    pub platforms: BTreeSet<String>,
    /// Whether a claim that names no class gets a volume.
    pub has_default_storage: bool,
    /// The controller's Deployment, or `null`.
    pub(super) deployment: Value,
}

impl Controller {
    /// Whether the cluster is an appliance, whose own controller takes no lease. A user who may
    /// not read role bindings is told no.
    pub async fn is_built_in(client: kube::Client) -> bool {
        is_appliance(&Cluster::new(client, crate::MANAGER))
            .await
            .unwrap_or(false)
    }
}

impl ClusterInfo {
    /// The image that the installed controller runs.
    pub fn image(&self) -> Option<&str> {
        controller_container(&self.deployment)["image"].as_str()
    }

    /// Only reads. Gives nothing if the user is not the cluster's administrator.
    pub async fn read(client: kube::Client) -> Result<Option<Self>, Error> {
        let cluster = Cluster::new(client.clone(), crate::MANAGER);
        let everything =
            json!({"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}});
        let reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        if cluster
            .create(reviews, &everything, View::Whole)
            .await?
            .data["status"]["allowed"]
            != true
        {
            return Ok(None);
        }
        let manager = match Manager::find(client, None).await {
            Err(Error::NoPackageManager) => None,
            found => Some(found?),
        };
        let (controller, repositories) = match &manager {
            Some(manager) => (
                controller(&cluster, manager.group()).await?,
                manager.store.list::<RepositorySpec>("").await?,
            ),
            None => (Controller::Absent, Vec::new()),
        };
        let nodes = cluster.list("/api/v1/nodes", &[], View::Metadata).await?;
        let platforms = nodes.iter().map(|node| {
            ["os", "arch"]
                .map(|part| label(&node.metadata, &format!("kubernetes.io/{part}")).unwrap_or("?"))
                .join("/")
        });
        let classes = cluster
            .list(
                "/apis/storage.k8s.io/v1/storageclasses",
                &[],
                View::Metadata,
            )
            .await?;
        let mark = "storageclass.kubernetes.io/is-default-class";
        let deployment = cluster
            .get(&deployments().path(SYSTEM_NAMESPACE, NAME), View::Whole)
            .await?;
        Ok(Some(Self {
            deployment: deployment.map(|live| live.data).unwrap_or_default(),
            platforms: platforms.collect(),
            has_default_storage: classes
                .iter()
                .any(|class| annotation(&class.metadata, mark) == Some("true")),
            manager,
            controller,
            repositories: repositories
                .into_iter()
                .map(|one| (one.name().to_owned(), one.spec))
                .collect(),
        }))
    }
}

async fn is_appliance(cluster: &Cluster) -> Result<bool, Error> {
    Ok(cluster
        .get(&bindings().path("", APPLIANCE_BINDING), View::Metadata)
        .await?
        .is_some())
}

pub async fn controller(cluster: &Cluster, group: &str) -> Result<Controller, Error> {
    if is_appliance(cluster).await? {
        return Ok(Controller::Appliance);
    }
    if let Some(found) = cluster
        .get(&deployments().path(SYSTEM_NAMESPACE, NAME), View::Metadata)
        .await?
    {
        let Some(version) = annotation(&found.metadata, VERSION) else {
            return Ok(Controller::Other(format!("{SYSTEM_NAMESPACE}/{NAME}")));
        };
        let [theirs, ours] =
            [version, env!("CARGO_PKG_VERSION")].map(|text| text.parse::<Version>().ok());
        return Ok(Controller::Installed {
            newer: (theirs > ours).then(|| version.to_owned()),
        });
    }
    // Upstream names its lease after its executable and the group, in any namespace.
    let leases = Resource::new("coordination.k8s.io/v1", "Lease", "leases", true).collection("");
    let holder = cluster
        .list(&leases, &[], View::Whole)
        .await?
        .into_iter()
        .find_map(|lease| {
            let spec = &lease.data["spec"];
            let renewed: Timestamp = text(&spec["renewTime"]).parse().ok()?;
            let is_live = Timestamp::now().duration_since(renewed).as_secs() < 60;
            let is_ours = lease.metadata.name?.ends_with(&format!(".{group}"));
            Some(text(&spec["holderIdentity"]).to_owned()).filter(|holder| {
                is_live
                    && is_ours
                    && !holder.is_empty()
                    && !holder.starts_with(crate::controller::COMMAND)
            })
        });
    Ok(holder.map_or(Controller::Absent, Controller::Other))
}
