//! Kinds as modules name them.

use bsl::{Error, Result};
use kube::api::{ApiResource, GroupVersionKind};
use manifest::Dictionary;
use serde_json::Value;

use crate::text;

/// A kind of the API, which a cluster may or may not serve.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Kind {
    pub api_version: String,
    pub name: String,
}

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            name: name.to_owned(),
        }
    }

    pub fn of(object: &Value) -> Self {
        Self::new(text(&object["apiVersion"]), text(&object["kind"]))
    }

    /// What `*` stands for in a check.
    pub fn any() -> Self {
        Self::new("*/*", "*")
    }

    /// The kind of a resource. One that the dictionary lacks goes by the resource's name.
    pub fn of_resource(api_version: &str, plural: &str, dictionary: &Dictionary) -> Self {
        let unknown = Self::new(api_version, plural);
        let fits = |known: &manifest::Kind<'_>| {
            known.resource == plural && Self::new(known.api_version, "").group() == unknown.group()
        };
        let known = dictionary.kinds().find(fits);
        known.map_or(unknown, |known| Self::new(api_version, known.kind))
    }

    /// The kinds of the dictionary.
    pub fn all(dictionary: &Dictionary) -> impl Iterator<Item = Self> {
        dictionary
            .kinds()
            .map(|known| Self::new(known.api_version, known.kind))
    }

    /// As an annotation names it.
    pub fn written(&self, dictionary: &Dictionary) -> String {
        match self.known(dictionary) {
            Some(known) => known.singular.to_owned(),
            None => format!(
                "{}/{}",
                manifest::readable_domain(&self.api_version),
                self.name
            ),
        }
    }

    /// Reads a name from the dictionary, `version/Kind` or `group/version/Kind`.
    pub fn parse(written: &str, dictionary: &Dictionary) -> Result<Self> {
        let spelled = manifest::api_domain(written.trim());
        let (version, word) = spelled.rsplit_once('/').unwrap_or(("", &spelled));
        let is_word = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        };
        let is_version = version.split('/').count() <= 2 && version.split('/').all(is_word);
        match dictionary.named(word) {
            Some(known) if version.is_empty() => Ok(Self::new(known.api_version, known.kind)),
            _ if is_version && is_word(word) => Ok(Self::new(version, word)),
            Some(known) if is_version => Ok(Self::new(version, known.kind)),
            _ => Err(Error::new(format!("Вида «{written}» нет в словаре"))
                .hint("другие виды пишутся как группа/версия/Kind, а свои описываются в Метаданные.yaml")
                .suggest(word, dictionary.kinds().map(|known| known.singular))),
        }
    }

    pub fn known<'d>(&self, dictionary: &'d Dictionary) -> Option<manifest::Kind<'d>> {
        dictionary.of(&self.api_version, &self.name)
    }

    pub fn title<'a>(&'a self, dictionary: &'a Dictionary) -> &'a str {
        self.known(dictionary)
            .map_or(&self.name, |known| known.singular)
    }

    fn split(&self) -> (&str, &str) {
        self.api_version
            .rsplit_once('/')
            .unwrap_or(("", &self.api_version))
    }

    pub fn group(&self) -> &str {
        self.split().0
    }

    pub fn version(&self) -> &str {
        self.split().1
    }

    /// Its resource, with no cluster to ask: from the dictionary, as written if that is in lower
    /// case, or else by the rules of English.
    pub fn plural(&self, dictionary: &Dictionary) -> String {
        match self.known(dictionary) {
            Some(known) => known.resource.to_owned(),
            None if self.name == self.name.to_lowercase() => self.name.clone(),
            None => {
                ApiResource::from_gvk(&GroupVersionKind::gvk(
                    self.group(),
                    self.version(),
                    &self.name,
                ))
                .plural
            }
        }
    }
}
