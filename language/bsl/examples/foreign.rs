//! Holds the language against code that others wrote.
//!
//! `foreign parse FOLDER` parses every `.bsl` under a folder, such as a checkout of 1c-syntax/ssl_3_1.
//! `foreign onescript FOLDER` runs the tests in the `tests` folder of EvilBeaver/OneScript.

use std::path::{Path, PathBuf};

use bsl::{
    Args, Error, Globals, Host, Interpreter, Limits, Name, Object, Program, Result, Role, Source,
    Value,
};

/// Begins the message of whatever a test needs and the language does not have.
const OUTSIDE: &str = "outside: ";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [mode, folder] if mode == "parse" => parse(Path::new(folder)),
        [mode, folder] if mode == "onescript" => onescript(Path::new(folder)),
        _ => Err("usage: foreign parse|onescript FOLDER".into()),
    }
}

fn files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = folder
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn parse(folder: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let (mut pending, mut parsed, mut failed) = (files(folder)?, 0, 0);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "bsl") {
            match bsl::check_syntax(&Source::new(
                &path.to_string_lossy(),
                &userfiles::read_text(&path)?,
            )) {
                Ok(()) => parsed += 1,
                Err(error) => {
                    failed += 1;
                    println!("{error}");
                }
            }
        }
    }
    println!("{parsed} parsed, {failed} refused");
    Ok(())
}

/// Every function and type that is not built in, and the variables that turned out to be needed.
struct Foreign(Vec<Name>);

impl Globals for Foreign {
    fn find(&self, role: Role, name: &Name) -> Option<String> {
        (role != Role::Variable || self.0.contains(name)).then(|| name.to_string())
    }

    fn names(&self, _: Role) -> Vec<String> {
        Vec::new()
    }
}

struct Runner;

impl Host for Runner {
    fn message(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn global(&mut self, _: Role, name: &str, _: &mut Args<'_>) -> Result<Value> {
        Err(Error::limit(format!("{OUTSIDE}{name}")))
    }
}

/// The assertions of OneScript's test runner.
impl Object for Runner {
    fn type_name(&self) -> &str {
        "Тестирование"
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        let (first, second) = (&args[0], &args[1]);
        let order = || match (first, second) {
            (Value::Date(first), Value::Date(second)) => Ok(first.cmp(second)),
            _ => Ok::<_, Error>(first.to_number()?.cmp(&second.to_number()?)),
        };
        let holds = match method.key() {
            "проверить" | "проверитьистину" => first.to_bool()?,
            "проверитьложь" => !first.to_bool()?,
            "проверитьравенство" => first == second,
            "проверитьнеравенство" => first != second,
            "проверитьбольше" => order()?.is_gt(),
            "проверитьбольшеилиравно" => order()?.is_ge(),
            "проверитьменьше" => order()?.is_lt(),
            "проверитьменьшеилиравно" => order()?.is_le(),
            "проверитьзаполненность" => first.is_filled(),
            "проверитьнезаполненность" => !first.is_filled(),
            "проверитьвхождение" => first.to_text().contains(&*second.to_text()),
            "проверитьтип" => first.type_name() == second.to_text().as_str(),
            "тестпройден" => true,
            "тестпровален" => false,
            _ => return Err(Error::limit(format!("{OUTSIDE}{method}"))),
        };
        if holds {
            Ok(Value::Undefined)
        } else {
            Err(Error::new(format!("{method}: {first:?}, {second:?}")))
        }
    }
}

/// Compiles a module. A procedure that does not compile is replaced by one that raises that error.
fn compile(file: &str, text: &str) -> Result<Program> {
    let mut lines = Vec::from_iter(Source::new(file, text).text().lines().map(String::from));
    let mut variables = Vec::new();
    loop {
        let error = match Program::compile(
            &[Source::new(file, &lines.join("\n"))],
            Foreign(variables.clone()),
        ) {
            Ok(program) => return Ok(program),
            Err(error) => error,
        };
        if let Some(name) = error.message().strip_prefix("Переменная не определена (")
        {
            variables.push(Name::new(name.trim_end_matches(')')));
            continue;
        }
        let line: usize = error
            .summary()
            .split(['(', ')'])
            .nth(1)
            .and_then(|line| line.parse().ok())
            .unwrap_or(1);
        let begins = |text: &str, words: [&str; 2]| {
            words.iter().any(|word| text.trim_start().starts_with(word))
        };
        let start = (0..line).rfind(|at| begins(&lines[*at], ["Процедура", "Функция"]));
        let end = start.and_then(|start| {
            (start..lines.len()).find(|at| begins(&lines[*at], ["КонецПроцедуры", "КонецФункции"]))
        });
        let Some((start, end)) = start.zip(end).filter(|(start, end)| {
            start + 1 < line && line <= *end && !lines[start + 1].contains("compile: ")
        }) else {
            return Err(error);
        };
        lines[start + 1..end].fill(String::new());
        lines[start + 1] = format!(
            "ВызватьИсключение \"compile: {}\";",
            error.message().replace('"', "'")
        );
    }
}

/// The outcome of each test that a module lists.
fn run_module(program: &Program) -> Result<Vec<(String, Result<Value>)>> {
    let find = |name: &str| {
        program
            .procedures()
            .iter()
            .find(|procedure| procedure.name == Name::new(name))
    };
    let mut interpreter = Interpreter::new(
        program,
        Limits {
            steps: 100_000_000,
            ..Limits::default()
        },
    );
    interpreter.run(&mut Runner)?;
    let Some(list) = find("ПолучитьСписокТестов") else {
        return Ok(Vec::new());
    };
    let bsl::Contents::List(names) = interpreter
        .call(&mut Runner, list, &mut [Value::object(Runner)])?
        .contents()
    else {
        return Ok(Vec::new());
    };
    let mut run = |name: &str| {
        find(name).map_or(Ok(Value::Undefined), |test| {
            interpreter.call(&mut Runner, test, &mut [])
        })
    };
    let names = names
        .iter()
        .map(Value::to_string)
        .filter(|name| find(name).is_some());
    Ok(names
        .map(|name| {
            (
                name.clone(),
                run("ПередЗапускомТеста").and_then(|_| run(&name)),
            )
        })
        .collect())
}

fn onescript(folder: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let (mut passed, mut outside, mut differ) = (0, 0, 0);
    for path in files(folder)?
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "os"))
    {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let tests =
            compile(&file, &userfiles::read_text(&path)?).and_then(|program| run_module(&program));
        for (name, outcome) in tests
            .inspect_err(|error| println!("not loaded {file}: {}", error.summary()))
            .unwrap_or_default()
        {
            match outcome {
                Ok(_) => passed += 1,
                Err(error)
                    if error.message().starts_with(OUTSIDE)
                        || error.message().ends_with("не поддерживается") =>
                {
                    outside += 1
                }
                Err(error) => {
                    differ += 1;
                    println!("differs {name} {}", error.summary());
                }
            }
        }
    }
    if passed + outside + differ == 0 {
        return Err("no tests there: give OneScript's `tests` folder".into());
    }
    println!("{passed} passed, {differ} differ, {outside} need what the language does not have");
    Ok(())
}
