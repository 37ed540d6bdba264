use jiff::Timestamp;
use jiff::tz::{TimeZone, offset};

use crate::{
    Args, Globals, Host, Interpreter, Limits, Name, NoGlobals, Program, Result, Role, Source,
    Structure, Value,
};

struct Office;

impl Globals for Office {
    fn find(&self, role: Role, name: &Name) -> Option<String> {
        (role == Role::Variable && name.key() == "касса").then(|| "Касса".to_owned())
    }

    fn names(&self, _: Role) -> Vec<String> {
        vec!["Касса".to_owned()]
    }
}

impl Host for Office {
    fn message(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn now(&self) -> Timestamp {
        "2026-10-24T22:00:00Z".parse().unwrap()
    }

    fn time_zone(&self) -> TimeZone {
        TimeZone::fixed(offset(3))
    }

    fn global(&mut self, _: Role, _: &str, _: &mut Args<'_>) -> Result<Value> {
        Ok(Value::object(Structure::new([(
            Name::new("Остаток"),
            100_i64.into(),
        )])))
    }
}

const COMMON: &str = "Перем Вызовов Экспорт; Функция Выходной() Экспорт Возврат ДеньНедели(ТекущаяДата()) = 7 КонецФункции
    Функция Своя() КонецФункции Вызовов = 0;";

#[test]
fn threads_share_a_program_and_call_its_annotated_procedures() {
    let handler =
        "&Обработка(\"Сайт\", Повторов = 3) Функция Проверить(Знач Сумма, Отказ, Лимит = 5)
        Общий.Вызовов = Общий.Вызовов + 1; Отказ = Общий.Выходной(); Сумма = Сумма + Лимит;
        Возврат Касса.Остаток + Сумма + Общий.Вызовов КонецФункции";
    let program = Program::compile(
        &[
            Source::new("модули/Общий.bsl", COMMON),
            Source::new("Обработка.bsl", handler),
        ],
        Office,
    )
    .unwrap();
    let call = || {
        let procedure = program
            .procedures()
            .iter()
            .find(|procedure| !procedure.annotations.is_empty())
            .unwrap();
        let shown = |(name, value): (Option<&Name>, Value)| {
            format!("{}={value}", name.map_or("", Name::as_str))
        };
        assert_eq!(
            Vec::from_iter(procedure.annotations[0].arguments().map(shown)),
            ["=Сайт", "Повторов=3"]
        );
        let mut interpreter = Interpreter::new(&program, Limits::default());
        interpreter.run(&mut Office).unwrap();
        for expected in [116_i64, 117] {
            let mut arguments = [10_i64.into(), false.into()];
            assert_eq!(
                interpreter
                    .call(&mut Office, procedure, &mut arguments)
                    .unwrap(),
                expected.into()
            );
            assert_eq!(arguments, [10_i64.into(), true.into()]);
        }
        let mut empty = [Value::Undefined, Value::Undefined];
        assert!(
            interpreter
                .call(&mut Office, procedure, &mut empty)
                .is_err()
        );
        assert_eq!(empty[1], true.into());
    };
    std::thread::scope(|scope| drop([scope.spawn(call), scope.spawn(call)]));
}

#[test]
fn what_a_module_does_not_export_is_out_of_reach() {
    let sources = [
        Source::new("Общий.bsl", COMMON),
        Source::new("м.bsl", "Общий.Своя()"),
    ];
    assert_eq!(
        Program::compile(&sources, NoGlobals)
            .err()
            .unwrap()
            .summary(),
        "{м.bsl(1)}: Метод не экспортирован (Своя)"
    );
}
