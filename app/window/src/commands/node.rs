//! Meeting a node, restarting it and upgrading it.

use std::path::PathBuf;

use operations::node::{self, Node, Target, Wait};
use protocol::members::Pace;
use wording::Message;

use super::members::PATIENCE_MINUTES;
use super::said;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, Outcome, done};

/// A window that runs on the node goes down with it, and so cannot wait.
pub fn wait(job: &Job) -> Wait {
    job.served().is_none().then_some(30)
}

/// The end of a command that reboots the node. The node's own window may be gone before it is shown.
pub fn rebooted(job: &Job, text: &str) -> Done {
    done(wait(job).map_or(
        "Узел перезагружается. Когда окно снова спросит пароль, загляните в «Состояние узла».",
        |_| text,
    ))
}

/// The node, for a sentence. In its own window its address would be an inner one.
pub fn named(job: &Job, node: &Node) -> String {
    match job.served() {
        Some(_) => "этого узла".to_owned(),
        None => format!("узла {}", node.address),
    }
}

pub fn interruption(job: &Job, node: &Node) -> Message {
    let also = job
        .served()
        .map_or("", |_| "; это окно пропадёт вместе с ними, а когда снова спросит пароль, итог будет в «Состоянии узла»");
    said(format!(
        "остановятся все базы и сайты {}, а сеансы оборвутся{also}",
        named(job, node)
    ))
}

pub async fn add(job: &Job) -> Done {
    const ADDRESS: &str = "Адрес";
    const FINGERPRINT: &str = "Отпечаток";
    const CODE: &str = "Код";
    const RECOVERY: &str = "Куда записать ключ восстановления";
    job.require_local()?;
    job.title("Добавление узла");
    let dialog = Dialog::new("Добавить", "Перепишите это с экрана узла.")
        .input(ADDRESS, Control::Text, "")
        .required()
        .input(FINGERPRINT, Control::Text, "Хватит первых 24 знаков")
        .required()
        .input(
            CODE,
            Control::Text,
            "Он есть на экране, только пока у узла нет владельца",
        );
    let answers = job.ask(dialog).await?;
    let target = Target {
        address: answers.text(ADDRESS),
        fingerprint: answers.text(FINGERPRINT),
        key: None,
    };
    let Some(code) = answers.text(CODE) else {
        let node = target.find().await?;
        node.status().await?;
        return done(format!("Узел {} добавлен.", node.address));
    };
    let intro = "Этим ключом вы откроете узел и его копии, если потеряете компьютер. Без него копии не открыть, а с ним можно всё.";
    let usual = std::env::home_dir()
        .unwrap_or_default()
        .join("ключ-восстановления.pem");
    let dialog = Dialog::new("Стать администратором", intro)
        .input(RECOVERY, Control::Text, "Лучше всего на флешку")
        .required();
    let recovery: PathBuf = job
        .ask(dialog.initially(usual.display()))
        .await?
        .needed(RECOVERY)?;
    let address = target.claim(&code, &recovery).await?.address;
    let facts = vec![
        ("Ключ восстановления", recovery.display().to_string()),
        (
            "Храните его",
            "вне этого компьютера и отдельно от копий узла".to_owned(),
        ),
    ];
    Ok(Outcome {
        facts,
        ..done(format!("Вы администратор узла {address}."))?
    })
}

pub async fn forget(job: &Job) -> Done {
    job.require_local()?;
    let address = job.get("name");
    job.title("Удаление из списка");
    job.confirm(
        "Удалить",
        "Сам узел не изменится: его списывают только по акту.",
        &[said(format!(
            "компьютер забудет адрес и отпечаток узла {address}"
        ))],
    )
    .await?;
    done(format!("Узел {} убран из списка.", node::forget(address)?))
}

pub async fn reboot(job: &Job) -> Done {
    job.title("Перезагрузка узла");
    let node = job.node().await?;
    job.confirm(
        "Перезагрузить",
        "Это займёт несколько минут:",
        &[interruption(job, &node)],
    )
    .await?;
    node.reboot(wait(job), job).await?;
    rebooted(job, "Узел перезагружен.")
}

pub async fn shut_down(job: &Job) -> Done {
    job.title("Выключение узла");
    let node = job.node().await?;
    job.confirm(
        "Выключить",
        "Включить его можно будет только из гипервизора:",
        &[interruption(job, &node)],
    )
    .await?;
    node.shut_down().await?;
    done("Узел выключается.")
}

pub async fn upgrade(job: &Job) -> Done {
    const FILE: &str = "Файл обновления";
    job.title("Обновление узла");
    let node = job.node().await?;
    let mut intro =
        "Узел перезагрузится. Если новая версия не заработает, он сам вернётся к прежней."
            .to_owned();
    if !node.workers().await?.is_empty() {
        intro += &format!(
            " За ним по очереди обновятся рабочие узлы; каждый подождёт конца сеансов, но не дольше {PATIENCE_MINUTES} минут. Ход виден в «Узлах кластера»."
        );
    }
    let dialog = Dialog::new("Обновить", intro);
    let answers = job
        .ask(
            dialog
                .consequences(&[interruption(job, &node)])
                .input(FILE, Control::File(""), "")
                .required(),
        )
        .await?;
    // An upload may outlast a person's token.
    let node = job.node().await?;
    let pace = Pace {
        at_once: None,
        patience_minutes: PATIENCE_MINUTES,
    };
    node.upgrade_all(&answers.needed_file(FILE)?, pace, wait(job), job)
        .await?;
    rebooted(job, "Узел обновлён.")
}

pub async fn roll_back(job: &Job) -> Done {
    job.title("Возврат прежней версии");
    let node = job.node().await?;
    job.confirm(
        "Вернуть",
        "Узел перезагрузится в прежнюю версию системы. Данные не откатываются.",
        &[interruption(job, &node)],
    )
    .await?;
    node.roll_back(wait(job), job).await?;
    rebooted(job, "Узел работает на прежней версии.")
}

pub async fn send_packages(job: &Job) -> Done {
    const FILE: &str = "Файл с пакетами";
    job.title("Передача пакетов");
    let dialog = Dialog::new("Передать", "Узел проверит подпись и обновит закупленное.");
    let answers = job
        .ask(dialog.input(FILE, Control::File(""), "").required())
        .await?;
    let taken = job
        .node()
        .await?
        .send_packages(&answers.needed_file(FILE)?, job)
        .await?;
    operations::warn_of(job, &taken.warnings());
    let facts = taken
        .packages
        .iter()
        .map(|(name, version)| ("Пакет", format!("{name} {version}")))
        .collect();
    Ok(Outcome {
        facts,
        ..done("Пакеты приняты.")?
    })
}

pub async fn restart_service(job: &Job) -> Done {
    let name = job.get("name");
    job.title(format!("Перезапуск службы {name}"));
    job.confirm(
        "Перезапустить",
        "Вот что произойдёт:",
        &[said(format!("служба {name} ненадолго остановится"))],
    )
    .await?;
    job.node().await?.restart(name).await?;
    done(format!("Служба {name} перезапущена."))
}
