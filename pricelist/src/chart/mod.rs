//! A chart's files, read by the rules of Helm's loader.

mod dependencies;
mod identity;
mod ignore;
mod secrets;

use serde_json::{Value, json};
use userfiles::yaml;
use wording::{Message, Worded, bail, message};

pub use self::dependencies::Subchart;
pub(crate) use self::identity::{carry_identity, own_name, without_identity};
pub use self::ignore::without_ignored;
pub(crate) use self::ignore::{IGNORE_FILE, Ignore};
pub(crate) use self::secrets::stray_secrets;
use crate::archive::Files;
use crate::phrases::about;

/// The file that describes a chart.
pub const CHART_FILE: &str = "Chart.yaml";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A chart that can be installed, as its templates are to see it.
#[derive(Debug)]
pub struct Loaded {
    /// Its files, without byte order marks.
    pub files: Files,
    /// Its `Chart.yaml`, with the name and version that it had before it was published.
    pub metadata: Value,
    /// Its subcharts at every depth, enabled or not.
    pub subcharts: Vec<Subchart>,
    /// What Helm lets pass, but looks like a slip.
    pub warnings: Vec<Message>,
}

/// Refuses what `helm install` refuses before it renders, and what would render as too little.
pub fn load(mut files: Files) -> Result<Loaded, Message> {
    for content in files.values_mut() {
        if content.starts_with(BYTE_ORDER_MARK) {
            content.drain(..BYTE_ORDER_MARK.len());
        }
    }
    let mut metadata = metadata(&files)?;
    if identity::restore(&mut metadata) {
        set_metadata(&mut files, &metadata);
    }
    if metadata["type"] == "library" {
        bail!("chart-library");
    }
    let (subcharts, warnings) = dependencies::check(&files)?;
    Ok(Loaded {
        files,
        metadata,
        subcharts,
        warnings,
    })
}

/// The documents of a file, each of which must be a map. An absent file has none.
fn maps(files: &Files, name: &str) -> Result<(yaml::Stream, Vec<Value>), Message> {
    let invalid = |problem: &dyn Worded| about(name, problem);
    let text = userfiles::decode(files.get(name).map_or(&[], Vec::as_slice))
        .map_err(|error| invalid(&error))?;
    let stream = yaml::Stream::parse(&text).map_err(|error| invalid(&error))?;
    let mut maps = Vec::new();
    for document in stream.documents() {
        match document.read().map_err(|error| invalid(&error))? {
            Value::Null => {}
            map @ Value::Object(_) => maps.push(map),
            _ => return Err(invalid(&message!("chart-not-a-map"))),
        }
    }
    Ok((stream, maps))
}

/// `Chart.yaml` as it stands.
pub fn metadata(files: &Files) -> Result<Value, Message> {
    if !files.contains_key(CHART_FILE) {
        bail!("chart-file-missing", chart_file = CHART_FILE);
    }
    let (stream, maps) = maps(files, CHART_FILE)?;
    let mut metadata = maps.into_iter().next().unwrap_or(json!({}));
    // Helm takes a number here in Chart.yaml, but not in a registry's JSON copy of it.
    for field in ["name", "version", "appVersion"] {
        let node = stream.documents().next().and_then(|top| top.get(field));
        if let Some(typed) = node.and_then(|node| node.read::<String>().ok()) {
            metadata[field] = typed.into();
        }
    }
    Ok(metadata)
}

pub(crate) fn set_metadata(files: &mut Files, metadata: &Value) {
    files.insert(CHART_FILE.into(), yaml::value_to_string(metadata).into());
}

/// A values file among a chart's files: its documents, each laid over the one before.
pub fn values(files: &Files, name: &str) -> Result<Value, Message> {
    let mut values = json!({});
    for layer in &maps(files, name)?.1 {
        merge(&mut values, layer);
    }
    Ok(values)
}

/// Lays `upper` over `lower`: maps merge deeply, and all else replaces. A `null` stays, since it
/// tells Helm to drop the chart's default.
pub fn merge(lower: &mut Value, upper: &Value) {
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            for (name, value) in upper {
                merge(lower.entry(name).or_insert(Value::Null), value);
            }
        }
        (lower, upper) => *lower = upper.clone(),
    }
}

/// Whether Helm installs this file of a chart as a CRD.
pub fn is_crd_file(path: &str) -> bool {
    let ending = path.rsplit_once('.').map_or("", |(_, ending)| ending);
    path.starts_with("crds/") && ["yaml", "yml", "json"].contains(&&*ending.to_lowercase())
}

#[cfg(test)]
mod tests;
