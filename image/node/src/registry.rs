//! A read-only registry on loopback, which containerd asks before any other. It serves the
//! images that came with the root or from a price list, so one that the kubelet has evicted
//! comes back without a network. A control plane also serves it to its workers.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;

use axum::response::Response;
use axum::routing::get;
use http::StatusCode;
use pricelist::Digest;
use pricelist::image::{ImageRef, Manifest};

use crate::baked::Baked;
use crate::layout::{CACHE, PRICE_LIST, REGISTRY_PORT};

/// What a request asks for.
#[derive(Debug, PartialEq, Eq)]
enum Wanted {
    Blob(Digest),
    Manifest(Digest),
    /// `registry/repository:tag`.
    Tag(String),
}

impl Wanted {
    fn parse(uri: &http::Uri) -> Option<Self> {
        let (rest, selector) = uri.path().strip_prefix("/v2/")?.rsplit_once('/')?;
        let (repository, kind) = rest.rsplit_once('/')?;
        match (kind, selector.parse()) {
            ("blobs", Ok(digest)) => Some(Self::Blob(digest)),
            ("manifests", Ok(digest)) => Some(Self::Manifest(digest)),
            ("manifests", Err(_)) => {
                // containerd names the registry that it would otherwise have asked.
                let mut query = url::form_urlencoded::parse(uri.query()?.as_bytes());
                let (_, registry) = query.find(|(name, _)| name == "ns")?;
                Some(Self::Tag(format!("{registry}/{repository}:{selector}")))
            }
            _ => None,
        }
    }
}

fn tagged_name(image: &ImageRef) -> Option<String> {
    Some(format!("{}:{}", image.name(), image.tag.as_ref()?))
}

fn tag_file(name: &str) -> PathBuf {
    Path::new(CACHE)
        .join("tags")
        .join(Digest::of(name.as_bytes()).hex())
}

/// Makes an image that is in the cache known by its tag too.
pub fn remember_tag(image: &ImageRef, digest: Digest) -> io::Result<()> {
    let write = |name: String| userfiles::write_atomic(tag_file(&name), digest.to_string());
    tagged_name(image).map_or(Ok(()), write)
}

/// The image that a pod would get from here by this tag.
pub fn tagged(image: &ImageRef) -> Option<Digest> {
    read_tag(&tag_file(&tagged_name(image)?))
}

fn read_tag(file: &Path) -> Option<Digest> {
    std::fs::read_to_string(file).ok()?.parse().ok()
}

pub fn forget_tags_of(images: &[Digest]) -> io::Result<()> {
    let files = std::fs::read_dir(Path::new(CACHE).join("tags")).into_iter();
    let mut files = Vec::from_iter(files.flatten().flatten().map(|file| file.path()));
    files.retain(|file| read_tag(file).is_some_and(|digest| images.contains(&digest)));
    files.iter().try_for_each(fs_err::remove_file)
}

pub async fn start(baked: &Baked, address: Ipv4Addr) -> io::Result<()> {
    let listener = tokio::net::TcpListener::bind((address, REGISTRY_PORT)).await?;
    let own_images: Arc<[ImageRef]> = baked.images.clone().into();
    let serve = move |uri: http::Uri| {
        let own_images = own_images.clone();
        async move { answer(&own_images, uri).await.ok_or(StatusCode::NOT_FOUND) }
    };
    // A repository's name has any number of slashes, so no route can take the path apart.
    let registry = Router::new().route("/v2/{*path}", get(serve));
    tokio::spawn(axum::serve(listener, registry).into_future());
    Ok(())
}

/// Nothing is hashed here, because containerd checks all that it pulls against its digest.
async fn answer(own_images: &[ImageRef], uri: http::Uri) -> Option<Response> {
    let wanted = Wanted::parse(&uri)?;
    let digest = match &wanted {
        Wanted::Blob(digest) | Wanted::Manifest(digest) => *digest,
        Wanted::Tag(name) => {
            let own = own_images
                .iter()
                .find(|image| tagged_name(image).as_ref() == Some(name));
            let bought = || read_tag(&tag_file(name));
            own.map_or_else(bought, |image| image.digest)?
        }
    };
    // What is in the cache was verified on its way in, so it comes first.
    let places = [CACHE, PRICE_LIST]
        .map(|root| format!("{root}/{}/{}", pricelist::BlobCache::FOLDER, digest.hex()));
    let path = places.into_iter().find(|path| Path::new(path).exists())?;
    let file = tokio::fs::File::open(&path).await.ok()?;
    let size = file.metadata().await.ok()?.len();
    let media_type = match wanted {
        Wanted::Blob(_) => "application/octet-stream".to_owned(),
        _ if size > pricelist::fetch::MAX_MANIFEST => return None,
        _ => {
            Manifest::parse(&tokio::fs::read(&path).await.ok()?)
                .ok()?
                .media_type
        }
    };
    let content = tokio_util::io::ReaderStream::with_capacity(file, 1 << 18);
    let reply = Response::builder()
        .header("content-type", media_type)
        .header("content-length", size)
        .header("docker-content-digest", digest.to_string());
    reply.body(Body::from_stream(content)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_names_a_digest_or_a_tag_and_never_a_path() {
        let digest = Digest::of(b"");
        let tag = Wanted::Tag("r.example:5000/a/blobs:1.0".to_owned());
        for (uri, wanted) in [
            (
                format!("/v2/a/b/blobs/{digest}?ns=x"),
                Some(Wanted::Blob(digest)),
            ),
            (
                format!("/v2/a/manifests/{digest}"),
                Some(Wanted::Manifest(digest)),
            ),
            (
                "/v2/a/blobs/manifests/1.0?ns=r.example%3A5000".to_owned(),
                Some(tag),
            ),
            (
                "/v2/a/blobs/sha256:../../../lib/node/state.json".to_owned(),
                None,
            ),
            ("/v2/".to_owned(), None),
        ] {
            assert_eq!(Wanted::parse(&uri.parse().unwrap()), wanted, "{uri}");
        }
    }
}
