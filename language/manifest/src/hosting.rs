//! Cluster objects for a program that hosts the language itself, as the operator runtime does.

use bsl::{Args, Error, Globals, Name, Object, Place, Result, Role, Value};
use jiff::tz::TimeZone;
use serde_json::Value as Json;

use crate::dictionary::Dictionary;
use crate::node::{self, Node};
use crate::scalar::{key_text, universal_instant};
use crate::to_api::{Extent, translate};
use crate::tree::{self, Tree};
use crate::{Encoded, Schemas, to_russian};

/// A global's role, with its Russian and English names.
pub(crate) type Global = (Role, &'static str, &'static str);

const GLOBALS: [Global; 3] = [
    (Role::Function, "ИмяAPI", "APIName"),
    (Role::Type, node::OBJECT, "ClusterObject"),
    (Role::Type, node::LIST, "ClusterObjectList"),
];

pub(crate) fn find_among(globals: &[Global], role: Role, name: &Name) -> Option<String> {
    let is_meant = |(own, russian, english): &&Global| {
        *own == role
            && [russian, english]
                .iter()
                .any(|known| bsl::fold(known) == name.key())
    };
    globals
        .iter()
        .find(is_meant)
        .map(|(_, russian, _)| (*russian).to_owned())
}

pub(crate) fn names_among(globals: &[Global], role: Role) -> impl Iterator<Item = String> {
    let own = globals.iter().filter(move |(own, ..)| *own == role);
    own.map(|(_, russian, _)| (*russian).to_owned())
}

/// The kinds, `ОбъектКластера` and `ИмяAPI`.
#[derive(Debug, Clone)]
pub struct Vocabulary(pub Dictionary);

impl Globals for Vocabulary {
    fn find(&self, role: Role, name: &Name) -> Option<String> {
        let kind = || self.0.named(name.key()).filter(|_| role == Role::Type);
        find_among(&GLOBALS, role, name).or_else(|| Some(kind()?.singular.to_owned()))
    }

    fn names(&self, role: Role) -> Vec<String> {
        let kinds = self.0.kinds().filter(|_| role == Role::Type);
        let kinds = kinds
            .flat_map(|kind| [kind.singular, kind.kind])
            .map(String::from);
        names_among(&GLOBALS, role).chain(kinds).collect()
    }
}

/// Calls or constructs what [`Vocabulary`] has found.
pub fn global(name: &str, args: &mut Args<'_>, dictionary: &Dictionary) -> Result<Value> {
    match name {
        "ИмяAPI" => args
            .take(1)
            .map(|[name]| crate::api_name(&key_text(&name)).into()),
        node::LIST => Err(Error::new(
            "Список появляется сам при первом Добавить; пустой список — это Новый Массив",
        )),
        node::OBJECT => args
            .take(0)
            .and_then(|[kind, name, namespace]| construct(&kind, name, namespace, dictionary)),
        kind => args
            .take(0)
            .and_then(|[name, namespace]| construct(&kind.into(), name, namespace, dictionary)),
    }
}

fn construct(
    kind: &Value,
    name: Value,
    namespace: Value,
    dictionary: &Dictionary,
) -> Result<Value> {
    let known = dictionary.named(&kind.to_text());
    let object = Node::root(known.map_or(node::OBJECT, |known| known.singular));
    // A Latin kind stays as it is: with another API version it may be a custom resource's.
    object.set(
        &Name::new("ВерсияAPI"),
        known
            .map(|known| crate::readable_domain(known.api_version).into())
            .unwrap_or_default(),
    )?;
    object.set(&Name::new("Вид"), kind.clone())?;
    if let Value::Object(metadata) = &object.grow(&Name::new("Метаданные"))? {
        metadata.set(&Name::new("Имя"), name)?;
        if namespace.is_filled() {
            metadata.set(&Name::new("Подразделение"), namespace)?;
        }
    }
    Ok(Value::object(object))
}

/// An object of the API as a program sees it: in Russian, with fields that appear when mentioned.
pub fn to_value(object: &Json, schemas: &Schemas) -> Value {
    let [api_version, kind] =
        ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
    let type_name = schemas
        .dictionary()
        .of(api_version, kind)
        .map_or(node::OBJECT, |known| known.singular);
    let is_translated = Schemas::is_standard(api_version);
    Node::load(type_name, &to_russian(object, schemas), is_translated)
}

/// Makes a value of [`to_value`] refuse the fields that its kind lacks.
pub fn guide(object: &Value, guide: crate::Guide) {
    Node::attach(object, guide);
}

/// Whether a value is left out of an object.
pub fn is_void(value: &Value) -> bool {
    node::is_void(value)
}

/// A program's object as the API gets it. Its dates are those of clocks in `zone`. An error has no
/// place, so it takes that of the call.
pub fn to_api(
    object: &Value,
    schemas: &Schemas,
    zone: &TimeZone,
    encoded: &Encoded,
) -> Result<Json> {
    translate(
        &snapshot(object, zone)?,
        &[],
        encoded,
        schemas,
        Extent::Part,
    )
    .map_err(|mut errors| errors.swap_remove(0))
}

/// Any value as JSON, with nothing translated.
pub fn plain(value: &Value) -> Result<Json> {
    snapshot(value, &TimeZone::UTC).map(|tree| crate::definition::plain(&tree))
}

/// A label's key or value as text, before it is spelled in Latin letters.
pub fn label_text(value: &Value) -> String {
    key_text(value).to_string()
}

fn snapshot(value: &Value, zone: &TimeZone) -> Result<Tree> {
    let mut budget = tree::MAX_BYTES;
    let dates = |date| universal_instant(date, zone);
    Tree::of(value, Place::default(), &dates, 0, &mut budget)
}
