//! The recipes and the distro that are inside the executable.

use std::io;

use include_dir::Dir;
use pricelist::fetch::Fetcher;
use pricelist::publish::{self, Destination, Published, Signer};
use tempfile::TempDir;
use wording::Message;

use crate::build_tools::{compiler, own_layer};

/// The folders `packages/` and `image/distros/assnetes/`, as a program embeds them.
#[derive(Clone, Copy)]
pub struct BuiltIn {
    pub packages: &'static Dir<'static>,
    pub distro: &'static Dir<'static>,
    /// The published image of this version's controller, in a release's build.
    pub controller_image: Option<&'static str>,
}

/// Where a bake publishes the built-in price list.
pub fn own_price_list() -> std::path::PathBuf {
    userfiles::folders::data().join("pricelist")
}

fn unpack(files: &Dir) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("assnetes-").tempdir()?;
    files.extract(&folder)?;
    Ok(folder)
}

impl BuiltIn {
    /// Publishes the price list under the user's own key, less the packages in `skip` and those
    /// whose sources cannot be had. A package whose content has changed takes the next build number.
    pub async fn publish(
        self,
        fetcher: &Fetcher,
        components: &components::Cache,
        to: &Destination,
        skip: &[String],
    ) -> Result<Published, Message> {
        // Others may follow a price list that lies anywhere else.
        let keeps_few =
            matches!(to, Destination::Directory { path, .. } if *path == own_price_list());
        let options = publish::Options {
            signer: Signer {
                keys: vec![publish::local_key()?.0],
                ..Signer::default()
            },
            own: Some(own_layer()?),
            compiler: compiler(),
            components: components.clone(),
            skip: skip.to_vec(),
            skip_unavailable: true,
            next_build: true,
            builds_with_images: keeps_few.then_some(3),
            ..Default::default()
        };
        Ok(publish::publish(fetcher, unpack(self.packages)?.path(), to, &options).await?)
    }

    /// The distro `assnetes`, in a folder that lasts as long as the value.
    pub fn distro(self) -> io::Result<TempDir> {
        unpack(self.distro)
    }
}
