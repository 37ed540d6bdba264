//! Files and words as people have them: encodings, YAML, near misses, atomic writes.

mod atomic;
pub mod folders;
mod nearest;
mod text;
pub mod yaml;

pub use atomic::{AtomicFile, UNFINISHED, remove_unfinished, write_atomic, write_private};
pub use nearest::nearest;
pub use text::{DecodeError, ReadError, decode, read_text};
