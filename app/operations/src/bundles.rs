//! Packages taken straight from price lists, with no controller: choosing them, and bundles.

use std::path::Path;

use jiff::Timestamp;
use pricelist::bundle::{self, Bundle, Imported, Origin};
use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use pricelist::seed::{Chosen, Wanted};
use signing::Trust;
use wording::{Message, message};

use crate::Reporter;
use crate::reporter::warn_of;

/// Some packages of some price lists.
pub struct Selection {
    pub fetcher: Fetcher,
    pub origins: Vec<(Origin, Trust)>,
    pub wanted: Wanted,
}

impl Selection {
    /// The versions that an empty cluster would get, with their requirements.
    pub async fn chosen(&self) -> Result<Vec<Chosen>, Message> {
        let catalog = bundle::catalog(&self.fetcher, &self.origins, Timestamp::now());
        Ok(self.wanted.choose(&catalog.await?.0)?)
    }

    /// Writes the packages into `file`, with their requirements, charts and images.
    pub async fn bundle(
        &self,
        file: &Path,
        allow_unpinned_images: bool,
        reporter: &dyn Reporter,
    ) -> Result<Vec<Chosen>, Message> {
        let (packages, warnings) = bundle::create(
            &self.fetcher,
            &self.origins,
            Timestamp::now(),
            &self.wanted,
            allow_unpinned_images,
            file,
        )
        .await?;
        warn_of(reporter, &warnings);
        Ok(packages)
    }
}

/// Opens a bundle and verifies it. It is unpacked into a folder under `scratch`.
pub async fn open(
    file: &Path,
    trust: &Trust,
    scratch: &Path,
    reporter: &dyn Reporter,
) -> Result<Bundle, Message> {
    let bundle = Bundle::open(file, trust, Timestamp::now(), scratch).await?;
    warn_of(reporter, &bundle.warnings);
    Ok(bundle)
}

/// Where a bundle goes.
pub struct Import<'a> {
    pub mirror: &'a ImageRef,
    /// A folder for the indexes, for a web server.
    pub site: Option<&'a Path>,
    /// A folder for containerd's `hosts.toml` files.
    pub node_config: Option<&'a Path>,
    /// Do not warn of the images that did not travel for want of a digest.
    pub allow_unpinned_images: bool,
}

impl Import<'_> {
    /// Gives the price lists as they are to be subscribed to.
    pub async fn run(
        &self,
        bundle: &Bundle,
        fetcher: &Fetcher,
        reporter: &dyn Reporter,
    ) -> Result<Vec<Imported>, Message> {
        let network = fetcher.options();
        let imported = bundle.import(network.clone(), self.mirror).await?;
        if let Some(folder) = self.site {
            bundle.write_site(folder)?;
        }
        if let Some(folder) = self.node_config {
            bundle.write_node_config(folder, self.mirror, network)?;
        }
        for remark in bundle
            .unpinned()
            .iter()
            .filter(|_| !self.allow_unpinned_images)
        {
            reporter.warning(message!("bundle-lacks-image", remark));
        }
        for one in imported.iter().filter(|one| one.kept_newer) {
            reporter.warning(message!("bundle-kept-newer", name = one.name));
        }
        Ok(imported)
    }
}
