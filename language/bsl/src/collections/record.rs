//! Read-only settings, such as qualifiers.

use super::Structure;
use crate::{Name, Object, Value};

pub(crate) fn record<const N: usize>(type_name: &'static str, fields: [(&str, Value); N]) -> Value {
    let identity = Vec::from_iter(fields.iter().map(|(_, value)| value.to_str())).join(",");
    Value::object(Record {
        fields: Structure::new(fields.map(|(name, value)| (Name::new(name), value)))
            .of_type(type_name),
        identity,
    })
}

/// Read-only settings, which are equal when their fields are.
struct Record {
    fields: Structure,
    identity: String,
}

impl Object for Record {
    fn type_name(&self) -> &str {
        self.fields.type_name()
    }

    fn get(&self, name: &Name) -> Option<Value> {
        self.fields.get(name)
    }

    fn identity(&self) -> Option<&str> {
        Some(&self.identity)
    }
}

/// A field of a [`record`], or `Неопределено` if there is no record.
pub(crate) fn field(record: &Value, name: &str) -> Value {
    record
        .downcast::<Record>()
        .and_then(|record| record.get(&Name::new(name)))
        .unwrap_or_default()
}
