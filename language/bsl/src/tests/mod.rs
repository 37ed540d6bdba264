mod hosting;
mod limits;
mod modules;

use crate::{Interpreter, Limits, NoGlobals, Program, Result, Source};

/// The program's messages, with `|` between them and `_` for each non-breaking space.
fn run_within(limits: Limits, text: &str) -> Result<String> {
    let program = Program::compile(&[Source::new("м.bsl", text)], NoGlobals)?;
    let mut messages = Vec::new();
    Interpreter::new(&program, limits).run(&mut messages)?;
    Ok(messages.join("|").replace('\u{a0}', "_"))
}

fn run(text: &str) -> Result<String> {
    run_within(
        Limits {
            time: None,
            ..Limits::default()
        },
        text,
    )
}

/// Checks cases of the form `code ⇒ messages`, or `code ⇒ ✗ part of the error`.
fn check<'a>(cases: impl Iterator<Item = &'a str>, program: fn(&str) -> String) {
    let failure = |case: &str| {
        let (code, expected) = case.split_once('⇒').unwrap();
        let outcome = run(&program(code)).unwrap_or_else(|error| format!("✗ {error}"));
        let fits = match expected.trim().strip_prefix("✗ ") {
            Some(part) => outcome.starts_with('✗') && outcome.contains(part),
            None => outcome == expected.trim(),
        };
        (!fits).then(|| format!("{case}\n    gave {outcome}"))
    };
    let failures = Vec::from_iter(cases.filter_map(failure));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn expressions_have_the_platforms_values() {
    let cases = include_str!("expressions.txt")
        .lines()
        .filter(|line| !line.is_empty());
    check(cases, |code| format!("Сообщить({code})"));
}

#[test]
fn programs_have_the_platforms_results() {
    check(include_str!("programs.txt").split("\n\n"), str::to_owned);
}

#[test]
fn built_in_types_and_functions_have_the_platforms_results() {
    check(include_str!("library.txt").split("\n\n"), str::to_owned);
}

#[test]
fn an_error_shows_its_line_a_hint_and_the_calls() {
    let text = "Функция Цена(Товар)\r\n\tВозврат Товар.Цина;\r\nКонецФункции\r\nЦена(Новый Структура(\"Цена\", 1));";
    insta::assert_snapshot!(run(text).unwrap_err(), @r"
    {м.bsl(2)}: Поле объекта не обнаружено (Цина)
     --> м.bsl:2:16
    2 |     Возврат Товар.Цина;
      |                   ^^^^
    Подсказка: возможно, имелось в виду «Цена»
    Стек вызовов:
      м.bsl:2  Цена
      м.bsl:4  тело модуля
    ");
}

#[test]
fn marks_spaces_and_split_letters_read_as_the_clean_text() {
    let text =
        "\u{feff}Ёмкии\u{306}\u{a0}=\u{a0}\"е\u{308}ж\r\n|и\u{306}\";\rСООБЩИТЬ(е\u{308}мкий)";
    assert_eq!(run(text).unwrap(), "ёж\nй");
}
