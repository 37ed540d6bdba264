//! Whole runs of `1sctl`, written down for snapshots.

use harness::User;

use crate::Programs;

/// Each command, with `_` for a space inside a word, and what it printed. Standard error has `!`
/// before each line.
pub fn of(user: &User, commands: &[&str]) -> String {
    let mut transcript = String::new();
    for command in commands {
        let words = Vec::from_iter(command.split(' ').map(|word| word.replace('_', " ")));
        let output = user
            .ctl(&Vec::from_iter(words.iter().map(String::as_str)))
            .run();
        transcript += &format!("$ {command}\n{}", output.stdout);
        transcript.extend(output.stderr.lines().map(|line| format!("! {line}\n")));
        if output.code != 0 {
            transcript += &format!("exit {}\n", output.code);
        }
    }
    transcript
}

/// Copies a file of `examples/` to the user's home.
pub fn copy_example(user: &User, name: &str) {
    user.write(
        name,
        std::fs::read(harness::repository().join("examples").join(name)).unwrap(),
    );
}
