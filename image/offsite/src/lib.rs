//! Copies in storage outside the machine: S3-compatible, or WebDAV.
//!
//! A copy is a sealed stream, as [`protocol::backup`] makes one, cut into parts, since WebDAV
//! cannot take one file in pieces. Its manifest is written last, and deleted first:
//!
//! ```text
//! ADDRESS/assnetes/SERIES/20270125-010000-7f3a/000000
//! ADDRESS/assnetes/SERIES/20270125-010000-7f3a/000001
//! ADDRESS/assnetes/SERIES/20270125-010000-7f3a.json
//! ```
//!
//! A series has one sender, which deletes nothing outside it. All but [`pod`] blocks, and must be
//! called outside a runtime's threads.

mod copies;
mod failure;
mod name;
mod parts;
pub mod pod;
mod retention;
mod store;

pub use cluster::settings::Settings as Site;
pub use copies::{Remote, Sending};
pub use name::Series;
pub use retention::surplus;
pub use store::check_address;

wording::catalogue!();
