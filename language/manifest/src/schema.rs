//! Which fields each kind has, and of what types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::constraint::Constraint;
use crate::dictionary::{Dictionary, group, rows};

pub(crate) const METADATA: &str = "meta.v1.ObjectMeta";
/// The field that stands for all those that a type does not name.
pub(crate) const OTHER_FIELDS: &str = "*";

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Shape {
    Any,
    Text,
    Integer,
    Number,
    Boolean,
    Quantity,
    List(Box<Shape>),
    /// Keys that the user chooses.
    Map(Box<Shape>),
    Record(String),
}

pub(crate) type Fields = BTreeMap<String, Shape>;

const SCALARS: [(&str, Shape); 6] = [
    ("any", Shape::Any),
    ("string", Shape::Text),
    ("integer", Shape::Integer),
    ("number", Shape::Number),
    ("boolean", Shape::Boolean),
    ("quantity", Shape::Quantity),
];

impl Shape {
    fn parse(text: &str) -> Self {
        match text.split_at_checked(2) {
            Some(("[]", element)) => Self::List(Box::new(Self::parse(element))),
            Some(("{}", value)) => Self::Map(Box::new(Self::parse(value))),
            _ => SCALARS
                .into_iter()
                .find(|(name, _)| *name == text)
                .map_or_else(|| Self::Record(text.to_owned()), |(_, shape)| shape),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(element) => write!(f, "[]{element}"),
            Self::Map(value) => write!(f, "{{}}{value}"),
            Self::Record(name) => f.write_str(name),
            scalar => f.write_str(
                SCALARS
                    .iter()
                    .find(|(_, shape)| shape == scalar)
                    .map_or("any", |(name, _)| name),
            ),
        }
    }
}

/// The schemas of kinds, and the dictionary of their names. Cloning is cheap.
#[derive(Debug, Clone, Default)]
pub struct Schemas(Arc<Tables>);

#[derive(Debug, Clone, Default)]
struct Tables {
    dictionary: Dictionary,
    records: BTreeMap<String, Fields>,
    /// The record of each API version and kind.
    kinds: BTreeMap<(String, String), String>,
    /// By record and field.
    constraints: BTreeMap<String, BTreeMap<String, Constraint>>,
}

static KUBERNETES: LazyLock<Tables> =
    LazyLock::new(|| Tables::parse(include_str!("../data/schemas.txt")));

/// Whether Kubernetes itself defines this API version's kinds, so that the dictionary covers them.
pub(crate) fn is_standard(api_version: &str) -> bool {
    KUBERNETES
        .kinds
        .keys()
        .any(|(known, _)| group(known) == group(api_version))
}

/// The fields that any object may have.
fn envelope() -> Fields {
    let fields = [
        ("apiVersion", Shape::Text),
        ("kind", Shape::Text),
        ("metadata", Shape::Record(METADATA.into())),
        ("spec", Shape::Any),
        ("status", Shape::Any),
    ];
    fields
        .into_iter()
        .map(|(name, shape)| (name.to_owned(), shape))
        .collect()
}

impl Schemas {
    /// Kubernetes' own kinds, the products' kinds and kubepkg's Repository.
    pub fn built_in() -> Self {
        static ALL: LazyLock<Schemas> = LazyLock::new(|| {
            let mut tables = KUBERNETES.clone();
            let repository = Tables::parse(include_str!("../data/repository.txt"));
            tables.records.extend(repository.records);
            tables.kinds.extend(repository.kinds);
            let mut schemas = Schemas(Arc::new(tables));
            for line in include_str!("../data/products.jsonl").lines() {
                schemas.add_definition(&serde_json::from_str(line).unwrap_or_default());
            }
            schemas
        });
        ALL.clone()
    }

    /// The same schemas, with the Russian names of another dictionary.
    pub fn with_dictionary(mut self, dictionary: &Dictionary) -> Self {
        if self.dictionary() != dictionary {
            Arc::make_mut(&mut self.0).dictionary = dictionary.clone();
        }
        self
    }

    /// The names of kinds that translation goes by.
    pub fn dictionary(&self) -> &Dictionary {
        &self.0.dictionary
    }

    /// Whether this API version is part of Kubernetes, and so needs no schema from the cluster.
    pub fn is_standard(api_version: &str) -> bool {
        is_standard(api_version)
    }

    /// Adds the kinds of a document from an API server's `/openapi/v3`, replacing those known.
    pub fn add_openapi(&mut self, document: &Value) {
        let (tables, all) = (
            Arc::make_mut(&mut self.0),
            &document["components"]["schemas"],
        );
        let mut seen = BTreeSet::new();
        for (name, schema) in all.as_object().into_iter().flatten() {
            let is_object = reference(&schema["properties"]["metadata"])
                .is_some_and(|target| target.ends_with(METADATA));
            for kind in schema["x-kubernetes-group-version-kind"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|_| is_object)
            {
                let [group, version, kind] = ["group", "version", "kind"]
                    .map(|part| kind[part].as_str().unwrap_or_default());
                let shape = tables.read(short(name), schema, all, &mut seen);
                let api_version = format!("{group}/{version}")
                    .trim_start_matches('/')
                    .to_owned();
                tables
                    .kinds
                    .insert((api_version, kind.to_owned()), shape.to_string());
            }
        }
    }

    /// Adds the kind of a CustomResourceDefinition, replacing what was known of it.
    pub fn add_definition(&mut self, definition: &Value) {
        let (tables, spec) = (Arc::make_mut(&mut self.0), &definition["spec"]);
        for version in spec["versions"].as_array().into_iter().flatten() {
            let [group, name, kind] = [&spec["group"], &version["name"], &spec["names"]["kind"]]
                .map(|text| text.as_str().unwrap_or_default());
            let shape = tables.read(
                &format!("{group}/{name}/{kind}"),
                &version["schema"]["openAPIV3Schema"],
                &Value::Null,
                &mut BTreeSet::new(),
            );
            tables.kinds.insert(
                (format!("{group}/{name}"), kind.to_owned()),
                shape.to_string(),
            );
        }
    }

    /// Whether there is a schema of this kind.
    pub fn knows(&self, api_version: &str, kind: &str) -> bool {
        let name = (api_version.to_owned(), kind.to_owned());
        self.0.kinds.contains_key(&name)
    }

    pub(crate) fn record(&self, name: &str) -> Option<&Fields> {
        self.0.records.get(name)
    }

    pub(crate) fn constraints(&self, record: &str) -> Option<&BTreeMap<String, Constraint>> {
        self.0.constraints.get(record)
    }

    /// The fields of an object. Those of an unknown kind are free, but for its metadata.
    pub(crate) fn of_kind(&self, api_version: &str, kind: &str) -> Fields {
        let mut fields = envelope();
        match self
            .0
            .kinds
            .get(&(api_version.to_owned(), kind.to_owned()))
            .and_then(|name| self.record(name))
        {
            Some(known) => {
                fields.retain(|name, _| {
                    known.contains_key(OTHER_FIELDS) || !matches!(name.as_str(), "spec" | "status")
                });
                fields.extend(
                    known
                        .clone()
                        .into_iter()
                        .filter(|(name, _)| name != "metadata"),
                );
            }
            None => drop(fields.insert(OTHER_FIELDS.to_owned(), Shape::Any)),
        }
        fields
    }
}

/// The text of `data/schemas.txt`.
impl fmt::Display for Schemas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "# Generated from an API server's OpenAPI documents: UPDATE_DOCS=1 cargo test --release --test e2e generated"
        )?;
        for ((api_version, kind), record) in &self.0.kinds {
            writeln!(f, "kind {api_version} {kind} {record}")?;
        }
        for (name, fields) in &self.0.records {
            f.write_str(name)?;
            fields
                .iter()
                .try_for_each(|(field, shape)| write!(f, " {field}:{shape}"))?;
            f.write_char('\n')?;
        }
        Ok(())
    }
}

fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"]
        .as_str()
        .or(schema["allOf"][0]["$ref"].as_str())?
        .rsplit('/')
        .next()
}

fn short(name: &str) -> &str {
    let prefixes = [
        "io.k8s.api.",
        "io.k8s.apimachinery.pkg.apis.",
        "io.k8s.apiextensions-apiserver.pkg.apis.",
        "io.k8s.kube-aggregator.pkg.apis.",
    ];
    prefixes
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name)
}

impl Tables {
    fn parse(text: &str) -> Self {
        let mut tables = Self::default();
        for row in rows(text) {
            if let ["kind", api_version, kind, record] = row[..] {
                tables
                    .kinds
                    .insert((api_version.into(), kind.into()), record.into());
            } else {
                let fields = row[1..].iter().filter_map(|field| field.split_once(':'));
                tables.records.insert(
                    row[0].into(),
                    fields
                        .map(|(name, shape)| (name.into(), Shape::parse(shape)))
                        .collect(),
                );
            }
        }
        tables
    }

    /// The shape of an OpenAPI schema. If it is a record, that is stored under `name`.
    fn read(
        &mut self,
        name: &str,
        schema: &Value,
        all: &Value,
        seen: &mut BTreeSet<String>,
    ) -> Shape {
        match reference(schema) {
            Some(target) if target.ends_with("resource.Quantity") => return Shape::Quantity,
            Some(target)
                if all[target]["properties"].is_object() || all[target]["type"] == "string" =>
            {
                return if reference(&all[target]).is_some() {
                    Shape::Any
                } else {
                    self.read(short(target), &all[target], all, seen)
                };
            }
            Some(_) => return Shape::Any,
            None => {}
        }
        if let Some(properties) = schema["properties"].as_object() {
            if seen.insert(name.to_owned()) {
                let field = |(field, schema): (&String, _)| {
                    (
                        field.clone(),
                        self.read(&format!("{name}.{field}"), schema, all, seen),
                    )
                };
                let mut fields: Fields = properties.iter().map(field).collect();
                if schema["x-kubernetes-preserve-unknown-fields"] == true
                    || schema["x-kubernetes-embedded-resource"] == true
                {
                    fields.insert(OTHER_FIELDS.to_owned(), Shape::Any);
                }
                self.records.insert(name.to_owned(), fields);
                let constrained =
                    |field: &String| Some((field.clone(), Constraint::of(schema, field)?));
                let constraints = properties.keys().filter_map(constrained).collect();
                self.constraints.insert(name.to_owned(), constraints);
            }
            return Shape::Record(name.to_owned());
        }
        match schema["type"].as_str().unwrap_or_default() {
            "array" => Shape::List(Box::new(self.read(name, &schema["items"], all, seen))),
            "object" if schema["additionalProperties"].is_object() => Shape::Map(Box::new(
                self.read(name, &schema["additionalProperties"], all, seen),
            )),
            scalar @ ("string" | "integer" | "number" | "boolean")
                if schema["format"] != "int-or-string" =>
            {
                Shape::parse(scalar)
            }
            _ => Shape::Any,
        }
    }
}
