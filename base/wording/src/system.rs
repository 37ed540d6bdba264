//! The operating system's errors. English keeps the system's own words.

use std::io::{Error, ErrorKind};

use crate::{Message, Worded, message};

impl Worded for Error {
    fn message(&self) -> Message {
        if let Some(message) = self.get_ref().and_then(|inner| inner.downcast_ref()) {
            return Message::clone(message);
        }
        let words = self.to_string();
        let kind = match self.kind() {
            ErrorKind::NotFound => "absent",
            ErrorKind::PermissionDenied => "denied",
            ErrorKind::AlreadyExists => "exists",
            ErrorKind::IsADirectory => "folder",
            ErrorKind::NotADirectory => "file",
            ErrorKind::ReadOnlyFilesystem => "read-only",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "full",
            ErrorKind::UnexpectedEof => "cut",
            ErrorKind::ConnectionRefused => "refused",
            ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted => "reset",
            ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => "unreachable",
            ErrorKind::TimedOut => "timeout",
            ErrorKind::AddrInUse => "in-use",
            ErrorKind::AddrNotAvailable => "not-here",
            ErrorKind::DirectoryNotEmpty => "not-empty",
            ErrorKind::InvalidFilename => "bad-name",
            ErrorKind::FileTooLarge => "too-large",
            ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => "busy",
            // The standard library has no kind for this.
            _ if words.starts_with("failed to lookup address") => "no-host",
            _ => return Message::quote(self),
        };
        let cause = message!("system", kind, words);
        match (self.get_ref(), path_in(&words)) {
            (None, _) => cause,
            (Some(_), Some(path)) => message!("system-at-path", path, cause, words),
            (Some(_), None) => message!("system-with-details", cause, words),
        }
    }
}

/// The file of an error of `fs_err`, `tempfile` or `walkdir`, which it gives only in words.
fn path_in(words: &str) -> Option<String> {
    if let Some(path) = words.strip_suffix(": i/o error for operation") {
        return Some(path.to_owned());
    }
    if let Some((_, quoted)) = words.split_once(" at path \"") {
        return Some(quoted.strip_suffix('"')?.replace(r"\\", r"\"));
    }
    let (_, rest) = words.strip_prefix("failed to ")?.split_once('`')?;
    Some(rest.rsplit_once("`: ")?.0.replace("` to `", "» → «"))
}

impl From<Error> for Message {
    fn from(error: Error) -> Self {
        error.message()
    }
}
