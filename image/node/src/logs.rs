//! Services' output, of which the last few megabytes are kept.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

const LIMIT: u64 = 2 << 20;

/// `NAME.log`, with the part before it in `NAME.log.1`.
pub struct Log {
    path: PathBuf,
    file: Option<File>,
    size: u64,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        let file = None;
        Self { path, file, size }
    }

    /// A full disk loses the line and stops nothing.
    pub fn append(&mut self, bytes: &[u8]) {
        if self.try_append(bytes).is_err() {
            self.file = None;
        }
    }

    fn try_append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.size >= LIMIT {
            (self.file, self.size) = (None, 0);
            std::fs::rename(&self.path, self.path.with_extension("log.1"))?;
        }
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(File::options().create(true).append(true).open(&self.path)?),
        };
        self.size += bytes.len() as u64;
        file.write_all(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_stays_bounded_across_restarts_and_keeps_its_end() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("etcd.log");
        for _restart in 0..7 {
            Log::new(path.clone()).append(&vec![b'x'; 1 << 20]);
        }
        Log::new(path.clone()).append(b"the end");
        let files = dir.path().read_dir().unwrap();
        let total: u64 = files.map(|f| f.unwrap().metadata().unwrap().len()).sum();
        assert_eq!(total, (3 << 20) + 7);
        assert!(std::fs::read(path).unwrap().ends_with(b"the end"));
    }
}
