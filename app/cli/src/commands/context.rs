//! What a command is given besides its own flags.

use std::io;

use kubepkg::Manager;
use wording::{Language, Message};

use crate::connection::ClusterFlags;
use crate::output;
use crate::terminal::Terminal;

pub struct Context<'a> {
    pub terminal: Terminal,
    pub cluster: &'a ClusterFlags,
    /// The package manager's API group, if it was named.
    pub group: Option<String>,
    /// The namespace that `1sctl` was given before the command's name.
    pub namespace: Option<&'a str>,
    /// Standard output is kept for JSON.
    pub json: bool,
}

impl Context<'_> {
    /// Whether this is `1sctl`, some of whose defaults differ.
    pub fn is_russian(&self) -> bool {
        self.terminal.0 == Language::Russian
    }

    pub async fn client(&self) -> Result<kube::Client, Message> {
        self.cluster.client(self.terminal).await
    }

    pub async fn manager(&self) -> Result<Manager, Message> {
        Ok(Manager::find(self.client().await?, self.group.as_deref()).await?)
    }

    /// For a chart, which needs no package manager to be there beforehand.
    pub async fn manager_or_none(&self) -> Result<Manager, Message> {
        Ok(Manager::find_or_await(self.client().await?, self.group.as_deref()).await?)
    }

    /// Prints `value` as JSON if that is wanted, and else the `text`.
    pub fn show(
        &self,
        value: &impl serde::Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<(), Message> {
        Ok(output::line(match self.json {
            true => serde_json::to_string_pretty(value).map_err(io::Error::from)?,
            false => text(),
        })?)
    }

    /// Says what was done: on standard output, unless that is kept for JSON.
    pub fn say(&self, message: Message) -> Result<(), Message> {
        self.print(self.terminal.text(message))
    }

    /// Like [`say`](Self::say), for a text that is already in the right language.
    pub fn print(&self, text: String) -> Result<(), Message> {
        match self.json {
            true => output::note(text),
            false => output::line(text)?,
        }
        Ok(())
    }

    /// A table of a maintainer's command. Those of `kubepkg` have wider gaps.
    pub fn wide_table(&self, header: Message, rows: &[Vec<String>]) -> String {
        let header = self.terminal.text(header);
        let gap = if self.is_russian() { 2 } else { 3 };
        output::table(&Vec::from_iter(header.split(' ')), rows, gap)
    }
}
