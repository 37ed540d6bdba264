//! The controller as a pod: looking a cluster over, installing it, and taking it away again.

mod arguments;
mod chart;
mod cluster_info;
mod logins;
mod objects;

use std::time::Duration;

use cluster::object::{Key, list, text};
use cluster::{Resource, View, diagnose};
use pricelist::Digest;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use wording::{Message, message};

use self::arguments::Arguments;
use super::{Error, Manager};
use crate::api::{PackageSpec, Repository, RepositorySpec, SYSTEM_NAMESPACE, keys};
use crate::change_set::ChangeSet;

pub use chart::install_chart;
pub(super) use cluster_info::controller;
pub use cluster_info::{ClusterInfo, Controller};
pub use logins::Logins;
pub use objects::Installation;

/// The name of the controller's Deployment, service account and role binding.
pub(crate) const NAME: &str = "kubepkg";
pub(crate) const SELECTOR: (&str, &str) = ("app.kubernetes.io/name", NAME);
/// On the Deployment: the version of the program that installed it.
const VERSION: &str = "kubepkg.dev/version";

fn deployments() -> Resource {
    Resource::new("apps/v1", "Deployment", "deployments", true)
}

/// The controller's own container in its Deployment, or `null`.
fn controller_container(deployment: &Value) -> &Value {
    let mut containers = list(&deployment["spec"]["template"]["spec"]["containers"]).iter();
    containers
        .find(|container| container["name"] == "controller")
        .unwrap_or(&Value::Null)
}

pub(crate) fn bindings() -> Resource {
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
    mut check: impl AsyncFnMut() -> Result<Option<Message>, Error>,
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
    pub async fn install_controller(
        &self,
        installation: &Installation,
    ) -> Result<ChangeSet, Error> {
        self.apply(&installation.objects(self.group())).await
    }

    /// The values of the controller's `--values-secret`, as far as its Deployment tells of one.
    pub(super) async fn platform_values(&self) -> Result<Value, Error> {
        let (cluster, path) = (
            &self.store.cluster,
            deployments().path(SYSTEM_NAMESPACE, NAME),
        );
        let deployment = match cluster.get(&path, View::Whole).await {
            Err(error) if error.is(403) => Value::Null,
            found => found?.map(|live| live.data).unwrap_or_default(),
        };
        let words = list(&controller_container(&deployment)["args"]);
        let arguments = Arguments::parse(words.iter().map(text));
        let secret = arguments
            .value("--values-secret")
            .map(str::parse)
            .transpose()?;
        Ok(crate::access::platform_values(cluster, secret.as_ref()).await?)
    }

    /// Waits until the controller's newest pod is the only one and is ready, telling `progress`
    /// each new cause of delay.
    pub async fn wait_for_controller(
        &self,
        timeout: Duration,
        mut progress: impl FnMut(&Message),
    ) -> Result<(), Error> {
        let (cluster, key) = (
            &self.store.cluster,
            Key::new("apps", "Deployment", SYSTEM_NAMESPACE, NAME),
        );
        let mut last = None;
        until(timeout, async || {
            let live = cluster
                .get(&deployments().path_of(&key), View::Whole)
                .await?;
            let is_ready = live.is_some_and(|live| {
                let status = &live.data["status"];
                let counts = ["replicas", "updatedReplicas", "availableReplicas"];
                status["observedGeneration"].as_i64() >= live.metadata.generation
                    && counts
                        .iter()
                        .all(|count| status[count] == live.data["spec"]["replicas"])
            });
            if is_ready {
                return Ok(None);
            }
            let cause = diagnose::cause(cluster, &deployments(), &key).await;
            if let Some(cause) = cause.filter(|cause| last.as_ref() != Some(cause)) {
                progress(&cause);
                last = Some(cause);
            }
            let mut state = message!("controller-not-ready");
            if let Some(cause) = &last {
                state = state.because(cause);
            }
            Ok(Some(message!(
                "see-controller-pods",
                state,
                namespace = SYSTEM_NAMESPACE
            )))
        })
        .await
    }

    /// Waits until the controller has accepted the repository's index: the one with this digest,
    /// or one that it fetches from now on.
    pub async fn wait_for_repository(
        &self,
        name: &str,
        digest: Digest,
        timeout: Duration,
    ) -> Result<(), Error> {
        let read = async || {
            let found: Option<Repository> = self.store.get(name).await?;
            found.ok_or_else(|| Error::NoSuchRepository {
                name: name.to_owned(),
                nearest: None,
            })
        };
        let complaint = |repository: &Repository| {
            let (status, asked) = (&repository.status, repository.annotation(keys::REFRESH));
            let ready = status.conditions.get("Ready").filter(|ready| {
                Some(ready.observed_generation) >= repository.metadata.generation
                    && status.observed_refresh == asked.unwrap_or_default()
            });
            match ready {
                Some(ready) if ready.status == "True" => None,
                Some(ready) => Some(message!(
                    "repository-not-accepted",
                    name,
                    cause = ready.message.get()
                )),
                None => Some(message!("repository-not-seen", name)),
            }
        };
        if read().await?.status.index_digest != digest.to_string() {
            let again = json!({keys::REFRESH: super::nonce()});
            self.store.annotate::<RepositorySpec>(name, again).await?;
        }
        until(timeout, async || Ok(complaint(&read().await?))).await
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
            Ok((!left.is_empty()).then(|| message!("controller-still-there")))
        })
        .await?;
        crate::image_policy::lift(cluster, &Default::default()).await?;
        cluster.delete(&bindings().path("", NAME), None).await?;
        Ok(())
    }

    /// Erases the package manager's kinds and records, leaving the workloads. The Packages are
    /// marked first, so that a controller that still runs somewhere does not remove their objects.
    pub async fn purge(&self) -> Result<(), Error> {
        self.forget_fleet().await?;
        let release =
            json!({"metadata": {"annotations": {keys::ORPHAN: "true"}, "finalizers": null}});
        for package in self.store.list::<PackageSpec>("").await? {
            self.store
                .patch::<PackageSpec>(package.name(), &release)
                .await?;
            // A later install must not take the release back without the values that it has.
            crate::helm_record::disown(&self.store.cluster, package.name()).await?;
        }
        let cluster = &self.store.cluster;
        cluster
            .delete(&Resource::namespaces().path("", SYSTEM_NAMESPACE), None)
            .await?;
        for crd in self.definitions().await? {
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
