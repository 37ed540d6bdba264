//! Fetching container images into the cache.

use reqwest::Method;
use wording::message;

use super::error::{expect_digest, optional};
use super::http::{Request, shown};
use super::location::sibling;
use super::retry::retried;
use super::{FetchError, Fetcher, MAX_MANIFEST, blocking};
use crate::Digest;
use crate::blobs::relative_path;
use crate::image::{Descriptor, Image, ImageRef, Manifest};

/// How many manifests one image may be made of.
pub const MAX_MANIFESTS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Platforms {
    Ours,
    All,
}

impl Platforms {
    fn include(self, child: &Descriptor) -> bool {
        let platform = child.platform.as_ref();
        self == Self::All
            || platform.is_none_or(|on| on.os == "linux" && on.architecture == "amd64")
    }
}

impl Fetcher {
    /// Brings an image into the cache, verifying each part; of an image for several platforms,
    /// only `linux/amd64`. Layers are streamed, never held in memory.
    pub async fn image(&self, image: &ImageRef) -> Result<Image, FetchError> {
        self.walk(image, Platforms::Ours).await
    }

    /// Like [`image`](Self::image), with every platform, as a registry needs it. A foreign layer,
    /// which names its own address as Windows' base layers do, is left out unless the registry has it.
    pub async fn whole_image(&self, image: &ImageRef) -> Result<Image, FetchError> {
        self.walk(image, Platforms::All).await
    }

    /// The reference with the digest that its tag has now.
    pub async fn pin(&self, image: &ImageRef) -> Result<ImageRef, FetchError> {
        Ok(image.pinned(self.manifest(image).await?.0.digest))
    }

    async fn walk(&self, image: &ImageRef, platforms: Platforms) -> Result<Image, FetchError> {
        let (top, manifest) = self.manifest(image).await?;
        let mut found = Image {
            manifest: top,
            children: Vec::new(),
            blobs: Vec::new(),
        };
        let mut open = vec![manifest];
        while let Some(manifest) = open.pop() {
            for child in manifest
                .manifests
                .iter()
                .filter(|child| platforms.include(child))
            {
                if found.children.len() == MAX_MANIFESTS {
                    return Err(FetchError::invalid(
                        image,
                        message!("fetch-many-manifests", max_manifests = MAX_MANIFESTS),
                    ));
                }
                let (descriptor, manifest) = self.manifest(&image.pinned(child.digest)).await?;
                found.children.insert(0, descriptor);
                open.push(manifest);
            }
            for blob in manifest.config.into_iter().chain(manifest.layers) {
                if found.blobs.contains(&blob) {
                    continue;
                }
                let may_lack = platforms == Platforms::All && !blob.urls.is_empty();
                match self.blob(image, &blob).await {
                    Ok(()) => found.blobs.push(blob),
                    Err(
                        FetchError::NotFound(_)
                        | FetchError::Denied { .. }
                        | FetchError::Offline(_)
                        | FetchError::NoAddress(_),
                    ) if may_lack => {}
                    Err(error) => return Err(error),
                }
            }
        }
        if found.blobs.is_empty() {
            return Err(FetchError::invalid(image, message!("fetch-no-platform")));
        }
        Ok(found)
    }

    /// The reference itself, or its copy if there is a mirror.
    pub(super) fn mirrored(&self, image: &ImageRef) -> Result<ImageRef, FetchError> {
        let Some(mirror) = &self.shared.mirror else {
            return Ok(image.clone());
        };
        Ok(ImageRef {
            tag: image.tag.clone(),
            digest: image.digest,
            ..mirror.mirror_of(&image.name())?
        })
    }

    fn blob_at_home(&self, digest: Option<Digest>) -> Option<url::Url> {
        let home = self
            .home
            .as_ref()
            .filter(|_| self.shared.mirror.is_none())?;
        Some(sibling(home, &relative_path(&digest?)))
    }

    pub(super) async fn manifest(
        &self,
        image: &ImageRef,
    ) -> Result<(Descriptor, Manifest), FetchError> {
        let download = async {
            if let Some(url) = self.blob_at_home(image.digest) {
                match self.read(&url, MAX_MANIFEST).await {
                    Err(FetchError::NotFound(_) | FetchError::Denied { .. })
                        if !image.registry.ends_with(".invalid") => {}
                    outcome => return outcome,
                }
            }
            Ok(self.pull_manifest(&self.mirrored(image)?).await?.0)
        };
        let bytes = self
            .through_cache(message!("the-image", name = image), image.digest, download)
            .await?;
        let manifest =
            Manifest::parse(&bytes).map_err(|error| FetchError::invalid(image, error))?;
        Ok((Descriptor::of(&manifest.media_type, &bytes), manifest))
    }

    async fn blob(&self, image: &ImageRef, blob: &Descriptor) -> Result<(), FetchError> {
        let digest = blob.digest;
        let cached = self.with_cache(move |cache| cache.open(&digest)).await;
        if let Ok(Some(_)) = cached {
            return Ok(());
        }
        let downloaded = retried(|| async move {
            let mut writer = self.cache().writer()?;
            let home = match self.blob_at_home(Some(digest)) {
                Some(url) => match self.copy(&url, blob.size, &mut writer).await {
                    Err(FetchError::Denied { .. }) => None,
                    outcome if image.registry.ends_with(".invalid") => Some(outcome.map(|()| url)?),
                    outcome => optional(outcome)?.map(|()| url),
                },
                None => None,
            };
            let url = match home {
                Some(url) => url,
                None => {
                    let place = self.mirrored(image)?;
                    let url = self.endpoint(&place, &format!("blobs/{digest}"))?;
                    let response = self
                        .call(&place, Request::new(Method::GET, url.clone()))
                        .await?;
                    self.drain(&url, response, blob.size, &mut writer).await?;
                    url
                }
            };
            let written = writer.finish();
            expect_digest(
                message!("fetch-layer-at", image = image.name(), url = shown(&url)),
                digest,
                written.digest,
            )?;
            Ok(blocking(move || written.keep()).await.map(drop)?)
        });
        downloaded.await.map_err(|error| {
            super::name_the_artifact(
                &message!("fetch-layer", image = image.name()),
                cached.err(),
                error,
            )
        })
    }
}
