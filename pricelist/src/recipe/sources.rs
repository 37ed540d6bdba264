//! A recipe's sources as files.

use std::collections::BTreeMap;

use serde_json::Value;
use wording::{Message, message};

use super::format::Source;
use super::{Builder, Cause, Compiler, Recipe, read_tree, tools};
use crate::archive::{self, Files};
use crate::chart::{CHART_FILE, without_ignored};
use crate::phrases::{about, in_source, quoted};
use crate::walk::inside;

pub enum Fetched {
    /// Manifests, whatever the file is called.
    File(String, Vec<u8>),
    /// A chart, or a folder whose YAML files are manifests.
    Tree(Files),
}

fn base_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_owned()
}

/// A download as a source: an archive is unpacked, and `path` picks from it.
fn downloaded(url: &str, path: &str, bytes: Vec<u8>) -> Result<Fetched, Message> {
    let name = base_name(url.split(['?', '#']).next().unwrap_or(url));
    if !name.ends_with(".tgz") && !name.ends_with(".tar.gz") {
        return match path {
            "" => Ok(Fetched::File(name, bytes)),
            _ => Err(message!("recipe-path-needs-archive")),
        };
    }
    if let Some(chart) = path
        .is_empty()
        .then(|| archive::unpack_chart(&bytes).ok())
        .flatten()
    {
        return Ok(Fetched::Tree(chart));
    }
    let mut files = archive::unpack(&bytes)?;
    if let Some(content) = archive::clean_path(path).and_then(|path| files.remove(&path)) {
        return Ok(Fetched::File(base_name(path), content));
    }
    let first = files.keys().next().cloned().unwrap_or_default();
    match archive::under(files, path) {
        files if files.is_empty() => Err(message!(
            "recipe-nothing-at-path",
            path = quoted(path),
            first = quoted(first)
        )),
        files if files.contains_key(CHART_FILE) => Ok(Fetched::Tree(without_ignored(files)?)),
        files => Ok(Fetched::Tree(files)),
    }
}

impl Builder {
    pub(super) async fn source(
        &self,
        recipe: &Recipe,
        name: &str,
        source: &Source,
    ) -> Result<Fetched, Cause> {
        let unfetched = |error| Cause::Source(name.to_owned(), error);
        let fetched = if let Some(chart) = &source.chart {
            let tgz = self.fetcher.chart(chart).await.map_err(unfetched)?;
            self.verify_chart(recipe, name, chart, &tgz).await?;
            archive::unpack_chart(&tgz)
                .map(Fetched::Tree)
                .map_err(Message::from)
        } else if !source.url.is_empty() {
            downloaded(
                &source.url,
                &source.path,
                self.fetcher
                    .download(&source.url, source.pin())
                    .await
                    .map_err(unfetched)?,
            )
        } else if !source.dir.is_empty() {
            local(recipe, &source.dir)
        } else if !source.operators.is_empty() {
            self.operators(recipe, &source.operators, &source.with)
        } else if !source.bsl.is_empty() {
            self.compile(recipe, &source.bsl, &source.with)
        } else {
            tools::plugin(
                recipe,
                ("source", "KUBEPKG_OUT"),
                &source.plugin,
                &source.with,
                &Files::new(),
            )
            .await
            .map(Fetched::Tree)
        };
        fetched.map_err(|cause| in_source(name, cause).into())
    }

    fn compiler(&self) -> Result<&dyn Compiler, Message> {
        self.compiler
            .as_deref()
            .ok_or_else(|| message!("recipe-no-compiler"))
    }

    fn operators(&self, recipe: &Recipe, path: &str, with: &Value) -> Result<Fetched, Message> {
        let folder = inside(&recipe.dir, path)?;
        let objects = self.compiler()?.operators(
            &read_tree(&folder, &recipe.dir)?,
            &folder.display().to_string(),
            with,
        );
        Ok(Fetched::File(
            "operators.yaml".into(),
            as_manifest(&objects?),
        ))
    }

    fn compile(&self, recipe: &Recipe, path: &str, with: &Value) -> Result<Fetched, Message> {
        let compiler = self.compiler()?;
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let parameters = BTreeMap::from_iter(
            with.as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name.clone(), text(value))),
        );
        let (folder, programs) = match local(recipe, path)? {
            Fetched::File(name, bytes) => (
                recipe.dir.join(path).with_file_name(""),
                Files::from([(name, bytes)]),
            ),
            Fetched::Tree(files) => (
                recipe.dir.join(path),
                files
                    .into_iter()
                    .filter(|(name, _)| name.to_lowercase().ends_with(".bsl"))
                    .collect(),
            ),
        };
        let mut manifests = Files::new();
        for (name, bytes) in programs {
            let file = folder.join(&name).display().to_string();
            let program = userfiles::decode(&bytes).map_err(|error| about(&file, error))?;
            let objects = compiler.compile(&program, &file, &parameters)?;
            manifests.insert(format!("{name}.yaml"), as_manifest(&objects));
        }
        Ok(Fetched::Tree(manifests))
    }
}

fn as_manifest(objects: &[Value]) -> Vec<u8> {
    Vec::from_iter(objects.iter().map(userfiles::yaml::value_to_string))
        .join("---\n")
        .into_bytes()
}

fn local(recipe: &Recipe, path: &str) -> Result<Fetched, Message> {
    match inside(&recipe.dir, path)? {
        file if file.is_file() => Ok(Fetched::File(base_name(path), fs_err::read(file)?)),
        dir => read_tree(&dir, &recipe.dir).map(Fetched::Tree),
    }
}
