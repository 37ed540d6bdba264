//! What building a recipe works with.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use wording::{Message, message};

use crate::archive::Files;
use crate::fetch::Fetcher;
use crate::image::{Assembler, OwnLayer};

/// Turns a `.bsl` manifest into Kubernetes objects.
pub trait Compiler: Send + Sync {
    /// `file` is the name for messages, and `parameters` is the source's `with`.
    fn compile(
        &self,
        program: &str,
        file: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Vec<Value>, Message>;

    /// The objects that install the operators written in `files`. `folder` is the name for
    /// messages, and `with` is the source's.
    fn operators(
        &self,
        _files: &Files,
        folder: &str,
        _with: &Value,
    ) -> Result<Vec<Value>, Message> {
        Err(message!("recipe-no-operators", folder))
    }
}

/// Builds recipes.
#[derive(Clone)]
pub struct Builder {
    pub(super) fetcher: Fetcher,
    pub(super) components: components::Cache,
    pub(super) compiler: Option<Arc<dyn Compiler>>,
    pub(super) assembler: Assembler,
}

impl Builder {
    /// `own` is what a `self` layer stands for, and `compiler` reads `bsl` sources; a recipe that
    /// needs one of them fails without it.
    pub fn new(
        fetcher: &Fetcher,
        components: components::Cache,
        own: Option<OwnLayer>,
        compiler: Option<Arc<dyn Compiler>>,
    ) -> Self {
        let assembler = Assembler::new(fetcher.cache().clone(), components.clone(), own);
        Self {
            fetcher: fetcher.clone(),
            components,
            compiler,
            assembler,
        }
    }
}
