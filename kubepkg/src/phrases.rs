//! Pieces of messages that the whole crate uses.

use std::fmt::Display;

use serde::Serializer;
use wording::{Message, ToArgument, message};

/// At most `limit` bytes. The middle goes, since servers quote the input there and end with the cause.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let half = limit / 2 - 3;
    let head = &text[..text.floor_char_boundary(half)];
    let tail = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{head} … {tail}")
}

/// The first few of `items`, and how many more there are.
pub fn some_of<T: ToArgument>(items: &[T], separator: &str) -> Message {
    const SHOWN: usize = 5;
    let more = items.len().saturating_sub(SHOWN);
    let more = (more > 0).then(|| message!("and-more", count = more).to_argument());
    let shown = items.iter().take(SHOWN).map(T::to_argument);
    Message::join(shown.chain(more), separator)
}

/// A message and whatever else is to be said, with semicolons between them.
pub fn with_remarks(first: Message, remarks: impl IntoIterator<Item = Message>) -> Message {
    let mut remarks = remarks.into_iter().peekable();
    match remarks.peek() {
        None => first,
        Some(_) => Message::join([first].into_iter().chain(remarks), "; "),
    }
}

/// "a and b and c".
pub fn all_of(names: &[String]) -> Message {
    let names = names.iter().map(Message::verbatim);
    let all = names.reduce(|first, second| message!("pair", first, second));
    all.unwrap_or_else(|| Message::verbatim(""))
}

/// What may have been meant, or else `advice`.
pub fn suggest(nearest: Option<impl Display>, advice: Message) -> Message {
    nearest.map_or(advice, |name| {
        message!("did-you-mean", name = name.to_string())
    })
}

/// Scripts read JSON, so a message is its English text there.
pub fn english<S: Serializer>(message: &Message, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(message)
}

/// The same for any number of them, as a list.
pub fn english_list<S: Serializer>(messages: &[Message], output: S) -> Result<S::Ok, S::Error> {
    output.collect_seq(messages.iter().map(Message::to_string))
}

/// The same, with an empty text for none.
pub fn english_or_empty<S: Serializer>(
    message: &Option<Message>,
    output: S,
) -> Result<S::Ok, S::Error> {
    output.serialize_str(&message.as_ref().map(Message::to_string).unwrap_or_default())
}

/// What the Ready condition says of a package with which all is well.
pub fn applied(version: &str) -> Message {
    match version {
        "" => message!("applied"),
        version => message!("version-applied", version),
    }
}
