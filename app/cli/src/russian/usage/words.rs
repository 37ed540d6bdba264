//! Commands and flags as people type them: any letter case, е for ё, decomposed letters, and the
//! dashes and spaces that a word processor substitutes.

use std::collections::VecDeque;
use std::ffi::OsString;

use clap::{Arg, Command};

/// A command line in the spelling that clap expects.
pub struct Line<'a> {
    /// The program's name, the root's flags from wherever they stood, and then the rest.
    pub arguments: Vec<OsString>,
    pub path: Vec<&'a Command>,
    pub wants_help: bool,
}

fn loose(word: &str) -> String {
    bsl::fold(&bsl::compose(word.trim())).replace('ё', "е")
}

fn find_command<'a>(parent: &'a Command, word: &str) -> Option<&'a Command> {
    let word = loose(word);
    parent.get_subcommands().find(|command| {
        command
            .get_all_aliases()
            .chain([command.get_name()])
            .any(|name| loose(name) == word)
    })
}

/// A flag's name and the value attached to it.
enum Flag<'a> {
    Long(String, Option<&'a str>),
    Short(char, Option<&'a str>),
}

impl<'a> Flag<'a> {
    fn parse(word: &'a str) -> Option<Self> {
        if let Some(long) = ["--", "—", "–"]
            .iter()
            .find_map(|dashes| word.strip_prefix(dashes))
        {
            let (name, value) = long
                .split_once('=')
                .map_or((long, None), |(name, value)| (name, Some(value)));
            return Some(Self::Long(loose(name), value));
        }
        let mut letters = word.strip_prefix('-')?.chars();
        let (letter, rest) = (letters.next()?, letters.as_str());
        Some(Self::Short(
            letter,
            Some(rest.strip_prefix('=').unwrap_or(rest)).filter(|_| !rest.is_empty()),
        ))
    }

    fn find<'c>(&self, command: &'c Command) -> Option<&'c Arg> {
        command.get_arguments().find(|flag| match self {
            Self::Long(name, _) => flag
                .get_all_aliases()
                .into_iter()
                .flatten()
                .chain(flag.get_long())
                .any(|known| loose(known) == *name),
            Self::Short(letter, attached) => {
                flag.get_short() == Some(*letter)
                    && (attached.is_none() || flag.get_action().takes_values())
            }
        })
    }
}

/// One of a flag's listed values in its main spelling; any other value stays as it is.
fn listed_value(flag: &Arg, value: OsString) -> OsString {
    let word = loose(&value.to_string_lossy());
    let listed = flag.get_possible_values().into_iter().find(|listed| {
        listed
            .get_name_and_aliases()
            .any(|name| loose(name) == word)
    });
    listed.map_or(value, |listed| listed.get_name().into())
}

pub fn read(root: &Command, arguments: impl IntoIterator<Item = OsString>) -> Line<'_> {
    let mut words = VecDeque::from_iter(arguments);
    let mut line = Line {
        arguments: Vec::from_iter(words.pop_front()),
        path: Vec::new(),
        wants_help: false,
    };
    let mut rest = Vec::new();
    while let Some(word) = words.pop_front() {
        let current = line.path.last().copied().unwrap_or(root);
        let text = word.to_str().unwrap_or_default();
        let passes_words_on =
            current.is_hide_set() || current.get_positionals().any(Arg::is_trailing_var_arg_set);
        if text == "--" || (passes_words_on && text != "--help") {
            rest.push(word);
            rest.extend(words.drain(..));
        } else if let Some((first, others)) = text.split_once('\u{a0}').filter(|(first, _)| {
            find_command(current, first).is_some()
                || (first.starts_with('-') && !first.contains('='))
        }) {
            others
                .rsplit('\u{a0}')
                .chain([first])
                .filter(|part| !part.is_empty())
                .for_each(|part| words.push_front(part.into()));
        } else if matches!(loose(text).as_str(), "-h" | "--help" | "--справка")
            || (current.has_subcommands() && matches!(loose(text).as_str(), "help" | "справка"))
        {
            line.wants_help = true;
        } else if let Some(command) = find_command(current, text) {
            line.path.push(command);
            rest.push(command.get_name().into());
        } else if let Some(typed) = Flag::parse(text) {
            let own = typed.find(current).filter(|_| !line.path.is_empty());
            let Some(flag) = own.or_else(|| typed.find(root)) else {
                rest.push(word);
                continue;
            };
            let list = if own.is_some() {
                &mut rest
            } else {
                &mut line.arguments
            };
            let (Flag::Long(_, attached) | Flag::Short(_, attached)) = typed;
            let mut spelled = flag
                .get_long()
                .map_or_else(
                    || format!("-{}", String::from_iter(flag.get_short())),
                    |long| format!("--{long}"),
                )
                .into();
            let needs_value = flag
                .get_num_args()
                .is_some_and(|count| count.min_values() == 1 && count.max_values() == 1);
            let is_value = |next: &mut OsString| {
                needs_value
                    && (flag.is_allow_hyphen_values_set()
                        || !next.to_string_lossy().starts_with("--"))
            };
            if let Some(value) = attached
                .map(OsString::from)
                .or_else(|| words.pop_front_if(is_value))
            {
                OsString::extend(&mut spelled, ["=".into(), listed_value(flag, value)]);
            } else if needs_value && own.is_none() {
                // Moved before the command, it would take that for its value.
                list.push(spelled);
                return line;
            }
            list.push(spelled);
        } else {
            rest.push(word);
        }
    }
    line.arguments.extend(rest);
    line
}
