//! The query console.

use std::time::Instant;

use manifest::{Field, Meaning};
use maud::{Markup, html};
use operations::objects::editing::Editor;
use operations::queries::{self, Failure};
use presentation::russian;
use query::Highlight;

use super::Shown;
use crate::grid::Grid;
use crate::page::{Button, Page, part};
use crate::request::Request;
use crate::turns;

const SAMPLE: &str = "ВЫБРАТЬ\n    Имя,\n    Подразделение,\n    Фаза\nИЗ\n    Кластер.Поды";
/// Each with its fields.
const REGISTERS: [(&str, &str); 7] = [
    (
        "РегистрНакопления.РесурсыУзлов.Остатки",
        "Узел ПроцессорОстаток ПамятьОстаток ПодыОстаток",
    ),
    (
        "РегистрНакопления.РесурсыПодразделений.Остатки",
        "Подразделение Узел Под ПроцессорОстаток ПамятьОстаток ПодыОстаток",
    ),
    (
        "РегистрНакопления.Сеансы.Остатки",
        "Подразделение База Пользователь Приложение СеансыОстаток",
    ),
    (
        "РегистрНакопления.Перезапуски.Обороты",
        "Подразделение Под Контейнер ПерезапускиОборот",
    ),
    (
        "РегистрСведений.РазмерыБаз.СрезПоследних",
        "Период Подразделение База Размер РазмерПрежней РазмерВыгрузок",
    ),
    (
        "РегистрСведений.РазмерыТомов.СрезПоследних",
        "Период Подразделение Том Размер",
    ),
    (
        "РегистрСведений.МестоНаТомах.СрезПоследних",
        "Период Подразделение База Назначение Всего Свободно",
    ),
];

fn parameter_field(name: &str) -> String {
    format!("_parameter.{name}")
}

/// The colours that lie under the text, and an input for each of its parameters.
pub fn highlighted(request: &Request) -> Page {
    let text = request.get("_text");
    let class = |colour| match colour {
        Highlight::Keyword => "keyword",
        Highlight::Parameter => "parameter",
        Highlight::Literal => "literal",
        Highlight::Comment => "comment",
    };
    Page::part(html! {
        div {
            .colours aria-hidden="true" {
                @for (piece, colour) in query::highlight(text) {
                    @if let Some(colour) = colour { span class=(class(colour)) { (piece) } } @else { (piece) }
                }
                "\n"
            }
            .parameters {
                @for name in queries::parameters(text) {
                    label { "&" (name) " " input type="text" name=(parameter_field(&name)); }
                }
            }
        }
    })
}

async fn run(request: &Request, text: &str) -> Result<Grid, Failure> {
    let mut parameters = Vec::new();
    for name in queries::parameters(text) {
        if let Some(value) = request.filled(&parameter_field(&name)) {
            parameters.push((name, value.parse()?));
        }
    }
    let (connection, mut limits) = (request.everywhere().await?, query::Limits::default());
    if request.served().is_some() {
        limits.memory = turns::QUERY_MEMORY;
    }
    let _turn = turns::QUERIES.wait().await;
    let report = queries::run_within(limits, &connection, text.to_owned(), parameters).await?;
    Ok(Grid::of_report(report, "Результат запроса пуст."))
}

pub async fn console(request: &Request) -> Shown {
    let (started, mut grid) = (Instant::now(), Grid::new(&[], [], "Нажмите «Выполнить»."));
    let outcome = match request.find("_text") {
        None => html! {},
        Some(text) => match run(request, text).await {
            Ok(found) => {
                grid = found;
                html! { p.quiet { "Выполнен за " (started.elapsed().as_millis()) " мс" } }
            }
            Err(Failure { cause, .. }) if request.has("_export") => return Err(cause),
            Err(Failure { cause, spot }) => {
                grid.if_empty.clear();
                html! { pre.warning role="alert" data-line=[spot.map(|it| it.0)] data-column=[spot.map(|it| it.1)] { (russian(cause)) } }
            }
        },
    };
    let body = html! {
        .console {
            .tree role="group" aria-label="Таблицы" { (part(request.link("query-tables", &[]))) }
            div {
                .editor data-highlight=(request.link("query-text", &[])) {
                    .colours aria-hidden="true" {}
                    textarea name="_text" spellcheck="false" wrap="off" aria-label="Текст запроса" { (SAMPLE) }
                }
                .parameters {}
            }
        }
        div data-live="outcome" { (outcome) }
    };
    let toolbar = html! {
        (Button::act("Выполнить", "refresh").default())
        input type="text" data-query-name placeholder="Имя запроса" aria-label="Имя запроса";
        (Button::act("Сохранить", "save-query").key("Ctrl+KeyS"))
        details.menu { summary { "Сохранённые" } .items data-remembered="queries" {} }
    };
    Ok(Page {
        body,
        ..Page::list("Консоль запросов", toolbar, grid)
    })
}

fn insert(label: &str, text: &str) -> Markup {
    html! { (Button::act(label, "insert").with(text.to_owned())) }
}

/// The fields that a query finds without naming the part that has them.
fn fields(root: &Field) -> Markup {
    let parts = ["metadata", "spec", "status"].map(|part| root.declared(part));
    let mut names = vec!["Имя", "Подразделение", "Создан", "Ссылка"];
    for part in parts
        .iter()
        .skip(1)
        .flatten()
        .filter(|it| it.meaning() == Meaning::Record)
    {
        names.extend(part.names().into_iter().filter(|name| !name.is_ascii()));
    }
    let mut seen = std::collections::HashSet::new();
    html! { @for name in names { @if seen.insert(name) { (insert(name, name)) } } }
}

/// All the tables, or the fields of the parameter `kind`.
pub async fn tables(request: &Request) -> Shown {
    if request.has("kind") {
        let (connection, kind) = request.kind().await?;
        return Ok(Page::part(fields(
            &Editor::new(&connection, kind).await.fields(),
        )));
    }
    let connection = request.everywhere().await?;
    let kinds = connection.kinds().await?;
    let known = kinds.iter().filter_map(|it| {
        connection
            .dictionary
            .of(&it.resource.api_version(), &it.resource.kind)
    });
    let mut names = Vec::from_iter(known.map(|kind| kind.plural));
    names.dedup();
    let table = |label: &str, name: &str, fields: Markup| {
        html! {
            details { summary { (label) } b { (insert(name, name)) } (fields) }
        }
    };
    Ok(Page::part(html! {
        details open {
            summary { "Кластер" }
            @for name in names { (table(name, &format!("Кластер.{name}"), part(request.link("query-tables", &[("kind", name)])))) }
        }
        details {
            summary { "Регистры" }
            @for (name, fields) in REGISTERS {
                (table(name.split('.').nth(1).unwrap_or(name), name, html! { @for field in fields.split(' ') { (insert(field, field)) } }))
            }
        }
    }))
}
