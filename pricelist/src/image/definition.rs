//! `images.yaml`: images described by the files that go into them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use wording::{Message, message};

use crate::phrases::{about, quoted};

/// One image.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// Lowest first.
    pub layers: Vec<Layer>,
    /// With a `self` layer, this follows [`OwnLayer::entrypoint`].
    pub entrypoint: Vec<String>,
    /// Default arguments.
    pub cmd: Vec<String>,
    /// The environment. `PATH` has the usual default.
    pub env: BTreeMap<String, String>,
    /// Such as `65534:65534`; root if empty.
    pub user: String,
    /// The working directory.
    pub workdir: String,
}

/// One layer: exactly one of `self`, `conda`, `debian`, `dir` and `links`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Layer {
    /// The publishing program itself, the same bytes in every image. Spelled `self`.
    #[serde(rename = "self")]
    pub own: bool,
    /// A conda-forge package: a name with a built-in pin, or `FILE@sha256:HEX`.
    pub conda: String,
    /// Debian packages, with their dependencies.
    pub debian: Vec<String>,
    /// A folder beside `images.yaml`.
    pub dir: String,
    /// Symbolic links: where each leads, by its path in the image.
    pub links: BTreeMap<String, String>,
    /// Globs of the paths to take; a folder covers all below it. Everything if empty.
    pub include: Vec<String>,
    /// Globs of the paths to leave out.
    pub exclude: Vec<String>,
    /// Globs of files to make executable, beside those that are.
    pub executable: Vec<String>,
    /// The folder in the image under which the files go; the root if empty.
    pub to: String,
}

/// What a file of a layer is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    /// The bytes of this file of the host.
    File(PathBuf),
    /// These bytes.
    Bytes(Vec<u8>),
    /// A link to this path.
    Symlink(String),
    /// A folder.
    Directory,
}

/// One entry of a layer. Its parent folders are added by themselves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LayerFile {
    /// Its path in the image.
    pub path: String,
    /// What it is.
    pub content: Content,
    /// Its permission bits.
    pub mode: u32,
}

/// What a `self` layer stands for.
#[derive(Debug, Clone, Default)]
pub struct OwnLayer {
    /// The executable, with its loader and libraries.
    pub files: Vec<LayerFile>,
    /// The words that start it.
    pub entrypoint: Vec<String>,
}

impl Definition {
    /// Reads an `images.yaml`, giving its images by name.
    pub fn read_all(file: &Path) -> Result<BTreeMap<String, Self>, Message> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default = "first_format")]
            format: u32,
            images: BTreeMap<String, Definition>,
        }
        fn first_format() -> u32 {
            1
        }
        let invalid = |problem| about(file.display(), problem);
        let text = userfiles::read_text(file)?;
        let File { format, images } = userfiles::yaml::from_str_strict(&text)
            .map_err(|error| invalid(Message::from(error)))?;
        if format != first_format() {
            return Err(invalid(message!("image-newer-format", format)));
        }
        match images
            .keys()
            .find(|name| !crate::spec::is_package_name(name))
        {
            Some(name) => Err(invalid(message!("image-bad-name", name = quoted(name)))),
            None => Ok(images),
        }
    }
}
