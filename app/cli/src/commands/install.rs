//! `install`.

use std::io::IsTerminal;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use kubepkg::{InstallPlan, Manager};
use operations::Reporter;
use operations::packages;
use wording::{Message, message};

use super::flags::Asking;
use super::listings::package_table;
use super::request::{RequestFlags, make_plan};
use super::{Context, diff, plans};
use crate::translation::{Translated, is_russian};

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    request: RequestFlags,
    /// A memo, which for an hour lets packages be applied when the 1C calendar forbids it
    #[arg(long, hide = !is_russian(), value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    #[arg(ru(
        "--записка ТЕКСТ",
        "Служебная записка: час позволяет проводить пакеты, даже если календарь это запрещает"
    ))]
    memo: Option<String>,
    #[command(flatten)]
    asking: Asking,
}

impl Install {
    pub async fn run(mut self, context: &Context<'_>) -> Result<(), Message> {
        // A script that calls `1sctl` need not say yes.
        self.asking.yes |= context.is_russian() && !std::io::stdin().is_terminal();
        let (terminal, mut options) = (context.terminal, self.request.options(context)?);
        options.annotations = self
            .memo
            .map(packages::memo_annotations)
            .unwrap_or_default();
        let access = options.access.clone();
        let (manager, plan) = make_plan(context, options, !self.asking.yes).await?;
        context.print(plans::describe(terminal, &plan))?;
        if !self.asking.yes {
            let changes = packages::upgrade_consequences(&manager, &plan, &access, &terminal).await;
            diff::print_any(context, &changes)?;
        }
        apply(context, &manager, &plan, &self.asking).await
    }
}

/// Asks, writes the Packages, and waits.
pub async fn apply(
    context: &Context<'_>,
    manager: &Manager,
    plan: &InstallPlan,
    asking: &Asking,
) -> Result<(), Message> {
    let terminal = context.terminal;
    let changes = plan.has_changes();
    terminal.confirm(asking.yes || !changes)?;
    let targets = manager.install(plan).await?;
    let Some(timeout) = asking.limit_for(manager, &targets).await else {
        terminal.progress(match changes {
            true => message!("install-ordered"),
            false => message!("install-unchanged"),
        });
        return Ok(());
    };
    let rows = packages::wait(manager, &targets, timeout, &terminal).await?;
    context.show(&rows, || format!("\n{}", package_table(terminal, &rows)))?;
    for (name, mut text) in packages::notes(manager, plan, &rows, &terminal).await {
        text.retain(|c| !c.is_control() || matches!(c, '\n' | '\t'));
        let title = terminal.text(message!("install-notes", name));
        context.print(format!("\n{title}\n{}", text.trim()))?;
    }
    Ok(())
}
