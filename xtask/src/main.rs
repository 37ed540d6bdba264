//! The project's chores. It has no dependencies, so it builds at once on a fresh machine.

mod setup;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use setup::Purpose;

const USAGE: &str = "\
cargo xtask demo [FLAG…]             publish, bake and boot; takes the flags of `1sctl demo`
cargo xtask test [--quick] [FILTER]  run the tests; --quick leaves out those that need a cluster
cargo xtask soak [NAME]              run the long tests, for over an hour; `windows` is one
cargo xtask bench [GROUP…]           measure beside the peers
cargo xtask setup                    only install what CI needs";

/// The module of the long tests.
const SOAK: &str = "soak::";
const THREADS: &str = "NEXTEST_TEST_THREADS";
const PROFILE: [&str; 3] = ["--release", "--locked", "--workspace"];

type Outcome<T = ()> = Result<T, String>;

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let arguments = Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy()));
    let arguments = Vec::from_iter(arguments.iter().map(AsRef::as_ref));
    let outcome = match arguments.as_slice() {
        ["demo", flags @ ..] => launch(Purpose::Demo, "1sctl", &[&["демо"], flags].concat()),
        ["test", "--quick", rest @ ..] => test(Purpose::Demo, &["cluster::", "node::", SOAK], rest),
        ["test", rest @ ..] => test(Purpose::Tests, &[SOAK], rest),
        ["soak"] => test(Purpose::Soak, &[], &[SOAK]),
        ["soak", name] => test(Purpose::Soak, &[], &[&format!("{SOAK}{name}")]),
        ["bench", groups @ ..] => launch(Purpose::Tests, "bench", groups),
        ["setup"] => setup::ensure(Purpose::Ci),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(format!("no such task; there are:\n{USAGE}")),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    // `cargo run` sets these for this program, and some build scripts rebuild when they change.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

fn run(command: &mut Command) -> Outcome {
    let program = command.get_program().display().to_string();
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{program} failed ({status})")),
        Err(error) => Err(format!("cannot start {program}: {error}")),
    }
}

/// Builds everything, then becomes `program`, so that Ctrl-C is the program's to handle.
fn launch(purpose: Purpose, program: &str, arguments: &[&str]) -> Outcome {
    setup::ensure(purpose)?;
    run(cargo().arg("build").args(PROFILE))?;
    let own: PathBuf = std::env::current_exe().map_err(|error| error.to_string())?;
    let mut command = Command::new(own.with_file_name(program));
    let error = std::os::unix::process::CommandExt::exec(command.args(arguments));
    Err(format!("cannot start {program}: {error}"))
}

fn test(purpose: Purpose, skipped: &[&str], filters: &[&str]) -> Outcome {
    setup::ensure(purpose)?;
    let mut probe = cargo();
    probe
        .args(["nextest", "--version"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let runner: &[&str] = match run(&mut probe) {
        Ok(()) => &["nextest", "run"],
        Err(_) => &["test"],
    };
    let mut command = cargo();
    // Tests often wait for a cluster's timers, so more of them run than there are cores.
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    if std::env::var_os(THREADS).is_none() {
        command.env(THREADS, (cores * 3 / 2).to_string());
    }
    command
        .args(runner)
        .args(PROFILE)
        .args(["--no-fail-fast", "--"])
        .args(filters);
    run(command.args(skipped.iter().flat_map(|name| ["--skip", name])))
}
