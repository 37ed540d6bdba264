//! Where Assnetes keeps things for a user: by the XDG base directory rules on Linux, under
//! `AppData` on Windows, and under `Library` on macOS.

use std::env;
use std::path::PathBuf;

/// What can be fetched or built again: `$XDG_CACHE_HOME/assnetes`.
pub fn cache() -> PathBuf {
    let folder = ours(dirs::cache_dir(), ".cache");
    // Windows has one folder for caches and for local data.
    match cfg!(windows) {
        true => folder.join("cache"),
        false => folder,
    }
}

/// Keys: `$XDG_CONFIG_HOME/assnetes`.
pub fn config() -> PathBuf {
    ours(dirs::config_dir(), ".config")
}

/// Published price lists, images and nodes' state: `$XDG_DATA_HOME/assnetes`.
pub fn data() -> PathBuf {
    ours(dirs::data_local_dir(), ".local/share")
}

/// A user without a home, as in a container, gets a folder under the temporary one.
fn ours(folder: Option<PathBuf>, under_temporary: &str) -> PathBuf {
    folder
        .unwrap_or_else(|| env::temp_dir().join(under_temporary))
        .join("assnetes")
}
