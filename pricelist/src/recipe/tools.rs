//! Running other programs: plugins, Helm and cosign.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{Builder, Cause, Recipe};
use crate::archive::Files;
use crate::fetch::blocking;

/// Runs a program to its end, and returns its standard output.
pub async fn run(what: &str, mut command: Command, input: &[u8]) -> Result<Vec<u8>, Cause> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let program = command.get_program().to_string_lossy().into_owned();
    let output = blocking(move || command.stdin(stdin).output())
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Cause::Invalid(format!(
                "{what}: {program} is not installed; put it on the PATH"
            )),
            _ => Cause::Invalid(format!("{what}: {program} cannot be run: {error}")),
        })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(said.lines().filter(|line| !line.is_empty()));
    Err(Cause::Invalid(format!(
        "{what} failed ({}): {}",
        output.status,
        lines[lines.len().saturating_sub(10)..].join("\n")
    )))
}

pub fn write_tree(root: &Path, files: &Files) -> io::Result<()> {
    for (path, content) in files {
        let file = root.join(path);
        fs_err::create_dir_all(file.parent().unwrap_or(root))?;
        fs_err::write(file, content)?;
    }
    Ok(())
}

/// Runs `kubepkg-<kind>-<name>` on a folder that starts as `files`, and returns what it left.
pub async fn plugin(
    recipe: &Recipe,
    (kind, variable): (&str, &str),
    name: &str,
    with: &Value,
    files: &Files,
) -> Result<Files, Cause> {
    if !crate::spec::is_package_name(&name.replace('_', "-")) {
        return Err(Cause::Invalid(format!(
            "{name:?} cannot name a plugin; use lower-case letters, digits and dashes"
        )));
    }
    let folder = tempfile::tempdir()?;
    write_tree(folder.path(), files)?;
    let mut command = Command::new(format!("kubepkg-{kind}-{name}"));
    command
        .current_dir(&recipe.dir)
        .env(variable, folder.path());
    command
        .env("KUBEPKG_PACKAGE", recipe.name())
        .env("KUBEPKG_VERSION", recipe.version().as_str());
    let input = if with.is_null() {
        "{}".into()
    } else {
        with.to_string()
    };
    run(&format!("the plugin {name}"), command, input.as_bytes()).await?;
    super::read_tree(folder.path(), folder.path())
}

impl Builder {
    /// A program from the PATH, else from conda-forge.
    pub(super) async fn tool(
        &self,
        package: &'static str,
        program: &str,
    ) -> Result<Command, Cause> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
        let installed: Option<PathBuf> = std::env::split_paths(&path)
            .map(|folder| folder.join(&file))
            .find(|file| file.is_file());
        if installed.is_some() || !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Ok(Command::new(program));
        }
        let components = self.components.clone();
        let tree = blocking(move || components.conda(package)).await;
        Ok(Command::new(
            tree.map_err(|error| {
                Cause::Invalid(format!("{program} is not installed, and {error}"))
            })?
            .join("bin")
            .join(program),
        ))
    }
}
