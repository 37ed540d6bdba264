//! An object as it was written to the object that the API gets.

use std::collections::BTreeMap;

use bsl::{Error, Result, Source};
use serde_json::{Map, Value};

use crate::dictionary::{Kind, api_field, loose, russian_field};
use crate::names::{self, Spelling, api_domain, api_name, api_name_of, clash, readable_key};
use crate::rules::{self, Depth, Keys, RESOURCES};
use crate::scalar::convert;
use crate::schema::{Fields, METADATA, OTHER_FIELDS, Schemas, Shape};
use crate::tree::{Data, Tree};

type Entries = [(String, Tree)];
/// Labels as they were written, by their keys and values in the API.
type Labels = BTreeMap<(String, String), String>;

/// The API version and the kind, as the API spells them.
pub(crate) fn identify(tree: &Tree, source: &Source) -> Result<(String, String)> {
    let Some((written, word)) = tree
        .field("kind")
        .and_then(|kind| Some((kind, kind.text()?)))
    else {
        return Err(tree.blame(source, Error::new("У объекта не заполнен Вид")));
    };
    let version = tree
        .field("apiVersion")
        .and_then(Tree::text)
        .map(api_domain);
    let is_meant = |kind: &&Kind| {
        !word.is_ascii()
            || version
                .as_ref()
                .is_none_or(|version| Kind::of(version, kind.kind).is_some())
    };
    match (Kind::named(word).filter(is_meant), version) {
        (Some(kind), version) => Ok((
            version.unwrap_or(kind.api_version.to_owned()),
            kind.kind.to_owned(),
        )),
        (None, Some(version)) if word.is_ascii() => Ok((version, word.to_owned())),
        (None, _) => {
            let error = Error::new(format!("Вида «{word}» нет в словаре"))
                .hint("для другого вида напишите его латиницей и заполните ВерсияAPI");
            Err(written.blame(
                source,
                error.suggest(
                    word,
                    Kind::all()
                        .iter()
                        .flat_map(|kind| [kind.singular, kind.kind]),
                ),
            ))
        }
    }
}

pub(crate) fn translate(tree: &Tree, source: &Source, schemas: &Schemas) -> Result<Value> {
    let (api_version, kind) = identify(tree, source)?;
    let mut walk = Walk {
        source,
        schemas,
        api_version: &api_version,
        labels: Labels::new(),
        names: BTreeMap::new(),
    };
    let fields = schemas.of_kind(&api_version, &kind);
    let mut object =
        Value::Object(walk.record(tree, "", &fields, Depth::of(&api_version, &kind))?);
    if !object["metadata"]["name"].is_string() {
        return Err(tree.blame(source, Error::new("У объекта не заполнено Метаданные.Имя")));
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        annotate(metadata, names::LABELS, labels_record(&walk.labels));
        annotate(
            metadata,
            names::NAMES,
            Some(Value::from_iter(walk.names.clone()).to_string())
                .filter(|_| !walk.names.is_empty()),
        );
        if Kind::of(&api_version, &kind).is_some_and(|kind| !kind.namespaced) {
            metadata.remove("namespace");
        }
    }
    object["kind"] = kind.into();
    object["apiVersion"] = api_version.into();
    Ok(object)
}

fn annotate(metadata: &mut Map<String, Value>, key: &str, value: Option<String>) {
    if let Some(value) = value {
        metadata.entry("annotations").or_insert(Value::Null)[key] = value.into();
    }
}

/// `{"rol":"роль=касса"}`. A key's further values stand under `rol=sklad`.
fn labels_record(labels: &Labels) -> Option<String> {
    let mut record = Map::new();
    for ((key, value), written) in labels {
        record.insert(
            if record.contains_key(key) {
                format!("{key}={value}")
            } else {
                key.clone()
            },
            written.as_str().into(),
        );
    }
    (!record.is_empty()).then(|| Value::Object(record).to_string())
}

/// Of several spellings the same one is kept, in whatever order they come.
fn keep_least<K: Ord>(originals: &mut BTreeMap<K, String>, latin: K, written: &str) {
    let kept = originals.entry(latin).or_insert_with(|| written.to_owned());
    if written < kept.as_str() {
        written.clone_into(kept);
    }
}

struct Walk<'a> {
    source: &'a Source,
    schemas: &'a Schemas,
    api_version: &'a str,
    labels: Labels,
    names: BTreeMap<String, String>,
}

impl Walk<'_> {
    fn mismatch(&self, tree: &Tree, field: &str, wanted: &str) -> Error {
        let given = match &tree.data {
            Data::Scalar(..) => format!(
                "«{}»",
                String::from_iter(tree.text().unwrap_or_default().chars().take(40))
            ),
            Data::List(_) => "список".to_owned(),
            Data::Map(_) => "объект с полями".to_owned(),
        };
        tree.blame(
            self.source,
            Error::new(format!(
                "В поле «{}» ожидается {wanted}, а записано: {given}",
                russian_field(field)
            )),
        )
    }

    fn entries<'t>(&self, tree: &'t Tree, field: &str) -> Result<&'t Entries> {
        if let Data::Map(entries) = &tree.data {
            Ok(entries)
        } else {
            Err(self.mismatch(tree, field, "объект с полями"))
        }
    }

    fn value(&mut self, tree: &Tree, field: &str, shape: &Shape, depth: Depth) -> Result<Value> {
        match (shape, &tree.data) {
            (_, Data::Scalar(Value::Null, _)) => Ok(Value::Null),
            (Shape::Record(name), _) => match self.schemas.record(name) {
                Some(fields) if name == METADATA => self.metadata(tree, fields),
                Some(fields) => self
                    .entries(tree, field)
                    .and_then(|_| self.record(tree, name, fields, depth))
                    .map(Value::Object),
                None => self.value(tree, field, &Shape::Any, depth),
            },
            (Shape::Map(values), _) => self.map(
                self.entries(tree, field)?,
                Keys::of(field, values, depth),
                values,
                depth,
            ),
            (Shape::Any, Data::Map(entries)) => self.map(entries, Keys::Untouched, shape, depth),
            (Shape::Any, Data::List(items)) => items
                .iter()
                .map(|item| self.value(item, field, shape, depth))
                .collect(),
            (Shape::List(element), Data::List(items)) => self.list(items, field, element, depth),
            (Shape::List(_), _) => Err(self
                .mismatch(tree, field, "список")
                .hint("элементы добавляет метод Добавить")),
            (_, Data::Scalar(value, _)) => convert(value, tree.text().unwrap_or_default(), shape)
                .map_err(|wanted| self.mismatch(tree, field, wanted)),
            _ => Err(self.mismatch(tree, field, "строка, число или булево")),
        }
    }

    fn list(
        &mut self,
        items: &[Tree],
        field: &str,
        element: &Shape,
        depth: Depth,
    ) -> Result<Value> {
        let mut written = BTreeMap::new();
        let mut translated = Vec::new();
        for item in items {
            let value = self.value(item, field, element, depth)?;
            if let Some((name, latin)) = item
                .field("name")
                .zip(value["name"].as_str())
                .filter(|_| depth == Depth::FieldsAndNames)
            {
                let spelled = name.text().unwrap_or_default();
                if let Some(other) = written
                    .insert((value["kind"].to_string(), latin.to_owned()), spelled)
                    .filter(|other| *other != spelled)
                {
                    return Err(name.blame(self.source, clash(other, spelled, latin)));
                }
            }
            translated.push(value);
        }
        Ok(translated.into())
    }

    /// The field that a key means.
    fn resolve<'k>(
        &self,
        key: &'k str,
        value: &Tree,
        fields: &'k Fields,
        translated: bool,
    ) -> Result<&'k str> {
        let alike = |word: String| {
            fields
                .keys()
                .find(|field| loose(field) == word)
                .map(String::as_str)
        };
        let from_dictionary = || api_field(key).filter(|field| fields.contains_key(*field));
        // Among free fields a word is taken as it is, but for the five of the envelope.
        let is_free = fields.contains_key(OTHER_FIELDS);
        let found = match fields.contains_key(key) {
            true => Some(key),
            false if is_free => from_dictionary()
                .filter(|_| fields.contains_key("apiVersion"))
                .or(Some(key)),
            false if translated => from_dictionary().or_else(|| alike(loose(key))),
            false => alike(loose(key)).or_else(from_dictionary),
        };
        found.ok_or_else(|| {
            let shown = |field: &'k String| {
                if translated && !key.is_ascii() {
                    russian_field(field)
                } else {
                    field.as_str()
                }
            };
            let known = Vec::from_iter(fields.keys().map(shown));
            let error = Error::new(format!("Поле объекта не обнаружено ({key})"))
                .hint(format!("здесь бывают поля: {}", known.join(", ")));
            value.blame(self.source, error.suggest(key, known))
        })
    }

    fn record(
        &mut self,
        tree: &Tree,
        name: &str,
        fields: &Fields,
        depth: Depth,
    ) -> Result<Map<String, Value>> {
        let mut parts: BTreeMap<&str, Vec<&Tree>> = BTreeMap::new();
        for (key, value) in self.entries(tree, name)? {
            parts
                .entry(self.resolve(
                    key,
                    value,
                    fields,
                    depth != Depth::Nothing || name.is_empty(),
                )?)
                .or_default()
                .push(value);
        }
        let mut record = Map::new();
        for (field, parts) in parts {
            // One field may be written under its two names, or with both е and ё.
            let merged;
            let part = if let [only] = parts[..] {
                only
            } else {
                let twice = |part: &Tree| {
                    part.blame(
                        self.source,
                        Error::new(format!("Поле «{}» заполнено дважды", russian_field(field))),
                    )
                };
                let entries = parts
                    .iter()
                    .map(|part| self.entries(part, field).map_err(|_| twice(parts[1])));
                merged = Tree {
                    at: parts[0].at,
                    data: Data::Map(entries.collect::<Result<Vec<_>>>()?.concat()),
                };
                &merged
            };
            let mut value =
                self.value(part, field, fields.get(field).unwrap_or(&Shape::Any), depth)?;
            if let Some(spelling) =
                rules::spelling(name, field, &record, depth).filter(|_| name != METADATA)
            {
                self.respell(&mut value, spelling, field != "namespace");
            }
            record.insert(field.to_owned(), value);
        }
        Ok(record)
    }

    fn respell(&mut self, value: &mut Value, spelling: Spelling, remember: bool) {
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.respell(item, spelling, remember)),
            Value::String(text) if remember => *text = self.spell(text, spelling),
            Value::String(text) => *text = spelling.apply(text),
            _ => {}
        }
    }

    fn spell(&mut self, written: &str, spelling: Spelling) -> String {
        let latin = spelling.apply(written);
        if latin != written {
            keep_least(&mut self.names, latin.clone(), written);
        }
        latin
    }

    fn metadata(&mut self, tree: &Tree, fields: &Fields) -> Result<Value> {
        self.entries(tree, "metadata")?;
        let around = std::mem::take(&mut self.labels);
        let mut metadata = self.record(tree, METADATA, fields, Depth::FieldsAndNames)?;
        let own = std::mem::replace(&mut self.labels, around);
        annotate(&mut metadata, names::LABELS, labels_record(&own));
        own.into_iter()
            .try_for_each(|(latin, written)| self.remember_label(tree, latin, &written))?;
        if let Some(Value::String(namespace)) = metadata
            .get_mut("namespace")
            .filter(|namespace| **namespace != "")
        {
            *namespace = api_name(namespace);
        }
        if let Some(Value::String(name)) = metadata.get_mut("name") {
            let written = std::mem::replace(name, api_name_of(self.api_version, name));
            let title = Some(written).filter(|written| written != name);
            annotate(&mut metadata, names::TITLE, title);
        }
        Ok(metadata.into())
    }

    fn remember_label(
        &mut self,
        tree: &Tree,
        latin: (String, String),
        written: &str,
    ) -> Result<()> {
        if let Some(other) = self
            .labels
            .get(&latin)
            .filter(|other| bsl::fold(other) != bsl::fold(written))
        {
            return Err(tree.blame(
                self.source,
                clash(other, written, &format!("{}={}", latin.0, latin.1)),
            ));
        }
        keep_least(&mut self.labels, latin, written);
        Ok(())
    }

    fn map(
        &mut self,
        entries: &Entries,
        keys: Keys,
        values: &Shape,
        depth: Depth,
    ) -> Result<Value> {
        let (mut map, mut written) = (Map::new(), BTreeMap::new());
        for (key, tree) in entries {
            let mut value = match &tree.data {
                Data::Scalar(_, shown)
                    if !shown.is_empty()
                        && tree.text().is_some()
                        && matches!(keys, Keys::Labels | Keys::Annotations) =>
                {
                    shown.as_str().into()
                }
                _ => self.value(tree, key, values, depth)?,
            };
            let latin = match keys {
                Keys::Untouched => key.clone(),
                Keys::Spelled(spelling) => self.spell(key, spelling),
                Keys::Resources => self.resource(key, tree)?,
                Keys::Annotations if readable_key(&Spelling::LabelKey.apply(key)) == *key => {
                    Spelling::LabelKey.apply(key)
                }
                Keys::Annotations => self.spell(key, Spelling::LabelKey),
                Keys::Labels => self.label(key, &mut value, tree)?,
            };
            match written.insert(latin.clone(), key) {
                Some(other) if other == key => {
                    return Err(tree.blame(
                        self.source,
                        Error::new(format!("Ключ «{key}» записан дважды")),
                    ));
                }
                Some(other) => return Err(tree.blame(self.source, clash(other, key, &latin))),
                None => map.insert(latin, value),
            };
        }
        Ok(map.into())
    }

    fn resource(&mut self, key: &str, tree: &Tree) -> Result<String> {
        match api_field(key).filter(|resource| RESOURCES.contains(resource)) {
            Some(resource) => Ok(resource.to_owned()),
            None if key.is_ascii() || key.contains('/') => Ok(self.spell(key, Spelling::FreeKey)),
            None => {
                let error = Error::new(format!("Ресурс не обнаружен ({key})"))
                    .hint("есть Процессор, Память и Объём; остальные пишутся латиницей");
                Err(tree.blame(
                    self.source,
                    error.suggest(key, RESOURCES.map(russian_field)),
                ))
            }
        }
    }

    fn label(&mut self, key: &str, value: &mut Value, tree: &Tree) -> Result<String> {
        let latin_key = Spelling::LabelKey.apply(key);
        if let Value::String(text) = value {
            let written = std::mem::replace(text, Spelling::LabelValue.apply(text));
            if latin_key != key || *text != written {
                self.remember_label(
                    tree,
                    (latin_key.clone(), text.clone()),
                    &format!("{key}={written}"),
                )?;
            }
        }
        Ok(latin_key)
    }
}
