//! `kubepkg bootstrap` and `1sctl ввод-начальных-остатков`: from an ordinary cluster to one that
//! has the package manager and its subscriptions. Every check comes before the first change.

mod image;
mod logins;
mod options;
mod subscriptions;
mod words;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use kubepkg::{ClusterInfo, Controller, Installation, Manager};
use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use pricelist::publish::Destination;

use crate::shop::Words;
use crate::shop::{Language, confirm};
use crate::{built_in, output};
pub use options::ControllerOptions;
use subscriptions::Subscription;
use words::Say;

const PLATFORM: &str = "linux/amd64";

/// What either program's flags ask for.
pub struct Request {
    pub language: Language,
    /// For a cluster that has no package manager yet.
    pub group: String,
    pub action: Action,
    pub registry: Option<String>,
    pub image: Option<String>,
    pub price_lists: Vec<String>,
    pub keys: Vec<PathBuf>,
    pub without: Vec<String>,
    pub pull_config: Option<PathBuf>,
    pub fetcher: Fetcher,
    pub controller: ControllerOptions,
    pub yes: bool,
    pub dry_run: bool,
    pub timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Install,
    KindsOnly,
    Uninstall,
    Purge,
}

impl Action {
    pub fn of(no_controller: bool, uninstall: bool, purge: bool) -> Self {
        match (no_controller, uninstall, purge) {
            (.., true) => Self::Purge,
            (_, true, _) => Self::Uninstall,
            (true, ..) => Self::KindsOnly,
            _ => Self::Install,
        }
    }
}

/// Where the controller's image comes from.
enum Source {
    Given(ImageRef),
    Own(ImageRef),
}

impl Request {
    pub async fn run(self, client: kube::Client) -> anyhow::Result<()> {
        let survey = ClusterInfo::read(client.clone())
            .await?
            .with_context(|| self.text(Say::NotAdministrator))?;
        if let Controller::Installed {
            newer: Some(version),
        } = &survey.controller
        {
            bail!(self.text(Say::Newer(version)));
        }
        match self.action {
            Action::Install | Action::KindsOnly => self.install(client, survey).await,
            Action::Uninstall | Action::Purge => self.uninstall(survey).await,
        }
    }

    fn text(&self, what: Say) -> String {
        what.said_in(self.language)
    }

    fn components(&self) -> components::Cache {
        crate::publishing::components(self.language.pick("downloading", "Загружается"))
    }

    fn say(&self, what: Say) {
        output::note(self.text(what));
    }

    async fn install(&self, client: kube::Client, survey: ClusterInfo) -> anyhow::Result<()> {
        let registry = self.registry.as_deref().map(ImageRef::prefix).transpose()?;
        let source = self.source(registry.as_ref(), &survey)?;
        ensure!(
            source.is_some() || !self.names_options(),
            self.text(Say::NoPodForOptions)
        );
        let fetcher = &self.fetcher;
        let image = source
            .iter()
            .map(|(Source::Given(image) | Source::Own(image))| image);
        let places = image.flat_map(|image| registry.iter().chain([image]));
        let mut hosts = Vec::from_iter(places.map(|place| place.registry.as_str()));
        hosts.dedup();
        let logins = self.logins(client.clone(), &hosts).await?;
        let subscriptions = self
            .subscriptions(registry.as_ref(), &survey, &logins)
            .await?;
        let group = survey
            .manager
            .as_ref()
            .map_or(self.group.as_str(), Manager::group);
        if source.is_some() && !survey.has_default_storage {
            self.say(Say::NoDefaultStorage);
        }
        let mut installation = source
            .as_ref()
            .map(|(Source::Given(image) | Source::Own(image))| Installation::new(image.clone()));
        if let Some(installation) = &mut installation {
            installation.options = self.controller.flags(fetcher);
            if !self.controller.reset {
                installation.keep_settings(&survey);
            }
            installation.logins = logins.clone();
        }
        if self.dry_run {
            return self.show(group, installation.as_ref(), &subscriptions);
        }

        if let (Some(Source::Own(place)), Some(installation)) = (&source, &mut installation) {
            self.say(Say::Pushing(place));
            let (cache, components) = (fetcher.cache().clone(), self.components());
            let image =
                tokio::task::spawn_blocking(|| image::assemble(cache, components)).await??;
            installation.image = fetcher.online()?.push_image(&image, place).await?;
        }
        if let Some(registry) = &registry {
            self.publish(registry).await?;
        }
        // Another controller's kinds are its own to update.
        let manager = match (&survey.manager, &survey.controller) {
            (Some(manager), Controller::Appliance | Controller::Other(_)) => manager.clone(),
            _ => Manager::bootstrap(client, group).await?,
        };
        if let Some(installation) = &installation {
            self.say(Say::Installing(group));
            manager.install_controller(installation).await?;
        } else if self.pull_config.is_some() {
            manager.apply(&logins.secrets()).await?;
        }
        for subscription in &subscriptions {
            self.say(Say::Subscribing(&subscription.name, &subscription.spec.url));
            manager.apply(&subscription.objects(group)).await?;
        }
        let has_controller = installation.is_some() || survey.controller != Controller::Absent;
        if installation.is_some() {
            manager
                .wait_for_controller(self.timeout, |cause| self.say(Say::Waiting(cause)))
                .await?;
        }
        if has_controller {
            for subscription in &subscriptions {
                let digest = subscription.verify(fetcher).await?;
                manager
                    .wait_for_repository(&subscription.name, digest, self.timeout)
                    .await?;
            }
        }
        let is_subscribed = !subscriptions.is_empty() || !survey.repositories.is_empty();
        Ok(output::line(self.text(Say::Done {
            group,
            has_controller,
            is_subscribed,
        }))?)
    }

    fn names_options(&self) -> bool {
        self.controller.reset || !self.controller.flags(&self.fetcher).is_empty()
    }

    /// The image to install, if the controller is to be installed at all.
    fn source(
        &self,
        registry: Option<&ImageRef>,
        survey: &ClusterInfo,
    ) -> anyhow::Result<Option<Source>> {
        if self.action == Action::KindsOnly {
            return Ok(None);
        }
        if let Controller::Appliance | Controller::Other(_) = survey.controller {
            ensure!(
                self.image.is_none(),
                self.text(Say::Foreign(&survey.controller))
            );
            self.say(Say::Foreign(&survey.controller));
            return Ok(None);
        }
        let source = match (&self.image, registry) {
            (Some(image), _) => Source::Given(image.parse()?),
            (None, Some(registry)) => Source::Own(
                registry
                    .join("kubepkg-controller")?
                    .tagged(env!("CARGO_PKG_VERSION"))?,
            ),
            (None, None) if survey.controller == Controller::Absent => {
                bail!(self.text(Say::TwoWays))
            }
            (None, None) => match survey.image().filter(|_| self.names_options()) {
                Some(image) => Source::Given(image.parse()?),
                None => return Ok(None),
            },
        };
        ensure!(
            survey.platforms.contains(PLATFORM),
            self.text(Say::NoNode(&survey.platforms))
        );
        Ok(Some(source))
    }

    async fn publish(&self, registry: &ImageRef) -> anyhow::Result<()> {
        self.say(Say::Publishing(registry));
        let to = Destination::Registry(format!("oci://{registry}"));
        let published = built_in()
            .publish(&self.fetcher, &self.components(), &to, &self.without)
            .await?;
        for missing in &published.unavailable {
            self.say(Say::LeftOut(&missing.package, &missing.cause));
        }
        Ok(())
    }

    /// Prints the objects as YAML, with the Secrets' content hidden.
    fn show(
        &self,
        group: &str,
        installation: Option<&Installation>,
        subscriptions: &[Subscription],
    ) -> anyhow::Result<()> {
        let mut objects = kubepkg::crds(group);
        objects.extend(
            installation
                .iter()
                .flat_map(|installation| installation.objects(group)),
        );
        objects.extend(
            subscriptions
                .iter()
                .flat_map(|subscription| subscription.objects(group)),
        );
        for mut object in objects {
            if object["kind"] == "Secret" {
                object["data"] = "***".into();
            }
            output::line(format!(
                "---\n{}",
                userfiles::yaml::value_to_string(&object).trim_end()
            ))?;
        }
        self.say(Say::NothingChanged);
        Ok(())
    }

    async fn uninstall(&self, survey: ClusterInfo) -> anyhow::Result<()> {
        let Some(manager) = survey.manager else {
            return Ok(output::line(self.text(Say::NothingToRemove))?);
        };
        if let Controller::Appliance | Controller::Other(_) = survey.controller {
            bail!(self.text(Say::NotOursToRemove(&survey.controller)));
        }
        if self.action == Action::Purge {
            let packages = Vec::from_iter(manager.list().await?.into_iter().map(|row| row.name));
            let repositories = Vec::from_iter(survey.repositories.into_keys());
            output::line(self.text(Say::ToBePurged {
                packages: &packages,
                repositories: &repositories,
            }))?;
        }
        if self.dry_run {
            self.say(Say::NothingChanged);
            return Ok(());
        }
        confirm(self.language, self.yes || self.action != Action::Purge)?;
        manager.uninstall_controller(self.timeout).await?;
        if self.action == Action::Purge {
            manager.purge().await?;
        }
        Ok(output::line(self.text(Say::Removed {
            purged: self.action == Action::Purge,
        }))?)
    }
}
