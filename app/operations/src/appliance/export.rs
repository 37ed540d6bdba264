//! Writing a distro into a checkout of kuberoot, for that project's own build.

use std::path::{Path, PathBuf};

use builder::Distro;
use pricelist::fetch::Location;
use wording::{Message, bail, ensure, message};

use super::SignerFiles;
use crate::{BuiltIn, Reporter};

/// What to export.
pub struct Export {
    pub built_in: BuiltIn,
    /// A distro's folder, instead of the built-in one.
    pub distro: Option<PathBuf>,
    /// The URL at which the node will find its price list.
    pub price_list: Option<String>,
    pub signer: SignerFiles,
}

impl Export {
    /// Gives the folder that it has written.
    pub fn run(self, checkout: &Path, reporter: &dyn Reporter) -> Result<PathBuf, Message> {
        let own = self.built_in.distro()?;
        let source = self.distro.as_deref().unwrap_or(own.path());
        let distro = Distro::open(source)?;
        let price_list = match (self.price_list, distro.buys()) {
            (Some(address), true) => {
                let location = address.parse::<Location>()?;
                let is_web = matches!(&location, Location::Url(url) if url.scheme() != "file");
                ensure!(is_web && !location.is_offline_only(), "export-needs-url");
                // It displays without a password, and an image holds no secret.
                Some((location.to_string(), self.signer.read()?))
            }
            (None, true) => bail!("export-needs-url"),
            (Some(_), false) => bail!("export-buys-nothing"),
            (None, false) => None,
        };
        let folder = distro.export(checkout, price_list)?;
        if source.join("images.yaml").exists() {
            reporter.progress(message!("export-no-images"));
        }
        if !distro.modules().is_empty() {
            reporter.progress(message!("export-no-modules"));
        }
        reporter.progress(message!("export-done", name = distro.name()));
        Ok(folder)
    }
}
