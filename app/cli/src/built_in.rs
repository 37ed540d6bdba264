//! The recipes and the distro that are inside the executable.

use std::io;

use include_dir::{Dir, include_dir};
use pricelist::fetch::Fetcher;
use pricelist::publish::{self, Destination, Published, Signer};
use tempfile::TempDir;

static PACKAGES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../packages");
static DISTRO: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../image/distros/assnetes");

fn unpack(files: &Dir) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("assnetes-").tempdir()?;
    files.extract(&folder)?;
    Ok(folder)
}

/// Publishes the price list under the user's own key, less the packages in `skip` and those whose
/// sources cannot be had. A package whose content has changed takes the next build number.
pub async fn publish(
    fetcher: &Fetcher,
    components: &components::Cache,
    to: &Destination,
    skip: &[String],
) -> anyhow::Result<Published> {
    let options = publish::Options {
        signer: Signer {
            keys: vec![publish::local_key()?.0],
            ..Signer::default()
        },
        own: Some(builder::OwnFiles::find()?.layer()),
        compiler: crate::publishing::compiler(),
        components: components.clone(),
        skip: skip.to_vec(),
        skip_unavailable: true,
        next_build: true,
        ..Default::default()
    };
    Ok(publish::publish(fetcher, unpack(&PACKAGES)?.path(), to, &options).await?)
}

/// The distro `assnetes`, in a folder that lasts as long as the value.
pub fn distro() -> io::Result<TempDir> {
    unpack(&DISTRO)
}
