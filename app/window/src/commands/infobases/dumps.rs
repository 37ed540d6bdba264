//! Making, fetching and deleting dumps.

use operations::infobases::{self, Base};

use super::base;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, done};

async fn fetch(job: &Job, base: &Base, file: &str) -> Done {
    let slot = job.slot(file)?;
    let download = infobases::download(base, file, slot.output(), job);
    job.app.files.while_room(download).await?;
    job.hand_over("Выгрузка готова.", slot)
}

pub async fn dump(job: &Job) -> Done {
    const DOWNLOAD: &str = "Скачать на этот компьютер";
    let base = base(job, "Выгрузка").await?;
    let dialog = Dialog::new(
        "Выгрузить",
        "Люди могут работать дальше. Выгрузка останется на узле.",
    );
    let answers = job.ask(dialog.input(DOWNLOAD, Control::Flag, "")).await?;
    let file = infobases::dump(&base, job.waiting()).await?;
    match answers.flag(DOWNLOAD) {
        true => fetch(job, &base, &file).await,
        false => done(format!("База «{}» выгружена в файл {file}.", base.name())),
    }
}

pub async fn download(job: &Job) -> Done {
    fetch(
        job,
        &base(job, "Скачивание выгрузки").await?,
        job.get("file"),
    )
    .await
}

/// With no file, it deletes the state that is kept for an undo.
pub async fn delete_dump(job: &Job) -> Done {
    let base = base(job, "Удаление выгрузки").await?;
    let names = Vec::from_iter(job.filled("file").map(str::to_owned));
    let removal = infobases::plan_dump_removal(&base, &names, names.is_empty(), job).await?;
    job.confirm("Удалить", "Это нельзя отменить:", &removal.losses)
        .await?;
    removal.carry_out(job.waiting()).await?;
    done("Удалено.")
}
