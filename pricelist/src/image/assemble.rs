//! Making an image from its definition, with no container runtime.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use wording::{bail, message};

use super::{
    AssembleError, Content, Definition, Descriptor, Image, Layer, LayerFile, MANIFEST, Manifest,
    OwnLayer, layer,
};
use crate::{BlobCache, Digest};

/// On a layer in a manifest: the package URLs of what its files were taken from, with spaces between.
pub const PACKAGES_ANNOTATION: &str = "dev.assnetes.packages";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Makes `linux/amd64` images in a blob cache. Equal files give an equal digest, and a layer
/// whose files have not changed is not built again.
#[derive(Debug, Clone)]
pub struct Assembler {
    cache: BlobCache,
    components: components::Cache,
    own: Option<Arc<OwnLayer>>,
}

impl Definition {
    /// The files that its `dir` layers take from under `dir`.
    pub(crate) fn local_files(&self, dir: &Path) -> Result<Vec<PathBuf>, AssembleError> {
        let mut files = Vec::new();
        for layer in self.layers.iter().filter(|layer| !layer.dir.is_empty()) {
            for file in layer::select(&crate::walk::inside(dir, &layer.dir)?, layer)? {
                if let Content::File(path) = file.content {
                    files.push(path);
                }
            }
        }
        Ok(files)
    }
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

    /// Makes one image; `dir` is where its `dir` layers are looked for. Every image gets a
    /// writable `/tmp`. This blocks.
    pub fn assemble(&self, definition: &Definition, dir: &Path) -> Result<Image, AssembleError> {
        if definition.layers.is_empty() {
            bail!("image-no-layers");
        }
        let mut layers = vec![self.tmp_layer()?];
        for layer in &definition.layers {
            let mut built = layer::build(&self.cache, &self.files(layer, dir)?)?;
            if let Some(urls) = self.package_urls(layer)? {
                built.blob = built.blob.annotated(PACKAGES_ANNOTATION, &urls);
            }
            layers.push(built);
        }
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

    fn package_urls(&self, layer: &Layer) -> Result<Option<String>, AssembleError> {
        Ok(if !layer.conda.is_empty() {
            Some(components::conda_url(&layer.conda)?)
        } else if !layer.debian.is_empty() {
            let packages = self.components.debian(&layer.debian)?.packages;
            Some(Vec::from_iter(packages.iter().map(|package| package.url())).join(" "))
        } else {
            None
        })
    }

    /// The uncompressed digests of the two layers with which an image begins if its first is
    /// `self`: the one with `/tmp`, and the executable's. This blocks.
    pub fn shared_layers(&self) -> Result<[Digest; 2], AssembleError> {
        let own = Layer {
            own: true,
            ..Layer::default()
        };
        let own = layer::build(&self.cache, &self.files(&own, Path::new(""))?)?;
        Ok([self.tmp_layer()?.diff_id, own.diff_id])
    }

    fn tmp_layer(&self) -> Result<layer::BuiltLayer, AssembleError> {
        let tmp = LayerFile {
            path: "tmp".into(),
            content: Content::Directory,
            mode: layer::folder_mode("tmp"),
        };
        layer::build(&self.cache, &[tmp])
    }

    fn files(&self, layer: &Layer, dir: &Path) -> Result<Vec<LayerFile>, AssembleError> {
        let trees = usize::from(!layer.conda.is_empty())
            + usize::from(!layer.debian.is_empty())
            + usize::from(!layer.dir.is_empty());
        if trees + usize::from(layer.own) + usize::from(!layer.links.is_empty()) != 1 {
            bail!("image-layer-kind");
        }
        if trees == 0
            && layer.include.len() + layer.exclude.len() + layer.executable.len() + layer.to.len()
                > 0
        {
            bail!("image-layer-extra-field");
        }
        if layer.own {
            let own = self.own.as_ref().map(|own| own.files.clone());
            own.ok_or_else(|| AssembleError::Invalid(message!("image-needs-linux")))
        } else if !layer.conda.is_empty() {
            layer::select(&self.components.conda(&layer.conda)?, layer)
        } else if !layer.debian.is_empty() {
            layer::select(&self.components.debian(&layer.debian)?.root, layer)
        } else if !layer.dir.is_empty() {
            layer::select(&crate::walk::inside(dir, &layer.dir)?, layer)
        } else {
            let link = |(path, target): (&String, &String)| LayerFile {
                path: path.clone(),
                content: Content::Symlink(target.clone()),
                mode: 0o777,
            };
            Ok(layer.links.iter().map(link).collect())
        }
    }
}
