//! How a command ends.

use std::process::ExitCode;

use wording::{Language, Message, message};

use crate::output;

/// Why a command did not succeed.
#[derive(Debug)]
pub enum Failure {
    /// It is printed, and the exit code is 1.
    Error(Message),
    /// All has been said, and this is the exit code.
    Exit(u8),
}

impl<T: Into<Message>> From<T> for Failure {
    fn from(error: T) -> Self {
        Self::Error(error.into())
    }
}

/// Prints a failure, and gives the exit code.
pub fn report(language: Language, outcome: Result<(), impl Into<Failure>>) -> ExitCode {
    match outcome.map_err(Into::into) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Exit(code)) => ExitCode::from(code),
        Err(Failure::Error(cause)) => {
            output::note(message!("error", cause).render(language));
            ExitCode::FAILURE
        }
    }
}
