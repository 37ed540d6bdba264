//! `remove`.

use clap::Args;
use kubepkg::api::Kept;
use kubepkg::{RemovalOptions, RemovalPlan};
use operations::packages;
use wording::{Message, message};

use super::Context;
use super::flags::{Asking, Packages};
use crate::translation::Translated;

#[derive(Args)]
pub struct Remove {
    #[command(flatten)]
    named: Packages,
    /// Also remove requirements that nothing needs any more
    #[arg(
        long,
        ru(
            "--с-ненужными",
            "Списать и то, что было закуплено для других и больше не нужно"
        )
    )]
    autoremove: bool,
    /// Let the packages that require these do without them
    #[arg(
        long,
        ru("--исключить", "Пусть пакеты, которым эти нужны, обходятся без них")
    )]
    exclude: bool,
    /// Also delete their CRDs, with every object of those kinds
    #[arg(
        long,
        ru(
            "--удалить-расширения",
            "Удалить и их CRD со всеми объектами этих видов"
        )
    )]
    delete_crds: bool,
    /// Also delete their volumes and claims
    #[arg(long, ru("--удалить-тома", "Удалить и их тома с заявками"))]
    delete_claims: bool,
    /// Also delete the Namespace objects in their charts, with all that is in them
    #[arg(
        long,
        ru(
            "--удалить-подразделения",
            "Удалить и подразделения из их чартов со всем содержимым"
        )
    )]
    delete_namespaces: bool,
    /// Do not run their delete hooks
    #[arg(long, ru("--без-обработчиков", "Не запускать их обработчики удаления"))]
    no_hooks: bool,
    #[command(flatten)]
    asking: Asking,
}

impl Remove {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (manager, terminal) = (context.manager().await?, context.terminal);
        let options = RemovalOptions {
            autoremove: self.autoremove,
            exclude: self.exclude,
            delete_crds: self.delete_crds,
            delete_claims: self.delete_claims,
            delete_namespaces: self.delete_namespaces,
            skip_hooks: self.no_hooks,
        };
        let plan = manager.plan_removal(&self.named.packages, options).await?;
        context.say(describe(&plan))?;
        terminal.confirm(self.asking.yes)?;
        let targets = manager.remove(&plan).await?;
        let Some(timeout) = self.asking.limit_for(&manager, &targets).await else {
            return context.say(message!("remove-begun", names = plan.packages));
        };
        packages::wait(&manager, &targets, timeout, &terminal).await?;
        context.say(message!("remove-done", names = plan.packages))
    }
}

fn describe(plan: &RemovalPlan) -> Message {
    let mut lines = Vec::new();
    if !plan.absent.is_empty() {
        lines.push(message!("remove-absent", names = plan.absent));
    }
    lines.push(message!("remove-planned", names = plan.packages));
    for (requirer, ignored) in &plan.excluded {
        lines.push(message!("remove-excluded", requirer, ignored = *ignored));
    }
    for name in &plan.orphaned {
        lines.push(message!("remove-orphaned", name));
    }
    if !plan.kept.is_empty() {
        lines.push(message!("remove-kept"));
    }
    for Kept { object, command } in &plan.kept {
        lines.push(Message::verbatim(format!("  {object}\n      {command}")));
    }
    if !plan.lost.is_empty() {
        lines.push(message!("remove-lost"));
    }
    for (object, count) in &plan.lost {
        lines.push(match count {
            Some(count) => message!("remove-lost-kind", object, count),
            None => Message::verbatim(format!("  {object}")),
        });
    }
    Message::join(lines, "\n")
}
