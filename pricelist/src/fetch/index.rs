//! Fetching an index with its signature and roots.

use jiff::Timestamp;
use reqwest::{Method, StatusCode, header};
use signing::{Refusal, SignedRoot, Trust};
use url::Url;
use wording::message;

use super::error::optional;
use super::http::{Request, header_text};
use super::location::sibling;
use super::retry::retried;
use super::verify::{INDEX_FILE, root_file};
use super::{
    FetchError, Fetcher, IndexFiles, Location, MAX_INDEX, MAX_SIGNATURE, Seen, VerifiedIndex,
    blocking,
};
use crate::Digest;
use crate::archive::Files;
use crate::image::ImageRef;

/// The annotation under which a layer of the index's artifact has its file name.
pub const TITLE: &str = "org.opencontainers.image.title";

impl Fetcher {
    /// Fetches the index at `url` (see [`Location`]) and verifies it as of `now`. With the files of
    /// the `previous` fetch from this address, an unchanged index is not downloaded again.
    pub async fn index(
        &self,
        url: &str,
        trust: &Trust,
        seen: &Seen,
        now: Timestamp,
        previous: Option<&IndexFiles>,
    ) -> Result<VerifiedIndex, FetchError> {
        let location = &url.parse()?;
        let attempt = |previous| async move {
            let files = self
                .index_files(location, matches!(trust, Trust::Root { .. }), previous)
                .await?;
            let (trust, seen) = (trust.clone(), seen.clone());
            blocking(move || files.into_verified(&trust, &seen, Some(now))).await
        };
        match attempt(previous).await {
            // A publish may have come between the index and its signature.
            Err(FetchError::Refused(Refusal::BadSignature | Refusal::Threshold { .. })) => {
                attempt(None).await
            }
            outcome => outcome,
        }
    }

    /// Fetches the files and believes nothing.
    pub async fn index_files(
        &self,
        location: &Location,
        with_roots: bool,
        previous: Option<&IndexFiles>,
    ) -> Result<IndexFiles, FetchError> {
        let url = match location {
            Location::Url(url) => url,
            Location::Registry(place) => {
                return self.index_artifact(&place.join("index")?, previous).await;
            }
        };
        let mut files = retried(|| self.index_alone(url, previous)).await?;
        // A large index is not held twice while it is parsed.
        if let Some(previous) = previous.filter(|previous| previous.index == files.index) {
            files.index = previous.index.clone();
        }
        let mut signature = url.clone();
        signature.set_path(&format!("{}.sig", url.path()));
        files.signature = self.if_there(&signature).await?;
        if with_roots {
            files.roots = self.roots(url).await?;
        }
        Ok(files)
    }

    async fn if_there(&self, url: &Url) -> Result<Option<Vec<u8>>, FetchError> {
        match self.read(url, MAX_SIGNATURE).await {
            // Object stores deny what they do not have.
            Err(FetchError::Denied { .. }) => Ok(None),
            outcome => optional(outcome),
        }
    }

    /// Every root beside the index at `url`, unverified.
    pub(crate) async fn roots(&self, url: &Url) -> Result<Vec<Vec<u8>>, FetchError> {
        let (mut roots, mut left) = (Vec::new(), MAX_INDEX);
        let Some(newest) = self.if_there(&sibling(url, "root.yaml")).await? else {
            return Ok(roots);
        };
        for version in 1..=SignedRoot::parse(&newest)?.signed.version as usize {
            let root = self
                .read(&sibling(url, &root_file(version)), MAX_SIGNATURE.min(left))
                .await?;
            left -= root.len() as u64;
            roots.push(root);
        }
        Ok(roots)
    }

    async fn index_alone(
        &self,
        url: &Url,
        previous: Option<&IndexFiles>,
    ) -> Result<IndexFiles, FetchError> {
        if url.scheme() == "file" {
            return Ok(IndexFiles {
                index: self.read(url, MAX_INDEX).await?.into(),
                ..IndexFiles::default()
            });
        }
        let mut request = Request::new(Method::GET, url.clone());
        match previous {
            Some(IndexFiles {
                etag: Some(etag), ..
            }) => request = request.header(header::IF_NONE_MATCH, etag),
            Some(IndexFiles {
                last_modified: Some(time),
                ..
            }) => request = request.header(header::IF_MODIFIED_SINCE, time),
            _ => {}
        }
        let response = self.get(request).await?;
        if let Some(previous) = previous.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(IndexFiles {
                roots: Vec::new(),
                ..previous.clone()
            });
        }
        let [etag, last_modified] = [header::ETAG, header::LAST_MODIFIED]
            .map(|name| header_text(&response, name).map(str::to_owned));
        Ok(IndexFiles {
            index: self.body(url, response, MAX_INDEX).await?.into(),
            etag,
            last_modified,
            ..IndexFiles::default()
        })
    }

    /// The files in a registry, where one manifest names them all; its digest is their `etag`.
    pub(crate) async fn index_artifact(
        &self,
        place: &ImageRef,
        previous: Option<&IndexFiles>,
    ) -> Result<IndexFiles, FetchError> {
        let (bytes, manifest) = self.pull_manifest(place).await?;
        let etag = Some(Digest::of(bytes).to_string());
        if let Some(previous) = previous.filter(|previous| previous.etag == etag) {
            return Ok(previous.clone());
        }
        let (mut files, mut left) = (Files::new(), 2 * MAX_INDEX);
        for layer in manifest
            .layers
            .iter()
            .take(signing::MAX_ROOT_VERSION as usize + 3)
        {
            let Some(name) = layer.annotations.get(TITLE) else {
                continue;
            };
            let content = self
                .pull_blob(
                    place,
                    layer.digest,
                    left.min(if name == INDEX_FILE {
                        MAX_INDEX
                    } else {
                        MAX_SIGNATURE
                    }),
                )
                .await?;
            left -= content.len() as u64;
            files.insert(name.clone(), content);
        }
        let files = IndexFiles::from_named(|name| files.remove(name))
            .ok_or_else(|| FetchError::invalid(place, message!("fetch-no-index")))?;
        Ok(IndexFiles { etag, ..files })
    }
}
