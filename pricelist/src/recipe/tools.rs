//! Running other programs: plugins, Helm and cosign.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use wording::{Message, bail, message};

use super::{Builder, Recipe};
use crate::archive::Files;
use crate::fetch::blocking;
use crate::phrases::quoted;

/// Runs a program to its end, and returns its standard output.
pub async fn run(what: Message, mut command: Command, input: &[u8]) -> Result<Vec<u8>, Message> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let program = command.get_program().to_string_lossy().into_owned();
    let output = blocking(move || command.stdin(stdin).output())
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => message!("tool-absent", what, program),
            _ => message!("tool-cannot-run", what, program, error),
        })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(said.lines().filter(|line| !line.is_empty()));
    Err(message!(
        "tool-failed",
        what,
        status = output.status,
        output = lines[lines.len().saturating_sub(10)..].join("\n")
    ))
}

pub fn write_tree(root: &Path, files: &Files) -> io::Result<()> {
    for (path, content) in files {
        userfiles::check_path(path)?;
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
) -> Result<Files, Message> {
    if !crate::spec::is_package_name(&name.replace('_', "-")) {
        bail!("tool-bad-plugin-name", name = quoted(name));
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
    run(message!("tool-plugin", name), command, input.as_bytes()).await?;
    super::read_tree(folder.path(), folder.path())
}

impl Builder {
    /// A program from the PATH, else from conda-forge.
    pub(super) async fn tool(
        &self,
        package: &'static str,
        program: &'static str,
    ) -> Result<Command, Message> {
        if components::installed(program).is_some() {
            return Ok(Command::new(program));
        }
        let components = self.components.clone();
        let fetched = blocking(move || components.conda_program(package, program)).await;
        fetched
            .map(Command::new)
            .map_err(|error| message!("tool-unavailable", program, error))
    }
}
