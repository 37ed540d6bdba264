//! Excluding and patching the objects of a YAML file, leaving the others as they were typed.

use serde_json::Value;
use userfiles::yaml;
use wording::{Message, Worded, message};

use super::format::Chart;

pub const CRD: &str = "CustomResourceDefinition";

/// The texts between `---` lines, each with the number of lines before it.
fn split(text: &str) -> Vec<(usize, &str)> {
    let (mut parts, mut start, mut offset) = (Vec::new(), (0, 0), 0);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        if let Some(rest) = line
            .strip_prefix("---")
            .filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        {
            parts.push((start.0, &text[start.1..offset]));
            start = (number, offset + line.len() - rest.len());
        }
        offset += line.len();
    }
    parts.push((start.0, &text[start.1..]));
    parts
}

fn join(documents: &[String]) -> Option<Vec<u8>> {
    (!documents.is_empty()).then(|| (documents.join("\n---\n") + "\n").into_bytes())
}

/// What is left of a file, and the CRDs that were taken out of it.
pub struct Edited {
    pub kept: Option<Vec<u8>>,
    pub crds: Option<Vec<u8>>,
}

/// Applies a chart's excludes and patches, and remembers which of them matched.
pub struct Editor<'a> {
    chart: &'a Chart,
    excluded: Vec<bool>,
    patched: Vec<bool>,
}

impl<'a> Editor<'a> {
    pub fn new(chart: &'a Chart) -> Self {
        Self {
            chart,
            excluded: vec![false; chart.exclude.len()],
            patched: vec![false; chart.patches.len()],
        }
    }

    pub fn edit(&mut self, file: &Message, bytes: &[u8]) -> Result<Edited, Message> {
        let invalid = |problem: &dyn Worded| file.clone().because(problem);
        let text = userfiles::decode(bytes).map_err(|error| invalid(&error))?;
        let (mut kept, mut crds, mut changed) = (Vec::new(), Vec::new(), false);
        for (lines_before, document) in split(&text) {
            let located = |error: yaml::Error| {
                invalid(&yaml::Error {
                    line: error.line.map(|line| line + lines_before),
                    ..error
                })
            };
            let stream = yaml::Stream::parse(document).map_err(located)?;
            let Some(node) = stream.documents().next() else {
                continue;
            };
            let field = |name| {
                node.get(name)
                    .and_then(yaml::Node::text)
                    .unwrap_or_default()
            };
            if field("kind").is_empty() || field("apiVersion").is_empty() {
                return Err(located(node.error(message!("recipe-not-an-object"))));
            }
            let name = node
                .get("metadata")
                .and_then(|metadata| metadata.get("name")?.text())
                .unwrap_or_default();
            let selects = |of_kind: &str, named: &str| {
                ["", field("kind")].contains(&of_kind) && ["", name].contains(&named)
            };
            if mark(
                &mut self.excluded,
                self.chart
                    .exclude
                    .iter()
                    .map(|one| selects(&one.kind, &one.name)),
            ) {
                changed = true;
                continue;
            }
            let mut document = document.trim_matches(['\r', '\n']).to_owned();
            if mark(
                &mut self.patched,
                self.chart
                    .patches
                    .iter()
                    .map(|one| selects(&one.kind, &one.name)),
            ) {
                let mut object: Value = node.read().map_err(located)?;
                for patch in self
                    .chart
                    .patches
                    .iter()
                    .filter(|one| selects(&one.kind, &one.name))
                {
                    json_patch::merge(&mut object, &Value::Object(patch.merge.clone()));
                    let failed = |error: &dyn std::fmt::Display| {
                        let patch = message!("recipe-patch", kind = field("kind"), name);
                        located(node.error(patch.because(Message::quote(error))))
                    };
                    let ops: json_patch::Patch = serde_json::from_value(patch.ops.clone().into())
                        .map_err(|error| failed(&error))?;
                    json_patch::patch(&mut object, &ops).map_err(|error| failed(&error))?;
                }
                (document, changed) = (
                    yaml::value_to_string(&object)
                        .trim_end_matches('\n')
                        .to_owned(),
                    true,
                );
            }
            if self.chart.crds_dir && field("kind") == CRD {
                &mut crds
            } else {
                &mut kept
            }
            .push(document);
        }
        let verbatim = !changed && crds.is_empty();
        Ok(Edited {
            kept: if verbatim {
                Some(text.as_bytes().to_vec())
            } else {
                join(&kept)
            },
            crds: join(&crds),
        })
    }

    /// A patch that matched nothing is an error; such an exclude is a warning.
    pub fn finish(self) -> Result<Vec<Message>, Message> {
        let spell = |kind: &str, name: &str| format!("{kind} {name}").trim().to_owned();
        if let Some((patch, _)) = self
            .chart
            .patches
            .iter()
            .zip(self.patched)
            .find(|(_, used)| !used)
        {
            let problem = message!("recipe-idle-patch", what = spell(&patch.kind, &patch.name));
            return Err(problem);
        }
        let idle = self
            .chart
            .exclude
            .iter()
            .zip(self.excluded)
            .filter(|(_, used)| !used);
        Ok(idle
            .map(|(one, _)| message!("recipe-idle-exclude", what = spell(&one.kind, &one.name)))
            .collect())
    }
}

/// Records which selectors match, and says whether any does.
fn mark(used: &mut [bool], matches: impl Iterator<Item = bool>) -> bool {
    let mut any = false;
    for (used, matched) in used.iter_mut().zip(matches) {
        *used |= matched;
        any |= matched;
    }
    any
}
