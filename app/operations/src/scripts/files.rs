//! Telling programs and manifests from other files, and reading them.

use std::io::Read;
use std::path::{Path, PathBuf};

use bsl::Source;
use wording::{Context, Message, message};

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|extension| {
        extensions.contains(&bsl::fold(&extension.to_string_lossy()).as_str())
    })
}

pub fn is_program(file: &Path) -> bool {
    has_extension(file, &["bsl", "os", "1с", "1c"])
}

pub fn is_yaml_or_json(file: &Path) -> bool {
    has_extension(file, &["yaml", "yml", "json"])
}

/// A common module is no manifest: it is only there for the others to use.
pub fn is_manifest_program(file: &Path) -> bool {
    is_program(file) && !read(file).is_ok_and(|text| Source::new("", &text).is_common_module())
}

/// The text of a file in any of the usual encodings; `-` is standard input.
pub fn read(path: &Path) -> Result<String, Message> {
    if path != "-" {
        return Ok(userfiles::read_text(path)?);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(userfiles::decode(&bytes)?.into_owned())
}

/// What is in a folder, in the order of the names.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Message> {
    let listed = folder.read_dir().and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>, _>>()
    });
    let mut files = listed.context(|| message!("folder-unreadable", folder))?;
    files.sort();
    Ok(files)
}
