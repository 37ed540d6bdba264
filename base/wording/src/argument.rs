//! What stands in a message's blanks.

use std::error::Error;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Language, Message, Worded};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Argument {
    /// It can choose a plural form.
    Number(i32),
    /// It can choose a variant by its name, as `true` and `false` do.
    Text(String),
    Message(Message),
    List {
        items: Vec<Self>,
        separator: String,
    },
}

impl Argument {
    pub(crate) fn change_texts(&mut self, change: &impl Fn(&str) -> String) {
        match self {
            Self::Number(number) => {
                let changed = change(&number.to_string());
                *self = changed.parse().map_or(Self::Text(changed), Self::Number);
            }
            Self::Text(text) => *text = change(text),
            Self::Message(message) => *message = message.clone().map_texts(change),
            Self::List { items, .. } => items.iter_mut().for_each(|item| item.change_texts(change)),
        }
    }

    pub(crate) fn parts(&self) -> Vec<&Message> {
        match self {
            Self::Number(_) | Self::Text(_) => Vec::new(),
            Self::Message(message) => message.parts(),
            Self::List { items, .. } => items.iter().flat_map(Self::parts).collect(),
        }
    }

    pub(crate) fn render(&self, language: Language) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
            Self::Message(message) => message.render(language),
            Self::List { items, separator } => {
                Vec::from_iter(items.iter().map(|item| item.render(language))).join(separator)
            }
        }
    }
}

pub trait ToArgument {
    fn to_argument(&self) -> Argument;
}

impl<T: Worded> ToArgument for T {
    fn to_argument(&self) -> Argument {
        Argument::Message(self.message())
    }
}

/// Converts each type, and a reference to it.
macro_rules! convert {
    ($convert:expr; $($type:ty),+) => {$(
        impl ToArgument for $type {
            fn to_argument(&self) -> Argument {
                $convert(self)
            }
        }
        impl ToArgument for &$type {
            fn to_argument(&self) -> Argument {
                $convert(*self)
            }
        }
    )+};
}

convert!(Argument::clone; Argument);
convert!(text; str, String);
convert!(path; Path, PathBuf);
convert!(number; u8, u16, u32, u64, usize, i32, i64);

fn text(text: &str) -> Argument {
    Argument::Text(text.to_owned())
}

fn path(path: &Path) -> Argument {
    Argument::Text(path.display().to_string())
}

/// Fluent's numbers are floats, which would round the largest.
fn number<T: Copy + Display + TryInto<i32>>(number: &T) -> Argument {
    let large = |_| Argument::Text(number.to_string());
    (*number).try_into().map_or_else(large, Argument::Number)
}

impl<T: ToArgument> ToArgument for [T] {
    fn to_argument(&self) -> Argument {
        Argument::List {
            items: self.iter().map(T::to_argument).collect(),
            separator: ", ".into(),
        }
    }
}

impl<T: ToArgument> ToArgument for Vec<T> {
    fn to_argument(&self) -> Argument {
        self.as_slice().to_argument()
    }
}

/// Nothing is an empty text.
impl<T: ToArgument> ToArgument for Option<T> {
    fn to_argument(&self) -> Argument {
        self.as_ref().map_or_else(|| text(""), T::to_argument)
    }
}

/// Lets a macro choose among the three traits below, in their order, by the number of references.
pub struct Value<'a, T: ?Sized>(pub &'a T);

pub trait AsArgument {
    fn argument(&self) -> Argument;
}

impl<T: ToArgument + ?Sized> AsArgument for &&Value<'_, T> {
    fn argument(&self) -> Argument {
        self.0.to_argument()
    }
}

pub trait AsQuotation {
    fn argument(&self) -> Argument;
}

impl<T: Error + ?Sized> AsQuotation for &Value<'_, T> {
    fn argument(&self) -> Argument {
        Argument::Message(Message::quote(self.0))
    }
}

pub trait AsText {
    fn argument(&self) -> Argument;
}

impl<T: Display + ?Sized> AsText for Value<'_, T> {
    fn argument(&self) -> Argument {
        Argument::Text(self.0.to_string())
    }
}
