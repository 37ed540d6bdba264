//! Files and words as people have them: encodings, YAML, near misses, atomic writes.

mod atomic;
pub mod folders;
mod names;
mod nearest;
mod permissions;
mod text;
mod unfinished;
pub mod yaml;

pub use atomic::{AtomicFile, write_atomic, write_private};
pub use names::{check_path, fits_windows};
pub use nearest::nearest;
pub use permissions::Readers;
pub use text::{DecodeError, ReadError, decode, read_text};
pub use unfinished::{
    UNFINISHED, UnfinishedFolder, create_folder, finish_file, name_file, open_to_lock,
    remove_unfinished, remove_unless_locked, unfinished_file,
};

wording::catalogue!();
