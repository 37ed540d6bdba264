//! An object as it was written, with the place of every part.

use bsl::{Charge, Contents, Date, Error, Place, Result, Source, Value};
use serde_json::Value as Json;
use userfiles::yaml::{self, Stream};

use crate::dictionary::means;
use crate::scalar::key_text;

const MAX_DEPTH: usize = 64;
/// How much a manifest may post, as bytes of text plus [`PART_BYTES`] for each part.
pub(crate) const MAX_BYTES: usize = 128 << 20;
const PART_BYTES: usize = 128;

#[derive(Debug, Clone)]
pub(crate) struct Tree {
    /// The place of its key, or of the nearest thing around it that has one.
    pub at: Place,
    pub data: Data,
}

#[derive(Debug, Clone)]
pub(crate) enum Data {
    /// The value, and its text for a field that wants text. A date has its text for a label.
    Scalar(Json, String),
    /// `ДвоичныеДанные` in Base64, as the API has bytes.
    Bytes(String),
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

impl Tree {
    pub fn blame(&self, sources: &[Source], error: Error) -> Error {
        match sources.get(self.at.module as usize) {
            Some(source) => error.at(source, self.at.offset),
            None => error,
        }
    }

    /// The part under a field that is named in either language.
    pub fn field(&self, field: &str) -> Option<&Self> {
        let Data::Map(entries) = &self.data else {
            return None;
        };
        entries
            .iter()
            .find(|(key, _)| means(key, field))
            .map(|(_, value)| value)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.data {
            Data::Scalar(value, text) if !value.is_null() => Some(value.as_str().unwrap_or(text)),
            Data::Bytes(encoded) => Some(encoded),
            _ => None,
        }
    }

    /// A snapshot of a value, which spends `budget`. `instant` writes a date as a moment.
    pub fn of(
        value: &Value,
        at: Place,
        instant: &dyn Fn(Date) -> String,
        depth: usize,
        budget: &mut usize,
    ) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(
                Error::new(format!("Превышен предел вложенности объекта: {MAX_DEPTH}"))
                    .hint("проверьте, не ссылается ли он на самого себя"),
            );
        }
        spend(budget, value)?;
        let data = match value.contents() {
            Contents::List(items) => {
                let _copy = Charge::new(size_of_val(&items[..]));
                let given = items.iter().filter(|item| !crate::node::is_void(item));
                Data::List(
                    given
                        .map(|item| Self::of(item, at, instant, depth + 1, budget))
                        .collect::<Result<_>>()?,
                )
            }
            Contents::Pairs(pairs) => {
                let _copy = Charge::new(size_of_val(&pairs[..]));
                let entry = |(key, value): &(Value, Value)| {
                    spend(budget, key)?;
                    let key = key_text(key);
                    let at = key.to_name().place().unwrap_or(at);
                    Ok((
                        key.to_string(),
                        Self::of(value, at, instant, depth + 1, budget)?,
                    ))
                };
                Data::Map(
                    pairs
                        .iter()
                        .filter(|(_, value)| !crate::node::is_void(value))
                        .map(entry)
                        .collect::<Result<_>>()?,
                )
            }
            Contents::Opaque => scalar(value, instant)?,
        };
        Ok(Self { at, data })
    }
}

fn spend(budget: &mut usize, value: &Value) -> Result<()> {
    let cost = PART_BYTES
        + if let Value::Text(text) = value {
            text.len()
        } else {
            0
        };
    *budget = budget.checked_sub(cost).ok_or_else(|| {
        Error::limit(format!(
            "Превышен предел объёма проводимых объектов: {} МиБ",
            MAX_BYTES >> 20
        ))
    })?;
    Charge::check(MAX_BYTES - *budget)
}

fn scalar(value: &Value, instant: &dyn Fn(Date) -> String) -> Result<Data> {
    Ok(match value {
        Value::Null => Data::Scalar(Json::Null, String::new()),
        Value::Bool(truth) => Data::Scalar((*truth).into(), truth.to_string()),
        Value::Text(text) => Data::Scalar(text.as_str().into(), String::new()),
        Value::Date(date) => Data::Scalar(instant(*date).into(), key_text(value).to_string()),
        Value::Number(number) => {
            let digits = number.to_string();
            let whole = number.to_i64().map(Json::from).or(digits
                .parse::<u64>()
                .ok()
                .filter(|whole| *whole > i64::MAX as u64)
                .map(Json::from));
            let json =
                whole.or_else(|| serde_json::Number::from_f64(number.to_f64()).map(Json::Number));
            Data::Scalar(
                json.ok_or_else(|| Error::new("Число слишком велико для API"))?,
                digits,
            )
        }
        Value::Object(object) if object.type_name() == "ДвоичныеДанные" => {
            Data::Bytes(object.identity().unwrap_or_default().to_string())
        }
        Value::Object(object) if object.identity().is_some() => {
            Data::Scalar(value.to_string().into(), String::new())
        }
        other => {
            return Err(Error::new(format!(
                "Значение типа {} нельзя провести",
                other.type_name()
            )));
        }
    })
}

/// The objects of a YAML or JSON text, with lists such as `kind: List` opened.
pub(crate) fn from_yaml(source: &Source) -> Result<Vec<Tree>> {
    let mut offset = 0;
    let mut starts = Vec::from_iter(source.text().split_inclusive('\n').map(|line| {
        offset += line.len();
        (offset - line.trim_start_matches([' ', '-']).len()) as u32
    }));
    starts.push(offset as u32);
    let start = |line: usize| starts[line.saturating_sub(1).min(starts.len() - 1)];
    let failed = |error: yaml::Error| {
        Error::new(format!(
            "Ошибка в YAML: {}",
            error.message.render(wording::Language::Russian)
        ))
        .at(source, start(error.line.unwrap_or(1)))
    };
    let mut documents = Vec::new();
    for node in Stream::parse(source.text()).map_err(failed)?.documents() {
        let tree = from_node(node, start(node.line()), &start).map_err(failed)?;
        let is_list = tree
            .field("kind")
            .and_then(Tree::text)
            .is_some_and(|kind| kind.ends_with("List"));
        match tree
            .field("items")
            .filter(|_| is_list)
            .map_or(&tree.data, |items| &items.data)
        {
            Data::List(items) => documents.extend(items.iter().cloned()),
            _ => documents.push(tree),
        }
    }
    Ok(documents)
}

fn from_node(
    node: yaml::Node<'_>,
    offset: u32,
    start: &dyn Fn(usize) -> u32,
) -> Result<Tree, yaml::Error> {
    let data = if let Some(text) = node.text() {
        let value: Json = node.read()?;
        let typed = if value.is_string() {
            String::new()
        } else {
            text.to_owned()
        };
        Data::Scalar(value, typed)
    } else if let Ok(items) = node.items() {
        Data::List(
            items
                .map(|item| from_node(item, start(item.line()), start))
                .collect::<Result<_, _>>()?,
        )
    } else {
        let entry = |(key, value): (yaml::Node<'_>, _)| {
            Ok((
                key.text().unwrap_or_default().to_owned(),
                from_node(value, start(key.line()), start)?,
            ))
        };
        Data::Map(
            node.entries()?
                .into_iter()
                .map(entry)
                .collect::<Result<_, yaml::Error>>()?,
        )
    };
    let at = Place { module: 0, offset };
    Ok(Tree { at, data })
}
