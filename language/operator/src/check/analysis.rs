//! Unknown fields and kinds, and missing rights, as far as an operator's text shows them.
//!
//! It follows objects from handlers' parameters, constructors and the methods of `Кластер` through
//! calls and through variables that are assigned once. Of the rest it assumes nothing.

use std::collections::{BTreeSet, HashMap};

use bsl::survey::{self, Act, Routine, Step, Term};
use bsl::{Error, Method, Name, Procedure};
use manifest::{Access, Guide, Schemas};

use crate::handlers::rights::{self, Rights};
use crate::handlers::words;
use crate::kind::Kind;
use crate::session::CLUSTER_METHODS;
use crate::{Operator, choose, spelled};

const DEEPEST_CALL: usize = 24;
/// With how many different sets of arguments one routine is read.
const MOST_READINGS: usize = 200;
/// The fields of a check's third argument.
const CONTEXT: [&str; 7] = [
    "Операция",
    "Пользователь",
    "Группы",
    "Подразделение",
    "Подресурс",
    "Пробно",
    "СтарыйОбъект",
];

/// What is known of a value.
#[derive(Clone, Default, PartialEq)]
enum Known {
    #[default]
    Nothing,
    Text(Name),
    /// A structure, by the constant that lists its keys.
    Keys(Name),
    Cluster,
    Context,
    /// An object that a handler has made.
    Made(Kind, Guide),
    /// An object from the cluster.
    Live(Kind, Guide),
    Selection(Kind),
    Part(Guide),
}

impl Known {
    fn guide(&self) -> Option<&Guide> {
        match self {
            Self::Made(_, guide) | Self::Live(_, guide) | Self::Part(guide) => Some(guide),
            _ => None,
        }
    }
}

struct Scope<'a> {
    routine: &'a Routine,
    variables: HashMap<&'a Name, Known>,
}

struct Analysis<'a> {
    operator: &'a Operator,
    routines: &'a [Routine],
    rights: Rights,
    /// For each routine, the arguments that it has been read with and its results.
    readings: Vec<Vec<(Vec<Known>, Known)>>,
    depth: usize,
    errors: Vec<(Name, Error)>,
}

pub(super) fn errors(operator: &Operator) -> Vec<Error> {
    let (routines, handlers) = (survey::routines(&operator.program), &operator.handlers);
    let mut analysis = Analysis {
        operator,
        routines: &routines,
        rights: Rights::of(handlers),
        readings: vec![Vec::new(); routines.len()],
        depth: 0,
        errors: Vec::new(),
    };
    for reconciler in &handlers.reconcilers {
        let followed = reconciler.owns.iter().chain(&reconciler.watches);
        for kind in followed.chain([&reconciler.kind]) {
            analysis.require_real(&reconciler.post.name, kind);
        }
        for procedure in reconciler.before_delete.iter().chain([&reconciler.post]) {
            analysis.read_handler(
                procedure,
                &reconciler.kind,
                operator.peers(&reconciler.kind),
            );
        }
    }
    for (index, check) in handlers.checks.iter().enumerate() {
        for kind in &check.kinds {
            analysis.require_real(&check.procedure.name, kind);
            analysis.read_handler(&check.procedure, kind, operator.check_peers(index));
        }
    }
    for index in 0..routines.len() {
        analysis.read(index, Vec::new());
    }
    let mut errors = analysis.errors;
    errors.sort_by_key(|(name, _)| name.place().map(|place| (place.module, place.offset)));
    let mut said = BTreeSet::new();
    let placed = errors
        .into_iter()
        .map(|(name, error)| crate::placed(&operator.program, &name, error));
    placed
        .filter(|error| said.insert(error.to_string()))
        .collect()
}

impl<'a> Analysis<'a> {
    /// Nothing but Kubernetes adds kinds to its groups. One in lower case is a resource's name.
    fn require_real(&mut self, at: &Name, kind: &Kind) {
        if Schemas::is_standard(&kind.api_version)
            && kind.name.starts_with(char::is_uppercase)
            && !self.operator.schemas.knows(&kind.api_version, &kind.name)
        {
            let unknown = format!("В Kubernetes нет вида {}/{}", kind.api_version, kind.name);
            self.fail(at, Error::new(unknown));
        }
    }

    fn read_handler(&mut self, procedure: &Procedure, kind: &Kind, peers: &[Kind]) {
        let is_it = |routine: &Routine| {
            routine.name.as_ref().and_then(Name::place) == procedure.name.place()
        };
        if let Some(index) = self.routines.iter().position(is_it) {
            let object = Known::Live(kind.clone(), self.operator.guide(kind, peers));
            self.read(index, vec![object, Known::Nothing, Known::Context]);
        }
    }

    /// Reads a routine as if it were called with these arguments, and tells its result.
    fn read(&mut self, index: usize, arguments: Vec<Known>) -> Known {
        let earlier = &mut self.readings[index];
        if let Some((_, result)) = earlier.iter().find(|(given, _)| *given == arguments) {
            return result.clone();
        }
        let (routine, reading): (&'a Routine, _) = (&self.routines[index], earlier.len());
        if self.depth == DEEPEST_CALL || reading == MOST_READINGS {
            return Known::Nothing;
        }
        earlier.push((arguments.clone(), Known::Nothing));
        let assigned = routine.acts.iter().filter_map(|act| match act {
            Act::Assign(Term::Variable(name), _) | Act::Each(name, _) => Some(name),
            _ => None,
        });
        let names = Vec::from_iter(routine.parameters.iter().chain(assigned));
        let variables = names.iter().map(|name| (*name, Known::Nothing)).collect();
        let mut scope = Scope { routine, variables };
        let bind = |scope: &mut Scope<'a>, name: &'a Name, value: Known| {
            if names.iter().filter(|other| **other == name).count() == 1 {
                scope.variables.insert(name, value);
            }
        };
        for (name, value) in routine.parameters.iter().zip(arguments) {
            bind(&mut scope, name, value);
        }
        let mut results = Vec::new();
        self.depth += 1;
        for act in &routine.acts {
            match act {
                Act::Assign(target, value) => {
                    let value = self.term(&scope, value);
                    match target {
                        Term::Variable(name) => bind(&mut scope, name, value),
                        Term::Access(base, steps) => {
                            let place = self.access(&scope, base, steps, Access::Write);
                            self.store(place.guide(), &value);
                        }
                        _ => {}
                    }
                }
                Act::Each(name, collection) => {
                    let collection = self.term(&scope, collection);
                    bind(&mut scope, name, self.element(&collection));
                }
                Act::Return(value) => results.push(self.term(&scope, value)),
                Act::Evaluate(value) => drop(self.term(&scope, value)),
            }
        }
        self.depth -= 1;
        let result = results
            .pop()
            .filter(|last| results.iter().all(|other| other == last));
        self.readings[index][reading].1 = result.clone().unwrap_or_default();
        result.unwrap_or_default()
    }

    fn terms(&mut self, scope: &Scope<'a>, terms: &[Term]) -> Vec<Known> {
        terms.iter().map(|term| self.term(scope, term)).collect()
    }

    fn term(&mut self, scope: &Scope<'a>, term: &Term) -> Known {
        match term {
            Term::Text(text) => Known::Text(text.clone()),
            Term::Variable(name) => match scope.variables.get(name) {
                Some(known) => known.clone(),
                None if spelled(name.as_str(), &["Кластер Cluster"]).is_some() => {
                    Known::Cluster
                }
                None => Known::Nothing,
            },
            Term::Call(name, given) => self.call(scope, &scope.routine.module, name, given),
            Term::New(name, given) => {
                let given = self.terms(scope, given);
                let types = ["Структура Structure", "ОбъектКластера ClusterObject"];
                let word = match (spelled(name.as_str(), &types), given.first()) {
                    (Some("Структура"), Some(Known::Text(keys))) => {
                        return Known::Keys(keys.clone());
                    }
                    // A Latin kind may be given another API version afterwards.
                    (Some(_), Some(Known::Text(kind))) if !kind.as_str().is_ascii() => kind,
                    _ => name,
                };
                match Kind::parse(word.as_str(), self.operator.dictionary()) {
                    Ok(kind) => Known::Made(kind.clone(), self.operator.guide(&kind, &[])),
                    Err(unknown) if word != name => self.fail(word, unknown),
                    _ => Known::Nothing,
                }
            }
            Term::Access(base, steps) => self.access(scope, base, steps, Access::Read),
            Term::Other(operands) => {
                self.terms(scope, operands);
                Known::Nothing
            }
        }
    }

    fn call(&mut self, scope: &Scope<'a>, module: &Name, name: &Name, given: &[Term]) -> Known {
        // Only a single word can name a kind or a field.
        let worth_following = |known| match known {
            Known::Text(text) if text.as_str().contains(' ') => Known::Nothing,
            known => known,
        };
        let given = self
            .terms(scope, given)
            .into_iter()
            .map(worth_following)
            .collect();
        let is_it =
            |routine: &Routine| routine.module == *module && routine.name.as_ref() == Some(name);
        match self.routines.iter().position(is_it) {
            Some(index) => self.read(index, given),
            None => Known::Nothing,
        }
    }

    /// `last` is what is done to the last step.
    fn access(&mut self, scope: &Scope<'a>, base: &Term, steps: &[Step], last: Access) -> Known {
        let mut known = self.term(scope, base);
        for (at, step) in steps.iter().enumerate() {
            let access = if at + 1 == steps.len() {
                last
            } else {
                Access::Read
            };
            known = match (step, base) {
                (Step::Method(name, given), Term::Variable(module))
                    if at == 0
                        && known == Known::Nothing
                        && !scope.variables.contains_key(module) =>
                {
                    self.call(scope, module, name, given)
                }
                (Step::Method(name, given), _) => {
                    let given = self.terms(scope, given);
                    self.method(&known, name, &given)
                }
                (Step::Property(name), _) if known == Known::Context => {
                    match choose("Поле объекта не обнаружено", name.as_str(), &CONTEXT)
                    {
                        Ok(_) => Known::Nothing,
                        Err(unknown) => self.fail(name, unknown),
                    }
                }
                (Step::Property(name), _) => self.field(known.guide(), name, name.as_str(), access),
                (Step::Index(key), _) => match self.term(scope, key) {
                    Known::Text(name) => self.field(known.guide(), &name, name.as_str(), access),
                    _ => self.element(&known),
                },
            };
        }
        known
    }

    fn fail(&mut self, at: &Name, error: Error) -> Known {
        self.errors.push((at.clone(), error));
        Known::Nothing
    }

    fn field(&mut self, guide: Option<&Guide>, at: &Name, name: &str, access: Access) -> Known {
        match guide.map(|guide| guide.field(name, access)) {
            Some(Ok((_, inner))) => Known::Part(inner),
            Some(Err(unknown)) => self.fail(at, unknown),
            None => Known::Nothing,
        }
    }

    fn store(&mut self, place: Option<&Guide>, value: &Known) {
        if let Known::Keys(keys) = value {
            for key in words(keys.as_str()) {
                self.field(place, keys, key, Access::Write);
            }
        }
    }

    fn live(&self, kind: &Kind) -> Known {
        Known::Live(
            kind.clone(),
            self.operator.guide(kind, self.operator.peers(kind)),
        )
    }

    fn element(&self, collection: &Known) -> Known {
        match collection {
            Known::Selection(kind) => self.live(kind),
            Known::Part(guide) => Known::Part(guide.element()),
            _ => Known::Nothing,
        }
    }

    fn method(&mut self, object: &Known, name: &Name, given: &[Known]) -> Known {
        match (object, name.method(), given) {
            (Known::Cluster, ..) => {
                match choose(
                    "Метод объекта не обнаружен",
                    name.as_str(),
                    &CLUSTER_METHODS,
                ) {
                    Ok(method) => {
                        self.request(name, method, given.first().unwrap_or(&Known::Nothing))
                    }
                    Err(unknown) => self.fail(name, unknown),
                }
            }
            (Known::Made(..) | Known::Live(..), ..)
                if matches!(name.key(), "записать" | "write") =>
            {
                self.request(name, "Провести", object)
            }
            (Known::Part(_), Method::Add, []) => self.element(object),
            (Known::Part(guide), Method::Add, [item]) => {
                self.store(Some(&guide.element()), item);
                Known::Nothing
            }
            (_, Method::Insert, [Known::Text(key), _]) => {
                self.field(object.guide(), key, key.as_str(), Access::Write);
                Known::Nothing
            }
            _ => Known::Nothing,
        }
    }

    /// A call of `Кластер.method(first, …)`.
    fn request(&mut self, at: &Name, method: &str, first: &Known) -> Known {
        let kind = match (method, first) {
            ("ПрочитатьСекрет", _) => Kind::new("v1", "Secret"),
            ("ВыполнитьВПоде" | "ПрочитатьЖурнал", _) => {
                Kind::new("v1", "Pod")
            }
            (_, Known::Made(kind, _) | Known::Live(kind, _)) => kind.clone(),
            (_, Known::Text(word)) => {
                match Kind::parse(word.as_str(), self.operator.dictionary()) {
                    Ok(kind) => {
                        self.require_real(word, &kind);
                        kind
                    }
                    Err(unknown) => return self.fail(word, unknown),
                }
            }
            _ => return Known::Nothing,
        };
        let (subresource, verbs): (_, &[_]) = match method {
            "Получить" | "ПрочитатьСекрет" => ("", &["get"]),
            "Выбрать" | "ВыбратьПомеченные" => ("", &["list"]),
            "Провести" if matches!(first, Known::Live(..)) => ("", &["patch"]),
            "Провести" => ("", &["create"]),
            "Создать" => ("", &["get", "create"]),
            "ПометитьНаУдаление" => ("", &["get", "patch"]),
            "Удалить" => ("", &["delete"]),
            "ЗаписатьСостояние" => ("status", &["patch"]),
            "ВыполнитьВПоде" => ("exec", &["create"]),
            "ПрочитатьЖурнал" => ("log", &["get"]),
            _ => ("", &[]),
        };
        for verb in verbs {
            if kind != Kind::any() && !self.rights.allow(&kind, subresource, verb) {
                let lack = Error::new(format!(
                    "У обработки нет права на {at} для вида {}",
                    kind.title(self.operator.dictionary())
                ));
                self.fail(
                    at,
                    lack.hint(rights::advice(
                        &kind,
                        subresource,
                        verb,
                        self.operator.dictionary(),
                    )),
                );
            }
        }
        match method {
            "Получить" | "Провести" | "Создать" => self.live(&kind),
            "Выбрать" | "ВыбратьПомеченные" => Known::Selection(kind),
            _ => Known::Nothing,
        }
    }
}
