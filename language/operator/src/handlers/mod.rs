//! What a program's annotations ask of the runtime.

pub(crate) mod rights;

use bsl::{Annotation, Error, Name, Procedure, Program, Result};
use manifest::Dictionary;

use self::rights::Rights;
use crate::kind::Kind;
use crate::timetable::Timetable;
use crate::{choose, russian, spelled};

pub(crate) const ANNOTATIONS: [&str; 6] = [
    "Обработка Reconcile",
    "ПередУдалением BeforeDelete",
    "ПроверкаЗаполнения FillCheck",
    "Расписание Schedule",
    "Права Rights",
    "Тест Test",
];
/// The platform's compilation directives, which mean nothing here.
const DIRECTIVES: [&str; 2] = [
    "НаСервере AtServer",
    "НаСервереБезКонтекста AtServerNoContext",
];
/// Admission operations, with their names in the API.
pub(crate) const OPERATIONS: [&str; 3] = ["Создание CREATE", "Изменение UPDATE", "Удаление DELETE"];

/// Subresources through which an object's spec changes: its API version and kind, and their name.
const SUBRESOURCES: [(&str, &str, &str); 5] = [
    ("apps/v1", "Deployment", "scale"),
    ("apps/v1", "StatefulSet", "scale"),
    ("apps/v1", "ReplicaSet", "scale"),
    ("v1", "Pod", "ephemeralcontainers"),
    ("v1", "Pod", "resize"),
];

pub(crate) struct Reconciler {
    pub kind: Kind,
    pub post: Procedure,
    pub before_delete: Option<Procedure>,
    pub owns: Vec<Kind>,
    pub watches: Vec<Kind>,
}

pub(crate) struct Check {
    pub procedure: Procedure,
    pub kinds: Vec<Kind>,
    /// As the API names them.
    pub operations: Vec<&'static str>,
    pub except: Vec<String>,
}

impl Check {
    pub fn is_for_all(&self) -> bool {
        self.kinds.contains(&Kind::any())
    }

    pub fn covers(&self, kind: &Kind) -> bool {
        self.is_for_all() || self.kinds.contains(kind)
    }

    /// The other ways to change what it checks.
    pub fn subresources(&self) -> impl Iterator<Item = (Kind, &'static str)> {
        SUBRESOURCES
            .into_iter()
            .map(|(api_version, kind, name)| (Kind::new(api_version, kind), name))
            .filter(|(kind, _)| self.operations.contains(&"UPDATE") && self.covers(kind))
    }
}

pub(crate) struct Schedule {
    pub procedure: Procedure,
    pub timetable: Timetable,
}

#[derive(Default)]
pub(crate) struct Handlers {
    pub title: Option<String>,
    pub reconcilers: Vec<Reconciler>,
    pub checks: Vec<Check>,
    pub schedules: Vec<Schedule>,
    pub tests: Vec<Procedure>,
    pub rights: Rights,
    dictionary: Dictionary,
}

/// An annotation's arguments in the order of `known`; those left out are empty.
fn arguments<const N: usize>(annotation: &Annotation, known: [&str; N]) -> Result<[String; N]> {
    let mut values = [const { String::new() }; N];
    for (position, (name, value)) in annotation.arguments().enumerate() {
        let name = name
            .map(|name| choose("У аннотации нет такого параметра", name.as_str(), &known))
            .transpose()?;
        let position = name.map_or(Some(position), |name| {
            known.iter().position(|names| russian(names) == name)
        });
        match position.and_then(|position| values.get_mut(position)) {
            Some(slot) if slot.is_empty() => *slot = value.to_string(),
            _ => {
                return Err(Error::new(format!(
                    "У аннотации &{} лишний параметр «{value}»",
                    annotation.name
                )));
            }
        }
    }
    Ok(values)
}

pub(crate) fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
}

fn kinds(list: &str, dictionary: &Dictionary) -> Result<Vec<Kind>> {
    words(list)
        .map(|word| Kind::parse(word, dictionary))
        .collect()
}

fn takes(procedure: &Procedure, parameters: &[&str]) -> Result<Procedure> {
    if procedure.parameters > parameters.len() {
        return Err(Error::new(format!(
            "У обработчика лишние параметры; он вызывается как {}({})",
            procedure.name,
            parameters.join(", ")
        )));
    }
    let mut passing = parameters.iter().zip(&procedure.by_value);
    if passing.any(|(name, by_value)| *name == "Отказ" && *by_value) {
        return Err(
            Error::new("Параметр Отказ помечен Знач, и отказ из процедуры не выйдет")
                .hint("уберите Знач"),
        );
    }
    Ok(procedure.clone())
}

impl Handlers {
    /// Leaves out the annotations that are wrong, and adds what is wrong with them to `errors`.
    pub fn of(program: &Program, dictionary: &Dictionary, errors: &mut Vec<Error>) -> Self {
        let at = |name: &Name, error: Error| crate::placed(program, name, error);
        let mut found = Vec::new();
        for procedure in program.procedures() {
            let annotations = procedure
                .annotations
                .iter()
                .filter(|annotation| spelled(annotation.name.as_str(), &DIRECTIVES).is_none());
            let mut is_handler = false;
            for annotation in annotations {
                let role = choose(
                    "Неизвестная аннотация",
                    annotation.name.as_str(),
                    &ANNOTATIONS,
                );
                is_handler |= !matches!(role, Ok("Права"));
                match role {
                    Ok(role) => found.push((role, procedure, Some(annotation))),
                    Err(error) => errors.push(at(&annotation.name, error)),
                }
            }
            let events = [
                "ОбработкаПроведения Posting",
                "ПередУдалением BeforeDelete",
                "ОбработкаПроверкиЗаполнения FillCheckProcessing",
            ];
            match spelled(procedure.name.as_str(), &events).filter(|_| !is_handler) {
                Some("ОбработкаПроведения") => {
                    found.push(("Обработка", procedure, None))
                }
                Some("ПередУдалением") => {
                    found.push(("ПередУдалением", procedure, None))
                }
                Some(_) => found.push(("ПроверкаЗаполнения", procedure, None)),
                None => {}
            }
        }
        // The others may take their kind from a reconciler.
        found.sort_by_key(|(role, ..)| *role != "Обработка");
        let mut handlers = Self {
            rights: Rights::new(dictionary),
            dictionary: dictionary.clone(),
            ..Self::default()
        };
        for (role, procedure, annotation) in found {
            let name = annotation.map_or(&procedure.name, |annotation| &annotation.name);
            let added = handlers.add(role, procedure, annotation);
            errors.extend(added.err().map(|error| at(name, error)));
        }
        if errors.is_empty()
            && handlers.reconcilers.is_empty()
            && handlers.checks.is_empty()
            && handlers.schedules.is_empty()
        {
            let error = Error::new("В обработке нет ни одного обработчика").hint(
                "пометьте процедуру аннотацией &Обработка, &ПроверкаЗаполнения или &Расписание",
            );
            errors.push(error.at(&program.sources()[0], 0));
        }
        handlers
    }

    fn add(
        &mut self,
        role: &str,
        procedure: &Procedure,
        annotation: Option<&Annotation>,
    ) -> Result<()> {
        fn read<const N: usize>(
            annotation: Option<&Annotation>,
            known: [&str; N],
        ) -> Result<[String; N]> {
            annotation.map_or(Ok([const { String::new() }; N]), |annotation| {
                arguments(annotation, known)
            })
        }
        match role {
            "Обработка" => self.add_reconciler(
                procedure,
                read(
                    annotation,
                    ["Вид Kind", "Владеет Owns", "Наблюдает Watches", "Имя Name"],
                )?,
            ),
            "ПередУдалением" => {
                self.add_before_delete(procedure, read(annotation, ["Вид Kind"])?)
            }
            "ПроверкаЗаполнения" => self.add_check(
                procedure,
                read(
                    annotation,
                    ["Виды Kinds", "Операции Operations", "Кроме Except"],
                )?,
            ),
            "Расписание" => {
                let [pattern] = read(annotation, ["Расписание Schedule"])?;
                self.schedules.push(Schedule {
                    procedure: takes(procedure, &[])?,
                    timetable: Timetable::parse(&pattern)?,
                });
                Ok(())
            }
            "Тест" => {
                let [] = read(annotation, [])?;
                self.tests.push(takes(procedure, &["Тест"])?);
                Ok(())
            }
            _ => {
                let [kinds, actions] = read(annotation, ["Виды Kinds", "Действия Actions"])?;
                self.rights.declare(&kinds, &actions)
            }
        }
    }

    fn add_reconciler(
        &mut self,
        procedure: &Procedure,
        [kind, owns, watches, title]: [String; 4],
    ) -> Result<()> {
        if kind.is_empty() {
            return Err(Error::new("Не указано, какой вид проводит обработчик")
                .hint("напишите над ним &Обработка(Вид = \"…\")"));
        }
        let kind = Kind::parse(&kind, &self.dictionary)?;
        if self.reconcilers.iter().any(|other| other.kind == kind) {
            return Err(Error::new(format!(
                "У вида {} уже есть обработчик",
                kind.title(&self.dictionary)
            )));
        }
        let post = takes(procedure, &["Объект", "Отказ"])?;
        self.reconcilers.push(Reconciler {
            kind,
            post,
            before_delete: None,
            owns: kinds(&owns, &self.dictionary)?,
            watches: kinds(&watches, &self.dictionary)?,
        });
        self.title = self
            .title
            .take()
            .or(Some(title).filter(|title| !title.is_empty()));
        Ok(())
    }

    /// The kind that a handler means when it names none: that of its module's only reconciler, or
    /// of its module's `ОбработкаПроведения`, or of the program's only reconciler.
    fn implied_kind(&self, procedure: &Procedure) -> Result<Kind> {
        let module = |procedure: &Procedure| procedure.name.place().map(|place| place.module);
        let near = Vec::from_iter(
            self.reconcilers
                .iter()
                .filter(|other| module(&other.post) == module(procedure)),
        );
        let posting = near
            .iter()
            .find(|other| other.post.name == Name::new("ОбработкаПроведения"));
        match (&near[..], posting, &self.reconcilers[..]) {
            ([only], ..) | (_, Some(only), _) => Ok(only.kind.clone()),
            (.., [only]) => Ok(only.kind.clone()),
            _ => Err(Error::new("Не указано, для какого вида этот обработчик")
                .hint("напишите вид первым параметром аннотации")),
        }
    }

    fn add_before_delete(&mut self, procedure: &Procedure, [kind]: [String; 1]) -> Result<()> {
        let kind = if kind.is_empty() {
            self.implied_kind(procedure)?
        } else {
            Kind::parse(&kind, &self.dictionary)?
        };
        let Some(reconciler) = self.reconcilers.iter_mut().find(|other| other.kind == kind) else {
            return Err(Error::new(format!(
                "Обработка не проводит вид {}",
                kind.title(&self.dictionary)
            ))
            .hint("&ПередУдалением работает только в паре с &Обработка"));
        };
        match reconciler
            .before_delete
            .replace(takes(procedure, &["Объект", "Отказ"])?)
        {
            Some(_) => Err(Error::new(format!(
                "У вида {} уже есть обработчик удаления",
                kind.title(&self.dictionary)
            ))),
            None => Ok(()),
        }
    }

    fn add_check(
        &mut self,
        procedure: &Procedure,
        [listed, operations, except]: [String; 3],
    ) -> Result<()> {
        let mut kinds = match words(&listed).any(|word| word == "*") {
            true => vec![Kind::any()],
            false => kinds(&listed, &self.dictionary)?,
        };
        if kinds.is_empty() {
            kinds.push(self.implied_kind(procedure)?);
        }
        let mut wanted = words(&operations)
            .map(|word| choose("Неизвестная операция", word, &OPERATIONS))
            .collect::<Result<Vec<_>>>()?;
        if wanted.is_empty() {
            wanted = vec!["Создание", "Изменение"];
        }
        let pairs = OPERATIONS.iter().filter_map(|names| names.split_once(' '));
        let operations = pairs
            .filter(|(name, _)| wanted.contains(name))
            .map(|(_, api)| api)
            .collect();
        let procedure = takes(procedure, &["Объект", "Отказ", "Контекст"])?;
        self.checks.push(Check {
            procedure,
            kinds,
            operations,
            except: words(&except).map(manifest::api_name).collect(),
        });
        Ok(())
    }
}
