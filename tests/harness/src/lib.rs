//! Real servers and a command runner for the end-to-end tests.
//!
//! Everything here panics on failure, listens only on loopback, and stops when dropped.

mod cargo;
mod cluster;
mod command;
mod http;
mod large_index;
mod layers;
mod mail;
mod office;
mod process;
mod proxy;
mod registry;
mod release;
mod shop;
mod storage;
mod wait;
mod webhook;
mod window;
mod windows_build;
mod wine;

use std::path::{Path, PathBuf};

pub use cluster::Cluster;
pub use command::{Output, Run, User};
pub use http::{FileServer, Reply};
pub use large_index::large_index;
pub use mail::MailServer;
pub use office::Office;
pub use process::{Process, free_port, mebibytes};
pub use proxy::Proxy;
pub use registry::Registry;
pub use release::build_release;
pub use shop::{Product, Shop, config_map};
pub use storage::StorageServer;
pub use wait::{PATIENCE, eventually, eventually_async, eventually_within};
pub use webhook::Webhook;
pub use window::{ServedWindow, Window};
pub use windows_build::build_for_windows;
pub use wine::Wine;

/// The root of the checkout.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A file of the reference material in `shared`, beside the checkout. If it is absent the test
/// should return at once: this says that it was skipped, or fails under `CI=true`.
pub fn shared(path: &str) -> Option<PathBuf> {
    let file = repository().join("../shared").join(path);
    if file.exists() {
        return Some(file);
    }
    let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    assert!(!in_ci, "CI needs ../shared/{path}");
    // Not `eprintln!`, which the test runner hides when a test passes.
    let note = format!("skipped: ../shared/{path} is absent\n");
    std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    None
}

/// A program from conda-forge, fetched on first use: `tool("kubernetes-helm", "helm")`.
pub fn tool(package: &str, program: &str) -> PathBuf {
    // A thread of its own, since a blocking download cannot run inside an async test.
    let fetch = || components::Cache::default().conda(package);
    let tree = std::thread::scope(|scope| scope.spawn(fetch).join().unwrap());
    tree.unwrap().join("bin").join(program)
}

/// The words that run Debian 13's QEMU, fetched on first use.
pub fn qemu() -> Vec<String> {
    let words = components::Cache::default().qemu().unwrap().into_iter();
    words.map(|word| word.into_string().unwrap()).collect()
}
