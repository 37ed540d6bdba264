//! `rollback`.

use std::io::IsTerminal;

use clap::Args;
use operations::packages;
use wording::{Message, message};

use super::flags::Asking;
use super::listings::{kept, lines, with_build};
use super::{Context, diff, names};
use crate::translation::Translated;

#[derive(Args)]
pub struct Rollback {
    /// The package
    #[arg(value_parser = names::package(), ru("ПАКЕТ", "Пакет"))]
    package: String,
    /// The revision, instead of the previous good one
    #[arg(long, value_name = "REVISION")]
    #[arg(ru("--к РЕДАКЦИЯ", "Редакция вместо предыдущей проведённой"))]
    to: Option<i64>,
    /// Only show what would happen to each object
    #[arg(long, ru("--пробно", "Только показать, что станет с каждым объектом"))]
    dry_run: bool,
    #[command(flatten)]
    asking: Asking,
}

impl Rollback {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (manager, terminal, name) = (context.manager().await?, context.terminal, &self.package);
        let target = manager.rollback_target(name, self.to).await?;
        let (revision, version) = (target.revision, with_build(&target.version, target.build));
        if self.dry_run {
            let changes = manager.preview_rollback(name, revision).await?;
            context.show(&changes, || diff::describe(terminal, &changes))?;
            return packages::ensure_accepted(&changes);
        }
        if !self.asking.yes {
            let changes =
                packages::rollback_consequences(&manager, name, revision, &terminal).await;
            diff::print_any(context, &changes)?;
            // Going back is what one does in a hurry, and from scripts.
            terminal.confirm(changes.is_empty() || !std::io::stdin().is_terminal())?;
        }
        let targets = [manager.rollback(name, &target).await?];
        let Some(timeout) = self.asking.limit_for(&manager, &targets).await else {
            return context.say(message!("rollback-begun", name, version, revision));
        };
        let rows = packages::wait(&manager, &targets, timeout, &terminal).await?;
        let done = terminal.text(message!("rollback-done", name, version, revision));
        context.print(done + &lines(terminal, rows.iter().flat_map(|row| kept(name, &row.kept))))
    }
}
