//! The OCI distribution protocol, over the bounded transport of `http`.

use std::collections::{HashMap, HashSet};

use reqwest::{Method, StatusCode, header};
use url::Url;
use wording::{Message, message};

use super::auth::Grant;
use super::error::{expect_digest, optional};
use super::http::{Body, Request, header_text, shown};
use super::retry::retried;
use super::{FetchError, Fetcher, MAX_MANIFEST};
use crate::Digest;
use crate::image::{Descriptor, INDEX, Image, ImageRef, MANIFEST, Manifest};

const DOCKER_TYPES: &str = "application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_TAG_PAGES: usize = 1000;
const MAX_TAGS: usize = 200_000;

/// What was learnt from registries so far.
#[derive(Default)]
pub struct Sessions {
    /// By repository.
    pub(super) grants: HashMap<String, Grant>,
    /// The repositories that a manifest was written to.
    written: HashSet<String>,
    /// A repository known to hold a blob, from which others on its registry can mount it.
    holders: HashMap<(String, Digest), String>,
}

impl Fetcher {
    pub(super) fn endpoint(&self, place: &ImageRef, path: &str) -> Result<Url, FetchError> {
        let scheme = self.options().scheme_for(&place.registry);
        let host = if place.registry == "docker.io" {
            "registry-1.docker.io"
        } else {
            &place.registry
        };
        Url::parse(&format!("{scheme}://{host}/v2/{}/{path}", place.repository))
            .map_err(|error| FetchError::invalid(place, Message::quote(error)))
    }

    /// What `read` finds in a repository that is about to be written to, if anything. Some registries
    /// deny a repository that does not exist yet, so a denial means nothing to one who may upload.
    pub(crate) async fn existing<T, F: Future<Output = Result<T, FetchError>>>(
        &self,
        place: &ImageRef,
        read: impl Fn() -> F,
    ) -> Result<Option<T>, FetchError> {
        let is_written = self.sessions(|all| all.written.contains(&place.name()));
        match read().await {
            Err(FetchError::Denied { .. }) if !is_written => {}
            outcome => return optional(outcome),
        }
        let start = Request::new(Method::POST, self.endpoint(place, "blobs/uploads/")?);
        let upload = retried(|| self.call(place, start.clone())).await?;
        let location = header_text(&upload, header::LOCATION).map(|path| start.url.join(path));
        if let Some(Ok(upload)) = location {
            // The registry ends an upload by itself if it will not cancel it.
            _ = self.call(place, Request::new(Method::DELETE, upload)).await;
        }
        match read().await {
            Err(FetchError::Denied { .. }) => Ok(None),
            outcome => optional(outcome),
        }
    }

    /// A manifest from its registry, checked against the reference's digest if that has one.
    pub(crate) async fn pull_manifest(
        &self,
        place: &ImageRef,
    ) -> Result<(Vec<u8>, Manifest), FetchError> {
        let url = &self.endpoint(place, &format!("manifests/{}", place.selector()))?;
        let request = &Request::new(Method::GET, url.clone()).header(
            header::ACCEPT,
            &format!("{MANIFEST}, {INDEX}, {DOCKER_TYPES}"),
        );
        let bytes = retried(|| async move {
            self.body(url, self.call(place, request.clone()).await?, MAX_MANIFEST)
                .await
        })
        .await?;
        place.digest.map_or(Ok(()), |expected| {
            expect_digest(Message::verbatim(place), expected, Digest::of(&bytes))
        })?;
        let manifest =
            Manifest::parse(&bytes).map_err(|error| FetchError::invalid(place, error))?;
        Ok((bytes, manifest))
    }

    /// A blob from a registry, past the cache.
    pub(crate) async fn pull_blob(
        &self,
        place: &ImageRef,
        digest: Digest,
        limit: u64,
    ) -> Result<Vec<u8>, FetchError> {
        let url = &self.endpoint(place, &format!("blobs/{digest}"))?;
        let bytes = retried(|| async move {
            self.body(
                url,
                self.call(place, Request::new(Method::GET, url.clone()))
                    .await?,
                limit,
            )
            .await
        })
        .await?;
        expect_digest(Message::verbatim(shown(url)), digest, Digest::of(&bytes))?;
        Ok(bytes)
    }

    /// Every tag of a repository; none if it does not exist.
    pub(crate) async fn tags(&self, place: &ImageRef) -> Result<Vec<String>, FetchError> {
        #[derive(serde::Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut url) = (Vec::new(), self.endpoint(place, "tags/list")?);
        for _ in 0..MAX_TAG_PAGES {
            let page = || retried(|| self.call(place, Request::new(Method::GET, url.clone())));
            let Some(response) = self.existing(place, page).await? else {
                return Ok(tags);
            };
            let next = header_text(&response, header::LINK)
                .and_then(|link| url.join(link.split(['<', '>']).nth(1)?).ok());
            let page =
                serde_json::from_slice::<Page>(&self.body(&url, response, MAX_MANIFEST).await?);
            tags.extend(
                page.map_err(|error| FetchError::invalid(shown(&url), Message::quote(error)))?
                    .tags
                    .unwrap_or_default(),
            );
            let Some(next) = next else { return Ok(tags) };
            if tags.len() > MAX_TAGS {
                break;
            }
            url = next;
        }
        Err(FetchError::invalid(place, message!("fetch-endless-tags")))
    }

    /// Uploads a blob, unless the repository has it.
    pub(crate) async fn push_blob(
        &self,
        place: &ImageRef,
        digest: Digest,
        body: Body,
    ) -> Result<(), FetchError> {
        let (key, body) = (&(place.registry.clone(), digest), &body);
        retried(|| async move {
            let probe = Request::new(
                Method::HEAD,
                self.endpoint(place, &format!("blobs/{digest}"))?,
            );
            match self.call(place, probe).await {
                Ok(_) => return Ok(()),
                Err(FetchError::NotFound(_) | FetchError::Denied { .. }) => {}
                Err(error) => return Err(error),
            }
            let plain = self.endpoint(place, "blobs/uploads/")?;
            let mut start = plain.clone();
            if let Some(holder) = self.sessions(|all| all.holders.get(key).cloned()) {
                start
                    .query_pairs_mut()
                    .append_pair("mount", &digest.to_string())
                    .append_pair("from", &holder);
            }
            let response = match self
                .call(place, Request::new(Method::POST, start.clone()))
                .await
            {
                Err(FetchError::Denied { .. }) if start != plain => {
                    self.call(place, Request::new(Method::POST, plain)).await?
                }
                outcome => outcome?,
            };
            if response.status() == StatusCode::CREATED {
                return Ok(());
            }
            let target = header_text(&response, header::LOCATION)
                .and_then(|location| start.join(location).ok());
            let mut target = target
                .ok_or_else(|| FetchError::invalid(place, message!("fetch-no-upload-address")))?;
            target
                .query_pairs_mut()
                .append_pair("digest", &digest.to_string());
            let upload = Request {
                body: body.clone(),
                ..Request::new(Method::PUT, target)
            };
            self.call(
                place,
                upload.header(header::CONTENT_TYPE, "application/octet-stream"),
            )
            .await
            .map(drop)
        })
        .await?;
        self.sessions(|all| all.holders.insert(key.clone(), place.repository.clone()));
        Ok(())
    }

    /// Writes a manifest under the reference's digest, else its tag.
    pub(crate) async fn push_manifest(
        &self,
        place: &ImageRef,
        media_type: &str,
        body: Body,
    ) -> Result<(), FetchError> {
        let url = self.endpoint(place, &format!("manifests/{}", place.selector()))?;
        let request = Request {
            body,
            ..Request::new(Method::PUT, url)
        }
        .header(header::CONTENT_TYPE, media_type);
        retried(|| self.call(place, request.clone())).await?;
        self.sessions(|all| all.written.insert(place.name()));
        Ok(())
    }

    /// Pushes an image from the cache under the reference's tag, or by digest if it has none, and
    /// returns the pinned reference. What the registry already has is not uploaded.
    pub async fn push_image(&self, image: &Image, to: &ImageRef) -> Result<ImageRef, FetchError> {
        let pinned = to.pinned(image.manifest.digest);
        let top = if to.tag.is_some() {
            ImageRef {
                digest: None,
                ..to.clone()
            }
        } else {
            pinned.clone()
        };
        if self
            .existing(&top, || self.pull_manifest(&top))
            .await?
            .is_some_and(|(bytes, _)| Digest::of(bytes) == image.manifest.digest)
        {
            return Ok(pinned);
        }
        for Descriptor { digest, .. } in &image.blobs {
            self.push_blob(to, *digest, Body::Cached(*digest)).await?;
        }
        for child in &image.children {
            self.push_manifest(
                &to.pinned(child.digest),
                &child.media_type,
                Body::Cached(child.digest),
            )
            .await?;
        }
        self.push_manifest(
            &top,
            &image.manifest.media_type,
            Body::Cached(image.manifest.digest),
        )
        .await?;
        Ok(pinned)
    }
}
