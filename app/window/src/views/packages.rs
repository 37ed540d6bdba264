//! What is bought, what is on offer, and from whom.

use kubepkg::api::Phase;
use kubepkg::{HistoryRow, RepositoryRow, SearchResult};
use maud::html;
use presentation::objects::Mark;
use presentation::russian;
use wording::Message;

use super::Shown;
use super::infobases::Remarks;
use crate::grid::{Grid, Row, cells};
use crate::page::{Button, Page};
use crate::request::Request;

pub async fn bought(request: &Request) -> Shown {
    let row = |one: kubepkg::Row| {
        let mut remarks = Vec::from_iter((!one.ready).then(|| one.message.clone()));
        remarks.extend(one.warnings.iter().cloned());
        remarks.extend(one.suspended.then(|| Message::verbatim("приостановлен")));
        remarks.extend(one.held.then(|| Message::verbatim("версия закреплена")));
        Row {
            key: Some(format!("/{}", one.name)),
            link: Some(request.link("package", &[("name", &one.name)])),
            mark: Some(match (one.ready, one.failed()) {
                (true, _) => Mark::Posted,
                (_, true) => Mark::Failed,
                _ => Mark::Waiting,
            }),
            ..Row::new(cells![
                &*one.name,
                &*one.version,
                russian(one.state()).trim_start_matches(|it: char| !it.is_alphabetic()),
                one.available.clone(),
                russian(Message::join(remarks, "; "))
            ])
        }
    };
    let command = |label, name| Button::for_rows(label, request.command(name, &[]));
    let toolbar = html! {
        (Button::open("Закупить", request.link("price-list", &[])).key("Insert"))
        (command("Обновить версию", "buy"))
        (command("Сторно", "package-rollback"))
        (command("Закрепить / Открепить", "package-hold"))
        (command("Приостановить / Возобновить", "package-suspend"))
        (command("Списать", "package-remove").key("Delete"))
    };
    let rows = request.manager().await?.list().await?.into_iter().map(row);
    let grid = Grid::new(
        &["Пакет", "Версия", "Состояние", "Есть новее", "Примечание"],
        rows,
        "Ничего не закуплено.",
    );
    Ok(Page::list("Закупленные пакеты", toolbar, grid).following(request, "packages"))
}

pub async fn history(request: &Request) -> Shown {
    let name = request.get("name");
    let row = |one: HistoryRow| {
        let (mark, phase) = match one.phase {
            Phase::Applying => (Mark::Waiting, "проводится"),
            Phase::Applied => (Mark::Posted, "проведена"),
            Phase::Failed => (Mark::Failed, "ошибка"),
            Phase::Superseded => (Mark::Posted, "заменена"),
        };
        let back = request.command(
            "package-rollback",
            &[("name", name), ("revision", &one.revision.to_string())],
        );
        Row {
            mark: Some(mark),
            buttons: (one.phase == Phase::Superseded)
                .then(|| html! { (Button::open("Вернуться к ней", back)) }),
            ..Row::new(cells![
                one.revision.to_string(),
                one.version,
                phase,
                one.created.parse::<jiff::Timestamp>().ok(),
                one.message.map(russian)
            ])
        }
    };
    let rows = request
        .manager()
        .await?
        .history(name)
        .await?
        .into_iter()
        .rev()
        .map(row);
    let grid = Grid::new(
        &["Редакция", "Версия", "Состояние", "Дата", "Примечание"],
        rows,
        "Редакций ещё нет.",
    );
    let toolbar = html! { (Button::open("Настройки пакета", request.link("object", &[("kind", "packages"), ("name", name)]))) };
    Ok(Page::list(format!("{name} (Пакет)"), toolbar, grid).following(request, "packages"))
}

pub async fn offered(request: &Request) -> Shown {
    let (manager, remarks) = (request.manager().await?, Remarks::default());
    let (found, bought) = (
        operations::packages::search(&manager, "", &remarks).await?,
        manager.list().await?,
    );
    let row = |one: SearchResult| {
        let have = bought
            .iter()
            .find(|row| row.name == one.name)
            .map(|row| row.version.clone());
        let buy = request.command("buy", &[("name", &one.name), ("supplier", &one.repository)]);
        Row {
            buttons: Some(html! { (Button::open("Закупить", buy)) }),
            ..Row::new(cells![
                one.name,
                one.latest,
                have,
                one.repository,
                one.description
            ])
        }
    };
    let columns = ["Пакет", "Версия", "Закуплена", "Поставщик", "Описание"];
    let grid = Grid::new(
        &columns,
        found.into_iter().map(row),
        "Прайс-лист пуст. Добавьте поставщика.",
    );
    Ok(Page {
        body: remarks.with_troubles(&[]),
        ..Page::list("Прайс-лист", html! {}, grid)
    })
}

pub async fn suppliers(request: &Request) -> Shown {
    let row = |one: RepositoryRow| Row {
        key: Some(format!("/{}", one.name)),
        mark: Some(if one.ready {
            Mark::Posted
        } else {
            Mark::Failed
        }),
        ..Row::new(cells![
            one.name,
            one.packages as u64,
            one.priority.to_string(),
            one.url,
            one.message
                .filter(|_| !one.ready || one.has_remarks)
                .map(russian)
        ])
    };
    let toolbar = html! {
        (Button::open("Добавить", request.command("supplier-add", &[])).key("Insert"))
        (Button::for_rows("Удалить", request.command("supplier-remove", &[])).key("Delete"))
    };
    let rows = request
        .manager()
        .await?
        .repositories()
        .await?
        .into_iter()
        .map(row);
    let grid = Grid::new(
        &["Поставщик", "Пакетов", "Приоритет", "Адрес", "Примечание"],
        rows,
        "Поставщиков нет.",
    );
    Ok(Page::list("Поставщики", toolbar, grid).following(request, "repositories"))
}
