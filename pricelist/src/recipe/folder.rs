//! A folder on disk as files. A chart is read by Helm's rules; elsewhere hidden files are left out.

use std::path::{Path, PathBuf};

use super::{Cause, IMAGES_FILE, RECIPE_FILE};
use crate::archive::{Files, MAX_ENTRIES, MAX_UNPACKED};
use crate::chart::{CHART_FILE, IGNORE_FILE, Ignore};
use crate::walk::inside;

struct Reader<'a> {
    limit: &'a Path,
    files: Files,
    size: u64,
    entries: usize,
    /// The real paths of the folders that are being read.
    open: Vec<PathBuf>,
    /// The rules in force, each with the length of its folder's prefix.
    rules: Vec<(usize, Ignore)>,
}

impl Reader<'_> {
    fn folder(&mut self, dir: &Path, prefix: &str, in_chart: bool) -> Result<(), Cause> {
        let real = fs_err::canonicalize(dir)?;
        if self.open.contains(&real) {
            return Err(Cause::Invalid(format!(
                "{} is a link to a folder that holds it; remove it, or list it in {IGNORE_FILE}",
                dir.display()
            )));
        }
        self.open.push(real);
        let (outer_rules, top) = (self.rules.len(), prefix.is_empty());
        let is_chart = in_chart || dir.join(CHART_FILE).exists();
        // As in Helm, a subchart's own rules do not count.
        if top || is_chart != in_chart {
            let file = Some(dir.join(IGNORE_FILE)).filter(|file| file.is_file());
            let file = file.map(fs_err::read).transpose()?.unwrap_or_default();
            let rules = match is_chart {
                true => Ignore::of_chart(&file)
                    .map_err(|cause| Cause::Invalid(format!("{}: {cause}", dir.display())))?,
                false => Ignore::of_manifests(&file),
            };
            self.rules.push((prefix.len(), rules));
        }
        let is_recipe = top && dir.join(RECIPE_FILE).exists();
        for entry in fs_err::read_dir(dir)? {
            let entry = entry?;
            let path = entry.path();
            let name = entry.file_name().into_string().map_err(|_| {
                Cause::Invalid(format!("the name of {} is not UTF-8", path.display()))
            })?;
            let (relative, is_folder) = (format!("{prefix}{name}"), path.is_dir());
            if (is_recipe && [RECIPE_FILE, IMAGES_FILE].contains(&name.as_str()))
                || (!is_chart && name.starts_with('.'))
                || (self.rules.iter()).any(|(at, rules)| rules.skips(&relative[*at..], is_folder))
            {
                continue;
            }
            let metadata = fs_err::metadata(inside(self.limit, std::path::absolute(&path)?)?)?;
            self.entries += 1;
            self.size += if is_folder { 0 } else { metadata.len() };
            if self.size > MAX_UNPACKED || self.entries > MAX_ENTRIES {
                return Err(Cause::Invalid(format!(
                    "{} holds more than {} MiB or {MAX_ENTRIES} files",
                    self.open[0].display(),
                    MAX_UNPACKED >> 20
                )));
            } else if is_folder {
                self.folder(&path, &format!("{relative}/"), is_chart)?;
            } else if metadata.is_file() {
                self.files.insert(relative, fs_err::read(&path)?);
            } else {
                return Err(Cause::Invalid(format!(
                    "{} is neither a file nor a link to one",
                    path.display()
                )));
            }
        }
        self.rules.truncate(outer_rules);
        self.open.pop();
        Ok(())
    }
}

/// The files of a folder, less ignored ones. A link may lead to a file or folder inside `limit`.
pub fn read_tree(dir: &Path, limit: &Path) -> Result<Files, Cause> {
    read_part(dir, limit, false)
}

/// The same for a folder that may be part of a chart, though it has no `Chart.yaml`.
pub fn read_part(dir: &Path, limit: &Path, of_chart: bool) -> Result<Files, Cause> {
    let mut reader = Reader {
        limit,
        files: Files::new(),
        size: 0,
        entries: 0,
        open: Vec::new(),
        rules: Vec::new(),
    };
    reader.folder(dir, "", of_chart).map(|()| reader.files)
}
