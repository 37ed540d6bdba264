//! The flags that choose a cluster and a user.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use cluster::connect::{self, Impersonation, Options};
use kubepkg::api::GoDuration;
use operations::connect::{configured, configured_or_local};
use wording::{Language, Message};

use crate::terminal::Terminal;
use crate::translation::{Translated, is_russian};

// `1sctl` finds its root's flags anywhere on the line by itself.
#[derive(Args)]
pub struct ClusterFlags {
    /// The kubeconfig to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = !is_russian(), value_name = "FILE")]
    #[arg(ru(
        "--kubeconfig ФАЙЛ",
        "Файл kubeconfig вместо KUBECONFIG и ~/.kube/config"
    ))]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = !is_russian(), value_name = "NAME")]
    #[arg(ru("--контекст ИМЯ", "Контекст из kubeconfig"))]
    context: Option<String>,
    /// Act as this user, as kubectl's --as does
    #[arg(long = "as", global = !is_russian(), value_name = "USER")]
    #[arg(ru(
        "--от-имени ИМЯ",
        "Действовать от имени этого пользователя, с его правами"
    ))]
    pub as_user: Option<String>,
    /// A group of that user; may be repeated
    #[arg(long = "as-group", global = !is_russian(), value_name = "GROUP", requires = "as_user")]
    #[arg(ru("--от-группы ИМЯ", "Группа этого пользователя; можно повторять"))]
    as_groups: Vec<String>,
    #[command(flatten)]
    read_timeout: ReadTimeout,
}

impl ClusterFlags {
    pub fn options(&self) -> Options<'_> {
        let groups = &self.as_groups;
        Options {
            kubeconfig: self.kubeconfig.as_deref(),
            context: self.context.as_deref(),
            acting_as: (self.as_user.as_deref()).map(|user| Impersonation { user, groups }),
            read_timeout: self.read_timeout.0,
        }
    }

    pub async fn client(&self, terminal: Terminal) -> Result<kube::Client, Message> {
        client(self.options(), terminal).await
    }
}

pub async fn client(options: Options<'_>, terminal: Terminal) -> Result<kube::Client, Message> {
    match terminal.0 {
        Language::English => Ok(configured(options, terminal.shared()).await?),
        Language::Russian => configured_or_local(options, terminal.shared()).await,
    }
}

/// How long the server may be silent: 13 s, or less if the command has a shorter `--timeout`.
/// It is no flag of its own. Flattened before a subcommand, it reads that subcommand's.
#[derive(Clone, Copy)]
struct ReadTimeout(Duration);

impl FromArgMatches for ReadTimeout {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let commands = std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1));
        let given =
            commands.filter_map(|command| command.try_get_one::<GoDuration>("timeout").ok()?);
        Ok(Self(
            given
                .map(|timeout| timeout.0)
                .fold(connect::READ_TIMEOUT, Duration::min),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl Args for ReadTimeout {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
