//! Container images: their names, their manifests, and making them from files.

mod assemble;
mod definition;
mod error;
mod layer;
mod manifest;
mod reference;

pub use assemble::{Assembler, PACKAGES_ANNOTATION};
pub use definition::{Content, Definition, Layer, LayerFile, OwnLayer};
pub use error::AssembleError;
pub use manifest::{Descriptor, Image, Manifest, Platform};
pub(crate) use manifest::{INDEX, MANIFEST};
pub use reference::{ImageRef, ImageRefError};
