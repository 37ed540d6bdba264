//! Tables of what is installed and what is on offer.

use kubepkg::api::{Kept, Phase};
use kubepkg::{HistoryRow, RepositoryRow, Row, SearchResult};
use operations::packages;
use wording::{Message, message};

use super::Context;
use crate::output;
use crate::terminal::Terminal;

/// A cell that other people's text cannot break.
pub fn cell(text: &str) -> String {
    match text.replace(char::is_control, " ") {
        plain if plain.trim().is_empty() => "-".to_owned(),
        plain => plain,
    }
}

/// The `header` has a word for each column.
pub fn table<const N: usize>(
    terminal: Terminal,
    header: Message,
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let header = terminal.text(header);
    let rows = Vec::from_iter(rows.map(|row| row.iter().map(|text| cell(text)).collect()));
    output::table(&Vec::from_iter(header.split(' ')), &rows, 2)
}

/// A line for each remark, each after a line end.
pub fn lines(terminal: Terminal, remarks: impl IntoIterator<Item = Message>) -> String {
    let line = |remark| format!("\n{}", cell(&terminal.text(remark)));
    remarks.into_iter().map(line).collect()
}

/// A table, and after a blank line the remarks on it, if there are any.
fn with_remarks(terminal: Terminal, table: String, all: impl Iterator<Item = Message>) -> String {
    let remarks = lines(terminal, all);
    let gap = if remarks.is_empty() { "" } else { "\n" };
    table + gap + &remarks
}

/// A version, with its build if that is not its first.
pub fn with_build(version: &str, build: Option<u32>) -> Message {
    match build.filter(|build| *build > 1) {
        Some(build) => message!("version-with-build", version, build),
        None => Message::verbatim(version),
    }
}

/// What has left a package and was not deleted.
pub fn kept(name: &str, kept: &[Kept]) -> impl Iterator<Item = Message> {
    (kept.iter()).map(move |Kept { object, command }| message!("list-kept", name, object, command))
}

fn remarks(row: &Row) -> impl Iterator<Item = Message> {
    let mut notes = Vec::from_iter((!row.ready).then(|| row.message.clone()));
    notes.extend(row.warnings.iter().cloned());
    notes.extend(row.suspended.then(|| message!("list-suspended")));
    notes.extend(row.held.then(|| message!("list-held")));
    notes.extend((row.available.iter()).map(|version| message!("list-available", version)));
    let line = (!notes.is_empty()).then(|| Message::join(notes, "; "));
    let line = line.map(|notes| Message::verbatim(&row.name).because(notes));
    line.into_iter().chain(kept(&row.name, &row.kept))
}

/// The packages, and below them whatever needs a word of explanation.
pub fn package_table(terminal: Terminal, rows: &[Row]) -> String {
    let line = |row: &Row| {
        let revision = (row.revision != 0).then(|| row.revision.to_string());
        [
            row.name.clone(),
            terminal.text(with_build(&row.version, row.build)),
            revision.unwrap_or_default(),
            terminal.text(message!("list-ready", ready = row.ready)),
            terminal.text(row.state()),
        ]
    };
    let table = table(terminal, message!("list-header"), rows.iter().map(line));
    with_remarks(terminal, table, rows.iter().flat_map(remarks))
}

pub async fn list(context: &Context<'_>) -> Result<(), Message> {
    let rows = context.manager().await?.list().await?;
    context.show(&rows, || package_table(context.terminal, &rows))
}

pub async fn search(context: &Context<'_>, term: &str) -> Result<(), Message> {
    let terminal = context.terminal;
    let found = packages::search(&context.manager().await?, term, &terminal).await?;
    let line = |found: &SearchResult| {
        [
            found.name.clone(),
            terminal.text(with_build(&found.latest, Some(found.build))),
            found.repository.clone(),
            found.description.clone(),
        ]
    };
    context.show(&found, || {
        table(terminal, message!("search-header"), found.iter().map(line))
    })
}

fn phase(phase: Phase) -> Message {
    match phase {
        Phase::Applying => message!("history-applying"),
        Phase::Applied => message!("history-applied"),
        Phase::Failed => message!("history-failed"),
        Phase::Superseded => message!("history-superseded"),
    }
}

pub async fn history(context: &Context<'_>, name: &str) -> Result<(), Message> {
    let (manager, terminal) = (context.manager().await?, context.terminal);
    let (rows, left) = tokio::try_join!(manager.history(name), manager.kept(name))?;
    let line = |row: &HistoryRow| {
        let restored = row
            .restored_from
            .map(|from| message!("history-restores", from));
        let cause = row.message.clone();
        [
            row.revision.to_string(),
            terminal.text(with_build(&row.version, row.build)),
            terminal.text(phase(row.phase)),
            row.created.clone(),
            terminal.text(Message::join(restored.into_iter().chain(cause), "; ")),
        ]
    };
    context.show(&rows, || {
        let table = table(terminal, message!("history-header"), rows.iter().map(line));
        with_remarks(terminal, table, kept(name, &left))
    })
}

pub fn repositories(context: &Context<'_>, rows: &[RepositoryRow]) -> Result<(), Message> {
    let terminal = context.terminal;
    let line = |row: &RepositoryRow| {
        [
            row.name.clone(),
            row.priority.to_string(),
            row.packages.to_string(),
            terminal.text(message!("list-ready", ready = row.ready)),
            row.url.clone(),
        ]
    };
    let remark = |row: &RepositoryRow| {
        let message = (row.message.as_ref()).filter(|_| !row.ready || row.has_remarks)?;
        Some(Message::verbatim(&row.name).because(message))
    };
    context.show(&rows, || {
        let table = table(terminal, message!("repo-header"), rows.iter().map(line));
        with_remarks(terminal, table, rows.iter().filter_map(remark))
    })
}
