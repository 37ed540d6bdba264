//! Values that are kept in Secrets and ConfigMaps, and keeping them out of all that is shown.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::{Cluster, Live, View};
use serde_json::{Value, json};
use wording::{Message, message};

use super::assignments::assign;
use super::values::merge;
use crate::api::{ComponentOverride, Package, ValuesKind, ValuesReference};
use crate::change_set::{Effect, ObjectChange};

/// Anything shorter is no secret, and would take ordinary words with it.
const SHORTEST: usize = 4;

/// What the object has under the reference's key.
pub fn content(reference: &ValuesReference, object: &Live) -> Option<Vec<u8>> {
    let stored = |section: &str| object.data[section][reference.key()].as_str();
    match (reference.kind, stored("data")) {
        (ValuesKind::ConfigMap, Some(text)) => Some(text.into()),
        (_, packed) => BASE64_STANDARD
            .decode(packed.or(stored("binaryData"))?)
            .ok(),
    }
}

/// A map of values, or the string for a `targetPath`. It is null if it is optional and absent.
async fn read(cluster: &Cluster, reference: &ValuesReference) -> Result<Value, Message> {
    let (object, key) = (reference.object(), reference.key());
    let path = reference.resource().path_of(&object);
    let live = cluster.get(&path, View::Whole).await;
    let live = live.map_err(|cause| message!("values-unreadable", object, cause))?;
    let file = match live.map(|live| content(reference, &live)) {
        Some(Some(file)) => file,
        _ if reference.optional => return Ok(Value::Null),
        Some(None) => return Err(message!("values-lack-key", object, key)),
        None => return Err(message!("values-absent", object)),
    };
    // A password is taken to the letter, so its encoding is not guessed.
    if !reference.target_path.is_empty() {
        let text = String::from_utf8(file).map_err(|_| message!("value-not-text", key, object))?;
        return Ok(text.into());
    }
    // The parser's own words may quote the file.
    let values = userfiles::decode(&file).map(|text| userfiles::yaml::from_str(&text));
    match values {
        Ok(Ok(values @ (Value::Object(_) | Value::Null))) => Ok(values),
        _ => Err(message!("values-wrong", key, object)),
    }
}

/// A component's values: those `passed` to it, under those that it refers to, under its own. What
/// it refers to is added to `hidden`.
pub async fn layered(
    cluster: &Cluster,
    passed: Option<&Value>,
    settings: Option<&ComponentOverride>,
    hidden: &mut Vec<Value>,
) -> Result<Value, Message> {
    let mut values = passed.cloned().unwrap_or(json!({}));
    for reference in settings.iter().flat_map(|settings| &settings.values_from) {
        let layer = read(cluster, reference).await?;
        match &layer {
            Value::Null => continue,
            Value::String(text) => {
                let escaped = String::from_iter(text.chars().flat_map(|c| ['\\', c]));
                // A password may look like a number.
                let is_text = reference.kind == ValuesKind::Secret;
                assign(
                    &mut values,
                    &format!("{}={escaped}", reference.target_path),
                    is_text,
                )?;
            }
            map => merge(&mut values, map),
        }
        hidden.push(layer);
    }
    if let Some(own) = settings.and_then(|settings| settings.values.clone()) {
        merge(&mut values, &Value::Object(own));
    }
    Ok(values)
}

/// Secret values in the spellings that templates give them, the longest first.
#[derive(Default)]
pub struct Mask(Vec<String>);

impl Mask {
    /// Of all the values that a Package refers to and that can be read.
    pub async fn of(cluster: &Cluster, package: &Package) -> Self {
        let mut mask = Self::default();
        for reference in Vec::from_iter(package.spec.values_references()) {
            mask.add(package, &read(cluster, reference).await.unwrap_or_default());
        }
        mask
    }

    /// Also of those that a record was made with.
    #[must_use]
    pub fn with(mut self, package: &Package, hidden_values: &[Value]) -> Self {
        for values in hidden_values {
            self.add(package, values);
        }
        self
    }

    /// The names that the Package itself shows are left readable.
    pub fn add(&mut self, package: &Package, values: &Value) {
        self.collect(values);
        let components = package.spec.components.iter();
        let names = components.flat_map(|(name, one)| [name, &one.release_name, &one.namespace]);
        let public = Vec::from_iter(
            names
                .map(String::as_str)
                .chain([package.name(), &package.spec.target_namespace]),
        );
        self.0
            .retain(|text| text.len() >= SHORTEST && !public.contains(&text.as_str()));
        self.0.sort_by_key(|text| Reverse(text.len()));
    }

    fn collect(&mut self, value: &Value) {
        match value {
            Value::String(text) if text.len() >= SHORTEST => {
                let quoted = value.to_string();
                self.0.push(quoted[1..quoted.len() - 1].to_owned());
                self.0.push(BASE64_STANDARD.encode(text));
                self.0
                    .extend(text.lines().map(|line| line.trim().to_owned()));
            }
            Value::Number(number) => self.0.push(number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.collect(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.collect(field)),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finds(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    fn text(&self, text: &str) -> String {
        let secrets = self.0.iter();
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    pub fn message(&self, message: Message) -> Message {
        match self.is_empty() {
            true => message,
            false => message.map_texts(&|text| self.text(text)),
        }
    }

    pub fn changes(&self, changes: &mut [ObjectChange]) {
        for change in changes {
            match &mut change.effect {
                Effect::Update(fields) => {
                    let values = (fields.iter_mut())
                        .flat_map(|field| field.before.iter_mut().chain(&mut field.after));
                    values.for_each(|value| self.value(value));
                }
                Effect::Refuse(cause) => *cause = self.message(cause.clone()),
                _ => {}
            }
        }
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Number(number) if self.0.contains(&number.to_string()) => *value = json!("***"),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.value(field)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_however_a_template_spells_it() {
        let mut mask = Mask::default();
        mask.add(
            &Package::new("shop", Default::default()),
            &json!({"name": "shop", "db": ["hunter2", "say \"no\""], "pin": 9876, "key": "line one\nline two", "on": "yes"}),
        );
        let mut shown = json!(["shop: u:hunter2@db, yes", "aHVudGVyMg==", r#""say \"no\"""#, {"pin": 9876}, "  line one\n  line two", 80]);
        mask.value(&mut shown);
        assert_eq!(
            shown,
            json!(["shop: u:***@db, yes", "***", "\"***\"", {"pin": "***"}, "  ***\n  ***", 80])
        );
    }
}
