//! Tables of what is installed and what is on offer.

use kubepkg::Row;
use kubepkg::api::Kept;

use super::{Language, Shop, words};
use crate::output;
use crate::shop::Words;

/// A cell that other people's text cannot break.
pub fn cell(text: &str) -> String {
    let plain: String = text
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    if plain.trim().is_empty() {
        "-".to_owned()
    } else {
        plain
    }
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows
        .into_iter()
        .map(|row| row.iter().map(|text| cell(text)).collect());
    output::table(&header, &Vec::from_iter(rows), 2)
}

/// A version, with its build if that is not its first.
pub fn with_build(language: Language, version: &str, build: Option<u32>) -> String {
    match build.filter(|build| *build > 1) {
        Some(build) => format!("{version} ({} {build})", language.pick("build", "сборка")),
        None => version.to_owned(),
    }
}

/// Lines, each after a line end, on what has left a package and was not deleted.
pub fn kept(language: Language, name: &str, kept: &[Kept]) -> String {
    let lines = kept.iter().map(|Kept { object, command }| {
        let (object, command) = (cell(object), cell(command));
        language.pick(
            format!("\n{name}: {object} was kept; to delete it: {command}"),
            format!("\n{name}: {object} сохранён; удалить: {command}"),
        )
    });
    lines.collect()
}

/// The packages, and below them whatever needs a word of explanation.
pub fn stock(language: Language, rows: &[Row]) -> String {
    let header = language.pick(
        ["NAME", "VERSION", "REVISION", "READY", "REASON"],
        ["НАИМЕНОВАНИЕ", "ВЕРСИЯ", "РЕДАКЦИЯ", "ГОТОВ", "СОСТОЯНИЕ"],
    );
    let line = |row: &Row| {
        let revision = if row.revision == 0 {
            String::new()
        } else {
            row.revision.to_string()
        };
        let state = language
            .pick(row.reason.as_str(), words::state(row))
            .to_owned();
        [
            row.name.clone(),
            with_build(language, &row.version, row.build),
            revision,
            language.yes_no(row.ready),
            state,
        ]
    };
    let mut remarks = String::new();
    for row in rows {
        let held = row
            .held
            .then(|| language.pick("held", "закреплён").to_owned());
        let update = row.available.as_ref().map(|version| {
            language.pick(
                format!("{version} is available"),
                format!("есть версия {version}"),
            )
        });
        let trouble = (!row.ready).then(|| row.message.clone());
        let notes = Vec::from_iter(
            trouble
                .into_iter()
                .chain(row.warnings.clone())
                .chain(held)
                .chain(update),
        );
        if !notes.is_empty() {
            remarks += &format!("\n{}: {}", row.name, cell(&notes.join("; ")));
        }
        remarks += &kept(language, &row.name, &row.kept);
    }
    let gap = if remarks.is_empty() { "" } else { "\n" };
    format!("{}{gap}{remarks}", table(header, rows.iter().map(line)))
}

impl Shop {
    pub async fn list(&self) -> anyhow::Result<()> {
        self.show(&self.manager.list().await?, |rows| {
            stock(self.language, rows)
        })
    }

    pub async fn search(&self, term: &str) -> anyhow::Result<()> {
        let offers = self.manager.indexes().await?;
        offers
            .warnings
            .iter()
            .for_each(|warning| self.warn(warning));
        let found = offers.search(term)?;
        if let (true, Some(nearest)) = (found.is_empty(), offers.nearest(term)) {
            output::note(self.language.pick(
                format!("nothing is found; did you mean {nearest}?"),
                format!("ничего не найдено; может быть, «{nearest}»?"),
            ));
        }
        let header = self.language.pick(
            ["NAME", "LATEST", "REPOSITORY", "DESCRIPTION"],
            ["НАИМЕНОВАНИЕ", "ПОСЛЕДНЯЯ", "ПОСТАВЩИК", "ОПИСАНИЕ"],
        );
        self.show(&found, |found| {
            table(
                header,
                found.iter().map(|offer| {
                    [
                        &offer.name,
                        &with_build(self.language, &offer.latest, Some(offer.build)),
                        &offer.repository,
                        &offer.description,
                    ]
                    .map(String::clone)
                }),
            )
        })
    }

    pub async fn history(&self, name: &str) -> anyhow::Result<()> {
        let language = self.language;
        let header = language.pick(
            ["REVISION", "VERSION", "PHASE", "CREATED", "NOTE"],
            ["РЕДАКЦИЯ", "ВЕРСИЯ", "СОСТОЯНИЕ", "СОЗДАНА", "ПРИМЕЧАНИЕ"],
        );
        let line = |row: &kubepkg::HistoryRow| {
            let restored = row.restored_from.map(|from| {
                language.pick(
                    format!("restores revision {from}"),
                    format!("сторно к редакции {from}"),
                )
            });
            let note = Vec::from_iter(
                restored
                    .into_iter()
                    .chain(Some(row.message.clone()).filter(|message| !message.is_empty())),
            );
            [
                row.revision.to_string(),
                with_build(language, &row.version, row.build),
                language.phase(row.phase).to_owned(),
                row.created.clone(),
                note.join("; "),
            ]
        };
        let (rows, left) = tokio::try_join!(self.manager.history(name), self.manager.kept(name))?;
        self.show(&rows, |rows| {
            let gap = if left.is_empty() { "" } else { "\n" };
            table(header, rows.iter().map(line)) + gap + &kept(language, name, &left)
        })
    }

    pub async fn repositories(&self) -> anyhow::Result<()> {
        let language = self.language;
        let header = language.pick(
            ["NAME", "PRIORITY", "PACKAGES", "READY", "URL"],
            ["ПОСТАВЩИК", "ПРИОРИТЕТ", "ПОЗИЦИЙ", "ГОТОВ", "АДРЕС"],
        );
        let line = |row: &kubepkg::RepositoryRow| {
            [
                row.name.clone(),
                row.priority.to_string(),
                row.packages.to_string(),
                language.yes_no(row.ready),
                row.url.clone(),
            ]
        };
        self.show(&self.manager.repositories().await?, |rows| {
            let noteworthy = rows
                .iter()
                .filter(|row| !row.message.is_empty() && (!row.ready || row.message.contains(';')));
            let remarks: String = noteworthy
                .map(|row| format!("\n{}: {}", row.name, cell(&row.message)))
                .collect();
            format!(
                "{}{}{remarks}",
                table(header, rows.iter().map(line)),
                if remarks.is_empty() { "" } else { "\n" }
            )
        })
    }
}
