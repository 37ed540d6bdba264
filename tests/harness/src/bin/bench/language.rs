//! The interpreter beside CPython, on the pairs of programs in `tests/harness/language`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const PROGRAMS: [&str; 4] = ["calls", "loops", "strings", "maps"];
const RUNS: usize = 7;

fn timed(command: &mut Command) -> (Duration, String) {
    let started = Instant::now();
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    (
        started.elapsed(),
        String::from_utf8_lossy(&output.stdout).trim().to_owned(),
    )
}

/// Prints the best time of each program in each language, start-up included.
pub fn run(ctl: &Path) {
    // The interpreter itself: `python3` may be a version manager's script, which is slow to start.
    let ask = |code| timed(Command::new("python3").args(["-c", code])).1;
    let (python, version) = (
        ask("import sys; print(sys.executable)"),
        ask("import platform; print(platform.python_version())"),
    );
    println!("| Program | 1sctl, ms | CPython {version}, ms |\n|---|---|---|");
    for name in PROGRAMS {
        let program = harness::repository()
            .join("tests/harness/language")
            .join(name);
        let mut best = [Duration::MAX; 2];
        for _ in 0..RUNS {
            let ours = timed(
                Command::new(ctl)
                    .arg("выполнить")
                    .arg(program.with_extension("bsl")),
            );
            let theirs = timed(Command::new(&python).arg(program.with_extension("py")));
            assert_eq!(ours.1, theirs.1, "{name} gives different answers");
            best = [best[0].min(ours.0), best[1].min(theirs.0)];
        }
        println!(
            "| {name} | {} | {} |",
            best[0].as_millis(),
            best[1].as_millis()
        );
    }
}
