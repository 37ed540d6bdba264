//! The command line in Russian. Commands are declared with clap as usual; their help, their usage
//! errors and the forgiving reading of their words are all derived here.

mod errors;
mod help;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, Parser};

pub use help::reference;

use crate::output;

/// Why a command line runs nothing.
pub enum Stop {
    /// It asks for this text: a page of help, or the version.
    Answer(String),
    Error(String),
}

impl Stop {
    pub fn print(self) -> ExitCode {
        match self {
            Self::Answer(text) => {
                output::line(text).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
            }
            Self::Error(text) => {
                output::note(text);
                ExitCode::FAILURE
            }
        }
    }
}

pub fn parse<T: Parser>(arguments: impl IntoIterator<Item = OsString>) -> Result<T, Stop> {
    let mut root = T::command();
    root.build();
    let line = words::read(&root, arguments);
    let help = || Stop::Answer(help::page(&root, &line.path));
    if line.wants_help {
        return Err(help());
    }
    T::try_parse_from(&line.arguments).map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        | ErrorKind::MissingSubcommand => help(),
        ErrorKind::DisplayVersion => Stop::Answer(root.render_version().trim_end().to_owned()),
        _ => Stop::Error(errors::explain(&error, &root, &line.path)),
    })
}

/// The command tree for shell completion, in which the root's flags also follow each command.
pub fn for_completion(root: Command) -> Command {
    fn extend(command: Command, shared: &[Arg]) -> Command {
        let is_free = |flag: &&Arg| {
            !command.get_arguments().any(|own| {
                own.get_id() == flag.get_id()
                    || own.get_long() == flag.get_long()
                    || (own.get_short().is_some() && own.get_short() == flag.get_short())
            })
        };
        let added = Vec::from_iter(shared.iter().filter(is_free).cloned());
        command
            .args(added)
            .disable_help_flag(true)
            .disable_help_subcommand(true)
            .mut_subcommands(|inner| extend(inner, shared))
    }
    let help = Arg::new("help")
        .long("справка")
        .visible_alias("help")
        .short('h')
        .action(ArgAction::Help)
        .help(help::ABOUT_HELP);
    let shared = Vec::from_iter(root.get_arguments().cloned().chain([help]));
    extend(root.disable_version_flag(true), &shared)
}

/// The commands that a person can see, without clap's own `help`.
fn commands(parent: &Command) -> impl Iterator<Item = &Command> {
    parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set() && command.get_name() != "help")
}

/// The flags that a person can see, without clap's own.
fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    let is_builtin = |flag: &Arg| matches!(flag.get_action(), ArgAction::Help | ArgAction::Version);
    command
        .get_arguments()
        .filter(move |flag| !flag.is_positional() && !flag.is_hide_set() && !is_builtin(flag))
}

/// A command's names, the Russian first.
fn names(command: &Command) -> Vec<&str> {
    let mut names = Vec::from_iter(command.get_visible_aliases());
    names.insert(0, command.get_name());
    names.sort_by_key(|name| name.is_ascii());
    names
}

fn full_name(path: &[&Command]) -> String {
    Vec::from_iter(
        ["1sctl"]
            .into_iter()
            .chain(path.iter().map(|command| names(command)[0])),
    )
    .join(" ")
}
