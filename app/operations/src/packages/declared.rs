//! A plan for the Packages in files.

use std::path::{Path, PathBuf};

use kubepkg::{Declared, InstallPlan, Manager};
use walkdir::WalkDir;
use wording::{Context, Message, message};

use super::planning::indexes;
use super::values::read_file_or_input;
use crate::Reporter;

/// The file itself, or the YAML and JSON files under a folder that are not hidden.
fn files(path: &Path) -> Result<Vec<PathBuf>, Message> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let walk = WalkDir::new(path)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    let mut found = Vec::new();
    for entry in walk.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        let file = entry.map_err(std::io::Error::from)?.into_path();
        let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
        if file.is_file() && ["yaml", "yml", "json"].iter().any(|known| ending == *known) {
            found.push(file);
        }
    }
    Ok(found)
}

/// Each path is a file, a folder, or `-` for standard input.
pub async fn plan_files(
    manager: &Manager,
    paths: &[PathBuf],
    reporter: &dyn Reporter,
) -> Result<InstallPlan, Message> {
    let mut declared = Declared::default();
    for path in paths {
        for file in files(path)? {
            let outcome = declared.read(&read_file_or_input(&file)?, manager.group());
            outcome.context(|| Message::verbatim(file.display()))?;
        }
    }
    let skipped = std::mem::take(&mut declared.skipped);
    let plan = (manager.plan_declared(declared, indexes(manager, reporter).await?)).await?;
    if let Some(first) = skipped.first() {
        reporter.notice(message!("plan-skipped", first, count = skipped.len()));
    }
    plan.notices
        .iter()
        .for_each(|one| reporter.notice(one.clone()));
    Ok(plan)
}
