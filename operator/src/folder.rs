//! An operator's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bsl::{Program, Source};
use manifest::Schemas;
use serde_json::{Value, json};

use crate::handlers::Handlers;
use crate::kind::Kind;
use crate::session::Vocabulary;
use crate::{Error, GROUP, text};

/// The contents of files by their paths, with `/` between folders.
pub type Files = BTreeMap<String, Vec<u8>>;

/// A compiled operator: its modules, its handlers and its own kinds.
pub struct Operator {
    pub(crate) title: String,
    pub(crate) program: Program,
    pub(crate) handlers: Handlers,
    pub(crate) definitions: Vec<Value>,
    pub(crate) schemas: Schemas,
}

fn has_extension(file: &str, extensions: [&str; 2]) -> bool {
    !file.starts_with('.')
        && file
            .rsplit_once('.')
            .is_some_and(|(_, own)| extensions.contains(&&*own.to_lowercase()))
}

fn is_module(file: &str) -> bool {
    has_extension(file, ["bsl", "os"])
}

fn is_metadata(file: &str) -> bool {
    let name = bsl::fold(file);
    has_extension(file, ["yaml", "yml"])
        && (name.starts_with("метаданные") || name.starts_with("metadannye"))
}

/// An object with no status passes for ready, so a kind that is posted starts as not yet seen.
/// A kind that is only data does not: nothing would ever see it.
fn await_first_pass(definition: &mut Value, handlers: &Handlers) {
    let kind = Kind::new(
        &format!("{GROUP}/v1"),
        text(&definition["spec"]["names"]["kind"]),
    );
    let status =
        &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    // The API server refuses a default that lacks a required field.
    if status["required"].is_null() && handlers.reconcilers.iter().any(|own| own.kind == kind) {
        status["default"] = json!({"observedGeneration": 0});
    }
}

impl Operator {
    /// Loads the operator in a folder, or, if the folder has no modules, those in its subfolders.
    /// Their kinds join this process's dictionary.
    pub fn load(folder: &Path) -> Result<Vec<Self>, Error> {
        let unreadable = |path: &Path, cause| {
            Error::Invalid(format!(
                "не удалось прочитать «{}»: {cause}",
                path.display()
            ))
        };
        let list = |folder: &Path| {
            let entries = folder
                .read_dir()
                .and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
            let entries = entries.map_err(|cause| unreadable(folder, cause))?;
            let names = entries
                .iter()
                .map(|entry| entry.file_name().to_string_lossy().into_owned());
            Ok::<_, Error>(Vec::from_iter(names.filter(|name| !name.starts_with('.'))))
        };
        let mut paths = list(folder)?;
        let is_single = paths.iter().any(|name| is_module(name));
        for inner in paths
            .clone()
            .iter()
            .filter(|name| !is_single && folder.join(name).is_dir())
        {
            paths.extend(
                list(&folder.join(inner))?
                    .iter()
                    .map(|name| format!("{inner}/{name}")),
            );
        }
        let mut files = Files::new();
        for path in paths {
            let name = path.rsplit('/').next().unwrap_or_default();
            if is_module(name) || is_metadata(name) {
                let file = folder.join(&path);
                files.insert(
                    path,
                    std::fs::read(&file).map_err(|cause| unreadable(&file, cause))?,
                );
            }
        }
        if !is_single {
            return Self::from_subfolders(&files, folder);
        }
        let whole = folder
            .canonicalize()
            .map_err(|cause| unreadable(folder, cause))?;
        let title = whole.file_name().unwrap_or_default().to_string_lossy();
        Ok(vec![Self::compile(&title, folder, &files)?])
    }

    /// The operators in the subfolders of a tree. `folder` is its place, for messages.
    pub fn from_subfolders(files: &Files, folder: &Path) -> Result<Vec<Self>, Error> {
        let mut folders: BTreeMap<&str, Files> = BTreeMap::new();
        for (path, content) in files {
            if let Some((inner, name)) = path
                .split_once('/')
                .filter(|(inner, name)| !inner.starts_with('.') && !name.contains('/'))
            {
                folders
                    .entry(inner)
                    .or_default()
                    .insert(name.to_owned(), content.clone());
            }
        }
        folders.retain(|_, files| files.keys().any(|name| is_module(name)));
        if folders.is_empty() {
            return Err(Error::Invalid(format!(
                "в «{}» нет обработок: у каждой должен быть свой каталог с модулем .bsl",
                folder.display()
            )));
        }
        folders
            .iter()
            .map(|(inner, files)| Self::compile(inner, &folder.join(inner), files))
            .collect()
    }

    fn compile(title: &str, folder: &Path, files: &Files) -> Result<Self, Error> {
        let (mut sources, mut definitions, mut schemas) =
            (Vec::new(), Vec::new(), Schemas::built_in());
        for (name, content) in files
            .iter()
            .filter(|(name, _)| is_module(name) || is_metadata(name))
        {
            let file = folder.join(name).display().to_string();
            let content = userfiles::decode(content).map_err(|cause| {
                Error::Invalid(format!("не удалось прочитать «{file}»: {cause}"))
            })?;
            if is_module(name) {
                sources.push(Source::new(&file, &content));
            } else {
                let definition = manifest::definition(&content, &file)?;
                manifest::Kind::learn(&definition);
                schemas.add_definition(&definition);
                definitions.push(definition);
            }
        }
        let sources = bsl::with_used(sources, &bsl::DiskLoader::new(folder))?;
        let program = Program::compile(&sources, Vocabulary)?;
        let handlers = Handlers::of(&program)?;
        for definition in &mut definitions {
            await_first_pass(definition, &handlers);
        }
        let title = bsl::compose(handlers.title.as_deref().unwrap_or(title)).into_owned();
        Ok(Self {
            title,
            program,
            handlers,
            definitions,
            schemas,
        })
    }

    /// Its name in the API: its folder's, or `Имя` of `&Обработка`, in Latin letters.
    pub fn name(&self) -> String {
        word(&self.title)
    }

    /// The user as whom it reaches the API.
    pub(crate) fn user(&self) -> String {
        format!("system:obrabotka:{}", self.name())
    }

    /// Operators that run together must differ in their names and their kinds.
    pub(crate) fn check_together(operators: &[Self]) -> Result<(), Error> {
        let mut seen = BTreeSet::new();
        for operator in operators {
            let kinds = operator
                .definitions
                .iter()
                .map(|definition| format!("вид {}", text(&definition["spec"]["names"]["plural"])));
            let handled = operator
                .handlers
                .reconcilers
                .iter()
                .map(|handler| format!("обработчик вида {}", handler.kind.title()));
            if let Some(twice) = kinds
                .chain(handled)
                .chain([format!("имя {}", operator.name())])
                .find(|what| !seen.insert(what.clone()))
            {
                return Err(Error::Invalid(format!(
                    "{twice} встречается дважды; второй раз — в обработке «{}»",
                    operator.title
                )));
            }
        }
        Ok(())
    }
}

/// A name as one DNS label.
pub(crate) fn word(name: &str) -> String {
    // The space makes even a Latin name go through transliteration.
    manifest::api_name(&format!("{name} "))
}
