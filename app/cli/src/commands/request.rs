//! The flags that say what is to be installed, and the plan that they come to.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::SecretRef;
use kubepkg::{InstallPlan, Manager, Placement, Settings};
use operations::packages::{ChartSource, InstallOptions, Planner};
use wording::{Message, message};

use super::flags::{AccessFlags, ChartFlags, ValueFlags, parsed};
use super::{Context, names};
use crate::translation::Translated;

#[derive(Args)]
pub struct SourceFlags {
    /// The variant to install
    #[arg(long, value_name = "NAME", ru("--вариант ИМЯ", "Вариант поставки"))]
    variant: Option<String>,
    /// Take the packages from this repository only
    #[arg(long, value_name = "NAME")]
    #[arg(ru("--поставщик ИМЯ", "Брать только у этого поставщика"))]
    repository: Option<String>,
    #[command(flatten)]
    chart: ChartFlags,
    /// Make it a further instance of this package, with releases of its own
    #[arg(long = "package", value_name = "PACKAGE", value_parser = names::package(), conflicts_with = "chart")]
    #[arg(ru(
        "--пакет ПАКЕТ",
        "Сделать его ещё одним экземпляром этого пакета, со своими релизами"
    ))]
    instance_of: Option<String>,
    /// The namespace of its releases; for a chart, the kubeconfig's by default
    #[arg(long, short, value_name = "NAME")]
    #[arg(ru(
        "--подразделение ИМЯ",
        "Куда ставить чарт или экземпляр; для чарта по умолчанию записанное в контексте"
    ))]
    namespace: Option<String>,
    /// Apply it with the rights of this service account, and no more
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = parsed::<SecretRef>)]
    #[arg(ru(
        "--учётная-запись ПОДРАЗДЕЛЕНИЕ/ИМЯ",
        "Проводить его с правами этой учётной записи, и не больше"
    ))]
    service_account: Option<SecretRef>,
    /// With false, it is ready as soon as its objects are written
    #[arg(long, value_name = "BOOL")]
    #[arg(ru(
        "--ждать-готовности true|false",
        "При false пакет считается проведённым, как только записаны его объекты"
    ))]
    wait_ready: Option<bool>,
    #[command(flatten)]
    access: AccessFlags,
}

impl SourceFlags {
    /// The options for these packages.
    pub fn options(self, context: &Context<'_>, mut packages: Vec<String>) -> InstallOptions {
        let chart = self.chart.address().map(ChartSource::Address);
        let mut namespace = self.namespace.or(context.namespace.map(str::to_owned));
        if context.is_russian() {
            namespace = namespace.map(|name| manifest::api_name(&name));
            if let ([name], true) = (
                &mut packages[..],
                chart.is_some() || self.instance_of.is_some(),
            ) {
                let (own, constraint) = name.split_at(name.find('@').unwrap_or(name.len()));
                *name = manifest::api_name(own) + constraint;
            }
        }
        InstallOptions {
            packages,
            chart,
            variant: self.variant,
            repository: self.repository,
            placement: Placement {
                instance_of: self.instance_of,
                namespace,
                service_account: self.service_account,
                wait: self.wait_ready,
            },
            access: self.access.into(),
            ..InstallOptions::default()
        }
    }
}

#[derive(Args)]
pub struct RequestFlags {
    /// NAME or NAME@CONSTRAINT, such as podinfo@~6.5
    #[arg(required_unless_present = "from", value_name = "PACKAGE", value_parser = names::package())]
    #[arg(ru(
        "ПАКЕТ",
        "ИМЯ или ИМЯ@ОГРАНИЧЕНИЕ, например бухгалтерия или podinfo@~6.5"
    ))]
    pub packages: Vec<String>,
    /// This build of the version, instead of the highest
    #[arg(long, value_name = "N")]
    #[arg(ru("--сборка НОМЕР", "Эта сборка версии, а не последняя"))]
    build: Option<u32>,
    #[command(flatten)]
    source: SourceFlags,
    /// Do without this requirement
    #[arg(long, value_name = "PACKAGE", value_parser = names::package())]
    #[arg(ru("--без ПАКЕТ", "Обойтись без этого пакета, хотя он и требуется"))]
    without: Vec<String>,
    /// Build the recipe in this folder and install that, without publishing it
    #[arg(long, value_name = "DIR", conflicts_with_all = ["chart", "instance_of"])]
    #[arg(ru(
        "--из КАТАЛОГ",
        "Собрать рецепт из этого каталога и поставить его, не публикуя"
    ))]
    pub from: Option<PathBuf>,
    #[command(flatten)]
    pub values: ValueFlags,
    /// Drop the earlier values first; otherwise the new ones are laid over them
    #[arg(
        long,
        ru(
            "--сбросить-значения",
            "Сначала забыть прежние значения; иначе новые ложатся поверх них"
        )
    )]
    reset_values: bool,
    /// The component that the values are for, if the package has several
    #[arg(long, value_name = "NAME")]
    #[arg(ru(
        "--компонент ИМЯ",
        "Компонент, которому даны значения, если их в пакете несколько"
    ))]
    component: Option<String>,
}

impl RequestFlags {
    pub fn options(self, context: &Context<'_>) -> Result<InstallOptions, Message> {
        let mut options = self.source.options(context, self.packages);
        // In `1sctl` that flag may be on every line, and must not move a product.
        if context.is_russian()
            && options.chart.is_none()
            && options.placement.instance_of.is_none()
        {
            options.placement.namespace = None;
        }
        Ok(InstallOptions {
            build: self.build,
            without: self.without,
            from: self.from,
            settings: Settings {
                component: self.component,
                reset: self.reset_values,
                ..self.values.settings()?
            },
            ..options
        })
    }
}

/// If it `may_ask`, it asks which repository an ambiguous name means.
pub async fn make_plan(
    context: &Context<'_>,
    options: InstallOptions,
    may_ask: bool,
) -> Result<(Manager, InstallPlan), Message> {
    let manager = match options.may_be_a_chart() {
        true => context.manager_or_none().await?,
        false => context.manager().await?,
    };
    let terminal = context.terminal;
    let mut planner = Planner::new(&manager, options, &terminal).await?;
    loop {
        let outcome = planner.plan(&terminal).await;
        if let Err(kubepkg::Error::Ambiguous {
            package,
            repositories,
        }) = &outcome
            && may_ask
        {
            let choice = repositories.join("/");
            let answer = terminal.ask(message!("install-which-repository", package, choice))?;
            if repositories.contains(&answer) {
                planner.choose(package, answer);
                continue;
            }
        }
        return Ok((manager.clone(), outcome?));
    }
}
