//! How a command ends.

use std::io::{self, Write};
use std::process::ExitCode;

/// Ends the program with this code and no further message.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct Exit(pub u8);

/// Prints a failure after `prefix`, with its causes, and gives the exit code.
pub fn report(prefix: &str, outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    if let Some(Exit(code)) = error.downcast_ref() {
        return ExitCode::from(*code);
    }
    let _ = writeln!(io::stderr(), "{prefix}: {}", describe(&error));
    ExitCode::FAILURE
}

/// The error and its causes, without those that an outer message already quotes.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
