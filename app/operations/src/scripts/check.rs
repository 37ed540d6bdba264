//! Checking manifests and operators with no cluster.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use manifest::{Dictionary, Schemas};
use operator::Operator;
use wording::{Message, ensure};

use super::Loading;
use super::files::{is_manifest_program, is_yaml_or_json};
use crate::Reporter;

/// What was checked.
pub enum Subject {
    Operator(PathBuf),
    /// A test of the operator before it, with what the test has said.
    Test {
        name: String,
        said: Vec<String>,
    },
    Manifest(PathBuf),
}

/// One verdict. All is well if there are no errors.
pub struct Checked {
    pub subject: Subject,
    pub errors: Vec<Message>,
}

#[derive(Default)]
struct Found {
    operators: Vec<PathBuf>,
    manifests: Vec<PathBuf>,
}

impl Found {
    fn add_operator(&mut self, folder: &Path) {
        if !self.operators.iter().any(|known| known == folder) {
            self.operators.push(folder.to_owned());
        }
    }

    fn add_file(&mut self, file: &Path) {
        let parent = file.parent().filter(|parent| *parent != Path::new(""));
        let folder = parent.unwrap_or(Path::new("."));
        if Operator::owns(file) && Operator::is_in(folder) {
            self.add_operator(folder);
        } else {
            self.manifests.push(file.to_owned());
        }
    }

    fn add_folder(&mut self, root: &Path) -> Result<(), Message> {
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        };
        let walk = walkdir::WalkDir::new(root).sort_by_file_name();
        // The YAML of a recipe or a chart is not manifests, or is not filled in yet.
        let mut templates: Vec<PathBuf> = Vec::new();
        let mut entries = walk.into_iter().filter_entry(is_shown);
        while let Some(entry) = entries.next() {
            let path = entry.map_err(std::io::Error::from)?.into_path();
            if path.is_dir() && Operator::is_in(&path) {
                self.add_operator(&path);
                entries.skip_current_dir();
            } else if path.is_dir() {
                let marks = ["recipe.yaml", "Chart.yaml"];
                templates.extend(
                    marks
                        .iter()
                        .any(|mark| path.join(mark).exists())
                        .then_some(path),
                );
            } else if is_manifest_program(&path)
                || is_yaml_or_json(&path)
                    && !templates.iter().any(|folder| path.starts_with(folder))
            {
                self.manifests.push(path);
            }
        }
        Ok(())
    }
}

fn verbatim(errors: impl IntoIterator<Item = impl Display>) -> Vec<Message> {
    errors.into_iter().map(Message::verbatim).collect()
}

/// Checks all that is at or under the paths, and runs the operators' tests. It fails only if a
/// folder cannot be listed or there is nothing to check.
pub async fn check(
    paths: &[PathBuf],
    parameters: &BTreeMap<String, String>,
    reporter: &dyn Reporter,
) -> Result<Vec<Checked>, Message> {
    let mut found = Found::default();
    for path in paths {
        if path.is_dir() {
            found.add_folder(path)?;
        } else {
            found.add_file(path);
        }
    }
    ensure!(
        found.operators.len() + found.manifests.len() > 0,
        "check-nothing"
    );
    let (mut verdicts, mut schemas) = (Vec::new(), Schemas::built_in());
    let mut record = |subject, errors| verdicts.push(Checked { subject, errors });
    let mut dictionary = Dictionary::default();
    // Operators come first, because manifests may name their kinds.
    for folder in found.operators {
        match operator::check(&folder, &mut dictionary).await {
            Ok(report) => {
                record(Subject::Operator(folder), verbatim(report.errors));
                for test in report.tests {
                    let (name, said) = (test.name, test.said);
                    record(Subject::Test { name, said }, verbatim(test.failure));
                }
                for definition in &report.definitions {
                    schemas.add_definition(definition);
                }
            }
            Err(error) => record(Subject::Operator(folder), verbatim([error])),
        }
    }

    let mut schemas = schemas.with_dictionary(&dictionary);
    let loading = Loading {
        parameters,
        dictionary: &dictionary,
        reporter,
    };
    let manifests = Vec::from_iter(found.manifests.iter().map(|file| loading.file(file)));
    for manifest in manifests.iter().flatten() {
        let objects = manifest.translate(&schemas).unwrap_or_default();
        let definitions = objects
            .iter()
            .filter(|object| object["kind"] == "CustomResourceDefinition");
        definitions.for_each(|definition| schemas.add_definition(definition));
    }
    for (file, manifest) in found.manifests.into_iter().zip(manifests) {
        let errors = match manifest {
            Ok(manifest) => verbatim(manifest.errors(&schemas)),
            Err(error) => vec![error],
        };
        record(Subject::Manifest(file), errors);
    }
    Ok(verdicts)
}
