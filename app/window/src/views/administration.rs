//! People, channels of alerts, certificates and the site's settings.

use maud::html;
use operations::alerts::{Alerts, Channel};
use operations::https::{Https, Listed};
use operations::people::{People, Person};
use presentation::objects::Mark;
use presentation::russian;

use super::Shown;
use super::infobases::Remarks;
use crate::grid::{Grid, Row, cells};
use crate::page::{Button, Page, facts, menu, sentence};
use crate::request::Request;

pub async fn people(request: &Request) -> Shown {
    let row = |person: Person| {
        let [role, namespace] = presentation::role(&person.role);
        Row {
            key: Some(format!("/{}", person.name)),
            ..Row::new(cells![&*person.name, role, namespace, person.added])
        }
    };
    let toolbar = html! {
        (Button::open("Добавить", request.command("person-add", &[])).key("Insert"))
        (Button::for_rows("Выдать пароль", request.command("person-password", &[])))
        (Button::for_rows("Удалить", request.command("person-remove", &[])).key("Delete"))
        (Button::open("Обновить роли", request.command("roles-update", &[])))
    };
    let rows = People::of(request.client().await?)
        .list()
        .await?
        .into_iter()
        .map(row);
    let grid = Grid::new(
        &["Имя", "Роль", "Подразделение", "Добавлен"],
        rows,
        "Пользователей нет: работает только администратор.",
    );
    Ok(Page::list("Пользователи", toolbar, grid))
}

pub async fn channels(request: &Request) -> Shown {
    let row = |one: Channel| Row {
        key: Some(format!("/{}", one.name)),
        mark: Some(if one.error.is_some() {
            Mark::Failed
        } else {
            Mark::Posted
        }),
        ..Row::new(cells![
            one.name,
            one.method,
            one.recipients.join(", "),
            one.digest,
            one.last_sent,
            one.queued as u64,
            one.error
        ])
    };
    let toolbar = html! {
        (menu("Добавить", html! {
            @for (label, command) in [("Почта", "channel-mail"), ("Telegram", "channel-telegram"), ("Вебхук", "channel-webhook")] {
                (Button::open(label, request.command(command, &[])))
            }
        }))
        (Button::for_rows("Послать пробное", request.command("channel-trial", &[])))
        (Button::for_rows("Отключить", request.command("channel-remove", &[])).key("Delete"))
    };
    let rows = Alerts::new(request.client().await?)
        .channels()
        .await?
        .into_iter()
        .map(row);
    let columns = [
        "Канал",
        "Способ",
        "Кому",
        "Сводка",
        "Отправлено",
        "В очереди",
        "Ошибка",
    ];
    let grid = Grid::new(
        &columns,
        rows,
        "Каналов нет: о тревогах никто не узнает, пока не откроет окно.",
    );
    Ok(Page::list("Оповещения", toolbar, grid).following(request, "КаналОповещения"))
}

pub async fn certificates(request: &Request) -> Shown {
    let overview = Https::of(request.client().await?).await?.overview().await?;
    let row = |one: &Listed| Row {
        key: Some(format!("/{}", one.secret)),
        ..Row::new(cells![
            one.names.join(", "),
            one.until,
            one.server.as_deref().unwrap_or("загружен")
        ])
    };
    let button = |label, command| Button::open(label, request.command(command, &[]));
    let body = html! {
        div data-live="overview" {
            @for trouble in &overview.troubles { p.warning { (sentence(&russian(trouble))) } }
            @if let Some(own) = &overview.authority {
                @let networks = Vec::from_iter(own.scope.networks.iter().map(ToString::to_string));
                (facts([("Центр узла ручается за имена", own.scope.names.join(", ")), ("и за адреса", networks.join(", ")), ("SHA-256", own.fingerprint.clone())]))
            } @else { p { "Удостоверяющий центр появится, когда узел получит адрес." } }
            @for one in &overview.plain { p.warning { "Открывается и без шифрования: " (one.name) ", " (one.address) } }
        }
    };
    let toolbar = html! {
        (button("Скачать сертификат узла", "authority-download"))
        (button("Загрузить свой", "certificate-upload"))
        (button("Заказать", "certificate-order"))
        (Button::for_rows("Удалить", request.command("certificate-remove", &[])).key("Delete"))
        (button("Новый центр", "authority-replace"))
        (button("Только HTTPS", "https-only"))
    };
    let grid = Grid::new(
        &["Имена", "Годен до", "Откуда"],
        overview.certificates.iter().map(row),
        "Своих сертификатов нет.",
    );
    Ok(Page {
        body,
        ..Page::list("Сертификаты", toolbar, grid)
    })
}

pub async fn settings(request: &Request) -> Shown {
    let remarks = Remarks::default();
    let shown = operations::settings::show(request.client().await?, &remarks).await?;
    let lines = [
        ("Часовой пояс", shown.time_zone),
        ("Свои удостоверяющие центры", shown.authorities.join("; ")),
        (
            "Прокси",
            shown
                .proxy
                .unwrap_or("нет".to_owned())
                .replace("http://", ""),
        ),
        ("Без прокси", shown.no_proxy.join(", ")),
        ("Политика образов", shown.image_policy.russian().to_owned()),
    ];
    let toolbar = html! {
        @for (label, command) in [("Часовой пояс", "time-zone"), ("Прокси", "proxy"), ("Удостоверяющий центр", "trust"), ("Политика образов", "image-policy")] {
            (Button::open(label, request.command(command, &[])))
        }
    };
    let body = html! { div data-live="settings" { (facts(lines)) } (remarks.with_troubles(&[])) };
    Ok(Page {
        toolbar,
        ..Page::new("Часовой пояс и прокси", body)
    })
}
