//! Where the images of bought packages are kept, so that the node's registry finds them.

use std::io;
use std::path::Path;

use kubepkg::controller::Delivery;
use pricelist::BlobCache;
use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use wording::{Message, message};

use crate::layout::{CACHE, PRICE_LIST};
use crate::{prune, registry};

/// Fetches a package's images, verifying every layer. An image that lives in a real registry and
/// cannot be had now is left for containerd to pull.
pub async fn take_in(delivery: Delivery) -> Result<(), Message> {
    let hold = tokio::task::spawn_blocking(prune::hold_off).await;
    let (_hold, mut taken) = (hold.map_err(Message::quote)??, Vec::new());
    let fetcher = Fetcher::new(
        BlobCache::new(CACHE).with_seeds([PRICE_LIST]),
        Default::default(),
    )?;
    let fetcher = fetcher.beside(delivery.repository_url.as_deref().unwrap_or_default());
    let mut remember = |image: &ImageRef, digest| {
        taken.push(digest);
        registry::remember_tag(image, digest)
    };
    for name in &delivery.images {
        let image = name.parse::<ImageRef>()?;
        let blobs = Path::new(PRICE_LIST).join(BlobCache::FOLDER);
        let in_root = image.digest.filter(|it| blobs.join(it.hex()).exists());
        if let Some(digest) = in_root.filter(|_| kernel_verifies_the_root()) {
            remember(&image, digest)?;
            continue;
        }
        match fetcher.image(&image).await {
            Ok(fetched) => {
                let (cache, parts) = (fetcher.cache().clone(), fetched.clone());
                let keep = move || {
                    cache.copy_into(Path::new(CACHE), parts.parts().map(|part| part.digest))
                };
                tokio::task::spawn_blocking(keep)
                    .await
                    .map_err(Message::quote)??;
                remember(&image, fetched.manifest.digest)?;
            }
            Err(error) if error.is_unavailable() && !image.registry.ends_with(".invalid") => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(prune::note_delivery(&delivery, &taken)?)
}

/// A VM reads its root through dm-verity, so hashing all its layers at each boot would add only
/// time. A sandbox has an unpacked copy.
fn kernel_verifies_the_root() -> bool {
    const SQUASHFS: rustix::fs::FsWord = 0x7371_7368;
    rustix::fs::statfs(PRICE_LIST).is_ok_and(|root| root.f_type == SQUASHFS)
}

/// Copies the root's charts and images to the state partition, since the next root may not have
/// the versions that the node stays on. It blocks, so it is left until a boot's work is done, and
/// a shutdown finishes it. A worker gets them from its control plane.
pub fn keep_those_of_the_root() -> Result<(), Message> {
    if crate::worker::current().is_some() {
        return Ok(());
    }
    copy_blobs_of_the_root().map_err(|cause| message!("purchase-images-not-kept", cause))
}

fn copy_blobs_of_the_root() -> io::Result<()> {
    for blob in fs_err::read_dir(Path::new(PRICE_LIST).join(BlobCache::FOLDER))? {
        let blob = blob?;
        let kept = Path::new(CACHE)
            .join(BlobCache::FOLDER)
            .join(blob.file_name());
        if !kept.exists() {
            let mut copy = userfiles::AtomicFile::create(kept)?;
            io::copy(&mut std::fs::File::open(blob.path())?, &mut copy.file())?;
            copy.commit()?;
        }
    }
    Ok(())
}

/// Frees the space of the downloads and copies that the last boot left half done.
pub fn drop_unfinished() -> io::Result<()> {
    userfiles::remove_unfinished(CACHE)?;
    userfiles::remove_unfinished(Path::new(CACHE).join(BlobCache::FOLDER))
}
