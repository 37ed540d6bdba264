//! Making a signed upgrade of an image.

use std::path::PathBuf;

use builder::UpgradeTerms;
use pricelist::publish;
use wording::Message;

/// What to make.
pub struct Upgrade {
    pub image: PathBuf,
    /// By default it is beside the image.
    pub file: Option<PathBuf>,
    /// A private key; by default the user's own.
    pub key: Option<PathBuf>,
    pub terms: UpgradeTerms,
}

pub struct WrittenUpgrade {
    pub file: PathBuf,
    pub size: u64,
    pub distro: String,
    pub version: pricelist::Version,
    /// The identifier of the key that signed it.
    pub key: String,
}

impl Upgrade {
    pub fn write(self) -> Result<WrittenUpgrade, Message> {
        let key = match &self.key {
            Some(file) => publish::read_private_key(file)?,
            None => publish::local_key()?.0,
        };
        let file = self
            .file
            .unwrap_or_else(|| self.image.with_extension("upgrade"));
        let release = builder::write_upgrade(&self.image, &file, &key, self.terms)?;
        Ok(WrittenUpgrade {
            size: fs_err::metadata(&file)?.len(),
            file,
            distro: release.distro,
            version: release.version,
            key: key.public().id().to_string(),
        })
    }
}
