//! How the node and the office's computers get into an infobase.

use operations::infobases::{self, Login};

use super::{PASSWORD, USER, base};
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, Outcome, done};

pub async fn set_login(job: &Job) -> Done {
    base(job, "Администратор").await?;
    let dialog = Dialog::new(
        "Записать",
        "Под этим именем узел делает выгрузки, обновления и блокировки.",
    );
    let answers = job
        .ask(dialog.input(USER, Control::Text, "").required().input(
            PASSWORD,
            Control::Password,
            "",
        ))
        .await?;
    let (base, login) = (
        job.base().await?,
        Login {
            user: answers.needed(USER)?,
            password: answers.exact(PASSWORD),
        },
    );
    infobases::set_login(&base, &login, job.waiting()).await?;
    done(format!(
        "Узел входит в базу «{}» как {}.",
        base.name(),
        login.user
    ))
}

pub async fn access(job: &Job) -> Done {
    const OPEN: &str = "Пускать Конфигуратор и тонкий клиент";
    const SHOW: &str = "Показать пароль администратора кластера";
    let base = base(job, "Доступ для Конфигуратора").await?;
    let mut access = base.access().await?;
    let intro = format!(
        "Это касается всех баз кластера серверов «{}». Если доступ закрыть, сеансы этих программ оборвутся.",
        base.server_cluster()
    );
    let dialog = Dialog::new("Применить", intro).input(OPEN, Control::Flag, "");
    let dialog = dialog
        .initially(if access.is_ordered() { "on" } else { "" })
        .input(SHOW, Control::Flag, "");
    let answers = job.ask(dialog).await?;
    if answers.flag(OPEN) {
        access.open(job.waiting()).await?;
    } else if access.is_ordered() {
        access.close(job.waiting()).await?;
    }
    let record = |it: infobases::HostRecord| {
        (
            "В DNS офиса",
            format!("{} {}, порты {}", it.address, it.name, it.ports),
        )
    };
    let mut facts = Vec::from_iter(access.records().into_iter().map(record));
    facts.extend(
        base.connection_string()
            .filter(|_| access.is_open())
            .map(|it| ("Строка соединения", it)),
    );
    if answers.flag(SHOW) {
        let Login { user, password } = access.login().await?;
        facts.extend([("Администратор кластера", user), ("Пароль", password)]);
    }
    let text = if access.is_open() {
        "Доступ открыт."
    } else {
        "Доступ закрыт."
    };
    let outcome = Outcome {
        facts,
        ..done(text)?
    };
    Ok(if answers.flag(SHOW) {
        outcome.with_secret()
    } else {
        outcome
    })
}

pub async fn launcher_list(job: &Job) -> Done {
    job.title("Список баз для компьютеров");
    let (all, slot) = (
        infobases::list(&job.everywhere().await?, job).await?,
        job.slot("ibases.v8i")?,
    );
    infobases::write_launcher_list(&all, slot.output(), job)?;
    job.hand_over("Список готов.", slot)
}
