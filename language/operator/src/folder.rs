//! An operator's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bsl::{Program, Source};
use manifest::{Dictionary, Guide, Manifest, Schemas, hosting};
use serde_json::{Value, json};

use crate::handlers::rights::Rights;
use crate::handlers::{ANNOTATIONS, Handlers};
use crate::kind::Kind;
use crate::vocabulary::Vocabulary;
use crate::{Error, GROUP, spelled, text};

const POLICY_KINDS: [&str; 2] = [
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
];

/// The contents of files by their paths, with `/` between folders.
pub type Files = BTreeMap<String, Vec<u8>>;

/// A compiled operator: its modules, its handlers, its own kinds and its policies.
pub struct Operator {
    pub(crate) title: String,
    pub(crate) program: Program,
    pub(crate) handlers: Handlers,
    pub(crate) definitions: Vec<Value>,
    /// The lists of fields that the status of a ready object must have.
    required_status: BTreeMap<Kind, Value>,
    /// Admission policies and their bindings, which hold while the operator is down.
    pub(crate) policies: Vec<Value>,
    pub(crate) schemas: Schemas,
    /// The kinds of Kubernetes that it reads or checks.
    standard_kinds: Vec<Kind>,
    /// The dictionary, as it was when the operator was compiled.
    all_kinds: Vec<Kind>,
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

fn is_yaml_named(file: &str, starts: [&str; 2]) -> bool {
    let name = bsl::fold(file);
    has_extension(file, ["yaml", "yml"]) && starts.iter().any(|start| name.starts_with(start))
}

fn is_metadata(file: &str) -> bool {
    is_yaml_named(file, ["метаданные", "metadannye"])
}

fn is_policies(file: &str) -> bool {
    is_yaml_named(file, ["политики", "politiki"])
}

fn is_part(file: &str) -> bool {
    is_module(file) || is_metadata(file) || is_policies(file)
}

fn read_policies(content: &str, file: &str) -> bsl::Result<Vec<Value>> {
    let objects = Manifest::read_yaml(content, file)?.translate(&Schemas::built_in())?;
    let mut kinds = objects.iter().map(|object| text(&object["kind"]));
    match kinds.find(|kind| !POLICY_KINDS.contains(kind)) {
        Some(other) => {
            let source = Source::new(file, content);
            let at = source.text().find(other).unwrap_or_default();
            Err(bsl::Error::new(format!("{other} — не политика"))
                .hint(format!("здесь бывают: {}", POLICY_KINDS.join(", ")))
                .at(&source, at as u32))
        }
        None => Ok(objects),
    }
}

/// An object with no status passes for ready, so a kind that is posted starts as not yet seen.
/// A kind that is only data does not: nothing would ever see it.
///
/// That first status has none of the required fields, so the runtime asks for them in the API
/// server's place. Gives the kind with those fields.
fn await_first_pass(definition: &mut Value, handlers: &Handlers) -> Option<(Kind, Value)> {
    let kind = Kind::new(
        &format!("{GROUP}/v1"),
        text(&definition["spec"]["names"]["kind"]),
    );
    handlers.reconcilers.iter().find(|own| own.kind == kind)?;
    let status =
        &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    status["default"] = json!({"observedGeneration": 0});
    Some((kind, status.as_object_mut()?.remove("required")?))
}

/// A kind under a name that the dictionary has would leave its handlers with the other kind's objects.
fn own_definition(content: &str, file: &str, dictionary: &Dictionary) -> bsl::Result<Value> {
    let definition = manifest::definition(content, file)?;
    let own = Kind::new(
        &format!("{GROUP}/v1"),
        text(&definition["spec"]["names"]["kind"]),
    );
    let title = text(&definition["metadata"]["annotations"][format!("{GROUP}/naimenovanie")]);
    match dictionary.named(title) {
        Some(other) if Kind::new(other.api_version, other.kind) != own => {
            let source = Source::new(file, content);
            let at = source.text().find(title).unwrap_or_default();
            let taken = format!(
                "Имя «{title}» уже носит вид {} ({})",
                other.singular, other.kind
            );
            Err(bsl::Error::new(taken)
                .hint("назовите свой вид иначе")
                .at(&source, at as u32))
        }
        _ => Ok(definition),
    }
}

fn unreadable(path: &Path, cause: impl Into<wording::Message>) -> Error {
    let cause = cause.into().render(wording::Language::Russian);
    Error::Invalid(format!(
        "не удалось прочитать «{}»: {cause}",
        path.display()
    ))
}

impl Operator {
    /// Loads the operator in each folder, or, if a folder has no modules, those in its subfolders.
    /// A module may name the kinds of the operators before it, and at run time those of all.
    pub fn load(folders: &[impl AsRef<Path>]) -> Result<Vec<Self>, Error> {
        let (mut operators, mut dictionary) = (Vec::new(), Dictionary::default());
        for folder in folders.iter().map(AsRef::as_ref) {
            operators.extend(match Self::read(folder)? {
                (Some(title), files) => {
                    vec![Self::compile(&title, folder, &files, &mut dictionary)?]
                }
                (None, files) => Self::compile_each(&files, folder, &mut dictionary)?,
            });
        }
        for operator in &mut operators {
            operator.schemas = operator.schemas.clone().with_dictionary(&dictionary);
        }
        Ok(operators)
    }

    /// Whether a folder's own files are an operator's, and not manifests or programs.
    pub fn is_in(folder: &Path) -> bool {
        let marks_a_handler = |line: &str| {
            let line = line.trim_start();
            let word = line
                .strip_prefix('&')
                .and_then(|rest| rest.split(['(', ' ']).next());
            word.is_some_and(|word| spelled(word, &ANNOTATIONS).is_some())
                || bsl::fold(line).starts_with("процедура обработкапров")
        };
        let tells = |(name, content): (&String, &Vec<u8>)| {
            is_metadata(name)
                || userfiles::decode(content).is_ok_and(|text| text.lines().any(marks_a_handler))
        };
        matches!(Self::read(folder), Ok((Some(_), files)) if files.iter().any(tells))
    }

    /// Whether a file of this name would be a part of the operator in its folder.
    pub fn owns(file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        is_part(&name)
    }

    /// The folder's name and files, or, if it has no modules, no name and its subfolders' files.
    fn read(folder: &Path) -> Result<(Option<String>, Files), Error> {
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
            if is_part(name) {
                let file = folder.join(&path);
                files.insert(
                    path,
                    std::fs::read(&file).map_err(|cause| unreadable(&file, cause))?,
                );
            }
        }
        if !is_single {
            return Ok((None, files));
        }
        let whole = folder
            .canonicalize()
            .map_err(|cause| unreadable(folder, cause))?;
        let title = whole.file_name().unwrap_or_default().to_string_lossy();
        Ok((Some(title.into_owned()), files))
    }

    /// The operators in the subfolders of a tree. `folder` is its place, for messages.
    pub fn from_subfolders(files: &Files, folder: &Path) -> Result<Vec<Self>, Error> {
        Self::compile_each(files, folder, &mut Dictionary::default())
    }

    fn compile_each(
        files: &Files,
        folder: &Path,
        dictionary: &mut Dictionary,
    ) -> Result<Vec<Self>, Error> {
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
            .map(|(inner, files)| Self::compile(inner, &folder.join(inner), files, dictionary))
            .collect()
    }

    fn compile(
        title: &str,
        folder: &Path,
        files: &Files,
        dictionary: &mut Dictionary,
    ) -> Result<Self, Error> {
        let mut errors = Vec::new();
        let operator = Self::examine(title, folder, files, dictionary, &mut errors)?;
        match operator.filter(|_| errors.is_empty()) {
            Some(operator) => Ok(operator),
            None => Err(errors.remove(0).into()),
        }
    }

    /// [`Self::examine`] for the operator in a folder.
    pub(crate) fn examine_folder(
        folder: &Path,
        dictionary: &mut Dictionary,
        errors: &mut Vec<bsl::Error>,
    ) -> Result<Option<Self>, Error> {
        match Self::read(folder)? {
            (Some(title), files) => Self::examine(&title, folder, &files, dictionary, errors),
            (None, _) => Err(unreadable(
                folder,
                wording::Message::verbatim("в каталоге нет модулей"),
            )),
        }
    }

    /// Compiles as much as it can, and adds all that is wrong to `errors`. If it adds any, the
    /// operator must not be run; if it gives none, it has added some.
    fn examine(
        title: &str,
        folder: &Path,
        files: &Files,
        dictionary: &mut Dictionary,
        errors: &mut Vec<bsl::Error>,
    ) -> Result<Option<Self>, Error> {
        let (mut sources, mut definitions, mut schemas) =
            (Vec::new(), Vec::new(), Schemas::built_in());
        let mut policies = Vec::new();
        for (name, content) in files.iter().filter(|(name, _)| is_part(name)) {
            let path = folder.join(name);
            let content = userfiles::decode(content).map_err(|cause| unreadable(&path, cause))?;
            let file = path.display().to_string();
            if is_module(name) {
                sources.push(Source::new(&file, &content));
                continue;
            }
            if is_policies(name) {
                match read_policies(&content, &file) {
                    Ok(objects) => policies.extend(objects),
                    Err(error) => errors.push(error),
                }
                continue;
            }
            match own_definition(&content, &file, dictionary) {
                Ok(definition) => {
                    dictionary.learn(&definition);
                    schemas.add_definition(&definition);
                    definitions.push(definition);
                }
                Err(error) => errors.push(error),
            }
        }
        errors.extend(
            sources
                .iter()
                .filter_map(|source| bsl::check_syntax(source).err()),
        );
        // Whatever names a broken module or kind would look wrong too.
        if !errors.is_empty() {
            return Ok(None);
        }
        let mut note = |error| {
            errors.push(error);
            Ok(())
        };
        let vocabulary = Vocabulary(hosting::Vocabulary(dictionary.clone()));
        let compiled = bsl::with_used(sources, &bsl::DiskLoader::new(folder))
            .and_then(|sources| Program::compile_past(&sources, vocabulary, &mut note));
        let program = match compiled {
            Ok(program) => program,
            Err(error) => {
                errors.push(error);
                return Ok(None);
            }
        };
        let handlers = Handlers::of(&program, dictionary, errors);
        let required_status = (definitions.iter_mut())
            .filter_map(|definition| await_first_pass(definition, &handlers))
            .collect();
        let rights = Rights::of(&handlers);
        let is_met = |kind: &Kind| {
            rights.allow(kind, "", "get") || handlers.checks.iter().any(|check| check.covers(kind))
        };
        let standard = Kind::all(dictionary).filter(|kind| Schemas::is_standard(&kind.api_version));
        Ok(Some(Self {
            title: bsl::compose(handlers.title.as_deref().unwrap_or(title)).into_owned(),
            standard_kinds: standard.filter(is_met).collect(),
            all_kinds: Kind::all(dictionary).collect(),
            program,
            handlers,
            definitions,
            required_status,
            policies,
            schemas: schemas.with_dictionary(dictionary),
        }))
    }

    /// The CustomResourceDefinitions of its own kinds, as they are installed.
    pub fn into_definitions(self) -> Vec<Value> {
        self.definitions
    }

    pub(crate) fn dictionary(&self) -> &Dictionary {
        self.schemas.dictionary()
    }

    /// `Услуга «Касса» (sklad)`
    pub(crate) fn mention(&self, object: &Value) -> String {
        let (kind, name) = (Kind::of(object), manifest::display_name(object));
        let title = kind.title(self.dictionary());
        match object["metadata"]["namespace"].as_str() {
            Some(namespace) => format!("{title} «{name}» ({namespace})"),
            None => format!("{title} «{name}»"),
        }
    }

    /// The OpenAPI schema of one of its own kinds.
    pub(crate) fn own_schema(&self, kind: &Kind) -> Option<&Value> {
        let mut specs = self
            .definitions
            .iter()
            .map(|definition| &definition["spec"]);
        let spec =
            specs.find(|spec| kind.group() == GROUP && spec["names"]["kind"] == kind.name)?;
        Some(&spec["versions"][0]["schema"]["openAPIV3Schema"])
    }

    /// A required field that this status lacks, and that has no default.
    pub(crate) fn unfilled_status(&self, kind: &Kind, status: &Value) -> Option<&str> {
        let required = crate::items(self.required_status.get(kind)?);
        let fields = &self.own_schema(kind)?["properties"]["status"]["properties"];
        let mut names = required.iter().map(text);
        names.find(|name| status[*name].is_null() && fields[*name]["default"].is_null())
    }

    /// The kinds that a procedure may be given in place of this one.
    pub(crate) fn peers(&self, kind: &Kind) -> &[Kind] {
        if kind.group() == GROUP {
            &[]
        } else {
            &self.standard_kinds
        }
    }

    /// The kinds that a check is given.
    pub(crate) fn check_peers(&self, index: usize) -> &[Kind] {
        match &self.handlers.checks[index] {
            check if check.is_for_all() => &self.all_kinds,
            check => &check.kinds,
        }
    }

    pub(crate) fn guide(&self, kind: &Kind, peers: &[Kind]) -> Guide {
        let peers = peers
            .iter()
            .map(|peer| (peer.api_version.clone(), peer.name.clone()));
        Guide::new(
            &self.schemas,
            &kind.api_version,
            &kind.name,
            peers.collect(),
        )
    }

    pub(crate) fn finalizer(&self) -> String {
        format!("{GROUP}/{}", self.name())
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
            let handled = operator.handlers.reconcilers.iter().map(|handler| {
                format!(
                    "обработчик вида {}",
                    handler.kind.title(operator.dictionary())
                )
            });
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
