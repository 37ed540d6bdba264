//! The node's backups, on its second disk and in a storage.

use std::num::NonZeroU32;

use operations::node::{self, Fetch, Node, Source};
use presentation::node::disk_content;
use presentation::{moment, size};
use protocol::backup::Plan;
use protocol::storage::{Login, Protocol, Retention, Storage};
use wording::{Context, Message, message};

use super::node::{interruption, named, rebooted, wait};
use super::said;
use crate::dialog::{Control, Dialog, KEY};
use crate::jobs::{Done, Job, done};

const TIME: &str = "Время";

/// The node with the administrator's key, which a window in a pod must ask for each time.
async fn keyed(job: &Job, node: Node) -> Result<Node, Message> {
    let Some((served, _)) = job.served() else {
        return Ok(node);
    };
    // The node, and not the key, says who may do this.
    node.status().await?;
    let intro = "Копии шифруются и открываются только этим ключом. Узел его не хранит.";
    let hint = "Тот файл, с которым вы вошли в первый раз";
    let dialog = Dialog::new("Далее", intro).input(KEY, Control::Key, hint);
    let key = job.ask(dialog.required()).await?.key()?;
    let node = served.node_with(key.context(|| message!("not-filled", field = KEY))?)?;
    node.status().await?;
    Ok(node)
}

/// A stored one or a remote one, or else a new one.
pub async fn download(job: &Job) -> Done {
    job.title("Скачивание копии");
    let (node, stored, remote) = (
        keyed(job, job.node().await?).await?,
        job.filled("stored"),
        job.filled("remote"),
    );
    let name = match (stored, remote) {
        (Some(name), _) => name.to_owned(),
        (_, Some(name)) => (node.remote_copy(name).await?.file).unwrap_or(name.replace('/', "-")),
        _ => format!(
            "{}-{}.backup",
            job.filled("worker").unwrap_or("assnetes"),
            jiff::Zoned::now().strftime("%Y%m%d-%H%M%S")
        ),
    };
    let slot = job.slot(&name)?;
    let file = Some(slot.path.clone());
    let fetch = async {
        if let Some(name) = remote {
            return node
                .fetch_remote_copy(name, file, None, job)
                .await
                .map(drop);
        }
        let (stored, backup_key) = (stored.map(str::to_owned), None);
        let fetch = Fetch {
            worker: job.filled("worker").map(str::to_owned),
            file,
            stored,
            backup_key,
        };
        node.fetch_backup(fetch, job).await.map(drop)
    };
    job.app.files.while_room(fetch).await?;
    job.hand_over(
        "Копия проверена. Сохраните её: окно хранит файл недолго.",
        slot,
    )
}

pub async fn store(job: &Job) -> Done {
    job.title("Копия на второй диск");
    done(format!(
        "Сделана копия {}.",
        job.node().await?.store_backup().await?
    ))
}

pub async fn schedule(job: &Job) -> Done {
    const DISK: &str = "Диск";
    const HOURS: &str = "Каждые, часов";
    const KEEP: &str = "Хранить копий";
    job.title("Расписание копий");
    let node = job.node().await?;
    let overview = node.backups().await?;
    let mut disks = overview.disks;
    disks.sort_by_key(|disk| (!disk.for_backups, !disk.blank));
    let choices = disks.iter().map(|disk| {
        (
            disk.name.clone(),
            format!("{}, {}, {}", disk.name, size(disk.size), disk_content(disk)),
        )
    });
    let at = overview
        .plan
        .and_then(|plan| plan.at)
        .unwrap_or(jiff::civil::time(3, 0, 0, 0));
    let dialog = Dialog::new(
        "Включить",
        "Копии делаются на второй диск узла. Первая сделается сразу.",
    )
    .input(
        DISK,
        Control::Choice(choices.collect()),
        "Если список пуст, подключите к машине узла второй диск",
    )
    .required()
    .input(HOURS, Control::Count, "")
    .required()
    .initially(
        overview
            .plan
            .map_or(24, |plan| plan.every_minutes.get().div_ceil(60)),
    )
    .input(TIME, Control::Time, "От него считаются часы, по поясу узла")
    .required()
    .initially(at.strftime("%H:%M"))
    .input(KEEP, Control::Count, "")
    .required()
    .initially(overview.plan.map_or(7, |plan| plan.keep.get()));
    let answers = job.ask(dialog).await?;
    let minutes = answers
        .needed::<u32>(HOURS)?
        .checked_mul(60)
        .and_then(NonZeroU32::new);
    let plan = Plan {
        every_minutes: minutes
            .context(|| message!("bad-value", field = HOURS, text = answers.exact(HOURS)))?,
        from: jiff::Timestamp::now(),
        at: Some(answers.needed(TIME)?),
        keep: answers.needed(KEEP)?,
    };
    let erased = disks
        .into_iter()
        .find(|disk| disk.name == answers.exact(DISK) && !disk.for_backups);
    let losses = erased.iter().map(|disk| {
        said(format!(
            "диск {} ({}, {}) будет стёрт",
            disk.name,
            size(disk.size),
            disk_content(disk)
        ))
    });
    job.confirm(
        "Стереть диск",
        "Это нельзя отменить:",
        &Vec::from_iter(losses),
    )
    .await?;
    let node = keyed(job, job.node().await?).await?;
    node.begin_schedule(plan, erased.map(|disk| disk.name))
        .await?;
    done(presentation::node::schedule(plan))
}

pub async fn unschedule(job: &Job) -> Done {
    job.title("Отмена расписания");
    job.confirm(
        "Отменить расписание",
        "Сделанные копии останутся.",
        &[said("новые копии на второй диск делаться не будут")],
    )
    .await?;
    job.node().await?.end_schedule().await?;
    done("Расписание отменено.")
}

pub async fn restore(job: &Job) -> Done {
    const FILE: &str = "Файл копии";
    job.title("Восстановление узла");
    let stored = job
        .filled("stored")
        .map(|name| Source::Stored(name.to_owned()));
    let kept = stored.or(job
        .filled("remote")
        .map(|name| Source::Remote(name.to_owned())));
    let mut dialog = Dialog::new(
        "Далее",
        "Пока ничего не меняется: сначала копия будет опознана.",
    );
    if kept.is_none() {
        dialog = dialog.input(FILE, Control::File(".backup"), "").required();
    }
    let dialog = match job.served() {
        Some(_) => (dialog.input(KEY, Control::Key, "Тот, которым зашифрована копия")).required(),
        None => dialog.input(
            KEY,
            Control::Key,
            "Только если копию делали с другого компьютера",
        ),
    };
    let answers = job.ask(dialog).await?;
    let source = kept.map_or_else(|| answers.needed_file(FILE).map(Source::File), Ok)?;
    let mut node = job.node().await?;
    let plan = node.plan_restore(source, answers.key()?.as_ref()).await?;
    let (own, name, time) = (
        named(job, &node),
        &plan.header.node,
        moment(plan.header.time),
    );
    let loss = said(format!(
        "все базы, сайты и настройки {own}, вместе с пользователями, пропадут, а вместо них будут данные узла {name} на {time}"
    ));
    job.confirm(
        "Заменить все данные",
        "Это нельзя отменить:",
        &[loss, interruption(job, &node)],
    )
    .await?;
    node.restore(plan, wait(job), job).await?;
    rebooted(job, "Узел восстановлен из копии.")
}

pub async fn connect_storage(job: &Job) -> Done {
    const KIND: &str = "Вид";
    const ADDRESS: &str = "Адрес";
    const REGION: &str = "Регион S3";
    const USER: &str = "Имя или идентификатор ключа";
    const PASSWORD: &str = "Пароль или секретный ключ";
    const KEPT: [&str; 3] = ["Хранить за дни", "Хранить за недели", "Хранить за месяцы"];
    job.title("Подключение хранилища");
    let node = job.node().await?;
    let present = node.storage_terms().await?;
    let kept = present.as_ref().map(|it| it.storage.retention);
    let Retention {
        days,
        weeks,
        months,
    } = kept.unwrap_or_default();
    let usual = [days, weeks, months];
    let dialog = Dialog::new(
        "Подключить",
        "Туда каждый день будут уходить зашифрованные копии узла и выгрузки баз.",
    )
    .input(KIND, Control::choice(&["S3", "WebDAV"]), "")
    .input(
        ADDRESS,
        Control::Text,
        "Папка WebDAV, а для S3 — https://сервер/бакет",
    )
    .required()
    .initially(present.as_ref().map_or("", |it| &it.storage.address))
    .input(REGION, Control::Text, "")
    .required()
    .initially("us-east-1")
    .input(USER, Control::Text, "")
    .required()
    .input(PASSWORD, Control::Password, "")
    .required()
    .input(TIME, Control::Time, "По поясу узла")
    .required()
    .initially(present.map_or("04:00".to_owned(), |it| it.at.strftime("%H:%M").to_string()));
    let with_count = |dialog: Dialog, (label, usual)| {
        dialog
            .input(label, Control::Count, "По одной копии")
            .required()
            .initially(usual)
    };
    let answers = job
        .ask(KEPT.into_iter().zip(usual).fold(dialog, with_count))
        .await?;
    let [days, weeks, months] = KEPT.map(|label| answers.needed(label));
    let storage = Storage {
        protocol: if answers.exact(KIND) == "S3" {
            Protocol::S3 {
                region: answers.needed(REGION)?,
            }
        } else {
            Protocol::WebDav
        },
        address: answers.needed(ADDRESS)?,
        retention: Retention {
            days: days?,
            weeks: weeks?,
            months: months?,
        },
    };
    node::check_storage(&storage, job)?;
    let login = Login {
        user: answers.needed(USER)?,
        password: answers.needed(PASSWORD)?,
    };
    let at = answers.needed(TIME)?;
    let terms = [
        said(presentation::node::storage_plan(&storage, at)),
        said("копии этого узла, которые уже лежат там сверх этого, будут удалены"),
    ];
    job.confirm("Подключить", "Проверьте сроки хранения:", &terms)
        .await?;
    let node = keyed(job, job.node().await?).await?;
    node.connect_storage(storage, login, at).await?;
    done("Хранилище работает.")
}

pub async fn send(job: &Job) -> Done {
    job.title("Копия в хранилище");
    done(format!(
        "Отправлена копия {}.",
        job.node().await?.send_backup().await?
    ))
}

pub async fn delete_copy(job: &Job) -> Done {
    job.title("Удаление копии");
    let node = job.node().await?;
    let copy = node.remote_copy(job.get("remote")).await?;
    job.confirm(
        "Удалить",
        "Это нельзя отменить:",
        &[said(format!(
            "пропадёт копия {}, {}",
            copy.name,
            size(copy.size)
        ))],
    )
    .await?;
    node.delete_remote_copy(&copy).await?;
    done("Копия удалена.")
}

pub async fn disconnect_storage(job: &Job) -> Done {
    job.title("Отключение хранилища");
    job.confirm(
        "Отключить",
        "Сделанные копии останутся в нём.",
        &[said("узел забудет пароль и больше ничего туда не отправит")],
    )
    .await?;
    job.node().await?.disconnect_storage().await?;
    done("Хранилище отключено.")
}
