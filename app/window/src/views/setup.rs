//! The steps from a new node to a working infobase with backups. It looks at how things stand, so
//! it can be left and taken up again.

use maud::{Markup, html};
use operations::alerts::Alerts;
use operations::{infobases, settings};
use wording::Message;

use super::Shown;
use super::infobases::Remarks;
use crate::page::{Button, Page};
use crate::request::Request;

struct Step {
    title: &'static str,
    why: &'static str,
    /// What has been done, if it has.
    result: Option<String>,
    /// Each command with its button's label.
    commands: &'static [(&'static str, &'static str)],
}

async fn all(request: &Request) -> Result<Vec<Step>, Message> {
    let (client, remarks) = (request.client().await?, Remarks::default());
    let settings = settings::show(client.clone(), &remarks).await?;
    let mut steps = vec![Step {
        title: "Часовой пояс",
        why: "По нему идут ночные выгрузки и копии.",
        result: settings.is_zone_chosen.then_some(settings.time_zone),
        commands: &[("Выбрать пояс", "time-zone")],
    }];
    if request.has_node().await {
        let node = request.node().await?;
        let schedule = node.backups().await?.plan.map(presentation::node::schedule);
        let storage = node.storage_terms().await?;
        steps.push(Step {
            title: "Резервные копии",
            why: "Без них поломка диска унесёт все базы. Подключите к машине узла второй диск или укажите хранилище S3 или WebDAV.",
            result: schedule.or(storage.map(|it| presentation::node::storage_plan(&it.storage, it.at))),
            commands: &[("На второй диск", "backup-schedule"), ("В хранилище", "storage-connect")],
        });
    }
    let bases = infobases::list(&request.connection().await?, &remarks)
        .await?
        .len();
    let channels = Alerts::new(client).channels().await?.len();
    let count = |what: &str, count: usize| (count > 0).then(|| format!("{what}: {count}."));
    steps.extend([
        Step {
            title: "Первая база",
            why: "Из шаблона или из вашей выгрузки .dt.",
            result: count("Баз", bases),
            commands: &[("Создать базу", "base-create")],
        },
        Step {
            title: "Оповещения",
            why: "Чтобы узнавать о сбоях, не открывая окна.",
            result: count("Каналов", channels),
            commands: &[
                ("По почте", "channel-mail"),
                ("В Telegram", "channel-telegram"),
            ],
        },
    ]);
    Ok(steps)
}

fn render(request: &Request, step: &Step, is_next: bool) -> Markup {
    html! {
        li.verdict.well[step.result.is_some()] {
            h2 { (step.title) @if step.result.is_some() { ": сделано" } }
            p { (step.result.as_deref().unwrap_or(step.why)) }
            @for (number, (label, command)) in step.commands.iter().enumerate() {
                @let button = Button::open(label, request.command(command, &[]));
                @if is_next && number == 0 { (button.default()) } @else { (button) } " "
            }
        }
    }
}

pub async fn steps(request: &Request) -> Shown {
    let steps = all(request).await?;
    let next = steps.iter().position(|step| step.result.is_none());
    let body = html! {
        ol.setup data-live="steps" { @for (number, step) in steps.iter().enumerate() { (render(request, step, next == Some(number))) } }
        @if request.has_node().await {
            p { "Чтобы браузеры перестали предупреждать, поставьте на компьютеры " a href=(request.link("certificates", &[])) { "сертификат узла" } "." }
        }
        p { "Коллегам дайте доступ в списке " a href=(request.link("people", &[])) { "пользователей" } "." }
    };
    Ok(Page::new("Начало работы", body))
}
