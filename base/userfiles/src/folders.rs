//! Where Assnetes keeps things for a user, by the XDG base directory rules.

use std::env;
use std::path::PathBuf;

/// What can be fetched or built again: `$XDG_CACHE_HOME/assnetes`.
pub fn cache() -> PathBuf {
    folder("XDG_CACHE_HOME", ".cache")
}

/// Keys: `$XDG_CONFIG_HOME/assnetes`.
pub fn config() -> PathBuf {
    folder("XDG_CONFIG_HOME", ".config")
}

/// Published price lists, images and nodes' state: `$XDG_DATA_HOME/assnetes`.
pub fn data() -> PathBuf {
    folder("XDG_DATA_HOME", ".local/share")
}

/// A user without a home, as in a container, gets a folder under the temporary one.
fn folder(variable: &str, under_home: &str) -> PathBuf {
    let named = env::var_os(variable).map(PathBuf::from);
    named
        .filter(|path| path.is_absolute())
        .unwrap_or_else(|| {
            let home = env::home_dir().unwrap_or_else(env::temp_dir);
            home.join(under_home)
        })
        .join("assnetes")
}
