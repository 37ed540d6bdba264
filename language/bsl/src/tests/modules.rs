use std::collections::BTreeSet;

use crate::{Entry, Interpreter, Limits, Loader, NoGlobals, Program, Result, Source, with_used};

struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Loader for Files<'_> {
    fn open(&self, path: &str) -> Result<Entry> {
        if let Some((_, text)) = self.0.iter().find(|(own, _)| *own == path) {
            return Ok(Entry::File((*text).to_owned()));
        }
        let inside = self.0.iter().filter_map(|(own, _)| own.strip_prefix(path));
        let names = inside.filter_map(|rest| rest.trim_start_matches('/').split('/').next());
        Ok(Entry::Folder(
            BTreeSet::from_iter(names.map(String::from))
                .into_iter()
                .collect(),
        ))
    }
}

const FILES: Files<'_> = Files(&[
    (
        "Сосед.os",
        "Функция Имя() Экспорт Возврат \"сосед\" КонецФункции",
    ),
    (
        "общее/Цены.bsl",
        "#Использовать \"../сосед\"\nПерем НДС Экспорт; НДС = 20; Сообщить(Сосед.Имя())",
    ),
    (
        "общее/Учи\u{306}.bsl",
        "#Use Цены\nФункция Ставка() Экспорт\nВозврат 100 / (Цены.НДС - 20) КонецФункции",
    ),
    ("общее/заметки.txt", "не модуль"),
    ("круг/А.bsl", "#Использовать \"Б.bsl\""),
    ("круг/Б.bsl", "\n#Использовать \"А.bsl\""),
    ("двойник/Сосед.bsl", ""),
    ("плохое/Ошибка.bsl", "\n\nА = ;"),
]);

fn run(text: &str) -> String {
    let mut messages = Vec::new();
    let outcome = with_used(vec![Source::new("дом/м.bsl", text)], &FILES)
        .and_then(|sources| Program::compile(&sources, NoGlobals))
        .and_then(|program| Interpreter::new(&program, Limits::default()).run(&mut messages));
    outcome.map_or_else(|error| error.summary(), |()| messages.join("|"))
}

#[test]
fn a_used_module_runs_once_and_before_its_users() {
    for uses in [
        "#Использовать \"общее\"",
        "#Использовать Общее // каталог",
        "  #использовать \".\\Общее\\Учй.bsl\";\n#Использовать \"общее/../общее/цены\"",
        "#Использовать json\n#Если Клиент Тогда\n#Использовать \"нет\"\n#КонецЕсли\n#Использовать \"общее/Цены.bsl\"",
    ] {
        assert_eq!(
            run(&format!("{uses}\nСообщить(Цены.НДС)")),
            "сосед|20",
            "{uses}"
        );
    }
}

#[test]
fn an_error_names_the_module_and_its_line() {
    for (text, error) in [
        (
            "\"общее\"\nУчй.Ставка()",
            "{дом/общее/Учй.bsl(3)}: Деление на 0",
        ),
        ("\"плохое\"", "{дом/плохое/Ошибка.bsl(3)}: Ожидается"),
        (
            "\"круг\"",
            "{дом/круг/Б.bsl(2)}: Модули используют друг друга по кругу: круг/А.bsl → круг/Б.bsl → круг/А.bsl",
        ),
        (
            "Сосед\n#Использовать двойник",
            "{дом/м.bsl(2)}: У модулей «Сосед.os» и «двойник/Сосед.bsl» одно имя",
        ),
        ("\"общее/Цена.bsl\"", "{дом/м.bsl(1)}: Модуль не найден"),
        (
            "\"общее/заметки.txt\"",
            "{дом/м.bsl(1)}: «общее/заметки.txt» — не каталог и не модуль",
        ),
        (
            "общее/Цены",
            "{дом/м.bsl(1)}: После #Использовать нужен один путь",
        ),
        (
            "\"общее/../../дом/Сосед.os\"",
            "{дом/м.bsl(1)}: Путь «общее/../../дом/Сосед.os» ведёт за пределы",
        ),
        (
            "\"/Сосед.os\"",
            "{дом/м.bsl(1)}: Путь «/Сосед.os» ведёт за пределы",
        ),
        (
            "\"C:\\Сосед.os\"",
            "{дом/м.bsl(1)}: Путь «C:\\Сосед.os» ведёт за пределы",
        ),
    ] {
        let outcome = run(&format!("#Использовать {text}"));
        assert!(outcome.starts_with(error), "{text}: {outcome}");
    }
}
