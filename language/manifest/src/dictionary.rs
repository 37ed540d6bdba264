//! The Russian names of kinds and fields.

use std::collections::HashMap;
use std::sync::{LazyLock, RwLock};

use serde_json::Value;

/// The API version of the distribution's own kinds: `оркестратор.бух/v1`.
pub const OWN_API_VERSION: &str = "xn--80ajopdiccfkc.xn--90a0bg/v1";

/// The form in which dictionary words are compared: any letter case, and е for ё.
pub(crate) fn loose(word: &str) -> String {
    bsl::fold(&bsl::compose(word)).replace('ё', "е")
}

/// The lines of a data file as words, without comments.
pub(crate) fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split(' ').collect())
}

/// What a participle agrees with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gender {
    /// «проведён»
    Masculine,
    /// «проведена»
    Feminine,
    /// «проведено»
    Neuter,
    /// «проведены»
    Plural,
}

impl Gender {
    /// A short participle, given in the masculine, in this gender.
    pub fn agree(self, participle: &str) -> String {
        let ending = match self {
            Self::Masculine => return participle.to_owned(),
            Self::Feminine => 'а',
            Self::Neuter => 'о',
            Self::Plural => 'ы',
        };
        format!("{}{ending}", participle.replace('ё', "е"))
    }
}

/// A kind that has a Russian name.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kind {
    /// As the API spells it.
    pub api_version: &'static str,
    /// `Deployment`
    pub kind: &'static str,
    /// `deployments`
    pub resource: &'static str,
    /// Whether its objects live in a namespace.
    pub namespaced: bool,
    /// That of the singular.
    pub gender: Gender,
    /// `Развёртывание`
    pub singular: &'static str,
    /// `Развёртывания`
    pub plural: &'static str,
    /// Its other Russian names.
    pub aliases: Vec<&'static str>,
}

/// The kinds that [`Kind::learn`] has added.
static LEARNED: RwLock<Vec<&'static Kind>> = RwLock::new(Vec::new());

fn learned() -> Vec<&'static Kind> {
    LEARNED.read().unwrap().clone()
}

impl Kind {
    /// Adds the kind of a CustomResourceDefinition that has a Russian name, for the rest of the
    /// process. A kind or a name that is already known stays as it is.
    pub fn learn(definition: &Value) {
        let (spec, title) = (
            &definition["spec"],
            &definition["metadata"]["annotations"][crate::names::TITLE],
        );
        let words = [
            &spec["group"],
            &spec["versions"][0]["name"],
            &spec["names"]["kind"],
            &spec["names"]["plural"],
            title,
        ];
        let [
            Some(group),
            Some(version),
            Some(kind),
            Some(resource),
            Some(title),
        ] = words.map(Value::as_str)
        else {
            return;
        };
        let api_version = format!("{group}/{version}");
        if !bsl::is_identifier(title)
            || Self::of(&api_version, kind)
                .or(Self::named(title))
                .is_some()
        {
            return;
        }
        // The first word of `ЗаявкаНаОтпуск` tells the gender, as far as an ending can.
        let first = title
            .chars()
            .skip(1)
            .take_while(|letter| letter.is_lowercase())
            .last();
        let keep = |text: &str| &*text.to_owned().leak();
        let learned = Self {
            api_version: keep(&api_version),
            kind: keep(kind),
            resource: keep(resource),
            namespaced: spec["scope"] == "Namespaced",
            gender: match first {
                Some('а' | 'я') => Gender::Feminine,
                Some('о' | 'е') => Gender::Neuter,
                Some('ы' | 'и') => Gender::Plural,
                _ => Gender::Masculine,
            },
            singular: keep(title),
            plural: keep(title),
            aliases: Vec::new(),
        };
        LEARNED.write().unwrap().push(Box::leak(Box::new(learned)));
    }

    /// The built-in kinds, and then those that were learned.
    pub fn known() -> impl Iterator<Item = &'static Self> {
        Self::all()
            .iter()
            .chain(std::iter::once_with(learned).flatten())
    }

    /// The built-in dictionary.
    pub fn all() -> &'static [Self] {
        static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
            rows(include_str!("../data/kinds.txt"))
                .map(|row| Kind::from_row(&row))
                .collect()
        });
        &KINDS
    }

    fn from_row(row: &[&'static str]) -> Self {
        Self {
            api_version: if row[0] == "G" {
                OWN_API_VERSION
            } else {
                row[0]
            },
            kind: row[1],
            resource: row[2],
            namespaced: row[3] == "namespaced",
            gender: match row[4] {
                "m" => Gender::Masculine,
                "f" => Gender::Feminine,
                "n" => Gender::Neuter,
                _ => Gender::Plural,
            },
            singular: row[5],
            plural: row[6],
            aliases: row[7..].to_vec(),
        }
    }

    /// The entry for a kind of the API, in any version of its group.
    pub fn of(api_version: &str, kind: &str) -> Option<&'static Self> {
        Self::known()
            .find(|entry| entry.kind == kind && group(entry.api_version) == group(api_version))
    }

    /// Its singular, plural and other Russian names.
    pub fn russian_names(&self) -> impl Iterator<Item = &'static str> {
        [self.singular, self.plural]
            .into_iter()
            .chain(self.aliases.iter().copied())
    }

    /// The kind with this Russian or Latin name.
    pub fn named(word: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<HashMap<String, &'static Kind>> = LazyLock::new(|| {
            let names = |kind: &'static Kind| {
                kind.russian_names()
                    .chain([kind.kind, kind.resource])
                    .map(move |name| (loose(name), kind))
            };
            Kind::all().iter().flat_map(names).collect()
        });
        let word = loose(word);
        let is_meant = |kind: &&Self| {
            [kind.singular, kind.kind, kind.resource]
                .iter()
                .any(|name| loose(name) == word)
        };
        BY_NAME
            .get(&word)
            .copied()
            .or_else(|| learned().into_iter().find(is_meant))
    }

    /// The kind that a word on a command line means, in whatever grammatical case it stands.
    pub fn find(word: &str) -> Option<&'static Self> {
        let word = loose(word).replace(|c: char| c == '-' || c.is_whitespace(), "");
        let only = |reduce: fn(&str) -> String| {
            let fits = |kind: &&Self| {
                kind.russian_names()
                    .any(|name| reduce(&loose(name)) == reduce(&word))
            };
            Some(Vec::from_iter(Self::known().filter(fits)))
                .filter(|found| found.len() == 1)
                .map(|found| found[0])
        };
        // A short skeleton would take almost any word for a kind.
        Self::named(&word)
            .or_else(|| only(stem))
            .or_else(|| only(skeleton).filter(|_| skeleton(&word).chars().count() > 4))
    }
}

pub(crate) fn group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

fn stem(word: &str) -> String {
    let word = ["ами", "ями", "ов", "ев", "ам", "ям", "ах", "ях"]
        .iter()
        .find_map(|ending| word.strip_suffix(ending))
        .unwrap_or(word);
    word.trim_end_matches(|letter| "аеиоуыэюяйь".contains(letter))
        .to_owned()
}

fn skeleton(word: &str) -> String {
    word.replace(|letter| "аеиоуыэюяйьъ".contains(letter), "")
}

/// Each field of the dictionary: its name in the API and in Russian.
pub fn fields() -> impl Iterator<Item = (&'static str, &'static str)> {
    rows(include_str!("../data/fields.txt")).map(|row| (row[0], row[1]))
}

pub(crate) fn api_field(russian: &str) -> Option<&'static str> {
    static FIELDS: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
        fields()
            .map(|(api, russian)| (loose(russian), api))
            .collect()
    });
    FIELDS.get(&loose(russian)).copied()
}

/// The Russian name of a field, or the field itself if it has none.
pub(crate) fn russian_field(api: &str) -> &str {
    static FIELDS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| fields().collect());
    FIELDS.get(api).unwrap_or(&api)
}

/// The Russian name of a field that is given in lower case.
pub(crate) fn russian_of_folded(api: &str) -> Option<&'static str> {
    static FIELDS: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
        fields()
            .map(|(api, russian)| (bsl::fold(api), russian))
            .collect()
    });
    FIELDS.get(api).copied()
}

/// Whether a key names this field in either language.
pub(crate) fn means(key: &str, field: &str) -> bool {
    key.eq_ignore_ascii_case(field) || api_field(key) == Some(field)
}
