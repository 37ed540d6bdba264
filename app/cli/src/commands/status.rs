//! `status`, `suspend` and `resume`.

use clap::Args;
use kubepkg::{ComponentHealth, ObjectHealth, ObjectState};
use operations::packages;
use wording::{Message, message};

use super::Context;
use super::flags::{Asking, Packages};
use super::listings::{cell, package_table};
use crate::terminal::Terminal;

/// A line, and the lines under it.
struct Branch(String, Vec<String>);

fn tree(branches: Vec<Branch>) -> Vec<String> {
    let last = branches.len().saturating_sub(1);
    let lines = branches
        .into_iter()
        .enumerate()
        .flat_map(|(at, Branch(line, below))| {
            let (fork, stem) = if at == last {
                ("└─", "  ")
            } else {
                ("├─", "│ ")
            };
            let below = below.into_iter().map(move |line| format!("{stem} {line}"));
            [format!("{fork} {}", cell(&line))].into_iter().chain(below)
        });
    lines.collect()
}

fn component(terminal: Terminal, component: &ComponentHealth) -> Branch {
    let leaf = |one: &ObjectHealth| {
        let mark = match one.state {
            ObjectState::Ready => '✓',
            ObjectState::Waiting => '○',
            ObjectState::Failed => '✗',
        };
        let cause = one
            .cause
            .iter()
            .map(|cause| format!(": {}", terminal.text(cause)));
        Branch(
            format!("{mark} {}{}", one.object, String::from_iter(cause)),
            Vec::new(),
        )
    };
    let ComponentHealth {
        name,
        release,
        objects,
    } = component;
    let line = terminal.text(message!("status-component", name, release));
    Branch(line, tree(objects.iter().map(leaf).collect()))
}

pub async fn status(context: &Context<'_>, name: &str) -> Result<(), Message> {
    let (terminal, health) = (
        context.terminal,
        context.manager().await?.status(name).await?,
    );
    context.show(&health, || {
        let requires = health.requires.iter().map(|(name, ready)| {
            let line = message!("status-requires", name, ready = *ready);
            Branch(terminal.text(line), Vec::new())
        });
        let components = health.components.iter().map(|one| component(terminal, one));
        let lines = tree(requires.chain(components).collect()).join("\n");
        let table = package_table(terminal, std::slice::from_ref(&health.row));
        format!("{table}\n\n{name}\n{lines}").trim_end().to_owned()
    })
}

pub async fn suspend(context: &Context<'_>, names: &[String]) -> Result<(), Message> {
    let manager = context.manager().await?;
    for name in names {
        manager.suspend(name, true).await?;
        context.say(message!("suspended", name))?;
    }
    Ok(())
}

#[derive(Args)]
#[command(mut_arg("yes", |flag| flag.hide(true)))]
pub struct Resume {
    #[command(flatten)]
    named: Packages,
    #[command(flatten)]
    asking: Asking,
}

impl Resume {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (manager, mut targets) = (context.manager().await?, Vec::new());
        for name in &self.named.packages {
            targets.push(manager.suspend(name, false).await?);
            context.say(message!("resumed", name))?;
        }
        if let Some(timeout) = self.asking.limit_for(&manager, &targets).await {
            packages::wait(&manager, &targets, timeout, &context.terminal).await?;
        }
        Ok(())
    }
}
