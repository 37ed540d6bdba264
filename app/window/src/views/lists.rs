//! Lists of objects.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use cluster::object::text;
use cluster::{Resource, events};
use manifest::{display_name, is_marked};
use maud::{Markup, html};
use operations::objects::{Connection, Object, ObjectKind};
use presentation::objects::{self, AGE, Mark, STATE, Table};
use presentation::russian;
use serde_json::Value as Json;

use super::Shown;
use crate::grid::{Grid, Row, Value, cells, loose, rows_needed};
use crate::page::{Button, Page, select, sentence, words};
use crate::request::Request;

/// A kind's name in the plural, in words.
fn plural(connection: &Connection, kind: &ObjectKind) -> String {
    let known = connection
        .dictionary
        .of(&kind.resource.api_version(), &kind.resource.kind);
    words(known.map_or(&*kind.title, |known| known.plural))
}

fn filter(name: &str, label: &str, choices: &[(String, String)], request: &Request) -> Markup {
    let choices = [&[(String::new(), "Все".to_owned())], choices].concat();
    html! { label { (label) " " select name=(name) data-refreshes { (select(&choices, request.get(name))) } } }
}

pub async fn objects(request: &Request) -> Shown {
    let (connection, kind) = request.kind().await?;
    if kind.resource == Resource::events() {
        return events(request).await;
    }
    let (namespace, word) = (connection.scope(&kind).await?.0, kind.word());
    let (is_namespaced, needed) = (kind.resource.namespaced, rows_needed(request));
    let (mut table, mut is_partial) = (Table::new(&kind, is_namespaced), false);
    let add = |page: &Json| {
        table.add(page);
        is_partial = !text(&page["metadata"]["continue"]).is_empty();
        if table.rows.len() < needed {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let (listed, namespaces) = tokio::join!(
        connection.table(&kind, &namespace, "", add),
        request.namespaces(&connection)
    );
    listed?;
    let (mut header, rows) = table.finish(&connection).await;
    header.swap(0, usize::from(is_namespaced));
    let row = |mut one: objects::Row| {
        one.cells.swap(0, usize::from(is_namespaced));
        if let Some((_, title)) = namespaces.iter().find(|(latin, _)| *latin == one.namespace) {
            one.cells[1].clone_from(title);
        }
        let cell = |(text, column): (String, &String)| match column.as_str() {
            AGE => Value::from(one.created),
            STATE => text.trim_start_matches([one.mark.sign(), ' ']).into(),
            _ => text.into(),
        };
        Row {
            key: Some(format!("{}/{}", one.namespace, one.name)),
            link: Some(request.link(
                "object",
                &[("kind", &word), ("ns", &one.namespace), ("name", &one.name)],
            )),
            mark: Some(one.mark),
            ..Row::new(one.cells.into_iter().zip(&header).map(cell).collect())
        }
    };
    let title = |name: &String| {
        if name == AGE {
            "Дата создания".to_owned()
        } else {
            sentence(&name.to_lowercase())
        }
    };
    let grid = Grid {
        columns: header.iter().map(title).collect(),
        is_partial,
        ..Grid::new(
            &[],
            rows.into_iter().map(row),
            "Список пуст: остатков нет и не было.",
        )
    };
    let of_kind = [("kind", &*word)];
    let toolbar = html! {
        (Button::act("Создать", "create").with(request.link("object", &of_kind)).key("Insert"))
        (Button::for_rows("Скопировать", request.link("object", &[of_kind[0], ("copy", "1")])).key("F9"))
        (Button::for_rows("Пометить на удаление / Снять пометку", request.command("mark", &of_kind)).key("Delete"))
        (Button::for_rows("Удалить", request.command("delete", &of_kind)).key("Shift+Delete"))
        @if kind.title == "Поставка" { (Button::open("Установить платформу", request.command("platform", &[]))) }
        @if is_namespaced { (filter("ns", "Подразделение", &namespaces, request)) }
    };
    Ok(Page::list(plural(&connection, &kind), toolbar, grid).following(request, &word))
}

pub async fn kinds(request: &Request) -> Shown {
    let connection = request.everywhere().await?;
    let row = |kind: &ObjectKind| Row {
        link: Some(request.link("list", &[("kind", &kind.word())])),
        ..Row::new(cells![
            plural(&connection, kind),
            &*kind.resource.kind,
            manifest::readable_domain(&kind.resource.api_version())
        ])
    };
    let grid = Grid::new(
        &["Вид", "В Kubernetes", "Версия API"],
        connection.kinds().await?.iter().map(row),
        "",
    );
    Ok(Page::list("Все функции", html! {}, grid))
}

/// Objects of several kinds.
pub fn mixed(request: &Request, objects: &[Object], if_empty: &str) -> Grid {
    let row = |object: &Object| Row {
        link: Some(request.link_to_object(object)),
        mark: is_marked(&object.json).then_some(Mark::Deleted),
        ..Row::new(cells![
            display_name(&object.json),
            words(&object.kind.title),
            text(&object.json["metadata"]["namespace"])
        ])
    };
    Grid::new(
        &["Наименование", "Вид", "Подразделение"],
        objects.iter().map(row),
        if_empty,
    )
}

pub async fn search(request: &Request) -> Shown {
    let typed = request.get("text").trim();
    let (sought, connection) = (loose(typed), request.everywhere().await?);
    let fits = |object: &Json| {
        loose(&display_name(object)).contains(&sought)
            || text(&object["metadata"]["name"]).contains(&sought)
    };
    let grid = mixed(
        request,
        &connection.find(fits).await?,
        "Объектов с таким именем нет.",
    );
    Ok(Page::list(format!("Поиск: {typed}"), html! {}, grid))
}

pub async fn marked(request: &Request) -> Shown {
    let found = request.everywhere().await?.find(is_marked).await?;
    let mut grid = mixed(
        request,
        &found,
        "Помеченных объектов нет. Пусто, как в кассе после инкассации.",
    );
    for (row, object) in grid.rows.iter_mut().zip(&found) {
        let (kind, part) = (object.kind.word(), |key| {
            text(&object.json["metadata"][key])
        });
        let command = |name| {
            request.command(
                name,
                &[
                    ("kind", &kind),
                    ("ns", part("namespace")),
                    ("name", part("name")),
                ],
            )
        };
        row.buttons = Some(
            html! { (Button::open("Снять пометку", command("mark"))) (Button::open("Удалить", command("delete"))) },
        );
    }
    let body = html! { p.quiet { "Помеченное удаляется само, когда на него не остаётся ссылок. Здесь это можно сделать сразу." } };
    Ok(Page {
        body,
        ..Page::list("Удаление помеченных объектов", html! {}, grid)
    })
}

/// The newest first.
pub fn event_grid(request: &Request, connection: &Connection, mut all: Vec<Json>) -> Grid {
    all.sort_by_key(|event| Reverse(events::time(event)));
    let row = |event: &Json| {
        let subject = &event["involvedObject"];
        let [version, kind, namespace, name] =
            ["apiVersion", "kind", "namespace", "name"].map(|key| text(&subject[key]));
        let known = connection
            .dictionary
            .of(version, kind)
            .map(|known| known.singular);
        let count = event["series"]["count"]
            .as_u64()
            .or(event["count"].as_u64());
        Row {
            link: known.map(|kind| {
                request.link(
                    "object",
                    &[("kind", kind), ("ns", namespace), ("name", name)],
                )
            }),
            mark: Some(if event["type"] == "Warning" {
                Mark::Failed
            } else {
                Mark::Posted
            }),
            ..Row::new(cells![
                events::time(event),
                presentation::event_reason(text(&event["reason"])),
                russian(events::note(event)),
                words(known.unwrap_or(kind)),
                name,
                namespace,
                count.unwrap_or(1)
            ])
        }
    };
    let columns = [
        "Дата",
        "Событие",
        "Комментарий",
        "Метаданные",
        "Данные",
        "Подразделение",
        "Раз",
    ];
    Grid {
        main_column: 4,
        ..Grid::new(
            &columns,
            all.iter().map(row),
            "Событий нет. Кластер хранит их около часа.",
        )
    }
}

pub async fn events(request: &Request) -> Shown {
    let connection = request.connection().await?;
    let mut all = connection
        .visible(&connection.kind_of(&Resource::events()))
        .await?;
    all.retain(|event| {
        request
            .filled("level")
            .is_none_or(|level| event["type"] == level)
    });
    let levels = [("Warning", "Ошибка"), ("Normal", "Информация")]
        .map(|(a, b)| (a.to_owned(), b.to_owned()));
    let toolbar = html! { (filter("level", "Важность", &levels, request)) (filter("ns", "Подразделение", &request.namespaces(&connection).await, request)) };
    let grid = event_grid(request, &connection, all);
    Ok(Page::list("Журнал регистрации", toolbar, grid).following(request, "Событие"))
}
