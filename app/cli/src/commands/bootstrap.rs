//! `bootstrap`, and `publish-controller`, which spares it a registry.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::GoDuration;
use operations::Reporter;
use operations::bootstrap::{self, ControllerOptions, Outcome, Uninstall};
use wording::{Message, message};

use super::Context;
use super::flags::{ControllerFlags, MirrorFlags, NetworkFlags};
use super::listings::cell;
use crate::translation::Translated;
use crate::{durations, output};

/// `пакеты.бух`, as the API spells it.
const RUSSIAN_GROUP: &str = "xn--80akoss8c.xn--90a0bg";

/// Install the package manager in a cluster
#[derive(Args)]
#[command(ru(
    "ввод-начальных-остатков",
    "Поставить в кластер пакетный менеджер и подписать его на прайс-листы"
))]
pub struct Bootstrap {
    /// Put the controller's image and the built-in price list here, and use them
    #[arg(long, value_name = "HOST/PATH")]
    #[arg(ru(
        "--реестр УЗЕЛ/ПУТЬ",
        "Положить сюда образ контроллера и встроенный прайс-лист и пользоваться ими"
    ))]
    registry: Option<String>,
    /// Use this image of the controller; a release's build has its own by default
    #[arg(long, ru("--образ ОБРАЗ", "Взять готовый образ контроллера"))]
    image: Option<String>,
    /// Subscribe to this price list; may be repeated, each with its --key
    #[arg(long, value_name = "URL")]
    #[arg(ru(
        "--прайс-лист АДРЕС",
        "Подписаться на прайс-лист; можно повторять, каждый со своим --ключ"
    ))]
    price_list: Vec<String>,
    /// The public key of a --price-list
    #[arg(
        long,
        value_name = "FILE",
        ru("--ключ ФАЙЛ", "Открытый ключ прайс-листа")
    )]
    key: Vec<PathBuf>,
    /// Leave this package out of the built-in price list
    #[arg(long, value_name = "PACKAGE", requires = "registry")]
    #[arg(ru("--без ПАКЕТ", "Не включать этот пакет во встроенный прайс-лист"))]
    without: Vec<String>,
    /// A Docker config whose logins only pull; packages' namespaces get these and no others
    #[arg(long, value_name = "FILE")]
    #[arg(ru(
        "--пароли-загрузки ФАЙЛ",
        "Файл настроек Docker с паролями только для чтения; пакеты получают лишь их"
    ))]
    pull_config: Option<PathBuf>,
    /// Install only the CRDs; the controller is then run with `kubepkg operator`
    #[arg(long, conflicts_with = "image")]
    #[arg(ru(
        "--без-контроллера",
        "Поставить только виды; контроллер тогда запускают командой «1sctl пакеты оператор»"
    ))]
    no_controller: bool,
    /// Remove the controller, leaving workloads and records
    #[arg(long, conflicts_with_all = ["registry", "image", "price_list", "pull_config", "no_controller"])]
    #[arg(conflicts_with_all = ["mirror", "registry_secrets", "values_secret", "namespace_labels"])]
    #[arg(conflicts_with_all = ["image_policy", "image_policy_exclude"])]
    #[arg(conflicts_with_all = ["package_workers", "retry_backoff", "retry_backoff_max", "reset_options"])]
    #[arg(ru("--снять", "Снять контроллер, оставив приложения и учёт"))]
    uninstall: bool,
    /// With --uninstall, also erase the CRDs and records; workloads stay
    #[arg(long, requires = "uninstall")]
    #[arg(ru(
        "--с-учётом",
        "Вместе с --снять стереть виды и учёт; приложения останутся"
    ))]
    purge: bool,
    /// Run the checks and print the objects, changing nothing
    #[arg(
        long,
        ru("--пробно", "Всё проверить и показать объекты, ничего не меняя")
    )]
    dry_run: bool,
    /// How long to wait for the controller, and then for the price lists
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = durations::parse)]
    #[arg(ru("--таймаут СРОК", "Сколько ждать контроллер, а затем прайс-листы"))]
    timeout: GoDuration,
    /// Do not ask before --purge
    #[arg(long, short, ru("--да", "Не спрашивать перед --с-учётом"))]
    yes: bool,
    #[command(
        flatten,
        next_help_heading = "The controller's options; those that are not named are kept"
    )]
    mirror: MirrorFlags,
    #[command(flatten)]
    controller: ControllerFlags,
    /// First drop the arguments, replicas, resources and node selector that the controller has
    #[arg(
        long,
        ru(
            "--сбросить-параметры",
            "Сначала забыть аргументы, реплики, ресурсы и выбор узлов, заданные контроллеру"
        )
    )]
    reset_options: bool,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Bootstrap {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        match self.uninstall {
            true => self.remove(context).await,
            false => self.install(context).await,
        }
    }

    async fn install(self, context: &Context<'_>) -> Result<(), Message> {
        let terminal = context.terminal;
        let own_group = match context.is_russian() {
            true => RUSSIAN_GROUP,
            false => kubepkg::DEFAULT_GROUP,
        };
        let request = bootstrap::Bootstrap {
            group: context.group.as_deref().unwrap_or(own_group).to_owned(),
            kinds_only: self.no_controller,
            registry: self.registry,
            image: self.image,
            released_image: crate::built_in().controller_image,
            price_lists: self.price_list,
            keys: self.key,
            without: self.without,
            pull_config: self.pull_config,
            fetcher: self.network.fetcher()?,
            controller: ControllerOptions {
                mirror: self.mirror.mirror,
                registry_secrets: self.mirror.registry_secrets,
                values_secret: self.controller.values_secret,
                namespace_labels: self.controller.namespace_labels,
                image_policy: self.controller.image_policy,
                image_policy_exclude: self.controller.image_policy_exclude,
                package_workers: self.controller.package_workers,
                retry_backoff: self.controller.retry_backoff,
                retry_backoff_max: self.controller.retry_backoff_max,
                reset: self.reset_options,
            },
        };
        let plan = request.plan(context.client().await?, &terminal).await?;
        if self.dry_run {
            output::documents(&plan.objects())?;
            terminal.progress(message!("dry-run"));
            return Ok(());
        }
        let reporter = terminal.shared();
        let outcome = plan.apply(crate::built_in(), self.timeout.0, &reporter);
        Ok(terminal.line(match outcome.await? {
            Outcome::NoController { group } => message!("bootstrap-no-controller", group),
            Outcome::NoSubscriptions => message!("bootstrap-no-subscriptions"),
            Outcome::Ready => message!("bootstrap-ready"),
        })?)
    }

    async fn remove(self, context: &Context<'_>) -> Result<(), Message> {
        let terminal = context.terminal;
        let Some(plan) = Uninstall::plan(context.client().await?, self.purge).await? else {
            return Ok(terminal.line(message!("bootstrap-nothing-to-remove"))?);
        };
        if let Some(purge) = &plan.purge {
            let packages = cell(&purge.packages.join(", "));
            let repositories = cell(&purge.repositories.join(", "));
            terminal.line(message!("bootstrap-to-be-purged", packages, repositories))?;
        }
        if self.dry_run {
            terminal.progress(message!("dry-run"));
            return Ok(());
        }
        terminal.confirm(self.yes || !self.purge)?;
        plan.apply(self.timeout.0).await?;
        Ok(terminal.line(match self.purge {
            true => message!("bootstrap-purged"),
            false => message!("bootstrap-removed"),
        })?)
    }
}

#[derive(Args)]
pub struct PublishController {
    /// Where the image and the chart go
    #[arg(
        value_name = "HOST/PATH",
        ru("УЗЕЛ/ПУТЬ", "Куда положить образ и чарт")
    )]
    registry: String,
    #[command(flatten)]
    network: NetworkFlags,
}

impl PublishController {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (fetcher, reporter) = (self.network.fetcher()?, context.terminal.shared());
        let (image, chart) =
            bootstrap::publish_controller(&fetcher, &self.registry, &reporter).await?;
        let chart = format!("oci://{chart}");
        context.show(&serde_json::json!({"image": image, "chart": chart}), || {
            context
                .terminal
                .text(message!("controller-published", image, chart))
        })
    }
}
