//! Sources into the files of one chart.

use serde_json::Value;
use userfiles::yaml;
use wording::{Message, bail, message};

use super::documents::Editor;
use super::folder::read_part;
use super::format::Chart;
use super::sources::Fetched;
use super::{Recipe, tools};
use crate::archive::{self, Files};
use crate::chart::{self, CHART_FILE};
use crate::phrases::in_source;

/// Helm refuses a chart that has a larger file.
const HELM_MAX_FILE: usize = 5 << 20;

fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

/// `crds/…`, of the chart or of a subchart.
fn is_crd_file(path: &str) -> bool {
    match path
        .strip_prefix("charts/")
        .and_then(|rest| rest.split_once('/'))
    {
        Some((_, inner)) => is_crd_file(inner),
        None => path.starts_with("crds/") && is_yaml(path),
    }
}

fn copy(chart: &Chart, mut files: Files, editor: &mut Editor) -> Result<Files, Message> {
    if chart.crds_dir {
        bail!("recipe-crds-dir");
    }
    let edits = chart.exclude.len() + chart.patches.len() > 0;
    for path in Vec::from_iter(
        files
            .keys()
            .filter(|path| edits && is_crd_file(path))
            .cloned(),
    ) {
        match editor.edit(&Message::verbatim(&path), &files[&path])?.kept {
            Some(content) => files.insert(path, content),
            None => files.remove(&path),
        };
    }
    Ok(files)
}

fn wrap(sources: &[(&str, &Fetched)], editor: &mut Editor) -> Result<Files, Message> {
    let mut files = Files::from([
        (
            CHART_FILE.into(),
            b"apiVersion: v2\ntype: application\n".into(),
        ),
        ("values.yaml".into(), b"{}\n".into()),
        (archive::TEMPLATE_PATH.into(), archive::TEMPLATE.into()),
    ]);
    let mut number = 0;
    for (source, fetched) in sources {
        let manifests = match fetched {
            Fetched::File(name, content) => vec![(name, content)],
            Fetched::Tree(tree) if tree.contains_key(CHART_FILE) => {
                bail!("recipe-chart-not-alone", source);
            }
            Fetched::Tree(tree) => tree.iter().filter(|(path, _)| is_yaml(path)).collect(),
        };
        if manifests.is_empty() {
            bail!("recipe-no-manifests", source);
        }
        for (path, content) in manifests {
            let edited = editor.edit(&in_source(source, Message::verbatim(path)), content)?;
            let base = path.rsplit('/').next().unwrap_or(path);
            let name = format!(
                "{number:04}-{base}{}",
                if is_yaml(base) { "" } else { ".yaml" }
            );
            files.extend(
                edited
                    .kept
                    .map(|content| (format!("manifests/{name}"), content)),
            );
            files.extend(edited.crds.map(|content| (format!("crds/{name}"), content)));
            number += 1;
        }
    }
    Ok(files)
}

/// Warnings of files in a folder that look like manifests, but are not taken for their names.
fn left_out(source: &str, fetched: &Fetched) -> Vec<Message> {
    let tree = match fetched {
        Fetched::Tree(tree) if !tree.contains_key(CHART_FILE) => tree,
        _ => return Vec::new(),
    };
    let missed = tree.iter().filter(|(path, content)| {
        let lower = path.to_lowercase();
        !is_yaml(path)
            && (is_yaml(&lower) || lower.ends_with(".json"))
            && userfiles::decode(content).is_ok_and(|text| text.contains("apiVersion"))
    });
    missed
        .map(|(path, _)| message!("recipe-left-out", source, path))
        .collect()
}

/// The chart's files, with its name and version still to be written, and warnings.
pub async fn make(
    recipe: &Recipe,
    chart: &Chart,
    sources: &[(&str, &Fetched)],
) -> Result<(Files, Vec<Message>), Message> {
    let mut editor = Editor::new(chart);
    let (mut files, copied) = match sources {
        [(_, Fetched::Tree(tree))] if tree.contains_key(CHART_FILE) => {
            (copy(chart, tree.clone(), &mut editor)?, true)
        }
        _ => (wrap(sources, &mut editor)?, false),
    };
    let mut warnings = editor.finish()?;
    warnings.extend(
        sources
            .iter()
            .flat_map(|(name, fetched)| left_out(name, fetched)),
    );
    if let Some(values) = &chart.values {
        let mut merged = chart::values(&files, "values.yaml")?;
        json_patch::merge(&mut merged, &Value::Object(values.clone()));
        files.insert(
            "values.yaml".into(),
            yaml::value_to_string(&merged).into_bytes(),
        );
    }
    if !chart.overlay.is_empty() {
        files.extend(read_part(
            &crate::walk::inside(&recipe.dir, &chart.overlay)?,
            &recipe.dir,
            copied,
        )?);
    }
    for step in &chart.steps {
        files = tools::plugin(
            recipe,
            ("step", "KUBEPKG_CHART"),
            &step.plugin,
            &step.with,
            &files,
        )
        .await?;
    }
    let large = files
        .iter()
        .filter(|(_, content)| content.len() > HELM_MAX_FILE);
    warnings.extend(large.map(|(path, _)| message!("recipe-file-too-large", path)));
    Ok((files, warnings))
}

/// `Chart.yaml` under the published name and version.
pub fn described(files: &Files, name: &str, version: &str) -> Result<Value, Message> {
    let mut chart = chart::metadata(files)?;
    (chart["name"], chart["version"]) = (name.into(), version.into());
    Ok(chart)
}
