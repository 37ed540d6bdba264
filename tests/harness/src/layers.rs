//! Built container layers, passed from one test's cache to the next by hard links.

use std::path::{Path, PathBuf};

const NOTES: &str = "layers-1";
const BLOBS: &str = "blobs/sha256";
/// Anything smaller is a test's own, and quick to build.
const LARGE: u64 = 1 << 20;

pub struct SharedLayers {
    cache: PathBuf,
    stock: PathBuf,
}

impl SharedLayers {
    /// Gives `cache` the layers that earlier tests of this build left.
    pub fn lend(cache: PathBuf) -> Self {
        let test = std::env::current_exe().unwrap();
        let built = test.metadata().unwrap().modified().unwrap();
        let built = built.duration_since(std::time::UNIX_EPOCH).unwrap();
        let stocks = test.with_file_name("layers");
        let stock = stocks.join(built.as_nanos().to_string());
        for old in files(&stocks).filter(|folder| *folder != stock) {
            _ = std::fs::remove_dir_all(old);
        }
        link(&stock, &cache);
        Self { cache, stock }
    }
}

impl Drop for SharedLayers {
    fn drop(&mut self) {
        link(&self.cache, &self.stock);
    }
}

/// A link that fails only costs a test some time.
fn link(from: &Path, to: &Path) {
    for note in files(&from.join(NOTES)) {
        let text = std::fs::read(&note).unwrap_or_default();
        let layer: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        let blob = &layer["blob"];
        let digest = blob["digest"].as_str().and_then(|it| it.split_once(':'));
        let Some((_, hex)) = digest.filter(|_| blob["size"].as_u64() > Some(LARGE)) else {
            continue;
        };
        for (folder, name) in [(BLOBS, hex.as_ref()), (NOTES, note.file_name().unwrap())] {
            _ = std::fs::create_dir_all(to.join(folder));
            _ = std::fs::hard_link(from.join(folder).join(name), to.join(folder).join(name));
        }
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
