//! `kubepkg`: the package manager alone, in English.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use wording::Language;

use crate::commands::{self, Context, GroupFlag};
use crate::connection::ClusterFlags;
use crate::terminal::Terminal;
use crate::{failure, output};

/// A package manager for Kubernetes
#[derive(Parser)]
#[command(name = "kubepkg", version)]
pub struct Cli {
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    group: GroupFlag,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Shared(Box<commands::Command>),
    /// Print a shell's completion script, as for `source <(kubepkg completion bash)`
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the version
    Version,
}

pub fn main() -> ExitCode {
    main_with(std::env::args_os())
}

pub fn main_with(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let matches = Cli::command().get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let context = Context {
        terminal: Terminal(Language::English),
        cluster: &cli.cluster,
        group: cli.group.name,
        namespace: None,
        json: commands::asks_for_json(&matches),
    };
    let outcome = crate::block_on(async {
        match cli.command {
            Command::Shared(command) => command.run(&context).await,
            Command::Completion { shell } => {
                Ok(output::completion(shell, Cli::command(), "kubepkg")?)
            }
            Command::Version => Ok(output::line(concat!(
                "kubepkg ",
                env!("CARGO_PKG_VERSION")
            ))?),
        }
    });
    failure::report(Language::English, outcome)
}
