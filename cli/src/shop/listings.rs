//! Tables of what is installed and what is on offer, and the subscriptions.

use std::path::PathBuf;

use anyhow::bail;
use kubepkg::Row;
use kubepkg::api::{GoDuration, RepositorySpec, RootTrust, SecretRef};

use super::{Language, Shop, words};
use crate::output;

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
            row.version.clone(),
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
    }
    let gap = if remarks.is_empty() { "" } else { "\n" };
    format!("{}{gap}{remarks}", table(header, rows.iter().map(line)))
}

/// A subscription, in either program's flags.
pub struct Subscription {
    pub name: String,
    pub url: String,
    pub priority: i32,
    pub interval: Option<GoDuration>,
    pub public_keys: Vec<PathBuf>,
    pub root_keys: Vec<PathBuf>,
    pub root_threshold: Option<u32>,
    pub allow_unsigned: bool,
    pub plain_http_registries: Vec<String>,
    pub secret: Option<SecretRef>,
    pub ca_files: Vec<PathBuf>,
}

impl Shop {
    pub async fn list(&self) -> anyhow::Result<()> {
        self.show(&self.manager.list().await?, |rows| {
            stock(self.language, rows)
        })
    }

    pub async fn search(&self, term: &str) -> anyhow::Result<()> {
        let offers = self.manager.offers().await?;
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
                        &offer.latest,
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
                row.version.clone(),
                language.phase(row.phase).to_owned(),
                row.created.clone(),
                note.join("; "),
            ]
        };
        self.show(&self.manager.history(name).await?, |rows| {
            table(header, rows.iter().map(line))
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

    pub async fn subscribe(&self, asked: Subscription) -> anyhow::Result<()> {
        let pems = |files| {
            anyhow::Ok(Vec::from_iter(
                crate::publishing::public_keys(files)?
                    .iter()
                    .map(signing::PublicKey::to_pem),
            ))
        };
        if asked.public_keys.is_empty() && asked.root_keys.is_empty() && !asked.allow_unsigned {
            bail!(self.language.pick(
                "say whom to trust: pass the publisher's key with --public-key FILE or --root-key FILE, or else --allow-unsigned",
                "укажите, кому верить: ключ поставщика в --ключ ФАЙЛ или --корневой-ключ ФАЙЛ, либо --без-подписи",
            ));
        }
        let authorities = asked
            .ca_files
            .iter()
            .map(userfiles::read_text)
            .collect::<Result<Vec<_>, _>>()?;
        let spec = RepositorySpec {
            url: asked.url,
            priority: asked.priority,
            interval: asked.interval,
            public_keys: pems(&asked.public_keys)?,
            trust: Some(RootTrust {
                root_keys: pems(&asked.root_keys)?,
                root_threshold: asked.root_threshold,
            })
            .filter(|root| !root.root_keys.is_empty()),
            allow_unsigned: asked.allow_unsigned,
            plain_http_registries: asked.plain_http_registries,
            secret_ref: asked.secret,
            ca_bundle: authorities.join("\n"),
        };
        let name = asked.name;
        let (count, warnings) = self.manager.add_repository(&name, spec).await?;
        warnings.iter().for_each(|warning| self.warn(warning));
        let noun = if count == 1 { "package" } else { "packages" };
        Ok(self.say(
            format!("repository {name} is added, with {count} {noun}"),
            format!("✓ Поставщик «{name}» проведён, позиций: {count}"),
        )?)
    }

    pub async fn unsubscribe(&self, name: &str) -> anyhow::Result<()> {
        self.manager.remove_repository(name).await?;
        Ok(self.say(
            format!("repository {name} is removed; its packages stay at their versions"),
            format!("✗ Поставщик «{name}» удалён; его пакеты остаются на своих версиях"),
        )?)
    }
}
