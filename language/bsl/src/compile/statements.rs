//! Statements to instructions.

use super::code::{Callee, Handler, Mode, Op};
use super::scope::{Compiler, Loop, offset};
use crate::syntax::{Comparison, Expr, ExprKind, Literal, Statement, StatementKind, Step};
use crate::{Name, Result};

impl Compiler<'_> {
    pub fn block(&mut self, statements: &[Statement]) -> Result<()> {
        statements
            .iter()
            .try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let at = statement.at;
        if !matches!(
            statement.kind,
            StatementKind::Declare(_) | StatementKind::Label(_)
        ) {
            self.steps += 1;
        }
        match &statement.kind {
            StatementKind::Declare(names) => names
                .iter()
                .try_for_each(|name| self.declare(name).map(drop)),
            StatementKind::Assign(target, value) => self.assign(target, value),
            StatementKind::Call(call) => self.discard(call),
            StatementKind::If(branches, otherwise) => self.conditional(at, branches, otherwise),
            StatementKind::While(condition, body) => self.while_loop(at, condition, body),
            StatementKind::For(counter, first, last, body) => {
                self.for_loop(at, counter, [first, last], body)
            }
            StatementKind::ForEach(element, collection, body) => {
                self.for_each(element, collection, body)
            }
            StatementKind::Try(guarded, handling) => self.attempt(at, guarded, handling),
            StatementKind::Return(value) => self.leave(at, value.as_ref()),
            StatementKind::Raise(value) => self.raise(at, value.as_ref()),
            StatementKind::Break => self.loop_jump(at, |inner| &mut inner.breaks),
            StatementKind::Continue => self.loop_jump(at, |inner| &mut inner.continues),
            StatementKind::Label(label) => self.label(label),
            StatementKind::Goto(label) => {
                let jump = self.jump(at);
                self.gotos.push((label.clone(), jump));
                Ok(())
            }
            StatementKind::Unsupported(what) => {
                let result = self.native(at, Callee::Unsupported(what), Box::default(), None);
                self.free(&[result]);
                Ok(())
            }
        }
    }

    pub fn jump(&mut self, at: u32) -> usize {
        self.emit(at, Op::Jump { target: 0 })
    }

    fn label(&mut self, label: &Name) -> Result<()> {
        match self.labels.insert(label.clone(), self.here()) {
            Some(_) => Err(self.error(offset(label), format!("Метка уже определена ({label})"))),
            None => Ok(()),
        }
    }

    fn assign(&mut self, target: &Expr, value: &Expr) -> Result<()> {
        match &target.kind {
            ExprKind::Variable(name) => self.assign_variable(name, value),
            ExprKind::Access(base, steps) => self.assign_member(base, steps, value),
            _ => Err(self.error(target.at, "Этому выражению нельзя присвоить значение")),
        }
    }

    /// The value is compiled before the variable is looked up, since it may read that name.
    fn assign_variable(&mut self, name: &Name, value: &Expr) -> Result<()> {
        let (start, from) = (self.here(), self.value(value, None)?);
        let variable = self.writable(name)?;
        self.free(&[from]);
        let one_exit = !self.code.instructions[start..]
            .iter()
            .any(|step| matches!(step.op, Op::Jump { .. }));
        match self.code.instructions[start..]
            .last_mut()
            .map(|last| &mut last.op)
        {
            Some(
                Op::Add { to, .. }
                | Op::Subtract { to, .. }
                | Op::Arithmetic { to, .. }
                | Op::Compare { to, .. }
                | Op::Get { to, .. }
                | Op::Index { to, .. }
                | Op::Call { to, .. }
                | Op::Native { to, .. },
            ) if one_exit && *to == from => *to = variable,
            _ => drop(self.emit(value.at, Op::Move { to: variable, from })),
        }
        Ok(())
    }

    fn assign_member(&mut self, base: &Expr, steps: &[Step], value: &Expr) -> Result<()> {
        if let (Some(variable), []) = self.exported_variable(base, steps)? {
            return self.value(value, Some(variable)).map(drop);
        }
        let (path, last) = steps.split_at(steps.len() - 1);
        let object = self.access(base, path, None, true)?;
        match &last[0] {
            Step::Index(key) => {
                let (at, key) = (key.at, self.operand(key, value.may_assign())?);
                let from = self.value(value, None)?;
                self.free(&[object, key, from]);
                self.emit(at, Op::SetIndex { object, key, from });
            }
            Step::Property(name) | Step::Method(name, _) => {
                let from = self.value(value, None)?;
                self.free(&[object, from]);
                self.emit(
                    offset(name),
                    Op::Set {
                        object,
                        from,
                        name: name.clone(),
                    },
                );
            }
        }
        Ok(())
    }

    fn discard(&mut self, call: &Expr) -> Result<()> {
        let result = match &call.kind {
            ExprKind::Call(name, arguments) => self.call(name, arguments, None, false),
            ExprKind::Access(base, steps) => self.access(base, steps, None, false),
            _ => self.value(call, None),
        }?;
        self.free(&[result]);
        Ok(())
    }

    fn conditional(
        &mut self,
        at: u32,
        branches: &[(Expr, Vec<Statement>)],
        otherwise: &[Statement],
    ) -> Result<()> {
        let mut ends = Vec::new();
        for (position, (condition, body)) in branches.iter().enumerate() {
            let skips = self.jump_if(condition, false)?;
            self.block(body)?;
            if position + 1 < branches.len() || !otherwise.is_empty() {
                ends.push(self.jump(at));
            }
            self.aim_here(&skips);
        }
        self.block(otherwise)?;
        self.aim_here(&ends);
        Ok(())
    }

    /// Compiles a loop's body, aims `Продолжить` past it, and gives the jumps of `Прервать`.
    fn loop_body(&mut self, body: &[Statement]) -> Result<Vec<usize>> {
        self.loops.push(Loop::default());
        self.block(body)?;
        let Loop { breaks, continues } = self.loops.pop().unwrap_or_default();
        self.aim_here(&continues);
        Ok(breaks)
    }

    fn loop_jump(&mut self, at: u32, list: fn(&mut Loop) -> &mut Vec<usize>) -> Result<()> {
        let jump = self.jump(at);
        let Some(inner) = self.loops.last_mut() else {
            return Err(self.error(at, "Прервать и Продолжить допустимы только внутри цикла"));
        };
        list(inner).push(jump);
        Ok(())
    }

    fn while_loop(&mut self, at: u32, condition: &Expr, body: &[Statement]) -> Result<()> {
        let target = self.here() as u32;
        let mut exits = self.jump_if(condition, false)?;
        exits.extend(self.loop_body(body)?);
        self.emit(at, Op::Jump { target });
        self.aim_here(&exits);
        Ok(())
    }

    fn for_loop(
        &mut self,
        at: u32,
        name: &Name,
        [first, end]: [&Expr; 2],
        body: &[Statement],
    ) -> Result<()> {
        self.assign_variable(name, first)?;
        let (counter, last) = (self.writable(name)?, self.frame_slot(Mode::Local));
        self.value(end, Some(last))?;
        let skip = Op::JumpIfCompare {
            when: true,
            operator: Comparison::Greater,
            left: counter,
            right: last,
            target: 0,
        };
        let mut exits = vec![self.emit(end.at, skip)];
        let target = self.here() as u32;
        exits.extend(self.loop_body(body)?);
        self.steps += 1;
        self.emit(
            at,
            Op::Count {
                counter,
                last,
                target,
            },
        );
        self.aim_here(&exits);
        Ok(())
    }

    fn for_each(&mut self, name: &Name, source: &Expr, body: &[Statement]) -> Result<()> {
        let (collection, cursor) = (self.frame_slot(Mode::Local), self.frame_slot(Mode::Local));
        self.value(source, Some(collection))?;
        let (to, from) = (self.writable(name)?, self.constant(Literal::Undefined));
        self.emit(source.at, Op::Move { to: cursor, from });
        let enter = self.jump(source.at);
        let target = self.here() as u32;
        let exits = self.loop_body(body)?;
        self.aim_here(&[enter]);
        self.steps += 1;
        self.emit(
            source.at,
            Op::Next {
                to,
                collection,
                cursor,
                target,
            },
        );
        self.aim_here(&exits);
        Ok(())
    }

    fn attempt(&mut self, at: u32, guarded: &[Statement], handling: &[Statement]) -> Result<()> {
        let start = self.here();
        self.block(guarded)?;
        let skip = self.jump(at);
        let exception = self.frame_slot(Mode::Local);
        self.exceptions.push(exception);
        self.block(handling)?;
        self.exceptions.pop();
        self.aim_here(&[skip]);
        self.handlers.push(Handler {
            guarded: start..skip,
            handling: skip + 1..self.here(),
            exception: exception.index(),
        });
        Ok(())
    }

    fn leave(&mut self, at: u32, value: Option<&Expr>) -> Result<()> {
        let from = match value {
            Some(value) if self.routine.is_some_and(|routine| routine.is_function) => {
                self.value(value, None)?
            }
            Some(value) => {
                return Err(self.error(value.at, "Возвращать значение может только функция"));
            }
            None => self.constant(Literal::Undefined),
        };
        self.free(&[from]);
        self.emit(at, Op::Return { from });
        Ok(())
    }

    fn raise(&mut self, at: u32, value: Option<&Expr>) -> Result<()> {
        let from = match (value, self.exceptions.last()) {
            (Some(value), _) => self.value(value, None)?,
            (None, Some(exception)) => *exception,
            (None, None) => {
                return Err(self.error(
                    at,
                    "ВызватьИсключение без текста допустимо только в блоке Исключение",
                ));
            }
        };
        self.free(&[from]);
        self.emit(at, Op::Raise { from });
        Ok(())
    }
}
