//! Buying, going back, writing off, and suppliers.

use kubepkg::{Access, Effect, InstallPlan, ObjectChange, RemovalOptions};
use operations::packages::{self, InstallOptions, Planner};
use operations::repositories::Change;
use operations::{DEFAULT_WAIT, Reporter};
use wording::Message;

use super::said;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, done};

fn estimate(plan: &InstallPlan) -> Vec<Message> {
    let changing = plan.steps.iter().filter(|step| plan.changes(step));
    let line = changing.map(|step| {
        let (name, to) = (&step.name, &step.to);
        let why = if step.requested {
            ""
        } else {
            ", он нужен другим"
        };
        said(match &step.from {
            None => format!("закупить {name} {to}{why}"),
            Some(from) if from == to => format!("перепровести {name} {to}{why}"),
            Some(from) => format!("заменить {name} {from} на {to}{why}"),
        })
    });
    line.collect()
}

fn consequences(changes: &[ObjectChange]) -> Vec<Message> {
    let line = |ObjectChange { object, effect, .. }: &ObjectChange| match effect {
        Effect::Delete => Some(said(format!("будет удалён объект {object}"))),
        Effect::Leave(_) => Some(said(format!("останется без пакета {object}"))),
        Effect::Note(remark) | Effect::Refuse(remark) => Some(said(object).because(remark)),
        Effect::Create | Effect::Update(_) | Effect::Hook(_) => None,
    };
    changes.iter().filter_map(line).collect()
}

pub async fn buy(job: &Job) -> Done {
    const VERSION: &str = "Версия";
    const MEMO: &str = "Служебная записка";
    let (name, manager) = (job.selected_name()?, job.manager().await?);
    job.title(format!("Закупка: {name}"));
    let offers = packages::search(&manager, name, job).await?.into_iter();
    let versions = offers
        .filter(|offer| offer.name == name)
        .flat_map(|offer| offer.versions);
    let dialog = Dialog::new(
        "Составить смету",
        "Денег это не стоит. Сначала вы увидите смету.",
    )
    .input(
        VERSION,
        Control::one_of(versions),
        "Иначе самая новая из подходящих",
    )
    .input(
        MEMO,
        Control::Text,
        "Нужна, если производственный календарь запрещает выкатки; действует час",
    );
    let answers = job.ask(dialog).await?;
    let options = InstallOptions {
        packages: vec![
            answers
                .text(VERSION)
                .map_or(name.to_owned(), |version| format!("{name}@{version}")),
        ],
        repository: job.filled("supplier").map(str::to_owned),
        annotations: answers
            .text(MEMO)
            .map(packages::memo_annotations)
            .unwrap_or_default(),
        ..InstallOptions::default()
    };
    let plan = Planner::new(&manager, options, job)
        .await?
        .plan(job)
        .await?;
    let changes = packages::upgrade_consequences(&manager, &plan, &Access::default(), job).await;
    job.confirm(
        "Закупить",
        "Смета:",
        &[estimate(&plan), consequences(&changes)].concat(),
    )
    .await?;
    let rows = packages::wait(&manager, &manager.install(&plan).await?, DEFAULT_WAIT, job).await?;
    for (name, notes) in packages::notes(&manager, &plan, &rows, job).await {
        job.notice(said(name).because(Message::quote(notes)));
    }
    done(format!("Пакет {name} проведён."))
}

pub async fn roll_back(job: &Job) -> Done {
    let (name, manager) = (job.selected_name()?, job.manager().await?);
    job.title(format!("Сторно: {name}"));
    let target = manager
        .rollback_target(name, job.get("revision").parse().ok())
        .await?;
    let (revision, version) = (target.revision, &target.version);
    let mut lines = vec![said(format!(
        "пакет {name} вернётся к редакции {revision}, версии {version}"
    ))];
    lines.extend(consequences(
        &packages::rollback_consequences(&manager, name, revision, job).await,
    ));
    job.confirm("Сторнировать", "Вот что произойдёт:", &lines)
        .await?;
    packages::wait(
        &manager,
        &[manager.rollback(name, &target).await?],
        DEFAULT_WAIT,
        job,
    )
    .await?;
    done(format!("Пакет {name} вернулся к версии {version}."))
}

pub async fn hold(job: &Job) -> Done {
    let (name, manager) = (job.selected_name()?, job.manager().await?);
    job.title(format!("Закрепление версии: {name}"));
    let is_held = manager
        .list()
        .await?
        .iter()
        .any(|row| row.name == name && row.held);
    manager.hold(name, !is_held).await?;
    done(format!(
        "Пакет {name} {}.",
        if is_held {
            "снова обновляется сам"
        } else {
            "останется на этой версии"
        }
    ))
}

pub async fn suspend(job: &Job) -> Done {
    let (name, manager) = (job.selected_name()?, job.manager().await?);
    job.title(format!("Приостановка: {name}"));
    let rows = manager.list().await?;
    let is_suspended = rows.iter().any(|row| row.name == name && row.suspended);
    manager.suspend(name, !is_suspended).await?;
    done(match is_suspended {
        true => format!("Пакет {name} возобновлён."),
        false => format!("Пакет {name} приостановлен: он не обновляется и не исправляется."),
    })
}

pub async fn remove(job: &Job) -> Done {
    job.title("Списание");
    let names = Vec::from_iter(job.selected()?.into_iter().map(|(_, name)| name.to_owned()));
    let manager = job.manager().await?;
    let plan = manager
        .plan_removal(&names, RemovalOptions::default())
        .await?;
    let mut lines = vec![said(format!("будут списаны: {}", names.join(", ")))];
    lines.extend(
        plan.lost
            .iter()
            .map(|(object, _)| said(format!("безвозвратно пропадёт {object}"))),
    );
    lines.extend(
        plan.kept
            .iter()
            .map(|kept| said(format!("останется {}", kept.object))),
    );
    job.confirm("Списать", "Вот что произойдёт:", &lines)
        .await?;
    packages::wait(&manager, &manager.remove(&plan).await?, DEFAULT_WAIT, job).await?;
    done(format!("Списано: {}.", names.join(", ")))
}

pub async fn add_supplier(job: &Job) -> Done {
    const NAME: &str = "Наименование";
    const ADDRESS: &str = "Адрес прайс-листа";
    const KEY: &str = "Открытый ключ";
    const PRIORITY: &str = "Приоритет";
    job.title("Новый поставщик");
    let dialog = Dialog::new(
        "Добавить",
        "Его пакеты смогут делать в кластере всё. Ключ получите у него самого.",
    )
    .input(NAME, Control::Text, "")
    .required()
    .input(ADDRESS, Control::Text, "Оканчивается на index.yaml")
    .required()
    .input(KEY, Control::File(".pub,.pem"), "")
    .required()
    .input(
        PRIORITY,
        Control::Text,
        "Из поставщиков одного пакета виден только старший",
    );
    let (answers, manager) = (job.ask(dialog).await?, job.manager().await?);
    let change = Change {
        name: manifest::api_name(&answers.exact(NAME)),
        url: answers.needed(ADDRESS)?,
        priority: answers.parsed(PRIORITY)?,
        public_keys: Vec::from_iter(answers.small_file(KEY)?),
        ..Change::default()
    };
    let plan = change.plan(&manager).await?;
    job.confirm(
        "Заменить",
        "Такой поставщик уже есть, и доверие к нему ослабнет:",
        &plan.weakenings,
    )
    .await?;
    done(format!(
        "Поставщик добавлен, пакетов у него: {}.",
        plan.apply(&manager, job).await?
    ))
}

pub async fn remove_supplier(job: &Job) -> Done {
    let name = job.selected_name()?;
    job.title(format!("Удаление поставщика: {name}"));
    job.confirm(
        "Удалить",
        "Закупленное останется.",
        &[said(format!(
            "новых версий от поставщика {name} больше не будет"
        ))],
    )
    .await?;
    job.manager().await?.remove_repository(name).await?;
    done(format!("Поставщик {name} удалён."))
}
