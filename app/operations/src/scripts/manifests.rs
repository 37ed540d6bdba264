//! From paths to manifests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use manifest::{Dictionary, Manifest};
use wording::{Message, ensure};

use super::files::{files_in, is_manifest_program, is_program, is_yaml_or_json, read};
use crate::Reporter;

/// The paths, with each folder replaced by the manifests directly in it.
pub fn manifest_files(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<PathBuf>, Message> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let mut inside = files_in(&path)?;
        inside.retain(|file| is_manifest_program(file) || is_yaml_or_json(file));
        ensure!(!inside.is_empty(), "no-manifests", folder = path);
        files.extend(inside);
    }
    Ok(files)
}

/// What manifests are loaded with.
pub struct Loading<'a> {
    /// What a program reads as `Параметры`.
    pub parameters: &'a BTreeMap<String, String>,
    pub dictionary: &'a Dictionary,
    /// It hears each `Сообщить`.
    pub reporter: &'a dyn Reporter,
}

impl Loading<'_> {
    /// A program, YAML or JSON, as the file's extension says; `-` is YAML on standard input.
    pub fn file(&self, file: &Path) -> Result<Manifest, Message> {
        let (text, name) = (read(file)?, file.display().to_string());
        let manifest = match is_program(file) {
            true => (self.run(&text, &name, &bsl::DiskLoader::beside(file)))
                .map_err(|error| self.hint_at_parameter(error, &text)),
            false => Manifest::read_yaml(&text, &name).map_err(|error| hint_at_bsl(error, &text)),
        };
        manifest.map_err(Message::verbatim)
    }

    /// A program that is in no file, and so uses no module.
    pub fn program(&self, text: &str, name: &str) -> Result<Manifest, Message> {
        (self.run(text, name, &bsl::NoLoader)).map_err(Message::verbatim)
    }

    fn run(&self, text: &str, name: &str, loader: &dyn bsl::Loader) -> bsl::Result<Manifest> {
        let say = &mut |words: &str| self.reporter.progress(Message::verbatim(words));
        Manifest::run(text, name, self.parameters, say, loader, self.dictionary)
    }

    fn hint_at_parameter(&self, error: bsl::Error, text: &str) -> bsl::Error {
        let is_missing = |name: &&str| {
            !self.parameters.contains_key(*name) && text.contains(&format!("Параметры.{name}"))
        };
        match error.unknown_name().filter(is_missing).map(String::from) {
            Some(name) => error.hint(format!("передайте параметр: --параметр {name}=ЗНАЧЕНИЕ")),
            None => error,
        }
    }
}

fn hint_at_bsl(error: bsl::Error, text: &str) -> bsl::Error {
    match text.contains("Провести(") {
        true => error.hint("программе на языке 1С нужно расширение .bsl"),
        false => error,
    }
}
