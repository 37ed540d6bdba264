//! What people do with the product, for any front end.
//!
//! An operation takes typed input, tells a [`Reporter`] how it goes, and returns a typed result or
//! error. It prints nothing, asks nothing and knows no language. Where a person must agree first,
//! one operation makes a plan, and another carries out the plan that the caller has confirmed.

pub mod alerts;
#[cfg(target_os = "linux")]
pub mod appliance;
pub mod bootstrap;
mod build_tools;
mod built_in;
pub mod bundles;
pub mod connect;
mod files;
pub mod fleet;
pub mod https;
pub mod infobases;
pub mod keys;
pub mod known_clusters;
mod network;
pub mod node;
pub mod objects;
pub mod packages;
pub mod people;
pub mod publishing;
pub mod queries;
pub mod recipes;
mod reporter;
pub mod reports;
pub mod repositories;
pub mod roots;
pub mod scan;
pub mod scripts;
pub mod settings;
pub mod trial_balance;

pub use build_tools::components;
pub use built_in::BuiltIn;
pub use files::backup_file;
pub use network::Network;
pub use reporter::{Reporter, Transfer, warn_of};

wording::catalogue!();

/// Longer than a revision's own limit, so that the wait ends with its verdict.
pub const DEFAULT_WAIT: std::time::Duration = std::time::Duration::from_secs(15 * 60);
