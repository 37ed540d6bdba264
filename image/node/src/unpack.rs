//! Getting container images ready before their pods ask, and with as little work as can be. On a
//! slow machine unpacking is most of a pod's start.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use pricelist::Digest;
use wording::{Message, message};

use crate::baked::{Baked, SharedLayers};
use crate::console::Console;
use crate::containerd;
use crate::layout::OWN_LAYER;
use crate::state::LastBoot;

const STORE: &str = "/var/lib/containerd";
/// Names the layer that the store has borrowed from the root.
const BORROWED: &str = "/var/lib/containerd/borrowed-layer";

/// Drops containerd's store if it cannot be trusted: containerd does not flush what it unpacks,
/// and a borrowed layer is gone with the root that lent it. The images that the node has bought
/// come back from its own registry.
pub fn check_store(last_boot: LastBoot, baked: &Baked, console: &Console) -> io::Result<()> {
    if last_boot == LastBoot::Cut {
        console.warn(message!("boot-after-cut"));
    } else if std::fs::read_to_string(BORROWED).ok() == Some(baked.shared_layers.own.to_string()) {
        return Ok(());
    }
    match fs_err::remove_dir_all(STORE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Lends containerd our executable's layer, then has it pull the images of the first pods for as
/// long as that `is_wanted`. A failed pull is not reported: the kubelet meets it again, and names
/// it on the pod that it concerns.
pub async fn ahead(baked: &Baked, console: &Console, is_wanted: impl Fn() -> bool) {
    if !Path::new(BORROWED).exists()
        && let Err(error) = lend(&baked.shared_layers).await
    {
        console.warn(message!("boot-slow-pods", cause = error));
    }
    let bought = baked.purchase.iter().flat_map(|purchase| &purchase.images);
    for image in [&baked.pause_image].into_iter().chain(bought) {
        if is_wanted() {
            _ = once_started(|| containerd::pull(image)).await;
        }
    }
}

/// containerd skips a layer of which it has a snapshot. This one's files are the root's, so they
/// are never unpacked, and every process of ours shares the same pages.
async fn lend(layers: &SharedLayers) -> Result<(), Message> {
    const KEY: &str = "lending";
    let first = layers.tmp.to_string();
    let folder = once_started(|| containerd::prepare_snapshot(KEY, "")).await?;
    fs_err::create_dir(folder.join("tmp"))?;
    fs_err::set_permissions(folder.join("tmp"), PermissionsExt::from_mode(0o1777))?;
    containerd::commit_snapshot(&first, KEY).await?;

    let folder = containerd::prepare_snapshot(KEY, &first).await?;
    fs_err::remove_dir(&folder)?;
    fs_err::os::unix::fs::symlink(OWN_LAYER, folder)?;
    let chain = Digest::of(format!("{first} {}", layers.own));
    containerd::commit_snapshot(&chain.to_string(), KEY).await?;
    Ok(userfiles::write_atomic(BORROWED, layers.own.to_string())?)
}

async fn once_started<T, F: Future<Output = Result<T, containerd::Error>>>(
    call: impl Fn() -> F,
) -> Result<T, containerd::Error> {
    loop {
        match call().await {
            Err(containerd::Error::Starting) => {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
            outcome => return outcome,
        }
    }
}
