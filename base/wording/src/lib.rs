//! Messages in English and Russian.
//!
//! A crate keeps its texts in `messages/*.ftl`, in Fluent's syntax, and calls [`catalogue!`] once:
//!
//! ```text
//! fetch-unsigned =
//!     .en = { $url } is not signed. Ask its publisher to sign it.
//!     .ru = { $url } не подписан. Попросите поставщика подписать его.
//! ```
//!
//! `message!("fetch-unsigned", url)` makes a [`Message`]. So does the variant `Unsigned { url }` of
//! an enum with `#[derive(Worded)]` and `#[worded("fetch")]`; a variant marked `transparent`, in
//! `#[error]` or `#[worded]`, has the message of its field. A missing language, an unknown message
//! or a wrong argument does not compile. `Display` is always English.
//!
//! An argument is a nested message if it is [`Worded`], a number or a list if it is one, a
//! quotation if it is any other error, and otherwise text.

extern crate self as wording;

mod argument;
mod catalogues;
mod system;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use argument::{Argument, ToArgument};
pub use wording_macros::{Worded, catalogue, message};

catalogue!();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    Russian,
}

/// What is to be said, in no language yet. It is also the error of code whose callers only report
/// it. Its JSON has the English text too, for a reader that does not know the code.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Sent")]
pub struct Message(Box<Parts>);

/// Apart, so that an error with several messages in it is still small.
#[derive(Clone, PartialEq, Eq, Deserialize)]
struct Parts {
    code: Cow<'static, str>,
    #[serde(default)]
    args: BTreeMap<Cow<'static, str>, Argument>,
    #[serde(default, rename = "text", deserialize_with = "received")]
    received: Received,
}

/// The sender's English. It takes no part in comparisons.
#[derive(Clone, Default, Eq)]
struct Received(Option<Box<str>>);

impl PartialEq for Received {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn received<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Received, D::Error> {
    Option::deserialize(input).map(Received)
}

#[derive(Serialize)]
struct Sent {
    code: Cow<'static, str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    args: BTreeMap<Cow<'static, str>, Argument>,
    text: String,
}

impl From<Message> for Sent {
    fn from(message: Message) -> Self {
        let text = message.to_string();
        let Parts { code, args, .. } = *message.0;
        Self { code, args, text }
    }
}

impl Message {
    /// Words that are not ours, such as a pod's output. Russian shows them in quotation marks.
    pub fn quote(words: impl fmt::Display) -> Self {
        message!("quotation", words = words.to_string())
    }

    /// A name, a path or a command: the same in both languages.
    pub fn verbatim(text: impl fmt::Display) -> Self {
        message!("verbatim", text = text.to_string())
    }

    /// The parts one after another, with `separator` between them.
    pub fn join<T: ToArgument>(parts: impl IntoIterator<Item = T>, separator: &str) -> Self {
        let items = parts.into_iter().map(|part| part.to_argument()).collect();
        let separator = separator.to_owned();
        Self::from(Argument::List { items, separator })
    }

    /// This message, a colon, and the cause.
    pub fn because(self, cause: impl ToArgument) -> Self {
        message!("because", what = self, cause = cause.to_argument())
    }

    /// The crate's name, a dot, and the message's name in its catalogue.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// The same with each text and number among its arguments changed, at any depth: to hide a
    /// secret, or to bound its size.
    #[must_use]
    pub fn map_texts(mut self, change: &impl Fn(&str) -> String) -> Self {
        for argument in self.0.args.values_mut() {
            argument.change_texts(change);
        }
        self.0.received.0 = self.0.received.0.map(|text| change(&text).into());
        self
    }

    /// Itself, and the messages among its arguments at any depth.
    pub fn parts(&self) -> Vec<&Self> {
        let inner = self.0.args.values().flat_map(Argument::parts);
        std::iter::once(self).chain(inner).collect()
    }

    pub fn render(&self, language: Language) -> String {
        catalogues::render(self, language).unwrap_or_else(|| {
            Self::quote(self.0.received.0.as_deref().unwrap_or(&self.0.code)).render(language)
        })
    }
}

impl From<Argument> for Message {
    fn from(text: Argument) -> Self {
        match text {
            Argument::Message(message) => message,
            text => message!("verbatim", text),
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.render(Language::English))
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {self}", self.0.code)
    }
}

impl std::error::Error for Message {}

/// Whatever has a message: an error, a state, a step of a plan.
pub trait Worded {
    fn message(&self) -> Message;
}

impl Worded for Message {
    fn message(&self) -> Message {
        self.clone()
    }
}

impl<T: Worded + ?Sized> Worded for &T {
    fn message(&self) -> Message {
        (**self).message()
    }
}

impl<T: Worded + ?Sized> Worded for Box<T> {
    fn message(&self) -> Message {
        (**self).message()
    }
}

impl<T: Worded + ?Sized> Worded for std::sync::Arc<T> {
    fn message(&self) -> Message {
        (**self).message()
    }
}

/// Says what was being done when an error came, or what is missing.
pub trait Context<T> {
    fn context(self, what: impl FnOnce() -> Message) -> Result<T, Message>;
}

impl<T, E: Worded> Context<T> for Result<T, E> {
    fn context(self, what: impl FnOnce() -> Message) -> Result<T, Message> {
        self.map_err(|cause| what().because(cause))
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, what: impl FnOnce() -> Message) -> Result<T, Message> {
        self.ok_or_else(what)
    }
}

/// Returns `message!(…)` as the function's error.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::message!($($message)+).into())
    };
}

/// Returns `message!(…)` as the function's error, unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::bail!($($message)+);
        }
    };
}

/// What the macros expand to.
#[doc(hidden)]
pub mod internal {
    pub use inventory::submit;

    pub use crate::argument::{AsArgument, AsQuotation, AsText, Value};
    pub use crate::catalogues::Catalogue;
    use crate::{Argument, Message, Parts, Received};

    pub fn message(code: &'static str, args: Vec<(&'static str, Argument)>) -> Message {
        let args = args.into_iter().map(|(name, value)| (name.into(), value));
        Message(Box::new(Parts {
            code: code.into(),
            args: args.collect(),
            received: Received(None),
        }))
    }
}
