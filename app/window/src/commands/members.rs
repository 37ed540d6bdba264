//! Adding workers to a cluster, and taking them away.

use operations::node::moment;
use protocol::members::{Invitation, Joining};

use super::node::{named, wait};
use super::said;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, Outcome, done};

/// How long sessions may hold a worker up.
pub const PATIENCE_MINUTES: u16 = 30;

pub async fn invite(job: &Job) -> Done {
    const NAME: &str = "Имя нового узла";
    const HOST: &str = "Адрес главного узла";
    job.title("Приглашение рабочего узла");
    let dialog = Dialog::new("Выписать билет", "Включите новую машину с тем же образом. По билету она станет рабочим узлом этого кластера.")
        .input(NAME, Control::Text, "Строчными латинскими буквами: sklad-2")
        .required()
        .input(HOST, Control::Text, "Только если рабочий должен искать его не по нынешнему адресу");
    let answers = job.ask(dialog).await?;
    let invitation = Invitation {
        name: answers.needed(NAME)?,
        host: answers.text(HOST),
        minutes: 60,
    };
    let invited = job.node().await?.invite(&invitation, job).await?;
    let next = "откройте окно новой машины, в нём Администрирование → Узлы кластера → Стать рабочим узлом, и вставьте билет";
    let facts = vec![
        ("Билет", invited.ticket),
        ("Действует до", moment(invited.expires)),
        ("Дальше", next.to_owned()),
    ];
    Ok(Outcome {
        facts,
        ..done(format!(
            "Билет для узла «{}» выписан. Он годится один раз.",
            invitation.name
        ))?
    }
    .with_secret())
}

pub async fn join(job: &Job) -> Done {
    const TICKET: &str = "Билет";
    const REPLACE: &str = "Стереть тома этого узла со всеми базами и сайтами";
    job.title("Присоединение к кластеру");
    let node = job.node().await?;
    let dialog = Dialog::new(
        "Присоединить",
        "Этот узел станет рабочим узлом кластера, который выдал билет.",
    )
    .consequences(&[
        said(format!(
            "остановятся все базы и сайты {}",
            named(job, &node)
        )),
        said("пропадут его пользователи, настройки и собственное окно"),
    ])
    .input(TICKET, Control::Text, "Начинается с «bilet1.»")
    .required()
    .input(
        REPLACE,
        Control::Flag,
        "Без этой отметки узел, на котором есть данные, не присоединится",
    );
    let answers = job.ask(dialog).await?;
    let joining = Joining {
        ticket: answers.exact(TICKET).parse()?,
        replace: answers.flag(REPLACE),
    };
    job.node().await?.join(&joining, wait(job), job).await?;
    done(format!(
        "Билет принят. Дальше узел «{}» виден в окне главного узла, {}.",
        joining.ticket.name, joining.ticket.host
    ))
}

pub async fn exclude(job: &Job) -> Done {
    let name = job.get("name");
    job.title(format!("Исключение узла «{name}»"));
    let node = job.node().await?;
    let intro = format!(
        "Узел дождётся конца сеансов, но не дольше {PATIENCE_MINUTES} минут. Если он ещё не присоединился, билет будет отозван."
    );
    job.confirm(
        "Исключить",
        &intro,
        &node.plan_exclusion(name).await?.consequences(),
    )
    .await?;
    // A person's token may not outlast the question.
    let node = job.node().await?;
    node.plan_exclusion(name)
        .await?
        .carry_out(PATIENCE_MINUTES, job)
        .await?;
    done(format!("Узел «{name}» исключён."))
}
