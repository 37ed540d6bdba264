//! Subcharts, and whether each that a chart declares is there.

use std::collections::BTreeSet;

use wording::{Message, bail, message};

use super::{maps, metadata};
use crate::archive::{self, ArchiveError, Files};
use crate::phrases::about;

/// What a subchart counts for against the limit at least, which also bounds their number.
const LEAST_SIZE: usize = 64 << 10;

/// A chart in another's `charts/`.
#[derive(Debug)]
pub struct Subchart {
    /// From the top chart, such as `charts/db-1.0.0.tgz/charts/common`.
    pub path: String,
    /// Its files; none if it is an archive that Helm may read, but that we do not.
    pub files: Files,
}

/// The entries of `charts/` that Helm takes for charts.
fn entries(files: &Files) -> BTreeSet<&str> {
    let inside = files.keys().filter_map(|path| path.strip_prefix("charts/"));
    let names = inside
        .filter(|path| !path.starts_with(['_', '.']) && !path.ends_with(".prov"))
        .filter_map(|path| path.split('/').next());
    names.collect()
}

fn open(files: &Files, entry: &str) -> Result<(Files, Option<String>), Message> {
    let path = format!("charts/{entry}");
    let inner = match files.get(&path).filter(|_| entry.ends_with(".tgz")) {
        Some(tgz) => match archive::unpack_chart(tgz) {
            Ok(inner) => inner,
            Err(error @ (ArchiveError::Damaged(_) | ArchiveError::TooLarge { .. })) => {
                return Err(error.into());
            }
            Err(_) => return Ok((Files::new(), None)),
        },
        None => {
            let prefix = format!("{path}/");
            let inside = files.range(prefix.clone()..).map_while(|(path, content)| {
                Some((path.strip_prefix(&prefix)?.to_owned(), content.clone()))
            });
            inside.collect()
        }
    };
    let name = metadata(&inner)?["name"].as_str().unwrap_or("").to_owned();
    Ok((inner, Some(name)))
}

/// The names of a chart's dependencies. Those of `requirements.yaml` replace those of `Chart.yaml`.
fn declared(files: &Files) -> Result<BTreeSet<String>, Message> {
    let (chart, (_, older)) = (metadata(files)?, maps(files, "requirements.yaml")?);
    let older = older.first().and_then(|file| file.get("dependencies"));
    let listed = older.unwrap_or(&chart["dependencies"]).as_array();
    let names = listed.into_iter().flatten().map(|one| &one["name"]);
    Ok(names
        .map(|name| name.as_str().map_or_else(|| name.to_string(), Into::into))
        .collect())
}

/// The subcharts of the chart at `prefix`, and the dependencies that none of them is.
fn children(
    files: &Files,
    prefix: &str,
    room: &mut usize,
) -> Result<(Vec<Subchart>, String), Message> {
    let (mut subcharts, mut missing) = (Vec::new(), declared(files)?);
    for entry in entries(files) {
        let path = format!("{prefix}charts/{entry}");
        let (files, name) =
            open(files, entry).map_err(|cause| message!("chart-bad-subchart", path, cause))?;
        let size = files.values().map(Vec::len).sum::<usize>().max(LEAST_SIZE);
        *room = (room.checked_sub(size)).ok_or_else(|| about(&path, ArchiveError::TOO_LARGE))?;
        missing.retain(|wanted| match &name {
            Some(name) => name != wanted,
            None => !entry.starts_with(wanted),
        });
        subcharts.push(Subchart { path, files });
    }
    Ok((subcharts, Vec::from_iter(missing).join(", ")))
}

/// All subcharts, and warnings of those that lack a dependency: Helm checks only the top chart.
pub fn check(files: &Files) -> Result<(Vec<Subchart>, Vec<Message>), Message> {
    let mut room = archive::MAX_UNPACKED as usize;
    let (mut open, missing) = children(files, "", &mut room)?;
    if !missing.is_empty() {
        bail!("chart-lacks-dependency", missing);
    }
    let (mut all, mut warnings) = (Vec::new(), Vec::new());
    while let Some(subchart) = open.pop() {
        if !subchart.files.is_empty() {
            let path = &subchart.path;
            let (inner, missing) = children(&subchart.files, &format!("{path}/"), &mut room)?;
            open.extend(inner);
            warnings.extend(
                (!missing.is_empty())
                    .then(|| message!("chart-subchart-lacks-dependency", path, missing)),
            );
        }
        all.push(subchart);
    }
    Ok((all, warnings))
}
