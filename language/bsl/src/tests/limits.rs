use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{run, run_within};
use crate::limits::memory::live_bytes;
use crate::limits::time::{self, Deadline};
use crate::{
    Args, Interpreter, Limits, Name, NoGlobals, Object, Place, Program, Role, Source, Structure,
    Value, built_in_names,
};

const SMALL: Limits = Limits {
    steps: 200_000,
    depth: 500,
    memory: 4 << 20,
    time: None,
};

#[test]
fn every_runaway_ends_in_an_error_that_names_its_limit_and_cannot_be_caught() {
    for (code, limit) in [
        ("Пока Истина Цикл КонецЦикла", "шагов: 200"),
        ("~А: Перейти ~А", "шагов"),
        ("Ф()", "глубины вызовов: 500"),
        (
            "С = \"я\"; Пока Истина Цикл С = С + С КонецЦикла",
            "памяти: 4 МиБ",
        ),
        (
            "М = Новый Массив; Пока Истина Цикл М.Добавить(Новый Структура) КонецЦикла",
            "памяти",
        ),
        ("М = Новый Массив(100000, 100000)", "памяти"),
        (
            "М = Новый Массив; Для Н = 1 По 30000 Цикл М.Добавить(Новый ТаблицаЗначений) КонецЦикла",
            "памяти",
        ),
        (
            "М = Новый Массив(100000); М[0] = М; ЗаписатьЗначениеJSON(М)",
            "памяти",
        ),
        (
            "С = Новый Структура(СтрПовторить(100000, \"а,\"))",
            "памяти",
        ),
        ("НСтр(СтрПовторить(100000, \"=;\"))", "памяти"),
        (
            "СтрНайтиВсеПоРегулярномуВыражению(СтрПовторить(30000, \"я\"), \"я\")",
            "памяти",
        ),
        (
            "С = СтрПовторить(9999, \"я\"); СтрЗаменитьПоРегулярномуВыражению(С, \"я\", С)",
            "памяти",
        ),
        (
            "СтрНайтиПоРегулярномуВыражению(\"я\", \"(\\w{999}){999}\")",
            "памяти",
        ),
        ("М = Новый Массив; М.Вставить(99999999999999, 1)", "памяти"),
        ("С = СтрПовторить(99999999999, \"я\")", "памяти"),
        (
            "С = СтрПовторить(9999, \"я\"); С = СтрЗаменить(С, \"я\", С)",
            "памяти",
        ),
    ] {
        let text =
            format!("Функция Ф() Возврат Ф() КонецФункции Попытка {code} Исключение КонецПопытки");
        let error = run_within(SMALL, &text).unwrap_err();
        assert!(
            error.is_limit() && error.message().contains(limit),
            "{code}: {error}"
        );
    }
    let timed = Limits {
        steps: u64::MAX,
        time: Some(Duration::from_millis(1)),
        ..SMALL
    };
    assert!(
        run_within(timed, "Пока Истина Цикл КонецЦикла")
            .unwrap_err()
            .message()
            .contains("времени")
    );
}

/// Each would run for hours.
#[test]
fn the_time_limit_holds_inside_a_regular_expression() {
    let limits = Limits {
        time: Some(Duration::from_millis(500)),
        ..Limits::default()
    };
    for (function, pattern) in [
        ("СтрПодобна", "(я{1,200}){1,200}ю"),
        ("СтрНайти", "(?=.*ю)(я)\\1"),
        ("СтрНайтиВсе", ".*ю|я"),
    ] {
        let text = format!(
            "Попытка {function}ПоРегулярномуВыражению(СтрПовторить(1000000, \"я\"), \"{pattern}\") Исключение КонецПопытки"
        );
        let error = run_within(limits, &text).unwrap_err();
        assert!(
            error.is_limit() && error.message().contains("времени: 0.5 с"),
            "{error}"
        );
    }
}

/// The methods are called directly, since the interpreter would notice the time after them anyway.
#[test]
fn a_walk_over_a_collection_stops_at_the_deadline() {
    let text = "Функция Коллекции() Т = Новый ТаблицаЗначений; Т.Колонки.Добавить(\"К\"); Т.Добавить(); Т.Добавить();
        С = Новый СписокЗначений; С.Добавить(); С.Добавить();
        Возврат Новый Структура(\"М, Т, С, Отбор\", Новый Массив(2), Т, С, Новый Структура(\"К\", 1)) КонецФункции";
    let program = Program::compile(&[Source::new("м.bsl", text)], NoGlobals).unwrap();
    let mut interpreter = Interpreter::new(&program, SMALL);
    let made = interpreter
        .call(&mut Vec::new(), &program.procedures()[0], &mut [])
        .unwrap();
    let get = |name| {
        made.downcast::<Structure>()
            .unwrap()
            .get(&Name::new(name))
            .unwrap()
    };
    let _watch = Deadline::after(Duration::ZERO).unwrap().watch();
    while time::check().is_ok() {
        std::thread::yield_now();
    }
    for (collection, method, argument) in [
        ("М", "Найти", Value::from("К")),
        ("С", "НайтиПоЗначению", "К".into()),
        ("С", "СортироватьПоЗначению", Value::Undefined),
        ("С", "ЗагрузитьЗначения", get("М")),
        ("Т", "Найти", "К".into()),
        ("Т", "НайтиСтроки", get("Отбор")),
        ("Т", "Сортировать", "К".into()),
        ("Т", "Итог", "К".into()),
        ("Т", "Свернуть", Value::Undefined),
        ("Т", "ВыгрузитьКолонку", "К".into()),
    ] {
        let Value::Object(object) = get(collection) else {
            unreachable!()
        };
        let outcome = object.call(
            &Name::new(method),
            &mut Args::new(&mut [argument], Place::default()),
        );
        assert!(outcome.is_err_and(|error| error.is_limit()), "{method}");
    }
}

#[test]
fn long_separators_and_names_take_no_quadratic_time() {
    let text = "А = СтрПовторить(1000000, \"я\"); Б = СтрПовторить(1000000, \"ю\"); Сообщить(СтрРазделить(А, Б).Количество());
        С = Новый Структура(А); Попытка Р = С[Б] Исключение Сообщить(2) КонецПопытки";
    assert_eq!(run(text).unwrap(), "1|2");
}

#[test]
fn steps_are_statements() {
    let within = |steps| run_within(Limits { steps, ..SMALL }, &"А = 1 + 2 * 3;".repeat(2000));
    assert!(within(2000).is_ok() && within(1999).is_err());
}

#[test]
fn deep_text_is_refused_and_long_text_is_not() {
    for opening in ["(", "НЕ ", "-", "Цел(", "?(Истина, 1, ", "А["] {
        let error = run(&format!("А = 1; А = {}1", opening.repeat(50_000))).unwrap_err();
        assert!(error.message().contains("предел вложенности"), "{opening}");
    }
    assert!(
        run(&"Если Истина Тогда ".repeat(50_000))
            .unwrap_err()
            .is_limit()
    );
    assert_eq!(
        run(&format!(
            "Сообщить({}1{})",
            "Цел(1 * ".repeat(97),
            ")".repeat(97)
        ))
        .unwrap(),
        "1"
    );
    assert_eq!(
        run(&format!("Сообщить(0{})", " + 1".repeat(20_000))).unwrap(),
        "20_000"
    );
}

#[test]
fn long_chains_and_cycles_are_freed() {
    let before = live_bytes();
    let chain = "С = 0; Для Н = 1 По 50000 Цикл М = Новый Массив(1); М[0] = С; С = М КонецЦикла; С = 0; М = 0;";
    let cycle = "Ц = Новый Структура; Ц.Вставить(\"Я\", Ц); З = Новый ЗаписьJSON; З.УстановитьСтроку(); ЗаписатьJSON(З, Ц)";
    assert!(
        run(&format!("{chain}{cycle}"))
            .unwrap_err()
            .message()
            .contains("вложенности JSON")
    );
    assert_eq!(live_bytes(), before);
}

#[test]
fn no_built_in_panics_on_odd_arguments() {
    let odd = [
        "Неопределено",
        "-1",
        "0.5",
        "Pow(10, 30)",
        "\"\"",
        "\"%я=\"",
        "'99991231235959'",
        "Новый Массив(1)",
    ];
    let constructors = built_in_names(Role::Type)
        .into_iter()
        .map(|names| format!("Новый {}", names[0]));
    for callee in built_in_names(Role::Function)
        .into_iter()
        .map(|names| names[0].to_owned())
        .chain(constructors)
    {
        let mut ran = 0;
        for arguments in ["", "А", "А, Б", "А, Б, В", "А, Б, В, Б, Б, А"] {
            let values = String::from_iter(odd.map(|value| format!("М.Добавить({value});")));
            let calls = format!(
                "Для Каждого А Из М Цикл Для Каждого Б Из М Цикл Для Каждого В Из М Цикл Попытка Р = {callee}({arguments}) Исключение КонецПопытки КонецЦикла КонецЦикла КонецЦикла"
            );
            ran += usize::from(
                run_within(SMALL, &format!("М = Новый Массив; {values} {calls}"))
                    .map_or_else(|error| error.is_limit(), |_| true),
            );
        }
        assert!(ran > 0, "{callee}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_program_runs_or_fails_with_a_place(case in 0..20_usize, cut in 0..400_usize, length in 0..9_usize, patch in "[ я(\"'\n#&~.;,]{0,2}") {
        let text = include_str!("programs.txt").split("\n\n").nth(case).unwrap().split('⇒').next().unwrap();
        let cut = cut % text.chars().count();
        let damaged: String = text.chars().take(cut).chain(patch.chars()).chain(text.chars().skip(cut + length)).collect();
        if let Err(error) = run_within(SMALL, &damaged) {
            prop_assert!(error.to_string().contains("--> м.bsl:"), "{error}");
        }
    }

    #[test]
    fn arithmetic_is_exact(a: i64, b in 1..i64::MAX, c in 1..99_999_i64) {
        let text = format!("А = {a} / {c}; Б = {b} / 1000; Сообщить((А + Б) - Б = А И А * Б / Б = А И Цел(А / Б) * Б + А % Б = А)");
        prop_assert_eq!(run(&text).unwrap(), "Да");
    }
}
