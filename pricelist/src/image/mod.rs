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

impl crate::Index {
    /// The newest listed image with this path in its registry, and this tag.
    pub fn find_image(&self, repository: &str, tag: &str) -> Option<ImageRef> {
        let listed = self
            .entries()
            .flat_map(|(_, entry)| &entry.spec.images)
            .filter_map(|text| text.parse::<ImageRef>().ok());
        listed.into_iter().find(|image| {
            image.repository == repository
                && image.tag.as_deref() == Some(tag)
                && image.digest.is_some()
        })
    }
}
