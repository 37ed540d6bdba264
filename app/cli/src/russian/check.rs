//! `проверить`

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use manifest::{Dictionary, Schemas};
use operator::Operator;
use wording::{Message, ensure, message};

use super::objects::apply::{PROGRAMS, has_extension, load, parameter};
use super::scripts;
use crate::output;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Check {
    /// Манифесты, обработки или каталоги с ними
    #[arg(value_name = "ПУТЬ", required = true)]
    paths: Vec<PathBuf>,
    /// Строка, которую манифесты прочитают как Параметры.ИМЯ; можно повторять
    #[arg(long = "параметр", visible_alias = "param", value_name = "ИМЯ=ЗНАЧЕНИЕ", value_parser = parameter)]
    parameters: Vec<(String, String)>,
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
            let path = entry.map_err(unreadable)?.into_path();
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
            } else if has_extension(&path, &PROGRAMS) {
                // A common module is checked with the manifests that use it.
                if !scripts::is_common_module(&path) {
                    self.manifests.push(path);
                }
            } else if has_extension(&path, &["yaml", "yml", "json"])
                && !templates.iter().any(|folder| path.starts_with(folder))
            {
                self.manifests.push(path);
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    errors: usize,
}

impl Tally {
    fn record(&mut self, what: impl Display, errors: &[String]) -> Result<(), Message> {
        output::line(format!(
            "{} {what}",
            if errors.is_empty() { '✓' } else { '✗' }
        ))?;
        errors
            .iter()
            .for_each(|error| output::note(format!("{error}\n")));
        self.errors += errors.len();
        Ok(())
    }
}

fn unreadable(error: walkdir::Error) -> Message {
    let folder = error.path().map(Path::to_owned);
    message!("folder-unreadable", folder).because(std::io::Error::from(error))
}

fn shown(errors: &[bsl::Error]) -> Vec<String> {
    errors.iter().map(ToString::to_string).collect()
}

impl Check {
    pub async fn run(self) -> Result<(), Message> {
        let mut found = Found::default();
        for path in &self.paths {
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
        let (mut tally, mut schemas) = (Tally::default(), Schemas::built_in());
        let mut dictionary = Dictionary::default();
        // Operators come first, because manifests may name their kinds.
        for folder in &found.operators {
            let what = format!("обработка {}", folder.display());
            let report = match operator::check(folder, &mut dictionary).await {
                Ok(report) => report,
                Err(error) => {
                    tally.record(what, &[error.to_string()])?;
                    continue;
                }
            };
            tally.record(what, &shown(&report.errors))?;
            for test in report.tests {
                test.said.iter().for_each(output::note);
                tally.record(format!("  тест {}", test.name), test.failure.as_slice())?;
            }
            report
                .definitions
                .iter()
                .for_each(|definition| schemas.add_definition(definition));
        }

        let mut schemas = schemas.with_dictionary(&dictionary);
        let parameters = BTreeMap::from_iter(self.parameters);
        let manifests = Vec::from_iter(
            found
                .manifests
                .iter()
                .map(|file| load(file, &parameters, &dictionary)),
        );
        for manifest in manifests.iter().flatten() {
            let objects = manifest.translate(&schemas).unwrap_or_default();
            let definitions = objects
                .iter()
                .filter(|object| object["kind"] == "CustomResourceDefinition");
            definitions.for_each(|definition| schemas.add_definition(definition));
        }
        for (file, manifest) in found.manifests.iter().zip(manifests) {
            let errors = match manifest {
                Ok(manifest) => shown(&manifest.errors(&schemas)),
                Err(error) => vec![Terminal::RUSSIAN.text(error)],
            };
            tally.record(file.display(), &errors)?;
        }
        ensure!(tally.errors == 0, "check-failed", count = tally.errors);
        Ok(())
    }
}
