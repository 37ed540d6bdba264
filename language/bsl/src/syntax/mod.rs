//! Text to a syntax tree. Chains of operators and of accesses are flat lists, so the depth of the
//! tree is that of the brackets and blocks, which is limited.

mod expressions;
mod lexer;
mod parser;
mod preprocessor;
mod statements;

use crate::{Date, Name, Number, Result, Source, Text, Value};

/// Checks that a module is well formed, without resolving its names.
pub fn check_syntax(source: &Source) -> Result<()> {
    parse(source, 0).map(drop)
}

impl Source {
    /// Whether it only offers things to other modules: it exports something and has no body.
    pub fn is_common_module(&self) -> bool {
        parse(self, 0).is_ok_and(|module| {
            module.body.is_empty()
                && (module.routines.iter().any(|routine| routine.exported)
                    || module.variables.iter().any(|(_, exported)| *exported))
        })
    }
}

pub(crate) fn parse(source: &Source, module: u32) -> Result<Module> {
    let (text, _) = preprocessor::active_text(source)?;
    parser::Parser::new(source, module, lexer::tokens(source, &text)?).module()
}

/// A `#Использовать`.
pub(crate) struct Import {
    pub at: u32,
    pub path: String,
    /// Whether it is a name without quotes.
    pub is_library: bool,
}

pub(crate) fn imports(source: &Source) -> Result<Vec<Import>> {
    preprocessor::active_text(source).map(|(_, imports)| imports)
}

#[derive(Default)]
pub(crate) struct Module {
    pub variables: Vec<(Name, bool)>,
    pub routines: Vec<Routine>,
    pub body: Vec<Statement>,
}

pub(crate) struct Routine {
    pub name: Name,
    pub is_function: bool,
    pub exported: bool,
    pub annotations: Vec<Annotation>,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
}

pub(crate) struct Parameter {
    pub name: Name,
    pub by_value: bool,
    pub default: Literal,
}

/// A constant in a form that threads can share.
#[derive(Debug, Clone)]
pub(crate) enum Literal {
    Undefined,
    Null,
    Bool(bool),
    /// Digits that the lexer has checked.
    Number(String),
    /// A name, so that a string that is used as one is folded once and knows its place.
    Text(Name),
    Date(Date),
}

/// `&Имя("значение", Параметр = 1)`
#[derive(Debug, Clone)]
pub struct Annotation {
    /// What follows the `&`.
    pub name: Name,
    pub(crate) arguments: Vec<(Option<Name>, Literal)>,
}

impl Annotation {
    /// The arguments in order, with the names of those that have one.
    pub fn arguments(&self) -> impl Iterator<Item = (Option<&Name>, Value)> {
        self.arguments
            .iter()
            .map(|(name, literal)| (name.as_ref(), literal.value()))
    }
}

impl Literal {
    pub(crate) fn value(&self) -> Value {
        match self {
            Self::Undefined => Value::Undefined,
            Self::Null => Value::Null,
            Self::Bool(truth) => (*truth).into(),
            Self::Number(digits) => Number::parse(digits).map(Value::from).unwrap_or_default(),
            Self::Text(text) => Text::from(text).into(),
            Self::Date(date) => (*date).into(),
        }
    }
}

pub(crate) struct Statement {
    pub at: u32,
    pub kind: StatementKind,
}

pub(crate) enum StatementKind {
    Declare(Vec<Name>),
    Assign(Expr, Expr),
    Call(Expr),
    If(Vec<(Expr, Vec<Statement>)>, Vec<Statement>),
    While(Expr, Vec<Statement>),
    For(Name, Expr, Expr, Vec<Statement>),
    ForEach(Name, Expr, Vec<Statement>),
    Try(Vec<Statement>, Vec<Statement>),
    Return(Option<Expr>),
    Raise(Option<Expr>),
    Break,
    Continue,
    Label(Name),
    Goto(Name),
    /// Valid on the platform, and an exception here.
    Unsupported(&'static str),
}

pub(crate) struct Expr {
    pub at: u32,
    pub kind: ExprKind,
}

/// A skipped argument is `None`.
pub(crate) type Arguments = Vec<Option<Expr>>;

pub(crate) enum ExprKind {
    Literal(Literal),
    Variable(Name),
    Call(Name, Arguments),
    /// Without a name, the type is the first argument.
    New(Option<Name>, Arguments),
    Access(Box<Expr>, Vec<Step>),
    /// Applied from left to right.
    Operations(Box<Expr>, Vec<(Operator, u32, Expr)>),
    /// `ИЛИ` stops at the first `true`, `И` at the first `false`.
    Logical {
        stop_at: bool,
        operands: Vec<Expr>,
    },
    Not(Box<Expr>),
    Sign {
        negative: bool,
        operand: Box<Expr>,
    },
    Choice(Box<[Expr; 3]>),
    Unsupported(&'static str),
}

pub(crate) enum Step {
    Property(Name),
    Index(Expr),
    Method(Name, Arguments),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Arithmetic(Arithmetic),
    Comparison(Comparison),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// A bit for each of less, equal and greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comparison {
    Less = 0b001,
    Equal = 0b010,
    AtMost = 0b011,
    Greater = 0b100,
    Unequal = 0b101,
    AtLeast = 0b110,
}

impl Comparison {
    #[inline(always)]
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        self as u8 >> (order as i8 + 1) & 1 == 1
    }
}

impl Expr {
    /// Whether evaluating it could assign to a variable.
    pub fn may_assign(&self) -> bool {
        let any = |arguments: &Arguments| arguments.iter().flatten().any(Self::may_assign);
        match &self.kind {
            ExprKind::Literal(_) | ExprKind::Variable(_) | ExprKind::Unsupported(_) => false,
            ExprKind::Call(..) => true,
            ExprKind::New(_, arguments) => any(arguments),
            ExprKind::Access(base, steps) => {
                base.may_assign() || steps.iter().any(Step::may_assign)
            }
            ExprKind::Operations(first, rest) => {
                first.may_assign() || rest.iter().any(|(.., operand)| operand.may_assign())
            }
            ExprKind::Logical { operands, .. } => operands.iter().any(Self::may_assign),
            ExprKind::Not(operand) | ExprKind::Sign { operand, .. } => operand.may_assign(),
            ExprKind::Choice(parts) => parts.iter().any(Self::may_assign),
        }
    }
}

impl Step {
    fn may_assign(&self) -> bool {
        match self {
            Self::Property(_) => false,
            Self::Index(key) => key.may_assign(),
            Self::Method(..) => true,
        }
    }
}
