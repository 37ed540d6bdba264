//! A hub's members, and what its sets have brought them.

use kubepkg::{MemberRow, SetMemberRow, SetRow};
use maud::html;
use presentation::objects::Mark;
use presentation::russian;
use wording::{Context, message};

use super::Shown;
use crate::grid::{Grid, Row, cells};
use crate::page::{Button, Page};
use crate::request::Request;

/// Only a hub has the kinds that a live page would watch.
const REFRESH: u64 = 5;

fn mark(is_ready: bool, has_failed: bool) -> Option<Mark> {
    Some(match (is_ready, has_failed) {
        (true, _) => Mark::Posted,
        (_, true) => Mark::Failed,
        _ => Mark::Waiting,
    })
}

pub async fn members(request: &Request) -> Shown {
    let row = |one: MemberRow| {
        let labels = Vec::from_iter(
            one.labels
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        Row {
            mark: mark(one.ready, true),
            ..Row::new(cells![
                one.name,
                one.kubernetes,
                labels.join(", "),
                russian(one.message)
            ])
        }
    };
    let rows = request
        .manager()
        .await?
        .members()
        .await?
        .into_iter()
        .map(row);
    let none = "Филиалов нет. Их добавляют командой «1sctl пакеты филиалы добавить».";
    let grid = Grid::new(&["Филиал", "Kubernetes", "Метки", "Связь"], rows, none);
    Ok(Page::list("Филиалы", html! {}, grid).every(REFRESH))
}

pub async fn sets(request: &Request) -> Shown {
    let row = |one: SetRow| Row {
        mark: mark(one.ready, one.pause.is_some()),
        link: Some(request.link("set", &[("name", &one.name)])),
        ..Row::new(cells![
            one.name,
            one.packages.join(", "),
            russian(one.pause.unwrap_or(one.message))
        ])
    };
    let rows = request.manager().await?.sets().await?.into_iter().map(row);
    let none = "Наборов нет. Набор перечисляет пакеты, которые центр ставит в филиалы.";
    let grid = Grid::new(&["Набор", "Пакеты", "Состояние"], rows, none);
    Ok(Page::list("Наборы для филиалов", html! {}, grid).every(REFRESH))
}

pub async fn set(request: &Request) -> Shown {
    let (name, all) = (request.get("name"), request.manager().await?.sets().await?);
    let set = all
        .iter()
        .find(|set| set.name == name)
        .context(|| message!("no-set", name))?;
    let row = |one: &SetMemberRow| {
        let updated = if one.updated { "да" } else { "нет" };
        let mut row = Row::new(cells![&*one.name, updated]);
        row.cells.extend(set.versions_of(one).map(Into::into));
        row.cells.push(one.message.clone().map(russian).into());
        Row {
            mark: mark(
                one.updated && one.ready == one.total,
                one.updated && set.pause.is_some(),
            ),
            ..row
        }
    };
    let packages = set.packages.iter().map(String::as_str);
    let columns = Vec::from_iter(
        ["Филиал", "Обновлён"]
            .into_iter()
            .chain(packages)
            .chain(["Примечание"]),
    );
    let grid = Grid::new(
        &columns,
        set.clusters.iter().map(row),
        "Набор не отобрал ни одного филиала.",
    );
    let toolbar = html! { (Button::open("Настройки набора", request.link("object", &[("kind", "packagesets"), ("name", name)]))) };
    let body = html! {
        div data-live="summary" {
            p { (russian(set.message.clone())) }
            @if let Some(pause) = &set.pause { p { b { (russian(pause.clone())) } } }
            p.quiet { "Звёздочкой отмечена версия, которая в большинстве филиалов другая." }
        }
    };
    Ok(Page {
        body,
        ..Page::list(format!("{name} (Набор)"), toolbar, grid).every(REFRESH)
    })
}
