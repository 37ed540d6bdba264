//! The server's warnings, such as that an API is deprecated.

use std::cell::RefCell;
use std::collections::BTreeSet;

use http::{HeaderMap, header};

tokio::task_local! {
    static HEARD: RefCell<BTreeSet<String>>;
}

/// The warnings of an answer, from headers such as `299 - "v1 Endpoints is deprecated"`.
pub(crate) fn server_warnings(headers: &HeaderMap) -> impl Iterator<Item = String> {
    headers
        .get_all(header::WARNING)
        .iter()
        .filter_map(|header| {
            let header = String::from_utf8_lossy(header.as_bytes());
            let (_, quoted) = header.strip_prefix("299 ")?.split_once('"')?;
            let (mut text, mut letters) = (String::new(), quoted.chars());
            loop {
                match letters.next()? {
                    '"' => return Some(text.replace(char::is_control, " ")),
                    '\\' => text.push(letters.next()?),
                    letter => text.push(letter),
                }
            }
        })
}

pub(crate) fn hear(headers: &HeaderMap) {
    _ = HEARD.try_with(|heard| heard.borrow_mut().extend(server_warnings(headers)));
}

/// The outcome of `work`, and the warnings that its writes were answered with.
pub async fn with_warnings<T>(work: impl Future<Output = T>) -> (T, Vec<String>) {
    let listening = async { (work.await, HEARD.with(RefCell::take).into_iter().collect()) };
    HEARD.scope(RefCell::default(), listening).await
}
