//! The executables of Assnetes: arguments, tables, progress and the Russian voice.
//!
//! `english` is `kubepkg` and `russian` is `1sctl`. A command is a variant of their `Command`
//! and a module beside it; what both programs share is a module here. Standard output is data,
//! and goes through `output`; progress goes to standard error.

mod connect;
mod english;
mod failure;
mod output;
mod publishing;
mod russian;

use std::process::ExitCode;

/// Runs `kubepkg`.
pub fn kubepkg_main() -> ExitCode {
    english::main()
}

/// Runs `1sctl`.
pub fn ctl_main() -> ExitCode {
    russian::main()
}

/// Runs a command to its end. It runs on the calling thread, so it need not be `Send`.
fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    components::use_tls();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}
