//! Follows a schema through an object as it was written, and gives each value its form.

use std::collections::BTreeMap;

use bsl::{Error, Place, Result, Source};
use serde_json::{Map, Value};

use super::Extent;
use super::originals::{self, Originals};
use crate::constraint::Constraint;
use crate::dictionary::{api_field, group, loose, russian_field};
use crate::encoded::Encoded;
use crate::forms::Form;
use crate::names::{Spelling, api_name, clash, readable_key};
use crate::rules::{self, Depth, Keys, RESOURCES};
use crate::scalar::convert;
use crate::schema::{Fields, METADATA, OTHER_FIELDS, Schemas, Shape};
use crate::tree::{Data, Tree};
use crate::units::Measure;

type Entries = [(String, Tree)];

const JOINED_NUMBER: &str =
    "Число стало строкой с пробелом между разрядами; возьмите XMLСтрока(Число)";
const BYTES_AS_TEXT: &str =
    "Здесь хранится текст; двоичное значение запишите в ДвоичныеДанные (binaryData)";

pub(super) struct Walk<'a> {
    /// None for an operator's object.
    pub sources: &'a [Source],
    pub encoded: &'a Encoded,
    pub schemas: &'a Schemas,
    pub extent: Extent,
    pub api_version: &'a str,
    pub kind: &'a str,
    /// The kind is one of ours, so the forms of its fields are known.
    pub is_product: bool,
    /// The object was read from a cluster, not typed.
    pub was_stored: bool,
    pub originals: Originals,
    pub errors: Vec<(Place, Error)>,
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
    pub fn noted<T>(&mut self, tree: &Tree, outcome: Result<T>) -> Option<T> {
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
                    // An operator may have added to what it read.
                    Some(Form::SecretData) if self.was_stored && !self.sources.is_empty() => {
                        Some(Form::Base64)
                    }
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
            (Some(Form::SecretData), _) if self.encoded.contains(text) => Ok(None),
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

    pub fn record(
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
                self.originals
                    .respell(&mut value, spelling, field != "namespace");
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

    fn metadata(&mut self, tree: &Tree, fields: &Fields) -> Result<Value> {
        self.entries(tree, "metadata")?;
        let around = self.originals.enter_metadata();
        let mut metadata = self.record(tree, METADATA, fields, Depth::FieldsAndNames)?;
        let left = self.originals.leave_metadata(around, &mut metadata);
        left.map_err(|error| tree.blame(self.sources, error))?;
        if let Some(Value::String(namespace)) = metadata
            .get_mut("namespace")
            .filter(|namespace| **namespace != "")
        {
            *namespace = api_name(namespace);
        }
        originals::spell_name(self.api_version, &mut metadata);
        Ok(metadata.into())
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
            Keys::Spelled(spelling) => self.originals.spell(key, spelling),
            Keys::Resources => self.resource(key, tree)?,
            Keys::Annotations if readable_key(&Spelling::LabelKey.apply(key)) == key => {
                Spelling::LabelKey.apply(key)
            }
            Keys::Annotations => self.originals.spell(key, Spelling::LabelKey),
            Keys::Labels => {
                let mut value = match &tree.data {
                    Data::Scalar(_, short) if !short.is_empty() && tree.text().is_some() => {
                        short.as_str().into()
                    }
                    _ => self.value(tree, slot, values)?,
                };
                let latin = self.originals.spell_label(key, &mut value);
                let latin = latin.map_err(|error| tree.blame(self.sources, error))?;
                return Ok((latin, value));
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
            None if key.is_ascii() || key.contains('/') => {
                Ok(self.originals.spell(key, Spelling::FreeKey))
            }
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
}
