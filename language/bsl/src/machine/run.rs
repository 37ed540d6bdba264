//! The run loop.

use super::operations::{self, arithmetic, compare};
use super::slots::{clear, put_int};
use super::{Frame, Interpreter};
use crate::collections::Map;
use crate::compile::code::{Callee, Code, Op};
use crate::library::{Body, Builtin, Exception};
use crate::syntax::{Arithmetic, Comparison};
use crate::{Host, Method, Result, Value};

impl Interpreter {
    /// Runs the top frame until the bottom one returns or something fails.
    pub(super) fn execute(&mut self, code: &Code, host: &mut dyn Host) -> Result<()> {
        let Some(mut frame) = self.frames.last().copied() else {
            return Ok(());
        };
        let mut fuel = 0;
        let outcome = self.dispatch(code, host, &mut frame, &mut fuel);
        self.steps_left += fuel.max(0) as u64;
        self.save(&frame);
        outcome
    }

    #[inline(always)]
    fn dispatch(
        &mut self,
        code: &Code,
        host: &mut dyn Host,
        frame: &mut Frame,
        fuel: &mut i64,
    ) -> Result<()> {
        let instructions = &code.instructions[..];
        loop {
            let instruction = &instructions[frame.next];
            frame.next += 1;
            *fuel -= i64::from(instruction.steps);
            if *fuel < 0 {
                *fuel = self.refuel(fuel.unsigned_abs())?;
            }
            match instruction.op {
                Op::Move { to, from } => self.transfer(frame, from, self.address(frame, to)),
                Op::Add { to, left, right } => {
                    self.calculate(frame, Arithmetic::Add, [to, left, right])?
                }
                Op::Subtract { to, left, right } => {
                    self.calculate(frame, Arithmetic::Subtract, [to, left, right])?
                }
                Op::Arithmetic {
                    operator,
                    to,
                    left,
                    right,
                } => self.calculate(frame, operator, [to, left, right])?,
                Op::AddInFrame { to, left, right } => {
                    let slots = &mut self.stack[..];
                    if let Some(left) = slots[frame.base + left.index()].as_int()
                        && let Some(right) = slots[frame.base + right.index()].as_int()
                        && let Some(sum) = left.checked_add(right)
                    {
                        put_int(&mut slots[frame.base + to.index()], sum);
                    } else {
                        self.calculate_any(frame.base, Arithmetic::Add, [to, left, right])?;
                    }
                }
                Op::Shift {
                    operator,
                    to,
                    left,
                    right,
                    by,
                } => {
                    let slots = &mut self.stack[..];
                    if let Some(left) = slots[frame.base + left.index()].as_int()
                        && let Some(sum) = left.checked_add(by.into())
                    {
                        put_int(&mut slots[frame.base + to.index()], sum);
                    } else {
                        self.calculate_any(frame.base, operator, [to, left, right])?;
                    }
                }
                Op::JumpIfBound {
                    when,
                    operator,
                    left,
                    right,
                    bound,
                    target,
                } => {
                    let left = &self.stack[frame.base + left.index()];
                    let holds = match left.as_int() {
                        Some(left) => operator.holds(left.cmp(&bound.into())),
                        None => compare(operator, left, self.read(frame, right))?,
                    };
                    if holds == when {
                        frame.next = target as usize;
                    }
                }
                Op::Compare {
                    operator,
                    to,
                    left,
                    right,
                } => {
                    let holds = compare(operator, self.read(frame, left), self.read(frame, right))?;
                    self.write(frame, to, holds.into());
                }
                Op::Jump { target } => frame.next = target as usize,
                Op::JumpIf {
                    when,
                    condition,
                    target,
                } => {
                    let holds = match self.read(frame, condition) {
                        Value::Bool(truth) => *truth,
                        Value::Number(number) => !number.is_zero(),
                        other => return Err(other.not_convertible("Булево")),
                    };
                    if holds == when {
                        frame.next = target as usize;
                    }
                }
                Op::JumpIfCompare {
                    when,
                    operator,
                    left,
                    right,
                    target,
                } => {
                    if compare(operator, self.read(frame, left), self.read(frame, right))? == when {
                        frame.next = target as usize;
                    }
                }
                Op::Count {
                    counter,
                    last,
                    target,
                } => {
                    match self
                        .read(frame, counter)
                        .as_int()
                        .and_then(|count| count.checked_add(1))
                    {
                        Some(count) => self.write_int(frame, counter, count),
                        None => self.write(
                            frame,
                            counter,
                            arithmetic(Arithmetic::Add, self.read(frame, counter), &1_i64.into())?,
                        ),
                    }
                    if compare(
                        Comparison::AtMost,
                        self.read(frame, counter),
                        self.read(frame, last),
                    )? {
                        frame.next = target as usize;
                    }
                }
                Op::Next {
                    to,
                    collection,
                    cursor,
                    target,
                } => {
                    let mut position = self.read(frame, cursor).as_int().unwrap_or(0) as usize;
                    if let Some(element) =
                        operations::object(self.read(frame, collection), &"Для Каждого")?
                            .next(&mut position)?
                    {
                        self.write_int(frame, cursor, position as i64);
                        self.write(frame, to, element);
                        frame.next = target as usize;
                    }
                }
                Op::Get {
                    to,
                    object,
                    ref name,
                } => {
                    let value = operations::object(self.read(frame, object), name)?.read(name)?;
                    self.write(frame, to, value);
                }
                Op::Set {
                    object,
                    from,
                    ref name,
                } => {
                    let value = self.fetch(frame, from);
                    operations::object(self.read(frame, object), name)?.write(name, value)?;
                }
                Op::Index { to, object, key } => {
                    let value = operations::index(self.read(frame, object), self.read(frame, key))?;
                    self.write(frame, to, value);
                }
                Op::SetIndex { object, key, from } => {
                    let value = self.fetch(frame, from);
                    operations::set_index(self.read(frame, object), self.read(frame, key), value)?;
                }
                Op::Call {
                    to,
                    routine,
                    ref arguments,
                } => *frame = self.push_frame(code, frame, routine as usize, arguments, to)?,
                Op::Native { to, ref call } => {
                    if let (
                        Callee::Builtin(Builtin {
                            body: Body::Pure(run),
                            ..
                        }),
                        arguments,
                    ) = &**call
                    {
                        self.pure(frame.base, to, *run, arguments)?;
                    } else if let (Callee::Method(object, name), [key]) = (&call.0, &*call.1)
                        && name.method() == Method::Get
                        && let Some(map) = self.read(frame, *object).downcast::<Map>()
                    {
                        let value = map.find(self.read(frame, key.slot)).unwrap_or_default();
                        self.write(frame, to, value);
                    } else {
                        self.save(frame);
                        self.native(code, host, *frame, to, call)?;
                    }
                }
                Op::Return { from } => {
                    self.transfer(frame, from, frame.result);
                    for slot in &mut self.stack[frame.base..frame.end] {
                        clear(slot);
                    }
                    self.frames.pop();
                    let Some(caller) = self.frames.last() else {
                        return Ok(());
                    };
                    *frame = *caller;
                }
                Op::Raise { from } => return Err(Exception::raise(self.read(frame, from))),
            }
        }
    }
}
