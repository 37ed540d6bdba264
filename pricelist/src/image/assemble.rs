//! Making an image from its definition, with no container runtime.

use std::io;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::layer::{self, BuiltLayer};
use super::{Definition, Descriptor, Image, Layer, MANIFEST, Manifest, OwnLayer};
use crate::BlobCache;

const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Why an image could not be made.
#[derive(Debug, thiserror::Error)]
pub enum AssembleError {
    /// The definition is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A Debian or conda-forge package could not be had.
    #[error(transparent)]
    Component(#[from] components::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Makes `linux/amd64` images in a blob cache. Equal files give an equal digest, and a layer
/// whose files have not changed is not built again.
#[derive(Debug, Clone)]
pub struct Assembler {
    cache: BlobCache,
    components: components::Cache,
    own: Option<Arc<OwnLayer>>,
}

impl Assembler {
    /// Without `own`, a `self` layer is an error.
    pub fn new(cache: BlobCache, components: components::Cache, own: Option<OwnLayer>) -> Self {
        Self {
            cache,
            components,
            own: own.map(Arc::new),
        }
    }

    /// Makes one image; `dir` is where its `dir` layers are looked for. This blocks.
    pub fn assemble(&self, definition: &Definition, dir: &Path) -> Result<Image, AssembleError> {
        if definition.layers.is_empty() {
            return Err(AssembleError::Invalid("it has no layers".into()));
        }
        let layers = definition
            .layers
            .iter()
            .map(|one| self.layer(one, dir))
            .collect::<Result<Vec<_>, _>>()?;
        let own = self
            .own
            .as_ref()
            .filter(|_| definition.layers.iter().any(|one| one.own));
        let mut env = definition.env.clone();
        env.entry("PATH".into()).or_insert(PATH.into());
        let config = signing::go_json(&json!({
            "architecture": "amd64",
            "os": "linux",
            "created": "1970-01-01T00:00:00Z",
            "config": {
                "Entrypoint": Vec::from_iter(own.iter().flat_map(|own| &own.entrypoint).chain(&definition.entrypoint)),
                "Cmd": definition.cmd,
                "Env": Vec::from_iter(env.iter().map(|(name, value)| format!("{name}={value}"))),
                "User": definition.user,
                "WorkingDir": definition.workdir,
            },
            "rootfs": {"type": "layers", "diff_ids": Vec::from_iter(layers.iter().map(|one| one.diff_id))},
        }));
        self.cache.put(&config)?;
        let manifest = Manifest::new(
            Descriptor::of(CONFIG, &config),
            layers.into_iter().map(|one| one.blob).collect(),
        );
        let bytes = manifest.to_bytes();
        self.cache.put(&bytes)?;
        let blobs = manifest.config.into_iter().chain(manifest.layers).collect();
        Ok(Image {
            manifest: Descriptor::of(MANIFEST, &bytes),
            children: Vec::new(),
            blobs,
        })
    }

    fn layer(&self, layer: &Layer, dir: &Path) -> Result<BuiltLayer, AssembleError> {
        let invalid = |problem: &str| AssembleError::Invalid(problem.into());
        let root = match (
            layer.own,
            layer.conda.as_str(),
            &layer.debian[..],
            layer.dir.as_str(),
        ) {
            (true, "", [], "")
                if layer.include.len()
                    + layer.exclude.len()
                    + layer.executable.len()
                    + layer.to.len()
                    > 0 =>
            {
                return Err(invalid(
                    "the `self` layer is the same in every image, and takes no other field",
                ));
            }
            (true, "", [], "") => {
                let own = self.own.as_ref().ok_or_else(|| {
                    invalid("a `self` layer needs 1sctl for x86-64 Linux; use `1sctl publish`")
                })?;
                return layer::build(&self.cache, &own.files);
            }
            (false, package, [], "") if !package.is_empty() => self.components.conda(package)?,
            (false, "", packages @ [_, ..], "") => self.components.debian(packages)?.root,
            (false, "", [], folder) if !folder.is_empty() => crate::walk::inside(dir, folder)?,
            _ => {
                return Err(invalid(
                    "each layer needs exactly one of `self`, `conda`, `debian` and `dir`",
                ));
            }
        };
        layer::build(&self.cache, &layer::select(&root, layer)?)
    }
}
