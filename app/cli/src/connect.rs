//! The cluster that a command line names.

use std::path::Path;
use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches};
pub use cluster::connect::Impersonation;
use cluster::connect::{self, Options};
use kubepkg::api::GoDuration;
use wording::{Language, Message};

use crate::terminal::Terminal;

/// How long the server may be silent: 13 s, or less if the command has a shorter `--timeout`.
/// It is no flag of its own. Flattened before a subcommand, it reads that subcommand's.
#[derive(Clone, Copy)]
pub struct Patience(Duration);

impl Default for Patience {
    fn default() -> Self {
        Self(connect::PATIENCE)
    }
}

impl FromArgMatches for Patience {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let commands = std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1));
        let given =
            commands.filter_map(|command| command.try_get_one::<GoDuration>("timeout").ok()?);
        Ok(Self(
            given
                .map(|timeout| timeout.0)
                .fold(Self::default().0, Duration::min),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl Args for Patience {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

pub async fn client(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    acting_as: Option<Impersonation<'_>>,
    Patience(patience): Patience,
    language: Language,
) -> Result<kube::Client, Message> {
    let options = Options {
        kubeconfig,
        context,
        acting_as,
        patience,
    };
    let reporter = Terminal(language).shared();
    match language {
        Language::English => Ok(operations::connect::configured(options, reporter).await?),
        Language::Russian => operations::connect::configured_or_local(options, reporter).await,
    }
}
