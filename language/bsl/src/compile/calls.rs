//! Calls and constructors to instructions.

use super::code::{Argument, Arguments, Callee, Mode, Op, Slot};
use super::scope::{Compiler, offset};
use crate::syntax::{self, Comparison, Expr, ExprKind, Literal, Step};
use crate::value::object::check_count;
use crate::{Method, Name, Result, Role, library};

/// A property or an element passed by reference. If the call changes it, it is written back.
struct Lent {
    at: u32,
    variable: Slot,
    before: Slot,
    write: Op,
}

impl Compiler<'_> {
    /// Evaluates arguments. Where `assignable` says that the callee can assign to one, a variable
    /// is passed itself, and declared if it is new.
    fn arguments(
        &mut self,
        given: &[Option<Expr>],
        assignable: impl Fn(usize) -> bool,
    ) -> Result<(Arguments, Vec<Lent>)> {
        let mut lent = Vec::new();
        let last_to_assign = given
            .iter()
            .rposition(|argument| argument.as_ref().is_some_and(Expr::may_assign));
        let mut arguments = Vec::with_capacity(given.len());
        for (position, argument) in given.iter().enumerate() {
            let (slot, is_variable) = match argument {
                None => (self.constant(Literal::Undefined), false),
                Some(Expr {
                    kind: ExprKind::Variable(name),
                    ..
                }) if assignable(position)
                    && (self.readable(name).is_some() || !self.is_global(name)) =>
                {
                    (self.writable(name)?, true)
                }
                Some(Expr {
                    kind: ExprKind::Access(base, steps),
                    ..
                }) if assignable(position) && self.is_member(base, steps) => {
                    (self.lend(base, steps, &mut lent)?, true)
                }
                Some(value) => (self.operand(value, Some(position) < last_to_assign)?, false),
            };
            arguments.push(Argument { slot, is_variable });
        }
        Ok((arguments.into(), lent))
    }

    /// Whether an access ends in a property or an element of some variable's object.
    fn is_member(&mut self, base: &Expr, steps: &[Step]) -> bool {
        matches!(&base.kind, ExprKind::Variable(name) if self.readable(name).is_some())
            && !matches!(steps.last(), Some(Step::Method(..)))
    }

    /// Reads a property or an element into a variable that a callee can assign to.
    fn lend(&mut self, base: &Expr, steps: &[Step], lent: &mut Vec<Lent>) -> Result<Slot> {
        let [object, key, variable, before] = [(); 4].map(|()| self.frame_slot(Mode::Local));
        let (path, last) = steps.split_at(steps.len() - 1);
        self.access(base, path, Some(object), true)?;
        let (at, read, write) = match &last[0] {
            Step::Index(index) => {
                self.value(index, Some(key))?;
                (
                    index.at,
                    Op::Index {
                        to: variable,
                        object,
                        key,
                    },
                    Op::SetIndex {
                        object,
                        key,
                        from: variable,
                    },
                )
            }
            Step::Property(name) | Step::Method(name, _) => (
                offset(name),
                Op::Get {
                    to: variable,
                    object,
                    name: name.clone(),
                },
                Op::Set {
                    object,
                    from: variable,
                    name: name.clone(),
                },
            ),
        };
        self.emit(at, read);
        self.emit(
            at,
            Op::Move {
                to: before,
                from: variable,
            },
        );
        lent.push(Lent {
            at,
            variable,
            before,
            write,
        });
        Ok(variable)
    }

    fn take_back(&mut self, lent: Vec<Lent>) {
        for Lent {
            at,
            variable,
            before,
            write,
        } in lent
        {
            let skip = self.emit(
                at,
                Op::JumpIfCompare {
                    when: true,
                    operator: Comparison::Equal,
                    left: variable,
                    right: before,
                    target: 0,
                },
            );
            self.emit(at, write);
            self.aim_here(&[skip]);
        }
    }

    fn call_result(&mut self, wanted: Option<Slot>, arguments: &[Argument]) -> Slot {
        self.result(
            wanted,
            &Vec::from_iter(arguments.iter().map(|argument| argument.slot)),
        )
    }

    pub fn native(
        &mut self,
        at: u32,
        callee: Callee,
        arguments: Arguments,
        wanted: Option<Slot>,
    ) -> Slot {
        let to = self.call_result(wanted, &arguments);
        self.emit(
            at,
            Op::Native {
                to,
                call: Box::new((callee, arguments)),
            },
        );
        to
    }

    fn check_count(&self, name: &Name, given: usize, least: usize, most: usize) -> Result<()> {
        check_count(given, least, most)
            .map_err(|error| self.error(offset(name), format!("{} ({name})", error.message())))
    }

    fn not_a_function(&self, name: &Name) -> crate::Error {
        self.error(
            offset(name),
            format!("Обращение к процедуре как к функции ({name})"),
        )
    }

    /// `used` tells whether the caller wants a value.
    pub fn call(
        &mut self,
        name: &Name,
        given: &[Option<Expr>],
        wanted: Option<Slot>,
        used: bool,
    ) -> Result<Slot> {
        let own = &self.outlines[self.module].routines;
        if let Some(routine) = own.get(name) {
            return self.call_routine(name, *routine, given, wanted, used);
        }
        let callee = self
            .global_callee(Role::Function, name, given.len())?
            .ok_or_else(|| {
                let known = own
                    .keys()
                    .map(Name::to_string)
                    .chain(library::known_names(Role::Function, &*self.code.globals));
                self.unknown(
                    "Процедура или функция с указанным именем не определена",
                    name,
                    known,
                )
            })?;
        let (arguments, _) = self.arguments(given, |_| false)?;
        Ok(self.native(offset(name), callee, arguments, wanted))
    }

    fn global_callee(&self, role: Role, name: &Name, count: usize) -> Result<Option<Callee>> {
        let Some(builtin) = library::builtin(role, name) else {
            return Ok(self
                .code
                .globals
                .find(role, name)
                .map(|name| Callee::Host(role, name)));
        };
        self.check_count(name, count, builtin.least, builtin.most)?;
        Ok(Some(Callee::Builtin(builtin)))
    }

    fn call_routine(
        &mut self,
        name: &Name,
        (index, routine): (usize, &syntax::Routine),
        given: &[Option<Expr>],
        wanted: Option<Slot>,
        used: bool,
    ) -> Result<Slot> {
        if used && !routine.is_function {
            return Err(self.not_a_function(name));
        }
        self.check_count(name, given.len(), 0, routine.parameters.len())?;
        let (arguments, lent) =
            self.arguments(given, |position| !routine.parameters[position].by_value)?;
        let mut arguments = arguments.into_vec();
        for (position, parameter) in routine.parameters.iter().enumerate() {
            if given.get(position).is_none_or(Option::is_none) {
                let default = Argument {
                    slot: self.constant(parameter.default.clone()),
                    is_variable: false,
                };
                arguments.splice(position..arguments.len().min(position + 1), [default]);
            }
        }
        let to = self.call_result(wanted, &arguments);
        self.emit(
            offset(name),
            Op::Call {
                to,
                routine: index as u32,
                arguments: arguments.into(),
            },
        );
        self.take_back(lent);
        Ok(to)
    }

    pub fn call_method(
        &mut self,
        object: Slot,
        name: &Name,
        given: &[Option<Expr>],
        wanted: Option<Slot>,
    ) -> Result<Slot> {
        let (arguments, lent) = self.arguments(given, |position| {
            (name.method(), position) == (Method::Property, 1)
        })?;
        if name.method() == Method::Message {
            let receiver = Argument {
                slot: object,
                is_variable: false,
            };
            let arguments = [receiver].into_iter().chain(arguments).collect();
            return Ok(self.native(
                offset(name),
                Callee::Builtin(&library::SEND),
                arguments,
                wanted,
            ));
        }
        self.free(&[object]);
        let to = self.native(
            offset(name),
            Callee::Method(object, name.clone()),
            arguments,
            wanted,
        );
        self.take_back(lent);
        Ok(to)
    }

    pub fn construct(
        &mut self,
        at: u32,
        name: Option<&Name>,
        given: &[Option<Expr>],
        wanted: Option<Slot>,
    ) -> Result<Slot> {
        let callee = match name {
            None => Callee::NewByValue,
            Some(name) => self
                .global_callee(Role::Type, name, given.len())?
                .ok_or_else(|| {
                    self.unknown(
                        "Тип не определен",
                        name,
                        library::known_names(Role::Type, &*self.code.globals),
                    )
                })?,
        };
        let (arguments, _) = self.arguments(given, |_| false)?;
        Ok(self.native(name.map_or(at, offset), callee, arguments, wanted))
    }

    /// The other module of the program that this expression names.
    pub fn module_named(&mut self, base: &Expr) -> Option<usize> {
        let ExprKind::Variable(name) = &base.kind else {
            return None;
        };
        let module = self
            .outlines
            .iter()
            .position(|outline| outline.name == *name)?;
        (module != self.module && self.readable(name).is_none() && !self.is_global(name))
            .then_some(module)
    }

    pub fn call_exported(
        &mut self,
        module: usize,
        name: &Name,
        given: &[Option<Expr>],
        used: bool,
    ) -> Result<Slot> {
        let routines = &self.outlines[module].routines;
        match routines.get(name) {
            Some(routine) if routine.1.exported => {
                self.call_routine(name, *routine, given, None, used)
            }
            Some(_) => Err(self
                .error(offset(name), format!("Метод не экспортирован ({name})"))
                .hint("допишите Экспорт после его параметров")),
            None => Err(self.unknown("Метод модуля не обнаружен", name, routines.keys())),
        }
    }

    /// The variable, if the access begins with `Модуль.Переменная`, and the steps that are left.
    pub fn exported_variable<'s>(
        &mut self,
        base: &Expr,
        steps: &'s [Step],
    ) -> Result<(Option<Slot>, &'s [Step])> {
        let (Some(module), [Step::Property(name), rest @ ..]) = (self.module_named(base), steps)
        else {
            return Ok((None, steps));
        };
        let variables = &self.outlines[module].variables;
        match variables.get(name) {
            Some((slot, true)) => Ok((Some(*slot), rest)),
            _ => {
                let exported = variables
                    .iter()
                    .filter(|(_, (_, exported))| *exported)
                    .map(|(name, _)| name);
                Err(self.unknown("Экспортная переменная модуля не обнаружена", name, exported))
            }
        }
    }
}
