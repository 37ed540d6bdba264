//! Files that operations write for the user.

use std::path::Path;

use userfiles::AtomicFile;
use wording::{Message, ensure};

/// Starts a copy of data. A missing folder is likely a share that is not mounted, so none is made.
pub fn backup_file(path: &Path) -> Result<AtomicFile, Message> {
    let folder = std::path::absolute(path)?;
    let folder = folder.parent().unwrap_or(&folder);
    ensure!(folder.is_dir(), "file-no-folder", folder);
    Ok(AtomicFile::create(path)?)
}
