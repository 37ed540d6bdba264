//! From an ordinary cluster to one that has the package manager and its subscriptions.
//! [`Bootstrap::plan`] makes every check, and [`Plan::apply`] every change.

mod image;
mod logins;
mod options;
mod release;
mod subscriptions;
mod uninstall;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kubepkg::{ClusterInfo, Controller, Installation, Logins, Manager};
use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use pricelist::publish::Destination;
use serde_json::Value;
use wording::{Context, Message, bail, ensure, message};

use crate::build_tools::components;
use crate::{BuiltIn, Reporter};
pub use options::ControllerOptions;
pub use release::publish_controller;
use subscriptions::Subscription;
pub use uninstall::{Purge, Uninstall};

const PLATFORM: &str = "linux/amd64";

/// What is asked for.
pub struct Bootstrap {
    /// For a cluster that has no package manager yet.
    pub group: String,
    /// The controller is run elsewhere.
    pub kinds_only: bool,
    /// Where the controller's image and the built-in price list are put.
    pub registry: Option<String>,
    /// An image of the controller that exists.
    pub image: Option<String>,
    /// The one that was published with this program.
    pub released_image: Option<&'static str>,
    pub price_lists: Vec<String>,
    /// One for each price list.
    pub keys: Vec<PathBuf>,
    /// Packages to leave out of the built-in price list.
    pub without: Vec<String>,
    /// A Docker config whose logins only pull.
    pub pull_config: Option<PathBuf>,
    pub fetcher: Fetcher,
    pub controller: ControllerOptions,
}

/// Where the controller's image comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Given,
    Own,
}

/// A bootstrap that has passed its checks.
pub struct Plan {
    request: Bootstrap,
    client: kube::Client,
    cluster: ClusterInfo,
    group: String,
    registry: Option<ImageRef>,
    controller: Option<(Source, Installation)>,
    logins: Logins,
    subscriptions: Vec<Subscription>,
}

/// How far the cluster has come, which tells the next step.
pub enum Outcome {
    NoController { group: String },
    NoSubscriptions,
    Ready,
}

async fn inspect(client: kube::Client) -> Result<ClusterInfo, Message> {
    let cluster = ClusterInfo::read(client).await?;
    let cluster = cluster.context(|| message!("bootstrap-not-administrator"))?;
    if let Controller::Installed {
        newer: Some(version),
    } = &cluster.controller
    {
        bail!("bootstrap-newer", version);
    }
    Ok(cluster)
}

/// The name of a controller that bootstrap did not install.
fn foreign_controller(controller: &Controller) -> Option<Message> {
    match controller {
        Controller::Appliance => Some(message!("bootstrap-appliance")),
        Controller::Other(name) => Some(Message::verbatim(name)),
        _ => None,
    }
}

impl Bootstrap {
    /// Changes nothing.
    pub async fn plan(
        self,
        client: kube::Client,
        reporter: &dyn Reporter,
    ) -> Result<Plan, Message> {
        let cluster = inspect(client.clone()).await?;
        let registry = self.registry.as_deref().map(ImageRef::prefix).transpose()?;
        let image = self.image(registry.as_ref(), &cluster, reporter)?;
        ensure!(image.is_some() || !self.names_options(), "bootstrap-no-pod");
        let places = (image.iter()).flat_map(|(_, image)| registry.iter().chain([image]));
        let mut hosts = Vec::from_iter(places.map(|place| place.registry.as_str()));
        hosts.dedup();
        let logins = self.logins(client.clone(), &hosts, reporter).await?;
        let subscriptions = self.subscriptions(registry.as_ref(), &cluster, &logins);
        let subscriptions = subscriptions.await?;
        if image.is_some() && !cluster.has_default_storage {
            reporter.warning(message!("bootstrap-no-default-storage"));
        }
        let controller = image.map(|(source, image)| {
            let mut installation = Installation::new(image);
            installation.options = self.controller.flags(&self.fetcher);
            if !self.controller.reset {
                installation.keep_settings(&cluster);
            }
            installation.logins = logins.clone();
            (source, installation)
        });
        let group = cluster.manager.as_ref().map(Manager::group);
        Ok(Plan {
            group: group.unwrap_or(&self.group).to_owned(),
            request: self,
            client,
            cluster,
            registry,
            controller,
            logins,
            subscriptions,
        })
    }

    fn names_options(&self) -> bool {
        self.controller.reset || !self.controller.flags(&self.fetcher).is_empty()
    }

    /// The image to install, if the controller is to be installed at all.
    fn image(
        &self,
        registry: Option<&ImageRef>,
        cluster: &ClusterInfo,
        reporter: &dyn Reporter,
    ) -> Result<Option<(Source, ImageRef)>, Message> {
        if self.kinds_only {
            return Ok(None);
        }
        if let Some(controller) = foreign_controller(&cluster.controller) {
            ensure!(self.image.is_none(), "bootstrap-foreign", controller);
            reporter.progress(message!("bootstrap-foreign", controller));
            return Ok(None);
        }
        // A controller from elsewhere stays there, since its nodes may not reach the release's.
        let name = |image: &str| Some(image.parse::<ImageRef>().ok()?.name());
        let released = self.released_image.filter(|released| {
            name(released).is_some()
                && cluster
                    .image()
                    .is_none_or(|own| name(own) == name(released))
        });
        let image = match (&self.image, registry) {
            (Some(image), _) => (Source::Given, image.parse()?),
            (None, Some(registry)) => (Source::Own, image::place_in(registry)?),
            (None, None) if let Some(released) = released => (Source::Given, released.parse()?),
            (None, None) if cluster.controller == Controller::Absent => bail!("bootstrap-no-image"),
            (None, None) => match cluster.image().filter(|_| self.names_options()) {
                Some(image) => (Source::Given, image.parse()?),
                None => return Ok(None),
            },
        };
        let found = Vec::from_iter(&cluster.platforms);
        let has_node = cluster.platforms.contains(PLATFORM);
        ensure!(has_node, "bootstrap-no-node", count = found.len(), found);
        Ok(Some(image))
    }
}

impl Plan {
    /// What would be applied, with the Secrets' content hidden.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = kubepkg::crds(&self.group);
        if let Some((_, installation)) = &self.controller {
            objects.extend(installation.objects(&self.group));
        }
        for subscription in &self.subscriptions {
            objects.extend(subscription.objects(&self.group));
        }
        for secret in objects.iter_mut().filter(|one| one["kind"] == "Secret") {
            secret["data"] = "***".into();
        }
        objects
    }

    /// Waits for `timeout` for the controller, and then as long for each price list.
    pub async fn apply(
        mut self,
        built_in: BuiltIn,
        timeout: Duration,
        reporter: &Arc<dyn Reporter>,
    ) -> Result<Outcome, Message> {
        self.push(built_in, reporter).await?;
        let manager = self.install(&**reporter).await?;
        if self.controller.is_some() {
            let waiting = manager.wait_for_controller(timeout, |cause| {
                reporter.progress(message!("bootstrap-waiting", cause))
            });
            waiting.await?;
        } else if self.cluster.controller == Controller::Absent {
            return Ok(Outcome::NoController { group: self.group });
        }
        for subscription in &self.subscriptions {
            let digest = subscription.verify(&self.request.fetcher).await?;
            let name = &subscription.name;
            manager.wait_for_repository(name, digest, timeout).await?;
        }
        match self.subscriptions.is_empty() && self.cluster.repositories.is_empty() {
            true => Ok(Outcome::NoSubscriptions),
            false => Ok(Outcome::Ready),
        }
    }

    /// Puts the controller's image and the built-in price list into the registry, if there is one.
    async fn push(
        &mut self,
        built_in: BuiltIn,
        reporter: &Arc<dyn Reporter>,
    ) -> Result<(), Message> {
        let (fetcher, components) = (&self.request.fetcher, components(reporter));
        if let Some((Source::Own, installation)) = &mut self.controller {
            installation.image = image::push(fetcher, &installation.image, reporter).await?;
        }
        if let Some(registry) = &self.registry {
            reporter.progress(message!("bootstrap-publishing", registry));
            let to = Destination::Registry(format!("oci://{registry}"));
            let published = built_in.publish(fetcher, &components, &to, &self.request.without);
            for missing in published.await?.unavailable {
                let (package, cause) = (missing.package, missing.cause);
                reporter.warning(message!("bootstrap-left-out", package, cause));
            }
        }
        Ok(())
    }

    async fn install(&self, reporter: &dyn Reporter) -> Result<Manager, Message> {
        let group = &self.group;
        // Another controller's kinds are its own to update.
        let manager = match (&self.cluster.manager, &self.cluster.controller) {
            (Some(manager), Controller::Appliance | Controller::Other(_)) => manager.clone(),
            _ => Manager::bootstrap(self.client.clone(), group).await?,
        };
        if let Some((_, installation)) = &self.controller {
            reporter.progress(message!("bootstrap-installing", group));
            manager.install_controller(installation).await?;
        } else if self.request.pull_config.is_some() {
            manager.apply(&self.logins.secrets()).await?;
        }
        for subscription in &self.subscriptions {
            let (name, url) = (&subscription.name, &subscription.spec.url);
            reporter.progress(message!("bootstrap-subscribing", name, url));
            manager.apply(&subscription.objects(group)).await?;
        }
        Ok(manager)
    }
}
