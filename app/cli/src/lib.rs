//! The executables of Assnetes: arguments, tables, progress and the Russian voice.
//!
//! `english` is the root of `kubepkg`, and `russian` that of `1sctl` with its own commands;
//! `commands` are those of both. A command reads its flags, calls `operations`, and prints the
//! result. Standard output is data, and goes through `output`; progress goes to standard error.

mod commands;
mod connection;
mod durations;
mod english;
mod failure;
#[cfg(target_os = "linux")]
mod internal;
mod output;
mod reference;
mod russian;
mod terminal;
mod translation;

use std::process::ExitCode;
use std::sync::OnceLock;

use operations::BuiltIn;
#[cfg(unix)]
use shutdown::stop_signal;
use wording::{Language, message};

use failure::Failure;
#[doc(hidden)]
pub use reference::{check_command_line, command_reference, command_trees};

wording::catalogue!();

static BUILT_IN: OnceLock<BuiltIn> = OnceLock::new();

/// Runs `kubepkg`.
pub fn kubepkg_main(built_in: BuiltIn) -> ExitCode {
    start(built_in, Language::English, english::main)
}

/// Runs `1sctl`.
pub fn ctl_main(built_in: BuiltIn) -> ExitCode {
    start(built_in, Language::Russian, russian::main)
}

fn start(built_in: BuiltIn, language: Language, main: fn() -> ExitCode) -> ExitCode {
    BUILT_IN.get_or_init(|| built_in);
    if has_key_argument() {
        return failure::report(language, Err(message!("key-in-argument")));
    }
    #[cfg(target_os = "linux")]
    if let Some(code) = internal::run() {
        return code;
    }
    main()
}

/// The files that are inside the executable.
fn built_in() -> BuiltIn {
    *BUILT_IN.get().expect("each program starts by setting them")
}

/// Whether a private key stands where its name belongs. Any other error would quote it.
fn has_key_argument() -> bool {
    std::env::args_os().any(|argument| {
        let text = argument.to_string_lossy();
        let flag = text
            .split_once('=')
            .filter(|(flag, _)| flag.starts_with("--"));
        [&*text, flag.map_or("", |(_, value)| value)]
            .iter()
            .any(|value| {
                value.trim_start().starts_with("-----BEGIN ") && value.contains("PRIVATE KEY-----")
            })
    })
}

/// Ends at the first Ctrl-C or Ctrl-Break after this call, or when the console's window is closed.
#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (mut interrupt, mut halt, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = halt.recv() => {}
            _ = close.recv() => {}
        }
    })
}

/// Runs a command to its end. It runs on the calling thread, so it need not be `Send`.
fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    components::use_tls();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}
