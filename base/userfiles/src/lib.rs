//! Files and words as people have them: encodings, YAML, near misses, atomic writes.

mod atomic;
pub mod folders;
mod nearest;
mod text;
mod unfinished;
pub mod yaml;

pub use atomic::{AtomicFile, write_atomic, write_private};
pub use nearest::nearest;
pub use text::{DecodeError, ReadError, decode, read_text};
pub use unfinished::{UNFINISHED, UnfinishedFolder, remove_unfinished, unfinished_file};

wording::catalogue!();
