//! Marking, deleting and posting objects, and the files of sites.

use std::collections::BTreeMap;

use manifest::is_marked;
use operations::objects::transfer::{Download, Place, Upload};
use operations::objects::{self, Goal, Object, Posting};
use operations::scripts::Loading;
use operations::{DEFAULT_WAIT, Reporter, backup_file};
use wording::{Message, bail, ensure};

use super::said;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, done};
use crate::turns;

/// An object, and below it the data that would go with it.
fn with_losses(object: &Object, losses: &[Message]) -> Vec<Message> {
    let lost = losses
        .iter()
        .map(|loss| said("безвозвратно пропадёт").because(loss));
    [said(object.mention())].into_iter().chain(lost).collect()
}

/// Marks all that are selected, unless all are marked: then it lifts the marks.
pub async fn mark(job: &Job) -> Done {
    job.title("Пометка удаления");
    let (all, mut lines) = (job.objects().await?, Vec::new());
    let is_marking = !all.iter().all(|(_, object)| is_marked(&object.json));
    if is_marking {
        objects::ensure_swept(&all[0].1.kind, job)?;
        for (connection, object) in &all {
            lines.extend(with_losses(
                object,
                &objects::losses(connection, object).await,
            ));
        }
        job.confirm(
            "Пометить",
            "Пометить на удаление? Помеченное удаляется само, когда на него не остаётся ссылок.",
            &lines,
        )
        .await?;
    } else {
        lines.extend(all.iter().map(|(_, object)| said(object.mention())));
        job.confirm("Снять пометку", "Снять пометку удаления?", &lines)
            .await?;
    }
    for (connection, object) in &all {
        objects::mark(connection, object, is_marking).await?;
        job.progress(said(object.mention()));
    }
    done(if is_marking {
        "Пометка удаления установлена."
    } else {
        "Пометка удаления снята."
    })
}

pub async fn delete(job: &Job) -> Done {
    job.title("Удаление");
    let ((connection, kind), mut plans, mut lines) = (job.kind().await?, Vec::new(), Vec::new());
    for (namespace, name) in job.selected()? {
        let plan = objects::plan_deletion(&connection.within(namespace), &kind, name).await?;
        lines.extend(with_losses(&plan.object, &plan.losses));
        plans.push(plan);
    }
    job.confirm(
        "Удалить",
        "Удалить сразу, без пометки? Это нельзя отменить.",
        &lines,
    )
    .await?;
    let (mut going, mut failures) = (Vec::new(), Vec::new());
    for plan in plans {
        going.push(objects::delete(&connection, plan).await?);
    }
    let each = |outcome: Result<&Object, Message>| match outcome {
        Ok(object) => job.progress(said(format!(
            "{} {}",
            object.mention(),
            kind.gender.agree("удалён")
        ))),
        Err(cause) => failures.push(cause),
    };
    objects::wait(&connection, &mut going, Goal::Gone, DEFAULT_WAIT, job, each).await;
    match failures.is_empty() {
        true => done(format!("Удалено объектов: {}.", going.len())),
        false => Err(Message::join(failures, "\n")),
    }
}

pub async fn post_manifest(job: &Job) -> Done {
    const TEXT: &str = "Текст на языке 1С";
    const FILE: &str = "Или файл";
    job.title("Проведение манифеста");
    let dialog = Dialog::new("Провести", "Объекты с теми же именами будут заменены.").input(
        TEXT,
        Control::Lines,
        "",
    );
    let answers = job
        .ask(dialog.input(FILE, Control::File(".bsl,.os,.yaml,.yml,.json"), ""))
        .await?;
    let connection = job.everywhere().await?;
    let loading = Loading {
        parameters: &BTreeMap::new(),
        dictionary: &connection.dictionary,
        reporter: job,
    };
    let turn = turns::PROGRAMS.wait().await;
    let manifest = match (answers.flag(TEXT), answers.small_file(FILE)?) {
        (true, None) => loading.program(&answers.exact(TEXT), "Манифест")?,
        (false, Some(file)) => loading.file(&file)?,
        (true, Some(_)) => bail!("one-source"),
        (false, None) => bail!("no-source"),
    };
    drop(turn);
    let (all, _) = objects::translate(&connection, &[manifest]).await?;
    let (mut posting, tried, mut failed) = (Posting::new(&connection), all.len(), 0);
    for object in all {
        match posting.post(object).await {
            Ok((object, _)) => job.notice(said(format!(
                "{} {}",
                object.mention(),
                object.kind.gender.agree("проведён")
            ))),
            Err(cause) => {
                failed += 1;
                job.warning(cause);
            }
        }
    }
    ensure!(failed == 0, "partly-posted", failed, tried);
    done(format!("Проведено документов: {tried}."))
}

pub async fn upload_site(job: &Job) -> Done {
    const FILE: &str = "Копия сайта";
    job.title("Загрузка копии сайта");
    let dialog = Dialog::new(
        "Загрузить",
        "Сайт не изменится, пока вы не восстановите его из этой копии.",
    );
    let answers = job
        .ask(
            dialog
                .input(FILE, Control::File(""), "Архив .tar.gz без шифрования")
                .required(),
        )
        .await?;
    let (upload, place) = (
        Upload::open(&answers.needed_file(FILE)?, None)?,
        Place::Site(job.get("name")),
    );
    let arrived = upload
        .send(&job.connection().await?, place, false, job)
        .await?;
    done(format!("Файл {} загружен.", arrived.name))
}

pub async fn download_site(job: &Job) -> Done {
    job.title("Скачивание копии сайта");
    let (connection, slot) = (job.connection().await?, job.slot(job.get("file"))?);
    let download =
        Download::find(&connection, job.get("file"), Place::Site(job.get("name"))).await?;
    let receiving = download.receive(backup_file(&slot.path)?, job);
    job.app.files.while_room(receiving).await?;
    job.hand_over("Копия готова.", slot)
}
