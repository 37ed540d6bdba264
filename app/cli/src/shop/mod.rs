//! The package commands, as both programs run them. Each program has only its own flags.

pub mod adopting;
pub mod buying;
mod diff;
pub mod listings;
pub mod operator;
mod planning;
pub mod removing;
mod rollback;
pub mod subscribing;
pub mod words;

use std::io::{self, BufRead, IsTerminal, Write};
use std::time::Duration;

use anyhow::bail;
use kubepkg::{Manager, Row, WaitTarget};

pub use self::words::{Language, Words};
use crate::output;

/// Longer than a revision's own limit, so that the wait ends with its verdict.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(15 * 60);

/// A cluster's package manager, and how to speak of it.
pub struct Shop {
    pub manager: Manager,
    pub language: Language,
    pub json: bool,
}

/// Whether to ask first, and how long to wait afterwards.
#[derive(Clone, Copy)]
pub struct Manner {
    pub yes: bool,
    pub wait: Option<Duration>,
}

fn ask(question: &str) -> io::Result<String> {
    let _ = write!(io::stderr(), "{question} ");
    let mut answer = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut answer)?;
    if !io::stdin().is_terminal() {
        output::note("");
    }
    Ok(String::from_utf8_lossy(&answer).trim().to_lowercase())
}

/// Fails unless the user agrees, or has said `yes` beforehand.
pub fn confirm(language: Language, yes: bool) -> anyhow::Result<()> {
    let question = language.pick("Proceed? [y/N]", "Продолжить? [д/Н]");
    if !yes && !["y", "yes", "д", "да"].contains(&&*ask(question)?) {
        bail!(language.pick(
            "nothing was changed; pass --yes to go ahead without this question",
            "ничего не изменено; чтобы не спрашивать, укажите --да",
        ));
    }
    Ok(())
}

impl Shop {
    /// Prints `value` as JSON if that is wanted, and else as `text` makes it.
    fn show<T: serde::Serialize>(
        &self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        Ok(output::line(if self.json {
            serde_json::to_string_pretty(value)?
        } else {
            text(value)
        })?)
    }

    /// Says what was done: on standard output, unless that is kept for JSON.
    fn say(&self, english: String, russian: String) -> io::Result<()> {
        let text = self.language.pick(english, russian);
        if self.json {
            output::note(text);
            return Ok(());
        }
        output::line(text)
    }

    fn warn(&self, text: impl std::fmt::Display) {
        output::note(format!(
            "{}: {text}",
            self.language.pick("warning", "Внимание")
        ));
    }

    fn confirm(&self, manner: Manner) -> anyhow::Result<()> {
        confirm(self.language, manner.yes)
    }

    /// Waits, and tells of each change on standard error.
    async fn wait(&self, goals: &[WaitTarget], timeout: Duration) -> anyhow::Result<Vec<Row>> {
        let tell = |row: &Row| match self.language {
            // The failure is told once, as the command's error.
            _ if row.failed() || row.revision == 0 && row.message.ends_with("the controller") => {}
            Language::English => output::note(format!("{}: {}", row.name, row.message)),
            // After a semicolon come remarks, such as the cluster's warnings.
            Language::Russian if row.ready && !row.message.contains("; ") => {
                output::note(format!("{}: {}", row.name, words::state(row)))
            }
            Language::Russian => output::note(format!(
                "{}: {}: {}",
                row.name,
                words::state(row),
                row.message
            )),
        };
        let waiting = self.manager.wait(goals, timeout, tell);
        let unattended = async {
            tokio::time::sleep(Duration::from_secs(10)).await;
            let rows = self.manager.list().await.unwrap_or_default();
            if rows
                .iter()
                .any(|row| row.message.ends_with("the controller"))
            {
                self.warn(self.language.pick(
                    "the controller has not answered yet; if none runs, start one with `kubepkg operator`",
                    "контроллер пока не отвечает; если он не запущен, выполните «1sctl пакеты оператор»",
                ));
            }
            std::future::pending().await
        };
        tokio::select! {
            rows = waiting => Ok(rows?),
            never = unattended => never,
        }
    }

    pub async fn hold(&self, names: &[String], hold: bool) -> anyhow::Result<()> {
        for name in names {
            self.manager.hold(name, hold).await?;
            match hold {
                true => self.say(
                    format!("{name} is held at its version"),
                    format!("✓ «{name}» закреплён на своей версии"),
                )?,
                false => self.say(
                    format!("{name} follows its constraint again"),
                    format!("✓ «{name}» снова обновляется"),
                )?,
            }
        }
        Ok(())
    }
}
