//! Messages are shared with the command line, and name its commands. Someone who has only the
//! window is told where it does the same.

use presentation::russian;
use wording::Worded;

/// The first command that fits is taken.
const PLACES: [(&[&str], &str); 17] = [
    (&["база", "получить иб"], "Главное → Информационные базы"),
    (&["тревоги"], "Главное → Монитор руководителя"),
    (&["получить сайты"], "1С:Предприятие → Сайты"),
    (&["получить выгрузки"], "1С:Предприятие → Выгрузки"),
    (
        &["получить поды", "описать под", "журнал"],
        "Персонал → Поды",
    ),
    (
        &["получить", "описать", "виды", "удалить"],
        "Главное → Все функции",
    ),
    (&["закупить"], "Покупки → Прайс-лист"),
    (&["пакеты поставщики"], "Покупки → Поставщики"),
    (
        &[
            "остатки",
            "списать",
            "сторно",
            "пакеты история",
            "пакеты открепить",
            "пакеты возобновить",
        ],
        "Покупки → Закупленные пакеты",
    ),
    (&["осв"], "Отчёты → Оборотно-сальдовая ведомость"),
    (&["узел хранилище"], "Администрирование → Внешнее хранилище"),
    (
        &["узел копи", "узел расписание"],
        "Администрирование → Резервные копии",
    ),
    (
        &[
            "узел состояние",
            "узел журнал",
            "узел перезагрузить",
            "узел откатить",
        ],
        "Администрирование → Состояние узла",
    ),
    (
        &["узел список", "узел пригласить", "узел присоединить"],
        "Администрирование → Узлы кластера",
    ),
    (&["сертификаты"], "Администрирование → Сертификаты"),
    (&["пользователь"], "Администрирование → Пользователи"),
    (&["настройки"], "Администрирование → Часовой пояс и прокси"),
];

pub fn with_pointers(text: &str) -> String {
    let place = |rest: &str| {
        let fits =
            |(commands, _): &&(&[&str], &str)| commands.iter().any(|it| rest.starts_with(it));
        Some(PLACES.iter().find(fits)?.1)
    };
    let mut places = Vec::from_iter(text.split("1sctl ").skip(1).filter_map(place));
    places.dedup();
    match places.is_empty() {
        true => text.to_owned(),
        false => format!(
            "{}.\nВ окне: {}.",
            text.trim_end_matches('.'),
            places.join("; ")
        ),
    }
}

/// In Russian, and with its pointers.
pub fn explained(cause: impl Worded) -> String {
    with_pointers(&russian(cause))
}

#[cfg(test)]
mod tests {
    use super::with_pointers;

    #[test]
    fn a_command_that_the_window_has_is_pointed_to() {
        let text = "нет базы; см. «1sctl база список» и «1sctl получить поды -A»";
        let pointers = ".\nВ окне: Главное → Информационные базы; Персонал → Поды.";
        assert_eq!(with_pointers(text), format!("{text}{pointers}"));
        assert_eq!(
            with_pointers("«1sctl образ собрать»"),
            "«1sctl образ собрать»"
        );
    }
}
