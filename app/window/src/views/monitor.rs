//! The start page, which answers "is all well?".

use maud::{Markup, html};
use operations::alerts::Alerts;
use operations::people::Role;
use operations::{infobases, trial_balance};
use presentation::{moment, russian, size};

use super::Shown;
use super::infobases::{Remarks, grid};
use crate::page::{Button, Page, or_cause, part, sentence};
use crate::pointers::with_pointers;
use crate::request::Request;

pub fn monitor(request: &Request) -> Page {
    let card = |title: &str, view: &str| html! { section.card { h2 { (title) } (part(request.link(view, &[]))) } };
    let body = html! {
        (part(request.link("monitor-verdict", &[])))
        (card("Информационные базы", "monitor-bases"))
        (card("Диск и память", "monitor-resources"))
        (card("История", "monitor-charts"))
    };
    let page = Page {
        toolbar: html! {
            (Button::open("Создать базу", request.command("base-create", &[])).default())
            @if request.served().is_none_or(|(_, person)| person.role == Role::Administrator) {
                (Button::open("Начало работы", request.link("setup", &[])))
            }
        },
        ..Page::new("Монитор руководителя", body)
    };
    page.following(request, "Тревога").every(60)
}

/// It says that all is well only if it has been able to look.
pub async fn verdict(request: &Request) -> Shown {
    let alerts = match Alerts::new(request.client().await?).list().await {
        Ok(alerts) => alerts,
        Err(cause) => {
            return Ok(Page::part(html! {
                .verdict.unknown { h2 { "Неизвестно, всё ли в порядке" } p { (sentence(&russian(cause))) } }
            }));
        }
    };
    Ok(Page::part(html! {
        @if alerts.is_empty() { .verdict.well { h2 { "Тревог нет" } } }
        @for alert in &alerts {
            .verdict.unwell {
                h2 { (sentence(&alert.summary)) }
                @if let Some(since) = alert.since { p.quiet { "С " (moment(since)) } }
                p { (sentence(&alert.cause)) }
                @if !alert.advice.is_empty() { p { b { "Что делать: " } (with_pointers(&alert.advice)) } }
            }
        }
    }))
}

pub async fn bases(request: &Request) -> Shown {
    let remarks = Remarks::default();
    let all = infobases::list(&request.connection().await?, &remarks).await?;
    Ok(Page::part(
        html! { (grid(request, &all).plain()) (remarks.with_troubles(&all)) },
    ))
}

fn gauge(label: &str, used: u64, total: u64, text: String) -> Markup {
    html! {
        label.gauge {
            span { (label) }
            meter value=(used) max=(total) low=(total / 10 * 8) high=(total / 10 * 9) optimum="0" {}
            span.quiet { (text) }
        }
    }
}

pub async fn resources(request: &Request) -> Shown {
    let disk = async {
        if !request.has_node().await {
            return Ok(html! {});
        }
        let status = request.node().await?.status().await?;
        let backup = status
            .last_backup
            .map_or("ещё не делалась".to_owned(), |last| {
                moment(last.time)
            });
        Ok(html! {
            @if let Some(protocol::Space { free, total }) = status.space {
                (gauge("Диск узла", total.saturating_sub(free), total, format!("свободно {} из {}", size(free), size(total))))
            }
            p { "Резервная копия узла: " a href=(request.link("backups", &[])) { (backup) } }
        })
    };
    let memory = async {
        let nodes = trial_balance::by_node(&request.everywhere().await?, None)
            .await?
            .lines;
        Ok(html! {
            @if nodes.is_empty() { p.empty { "В кластере нет узлов." } }
            @for (name, line) in nodes {
                @let [used, total] = [line.memory.expense, line.memory.receipt].map(|it| u64::try_from(it).unwrap_or(0));
                (gauge(&format!("Память узла {name}"), used, total, format!("подам отведено {} из {}", size(used), size(total))))
            }
        })
    };
    let (disk, memory) = tokio::join!(disk, memory);
    Ok(Page::part(html! { (or_cause(memory)) (or_cause(disk)) }))
}
