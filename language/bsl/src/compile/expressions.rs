//! Expressions to instructions.

use super::code::{Callee, Mode, Op, Slot};
use super::scope::{Compiler, offset};
use crate::enumerations::enumeration;
use crate::syntax::{Arithmetic, Expr, ExprKind, Literal, Operator, Step};
use crate::{Name, Result, Role};

impl Compiler<'_> {
    /// Evaluates into `wanted`, which is written last, or else into any slot.
    pub fn value(&mut self, expression: &Expr, wanted: Option<Slot>) -> Result<Slot> {
        let at = expression.at;
        match &expression.kind {
            ExprKind::Literal(literal) => Ok(self.literal(at, literal.clone(), wanted)),
            ExprKind::Variable(name) => self.variable(name, wanted),
            ExprKind::Call(name, arguments) => self.call(name, arguments, wanted, true),
            ExprKind::New(name, arguments) => self.construct(at, name.as_ref(), arguments, wanted),
            ExprKind::Access(base, steps) => self.access(base, steps, wanted, true),
            ExprKind::Operations(first, rest) => self.operations(first, rest, wanted),
            ExprKind::Sign { negative, operand } => self.signed(at, *negative, operand, wanted),
            ExprKind::Choice(parts) => self.choice(&parts[0], [&parts[1], &parts[2]], wanted),
            ExprKind::Logical { .. } | ExprKind::Not(_) => {
                let [yes, no] = [true, false].map(|truth| Expr {
                    at,
                    kind: ExprKind::Literal(Literal::Bool(truth)),
                });
                self.choice(expression, [&yes, &no], wanted)
            }
            ExprKind::Unsupported(what) => {
                Ok(self.native(at, Callee::Unsupported(what), Box::default(), wanted))
            }
        }
    }

    /// Evaluates an operand. If what is evaluated next could assign to a variable, a variable is copied.
    pub fn operand(&mut self, expression: &Expr, unstable: bool) -> Result<Slot> {
        let slot = self.value(expression, None)?;
        if !unstable || slot.is(Mode::Temporary) || matches!(expression.kind, ExprKind::Literal(_))
        {
            return Ok(slot);
        }
        let copy = self.result(None, &[]);
        Ok(self.moved(expression.at, slot, Some(copy)))
    }

    fn moved(&mut self, at: u32, from: Slot, wanted: Option<Slot>) -> Slot {
        let Some(to) = wanted else { return from };
        self.free(&[from]);
        self.emit(at, Op::Move { to, from });
        to
    }

    fn literal(&mut self, at: u32, literal: Literal, wanted: Option<Slot>) -> Slot {
        let constant = self.constant(literal);
        self.moved(at, constant, wanted)
    }

    fn variable(&mut self, name: &Name, wanted: Option<Slot>) -> Result<Slot> {
        if let Some(slot) = self.readable(name) {
            return Ok(self.moved(offset(name), slot, wanted));
        }
        let of_host = || {
            self.code
                .globals
                .find(Role::Variable, name)
                .map(|name| Callee::Host(Role::Variable, name))
        };
        let callee = enumeration(name).map(Callee::Enumeration).or_else(of_host);
        let callee = callee.ok_or_else(|| self.unknown_variable(name))?;
        Ok(self.native(offset(name), callee, Box::default(), wanted))
    }

    fn signed(
        &mut self,
        at: u32,
        negative: bool,
        operand: &Expr,
        wanted: Option<Slot>,
    ) -> Result<Slot> {
        let sign = if negative { "-" } else { "" };
        if let ExprKind::Literal(Literal::Number(digits)) = &operand.kind {
            return Ok(self.literal(at, Literal::Number(format!("{sign}{digits}")), wanted));
        }
        let (left, right) = (
            self.value(operand, None)?,
            self.constant(Literal::Number(format!("{sign}1"))),
        );
        let to = self.result(wanted, &[left]);
        self.emit(
            at,
            Op::Arithmetic {
                operator: Arithmetic::Multiply,
                to,
                left,
                right,
            },
        );
        Ok(to)
    }

    fn operations(
        &mut self,
        first: &Expr,
        rest: &[(Operator, u32, Expr)],
        wanted: Option<Slot>,
    ) -> Result<Slot> {
        let Some((.., second)) = rest.first() else {
            return self.value(first, wanted);
        };
        let mut left = self.operand(first, second.may_assign())?;
        for (position, (operator, at, operand)) in rest.iter().enumerate() {
            let right = self.value(operand, None)?;
            let to = self.result(
                wanted.filter(|_| position + 1 == rest.len()),
                &[right, left],
            );
            self.emit(
                *at,
                match *operator {
                    Operator::Arithmetic(Arithmetic::Add) => Op::Add { to, left, right },
                    Operator::Arithmetic(Arithmetic::Subtract) => Op::Subtract { to, left, right },
                    Operator::Arithmetic(operator) => Op::Arithmetic {
                        operator,
                        to,
                        left,
                        right,
                    },
                    Operator::Comparison(operator) => Op::Compare {
                        operator,
                        to,
                        left,
                        right,
                    },
                },
            );
            left = to;
        }
        Ok(left)
    }

    fn choice(
        &mut self,
        condition: &Expr,
        [yes, no]: [&Expr; 2],
        wanted: Option<Slot>,
    ) -> Result<Slot> {
        let skips = self.jump_if(condition, false)?;
        let to = self.result(wanted, &[]);
        self.value(yes, Some(to))?;
        let end = self.jump(condition.at);
        self.aim_here(&skips);
        self.value(no, Some(to))?;
        self.aim_here(&[end]);
        Ok(to)
    }

    /// Emits jumps, yet to be aimed, that are taken when the condition equals `when`.
    pub fn jump_if(&mut self, condition: &Expr, when: bool) -> Result<Vec<usize>> {
        match &condition.kind {
            ExprKind::Not(operand) => return self.jump_if(operand, !when),
            ExprKind::Logical { stop_at, operands } => {
                return self.jump_if_logical(*stop_at, operands, when);
            }
            ExprKind::Operations(first, rest) => match rest.split_last() {
                None => return self.jump_if(first, when),
                Some(((Operator::Comparison(operator), at, last), before)) => {
                    let left = if before.is_empty() {
                        self.operand(first, last.may_assign())
                    } else {
                        self.operations(first, before, None)
                    }?;
                    let right = self.value(last, None)?;
                    self.free(&[right, left]);
                    return Ok(vec![self.emit(
                        *at,
                        Op::JumpIfCompare {
                            when,
                            operator: *operator,
                            left,
                            right,
                            target: 0,
                        },
                    )]);
                }
                Some(_) => {}
            },
            _ => {}
        }
        let slot = self.value(condition, None)?;
        self.free(&[slot]);
        Ok(vec![self.emit(
            condition.at,
            Op::JumpIf {
                when,
                condition: slot,
                target: 0,
            },
        )])
    }

    fn jump_if_logical(
        &mut self,
        stop_at: bool,
        operands: &[Expr],
        when: bool,
    ) -> Result<Vec<usize>> {
        let (mut jumps, mut stops) = (Vec::new(), Vec::new());
        for (position, operand) in operands.iter().enumerate() {
            if stop_at == when || position + 1 == operands.len() {
                jumps.extend(self.jump_if(operand, when)?);
            } else {
                stops.extend(self.jump_if(operand, stop_at)?);
            }
        }
        self.aim_here(&stops);
        Ok(jumps)
    }

    /// The first step of an access, if it is known at compile time, and the steps that are left.
    fn static_step<'s>(
        &mut self,
        base: &Expr,
        steps: &'s [Step],
        used: bool,
    ) -> Result<(Option<Slot>, &'s [Step])> {
        match (&base.kind, steps) {
            (ExprKind::Variable(owner), [Step::Property(name), rest @ ..])
                if self.readable(owner).is_none() =>
            {
                let Some(enumeration) = enumeration(owner) else {
                    return self.exported_variable(base, steps);
                };
                if enumeration.find(name).is_none() {
                    return Err(self.unknown(
                        "Поле объекта не обнаружено",
                        name,
                        enumeration.member_names(),
                    ));
                }
                let character = enumeration
                    .character(name)
                    .map(|text| self.constant(Literal::Text(Name::new(text))));
                Ok((character, if character.is_some() { rest } else { steps }))
            }
            (_, [Step::Method(name, arguments), rest @ ..]) => match self.module_named(base) {
                Some(module) => Ok((
                    Some(self.call_exported(module, name, arguments, used || !rest.is_empty())?),
                    rest,
                )),
                None => Ok((None, steps)),
            },
            _ => Ok((None, steps)),
        }
    }

    pub fn access(
        &mut self,
        base: &Expr,
        steps: &[Step],
        wanted: Option<Slot>,
        used: bool,
    ) -> Result<Slot> {
        let (known, steps) = self.static_step(base, steps, used)?;
        let mut object = known.map_or_else(|| self.value(base, None), Ok)?;
        if steps.is_empty() {
            return Ok(self.moved(base.at, object, wanted));
        }
        for (position, step) in steps.iter().enumerate() {
            let wanted = wanted.filter(|_| position + 1 == steps.len());
            object = match step {
                Step::Property(name) => {
                    let to = self.result(wanted, &[object]);
                    self.emit(
                        offset(name),
                        Op::Get {
                            to,
                            object,
                            name: name.clone(),
                        },
                    );
                    to
                }
                Step::Index(index) => {
                    let key = self.value(index, None)?;
                    let to = self.result(wanted, &[key, object]);
                    self.emit(index.at, Op::Index { to, object, key });
                    to
                }
                Step::Method(name, arguments) => {
                    self.call_method(object, name, arguments, wanted)?
                }
            };
        }
        Ok(object)
    }
}
