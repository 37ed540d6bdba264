//! The fields of an address and of a form.

use url::form_urlencoded::{Serializer, parse};
use wording::{Message, ensure};

#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(parts: &[&[u8]]) -> Self {
        Self(
            parts
                .iter()
                .flat_map(|part| parse(part).into_owned())
                .collect(),
        )
    }

    /// The same for a body, whose pairs take many times its size.
    pub fn parse_at_most(most: usize, parts: &[&[u8]]) -> Result<Self, Message> {
        let mut pairs = parts.iter().flat_map(|part| parse(part));
        ensure!(pairs.nth(most).is_none(), "too-many-fields", most);
        Ok(Self::parse(parts))
    }

    pub fn add(&mut self, name: &str, value: &str) {
        self.0.push((name.to_owned(), value.to_owned()));
    }

    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The last one of this name, even if it is empty.
    pub fn find(&self, name: &str) -> Option<&str> {
        Some(self.pairs().rfind(|(key, _)| *key == name)?.1)
    }

    /// Empty if there is none.
    pub fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }

    /// Trimmed, unless it is blank.
    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.filled(name).is_some()
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        let named = self.pairs().filter(|(key, _)| *key == name);
        named.map(|(_, value)| value).collect()
    }

    /// Those that belong in an address: each name once, and none that begins with `_`.
    pub fn lasting(&self) -> Vec<(&str, &str)> {
        let mut lasting = Vec::<(&str, &str)>::new();
        for (name, _) in self.pairs().filter(|(name, _)| !name.starts_with('_')) {
            if lasting.iter().all(|(seen, _)| *seen != name) {
                lasting.push((name, self.get(name)));
            }
        }
        lasting
    }
}

/// An address of the window. Empty parameters are left out.
pub fn address<'a>(path: &str, params: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let filled = params.into_iter().filter(|(_, value)| !value.is_empty());
    let query = Serializer::new(String::new()).extend_pairs(filled).finish();
    format!("/{path}?{query}").trim_end_matches('?').to_owned()
}
