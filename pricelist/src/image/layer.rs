//! Files into reproducible layers, each built once.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::{self, BufWriter, Read};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};
use tar::EntryType;
use wording::{Message, bail};

use super::{AssembleError, Content, Descriptor, Layer, LayerFile};
use crate::archive::header;
use crate::digest::Hashing;
use crate::phrases::quoted;
use crate::{BlobCache, Digest};

pub const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
/// The folder of notes on built layers. Its number changes when equal files give other bytes.
const NOTES: &str = "layers-1";

#[derive(Serialize, Deserialize)]
pub struct BuiltLayer {
    pub blob: Descriptor,
    /// The digest of the uncompressed tar.
    pub diff_id: Digest,
}

struct Globs(Vec<GlobMatcher>);

impl Globs {
    fn new(patterns: &[String]) -> Result<Self, AssembleError> {
        let compile = |pattern: &String| {
            let glob = GlobBuilder::new(pattern.trim_start_matches("./").trim_matches('/'))
                .literal_separator(true)
                .backslash_escape(true)
                .build();
            glob.map(|glob| glob.compile_matcher())
                .map_err(|error| AssembleError::Invalid(Message::quote(error)))
        };
        patterns
            .iter()
            .map(compile)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    fn cover(&self, path: &str) -> bool {
        self.0.iter().any(|glob| covers(glob, path))
    }
}

fn covers(glob: &GlobMatcher, path: &str) -> bool {
    path.match_indices('/')
        .map(|(at, _)| &path[..at])
        .chain([path])
        .any(|part| glob.is_match(part))
}

#[cfg(unix)]
fn mode_and_identity(metadata: &Metadata) -> (bool, [i64; 3]) {
    use std::os::unix::fs::MetadataExt;
    (
        metadata.mode() & 0o100 != 0,
        [
            metadata.ino().cast_signed(),
            metadata.ctime(),
            metadata.ctime_nsec(),
        ],
    )
}

#[cfg(not(unix))]
fn mode_and_identity(_: &Metadata) -> (bool, [i64; 3]) {
    (false, [0; 3])
}

pub fn folder_mode(path: &str) -> u32 {
    if ["tmp", "var/tmp"].contains(&path) {
        0o1777
    } else {
        0o755
    }
}

/// The files that a layer takes from a tree. Modes do not depend on anyone's umask.
pub fn select(root: &Path, layer: &Layer) -> Result<Vec<LayerFile>, AssembleError> {
    let (include, exclude, executable) = (
        Globs::new(&layer.include)?,
        Globs::new(&layer.exclude)?,
        Globs::new(&layer.executable)?,
    );
    // By whatever path the tree is reached, its layer is built once.
    let tree = crate::walk::walk(&fs_err::canonicalize(root)?, |found| {
        let metadata_of_conda = !layer.conda.is_empty() && found.relative == "info";
        !metadata_of_conda && found.name() != ".git" && !exclude.cover(&found.relative)
    })?;
    if let Some(idle) = include
        .0
        .iter()
        .find(|glob| !tree.iter().any(|found| covers(glob, &found.relative)))
    {
        bail!("image-idle-include", glob = idle.glob());
    }
    let mut files = Vec::new();
    for found in tree {
        // Programs find their loader through these.
        let usr_link = !layer.debian.is_empty()
            && found.metadata.is_symlink()
            && !found.relative.contains('/');
        if !include.0.is_empty() && !include.cover(&found.relative) && !usr_link {
            continue;
        }
        let (content, mode) = match found.metadata.file_type() {
            kind if kind.is_symlink() => (
                Content::Symlink(
                    fs_err::read_link(&found.path)?
                        .to_string_lossy()
                        .replace(std::path::MAIN_SEPARATOR, "/"),
                ),
                0o777,
            ),
            kind if kind.is_dir() => (Content::Directory, folder_mode(&found.relative)),
            kind if !kind.is_file() => continue,
            _ if mode_and_identity(&found.metadata).0 || executable.cover(&found.relative) => {
                (Content::File(found.path), 0o755)
            }
            _ => (Content::File(found.path), 0o644),
        };
        files.push(LayerFile {
            path: format!("{}/{}", layer.to, found.relative),
            content,
            mode,
        });
    }
    Ok(files)
}

type Entries<'a> = BTreeMap<String, (&'a Content, u32)>;

fn with_parents(files: &[LayerFile]) -> Result<Entries<'_>, AssembleError> {
    let mut entries = Entries::new();
    for file in files {
        let parts = Vec::from_iter(
            file.path
                .split('/')
                .filter(|part| !["", "."].contains(part)),
        );
        if parts.is_empty() || parts.contains(&"..") {
            bail!("image-bad-path", path = quoted(&file.path));
        }
        let path = parts.join("/");
        for (at, _) in path.match_indices('/') {
            entries
                .entry(path[..at].to_owned())
                .or_insert((&Content::Directory, folder_mode(&path[..at])));
        }
        entries.insert(path, (&file.content, file.mode));
    }
    Ok(entries)
}

/// Changes whenever the layer would, judging files by their metadata as git does.
fn fingerprint(entries: &Entries) -> io::Result<Digest> {
    let mut lines = String::new();
    for (path, (content, mode)) in entries {
        let content = match content {
            Content::File(file) => {
                let metadata = fs_err::metadata(file)?;
                format!(
                    "{file:?} {} {:?} {:?}",
                    metadata.len(),
                    metadata.modified().ok(),
                    mode_and_identity(&metadata)
                )
            }
            Content::Bytes(bytes) => Digest::of(bytes).to_string(),
            other => format!("{other:?}"),
        };
        lines += &format!("{path:?} {mode} {content}\n");
    }
    Ok(Digest::of(lines))
}

pub fn build(cache: &BlobCache, files: &[LayerFile]) -> Result<BuiltLayer, AssembleError> {
    let entries = with_parents(files)?;
    let note = cache.root().join(NOTES).join(fingerprint(&entries)?.hex());
    let known = std::fs::read(&note)
        .ok()
        .and_then(|json| serde_json::from_slice::<BuiltLayer>(&json).ok());
    if let Some(layer) =
        known.filter(|layer| cache.size(&layer.blob.digest) == Some(layer.blob.size))
    {
        return Ok(layer);
    }
    let gzip = GzEncoder::new(cache.writer()?, Compression::new(4));
    let mut archive = tar::Builder::new(BufWriter::with_capacity(1 << 18, Hashing::new(gzip)));
    for (path, (content, mode)) in entries {
        let of = |kind, size| header(kind, mode, size);
        match content {
            Content::Directory => {
                archive.append_data(&mut of(EntryType::Directory, 0), path + "/", io::empty())?
            }
            Content::Symlink(target) => {
                archive.append_link(&mut of(EntryType::Symlink, 0), path, target)?
            }
            Content::Bytes(bytes) => archive.append_data(
                &mut of(EntryType::Regular, bytes.len() as u64),
                path,
                &bytes[..],
            )?,
            Content::File(source) => {
                let file = fs_err::File::open(source)?;
                let size = file.metadata()?.len();
                let mut file = file.take(size);
                archive.append_data(&mut of(EntryType::Regular, size), path, &mut file)?;
                if file.limit() > 0 {
                    bail!("image-file-changed", path = source);
                }
            }
        }
    }
    let (gzip, diff_id, _) = archive
        .into_inner()?
        .into_inner()
        .map_err(io::IntoInnerError::into_error)?
        .finish();
    let (digest, size) = gzip.finish()?.finish().keep()?;
    let layer = BuiltLayer {
        blob: Descriptor::new(LAYER, digest, size),
        diff_id,
    };
    userfiles::write_atomic(note, signing::go_json(&layer))?;
    Ok(layer)
}
