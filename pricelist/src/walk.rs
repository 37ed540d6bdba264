//! Listing a directory tree in a fixed order.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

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
    let (mut all, mut open) = (Vec::new(), vec![(root.to_owned(), String::new())]);
    while let Some((folder, prefix)) = open.pop() {
        for entry in fs_err::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            let name = entry.file_name().into_string().map_err(|_| {
                io::Error::other(format!("the name of {} is not UTF-8", path.display()))
            })?;
            let found = Found {
                relative: format!("{prefix}{name}"),
                metadata: entry.metadata()?,
                path,
            };
            if wanted(&found) {
                open.extend(
                    found
                        .metadata
                        .is_dir()
                        .then(|| (found.path.clone(), format!("{}/", found.relative))),
                );
                all.push(found);
            }
        }
    }
    all.sort_by(|a, b| a.relative.cmp(&b.relative));
    Ok(all)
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
            format!("cannot read {}: {error}", joined.display()),
        )
    })?;
    if real.starts_with(fs_err::canonicalize(root)?) {
        return Ok(joined);
    }
    Err(io::Error::other(format!(
        "{} leads outside {}; copy it in",
        path.as_ref().display(),
        root.display()
    )))
}
