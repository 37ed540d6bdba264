//! The commands that both programs have: `kubepkg COMMAND` is `1sctl пакеты КОМАНДА`.

mod adopt;
mod audit;
mod bootstrap;
mod bundle;
mod context;
mod diff;
mod flags;
mod fleet;
mod install;
pub mod listings;
mod matching;
mod names;
mod operator;
mod plan;
mod plans;
mod publish;
mod recipes;
mod remove;
mod render;
mod repo;
mod request;
mod rollback;
mod selection;
mod status;
mod trust;

use clap::Subcommand;
use wording::{Message, message};

pub use bootstrap::Bootstrap;
pub use context::Context;
use flags::Listing;
pub use flags::{Asking, GroupFlag, asks_for_json};
pub use publish::Publish;

use crate::failure::Failure;
use crate::translation::{Translated, is_russian};

// `1sctl` also has these at its top.
#[derive(Subcommand)]
pub enum Everyday {
    /// List the packages on offer
    #[command(listing(), ru("прайс", "Показать, что можно закупить"))]
    Search {
        /// A part of a name or of a description
        #[arg(ru("СЛОВО", "Часть наименования или описания"))]
        term: Option<String>,
    },
    /// Show what `install` would do, and change nothing
    #[command(
        listing(),
        ru("смета", "Показать, что сделает закупка, ничего не меняя")
    )]
    Plan(plan::Plan),
    /// Install or upgrade packages, with all that they require
    #[command(ru("закупить", "Установить или обновить пакеты со всем, что им нужно"))]
    Install(install::Install),
    /// List the installed packages
    #[command(listing(), ru("остатки", "Показать закупленные пакеты"))]
    List,
    /// Remove packages; their CRDs, volumes and namespaces stay unless asked
    #[command(ru(
        "списать",
        "Удалить пакеты; их расширения, тома и подразделения остаются"
    ))]
    Remove(remove::Remove),
    /// Go back to an earlier revision, and stay there
    #[command(ru("сторно", "Вернуть пакет к прежней редакции и оставить на ней"))]
    Rollback(rollback::Rollback),
}

#[derive(Subcommand)]
pub enum Command {
    Bootstrap(Bootstrap),
    #[command(flatten)]
    Everyday(Everyday),
    /// List a package's revisions
    #[command(listing(), ru("история", "Показать редакции пакета"))]
    History {
        /// The package
        #[arg(value_parser = names::package(), ru("ПАКЕТ", "Пакет"))]
        package: String,
    },
    /// Show a package's objects as a tree, each with its health and the cause of any trouble
    #[command(
        listing(),
        ru(
            "состояние",
            "Показать объекты пакета деревом, с их состоянием и причинами"
        )
    )]
    Status {
        /// The package
        #[arg(value_parser = names::package(), ru("ПАКЕТ", "Пакет"))]
        package: String,
    },
    /// Show what is in a package or a chart
    #[command(subcommand, ru("показать", "Показать содержимое пакета или чарта"))]
    Show(plan::Show),
    /// Print the objects that `install` would apply; with --chart it needs no cluster
    #[command(ru(
        "развернуть",
        "Напечатать объекты, которые записала бы закупка; с --чарт кластер не нужен"
    ))]
    Template(plan::Template),
    /// Take over a Helm release, or objects and fields that are in a package's way
    #[command(ru(
        "оприходовать",
        "Принять на учёт релиз Helm или чужие объекты и поля, которые мешают пакету"
    ))]
    Adopt(adopt::Adopt),
    /// Keep packages at their versions
    #[command(ru("закрепить", "Оставить пакеты на их версиях"))]
    Hold(flags::Packages),
    /// Let held packages follow their constraints again
    #[command(ru("открепить", "Снова обновлять закреплённые пакеты"))]
    Unhold(flags::Packages),
    /// Have the controller leave packages alone: no upgrades, and no repairs
    #[command(ru(
        "приостановить",
        "Не обновлять пакеты и не исправлять в них чужие правки"
    ))]
    Suspend(flags::Packages),
    /// Have the controller look after suspended packages again
    #[command(ru("возобновить", "Снова следить за приостановленными пакетами"))]
    Resume(status::Resume),
    /// Subscriptions, keys and indexes
    #[command(subcommand_required = !is_russian(), arg_required_else_help = !is_russian())]
    #[command(ru("поставщики", "Подписки на прайс-листы, ключи и индексы"))]
    Repo {
        #[command(subcommand)]
        command: Option<repo::Command>,
    },
    /// The clusters that this one, as a hub, installs packages on
    #[command(
        subcommand,
        ru("филиалы", "Кластеры, которым этот, как центр, рассылает пакеты")
    )]
    Cluster(fleet::Members),
    /// How a hub's PackageSets stand on its clusters
    #[command(
        subcommand,
        ru("наборы", "Как наборы пакетов центра разошлись по филиалам")
    )]
    Set(fleet::Sets),
    /// Run the controller in the foreground
    #[command(ru("оператор", "Запустить контроллер пакетного менеджера"))]
    Operator(operator::Operator),
    /// Start a recipe from a chart or from manifests
    #[command(ru("рецепт", "Завести рецепт по чарту или по манифестам"))]
    Init(recipes::Init),
    /// Build and render recipes, and check what they declare
    #[command(ru(
        "проверить",
        "Собрать рецепты и сверить получившиеся объекты с тем, что в них заявлено"
    ))]
    Validate(recipes::Validate),
    /// Print the pinned images of a recipe, for its `images` list
    #[command(ru(
        "образы",
        "Напечатать закреплённые образы рецепта для его списка images"
    ))]
    Images(recipes::Images),
    Publish(Publish),
    /// Push this program as the controller's image, with a Helm chart that installs it
    #[command(
        listing(),
        ru(
            "выложить-контроллер",
            "Положить в реестр эту программу как образ контроллера и чарт для его установки"
        )
    )]
    PublishController(bootstrap::PublishController),
    /// Withdraw a published version: it is never newly chosen
    #[command(ru(
        "отозвать",
        "Отозвать опубликованную версию: заново её больше не выберут"
    ))]
    Yank(publish::Yank),
    /// Build recipes into a registry, and write their PackageSources for `repo index`
    #[command(ru(
        "собрать",
        "Собрать рецепты в реестр и записать их PackageSource для «поставщики индекс»"
    ))]
    Build(recipes::Build),
    /// Push a folder of charts as an OCI artifact, for a hand-written PackageSource
    #[command(ru(
        "отправить",
        "Отправить папку чартов в реестр для PackageSource, написанного вручную"
    ))]
    Push(recipes::Push),
    /// Roots of trust, and signing by several people
    #[command(
        subcommand,
        ru("доверие", "Корни доверия и подпись несколькими людьми")
    )]
    Trust(trust::Command),
    /// Carry packages to a site with no internet
    #[command(subcommand, ru("комплект", "Перенести пакеты туда, где нет интернета"))]
    Bundle(bundle::Command),
    /// Print a CycloneDX bill of materials for packages and their requirements
    #[command(ru(
        "состав",
        "Напечатать состав пакетов и всего, что им нужно, в формате CycloneDX"
    ))]
    Sbom(audit::Sbom),
    /// Count the known vulnerabilities in packages' images, with trivy
    #[command(
        listing(),
        ru(
            "уязвимости",
            "Подсчитать известные уязвимости в образах пакетов программой trivy"
        )
    )]
    Scan(audit::Scan),
    /// Print packages and their requirements as the objects of Flux, Argo CD or helmfile
    #[command(ru(
        "переложить",
        "Напечатать пакеты и всё, что им нужно, для Flux, Argo CD или helmfile"
    ))]
    Render(render::Render),
    /// Print the versions that fit a constraint; exit 1 if none does, 2 if the input is invalid
    #[command(ru(
        "сверить",
        "Напечатать версии, подходящие под ограничение; код 1, если таких нет, и 2 при ошибке в записи"
    ))]
    Match(matching::Match),
}

impl Everyday {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Failure> {
        Ok(match self {
            Self::Search { term } => listings::search(context, &term.unwrap_or_default()).await,
            Self::Plan(command) => return command.run(context).await,
            Self::Install(command) => command.run(context).await,
            Self::List => listings::list(context).await,
            Self::Remove(command) => command.run(context).await,
            Self::Rollback(command) => command.run(context).await,
        }?)
    }
}

impl Command {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Failure> {
        Ok(match self {
            Self::Bootstrap(command) => command.run(context).await,
            Self::Everyday(command) => return command.run(context).await,
            Self::History { package } => listings::history(context, &package).await,
            Self::Status { package } => status::status(context, &package).await,
            Self::Show(command) => command.run(context).await,
            Self::Template(command) => command.run(context).await,
            Self::Suspend(flags) => status::suspend(context, &flags.packages).await,
            Self::Resume(command) => command.run(context).await,
            Self::PublishController(command) => command.run(context).await,
            Self::Adopt(command) => command.run(context).await,
            Self::Hold(flags) => hold(context, &flags.packages, true).await,
            Self::Unhold(flags) => hold(context, &flags.packages, false).await,
            Self::Repo { command } => command.unwrap_or(repo::Command::List).run(context).await,
            Self::Cluster(command) => command.run(context).await,
            Self::Set(command) => command.run(context).await,
            Self::Operator(command) => command.run(context).await,
            Self::Init(command) => command.run(context).await,
            Self::Validate(command) => return command.run(context).await,
            Self::Images(command) => command.run(context).await,
            Self::Publish(command) => command.run(context).await,
            Self::Yank(command) => command.run(context).await,
            Self::Build(command) => command.run(context).await,
            Self::Push(command) => command.run(context).await,
            Self::Trust(command) => command.run(context),
            Self::Bundle(command) => command.run(context).await,
            Self::Sbom(command) => command.run(context).await,
            Self::Scan(command) => command.run(context).await,
            Self::Render(command) => command.run(context).await,
            Self::Match(command) => return command.run(context),
        }?)
    }
}

async fn hold(context: &Context<'_>, names: &[String], hold: bool) -> Result<(), Message> {
    let manager = context.manager().await?;
    for name in names {
        manager.hold(name, hold).await?;
        context.say(match hold {
            true => message!("held", name),
            false => message!("unheld", name),
        })?;
    }
    Ok(())
}
