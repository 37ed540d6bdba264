//! Values that are kept in Secrets, and keeping them out of all that is shown.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::{Cluster, Resource, View};
use serde_json::{Value, json};
use wording::{Message, message};

use super::values::merge;
use crate::access::read_secret;
use crate::api::{ComponentOverride, Package, SYSTEM_NAMESPACE, SecretRef, ValuesReference, keys};

pub const DEFAULT_KEY: &str = "values.yaml";
/// Anything shorter is no secret, and would take ordinary words with it.
const SHORTEST: usize = 4;

async fn read(cluster: &Cluster, reference: &ValuesReference) -> Result<Value, Message> {
    let secret = SecretRef {
        namespace: SYSTEM_NAMESPACE.to_owned(),
        name: reference.name.clone(),
    };
    let key = match reference.values_key.as_str() {
        "" => DEFAULT_KEY,
        key => key,
    };

    let file = read_secret(cluster, &secret).await?(key);
    let file = file.ok_or_else(|| message!("secret-lacks-key", secret, key))?;
    let text = userfiles::decode(&file)
        .map_err(|cause| message!("secret-not-text", key, secret, cause))?;
    // The parser's own words may quote the file.
    match userfiles::yaml::from_str(&text) {
        Ok(values @ Value::Object(_)) => Ok(values),
        Ok(Value::Null) => Ok(json!({})),
        _ => Err(message!("secret-values-wrong", key, secret)),
    }
}

/// A component's values: those `passed` to it, under those of its Secrets, under its own.
pub async fn layered(
    cluster: &Cluster,
    passed: Option<&Value>,
    settings: Option<&ComponentOverride>,
) -> Result<Value, Message> {
    let mut values = passed.cloned().unwrap_or(json!({}));
    for reference in settings.iter().flat_map(|settings| &settings.values_from) {
        merge(&mut values, &read(cluster, reference).await?);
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
    /// Of all the Secrets that a Package names and that can be read.
    pub async fn of(cluster: &Cluster, package: &Package) -> Self {
        let mut mask = Self::default();
        let components = package.spec.components.values();
        for reference in Vec::from_iter(components.flat_map(|component| &component.values_from)) {
            mask.add(package, &read(cluster, reference).await.unwrap_or_default());
        }
        mask
    }

    /// Also of the values that were adopted for it once, which an earlier revision may hold.
    pub async fn ever_of(cluster: &Cluster, package: &Package) -> Self {
        let mut mask = Self::of(cluster, package).await;
        let secrets = Resource::secrets().collection(SYSTEM_NAMESPACE);
        let labels = format!("{}={}", keys::VALUES_OF, package.name());
        let adopted = cluster
            .list(&secrets, &[("labelSelector", &labels)], View::Metadata)
            .await;
        for secret in adopted.unwrap_or_default() {
            let reference = ValuesReference::secret(secret.metadata.name.unwrap_or_default());
            mask.add(
                package,
                &read(cluster, &reference).await.unwrap_or_default(),
            );
        }
        mask
    }

    /// The names that the Package itself shows are left readable.
    pub fn add(&mut self, package: &Package, values: &Value) {
        self.collect(values);
        let components = package.spec.components.iter();
        let names = components.flat_map(|(name, one)| [name, &one.release_name, &one.namespace]);
        let public = Vec::from_iter(names.map(String::as_str).chain([package.name()]));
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
