//! Publishing a price list. Withdrawing a version and indexing a folder are in
//! [`pricelist::publish`].

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pricelist::fetch::Fetcher;
use pricelist::publish::{self, Destination, PublishError, Published, Signer};
use pricelist::recipe::NO_ADDRESS;
use wording::{Message, bail, message};

use crate::Reporter;
use crate::build_tools::{compiler, components, own_layer};
use crate::reporter::warn_of;

/// What is to be published.
pub struct Publish {
    /// With none, the index is only signed again.
    pub recipes: Option<PathBuf>,
    pub renew: bool,
    pub skip: Vec<String>,
    pub next_build: bool,
    pub leave_images: bool,
    pub dry_run: bool,
}

impl Publish {
    pub async fn run(
        self,
        fetcher: &Fetcher,
        to: &Destination,
        signer: Signer,
        reporter: &Arc<dyn Reporter>,
    ) -> Result<Published, Message> {
        let listener = reporter.clone();
        let options = publish::Options {
            signer: Signer {
                renew: self.renew,
                ..signer
            },
            own: own_layer().ok(),
            compiler: compiler(),
            components: components(reporter),
            skip: self.skip,
            next_build: self.next_build,
            leave_images: self.leave_images,
            dry_run: self.dry_run,
            progress: Some(Arc::new(move |what| {
                listener.progress(message!("publish-building", what))
            })),
            ..publish::Options::default()
        };
        let published = match &self.recipes {
            Some(recipes) => publish::publish(fetcher, recipes, to, &options).await,
            None => publish::renew(fetcher, to, &options.signer).await,
        };
        let published = published.map_err(|cause| match cause {
            PublishError::Build(cause) if cause.is_unavailable() => {
                message!("publish-unavailable", cause, package = cause.package)
            }
            cause => message!("publish-failed", cause),
        })?;
        warn_of(&**reporter, &published.warnings);
        Ok(published)
    }
}

/// A folder, which will be served at `base_url`, or a registry.
pub fn destination(to: &str, base_url: Option<String>) -> Result<Destination, Message> {
    match to.parse()? {
        Destination::Directory { path, .. } => Ok(Destination::Directory { path, base_url }),
        _ if base_url.is_some() => bail!("publish-address-of-registry"),
        registry => Ok(registry),
    }
}

/// The address that a subscriber on this machine can use: the folder itself, if it has no other.
pub fn address(published: &Published, to: &Destination) -> String {
    match to {
        Destination::Directory { path, .. } if published.url.starts_with(NO_ADDRESS) => {
            local_address(path).unwrap_or(published.url.clone())
        }
        _ => published.url.clone(),
    }
}

fn local_address(folder: &Path) -> Option<String> {
    let index = folder.canonicalize().ok()?.join("index.yaml");
    url::Url::from_file_path(index).ok().map(String::from)
}
