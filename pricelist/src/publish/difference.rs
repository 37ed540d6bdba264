//! How a package differs from what is published under its version.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::archive;
use crate::fetch::Fetcher;
use crate::recipe::Built;
use crate::spec::PackageSourceSpec;

/// The differences, in words. There are none if only the compression of a chart differs.
pub async fn of_package(
    fetcher: &Fetcher,
    published: &PackageSourceSpec,
    built: &Built,
) -> Vec<String> {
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
            Ok(tgz) => found.extend(of_charts(name, &tgz, &chart.tgz)),
            Err(error) => found.push(format!(
                "chart {name} has another digest, and the published one cannot be compared: {error}"
            )),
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
        let more = format!("{} more", found.len() - 9);
        found.splice(9.., [more]);
    }
    found
}

pub fn of_charts(name: &str, old: &[u8], new: &[u8]) -> Vec<String> {
    let (old, new) = (
        archive::unpack_chart(old).unwrap_or_default(),
        archive::unpack_chart(new).unwrap_or_default(),
    );
    let describe = |path: &String| {
        let change = match (old.get(path), new.get(path)) {
            (Some(old), Some(new)) if old == new => return None,
            (Some(old), Some(new)) => {
                let same = old.iter().zip(new).take_while(|(a, b)| a == b);
                format!(
                    "differs from line {}",
                    1 + same.filter(|(byte, _)| **byte == b'\n').count()
                )
            }
            (None, _) => "is new".into(),
            (_, None) => "is gone".into(),
        };
        Some(format!("chart {name}: {path} {change}"))
    };
    BTreeSet::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .filter_map(describe)
        .collect()
}

pub fn of_values(path: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(a), Value::Object(b)) => {
            for key in BTreeSet::from_iter(a.keys().chain(b.keys())) {
                of_values(&format!("{path}.{key}"), &old[key], &new[key], found);
            }
        }
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len()))
            .for_each(|at| of_values(&format!("{path}[{at}]"), &old[at], &new[at], found)),
        (Value::Null, _) => found.push(format!("{path} is new")),
        (_, Value::Null) => found.push(format!("{path} is gone")),
        _ => found.push(format!("{path} was {old}, and is now {new}")),
    }
}
