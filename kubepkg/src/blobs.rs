//! Blobs of any size, compressed and kept in Secrets of the system namespace.
//!
//! A blob's address is `<sha256 of the compressed bytes>/<number of chunks>`. Its chunks are named
//! after that digest and never change, so a reader gets the whole blob or an error.

use std::collections::HashMap;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cluster::object::{resource_version, text};
use cluster::{ApiError, Cluster, Live, Resource, View};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::api::{SYSTEM_NAMESPACE, annotation, label};

const CHUNK_BYTES: usize = 900 << 10;
const SECRET_TYPE: &str = "kubepkg.dev/chunk.v1";
const BLOB_LABEL: &str = "kubepkg.dev/blob";
/// How much of the digest goes into names and labels.
const SHORT: usize = 16;

/// The blobs of one owner.
pub struct BlobStore<'a> {
    cluster: &'a Cluster,
    sort: &'static str,
    owner: &'a str,
}

impl<'a> BlobStore<'a> {
    /// The records of a package's revisions.
    pub fn records(cluster: &'a Cluster, owner: &'a str) -> Self {
        Self {
            cluster,
            sort: "record",
            owner,
        }
    }

    /// The copies of a repository's index.
    pub fn indexes(cluster: &'a Cluster, owner: &'a str) -> Self {
        Self {
            cluster,
            sort: "index",
            owner,
        }
    }

    /// The charts of a package that is installed from a chart or an unpublished recipe.
    pub fn charts(cluster: &'a Cluster, owner: &'a str) -> Self {
        Self {
            cluster,
            sort: "chart",
            owner,
        }
    }

    fn owner_label(&self) -> String {
        format!("kubepkg.dev/{}-of", self.sort)
    }

    fn name(&self, address: &str, chunk: usize) -> String {
        format!("{}.{}.{}.{chunk}", self.sort, self.owner, short(address))
    }

    fn paths(&self, address: &str) -> impl Iterator<Item = String> {
        let (_, count) = address.split_once('/').unwrap_or_default();
        (0..count.parse().unwrap_or(0))
            .map(|chunk| Resource::secrets().path(SYSTEM_NAMESPACE, &self.name(address, chunk)))
    }

    /// Stores a blob and gives its address. Storing it again changes nothing.
    pub async fn put(&self, content: Vec<u8>) -> Result<String, ApiError> {
        let packed = crate::compute(move || gzip(&content, flate2::Compression::new(2))).await;
        let count = packed.len().div_ceil(CHUNK_BYTES);
        let address = format!("{}/{count}", hex::encode(Sha256::digest(&packed)));
        let writes = Vec::from_iter(
            (packed.chunks(CHUNK_BYTES).enumerate())
                .map(|(index, chunk)| self.put_chunk(&address, index, chunk)),
        );
        stream::iter(writes)
            .buffer_unordered(4)
            .try_collect::<()>()
            .await?;
        Ok(address)
    }

    async fn put_chunk(&self, address: &str, index: usize, chunk: &[u8]) -> Result<(), ApiError> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": SECRET_TYPE,
            "immutable": true,
            "metadata": {
                "name": self.name(address, index),
                "labels": {self.owner_label(): self.owner, BLOB_LABEL: short(address)},
                "annotations": {BLOB_LABEL: address},
            },
            "data": {"chunk": BASE64_STANDARD.encode(chunk)},
        });
        let secrets = Resource::secrets().collection(SYSTEM_NAMESPACE);
        let mut outcome = self.cluster.create(&secrets, &secret, View::Metadata).await;
        if outcome.as_ref().is_err_and(|error| error.is(404)) {
            self.cluster.ensure_namespace(SYSTEM_NAMESPACE).await?;
            outcome = self.cluster.create(&secrets, &secret, View::Metadata).await;
        }
        match outcome {
            Err(error) if !error.is(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// `None` if a chunk is missing or changed.
    pub async fn get(&self, address: &str) -> Result<Option<Vec<u8>>, ApiError> {
        let (digest, _) = address.split_once('/').unwrap_or_default();
        let mut packed = Vec::new();
        for path in self.paths(address) {
            let secret = self.cluster.get(&path, View::Whole).await?;
            let decoded = secret.map(|secret| {
                BASE64_STANDARD.decode_vec(text(&secret.data["data"]["chunk"]), &mut packed)
            });
            if !matches!(decoded, Some(Ok(()))) {
                return Ok(None);
            }
        }
        if hex::encode(Sha256::digest(&packed)) != digest {
            return Ok(None);
        }
        let mut content = Vec::new();
        let unpacked = flate2::read::GzDecoder::new(&*packed).read_to_end(&mut content);
        Ok(unpacked.ok().map(|_| content))
    }

    /// The addresses of all blobs, whole or not, in the order in which they were begun.
    pub async fn addresses(&self) -> Result<Vec<String>, ApiError> {
        let own = self.addresses_by_owner().await?.remove(self.owner);
        Ok(own.unwrap_or_default())
    }

    /// The same by owner; with an empty one, those of every owner. It reads all Secrets of the
    /// namespace either way.
    pub async fn addresses_by_owner(&self) -> Result<HashMap<String, Vec<String>>, ApiError> {
        let (cluster, owner_label) = (self.cluster, self.owner_label());
        let labels = match self.owner {
            "" => owner_label.clone(),
            owner => format!("{owner_label}={owner}"),
        };
        let secrets = Resource::secrets().collection(SYSTEM_NAMESPACE);
        let mut chunks = cluster
            .list(&secrets, &[("labelSelector", &labels)], View::Metadata)
            .await?;
        chunks.sort_by_key(|chunk| resource_version(&chunk.metadata));
        let mut all = HashMap::<String, Vec<String>>::new();
        for Live { metadata, .. } in &chunks {
            if let Some((owner, address)) =
                label(metadata, &owner_label).zip(annotation(metadata, BLOB_LABEL))
            {
                let own = all.entry(owner.to_owned()).or_default();
                own.extend((!own.iter().any(|old| old == address)).then(|| address.to_owned()));
            }
        }
        Ok(all)
    }

    pub async fn delete(&self, address: &str) -> Result<(), ApiError> {
        for path in self.paths(address) {
            self.cluster.delete(&path, None).await?;
        }
        Ok(())
    }

    /// Deletes every blob but these, half-written ones included.
    pub async fn keep_only(&self, addresses: &[&str]) -> Result<(), ApiError> {
        let mut labels = format!("{}={}", self.owner_label(), self.owner);
        if !addresses.is_empty() {
            let kept = Vec::from_iter(addresses.iter().map(|address| short(address)));
            labels += &format!(",{BLOB_LABEL} notin ({})", kept.join(","));
        }
        let secrets = Resource::secrets().collection(SYSTEM_NAMESPACE);
        self.cluster.delete_labelled(&secrets, &labels).await
    }
}

fn short(address: &str) -> &str {
    address.get(..SHORT).unwrap_or(address)
}

pub fn gzip(content: &[u8], level: flate2::Compression) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    let packed = encoder.write_all(content).and_then(|()| encoder.finish());
    packed.expect("writing to memory does not fail")
}
