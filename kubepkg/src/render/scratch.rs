//! The folder that Helm renders into. It may hold passwords, so it must not outlive its owner.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::TempDir;
use userfiles::open_to_lock;

const PREFIX: &str = "kubepkg-render-";

/// A private folder that is deleted when it is dropped. A lock shows that its owner lives.
pub struct Scratch {
    _lock: Option<File>,
    folder: TempDir,
}

impl Scratch {
    pub fn create() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        loop {
            let folder = builder.prefix(PREFIX).tempdir()?;
            let lock = open_to_lock(folder.path()).ok();
            let _lock = lock.filter(|lock| lock.lock().is_ok());
            // Another process may have swept it before it was locked.
            if folder.path().exists() {
                return Ok(Self { folder, _lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Deletes those whose owners are gone, as far as we may.
    pub fn sweep() {
        let entries = std::env::temp_dir().read_dir().into_iter().flatten();
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
            {
                let _ = userfiles::remove_unless_locked(&entry.path());
            }
        }
    }
}
