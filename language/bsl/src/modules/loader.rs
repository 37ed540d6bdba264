//! Where the modules that `#Использовать` names come from.

use std::path::{Path, PathBuf};
use std::{fs, io};

use wording::Language::Russian;
use wording::Worded;

use crate::error::fail;
use crate::{Error, Result};

/// What a path names.
pub enum Entry {
    /// A file's text.
    File(String),
    /// The names in a folder.
    Folder(Vec<String>),
}

/// A program's folder, as a host shows it.
pub trait Loader {
    /// Opens a path of names that this has listed, joined by `/`. The empty path is the folder itself.
    fn open(&self, path: &str) -> Result<Entry>;
}

/// For a program that is not in a folder.
#[derive(Debug, Clone, Copy)]
pub struct NoLoader;

impl Loader for NoLoader {
    fn open(&self, _: &str) -> Result<Entry> {
        Ok(Entry::Folder(Vec::new()))
    }
}

/// A folder on the disk. It follows no link, so a copy of the folder has all the same modules.
#[derive(Debug, Clone)]
pub struct DiskLoader(PathBuf);

impl DiskLoader {
    /// This folder.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self(Path::new(".").join(folder))
    }

    /// The folder that holds this file.
    pub fn beside(file: impl AsRef<Path>) -> Self {
        Self::new(file.as_ref().with_file_name(""))
    }
}

impl Loader for DiskLoader {
    fn open(&self, path: &str) -> Result<Entry> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::new(format!("Не удалось прочитать «{path}»: {cause}"))
        };
        let failed = |cause: io::Error| unreadable(&cause.message().render(Russian));
        let whole = self.0.join(path);
        if !path.is_empty() && whole.is_symlink() {
            let error = Error::new(format!(
                "«{path}» — ссылка, а модули по ссылкам не читаются"
            ));
            return Err(error.hint("положите в каталог программы сам файл или каталог"));
        }
        if whole.is_dir() {
            let name = |entry: io::Result<fs::DirEntry>| {
                Ok(entry?.file_name().to_string_lossy().into_owned())
            };
            let names = whole.read_dir().and_then(|all| all.map(name).collect());
            return names.map(Entry::Folder).map_err(failed);
        }
        if !whole.is_file() {
            fail!("«{path}» — не файл и не каталог");
        }
        match userfiles::decode(&fs::read(whole).map_err(failed)?) {
            Ok(text) => Ok(Entry::File(text.into_owned())),
            Err(_) => Err(unreadable(&"это не текст; сохраните модуль в UTF-8")),
        }
    }
}
