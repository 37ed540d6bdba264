//! One declaration of a command or a flag for both programs.
//!
//! It is written in English as usual, and ends with `ru(…)`, which gives its Russian name and help.
//! `kubepkg` ignores that. In `1sctl` the English name becomes an alias.

use std::cell::Cell;

use clap::{Arg, Command};
use wording::Language;

thread_local! {
    /// clap's derived code takes no arguments, so the language reaches it this way.
    static LANGUAGE: Cell<Language> = const { Cell::new(Language::English) };
}

/// Runs `work`, which builds a command tree or parses with one, for the program of that language.
pub fn in_language<T>(language: Language, work: impl FnOnce() -> T) -> T {
    let before = LANGUAGE.replace(language);
    let result = work();
    LANGUAGE.set(before);
    result
}

/// Whether the tree that is being built is that of `1sctl`.
pub fn is_russian() -> bool {
    LANGUAGE.get() == Language::Russian
}

pub trait Translated {
    /// `spelling` is a command's name; `--flag` or `--flag VALUE`; or an argument's `VALUE`.
    fn ru(self, spelling: &'static str, help: &'static str) -> Self;
}

impl Translated for Command {
    /// The derived code finds a command by its own name, so that stays English.
    fn ru(self, spelling: &'static str, help: &'static str) -> Self {
        match is_russian() {
            true => self.visible_alias(spelling).about(help),
            false => self,
        }
    }
}

impl Translated for Arg {
    fn ru(mut self, spelling: &'static str, help: &'static str) -> Self {
        if !is_russian() {
            return self;
        }
        for word in spelling.split(' ') {
            let english = self.get_long().unwrap_or_default().to_owned();
            self = match word.strip_prefix("--") {
                Some(name) if name == english => self,
                Some(name) => self.long(name).visible_alias(english),
                None => self.value_name(word),
            };
        }
        self.help(help)
    }
}
