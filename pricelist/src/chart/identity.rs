//! A chart's own name and version. Publishing replaces both, since a chart is fetched by them, so
//! they travel in its annotations, where its digest covers them.

use serde_json::{Map, Value};
use wording::{Message, message};

use super::{CHART_FILE, metadata, set_metadata};
use crate::Version;
use crate::archive::Files;
use crate::phrases::about;

const NAME: &str = "kubepkg.dev/chart-name";
const VERSION: &str = "kubepkg.dev/chart-version";

/// Notes the chart's name, or `name` unless that is empty, and its version. One that Helm would
/// refuse, such as a placeholder, is not noted, and so the published one takes its place.
pub fn carry_identity(files: &mut Files, name: &str) -> Result<(), Message> {
    let mut chart = metadata(files)?;
    restore(&mut chart);
    let name = Some(name)
        .filter(|name| !name.is_empty())
        .or(chart["name"].as_str())
        .filter(|name| !matches!(*name, "" | "." | "..") && !name.contains('/'));
    let version = chart["version"]
        .as_str()
        .filter(|version| Version::lenient(version).is_ok());
    let notes = [(NAME, name), (VERSION, version)].into_iter();
    let notes = Map::from_iter(notes.filter_map(|(key, own)| Some((key.into(), own?.into()))));
    if notes.is_empty() {
        return Ok(());
    }
    match &mut chart["annotations"] {
        Value::Object(annotations) => annotations.extend(notes),
        absent @ Value::Null => *absent = notes.into(),
        _ => return Err(about(CHART_FILE, message!("chart-annotations"))),
    }
    set_metadata(files, &chart);
    Ok(())
}

/// Puts the noted name and version back, and says whether there were any.
pub(super) fn restore(chart: &mut Value) -> bool {
    let mut restored = false;
    for (field, key) in [("name", NAME), ("version", VERSION)] {
        let annotations = chart.get_mut("annotations").and_then(Value::as_object_mut);
        if let Some(own) = annotations.and_then(|annotations| annotations.remove(key)) {
            (chart[field], restored) = (own, true);
        }
    }
    if restored {
        drop_empty_annotations(chart);
    }
    restored
}

fn drop_empty_annotations(chart: &mut Value) {
    let empty = |value: &Value| value.as_object().is_none_or(Map::is_empty);
    if let Value::Object(fields) = chart {
        fields.retain(|field, value| field != "annotations" || !empty(value));
    }
}

/// The name that is noted in a published chart.
pub fn own_name(files: &Files) -> Option<String> {
    Some(metadata(files).ok()?["annotations"][NAME].as_str()?.into())
}

/// A published `Chart.yaml` without the notes, and whether it had any.
pub fn without_identity(files: &Files) -> Option<(Value, bool)> {
    let published = metadata(files).ok()?;
    let mut chart = published.clone();
    let noted = restore(&mut chart);
    drop_empty_annotations(&mut chart);
    for field in ["name", "version"] {
        chart[field] = published[field].clone();
    }
    Some((chart, noted))
}
