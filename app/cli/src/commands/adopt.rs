//! `adopt`.

use clap::Args;
use kubepkg::Loss;
use operations::packages::{self, ChartSource};
use wording::{Context as _, Message, message};

use super::flags::Asking;
use super::install::apply;
use super::request::{SourceFlags, make_plan};
use super::{Context, diff, names, plans};
use crate::translation::Translated;

#[derive(Args)]
pub struct Adopt {
    /// A Helm release, or a package: NAME, for the version that runs, or NAME@CONSTRAINT
    #[arg(value_parser = names::package())]
    #[arg(ru(
        "ПАКЕТ",
        "Релиз Helm или пакет: ИМЯ, чтобы остаться на работающей версии, или ИМЯ@ОГРАНИЧЕНИЕ"
    ))]
    package: String,
    /// The Helm release of a component, if it is not found or there are several
    #[arg(long, value_name = "NAME=NAMESPACE/RELEASE")]
    #[arg(ru(
        "--компонент ИМЯ=ПОДРАЗДЕЛЕНИЕ/РЕЛИЗ",
        "Релиз Helm для компонента, если он не найден или их несколько"
    ))]
    component: Vec<String>,
    #[command(flatten)]
    source: SourceFlags,
    /// Take the chart from Helm's record, even though a repository offers this name
    #[arg(long, conflicts_with = "chart")]
    #[arg(ru(
        "--из-записи",
        "Взять чарт из записи Helm, даже если такое имя есть в прайсе"
    ))]
    from_record: bool,
    /// Take the release as it was rendered, for a chart that renders differently each time
    #[arg(long, conflicts_with = "chart")]
    #[arg(ru(
        "--как-есть",
        "Принять релиз в готовом виде, если чарт каждый раз даёт разное"
    ))]
    as_rendered: bool,
    /// Accept that objects which the package lacks are deleted
    #[arg(
        long,
        ru(
            "--разрешить-удаление",
            "Согласиться на удаление объектов, которых нет в пакете"
        )
    )]
    allow_delete: bool,
    /// Accept that pods are restarted or stopped
    #[arg(
        long,
        ru(
            "--разрешить-перезапуск",
            "Согласиться на перезапуск или остановку подов"
        )
    )]
    allow_restart: bool,
    /// Accept that Secrets' data is overwritten
    #[arg(
        long,
        ru(
            "--разрешить-перезапись",
            "Согласиться на перезапись данных в секретах"
        )
    )]
    allow_overwrite: bool,
    #[command(flatten)]
    asking: Asking,
}

/// Reads `COMPONENT=NAMESPACE/RELEASE`.
fn release(typed: &str) -> Result<(String, (String, String)), Message> {
    let (component, (namespace, name)) = typed
        .split_once('=')
        .and_then(|(component, release)| Some((component, release.split_once('/')?)))
        .context(|| message!("flag-release", typed))?;
    Ok((component.into(), (namespace.into(), name.into())))
}

impl Adopt {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let terminal = context.terminal;
        let allowed = [
            self.allow_delete.then_some(Loss::Delete),
            self.allow_restart.then_some(Loss::Restart),
            self.allow_overwrite.then_some(Loss::Overwrite),
        ];
        let allowed = Vec::from_iter(allowed.into_iter().flatten());
        let releases = self.component.iter().map(|typed| release(typed));
        let mut options = self.source.options(context, vec![self.package]);
        options.adopt = Some(Result::from_iter(releases)?);
        if self.from_record || self.as_rendered {
            let freeze = self.as_rendered;
            options.chart = Some(ChartSource::Record { freeze });
        }
        let access = options.access.clone();
        let (manager, plan) = make_plan(context, options, !self.asking.yes).await?;
        context.print(plans::describe(terminal, &plan))?;
        let preview = packages::preview_adoption(&manager, &plan, &access, &allowed, &terminal);
        if let Some(changes) = preview.await? {
            context.print(format!("\n{}", diff::describe(terminal, &changes)))?;
            packages::check_adoption(&plan, &changes, &allowed)?;
        }
        apply(context, &manager, &plan, &self.asking).await
    }
}
