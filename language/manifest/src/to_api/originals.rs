//! Names and labels as they were written. Annotations keep them, for the way back from the API.

use std::collections::BTreeMap;

use bsl::Result;
use serde_json::{Map, Value};

use crate::names::{self, Spelling, api_name_of, clash};

type Metadata = Map<String, Value>;
/// Labels as they were written, by their keys and values in the API.
type Labels = BTreeMap<(String, String), String>;

/// What one object's translation has respelled so far.
#[derive(Default)]
pub(super) struct Originals {
    labels: Labels,
    names: BTreeMap<String, String>,
}

impl Originals {
    pub fn spell(&mut self, written: &str, spelling: Spelling) -> String {
        let latin = spelling.apply(written);
        if latin != written {
            keep_least(&mut self.names, latin.clone(), written);
        }
        latin
    }

    pub fn respell(&mut self, value: &mut Value, spelling: Spelling, remember: bool) {
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.respell(item, spelling, remember)),
            Value::String(text) if remember => *text = self.spell(text, spelling),
            Value::String(text) => *text = spelling.apply(text),
            _ => {}
        }
    }

    /// Respells a label's value, and gives its key in the API.
    pub fn spell_label(&mut self, key: &str, value: &mut Value) -> Result<String> {
        let latin_key = Spelling::LabelKey.apply(key);
        if let Value::String(text) = value {
            let written = std::mem::replace(text, Spelling::LabelValue.apply(text));
            if latin_key != key || *text != written {
                let latin = (latin_key.clone(), text.clone());
                self.remember_label(latin, &format!("{key}={written}"))?;
            }
        }
        Ok(latin_key)
    }

    fn remember_label(&mut self, latin: (String, String), written: &str) -> Result<()> {
        let other = self.labels.get(&latin);
        if let Some(other) = other.filter(|other| bsl::fold(other) != bsl::fold(written)) {
            return Err(clash(other, written, &format!("{}={}", latin.0, latin.1)));
        }
        keep_least(&mut self.labels, latin, written);
        Ok(())
    }

    /// Sets the labels so far aside: a template's metadata records only its own.
    pub fn enter_metadata(&mut self) -> Labels {
        std::mem::take(&mut self.labels)
    }

    pub fn leave_metadata(&mut self, around: Labels, metadata: &mut Metadata) -> Result<()> {
        let own = std::mem::replace(&mut self.labels, around);
        annotate(metadata, names::LABELS, labels_record(&own));
        own.into_iter()
            .try_for_each(|(latin, written)| self.remember_label(latin, &written))
    }

    /// Writes everything into the object's own metadata.
    pub fn record(self, metadata: &mut Metadata) {
        annotate(metadata, names::LABELS, labels_record(&self.labels));
        let record = (!self.names.is_empty()).then(|| Value::from_iter(self.names).to_string());
        annotate(metadata, names::NAMES, record);
    }
}

pub(super) fn spell_name(api_version: &str, metadata: &mut Metadata) {
    if let Some(Value::String(name)) = metadata.get_mut("name") {
        let written = std::mem::replace(name, api_name_of(api_version, name));
        let title = Some(written).filter(|written| written != name);
        annotate(metadata, names::TITLE, title);
    }
}

fn annotate(metadata: &mut Metadata, key: &str, value: Option<String>) {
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
