//! Files and folders that are still being written. Their writer holds a lock on them, so the next
//! writer in that folder can tell what a killed one has left, and deletes it.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::Readers;

/// How the name of a file starts until it is whole.
pub const UNFINISHED: &str = ".partial-";
const RANDOM_LETTERS: usize = 6;

/// Deletes what interrupted writers have left in a folder, which need not exist.
pub fn remove_unfinished(folder: impl AsRef<Path>) -> io::Result<()> {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(UNFINISHED));
        if !random.is_some_and(|random| {
            random.len() == RANDOM_LETTERS && random.bytes().all(|b| b.is_ascii_alphanumeric())
        }) {
            continue;
        }
        let kind = entry.file_type()?;
        if kind.is_file() || kind.is_dir() {
            remove_unless_locked(&entry.path())?;
        }
    }
    Ok(())
}

/// Deletes a file or a folder, unless someone holds its [lock](open_to_lock).
pub fn remove_unless_locked(path: &Path) -> io::Result<()> {
    let Some(lock) = open_to_lock(path)
        .ok()
        .filter(|lock| lock.try_lock().is_ok())
    else {
        return Ok(());
    };
    if !path.is_dir() {
        return fs_err::remove_file(path);
    }
    let removed = fs_err::remove_dir_all(path);
    drop(lock);
    // Windows may keep the lock's file, and so the folder, for as long as it is open.
    removed.or_else(|cause| std::fs::remove_dir(path).map_err(|_| cause))
}

/// What carries the lock of a file or a folder. Windows locks no folders, so a file inside stands in.
pub fn open_to_lock(path: &Path) -> io::Result<File> {
    match cfg!(windows) && path.is_dir() {
        true => (File::options().read(true).append(true).create(true)).open(path.join(".lock")),
        false => File::open(path),
    }
}

fn sweep_and_name(folder: &Path) -> Builder<'static, 'static> {
    // Another user's leftovers are no reason to fail.
    _ = remove_unfinished(folder);
    let mut builder = Builder::new();
    builder.prefix(UNFINISHED).rand_bytes(RANDOM_LETTERS);
    builder
}

/// False if a sweep came between the creation and the lock. A file system without locks is never swept.
fn claim(file: &File, path: &Path) -> bool {
    _ = file.lock();
    path.exists()
}

/// Makes a folder with its parents, unless one of them is an [`UnfinishedFolder`] that has gone:
/// its work was cancelled, and the caller is a thread of that work which has yet to end.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let missing = (path.ancestors()).take_while(|it| !it.as_os_str().is_empty() && !it.is_dir());
    for folder in Vec::from_iter(missing).into_iter().rev() {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(UNFINISHED) {
            return Err(io::ErrorKind::NotFound.into());
        }
        fs_err::create_dir(folder).or_else(|cause| folder.is_dir().then_some(()).ok_or(cause))?;
    }
    Ok(())
}

/// A temporary file in `folder`, which is swept away if its writer is killed.
pub fn unfinished_file(folder: &Path, readers: Readers) -> io::Result<NamedTempFile> {
    let builder = sweep_and_name(folder);
    loop {
        let file = builder.make_in(folder, |path| readers.create(path))?;
        if claim(file.as_file(), file.path()) {
            return Ok(file);
        }
    }
}

/// Flushes it to the disk and gives it its name, in the place of any file that has it.
pub fn finish_file(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    name_file(file, path)
}

/// The same without the flush, for a file whose readers can tell that it is damaged.
pub fn name_file(mut file: NamedTempFile, path: &Path) -> io::Result<()> {
    // On Windows `persist` can neither replace a file that is being read, nor take a long path.
    std::fs::rename(file.path(), path)?;
    file.disable_cleanup(true);
    Ok(())
}

/// A temporary folder, which goes when it is dropped, or is swept away if its writer is killed.
#[derive(Debug)]
pub struct UnfinishedFolder {
    lock: Option<File>,
    folder: TempDir,
}

impl UnfinishedFolder {
    /// Makes one in `parent`, creating that if need be.
    pub fn create(parent: &Path) -> io::Result<Self> {
        fs_err::create_dir_all(parent)?;
        let builder = sweep_and_name(parent);
        loop {
            let folder = builder.tempdir_in(parent)?;
            let lock = open_to_lock(folder.path()).ok();
            let claimed = lock.iter().all(|lock| claim(lock, folder.path()));
            if claimed && folder.path().exists() {
                return Ok(Self { folder, lock });
            }
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for UnfinishedFolder {
    fn drop(&mut self) {
        // Windows may keep a folder with an open file.
        self.lock.take();
        // A thread of cancelled work may still be adding files.
        let is_refilled = |cause: io::Error| cause.kind() == io::ErrorKind::DirectoryNotEmpty;
        let mut tries = 0..100;
        while std::fs::remove_dir_all(self.path()).is_err_and(is_refilled) && tries.next().is_some()
        {
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_writer_does_not_bring_back_a_cancelled_folder() {
        let dir = tempfile::tempdir().unwrap();
        let work = UnfinishedFolder::create(dir.path()).unwrap();
        let file = work.path().join("seed/blobs/one");
        crate::write_atomic(&file, "").unwrap();
        drop(work);
        assert!(crate::write_atomic(&file, "").is_err());
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn the_next_writer_sweeps_what_is_abandoned_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name: &str| dir.path().join(name);
        let file = unfinished_file(dir.path(), Readers::Owner).unwrap();
        let folder = UnfinishedFolder::create(dir.path()).unwrap();
        std::fs::create_dir(at(".partial-fOld3r")).unwrap();
        for name in [
            ".partial-fOld3r/blob",
            ".partial-k1lleD",
            ".partial-notes.txt",
        ] {
            std::fs::write(at(name), "").unwrap();
        }
        crate::write_atomic(at("whole"), "").unwrap();
        remove_unfinished(at("absent")).unwrap();
        assert!(file.path().exists() && folder.path().exists());
        drop((file, folder));
        let left = dir.path().read_dir().unwrap().flatten();
        let mut left = Vec::from_iter(left.map(|file| file.file_name()));
        left.sort();
        assert_eq!(left, [".partial-notes.txt", "whole"]);
    }
}
