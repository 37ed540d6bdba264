//! OCI manifests, as far as copying and serving need them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wording::{Message, bail};

use crate::Digest;
use crate::spec::is_default;

pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// A pointer to a blob or a manifest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    /// What it is.
    pub media_type: String,
    /// Its digest.
    pub digest: Digest,
    /// Its length.
    pub size: u64,
    /// For a foreign layer, where it is downloaded from instead of the registry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub urls: Vec<String>,
    /// For an entry of an image index, the machine that it runs on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub platform: Option<Platform>,
    /// Notes about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

/// A kind of machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    /// Such as `amd64`.
    pub architecture: String,
    /// Such as `linux`.
    pub os: String,
}

impl Descriptor {
    pub(crate) fn new(media_type: &str, digest: Digest, size: u64) -> Self {
        Self {
            media_type: media_type.into(),
            digest,
            size,
            urls: Vec::new(),
            platform: None,
            annotations: BTreeMap::new(),
        }
    }

    pub(crate) fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self::new(media_type, Digest::of(bytes), bytes.len() as u64)
    }

    pub(crate) fn annotated(mut self, key: &str, value: &str) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }
}

/// An image's manifest, or an index of several. Docker's forms read alike.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    /// Always 2.
    pub schema_version: u32,
    /// What a registry serves it as.
    pub media_type: String,
    /// The configuration; an index has none.
    #[serde(skip_serializing_if = "is_default")]
    pub config: Option<Descriptor>,
    /// The layers, lowest first.
    #[serde(skip_serializing_if = "is_default")]
    pub layers: Vec<Descriptor>,
    /// The entries of an index.
    #[serde(skip_serializing_if = "is_default")]
    pub manifests: Vec<Descriptor>,
    /// Notes about it.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

impl Manifest {
    pub(crate) fn new(config: Descriptor, layers: Vec<Descriptor>) -> Self {
        Self {
            schema_version: 2,
            media_type: MANIFEST.into(),
            config: Some(config),
            layers,
            ..Self::default()
        }
    }

    /// Reads one, filling in the media type if it leaves that out. Other JSON is an error.
    pub fn parse(bytes: &[u8]) -> Result<Self, Message> {
        let mut manifest: Self = serde_json::from_slice(bytes).map_err(Message::quote)?;
        if manifest.schema_version != 2 {
            bail!("image-not-a-manifest");
        }
        if manifest.media_type.is_empty() {
            manifest.media_type = if manifest.config.is_some() {
                MANIFEST
            } else {
                INDEX
            }
            .into();
        }
        Ok(manifest)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        signing::go_json(self)
    }
}

/// An image whose every part is in the blob cache.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// The manifest or index that a reference to it pins.
    pub manifest: Descriptor,
    /// The manifests under an index, those that others point to first.
    pub children: Vec<Descriptor>,
    /// Configurations and layers.
    pub blobs: Vec<Descriptor>,
}

impl Image {
    /// All its parts, each after those that it points to.
    pub fn parts(&self) -> impl Iterator<Item = &Descriptor> {
        self.blobs
            .iter()
            .chain(&self.children)
            .chain([&self.manifest])
    }
}
