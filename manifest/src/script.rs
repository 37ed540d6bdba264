//! What a manifest in the 1C language can use: the kinds, `Провести`, `Параметры` and `ИмяAPI`.

use std::collections::BTreeMap;

use bsl::{
    Args, Contents, Error, Globals, Host, Interpreter, Limits, Name, Object, Program, Result, Role,
    Source, Structure, Value,
};

use crate::dictionary::Kind;
use crate::node::{self, Node};
use crate::tree::{self, Tree};

const GLOBALS: [(Role, &str, &str); 5] = [
    (Role::Variable, "Параметры", "Parameters"),
    (Role::Function, "Провести", "Post"),
    (Role::Function, "ИмяAPI", "APIName"),
    (Role::Type, node::OBJECT, "ClusterObject"),
    (Role::Type, node::LIST, "ClusterObjectList"),
];

struct Vocabulary;

impl Globals for Vocabulary {
    fn find(&self, role: Role, name: &Name) -> Option<String> {
        let global = GLOBALS.iter().find(|(own, russian, english)| {
            *own == role
                && [russian, english]
                    .iter()
                    .any(|known| bsl::fold(known) == name.key())
        });
        let kind = || {
            Kind::named(name.key())
                .filter(|_| role == Role::Type)
                .map(|kind| kind.singular)
        };
        global
            .map(|(_, russian, _)| *russian)
            .or_else(kind)
            .map(String::from)
    }

    fn names(&self, role: Role) -> Vec<String> {
        let kinds = Kind::all()
            .iter()
            .filter(|_| role == Role::Type)
            .flat_map(|kind| [kind.singular, kind.kind]);
        GLOBALS
            .iter()
            .filter(|(own, ..)| *own == role)
            .map(|(_, russian, _)| *russian)
            .chain(kinds)
            .map(String::from)
            .collect()
    }
}

struct Posting<'a> {
    parameters: Value,
    messages: &'a mut dyn FnMut(&str),
    posted: Vec<Tree>,
    budget: usize,
}

pub(crate) fn run(
    source: &Source,
    parameters: &BTreeMap<String, String>,
    messages: &mut dyn FnMut(&str),
) -> Result<Vec<Tree>> {
    let program = Program::compile(std::slice::from_ref(source), Vocabulary)?;
    let parameters = Structure::new(
        parameters
            .iter()
            .map(|(name, value)| (Name::new(&bsl::compose(name)), value.as_str().into())),
    );
    let mut host = Posting {
        parameters: Value::object(parameters.fixed()),
        messages,
        posted: Vec::new(),
        budget: tree::MAX_BYTES,
    };
    Interpreter::new(&program, Limits::default()).run(&mut host)?;
    Ok(host.posted)
}

impl Host for Posting<'_> {
    fn message(&mut self, text: &str) -> Result<()> {
        (self.messages)(text);
        Ok(())
    }

    fn global(&mut self, _: Role, name: &str, args: &mut Args<'_>) -> Result<Value> {
        match name {
            "Параметры" => Ok(self.parameters.clone()),
            "ИмяAPI" => args
                .take(1)
                .map(|[name]| crate::api_name(&tree::key_text(&name)).into()),
            "Провести" => self.post(args).map(|()| Value::Undefined),
            node::LIST => Err(Error::new(
                "Список появляется сам при первом Добавить; пустой список — это Новый Массив",
            )),
            node::OBJECT => args
                .take(0)
                .and_then(|[kind, name, namespace]| construct(&kind, name, namespace)),
            kind => args
                .take(0)
                .and_then(|[name, namespace]| construct(&kind.into(), name, namespace)),
        }
    }
}

impl Posting<'_> {
    fn post(&mut self, args: &Args<'_>) -> Result<()> {
        if args.all().is_empty() {
            return Err(Error::new(
                "Недостаточно фактических параметров: Провести ждёт объект",
            ));
        }
        for object in args.all() {
            if !matches!(object.contents(), Contents::Pairs(_)) {
                return Err(Error::new(format!(
                    "Провести можно объект кластера, структуру или соответствие, а это {}",
                    object.type_name()
                )));
            }
            self.posted
                .push(Tree::of(object, args.place().offset, 0, &mut self.budget)?);
        }
        Ok(())
    }
}

fn construct(kind: &Value, name: Value, namespace: Value) -> Result<Value> {
    let known = Kind::named(&kind.to_text());
    let object = Node::root(known.map_or(node::OBJECT, |known| known.singular));
    // A Latin kind stays as it is: with another API version it may be a custom resource's.
    object.set(
        &Name::new("ВерсияAPI"),
        known
            .map(|known| crate::readable_domain(known.api_version).into())
            .unwrap_or_default(),
    )?;
    object.set(&Name::new("Вид"), kind.clone())?;
    if let Value::Object(metadata) = &object.grow(&Name::new("Метаданные"))? {
        metadata.set(&Name::new("Имя"), name)?;
        if namespace.is_filled() {
            metadata.set(&Name::new("Подразделение"), namespace)?;
        }
    }
    Ok(Value::object(object))
}
