//! Listing a directory tree in a fixed order.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use wording::message;

/// One file, folder or link.
pub struct Found {
    /// From the root of the walk, with `/` between the parts.
    pub relative: String,
    pub path: PathBuf,
    /// Of the link itself, for a link.
    pub metadata: Metadata,
}

/// Everything under `root` that `wanted` lets through, sorted by path. Links are not followed.
pub fn walk(root: &Path, wanted: impl Fn(&Found) -> bool) -> io::Result<Vec<Found>> {
    // A walk would take a file for an empty folder.
    fs_err::read_dir(root)?;
    let mut all = Vec::new();
    let mut entries = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = entries.next().transpose()? {
        let found = Found {
            relative: relative_path(root, entry.path())?,
            metadata: fs_err::symlink_metadata(entry.path())?,
            path: entry.into_path(),
        };
        if wanted(&found) {
            all.push(found);
        } else if found.metadata.is_dir() {
            entries.skip_current_dir();
        }
    }
    all.sort_by(|a, b| a.relative.cmp(&b.relative));
    Ok(all)
}

/// From the root of the walk, with `/` between the parts on every system.
pub fn relative_path(root: &Path, path: &Path) -> io::Result<String> {
    let text = path.strip_prefix(root).unwrap_or(path).to_str();
    text.map(|text| text.replace(std::path::MAIN_SEPARATOR, "/"))
        .ok_or_else(|| io::Error::other(message!("name-not-utf8", path)))
}

impl Found {
    pub fn name(&self) -> &str {
        self.relative.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it is hidden, as version control's and editors' files are.
    pub fn is_hidden(&self) -> bool {
        self.name().starts_with('.')
    }
}

/// `root/path`, if that exists and is inside `root` once links are followed.
pub fn inside(root: &Path, path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let joined = root.join(&path);
    let real = joined.canonicalize().map_err(|error| {
        io::Error::new(
            error.kind(),
            message!("cannot-read", path = joined).because(&error),
        )
    })?;
    if real.starts_with(fs_err::canonicalize(root)?) {
        return Ok(joined);
    }
    Err(io::Error::other(message!(
        "leads-outside",
        path = path.as_ref(),
        root
    )))
}
