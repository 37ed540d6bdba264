//! Gzipped tar archives of plain files, as charts are.

#[cfg(test)]
mod tests;
mod wrapped;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};
use wording::Worded;

use crate::phrases::quoted;

pub(crate) use wrapped::{TEMPLATE, TEMPLATE_PATH};
pub use wrapped::{wrap_manifests, wrapped_manifests};

/// Contents by relative path, with `/` between the parts.
pub type Files = BTreeMap<String, Vec<u8>>;

/// How large an archive may be once it is decompressed.
pub const MAX_UNPACKED: u64 = 512 << 20;
/// How many entries it may have.
pub const MAX_ENTRIES: usize = 100_000;
/// How large a header that holds a long name or attributes may be.
const MAX_EXTENSION: u64 = 64 << 10;

/// Why an archive is refused.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("archive")]
pub enum ArchiveError {
    /// It is not a whole `.tar.gz`.
    Damaged(#[from] io::Error),
    /// It exceeds [`MAX_UNPACKED`] or [`MAX_ENTRIES`].
    TooLarge {
        /// The first, in MiB.
        mebibytes: u64,
        /// The second.
        files: usize,
    },
    /// A link, a device or the like.
    NotAFile(String),
    /// A path that is absolute, leads outside, or occurs twice.
    BadPath(String),
    /// No `<name>/Chart.yaml`, or files beside that folder.
    NotAChart,
}

impl ArchiveError {
    pub(crate) const TOO_LARGE: Self = Self::TooLarge {
        mebibytes: MAX_UNPACKED >> 20,
        files: MAX_ENTRIES,
    };
}

/// A relative path without `.` parts, if it stays inside its root.
pub(crate) fn clean_path(path: &str) -> Option<String> {
    let parts = Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part)));
    let escapes = path.starts_with('/') || path.contains(['\\', '\0']) || parts.contains(&"..");
    (!escapes).then(|| parts.join("/"))
}

/// Checks the sizes without keeping anything, so that a bomb is refused in little memory.
fn measure(tgz: &[u8]) -> Result<(), ArchiveError> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(tgz));
    for (count, entry) in archive.entries()?.raw(true).enumerate() {
        let entry = entry?;
        let limit = if entry.header().entry_type().is_file() {
            MAX_UNPACKED
        } else {
            MAX_EXTENSION
        };
        if count >= MAX_ENTRIES
            || entry.size() > limit
            || entry.raw_file_position() + entry.size() > MAX_UNPACKED
        {
            return Err(ArchiveError::TOO_LARGE);
        }
    }
    Ok(())
}

/// Reads a `.tar.gz` into memory, within the limits. Nothing is written to disk.
pub fn unpack(tgz: &[u8]) -> Result<Files, ArchiveError> {
    measure(tgz)?;
    let mut files = Files::new();
    for entry in tar::Archive::new(MultiGzDecoder::new(tgz).take(MAX_UNPACKED)).entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        match entry.header().entry_type() {
            EntryType::Regular => {}
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            _ => return Err(ArchiveError::NotAFile(quoted(name))),
        }
        // Helm reads archives that were made on Windows.
        let path = clean_path(&name.replace('\\', "/"))
            .filter(|path| !path.is_empty() && !files.contains_key(path));
        let content = files
            .entry(path.ok_or_else(|| ArchiveError::BadPath(quoted(name)))?)
            .or_default();
        entry.read_to_end(content)?;
    }
    Ok(files)
}

/// The files of a chart archive, without the top folder: `Chart.yaml`, `templates/…`.
pub fn unpack_chart(tgz: &[u8]) -> Result<Files, ArchiveError> {
    let files = unpack(tgz)?;
    let top = files
        .keys()
        .next()
        .and_then(|path| path.split_once('/'))
        .map(|(top, _)| top.to_owned());
    let count = files.len();
    let chart = under(files, &top.ok_or(ArchiveError::NotAChart)?);
    if chart.len() == count && chart.contains_key("Chart.yaml") {
        Ok(chart)
    } else {
        Err(ArchiveError::NotAChart)
    }
}

/// The files in one folder, with paths relative to it.
pub fn under(files: Files, folder: &str) -> Files {
    let prefix = clean_path(folder).map_or("/".into(), |clean| {
        if clean.is_empty() { clean } else { clean + "/" }
    });
    files
        .into_iter()
        .filter_map(|(path, content)| Some((path.strip_prefix(&prefix)?.to_owned(), content)))
        .collect()
}

/// A header that says nothing of the machine or the moment: owner 0, time 0.
pub(crate) fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// An uncompressed tar of the files, each path after `prefix`. Equal files give equal bytes.
pub(crate) fn tar(files: &Files, prefix: &str) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let path = format!("{prefix}{path}");
        let mut header = header(EntryType::Regular, 0o644, content.len() as u64);
        if header.set_path(&path).is_err() {
            archive.append_pax_extensions([("path", path.as_bytes())])?;
            header = self::header(EntryType::Regular, 0o644, content.len() as u64);
            header.set_path("long-name")?;
        }
        header.set_cksum();
        archive.append(&header, &content[..])?;
    }
    archive.into_inner()
}

pub(crate) fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    gzip_at(Compression::best(), bytes)
}

fn gzip_at(level: Compression, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// A `.tar.gz` of the files, each path after `prefix`. Equal files give equal bytes.
pub fn pack(files: &Files, prefix: &str) -> io::Result<Vec<u8>> {
    gzip(&tar(files, prefix)?)
}

/// The same without compression, for a program that reads it at once.
pub fn pack_quickly(files: &Files, prefix: &str) -> io::Result<Vec<u8>> {
    gzip_at(Compression::none(), &tar(files, prefix)?)
}

/// A `.tar.gz` of files with short names, made without a copy of them.
pub(crate) fn pack_large(files: &[(String, &[u8])]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::new(3)));
    for (path, content) in files {
        let mut header = header(EntryType::Regular, 0o644, content.len() as u64);
        archive.append_data(&mut header, path, *content)?;
    }
    archive.into_inner()?.finish()
}
