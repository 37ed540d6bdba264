//! What building a recipe needs from this program.

use std::collections::BTreeMap;
use std::sync::Arc;

use pricelist::image::OwnLayer;
use pricelist::recipe::Compiler;
use wording::{Message, message};

use crate::Reporter;

struct Bsl;

impl Compiler for Bsl {
    fn compile(
        &self,
        program: &str,
        file: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Vec<serde_json::Value>, Message> {
        let loader = bsl::DiskLoader::beside(file);
        manifest::compile(program, file, parameters, &loader).map_err(Message::verbatim)
    }

    fn operators(
        &self,
        files: &operator::Files,
        folder: &str,
        with: &serde_json::Value,
    ) -> Result<Vec<serde_json::Value>, Message> {
        let package: Option<operator::Package> = serde_json::from_value(with.clone())
            .map_err(|cause| Message::verbatim("with").because(Message::quote(cause)))?;
        let operators = operator::Operator::from_subfolders(files, folder.as_ref())
            .map_err(Message::verbatim)?;
        package
            .unwrap_or_default()
            .objects(&operators)
            .map_err(Message::verbatim)
    }
}

/// This program as a layer of a container image.
#[cfg(target_os = "linux")]
pub fn own_layer() -> Result<OwnLayer, Message> {
    Ok(builder::OwnFiles::find()?.layer())
}

/// Only a Linux executable can run in a container.
#[cfg(not(target_os = "linux"))]
pub fn own_layer() -> Result<OwnLayer, Message> {
    Err(message!("own-layer-needs-linux"))
}

/// The compiler for `bsl` sources.
pub fn compiler() -> Option<Arc<dyn Compiler>> {
    Some(Arc::new(Bsl))
}

/// The cache of Debian's and conda-forge's packages, which says what it downloads.
pub fn components(reporter: &Arc<dyn Reporter>) -> components::Cache {
    let reporter = reporter.clone();
    components::Cache::default()
        .with_progress(move |what| reporter.progress(message!("downloading", what)))
}
