//! Reading a service's log, and following it across rotations.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::layout::LOGS;

/// The services that have a log, from this boot or an earlier one.
pub fn names() -> Vec<String> {
    let files = std::fs::read_dir(LOGS).into_iter().flatten().flatten();
    let name =
        |file: std::fs::DirEntry| Some(file.file_name().to_str()?.strip_suffix(".log")?.to_owned());
    files.filter_map(name).collect()
}

pub struct Tail {
    path: PathBuf,
    file: Option<File>,
}

impl Tail {
    /// Writes the last `lines` of the log of `service` in `folder`.
    pub fn open(
        folder: &Path,
        service: &str,
        lines: usize,
        out: &mut impl Write,
    ) -> io::Result<Self> {
        let path = folder.join(format!("{service}.log"));
        let mut text = std::fs::read(path.with_extension("log.1")).unwrap_or_default();
        let mut file = File::open(&path).ok();
        if let Some(file) = &mut file {
            file.read_to_end(&mut text)?;
        }
        let last = text
            .split_inclusive(|byte| *byte == b'\n')
            .rev()
            .take(lines);
        out.write_all(&text[text.len() - last.map(<[u8]>::len).sum::<usize>()..])?;
        Ok(Self { path, file })
    }

    /// Writes what has come since.
    fn catch_up(&mut self, out: &mut impl Write) -> io::Result<()> {
        let newest = File::open(&self.path).ok();
        let inode = |file: &Option<File>| Some(file.as_ref()?.metadata().ok()?.ino());
        let mut copy = |file: &mut Option<File>| file.as_mut().map(|file| io::copy(file, out));
        copy(&mut self.file).transpose()?;
        if newest.is_some() && inode(&newest) != inode(&self.file) {
            self.file = newest;
            copy(&mut self.file).transpose()?;
        }
        Ok(())
    }

    pub fn follow<W: Write>(mut self, out: &mut W, is_wanted: fn(&W) -> bool) -> io::Result<()> {
        while is_wanted(out) {
            self.catch_up(out)?;
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_gets_every_line_once_across_a_rotation() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = crate::logs::Log::new(dir.path().join("etcd.log"));
        log.append(b"one\ntwo\nthree\n");
        let mut seen = Vec::new();
        let mut tail = Tail::open(dir.path(), "etcd", 2, &mut seen).unwrap();
        let long = "x".repeat(3 << 20) + "\n";
        log.append(long.as_bytes());
        log.append(b"four\n");
        for _ in 0..2 {
            tail.catch_up(&mut seen).unwrap();
        }
        assert!(seen == format!("two\nthree\n{long}four\n").as_bytes());
        seen.clear();
        Tail::open(dir.path(), "etcd", 2, &mut seen).unwrap();
        assert!(seen == format!("{long}four\n").as_bytes());
    }
}
