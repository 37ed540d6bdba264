//! An object as it was written to the object that the API gets.

mod originals;
mod walk;

use bsl::{Error, Result, Source};
use serde_json::Value;

use self::originals::Originals;
use self::walk::Walk;
use crate::dictionary::{Dictionary, Kind, OWN_API_VERSION};
use crate::encoded::Encoded;
use crate::names::api_domain;
use crate::rules::Depth;
use crate::schema::{Schemas, Shape};
use crate::tree::Tree;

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

/// The object, or all its errors in the order of their lines.
pub(crate) fn translate(
    tree: &Tree,
    sources: &[Source],
    encoded: &Encoded,
    schemas: &Schemas,
    extent: Extent,
) -> Result<Value, Vec<Error>> {
    let (api_version, kind) =
        identify(tree, sources, schemas.dictionary()).map_err(|error| vec![error])?;
    let stamp = |field: &str| tree.field("metadata")?.field(field)?.text();
    let mut walk = Walk {
        sources,
        encoded,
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
        originals: Originals::default(),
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
        walk.originals.record(metadata);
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
