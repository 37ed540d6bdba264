//! What a publisher remembers of a destination, so that it does not sign the successor of an older
//! index that someone has put back there. That would offer yanked versions again.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use wording::{Message, ensure};

use super::Destination;
use crate::{Digest, Index};

/// The date of the index that was last published to one destination.
pub struct History {
    file: PathBuf,
    last: Option<Timestamp>,
}

impl History {
    /// Read it before the index, which another publish may replace meanwhile.
    pub fn read(folder: &Path, of: &Destination) -> Result<Self, Message> {
        let name = match of {
            Destination::Directory { path, .. } => {
                let path = PathBuf::from_iter(std::path::absolute(path)?.components());
                Digest::of(path.as_os_str().as_encoded_bytes())
            }
            Destination::Registry(url) => Digest::of(url.trim_end_matches('/')),
        };
        let file = folder.join(name.hex());
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        let last = text.trim().parse().ok();
        Ok(Self { file, last })
    }

    /// A destination with no index is a new start.
    pub fn check(&self, there: &Index) -> Result<(), Message> {
        if let Some((found, last)) = there.generated.zip(self.last) {
            ensure!(
                found >= last,
                "publish-rolled-back",
                found,
                last,
                file = self.file
            );
        }
        Ok(())
    }

    pub fn write(&self, published: &Index) -> std::io::Result<()> {
        let Some((folder, date)) = self.file.parent().zip(published.generated) else {
            return Ok(());
        };
        fs_err::create_dir_all(folder)?;
        userfiles::write_atomic(&self.file, format!("{date}\n"))
    }
}
