//! `plan`, `template` and `show values`: the commands that only look.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use operations::packages::{self, ChartSource, InstallOptions};
use serde_json::json;
use wording::{Message, bail, ensure};

use super::request::{RequestFlags, SourceFlags, make_plan};
use super::{Context, diff, names, plans};
use crate::failure::Failure;
use crate::output;
use crate::translation::Translated;

/// 1 is a failure, and 2 a mistake on the command line.
const HAS_CHANGES: u8 = 3;

#[derive(Args)]
#[command(mut_arg("packages", |flag| flag.required_unless_present_any(["files", "values_files"])))]
pub struct Plan {
    #[command(flatten)]
    request: RequestFlags,
    /// Show what applying the Packages in this file or folder would do; with no PACKAGE, -f means this
    #[arg(long = "filename", value_name = "PATH", conflicts_with_all = ["packages", "from"])]
    #[arg(ru(
        "--файл ПУТЬ",
        "Показать, что сделают пакеты из этого файла YAML или папки; без ПАКЕТА то же значит -f"
    ))]
    files: Vec<PathBuf>,
    /// Also show the objects and fields that would change; Secrets are masked
    #[arg(
        long,
        ru(
            "--подробно",
            "Показать и объекты с полями, которые изменятся; секреты скрыты"
        )
    )]
    diff: bool,
    /// Exit with 3 if anything would change
    #[arg(
        long,
        ru("--код-возврата", "Завершиться с кодом 3, если что-то изменится")
    )]
    exit_code: bool,
}

impl Plan {
    pub async fn run(mut self, context: &Context<'_>) -> Result<(), Failure> {
        let terminal = context.terminal;
        if self.request.packages.is_empty() && self.request.from.is_none() {
            self.files.append(&mut self.request.values.values_files);
        }
        let options = self.request.options(context)?;
        let (access, whole) = (options.access.clone(), self.diff || !self.files.is_empty());
        let (manager, plan) = match &self.files[..] {
            [] => make_plan(context, options, false).await?,
            files => {
                let is_bare = options.settings.is_empty()
                    && options.without.is_empty()
                    && options.build.is_none()
                    && options.variant.is_none()
                    && options.repository.is_none()
                    && options.chart.is_none()
                    && options.placement == Default::default();
                ensure!(is_bare, "plan-files-alone");
                let manager = context.manager().await?;
                let plan = packages::plan_files(&manager, files, &terminal).await?;
                (manager, plan)
            }
        };
        let changes = match whole {
            true => manager.preview(&plan, &access).await?,
            false => packages::upgrade_consequences(&manager, &plan, &access, &terminal).await,
        };
        let objects = Some(&changes).filter(|changes| whole || !changes.is_empty());
        let json = json!({"steps": plans::as_json(&plan), "objects": objects});
        context.show(&json, || {
            let objects = objects.map(|all| format!("\n\n{}", diff::describe(terminal, all)));
            plans::describe(terminal, &plan) + &objects.unwrap_or_default()
        })?;
        packages::ensure_accepted(&changes)?;
        match self.exit_code && plan.has_changes() {
            true => Err(Failure::Exit(HAS_CHANGES)),
            false => Ok(()),
        }
    }
}

#[derive(Args)]
pub struct Template {
    #[command(flatten)]
    request: RequestFlags,
}

impl Template {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let options = self.request.options(context)?;
        let access = options.access.clone();
        let objects = match (&options.chart, &options.packages[..]) {
            (Some(ChartSource::Address(chart)), [name]) => {
                let namespace = options.placement.namespace.as_deref().unwrap_or("default");
                (chart.template(name, namespace, &options.settings, &access)).await?
            }
            _ => {
                let (manager, plan) = make_plan(context, options, false).await?;
                manager.template(&plan, &access).await?
            }
        };
        Ok(output::documents(&objects)?)
    }
}

#[derive(Subcommand)]
pub enum Show {
    /// Print the default values of a package's charts, or of a chart
    #[command(ru(
        "значения",
        "Напечатать значения по умолчанию из чартов пакета или из чарта"
    ))]
    Values {
        /// NAME or NAME@CONSTRAINT
        #[arg(required_unless_present = "chart", conflicts_with = "chart", value_parser = names::package())]
        #[arg(ru("ПАКЕТ", "ИМЯ или ИМЯ@ОГРАНИЧЕНИЕ"))]
        package: Option<String>,
        #[command(flatten)]
        source: SourceFlags,
    },
}

impl Show {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let Self::Values { package, source } = self;
        let options = source.options(context, Vec::from_iter(package));
        let text = match &options.chart {
            Some(ChartSource::Address(chart)) => chart.default_values(&options.access).await?,
            _ => default_values(context, options).await?,
        };
        let is_harmless = |c: &char| !c.is_control() || matches!(c, '\n' | '\t');
        Ok(output::line(String::from_iter(
            text.trim_end().chars().filter(is_harmless),
        ))?)
    }
}

/// Several components are several documents, each under its name.
async fn default_values(context: &Context<'_>, options: InstallOptions) -> Result<String, Message> {
    let access = options.access.clone();
    let (manager, plan) = make_plan(context, options, false).await?;
    Ok(match &manager.default_values(&plan, &access).await?[..] {
        [] => bail!("show-no-components"),
        [(_, only)] => only.clone(),
        all => String::from_iter(
            all.iter()
                .map(|(name, text)| format!("--- # {name}\n{}\n", text.trim_end())),
        ),
    })
}
