//! Fetches and caches Debian and conda-forge packages as file trees.
