//! A folder on disk as files. A chart is read by Helm's rules; elsewhere hidden files are left out.

use std::io;
use std::path::Path;

use walkdir::WalkDir;
use wording::{Message, bail, message};

use super::{IMAGES_FILE, RECIPE_FILE};
use crate::archive::{Files, MAX_ENTRIES, MAX_UNPACKED};
use crate::chart::{CHART_FILE, IGNORE_FILE, Ignore};
use crate::phrases::about;
use crate::walk::{inside, relative_path};

fn rules_of(dir: &Path, is_chart: bool) -> Result<Ignore, Message> {
    let file = Some(dir.join(IGNORE_FILE)).filter(|file| file.is_file());
    let file = file.map(fs_err::read).transpose()?.unwrap_or_default();
    let rules = match is_chart {
        true => Ignore::of_chart(&file),
        false => Ignore::of_manifests(&file),
    };
    rules.map_err(|cause| about(dir.display(), cause))
}

/// What is left out of a folder that is read depth first.
struct Filter {
    is_chart: bool,
    is_recipe: bool,
    rules: Ignore,
    /// The chart last entered in a folder that is none: its path with a slash, and its rules.
    inner: Option<(String, Ignore)>,
}

impl Filter {
    fn in_inner<'a>(&self, path: &'a str) -> Option<(&'a str, &Ignore)> {
        let (prefix, rules) = self.inner.as_ref()?;
        Some((path.strip_prefix(prefix)?, rules))
    }

    fn skips(&self, path: &str, is_folder: bool) -> bool {
        let is_hidden = path.rsplit('/').next().unwrap_or(path).starts_with('.');
        (self.is_recipe && [RECIPE_FILE, IMAGES_FILE].contains(&path))
            || self.rules.skips(path, is_folder)
            || match self.in_inner(path) {
                Some((path, rules)) => rules.skips(path, is_folder),
                None => is_hidden && !self.is_chart,
            }
    }

    /// As in Helm, a subchart's own rules do not count.
    fn enter(&mut self, dir: &Path, path: &str) -> Result<(), Message> {
        if !self.is_chart && self.in_inner(path).is_none() && dir.join(CHART_FILE).exists() {
            self.inner = Some((format!("{path}/"), rules_of(dir, true)?));
        }
        Ok(())
    }
}

/// The files of a folder, less ignored ones. A link may lead to a file or folder inside `limit`.
pub fn read_tree(dir: &Path, limit: &Path) -> Result<Files, Message> {
    read_part(dir, limit, false)
}

/// The same for a folder that may be part of a chart, though it has no `Chart.yaml`.
pub fn read_part(dir: &Path, limit: &Path, of_chart: bool) -> Result<Files, Message> {
    fs_err::read_dir(dir)?;
    let is_chart = of_chart || dir.join(CHART_FILE).exists();
    let mut filter = Filter {
        is_chart,
        is_recipe: dir.join(RECIPE_FILE).exists(),
        rules: rules_of(dir, is_chart)?,
        inner: None,
    };
    let (mut files, mut count, mut size) = (Files::new(), 0, 0);
    let mut entries = WalkDir::new(dir)
        .follow_links(true)
        .min_depth(1)
        .into_iter();
    while let Some(entry) = entries.next() {
        // A broken link or a loop is no error if it is left out.
        let path = match &entry {
            Ok(entry) => entry.path().to_owned(),
            Err(error) => error.path().unwrap_or(dir).to_owned(),
        };
        let (relative, is_folder) = (relative_path(dir, &path)?, path.is_dir());
        if !relative.is_empty() && filter.skips(&relative, is_folder) {
            if is_folder && entry.is_ok() {
                entries.skip_current_dir();
            }
            continue;
        }
        let metadata = fs_err::metadata(inside(limit, std::path::absolute(&path)?)?)?;
        entry.map_err(|error| match error.loop_ancestor() {
            Some(_) => message!("folder-loop", path),
            None => io::Error::from(error).into(),
        })?;
        count += 1;
        size += if is_folder { 0 } else { metadata.len() };
        if size > MAX_UNPACKED || count > MAX_ENTRIES {
            let (mebibytes, files) = (MAX_UNPACKED >> 20, MAX_ENTRIES);
            bail!("folder-too-large", dir, mebibytes, files);
        } else if is_folder {
            filter.enter(&path, &relative)?;
        } else if metadata.is_file() {
            files.insert(relative, fs_err::read(&path)?);
        } else {
            bail!("folder-special-file", path);
        }
    }
    Ok(files)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_chart_among_manifests_has_its_own_rules_and_ignored_links_may_be_broken() {
        let dir = tempfile::tempdir().unwrap();
        let at = |path: &str| dir.path().join(path);
        for (path, content) in [
            (".hidden/a.yaml", ""),
            ("a.yaml", ""),
            ("chart/.helmignore", "broken\nloop\nci/"),
            ("chart/Chart.yaml", ""),
            ("chart/ci/a.yaml", ""),
            ("chart/z.yaml", ""),
            ("chart2/.env", ""),
            ("chart2/ci/a.yaml", ""),
        ] {
            userfiles::write_atomic(at(path), content).unwrap();
        }
        for (target, link) in [("absent", "chart/broken"), (".", "chart/loop")] {
            std::os::unix::fs::symlink(target, at(link)).unwrap();
        }
        let files = read_tree(dir.path(), dir.path()).unwrap();
        assert_eq!(
            Vec::from_iter(files.into_keys()).join(" "),
            "a.yaml chart/.helmignore chart/Chart.yaml chart/z.yaml chart2/ci/a.yaml"
        );
    }
}
