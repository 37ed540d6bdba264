//! The launch window, and what surrounds the tabs.

use maud::{Markup, html};
use presentation::voice::{Subject, occasions, remark};

use super::Shown;
use crate::grid::{Grid, Row, cells};
use crate::page::{Button, Page, menu, part, words};
use crate::params::address;
use crate::request::{CLUSTER, Request};

/// A section's name, the outline of its icon, and its groups of links. A link is a view with its
/// title, or a kind's plural.
type Section = (
    &'static str,
    &'static str,
    &'static [(&'static str, &'static [&'static str])],
);

const SECTIONS: [Section; 9] = [
    (
        "Главное",
        "M3 5h14M3 10h14M3 15h14",
        &[
            (
                "Главное",
                &[
                    "monitor Монитор руководителя",
                    "bases Информационные базы",
                    "jobs Длительные операции",
                    "setup Начало работы",
                ],
            ),
            ("Учёт", &["Подразделения", "Тревоги", "kinds Все функции"]),
        ],
    ),
    (
        "1С:Предприятие",
        "M3 5c0-3 14-3 14 0v10c0 3-14 3-14 0zM3 5c0 3 14 3 14 0M3 10c0 3 14 3 14 0",
        &[
            (
                "Базы",
                &[
                    "bases Информационные базы",
                    "Публикации",
                    "ШаблоныКонфигураций",
                ],
            ),
            ("Платформа и лицензии", &["Поставки", "КластерыСерверов"]),
            (
                "Документы",
                &[
                    "Выгрузки",
                    "ОбновленияКонфигурации",
                    "Восстановления",
                    "БлокировкиСеансов",
                ],
            ),
            ("Битрикс", &["Сайты", "КопииСайтов", "ВосстановленияСайтов"]),
        ],
    ),
    (
        "Покупки",
        "M2 3h3l2 10h9l2-7H6M8 17h1M15 17h1",
        &[
            (
                "Пакеты",
                &[
                    "packages Закупленные пакеты",
                    "price-list Прайс-лист",
                    "suppliers Поставщики",
                ],
            ),
            ("Филиалы", &["branches Филиалы", "sets Наборы для филиалов"]),
        ],
    ),
    (
        "Персонал",
        "M7 6a3 3 0 1 0 6 0 3 3 0 0 0-6 0M3 18c0-8 14-8 14 0",
        &[
            (
                "Рабочие места",
                &[
                    "Поды",
                    "Развёртывания",
                    "НаборыСоСостоянием",
                    "НаборыНаКаждомУзле",
                ],
            ),
            ("Разовые работы", &["Задания", "РегламентныеЗадания"]),
            (
                "Кадры",
                &["ПодотчётныеЛица", "СезонныеНаймы", "ГрафикиОтпусков"],
            ),
        ],
    ),
    (
        "Склад",
        "M2 8l8-5 8 5v9H2zM7 17v-6h6v6",
        &[
            ("Основные средства", &["Узлы"]),
            ("Материалы", &["Тома", "ЗаявкиНаТом", "КлассыХранения"]),
        ],
    ),
    (
        "Продажи",
        "M3 3h7l8 8-7 7-8-8zM6 6h1",
        &[("Покупатели", &["Услуги", "Проходные", "СетевыеПолитики"])],
    ),
    (
        "Бухгалтерия",
        "M4 2h12v16H4zM7 6h6M7 10h1M12 10h1M7 14h1M12 14h1",
        &[
            (
                "Учёт",
                &["ПроизводственныеКалендари", "КурсыВалют", "АктыСверки"],
            ),
            ("Справочники", &["Справочники", "Секреты", "Подразделения"]),
            ("Лимиты", &["Лимиты", "НормыРасхода"]),
        ],
    ),
    (
        "Отчёты",
        "M2 18h16M5 18v-7M10 18V3M15 18V7",
        &[(
            "Отчёты",
            &[
                "balance Оборотно-сальдовая ведомость",
                "restarts Перезапуски за период",
                "query Консоль запросов",
            ],
        )],
    ),
    (
        "Администрирование",
        "M3 6h14M3 14h14M7 3v6M13 11v6",
        &[
            (
                "Узел",
                &[
                    "node Состояние узла",
                    "nodes Узлы кластера",
                    "backups Резервные копии",
                    "storage Внешнее хранилище",
                    "certificates Сертификаты",
                ],
            ),
            (
                "Настройки",
                &[
                    "people Пользователи",
                    "channels Оповещения",
                    "settings Часовой пояс и прокси",
                ],
            ),
            (
                "Сервис",
                &[
                    "events Журнал регистрации",
                    "marked Удаление помеченных объектов",
                    "РасширенияКонфигурации",
                ],
            ),
        ],
    ),
];

pub fn launch(request: &Request) -> Shown {
    let mut all = request.known_clusters()?;
    all.sort_by_key(|known| !known.is_current);
    let row = |known: &operations::known_clusters::KnownCluster| {
        let enter = |label, view| html! { a.button href=(address(view, [(CLUSTER, &*known.name)])) { (label) } };
        let forget = address("do/node-forget", [("name", &*known.name)]);
        Row {
            buttons: Some(html! {
                span.main { (enter("1Ж:Предприятие", "monitor")) }
                (enter("Конфигуратор", "query"))
                @if known.is_remembered_node() { (Button::open("Удалить", forget)) }
            }),
            link: Some(address("monitor", [(CLUSTER, &*known.name)])),
            ..Row::new(cells![
                &*known.name,
                known.server.trim_start_matches("https://")
            ])
        }
    };
    let none = "Баз пока нет. Если узел уже включён, нажмите «Добавить…» и перепишите адрес и отпечаток с его экрана.";
    let grid = Grid::new(
        &["Информационная база", "Сервер"],
        all.iter().map(row),
        none,
    );
    let body = html! {
        div data-live="clusters" { (grid.plain()) }
        p.quiet { "В списке контексты из kubeconfig и узлы, которые знает этот компьютер." }
    };
    Ok(Page {
        toolbar: html! { (Button::open("Добавить…", address("do/node-add", [])).key("Insert")) },
        ..Page::new("Запуск 1Ж:Предприятия", body)
    })
}

fn section(request: &Request, (name, outline, groups): &Section) -> Markup {
    let link = |entry: &str| match entry.split_once(' ') {
        Some((view, title)) => (request.link(view, &[]), title.to_owned()),
        None => (request.link("list", &[("kind", entry)]), words(entry)),
    };
    html! {
        details.menu.section {
            summary { svg viewBox="0 0 20 20" aria-hidden="true" { path d=(outline) {} } span { (name) } }
            .items {
                @for (title, entries) in *groups {
                    div {
                        h2 { (title) }
                        @for (address, title) in entries.iter().map(|entry| link(entry)) { a href=(address) { (title) } }
                    }
                }
            }
        }
    }
}

pub fn frame(request: &Request) -> Page {
    let person = request.served().map(|(_, person)| person);
    // A pod's window has one cluster, which needs no name.
    let cluster = person.map(|_| "").or(request.filled(CLUSTER));
    let remembered = |name: &str, sign: &str, title: &str, key: &str| {
        html! {
            details.menu { summary data-key=(key) title=(title) aria-label=(title) { (sign) } .items data-remembered=(name) {} }
        }
    };
    let voice =
        (!request.app.settings.is_quiet && cluster.is_some()).then(|| request.link("voice", &[]));
    Page::part(html! {
        .frame.launch[cluster.is_none()] data-home=(request.link(cluster.map_or("", |_| "monitor"), &[])) data-changes=(request.link("api/changes", &[])) data-voice=[&voice] {
            header {
                span.badge { "1Ж" }
                span.cluster { @if let Some(name) = cluster.filter(|name| !name.is_empty()) { "Кластер «" (name) "»" } @else { "1Ж:Предприятие 8" } }
                @if cluster.is_some() {
                    input type="search" data-search=(request.link("search", &[])) data-key="Ctrl+Shift+KeyF" placeholder="Поиск везде (Ctrl+Shift+F)" aria-label="Поиск везде";
                    (remembered("favourites", "★", "Избранное", "Ctrl+Shift+KeyB"))
                    (remembered("history", "↺", "История", "Ctrl+Shift+KeyH"))
                    @if voice.is_some() { button.icon.voice type="button" data-act="chat" aria-label="Девочки из бухгалтерии" title="Девочки из бухгалтерии" { "☏" } }
                    .user { (part(request.link("user", &[]))) }
                    (menu("Сервис", html! {
                        a href=(request.link("jobs", &[])) { "Длительные операции" }
                        a href=(request.link("kinds", &[])) { "Все функции" }
                        (Button::open("Провести манифест", request.command("manifest", &[])))
                        @if voice.is_some() { (Button::act("Реплики бухгалтерии", "voice")) }
                        @if person.is_some() {
                            (Button::open("Сменить пароль", request.command("own-password", &[])))
                            (Button::act("Выйти", "leave"))
                        } @else { a href="/" { "Другая база…" } }
                    }))
                }
            }
            @if cluster.is_some() { nav.sections aria-label="Разделы" { @for one in &SECTIONS { (section(request, one)) } } }
            main {
                p.offline role="alert" hidden {}
                nav.tabs aria-label="Открытые окна" {}
                .views {}
            }
            aside aria-label="Оповещения" {
                p.lunch.voice hidden {}
                section.chat.voice hidden aria-label="Девочки из бухгалтерии" { h2 { "Девочки из бухгалтерии" } .lines tabindex="0" {} }
                .notes role="status" {}
            }
        }
    })
}

pub async fn user(request: &Request) -> Shown {
    let name = async { request.everywhere().await?.user_name().await };
    Ok(Page::part(html! { (name.await.unwrap_or_default()) }))
}

/// A line for the chat, today's remarks, and at lunch the sign on the door.
pub fn voice(request: &Request) -> Page {
    let line = |occasion: &str| remark(occasion, &Subject::default());
    let today = Vec::from_iter(occasions(
        jiff::Zoned::now().datetime(),
        request.app.settings.is_director,
    ));
    let calendar = today
        .iter()
        .filter(|it| **it != "обед" && request.has("_first"));
    Page::part(html! {
        div {
            @if let Some((_, sign)) = line("табличка").filter(|_| today.contains(&"обед")) { p.lunch { (sign) } }
            @for (who, phrase) in calendar.chain(&["лента"]).filter_map(|occasion| line(occasion)) {
                p.line { b { (who) ": " } (phrase) }
            }
        }
    })
}
