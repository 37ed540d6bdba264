//! How a package differs from what is published under its version.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wording::{Message, message};

use crate::archive;
use crate::fetch::{FetchError, Fetcher};
use crate::phrases::in_chart;
use crate::recipe::{Built, BuiltChart};
use crate::spec::PackageSourceSpec;

/// The differences, in words. There are none if only the compression of a chart differs, or only
/// what an earlier publisher left out of it; that adds a warning.
pub async fn of_package(
    fetcher: &Fetcher,
    published: &PackageSourceSpec,
    built: &Built,
    warnings: &mut Vec<Message>,
) -> Result<Vec<Message>, FetchError> {
    let (mut found, mut comparable) = (Vec::new(), built.spec.clone());
    for chart in &built.charts {
        let name = &chart.reference.name;
        let Some(old) = published
            .charts()
            .find(|old| old.name == *name && old.digest != chart.reference.digest)
        else {
            continue;
        };
        match fetcher.chart(old).await {
            Ok(tgz) => found.extend(of_charts(&tgz, chart, warnings)),
            // An outage must not pass for a change, which `--next-build` would roll out.
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => found.push(message!("difference-incomparable", name, error)),
        }
        let pinned = comparable
            .variants
            .iter_mut()
            .flat_map(|variant| &mut variant.components)
            .filter_map(|one| one.chart.as_mut());
        pinned
            .filter(|one| **one == chart.reference)
            .for_each(|one| one.digest.clone_from(&old.digest));
    }
    of_values("package", &json!(published), &json!(comparable), &mut found);
    if found.len() > 10 {
        let more = message!("difference-more", count = found.len() - 9);
        found.splice(9.., [more]);
    }
    Ok(found)
}

pub fn of_charts(old: &[u8], new: &BuiltChart, warnings: &mut Vec<Message>) -> Vec<Message> {
    let (name, version) = (&new.reference.name, &new.reference.version);
    let (old, new) = (
        archive::unpack_chart(old).unwrap_or_default(),
        archive::unpack_chart(&new.tgz).unwrap_or_default(),
    );
    if super::earlier::is_made_of_the_same(&old, &new) {
        warnings.push(message!("difference-earlier-chart", name, version));
        return Vec::new();
    }
    let describe = |path: &String| {
        let change = match (old.get(path), new.get(path)) {
            (Some(old), Some(new)) if old == new => return None,
            (Some(old), Some(new)) => {
                let same = old.iter().zip(new).take_while(|(a, b)| a == b);
                message!(
                    "difference-line",
                    path,
                    line = 1 + same.filter(|(byte, _)| **byte == b'\n').count()
                )
            }
            (None, _) => message!("difference-new", path),
            (_, None) => message!("difference-gone", path),
        };
        Some(in_chart(name, change))
    };
    BTreeSet::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .filter_map(describe)
        .collect()
}

pub fn of_values(path: &str, old: &Value, new: &Value, found: &mut Vec<Message>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(a), Value::Object(b)) => {
            for key in BTreeSet::from_iter(a.keys().chain(b.keys())) {
                of_values(&format!("{path}.{key}"), &old[key], &new[key], found);
            }
        }
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len()))
            .for_each(|at| of_values(&format!("{path}[{at}]"), &old[at], &new[at], found)),
        (Value::Null, _) => found.push(message!("difference-new", path)),
        (_, Value::Null) => found.push(message!("difference-gone", path)),
        _ => found.push(message!("difference-changed", path, old, new)),
    }
}
