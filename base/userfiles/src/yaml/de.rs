//! Nodes into typed values.

use std::collections::HashSet;
use std::fmt;

use serde::de::value::{StrDeserializer, StringDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Unexpected, Visitor};
use wording::{Message, message};

use super::read::excerpt;
use super::scalar::Scalar;
use super::{Error, Node};

impl Node<'_> {
    /// Reads this value as a `T`, which may be `serde_json::Value`. Unknown fields are ignored.
    pub fn read<T: DeserializeOwned>(self) -> Result<T, Error> {
        T::deserialize(Reader {
            node: self,
            strict: false,
        })
        .map_err(|e| e.or_at(self))
    }

    /// Like [`Node::read`], but unknown fields and repeated keys are errors.
    pub fn read_strict<T: DeserializeOwned>(self) -> Result<T, Error> {
        T::deserialize(Reader {
            node: self,
            strict: true,
        })
        .map_err(|e| e.or_at(self))
    }
}

impl Error {
    fn or_at(mut self, node: Node) -> Self {
        self.line.get_or_insert(node.line());
        self
    }
}

/// For a `Deserialize`: an error that keeps both its languages if the input is YAML.
pub fn invalid<E: de::Error>(error: impl Into<Message>) -> E {
    // Serde passes on only a `Display`, so the message travels as its alternate form.
    let message = error.into();
    E::custom(fmt::from_fn(|out| match out.alternate() {
        true => write!(out, "{}", serde_json::json!(message)),
        false => write!(out, "{message}"),
    }))
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(words: T) -> Self {
        let ours = serde_json::from_str(&format!("{words:#}"));
        ours.unwrap_or_else(|_| Message::quote(words)).into()
    }

    fn invalid_type(found: Unexpected, wanted: &dyn de::Expected) -> Self {
        mismatch(Message::quote(wanted), found)
    }

    fn invalid_value(found: Unexpected, wanted: &dyn de::Expected) -> Self {
        Self::invalid_type(found, wanted)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        let known = Vec::from_iter(known.iter().map(|name| format!("`{name}`")));
        Self::from(match &known[..] {
            [one, other] => message!("yaml-neither-variant", name, one, other),
            _ => message!("yaml-unknown-variant", name, known),
        })
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::from(match crate::nearest(field, known.iter().copied()) {
            Some(near) => message!("yaml-misspelt-field", field, near),
            None => message!("yaml-unknown-field", field, known = known.join(", ")),
        })
    }

    fn missing_field(field: &'static str) -> Self {
        message!("yaml-missing-field", field).into()
    }

    fn duplicate_field(field: &'static str) -> Self {
        message!("yaml-repeated-field", field).into()
    }
}

fn mismatch(wanted: Message, found: Unexpected) -> Error {
    let found = match found {
        Unexpected::Str(text) => message!("yaml-found-text", text = excerpt(text)),
        Unexpected::Unit => message!("yaml-found-nothing"),
        Unexpected::Bool(value) => message!("yaml-found-boolean", value),
        Unexpected::Signed(value) => message!("yaml-found-integer", value),
        Unexpected::Unsigned(value) => message!("yaml-found-integer", value),
        Unexpected::Float(value) => message!("yaml-found-fraction", value),
        Unexpected::Seq => message!("yaml-found-list"),
        Unexpected::Map => message!("yaml-found-map"),
        other => Message::quote(other),
    };
    message!("yaml-expected", wanted, found).into()
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: Node<'a>,
    strict: bool,
}

impl<'a> Reader<'a> {
    fn found(self) -> Unexpected<'a> {
        match self.node.scalar() {
            Some(Scalar::Null) => Unexpected::Unit,
            Some(Scalar::Bool(value)) => Unexpected::Bool(value),
            Some(Scalar::Int(value)) => Unexpected::Signed(value),
            Some(Scalar::Uint(value)) => Unexpected::Unsigned(value),
            Some(Scalar::Float(value)) => Unexpected::Float(value),
            Some(Scalar::Text) => Unexpected::Str(self.node.text().unwrap_or_default()),
            None if self.node.is_list() => Unexpected::Seq,
            None => Unexpected::Map,
        }
    }

    fn map(self, resolve_keys: bool) -> Result<Map<'a>, Error> {
        let entries = self.node.entries()?;
        if self.strict {
            let mut seen = HashSet::new();
            if let Some((key, _)) = entries.iter().find(|(key, _)| !seen.insert(key.text())) {
                return Err(key.error(message!("yaml-repeated-key", key = key.text())));
            }
        }
        Ok(Map {
            entries: entries.into_iter(),
            value: self,
            resolve_keys,
        })
    }
}

/// Methods for the types that serde would call by their names in Rust.
macro_rules! scalars {
    ($wanted:expr => $($method:ident),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.deserialize_any(visitor).map_err(|_| mismatch($wanted, self.found()))
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Error;

    scalars!(message!("yaml-boolean") => deserialize_bool);
    scalars!(message!("yaml-integer") => deserialize_i32, deserialize_i64);
    scalars!(message!("yaml-natural") => deserialize_u8, deserialize_u16, deserialize_u32, deserialize_u64);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.scalar() {
            Some(Scalar::Null) => visitor.visit_unit(),
            Some(Scalar::Bool(value)) => visitor.visit_bool(value),
            Some(Scalar::Int(value)) => visitor.visit_i64(value),
            Some(Scalar::Uint(value)) => visitor.visit_u64(value),
            Some(Scalar::Float(value)) if value.is_finite() => visitor.visit_f64(value),
            Some(Scalar::Float(_)) => Err(self.node.unexpected(message!("yaml-finite"))),
            Some(Scalar::Text) => self.deserialize_str(visitor),
            None if self.node.is_list() => self.deserialize_seq(visitor),
            None => visitor.visit_map(self.map(true)?),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self
            .node
            .text()
            .ok_or_else(|| self.node.unexpected(message!("yaml-text")))?;
        visitor.visit_str(if self.node.is_null() { "" } else { text })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(List {
            items: Vec::from_iter(self.node.items()?).into_iter(),
            strict: self.strict,
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.map(false)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let map = self.map(false)?;
        if self.strict {
            for (key, _) in map.entries.as_slice() {
                let name = key.text().unwrap_or_default();
                if !fields.contains(&name) {
                    return Err(<Error as de::Error>::unknown_field(name, fields).or_at(*key));
                }
            }
        }
        visitor.visit_map(map)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let Some(text) = self.node.text() {
            return visitor.visit_enum(StrDeserializer::new(text));
        }
        let map = self.map(false)?;
        if map.entries.len() != 1 {
            return Err(self.node.error(message!("yaml-not-one-key")));
        }
        visitor.visit_enum(de::value::MapAccessDeserializer::new(map))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 f64 char bytes byte_buf unit unit_struct tuple
        tuple_struct identifier
    }
}

struct List<'a> {
    items: std::vec::IntoIter<Node<'a>>,
    strict: bool,
}

impl<'de> de::SeqAccess<'de> for List<'_> {
    type Error = Error;

    /// Without this, each of an index's many lists of one item would have room for four.
    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let strict = self.strict;
        self.items
            .next()
            .map(|node| {
                seed.deserialize(Reader { node, strict })
                    .map_err(|e| e.or_at(node))
            })
            .transpose()
    }
}

struct Map<'a> {
    entries: std::vec::IntoIter<(Node<'a>, Node<'a>)>,
    value: Reader<'a>,
    /// In untyped data the key `on` is `"true"` and `0x10` is `"16"`, as they are for kubectl.
    resolve_keys: bool,
}

impl<'de> de::MapAccess<'de> for Map<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((key, value)) = self.entries.next() else {
            return Ok(None);
        };
        self.value.node = value;
        let owned = StringDeserializer::<Error>::new;
        match self.resolve_keys.then(|| key.scalar()).flatten() {
            Some(Scalar::Null) => Err(key.error(message!("yaml-null-key"))),
            Some(Scalar::Bool(value)) => seed.deserialize(owned(value.to_string())),
            Some(Scalar::Int(value)) => seed.deserialize(owned(value.to_string())),
            Some(Scalar::Float(value)) if value.is_finite() => {
                seed.deserialize(owned(value.to_string()))
            }
            _ => seed.deserialize(StrDeserializer::new(key.text().unwrap_or_default())),
        }
        .map(Some)
        .map_err(|e| e.or_at(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.value)
            .map_err(|e| e.or_at(self.value.node))
    }
}
