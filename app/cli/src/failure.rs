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

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Error(message) => message.into(),
            Failure::Exit(code) => Exit(code).into(),
        }
    }
}

/// Ends the program with this code and no further message.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct Exit(pub u8);

/// Prints a failure with its causes, and gives the exit code.
pub fn report(language: Language, outcome: Result<(), impl Into<anyhow::Error>>) -> ExitCode {
    let Err(error) = outcome.map_err(Into::into) else {
        return ExitCode::SUCCESS;
    };
    if let Some(Exit(code)) = error.downcast_ref() {
        return ExitCode::from(*code);
    }
    output::note(message!("error", cause = describe(&error, language)).render(language));
    ExitCode::FAILURE
}

/// The error and its causes, without those that an outer message already quotes.
pub fn describe(error: &anyhow::Error, language: Language) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        let message = (cause.downcast_ref::<Message>().cloned()).or_else(|| {
            cause
                .downcast_ref()
                .map(<std::io::Error as wording::Worded>::message)
        });
        let words = message.map_or_else(|| cause.to_string(), |message| message.render(language));
        if text.is_empty() {
            text = words;
        } else if !text.contains(&words) && !text.contains(&cause.to_string()) {
            text = format!("{text}: {words}");
        }
    }
    text
}
