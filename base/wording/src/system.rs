//! The operating system's errors. English keeps the system's own words.

use std::io::{Error, ErrorKind};

use crate::{Message, Worded, message};

impl Worded for Error {
    fn message(&self) -> Message {
        if let Some(message) = self.get_ref().and_then(|inner| inner.downcast_ref()) {
            return Message::clone(message);
        }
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
            _ => return Message::quote(self),
        };
        let words = self.to_string();
        // An error of `fs_err` names the file, which only its words do.
        match self.get_ref() {
            Some(_) => message!(
                "system-with-details",
                cause = message!("system", kind, words),
                words
            ),
            None => message!("system", kind, words),
        }
    }
}

impl From<Error> for Message {
    fn from(error: Error) -> Self {
        error.message()
    }
}
