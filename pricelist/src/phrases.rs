//! Parts that many messages share.

use std::fmt::Display;

use wording::{Message, Worded, message};

/// In quotes, with control characters escaped: the text may be a stranger's.
pub fn quoted(text: impl AsRef<str>) -> String {
    format!("{:?}", text.as_ref())
}

/// A name, a path or an address, and what is wrong with it.
pub fn about(name: impl Display, problem: impl Worded) -> Message {
    Message::verbatim(name).because(problem)
}

/// The lines of a list. The message that it goes into has the first dash.
pub fn bullets(items: impl IntoIterator<Item = impl Worded>) -> Message {
    Message::join(items, "\n  - ")
}

/// The end of a sentence about an unknown name.
pub fn did_you_mean(
    name: &str,
    known: impl IntoIterator<Item = impl AsRef<str>>,
) -> Option<Message> {
    userfiles::nearest(name, known).map(|near| message!("did-you-mean", near = near.as_ref()))
}

pub fn release(name: &str, version: impl Display, build: u32) -> Message {
    message!("release", name, version, build)
}

pub fn in_chart(name: &str, problem: impl Worded) -> Message {
    message!("the-chart", name).because(problem)
}

pub fn in_component(name: &str, problem: impl Worded) -> Message {
    message!("the-component", name).because(problem)
}

pub fn in_source(name: &str, problem: impl Worded) -> Message {
    message!("the-source", name).because(problem)
}
