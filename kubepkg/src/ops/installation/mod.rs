//! The controller as a pod: looking a cluster over, installing it, and taking it away again.

mod objects;
mod survey;

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

pub use objects::Installation;
pub use survey::{Controller, Survey};

use super::Manager;
use crate::Error;
use crate::api::{PackageSpec, SYSTEM_NAMESPACE, crds};
use crate::cluster::{Resource, View};
use crate::object::{Key, text};

/// The name of the controller's Deployment, service account and role binding.
const NAME: &str = "kubepkg";
const SELECTOR: (&str, &str) = ("app.kubernetes.io/name", NAME);
/// On the Deployment: the version of the program that installed it.
const VERSION: &str = "kubepkg.dev/version";

fn deployments() -> Resource {
    Resource::new("apps/v1", "Deployment", "deployments", true)
}

fn bindings() -> Resource {
    Resource::new(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        "clusterrolebindings",
        false,
    )
}

/// Repeats `check` until it has nothing to wait for. The error is what it last waited for.
async fn until(
    timeout: Duration,
    mut check: impl AsyncFnMut() -> Result<Option<String>, Error>,
) -> Result<(), Error> {
    let started = Instant::now();
    while let Some(waiting) = check().await? {
        if started.elapsed() > timeout {
            return Err(Error::Invalid(waiting));
        }
        sleep((started.elapsed() / 8).clamp(Duration::from_millis(100), Duration::from_secs(2)))
            .await;
    }
    Ok(())
}

impl Manager {
    /// Installs the controller, or brings it up to date. What is already so is not changed.
    pub async fn install_controller(&self, installation: &Installation) -> Result<(), Error> {
        self.apply(&installation.objects(self.group())).await
    }

    /// Waits until the controller's newest pod is the only one and is ready, telling `progress`
    /// each new cause of delay.
    pub async fn wait_for_controller(
        &self,
        timeout: Duration,
        mut progress: impl FnMut(&str),
    ) -> Result<(), Error> {
        let (cluster, key) = (
            &self.store.cluster,
            Key::new("apps", "Deployment", SYSTEM_NAMESPACE, NAME),
        );
        let mut last = String::new();
        until(timeout, async || {
            let live = cluster.get(&deployments().path_of(&key), View::Whole).await?;
            let is_ready = live.is_some_and(|live| {
                let status = &live.data["status"];
                let counts = ["replicas", "updatedReplicas", "availableReplicas"];
                status["observedGeneration"].as_i64() >= live.metadata.generation
                    && counts.iter().all(|count| status[count] == live.data["spec"]["replicas"])
            });
            if is_ready {
                return Ok(None);
            }
            let cause = crate::engine::diagnose::cause(cluster, &deployments(), &key).await;
            if let Some(cause) = cause.filter(|cause| *cause != last) {
                progress(&cause);
                last = cause;
            }
            Ok(Some(format!(
                "the controller's pod is not ready{}{last}; see `kubectl -n {SYSTEM_NAMESPACE} describe pods`",
                if last.is_empty() { "" } else { ": " }
            )))
        })
        .await
    }

    /// Waits until the controller has accepted the index of each of these Repositories.
    pub async fn wait_for_repositories(
        &self,
        names: &[String],
        timeout: Duration,
    ) -> Result<(), Error> {
        until(timeout, async || {
            let rows = self.repositories().await?;
            let late = rows
                .into_iter()
                .find(|row| !row.ready && names.contains(&row.name));
            Ok(late.map(|row| {
                format!(
                    "the controller has not accepted the repository {}: {}",
                    row.name, row.message
                )
            }))
        })
        .await
    }

    /// Removes the controller and its rights. Packages, their history and their workloads stay,
    /// and a controller that is installed later carries on with them.
    pub async fn uninstall_controller(&self, timeout: Duration) -> Result<(), Error> {
        let cluster = &self.store.cluster;
        cluster
            .delete(&deployments().path(SYSTEM_NAMESPACE, NAME), None)
            .await?;
        let pods = Resource::new("v1", "Pod", "pods", true).collection(SYSTEM_NAMESPACE);
        let selector = format!("{}={}", SELECTOR.0, SELECTOR.1);
        until(timeout, async || {
            let left = cluster
                .list(&pods, &[("labelSelector", &selector)], View::Metadata)
                .await?;
            Ok((!left.is_empty())
                .then(|| "the controller's pod is still there; run the command again".to_owned()))
        })
        .await?;
        cluster.delete(&bindings().path("", NAME), None).await?;
        Ok(())
    }

    /// Erases the package manager's kinds and records, leaving the workloads as Helm releases. No
    /// controller may be running, or it would take this for the removal of every package.
    pub async fn purge(&self) -> Result<(), Error> {
        let release = json!({"metadata": {"finalizers": null}});
        for package in self.store.list::<PackageSpec>("").await? {
            self.store
                .patch::<PackageSpec>(package.name(), &release)
                .await?;
        }
        let cluster = &self.store.cluster;
        cluster
            .delete(&Resource::namespaces().path("", SYSTEM_NAMESPACE), None)
            .await?;
        for crd in crds(self.group()) {
            cluster
                .delete(
                    &Resource::crds().path("", text(&crd["metadata"]["name"])),
                    None,
                )
                .await?;
        }
        Ok(())
    }
}
