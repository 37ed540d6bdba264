//! What a program's routines mention, without their control flow: for checking it with no run.

use crate::syntax::{self, Arguments, Expr, ExprKind, Literal, Statement, StatementKind};
use crate::{Name, Program};

/// An expression.
#[derive(Debug)]
pub enum Term {
    /// A string constant, with its place.
    Text(Name),
    /// A variable, or the name of a module.
    Variable(Name),
    /// A call of a routine of the same module, or of a global.
    Call(Name, Vec<Term>),
    /// `Новый Имя(…)`
    New(Name, Vec<Term>),
    /// Properties, elements and methods, from left to right.
    Access(Box<Term>, Vec<Step>),
    /// Anything else, with its operands.
    Other(Vec<Term>),
}

/// One step of an access.
#[derive(Debug)]
pub enum Step {
    /// `.Имя`
    Property(Name),
    /// `[ключ]`
    Index(Term),
    /// `.Имя(…)`
    Method(Name, Vec<Term>),
}

/// What a statement does.
#[derive(Debug)]
pub enum Act {
    /// `цель = значение`
    Assign(Term, Term),
    /// `Для Каждого Имя Из коллекция`
    Each(Name, Term),
    /// `Возврат значение`
    Return(Term),
    /// A call, or a condition.
    Evaluate(Term),
}

/// A procedure, a function or a module's body.
#[derive(Debug)]
pub struct Routine {
    /// What other modules call its module.
    pub module: Name,
    /// A module's body has none.
    pub name: Option<Name>,
    /// Its parameters' names.
    pub parameters: Vec<Name>,
    /// In the order of the text.
    pub acts: Vec<Act>,
}

/// The routines of all modules.
pub fn routines(program: &Program) -> Vec<Routine> {
    let mut all = Vec::new();
    for (source, index) in program.sources().iter().zip(0..) {
        let Ok(tree) = syntax::parse(source, index) else {
            continue;
        };
        let mut add =
            |name: Option<&Name>, parameters: &[syntax::Parameter], body: &[Statement]| {
                let mut acts = Vec::new();
                gather(body, &mut acts);
                all.push(Routine {
                    module: Name::new(source.module_name()),
                    name: name.cloned(),
                    parameters: parameters.iter().map(|own| own.name.clone()).collect(),
                    acts,
                });
            };
        add(None, &[], &tree.body);
        for routine in &tree.routines {
            add(Some(&routine.name), &routine.parameters, &routine.body);
        }
    }
    all
}

fn gather(statements: &[Statement], acts: &mut Vec<Act>) {
    for statement in statements {
        match &statement.kind {
            StatementKind::Assign(target, value) => {
                acts.push(Act::Assign(term(target), term(value)))
            }
            StatementKind::Call(value) | StatementKind::Raise(Some(value)) => {
                acts.push(Act::Evaluate(term(value)));
            }
            StatementKind::Return(Some(value)) => acts.push(Act::Return(term(value))),
            StatementKind::If(branches, otherwise) => {
                for (condition, body) in branches {
                    acts.push(Act::Evaluate(term(condition)));
                    gather(body, acts);
                }
                gather(otherwise, acts);
            }
            StatementKind::While(condition, body) => {
                acts.push(Act::Evaluate(term(condition)));
                gather(body, acts);
            }
            StatementKind::For(counter, first, last, body) => {
                let bounds = Term::Other(vec![term(first), term(last)]);
                acts.push(Act::Assign(Term::Variable(counter.clone()), bounds));
                gather(body, acts);
            }
            StatementKind::ForEach(element, collection, body) => {
                acts.push(Act::Each(element.clone(), term(collection)));
                gather(body, acts);
            }
            StatementKind::Try(guarded, handling) => {
                gather(guarded, acts);
                gather(handling, acts);
            }
            _ => {}
        }
    }
}

fn arguments(given: &Arguments) -> Vec<Term> {
    let each = |argument: &Option<Expr>| argument.as_ref().map_or(Term::Other(Vec::new()), term);
    given.iter().map(each).collect()
}

fn term(expression: &Expr) -> Term {
    let step = |step: &syntax::Step| match step {
        syntax::Step::Property(name) => Step::Property(name.clone()),
        syntax::Step::Index(key) => Step::Index(term(key)),
        syntax::Step::Method(name, given) => Step::Method(name.clone(), arguments(given)),
    };
    match &expression.kind {
        ExprKind::Literal(Literal::Text(text)) => Term::Text(text.clone()),
        ExprKind::Variable(name) => Term::Variable(name.clone()),
        ExprKind::Call(name, given) => Term::Call(name.clone(), arguments(given)),
        ExprKind::New(Some(name), given) => Term::New(name.clone(), arguments(given)),
        ExprKind::New(None, given) => Term::Other(arguments(given)),
        ExprKind::Access(base, steps) => {
            Term::Access(Box::new(term(base)), steps.iter().map(step).collect())
        }
        ExprKind::Operations(first, rest) => {
            let rest = rest.iter().map(|(.., operand)| term(operand));
            Term::Other([term(first)].into_iter().chain(rest).collect())
        }
        ExprKind::Logical { operands, .. } => Term::Other(operands.iter().map(term).collect()),
        ExprKind::Not(operand) | ExprKind::Sign { operand, .. } => Term::Other(vec![term(operand)]),
        ExprKind::Choice(parts) => Term::Other(parts.iter().map(term).collect()),
        ExprKind::Literal(_) | ExprKind::Unsupported(_) => Term::Other(Vec::new()),
    }
}
