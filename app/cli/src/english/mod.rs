//! `kubepkg`: the package manager alone, in English.

mod bootstrap;
mod packages;
mod publishing;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use wording::Language;

use crate::{connect, failure, output};

/// A package manager for Kubernetes
#[derive(Parser)]
#[command(name = "kubepkg", version)]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
pub struct Global {
    /// The kubeconfig to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// Act as this user, as kubectl's --as does
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group of that user; may be repeated
    #[arg(
        long = "as-group",
        global = true,
        value_name = "GROUP",
        requires = "as_user"
    )]
    as_groups: Vec<String>,
    /// The package manager's API group; by default the one that the cluster serves
    #[arg(long, global = true, value_name = "GROUP")]
    api_group: Option<String>,
    #[command(flatten)]
    patience: connect::Patience,
}

impl Global {
    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        let groups = &self.as_groups;
        let acting_as =
            (self.as_user.as_deref()).map(|user| connect::Impersonation { user, groups });
        let (file, context) = (self.kubeconfig.as_deref(), self.context.as_deref());
        Ok(connect::client(file, context, acting_as, self.patience, Language::English).await?)
    }
}

#[derive(Subcommand)]
enum Command {
    /// Install the package manager in a cluster
    Bootstrap(Box<bootstrap::Bootstrap>),
    #[command(flatten)]
    Packages(Box<packages::Command>),
    #[command(flatten)]
    Publishing(Box<publishing::Command>),
    /// Print the version
    Version,
}

pub fn main() -> ExitCode {
    main_with(std::env::args_os())
}

pub fn main_with(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> ExitCode {
    let Cli { global, command } = Cli::parse_from(arguments);
    failure::report(Language::English, crate::block_on(run(command, &global)))
}

async fn run(command: Command, global: &Global) -> anyhow::Result<()> {
    match command {
        Command::Bootstrap(command) => command.run(global).await,
        Command::Packages(command) => command.run(global).await,
        Command::Publishing(command) => command.run(global).await,
        Command::Version => Ok(output::line(concat!(
            "kubepkg ",
            env!("CARGO_PKG_VERSION")
        ))?),
    }
}
