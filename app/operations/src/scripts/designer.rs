//! The CRDs that an operator's metadata comes to.

use std::path::Path;

use operator::Operator;
use serde_json::Value;
use wording::{Message, bail, ensure, message};

use super::files::{files_in, is_program, read};
use crate::Reporter;

/// The CRDs of the kinds in a folder's `Метаданные*.yaml`, as the operator installs them.
pub fn definitions(folder: &Path, reporter: &dyn Reporter) -> Result<Vec<Value>, Message> {
    let mut definitions: Vec<Value> = Vec::new();
    let files = files_in(folder)?;
    let has_modules = files.iter().any(|file| is_program(file));
    for file in files {
        let name = bsl::fold(&file.file_name().unwrap_or_default().to_string_lossy());
        if (name.starts_with("метаданные") || name.starts_with("metadannye"))
            && (name.ends_with(".yaml") || name.ends_with(".yml"))
        {
            let definition = manifest::definition(&read(&file)?, &file.display().to_string());
            let definition = definition.map_err(Message::verbatim)?;
            if definitions
                .iter()
                .any(|earlier| earlier["metadata"]["name"] == definition["metadata"]["name"])
            {
                bail!("designer-same-plural", file);
            }
            definitions.push(definition);
        }
    }
    ensure!(!definitions.is_empty(), "designer-no-metadata", folder);
    // Only the modules tell which kinds are posted, and so start as not yet seen.
    match has_modules.then(|| Operator::load(&[folder])) {
        Some(Ok(operators)) => {
            definitions =
                Vec::from_iter(operators.into_iter().flat_map(Operator::into_definitions));
        }
        Some(Err(_)) => reporter.warning(message!("designer-broken-modules")),
        None => {}
    }
    Ok(definitions)
}
