//! An update, a restore and an undo. Each prepares new data beside the old, and switches to it.

use std::time::Duration;

use manifest::display_name;
use serde_json::json;
use wording::{Message, message};

use super::actions::Action;
use super::base::Base;
use super::documents::Kind;
use super::following::{Ending, Waiting};
use super::login::Login;
use super::sources::Source;
use crate::Reporter;

pub struct Update {
    pub source: Source,
    /// The extension of this name is updated, and not the configuration.
    pub extension: Option<String>,
    /// The hours in which it may start, such as `23-5`. Such an update is not waited for.
    pub window: Option<String>,
}

pub struct Replacement<'a> {
    base: &'a Base,
    action: Action,
    source: Option<Source>,
    /// A person must agree to these, if there are any.
    pub consequences: Vec<Message>,
}

/// Only one earlier state is kept. After an undo or a restore it has the newest records.
fn loss_of_previous(base: &Base) -> Option<Message> {
    (base.previous().ok()).map(|state| message!("restore-drops", state))
}

pub async fn plan_update<'a>(
    base: &'a Base,
    update: Update,
    reporter: &dyn Reporter,
) -> Result<Replacement<'a>, Message> {
    base.ensure_made()?;
    let summary = base.summary(reporter).await?;
    let wanted = if update.extension.is_some() {
        "cfe"
    } else {
        "cf"
    };
    let (connection, stored) = (&base.connection, summary.file_names());
    update.source.check(connection, &[wanted], &stored).await?;
    let mut consequences = Vec::from_iter(loss_of_previous(base));
    if update.window.is_none() {
        consequences.extend(summary.people_to_end());
    }
    Ok(Replacement {
        base,
        consequences,
        action: Action {
            kind: Kind::Update,
            title: "Обновление от",
            spec: json!({"Расширение": update.extension, "ОкноРабот": update.window}),
        },
        source: Some(update.source),
    })
}

/// The source may be a dump of another infobase of the same server cluster.
pub async fn plan_restore<'a>(
    base: &'a Base,
    source: Source,
    reporter: &dyn Reporter,
) -> Result<Replacement<'a>, Message> {
    base.ensure_made()?;
    let summary = base.summary(reporter).await?;
    let mut stored = summary.file_names();
    if matches!(&source, Source::Stored(name) if !stored.contains(name)) {
        for other in Base::all(&base.connection).await? {
            if other.shares_servers_with(base) {
                stored.extend(other.summary(reporter).await?.file_names());
            }
        }
    }
    source.check(&base.connection, &["dt"], &stored).await?;
    let mut consequences = vec![message!(
        "restore-replaces",
        dump = source.name(),
        word = base.word()
    )];
    consequences.extend(loss_of_previous(base));
    consequences.extend(summary.people_to_end());
    Ok(Replacement {
        base,
        action: Action {
            kind: Kind::Restore,
            title: "Восстановление от",
            spec: json!({}),
        },
        source: Some(source),
        consequences,
    })
}

/// Back to before the last update or restore. A second undo goes forward again.
pub async fn plan_undo<'a>(
    base: &'a Base,
    reporter: &dyn Reporter,
) -> Result<Replacement<'a>, Message> {
    base.ensure_made()?;
    let mut consequences = vec![
        message!("undo-returns", state = base.previous()?),
        message!("undo-hides", word = base.word()),
    ];
    consequences.extend(base.summary(reporter).await?.people_to_end());
    Ok(Replacement {
        base,
        action: Action {
            kind: Kind::Restore,
            title: "Откат от",
            spec: json!({"Откатить": true}),
        },
        source: None,
        consequences,
    })
}

impl Replacement<'_> {
    /// People who are in may stay for `warning` after the lock. `login` is for a dump whose
    /// administrator is another.
    pub async fn carry_out(
        self,
        warning: Duration,
        login: Option<&Login>,
        waiting: Waiting<'_>,
    ) -> Result<(), Message> {
        let (base, mut action) = (self.base, self.action);
        action.spec["ПредупредитьЗаМинут"] = warning.as_secs().div_ceil(60).into();
        if let Some(login) = login {
            let secret = login.store(&base.connection).await?;
            action.spec["Администратор"] = display_name(&secret.json).into();
        }
        let mut staged = None;
        if let Some(source) = &self.source {
            let file = source.stage(&base.connection, base.server_cluster(), waiting.reporter);
            let file = file.await?;
            action.spec["Файл"] = file.field.clone();
            staged = Some(file);
        }
        let ending = match action.post(base).await {
            Ok(_) if action.spec["ОкноРабот"].is_string() => return Ok(()),
            Ok(mut document) => action.finish(base, &mut document, waiting).await?,
            Err(refusal) => Ending::Failed(refusal),
        };
        if let Some(staged) = staged {
            staged.clear().await;
        }
        match ending {
            Ending::Done => Ok(()),
            Ending::Failed(cause) => Err(message!("replace-failed", name = base.name(), cause)),
        }
    }
}
