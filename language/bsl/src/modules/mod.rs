//! `#Использовать`: finding the modules that a program's own files name.

mod loader;

pub use loader::{DiskLoader, Entry, Loader, NoLoader};

use crate::error::fail;
use crate::syntax::{self, Import};
use crate::{Error, Result, Source, compose, fold};

const EXTENSIONS: [&str; 4] = ["bsl", "os", "1с", "1c"];
/// How long a chain of modules that use one another may be.
const MAX_DEPTH: usize = 100;

/// The modules that lie directly in the loader's folder, and all that they use. A module comes
/// once, and before those that use it.
pub fn with_used(own: Vec<Source>, loader: &dyn Loader) -> Result<Vec<Source>> {
    let mut search = Search {
        loader,
        own: &own,
        open: Vec::new(),
        done: Vec::new(),
    };
    for source in &own {
        search.visit(file_name(source.file()))?;
    }
    Ok(search.done.into_iter().map(|(_, source)| source).collect())
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn join(folder: &str, name: &str) -> String {
    match folder {
        "" => name.to_owned(),
        _ => format!("{folder}/{name}"),
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The name without its extension, if it is a module's.
fn module_stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    EXTENSIONS.contains(&&*fold(extension)).then_some(stem)
}

fn is_same(left: &str, right: &str) -> bool {
    fold(&compose(left)) == fold(&compose(right))
}

/// Modules are known by their paths in the folder.
struct Search<'a> {
    loader: &'a dyn Loader,
    own: &'a [Source],
    /// The chain of modules that leads to the present one.
    open: Vec<String>,
    done: Vec<(String, Source)>,
}

impl Search<'_> {
    fn visit(&mut self, path: &str) -> Result<()> {
        if self.done.iter().any(|(done, _)| done == path) {
            return Ok(());
        }
        if let Some(start) = self.open.iter().position(|open| open == path) {
            let circle = self.open[start..].join(" → ");
            let error = Error::new(format!(
                "Модули используют друг друга по кругу: {circle} → {path}"
            ));
            return Err(error.hint("вынесите общее в отдельный модуль"));
        }
        if self.open.len() == MAX_DEPTH {
            fail!("Превышен предел вложенности модулей: {MAX_DEPTH}");
        }
        let source = self.read(path)?;
        self.open.push(path.to_owned());
        for import in syntax::imports(&source)? {
            let visit_all = |search: &mut Self| {
                let used = search.resolve(path, &import)?;
                used.iter().try_for_each(|used| search.visit(used))
            };
            visit_all(self).map_err(|error| error.at(&source, import.at))?;
        }
        self.open.pop();
        self.done.push((path.to_owned(), source));
        Ok(())
    }

    fn read(&self, path: &str) -> Result<Source> {
        let own = self.own.iter().map(|own| file_name(own.file()));
        if let Some(position) = own.clone().position(|name| name == path) {
            return Ok(self.own[position].clone());
        }
        let done = self.done.iter().map(|(path, _)| path);
        let name = |path| file_name(path).split('.').next().unwrap_or_default();
        if let Some(other) = (done.chain(&self.open).map(String::as_str))
            .chain(own)
            .find(|other| is_same(name(other), name(path)))
        {
            let error = Error::new(format!("У модулей «{other}» и «{path}» одно имя"));
            return Err(error.hint("переименуйте один из файлов"));
        }
        let Entry::File(text) = self.loader.open(path)? else {
            fail!("«{path}» — каталог, а не модуль");
        };
        let first = self.own[0].file();
        let folder = &first[..first.len() - file_name(first).len()];
        Ok(Source::new(&format!("{folder}{}", compose(path)), &text))
    }

    /// The names in a folder, in order and without the hidden ones.
    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let Entry::Folder(mut names) = self.loader.open(folder)? else {
            fail!("«{folder}» — не каталог и не модуль: модулю нужно расширение .bsl");
        };
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        Ok(names)
    }

    /// The modules that a directive of the module at `from` names.
    fn resolve(&self, from: &str, import: &Import) -> Result<Vec<String>> {
        let written = &import.path;
        let outside = || {
            Error::new(format!(
                "Путь «{written}» ведёт за пределы каталога программы"
            ))
            .hint("положите модуль в этот каталог или в его подкаталог")
        };
        if written.starts_with(['/', '\\']) || written.contains(':') {
            return Err(outside());
        }
        let mut path = parent(from).to_owned();
        for step in written.split(['/', '\\']) {
            path = match step {
                "" | "." => continue,
                ".." if path.is_empty() => return Err(outside()),
                ".." => parent(&path).to_owned(),
                _ => {
                    let names = self.list(&path)?;
                    match choose(&names, step) {
                        Some(name) => join(&path, name),
                        // One of OneScript's libraries, whose names fail where they are used.
                        None if import.is_library => return Ok(Vec::new()),
                        None => {
                            let error = Error::new(format!("Модуль не найден ({written})"));
                            return Err(error.suggest(step, &names));
                        }
                    }
                }
            };
        }
        if module_stem(file_name(&path)).is_some() {
            return Ok(vec![path]);
        }
        let mut modules = Vec::from_iter(self.list(&path)?.iter().map(|name| join(&path, name)));
        modules.retain(|module| module_stem(module).is_some() && module != from);
        if modules.is_empty() && !import.is_library {
            fail!("В каталоге «{written}» нет модулей");
        }
        Ok(modules)
    }
}

/// The entry that a step of a path means. Letter case and a module's extension may be left out.
fn choose<'a>(names: &'a [String], step: &str) -> Option<&'a String> {
    let is_module = |name: &&String| module_stem(name).is_some_and(|stem| is_same(stem, step));
    (names.iter().find(|name| *name == step))
        .or_else(|| names.iter().find(|name| is_same(name, step)))
        .or_else(|| names.iter().find(is_module))
}
