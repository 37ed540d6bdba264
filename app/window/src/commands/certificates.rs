//! HTTPS on the appliance.

use operations::https::{Https, LETS_ENCRYPT, NewOrder, Upload};
use wording::{Message, Worded};

use super::said;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, done};

const NAMES: &str = "Имена";

async fn https(job: &Job, title: &str) -> Result<Https, Message> {
    job.title(title);
    Https::of(job.client().await?).await
}

pub async fn download_authority(job: &Job) -> Done {
    let (https, slot) = (
        https(job, "Сертификат узла").await?,
        job.slot("assnetes.crt")?,
    );
    https.authority().await?.save(&slot.path, false)?;
    job.hand_over(
        "Установите его на каждом компьютере в «Доверенные корневые центры сертификации».",
        slot,
    )
}

pub async fn replace_authority(job: &Job) -> Done {
    let https = https(job, "Новый удостоверяющий центр").await?;
    let loss = said(
        "пока на компьютер не поставят новый сертификат, браузер там будет предупреждать, а тонкий клиент не подключится",
    );
    let dialog = Dialog::new("Заменить центр", "Прежний центр будет удалён.").consequences(&[loss]);
    let answers = job
        .ask(dialog.input(
            NAMES,
            Control::Text,
            "Ваши домены через запятую, кроме имени узла",
        ))
        .await?;
    https.replace_authority(&answers.list(NAMES)).await?;
    download_authority(job).await
}

pub async fn upload(job: &Job) -> Done {
    const FILES: [&str; 3] = ["Сертификат или PFX", "Ключ", "Цепочка"];
    const PASSWORD: &str = "Пароль PFX";
    let https = https(job, "Загрузка сертификата").await?;
    let dialog = Dialog::new(
        "Загрузить",
        "Он будет отвечать за все имена, которые в нём есть.",
    )
    .input(FILES[0], Control::File(""), "")
    .required()
    .input(FILES[1], Control::File(""), "Если он в отдельном файле")
    .input(FILES[2], Control::File(""), "Если она в отдельном файле")
    .input(PASSWORD, Control::Password, "");
    let answers = job.ask(dialog).await?;
    let files = FILES
        .into_iter()
        .filter_map(|label| answers.small_file(label).transpose());
    let upload = Upload::read(
        &files.collect::<Result<Vec<_>, _>>()?,
        &answers.exact(PASSWORD),
    );
    let names = https
        .upload(upload.map_err(|error| error.message())?)
        .await?
        .names;
    done(format!("Загружен сертификат для {}.", names.join(", ")))
}

pub async fn order(job: &Job) -> Done {
    const EMAIL: &str = "Почта";
    const SERVER: &str = "Сервер ACME";
    let https = https(job, "Заказ сертификата").await?;
    let dialog = Dialog::new(
        "Принять условия и заказать",
        "Заказывая сертификат, вы принимаете условия этого сервера. Узел будет продлевать его сам.",
    )
    .input(
        NAMES,
        Control::Text,
        "Через запятую; они должны вести из интернета на порт 80 узла",
    )
    .required()
    .input(EMAIL, Control::Text, "Куда серверу писать о сертификате")
    .input(SERVER, Control::Text, "")
    .required()
    .initially(LETS_ENCRYPT);
    let answers = job.ask(dialog).await?;
    let order = NewOrder::new(
        &answers.list(NAMES),
        &answers.needed(SERVER)?,
        answers.text(EMAIL).as_deref(),
    )?;
    done(format!(
        "Получен сертификат для {}.",
        https.order(order).await?.names.join(", ")
    ))
}

pub async fn remove(job: &Job) -> Done {
    let https = https(job, "Удаление сертификата").await?;
    let all = https.named(job.selected_name()?).await?;
    let losses = all.iter().map(|one| {
        said(format!(
            "пропадёт сертификат для {} вместе с ключом",
            one.names.join(", ")
        ))
    });
    job.confirm("Удалить", "Это нельзя отменить:", &Vec::from_iter(losses))
        .await?;
    for one in &all {
        https.remove(one).await?;
    }
    done("Сертификат удалён.")
}

pub async fn redirect(job: &Job) -> Done {
    let https = https(job, "Только HTTPS").await?;
    let mut plain = https.plain(None).await?;
    plain.retain(|one| !one.is_deliberate);
    let lines = plain.iter().map(|one| {
        said(format!(
            "перестанет открываться без шифрования {}",
            one.address
        ))
    });
    job.confirm(
        "Включить",
        "Тонкие клиенты должны уже доверять сертификату и ходить по адресу с https://.",
        &Vec::from_iter(lines),
    )
    .await?;
    for one in &plain {
        https.redirect(one).await?;
    }
    done(format!(
        "Переведено на HTTPS баз и сайтов: {}.",
        plain.len()
    ))
}
