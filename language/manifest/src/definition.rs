//! An operator's `Метаданные.yaml` to a CustomResourceDefinition.

use bsl::{Error, Result, Source};
use serde_json::{Map, Value, json};

use crate::dictionary::{OWN_API_VERSION, group, loose};
use crate::names::TITLE;
use crate::tree::{self, Data, Tree};

const KIND_KEYS: [&str; 9] = [
    "Вид",
    "ВидAPI",
    "Множественное",
    "ВПодразделении",
    "Описание",
    "Сокращения",
    "Реквизиты",
    "Состояние",
    "Колонки",
];
const FIELD_KEYS: [&str; 10] = [
    "Тип",
    "Обязательный",
    "Описание",
    "Минимум",
    "Максимум",
    "ПоУмолчанию",
    "Значения",
    "Шаблон",
    "Элемент",
    "Реквизиты",
];
const TYPES: [(&str, &str); 9] = [
    ("Строка", "string"),
    ("Число", "number"),
    ("Целое", "integer"),
    ("Булево", "boolean"),
    ("Дата", "string"),
    ("Массив", "array"),
    ("Структура", "object"),
    ("Соответствие", "object"),
    ("Произвольный", ""),
];

/// The CustomResourceDefinition of the kind that a `Метаданные.yaml` describes.
pub fn definition(text: &str, file: &str) -> Result<Value> {
    let source = Source::new(file, text);
    match &tree::from_yaml(&source)?[..] {
        [only] => Reader(&[source]).definition(only),
        _ => Err(Error::new("В файле метаданных описывается ровно один вид").at(&source, 0)),
    }
}

fn get<'t>(tree: &'t Tree, key: &str) -> Option<&'t Tree> {
    let Data::Map(entries) = &tree.data else {
        return None;
    };
    let is_given = |value: &&Tree| !matches!(value.data, Data::Scalar(Value::Null, _));
    entries
        .iter()
        .find(|(name, _)| loose(name) == loose(key))
        .map(|(_, value)| value)
        .filter(is_given)
}

pub(crate) fn plain(tree: &Tree) -> Value {
    match &tree.data {
        Data::Scalar(value, _) => value.clone(),
        Data::Bytes(encoded) => encoded.as_str().into(),
        Data::List(items) => items.iter().map(plain).collect(),
        Data::Map(entries) => entries
            .iter()
            .map(|(key, value)| (key.clone(), plain(value)))
            .collect(),
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

struct Reader<'a>(&'a [Source]);

impl Reader<'_> {
    fn fail<T>(&self, tree: &Tree, message: impl Into<String>) -> Result<T> {
        Err(tree.blame(self.0, Error::new(message)))
    }

    fn entries<'t>(&self, tree: &'t Tree) -> Result<&'t [(String, Tree)]> {
        let Data::Map(entries) = &tree.data else {
            return self.fail(tree, "Здесь ожидаются ключи со значениями");
        };
        let mut seen = std::collections::HashSet::new();
        match entries.iter().find(|(key, _)| !seen.insert(loose(key))) {
            Some((key, value)) => self.fail(value, format!("Ключ «{key}» записан дважды")),
            None => Ok(entries),
        }
    }

    fn only_keys(&self, tree: &Tree, known: &[&str]) -> Result<()> {
        let Some((key, value)) = self
            .entries(tree)?
            .iter()
            .find(|(key, _)| !known.iter().any(|known| loose(known) == loose(key)))
        else {
            return Ok(());
        };
        let error = Error::new(format!("Неизвестный ключ «{key}»"))
            .hint(format!("здесь бывают: {}", known.join(", ")));
        Err(value.blame(self.0, error.suggest(key, known)))
    }

    fn text<'t>(&self, tree: &'t Tree) -> Result<&'t str> {
        tree.text()
            .map_or_else(|| self.fail(tree, "Здесь ожидается строка"), Ok)
    }

    fn optional<'t>(&self, tree: &'t Tree, key: &str) -> Result<Option<&'t str>> {
        get(tree, key).map(|value| self.text(value)).transpose()
    }

    fn required<'t>(&self, tree: &'t Tree, key: &str) -> Result<&'t str> {
        self.optional(tree, key)?
            .map_or_else(|| self.fail(tree, format!("Не заполнен ключ «{key}»")), Ok)
    }

    fn latin<'t>(&self, tree: &'t Tree, key: &str) -> Result<&'t str> {
        match self.required(tree, key)? {
            word if word.starts_with(|first: char| first.is_ascii_alphabetic())
                && word
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') =>
            {
                Ok(word)
            }
            word => self.fail(
                get(tree, key).unwrap_or(tree),
                format!("{key} пишется латиницей одним словом, а не «{word}»"),
            ),
        }
    }

    fn truth(&self, tree: &Tree) -> Result<bool> {
        match &tree.data {
            Data::Scalar(Value::Bool(truth), _) => Ok(*truth),
            _ => bsl::Value::from(self.text(tree)?)
                .to_bool()
                .or_else(|_| self.fail(tree, "Здесь ожидается «да» или «нет»")),
        }
    }

    fn flag(&self, tree: &Tree, key: &str) -> Result<bool> {
        get(tree, key).map_or(Ok(false), |value| self.truth(value))
    }

    fn list<T>(
        &self,
        tree: &Tree,
        key: &str,
        read: impl Fn(&Tree) -> Result<T>,
    ) -> Result<Option<Vec<T>>> {
        let items = |list: &Tree| match &list.data {
            Data::List(items) => items.iter().map(&read).collect(),
            _ => self.fail(list, format!("{key} — это список: [первое, второе]")),
        };
        get(tree, key).map(items).transpose()
    }

    fn type_named(&self, tree: &Tree) -> Result<(&'static str, &'static str)> {
        let (word, names) = (self.text(tree)?, TYPES.map(|(name, _)| name));
        let unknown = || {
            Error::new(format!("Тип не определен ({word})"))
                .hint(format!("типы: {}", names.join(", ")))
                .suggest(word, names)
        };
        TYPES
            .into_iter()
            .find(|(name, _)| loose(name) == loose(word))
            .ok_or_else(|| tree.blame(self.0, unknown()))
    }

    fn definition(&self, tree: &Tree) -> Result<Value> {
        self.only_keys(tree, &KIND_KEYS)?;
        let (kind, plural, group) = (
            self.latin(tree, "ВидAPI")?,
            self.latin(tree, "Множественное")?.to_lowercase(),
            group(OWN_API_VERSION),
        );
        let mut status = self.structure(get(tree, "Состояние"))?;
        status["x-kubernetes-preserve-unknown-fields"] = true.into();
        // Without a spec, nothing in it would be required or get its default.
        let mut spec = self.structure(get(tree, "Реквизиты"))?;
        let required = spec.get("required").map(|_| ["spec"]);
        if required.is_none() {
            spec["default"] = json!({});
        }
        let properties = json!({"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}, "spec": spec, "status": status});
        let schema = without_nulls(
            json!({"type": "object", "description": self.optional(tree, "Описание")?, "properties": properties, "required": required}),
        );
        let mut columns = self
            .list(tree, "Колонки", |column| self.column(column))?
            .unwrap_or_default();
        columns.push(
            json!({"name": "Возраст", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        );
        let short_names = self.list(tree, "Сокращения", |name| {
            self.text(name).map(String::from)
        })?;
        let names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": kind.to_lowercase(), "shortNames": short_names, "categories": ["assnetes"]});
        let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": schema}});
        let scope = if self.flag(tree, "ВПодразделении")? {
            "Namespaced"
        } else {
            "Cluster"
        };
        Ok(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {TITLE: self.required(tree, "Вид")?}},
            "spec": {"group": group, "scope": scope, "names": without_nulls(names), "versions": [version]},
        }))
    }

    fn column(&self, tree: &Tree) -> Result<Value> {
        self.only_keys(tree, &["Имя", "Путь", "Тип"])?;
        let (column_type, format) =
            match get(tree, "Тип").map_or(Ok(TYPES[0]), |name| self.type_named(name))? {
                // The API's own `date` is an age, which a future date does not have.
                ("Дата", _) => ("string", Some("date-time")),
                (_, "array" | "object" | "") => ("string", None),
                (_, scalar) => (scalar, None),
            };
        let (name, path) = (self.required(tree, "Имя")?, self.required(tree, "Путь")?);
        Ok(without_nulls(
            json!({"name": name, "jsonPath": path, "type": column_type, "format": format}),
        ))
    }

    fn structure(&self, fields: Option<&Tree>) -> Result<Value> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, field) in fields.map_or(Ok(&[][..]), |fields| self.entries(fields))? {
            properties.insert(name.clone(), self.field(field)?);
            if self.flag(field, "Обязательный")? {
                required.push(name);
            }
        }
        Ok(without_nulls(
            json!({"type": "object", "properties": (!properties.is_empty()).then_some(properties), "required": (!required.is_empty()).then_some(required)}),
        ))
    }

    fn field(&self, tree: &Tree) -> Result<Value> {
        let is_name = matches!(tree.data, Data::Scalar(..));
        if !is_name {
            self.only_keys(tree, &FIELD_KEYS)?;
        }
        let implied = if get(tree, "Реквизиты").is_some() {
            ("Структура", "object")
        } else {
            TYPES[0]
        };
        let (name, json_type) = if is_name {
            Some(tree)
        } else {
            get(tree, "Тип")
        }
        .map_or(Ok(implied), |name| self.type_named(name))?;
        let element = || match get(tree, "Элемент") {
            Some(element) => self.field(element),
            None if get(tree, "Реквизиты").is_some() => {
                self.structure(get(tree, "Реквизиты"))
            }
            None => Ok(json!({"type": "string"})),
        };
        let mut schema = match name {
            "Дата" => json!({"type": "string", "format": "date-time"}),
            "Массив" => json!({"type": "array", "items": element()?}),
            "Соответствие" => {
                json!({"type": "object", "additionalProperties": element()?})
            }
            "Структура" if get(tree, "Реквизиты").is_none() => {
                json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
            }
            "Структура" => self.structure(get(tree, "Реквизиты"))?,
            "Произвольный" => json!({"x-kubernetes-preserve-unknown-fields": true}),
            _ => json!({"type": json_type}),
        };
        let typed = |value: &Tree, json_type| match json_type {
            "string" => self.text(value).map(Value::from),
            "boolean" => self.truth(value).map(Value::from),
            "number" | "integer" if !plain(value).is_number() => {
                self.fail(value, "Здесь ожидается число")
            }
            _ => Ok(plain(value)),
        };
        for (key, keyword, json_type) in [
            ("Описание", "description", "string"),
            ("Шаблон", "pattern", "string"),
            ("Минимум", "minimum", "number"),
            ("Максимум", "maximum", "number"),
            ("ПоУмолчанию", "default", json_type),
        ] {
            schema[keyword] = get(tree, key)
                .map(|value| typed(value, json_type))
                .transpose()?
                .into();
        }
        schema["enum"] = self
            .list(tree, "Значения", |value| typed(value, json_type))?
            .into();
        Ok(without_nulls(schema))
    }
}
