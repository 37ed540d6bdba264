//! The appliance, through its own API.

use maud::{Markup, html};
use presentation::node::{
    MEMBER_COLUMNS, MemberLine, disk_content, facts, phase, schedule, storage_plan,
};
use presentation::objects::Mark;
use presentation::{russian, size};
use protocol::backup::Stored;
use protocol::members::Worker;
use protocol::storage::RemoteCopy;

use super::Shown;
use crate::grid::{Grid, Row, Value, cells};
use crate::page::{self, Button, Page, menu, or_cause};
use crate::request::Request;

const LOG_LINES: usize = 1000;

fn button(request: &Request, label: &str, command: &str) -> Button {
    Button::open(label, request.command(command, &[]))
}

pub async fn status(request: &Request) -> Shown {
    let status = request.node().await?.status().await?;
    let service = |(name, service): (&String, &protocol::ServiceStatus)| Row {
        mark: Some(if service.running {
            Mark::Posted
        } else {
            Mark::Failed
        }),
        buttons: Some(html! {
            (Button::open("Журнал", request.link("node-log", &[("name", name)])))
            (Button::open("Перезапустить", request.command("service-restart", &[("name", name)])))
        }),
        ..Row::new(cells![
            &**name,
            if service.running {
                "работает"
            } else {
                "стоит"
            },
            u64::from(service.restarts)
        ])
    };
    let waiting = status
        .notes
        .packages
        .iter()
        .filter_map(|(name, cause)| Some((name, cause.as_ref()?)));
    let body = html! {
        div data-live="status" {
            .verdict.well[status.all_is_well()].unwell[!status.all_is_well()] { h2 { "Узел " (status.distro) " " (phase(&status)) } }
            (page::facts(facts(&status, jiff::Timestamp::now())))
            @for (name, cause) in waiting { p.warning { "Пакет " (name) " ждёт: " (russian(cause)) } }
            h2 { "Службы" }
            (Grid::new(&["Служба", "Состояние", "Перезапусков"], status.services.iter().map(service), "Службы ещё не запущены.").plain())
        }
    };
    let toolbar = html! {
        (button(request, "Перезагрузить", "node-reboot"))
        (button(request, "Выключить", "node-shutdown"))
        (menu("Обновление", html! {
            (button(request, "Обновить систему", "node-upgrade"))
            (button(request, "Вернуть прежнюю версию", "node-rollback"))
            (button(request, "Передать пакеты", "node-packages"))
        }))
    };
    Ok(Page {
        toolbar,
        ..Page::new("Состояние узла", body)
    }
    .every(5))
}

pub async fn members(request: &Request) -> Shown {
    let node = request.node().await?;
    let (own, members) = (node.status().await?, node.members().await?);
    let lines = presentation::node::members(&own, &members).into_iter();
    let row = |((is_well, cells), worker): (MemberLine, Option<(&String, &Worker)>)| {
        Row {
        mark: Some(if is_well { Mark::Posted } else { Mark::Waiting }),
        buttons: worker.map(|(name, worker)| html! {
            @if worker.has_joined() { (Button::open("Скачать копию", request.command("backup-download", &[("worker", name)]))) }
            (Button::open("Исключить", request.command("node-exclude", &[("name", name)])))
        }),
        ..Row::new(cells.into_iter().map(Value::from).collect())
    }
    };
    let rows = lines
        .zip([None].into_iter().chain(members.workers.iter().map(Some)))
        .map(row);
    let toolbar = html! {
        (button(request, "Пригласить рабочий узел", "node-invite").key("Insert"))
        (button(request, "Обновить систему", "node-upgrade"))
        @if members.workers.is_empty() { (button(request, "Стать рабочим узлом", "node-join")) }
    };
    let body = html! {
        p.quiet { "Рабочие узлы дают место для серверов 1С. Главный узел один: пока он выключен, базы и сайты недоступны. У каждого узла своя копия, на свой момент; по расписанию главный делает их все." }
    };
    Ok(Page {
        body,
        ..Page::list(
            "Узлы кластера",
            toolbar,
            Grid::new(&MEMBER_COLUMNS, rows, ""),
        )
    }
    .every(5))
}

pub async fn log(request: &Request) -> Shown {
    let (name, mut bytes) = (request.get("name"), Vec::new());
    request
        .node()
        .await?
        .log(name, LOG_LINES, false, &mut bytes)
        .await?;
    let body = html! { pre.log data-live="log" tabindex="0" { (String::from_utf8_lossy(&bytes)) } };
    Ok(Page::new(format!("Журнал службы {name}"), body))
}

/// `place` is the parameter that names such a backup.
fn backup_buttons(request: &Request, place: &str, name: &str, can_restore: bool) -> Markup {
    let button = |label, command| Button::open(label, request.command(command, &[(place, name)]));
    html! { (button("Скачать", "backup-download")) @if can_restore { (button("Восстановить", "backup-restore")) } }
}

pub async fn backups(request: &Request) -> Shown {
    let overview = request.node().await?.backups().await?;
    let row = |backup: &Stored| Row {
        mark: Some(if backup.header.is_some() {
            Mark::Posted
        } else {
            Mark::Failed
        }),
        buttons: Some(backup_buttons(request, "stored", &backup.name, true)),
        ..Row::new(cells![
            &*backup.name,
            backup.header.as_ref().map(|it| it.time),
            Value::size(backup.size)
        ])
    };
    let body = html! {
        div data-live="plan" {
            @if let Some(plan) = overview.plan { p { (schedule(plan)) } } @else { p.warning { "Расписания нет: сами копии не делаются." } }
            @if overview.disks.is_empty() { p { "Второго диска нет. Подключите его к машине узла или настройте " a href=(request.link("storage", &[])) { "внешнее хранилище" } "." } }
            (page::facts(overview.disks.iter().map(|disk| (format!("Диск {}", disk.name), format!("{}, {}", size(disk.size), disk_content(disk))))))
        }
    };
    let toolbar = html! {
        (button(request, "Сделать и скачать", "backup-download"))
        (button(request, "Сделать на второй диск", "backup-store"))
        (button(request, "Расписание", "backup-schedule"))
        (button(request, "Отменить расписание", "backup-unschedule"))
        (button(request, "Восстановить из файла", "backup-restore"))
    };
    let grid = Grid::new(
        &["Копия", "Начата", "Размер"],
        overview.backups.iter().rev().map(row),
        "На втором диске копий нет.",
    );
    Ok(Page {
        body,
        ..Page::list("Резервные копии", toolbar, grid)
    })
}

pub async fn storage(request: &Request) -> Shown {
    let row = |copy: &RemoteCopy| Row {
        mark: Some(if copy.header.is_some() {
            Mark::Posted
        } else {
            Mark::Failed
        }),
        buttons: Some(html! {
            (backup_buttons(request, "remote", &copy.name, copy.file.is_none()))
            (Button::open("Удалить", request.command("storage-delete", &[("remote", &copy.name)])))
        }),
        ..Row::new(cells![
            &*copy.name,
            match (&copy.file, &copy.header) {
                (Some(_), _) => "выгрузка".to_owned(),
                (None, header) => format!("узел {}", header.as_ref().map_or("", |it| &it.node)),
            },
            copy.header.as_ref().map(|it| it.time),
            Value::size(copy.size)
        ])
    };
    let contents = request.node().await?.storage().await;
    let copies = contents
        .iter()
        .flat_map(|contents| &contents.copies)
        .map(row);
    let grid = Grid::new(
        &["Копия", "Что", "Сделана", "Размер"],
        copies,
        "Копий в хранилище нет.",
    );
    let plan =
        contents.map(|contents| html! { p { (storage_plan(&contents.storage, contents.at)) } });
    let toolbar = html! {
        (button(request, "Подключить", "storage-connect"))
        (button(request, "Отправить копию сейчас", "storage-send"))
        (button(request, "Отключить", "storage-disconnect"))
    };
    Ok(Page {
        body: html! { div data-live="plan" { (or_cause(plan)) } },
        ..Page::list("Внешнее хранилище", toolbar, grid)
    })
}
