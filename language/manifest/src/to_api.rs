//! An object as it was written to the object that the API gets.

use std::collections::BTreeMap;

use bsl::{Error, Place, Result, Source};
use serde_json::{Map, Value};

use crate::constraint::Constraint;
use crate::dictionary::{
    Dictionary, Kind, OWN_API_VERSION, api_field, group, loose, russian_field,
};
use crate::forms::Form;
use crate::names::{self, Spelling, api_domain, api_name, api_name_of, clash, readable_key};
use crate::rules::{self, Depth, Keys, RESOURCES};
use crate::scalar::convert;
use crate::schema::{Fields, METADATA, OTHER_FIELDS, Schemas, Shape};
use crate::tree::{Data, Tree};
use crate::units::Measure;

type Entries = [(String, Tree)];
/// Labels as they were written, by their keys and values in the API.
type Labels = BTreeMap<(String, String), String>;

const JOINED_NUMBER: &str =
    "Число стало строкой с пробелом между разрядами; возьмите XMLСтрока(Число)";
const BYTES_AS_TEXT: &str =
    "Здесь хранится текст; двоичное значение запишите в ДвоичныеДанные (binaryData)";

/// The API version and the kind, as the API spells them.
pub(crate) fn identify(
    tree: &Tree,
    sources: &[Source],
    dictionary: &Dictionary,
) -> Result<(String, String)> {
    let Some((written, word)) = tree
        .field("kind")
        .and_then(|kind| Some((kind, kind.text()?)))
    else {
        return Err(tree.blame(sources, Error::new("У объекта не заполнен Вид")));
    };
    let version = tree
        .field("apiVersion")
        .and_then(Tree::text)
        .map(api_domain);
    let is_meant = |kind: &Kind<'_>| {
        !word.is_ascii()
            || version
                .as_ref()
                .is_none_or(|version| dictionary.of(version, kind.kind).is_some())
    };
    match (dictionary.named(word).filter(is_meant), version) {
        (Some(kind), version) => Ok((
            version.unwrap_or(kind.api_version.to_owned()),
            kind.kind.to_owned(),
        )),
        (None, Some(version)) if word.is_ascii() => Ok((version, word.to_owned())),
        (None, _) => {
            let error = Error::new(format!("Вида «{word}» нет в словаре"))
                .hint("для другого вида напишите его латиницей и заполните ВерсияAPI");
            Err(written.blame(
                sources,
                error.suggest(
                    word,
                    Kind::built_in()
                        .iter()
                        .flat_map(|kind| [kind.singular, kind.kind]),
                ),
            ))
        }
    }
}

/// How much of an object is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// The cluster may already have the rest.
    Part,
}

/// The object, or its first error.
pub(crate) fn translate(tree: &Tree, sources: &[Source], schemas: &Schemas) -> Result<Value> {
    translate_all(tree, sources, schemas, Extent::Part).map_err(|mut errors| errors.swap_remove(0))
}

/// The object, or all its errors in the order of their lines.
pub(crate) fn translate_all(
    tree: &Tree,
    sources: &[Source],
    schemas: &Schemas,
    extent: Extent,
) -> Result<Value, Vec<Error>> {
    let (api_version, kind) =
        identify(tree, sources, schemas.dictionary()).map_err(|error| vec![error])?;
    let stamp = |field: &str| tree.field("metadata")?.field(field)?.text();
    let mut walk = Walk {
        sources,
        schemas,
        extent,
        api_version: &api_version,
        kind: &kind,
        is_product: match api_version.as_str() {
            OWN_API_VERSION => Kind::built_in().iter().any(|known| known.kind == kind),
            _ => kind == "Repository" && Schemas::built_in().knows(&api_version, &kind),
        },
        was_stored: ["uid", "resourceVersion", "creationTimestamp"]
            .into_iter()
            .any(|field| stamp(field).is_some()),
        labels: Labels::new(),
        names: BTreeMap::new(),
        errors: Vec::new(),
    };
    let mut fields = schemas.of_kind(&api_version, &kind);
    let is_secret = api_version == "v1" && kind == "Secret";
    if is_secret {
        fields.insert("binaryData".into(), Shape::Map(Box::new(Shape::Text)));
    }
    let record = walk.record(tree, "", &fields, Depth::of(&api_version, &kind));
    let mut record = walk.noted(tree, record).unwrap_or_default();
    // A Secret has no such field: it is `data` that is not suspected of being a typed password.
    if is_secret && let Some(Value::Object(binary)) = record.remove("binaryData") {
        for (key, value) in binary {
            record.entry("data").or_insert(Value::Null)[key] = value;
        }
    }
    let mut object = Value::Object(record);
    if walk.errors.is_empty() && !object["metadata"]["name"].is_string() {
        let error = Error::new("У объекта не заполнено Метаданные.Имя");
        walk.errors.push((tree.at, tree.blame(sources, error)));
    }
    if !walk.errors.is_empty() {
        walk.errors.sort_by_key(|(at, _)| (at.module, at.offset));
        return Err(walk.errors.into_iter().map(|(_, error)| error).collect());
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        annotate(metadata, names::LABELS, labels_record(&walk.labels));
        annotate(
            metadata,
            names::NAMES,
            Some(Value::from_iter(walk.names.clone()).to_string())
                .filter(|_| !walk.names.is_empty()),
        );
        if schemas
            .dictionary()
            .of(&api_version, &kind)
            .is_some_and(|kind| !kind.namespaced)
        {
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
    /// None for an operator's object.
    sources: &'a [Source],
    schemas: &'a Schemas,
    extent: Extent,
    api_version: &'a str,
    kind: &'a str,
    /// The kind is one of ours, so the forms of its fields are known.
    is_product: bool,
    /// The object was read from a cluster, not typed.
    was_stored: bool,
    labels: Labels,
    names: BTreeMap<String, String>,
    errors: Vec<(Place, Error)>,
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Slot<'a> {
    field: &'a str,
    form: Option<Form>,
    constraint: Option<&'a Constraint>,
    depth: Depth,
}

impl Walk<'_> {
    /// Keeps an error, so that the walk can go on to the others.
    fn noted<T>(&mut self, tree: &Tree, outcome: Result<T>) -> Option<T> {
        outcome
            .map_err(|error| self.errors.push((tree.at, error)))
            .ok()
    }

    fn form(&self, record: &str, field: &str, depth: Depth) -> Option<Form> {
        match depth {
            Depth::Nothing => Form::of_product(field).filter(|_| self.is_product),
            Depth::Fields => None,
            Depth::FieldsAndNames => {
                match Form::of(if record.is_empty() { self.kind } else { record }, field) {
                    Some(Form::SecretData) if self.was_stored => Some(Form::Base64),
                    Some(Form::Mode | Form::Content) if self.was_stored => None,
                    form => form,
                }
            }
        }
    }

    fn scalar(&self, tree: &Tree, value: &Value, slot: Slot<'_>, shape: &Shape) -> Result<Value> {
        let text = tree.text().unwrap_or_default();
        let by_shape = (*shape == Shape::Quantity).then_some(Form::Quantity(Measure::Other));
        let form = slot.form.or(by_shape).filter(|_| !text.is_empty());
        let unfit = |wanted: String| {
            let is_secret = self.kind == "Secret" || matches!(form, Some(Form::Base64));
            let given = match is_secret {
                true => "значение".to_owned(),
                false => format!("«{}»", String::from_iter(text.chars().take(40))),
            };
            let field = russian_field(slot.field);
            let error = Error::new(format!("Поле {field}: {given} не подходит. {wanted}"));
            tree.blame(self.sources, error)
        };
        let read = match (form, &tree.data) {
            (Some(Form::SecretData), Data::Bytes(_)) => Ok(None),
            (Some(Form::Content), Data::Bytes(_)) => Err(BYTES_AS_TEXT.to_owned()),
            (Some(Form::Label), Data::Scalar(_, short)) if !short.is_empty() => {
                Ok(Some(short.as_str().into()))
            }
            (Some(form), _) if self.has_joined_number(form, text) => Err(JOINED_NUMBER.to_owned()),
            (Some(form), _) => form.read(text, self.schemas.dictionary()),
            (None, _) => Ok(None),
        };
        let value = match read.map_err(unfit)? {
            // A number is taken as it is, since its text may be rounded.
            _ if value.is_number() && *shape == Shape::Any => value.clone(),
            Some(value) => value,
            None => convert(value, text, shape)
                .map_err(|wanted| self.mismatch(tree, slot.field, wanted))?,
        };
        match slot.constraint {
            Some(constraint) => constraint.admit(value).map_err(unfit),
            None => Ok(value),
        }
    }

    /// Whether the text has a number that became text with a space in it. One that the author
    /// typed so is meant, and so is one in the data that an operator passes on.
    fn has_joined_number(&self, form: Form, text: &str) -> bool {
        let is_typed = |number: &&str| self.sources.iter().any(|one| one.text().contains(number));
        let is_passed_on = matches!(form, Form::Content) && self.sources.is_empty();
        !is_passed_on && !form.grouped_numbers(text).iter().all(is_typed)
    }

    fn mismatch(&self, tree: &Tree, field: &str, wanted: &str) -> Error {
        let given = match &tree.data {
            Data::Scalar(..) | Data::Bytes(_) => format!(
                "«{}»",
                String::from_iter(tree.text().unwrap_or_default().chars().take(40))
            ),
            Data::List(_) => "список".to_owned(),
            Data::Map(_) => "объект с полями".to_owned(),
        };
        tree.blame(
            self.sources,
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

    fn value(&mut self, tree: &Tree, slot: Slot<'_>, shape: &Shape) -> Result<Value> {
        let Slot { field, depth, .. } = slot;
        match (shape, &tree.data) {
            (_, Data::Scalar(Value::Null, _)) => Ok(Value::Null),
            (Shape::Record(name), _) => match self.schemas.record(name) {
                Some(fields) if name == METADATA => self.metadata(tree, fields),
                Some(fields) => self
                    .entries(tree, field)
                    .and_then(|_| self.record(tree, name, fields, depth))
                    .map(Value::Object),
                None => self.value(tree, slot, &Shape::Any),
            },
            (Shape::Map(values), _) => {
                let keys = Keys::of(field, values, depth);
                Ok(self.map(self.entries(tree, field)?, keys, slot, values))
            }
            (Shape::Any, Data::Map(entries)) => Ok(self.map(entries, Keys::Untouched, slot, shape)),
            (Shape::Any, Data::List(items)) => items
                .iter()
                .map(|item| self.value(item, slot, shape))
                .collect(),
            (Shape::List(element), Data::List(items)) => Ok(self.list(items, slot, element)),
            (Shape::List(_), _) => Err(self
                .mismatch(tree, field, "список")
                .hint("элементы добавляет метод Добавить")),
            (_, Data::Scalar(value, _)) => self.scalar(tree, value, slot, shape),
            (_, Data::Bytes(encoded)) => self.scalar(tree, &encoded.as_str().into(), slot, shape),
            _ => Err(self.mismatch(tree, field, "строка, число или булево")),
        }
    }

    fn list(&mut self, items: &[Tree], slot: Slot<'_>, element: &Shape) -> Value {
        let mut written = BTreeMap::new();
        let mut translated = Vec::new();
        for item in items {
            let value = self.value(item, slot, element);
            let value = self.noted(item, value).unwrap_or_default();
            if let Some((name, latin)) = item
                .field("name")
                .zip(value["name"].as_str())
                .filter(|_| slot.depth == Depth::FieldsAndNames)
            {
                let spelled = name.text().unwrap_or_default();
                if let Some(other) = written
                    .insert((value["kind"].to_string(), latin.to_owned()), spelled)
                    .filter(|other| *other != spelled)
                {
                    let error = name.blame(self.sources, clash(other, spelled, latin));
                    self.errors.push((name.at, error));
                }
            }
            match value {
                // One word, such as the verb «Чтение», may stand for several.
                Value::Array(several) if *element == Shape::Text => translated.extend(several),
                value => translated.push(value),
            }
        }
        translated.into()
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
            value.blame(self.sources, error.suggest(key, known))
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
            let field = self.resolve(
                key,
                value,
                fields,
                depth != Depth::Nothing || name.is_empty(),
            );
            if let Some(field) = self.noted(value, field) {
                parts.entry(field).or_default().push(value);
            }
        }
        // An operator's object has no lines to name, so the API server's refusal is as good.
        let constraints = (self.schemas.constraints(name))
            .filter(|_| depth == Depth::Nothing && !self.sources.is_empty());
        for (field, constraint) in constraints.into_iter().flatten() {
            if constraint.is_required
                && self.extent == Extent::Whole
                && !parts.contains_key(&**field)
            {
                let error = Error::new(format!("Поле {field} не заполнено"));
                self.errors.push((tree.at, tree.blame(self.sources, error)));
            }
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
                        self.sources,
                        Error::new(format!("Поле «{}» заполнено дважды", russian_field(field))),
                    )
                };
                let entries = parts
                    .iter()
                    .map(|part| self.entries(part, field).map_err(|_| twice(parts[1])));
                let entries = entries.collect::<Result<Vec<_>>>();
                let Some(entries) = self.noted(parts[1], entries) else {
                    continue;
                };
                merged = Tree {
                    at: parts[0].at,
                    data: Data::Map(entries.concat()),
                };
                &merged
            };
            let form = self.form(name, field, depth);
            let constraint = constraints.and_then(|all| all.get(field));
            let slot = Slot {
                field,
                form,
                constraint,
                depth,
            };
            let value = self.value(part, slot, fields.get(field).unwrap_or(&Shape::Any));
            let Some(mut value) = self.noted(part, value) else {
                continue;
            };
            if let Some(spelling) =
                rules::spelling(name, field, &record, depth).filter(|_| name != METADATA)
            {
                self.respell(&mut value, spelling, field != "namespace");
            }
            record.insert(field.to_owned(), value);
        }
        self.join_fields(tree, name, &mut record);
        Ok(record)
    }

    /// Makes the fields of a record that refer to each other agree.
    fn join_fields(&mut self, tree: &Tree, name: &str, record: &mut Map<String, Value>) {
        let items = |field: &str| match tree.field(field).map(|list| &list.data) {
            Some(Data::List(items)) => &items[..],
            _ => &[],
        };
        match name {
            "core.v1.PodSpec" => rules::respell_mounted_keys(record),
            "core.v1.Container" => (items("env").iter())
                .filter_map(|variable| variable.field("name")?.text())
                .for_each(|written| rules::respell_variable(record, written)),
            "rbac.v1.PolicyRule" => {
                let words = items("resources").iter().filter_map(Tree::text);
                let kinds = words
                    .filter(|word| !word.is_ascii())
                    .filter_map(|word| self.schemas.dictionary().named(word));
                if let Some(kind) = rules::complete_groups(record, &Vec::from_iter(kinds)) {
                    let error = Error::new(format!(
                        "Поле ГруппыAPI: для вида {} нужна группа «{}»",
                        kind.singular,
                        group(kind.api_version)
                    ));
                    let place = tree.field("apiGroups").unwrap_or(tree);
                    self.errors
                        .push((place.at, place.blame(self.sources, error)));
                }
            }
            _ => {}
        }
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
                self.sources,
                clash(other, written, &format!("{}={}", latin.0, latin.1)),
            ));
        }
        keep_least(&mut self.labels, latin, written);
        Ok(())
    }

    fn map(&mut self, entries: &Entries, keys: Keys, slot: Slot<'_>, values: &Shape) -> Value {
        let (mut map, mut written) = (Map::new(), BTreeMap::new());
        for (key, tree) in entries {
            let slot = Slot { field: key, ..slot };
            let entry = self.entry(tree, keys, slot, values);
            let Some((latin, value)) = self.noted(tree, entry) else {
                continue;
            };
            if let Some(other) = written.insert(latin.clone(), key) {
                let error = match other == key {
                    true => Error::new(format!("Ключ «{key}» записан дважды")),
                    false => clash(other, key, &latin),
                };
                self.errors.push((tree.at, tree.blame(self.sources, error)));
            }
            map.insert(latin, value);
        }
        map.into()
    }

    /// The key that is the slot's field, and its value.
    fn entry(
        &mut self,
        tree: &Tree,
        keys: Keys,
        mut slot: Slot<'_>,
        values: &Shape,
    ) -> Result<(String, Value)> {
        let key = slot.field;
        let latin = match keys {
            Keys::Untouched => key.to_owned(),
            Keys::Spelled(spelling) => self.spell(key, spelling),
            Keys::Resources => self.resource(key, tree)?,
            Keys::Annotations if readable_key(&Spelling::LabelKey.apply(key)) == key => {
                Spelling::LabelKey.apply(key)
            }
            Keys::Annotations => self.spell(key, Spelling::LabelKey),
            Keys::Labels => {
                let mut value = match &tree.data {
                    Data::Scalar(_, short) if !short.is_empty() && tree.text().is_some() => {
                        short.as_str().into()
                    }
                    _ => self.value(tree, slot, values)?,
                };
                return Ok((self.label(key, &mut value, tree)?, value));
            }
        };
        match keys {
            Keys::Resources => slot.form = Some(Form::Quantity(Measure::of(&latin))),
            // Such a key is some program's setting.
            Keys::Annotations
                if key.is_ascii() && key.contains('/') && !key.starts_with("xn--") =>
            {
                slot.form = Some(Form::Argument);
            }
            _ => {}
        }
        Ok((latin, self.value(tree, slot, values)?))
    }

    fn resource(&mut self, key: &str, tree: &Tree) -> Result<String> {
        match api_field(key).filter(|resource| RESOURCES.contains(resource)) {
            Some(resource) => Ok(resource.to_owned()),
            None if key.is_ascii() || key.contains('/') => Ok(self.spell(key, Spelling::FreeKey)),
            None => {
                let error = Error::new(format!("Ресурс не обнаружен ({key})"))
                    .hint("есть Процессор, Память и Объём; остальные пишутся латиницей");
                Err(tree.blame(
                    self.sources,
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
