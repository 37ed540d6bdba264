//! The run loop.

use std::hint::select_unpredictable;
use std::mem::{forget, replace, swap, take};

use super::operations::{self, arithmetic, compare, integers};
use super::{Context, Frame, Interpreter};
use crate::compile::code::{Argument, Callee, Code, Mode, Op, Slot};
use crate::error::fail;
use crate::library::{self, Exception};
use crate::syntax::{Arithmetic, Comparison};
use crate::value::number::Repr;
use crate::{Args, Charge, Error, Host, Number, Result, Value};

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
    fn save(&mut self, frame: &Frame) {
        if let Some(top) = self.frames.last_mut() {
            top.next = frame.next;
        }
    }

    #[inline(always)]
    fn address(&self, frame: &Frame, slot: Slot) -> usize {
        // Not a `match`, which would become an indirect jump for every operand.
        let address = slot.index() + select_unpredictable(slot.is(Mode::Static), 0, frame.base);
        if slot.is(Mode::Reference) {
            self.references[address]
        } else {
            address
        }
    }

    #[inline(always)]
    fn read(&self, frame: &Frame, slot: Slot) -> &Value {
        &self.stack[self.address(frame, slot)]
    }

    /// The value itself out of a temporary slot, and a copy out of any other.
    #[inline(always)]
    fn fetch(&mut self, frame: &Frame, slot: Slot) -> Value {
        let address = self.address(frame, slot);
        match &mut self.stack[address] {
            Value::Number(Number(Repr::Int(integer))) => Value::from(*integer),
            value if slot.is(Mode::Temporary) => take(value),
            value => value.clone(),
        }
    }

    #[inline(always)]
    fn write(&mut self, frame: &Frame, slot: Slot, value: Value) {
        let address = self.address(frame, slot);
        put(&mut self.stack[address], value);
    }

    /// Copies a slot's value to an address.
    #[inline(always)]
    fn transfer(&mut self, frame: &Frame, from: Slot, address: usize) {
        match self.read(frame, from).as_int() {
            Some(integer) => put(&mut self.stack[address], integer.into()),
            None => {
                let value = self.fetch(frame, from);
                put(&mut self.stack[address], value);
            }
        }
    }

    #[inline(always)]
    fn write_int(&mut self, frame: &Frame, slot: Slot, integer: i64) {
        let address = self.address(frame, slot);
        match &mut self.stack[address] {
            Value::Number(Number(Repr::Int(old))) => *old = integer,
            other => put(other, integer.into()),
        }
    }

    #[inline(always)]
    fn calculate(
        &mut self,
        frame: &Frame,
        operator: Arithmetic,
        [to, left, right]: [Slot; 3],
    ) -> Result<()> {
        if let (Some(left), Some(right)) = (
            self.read(frame, left).as_int(),
            self.read(frame, right).as_int(),
        ) && let Some(result) = integers(operator, left, right)
        {
            self.write_int(frame, to, result);
            return Ok(());
        }
        self.calculate_any(*frame, operator, [to, left, right])
    }

    #[inline(never)]
    fn calculate_any(
        &mut self,
        frame: Frame,
        operator: Arithmetic,
        [to, left, right]: [Slot; 3],
    ) -> Result<()> {
        let right = self.fetch(&frame, right);
        let (address, is_sum) = (self.address(&frame, left), operator == Arithmetic::Add);
        if is_sum
            && to == left
            && let Value::Text(text) = &mut self.stack[address]
        {
            return text.push(&right.to_str());
        }
        let result = match self.fetch(&frame, left) {
            Value::Text(mut text) if is_sum => text.push(&right.to_str()).map(|()| text.into()),
            left => arithmetic(operator, &left, &right),
        }?;
        self.write(&frame, to, result);
        Ok(())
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
                } => match self.read(frame, condition) {
                    Value::Bool(truth) if *truth == when => frame.next = target as usize,
                    Value::Bool(_) => {}
                    other => return Err(other.not_convertible("Булево")),
                },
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
                    self.save(frame);
                    self.native(code, host, *frame, to, call)?;
                }
                Op::Return { from } => {
                    self.transfer(frame, from, frame.result);
                    for slot in &mut self.stack[frame.base..frame.end] {
                        put(slot, Value::Undefined);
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

    #[inline(always)]
    fn push_frame(
        &mut self,
        code: &Code,
        caller: &Frame,
        index: usize,
        arguments: &[Argument],
        to: Slot,
    ) -> Result<Frame> {
        if self.frames.len() > self.limits.depth {
            return Err(too_deep(self.limits.depth));
        }
        let routine = &code.routines[index];
        let (base, end) = (caller.end, caller.end + routine.frame_size);
        if self.stack.len() < end {
            self.grow(end);
        }
        for (own, argument) in (base..).zip(arguments) {
            if argument.is_variable {
                self.references[own] = self.address(caller, argument.slot);
            } else {
                self.references[own] = own;
                self.transfer(caller, argument.slot, own);
            }
        }
        let frame = Frame {
            routine: index,
            next: routine.entry,
            base,
            end,
            result: self.address(caller, to),
        };
        self.save(caller);
        self.frames.push(frame);
        Ok(frame)
    }

    #[inline(never)]
    fn native(
        &mut self,
        code: &Code,
        host: &mut dyn Host,
        frame: Frame,
        to: Slot,
        (callee, arguments): &(Callee, Box<[Argument]>),
    ) -> Result<()> {
        if self.arguments.len() < arguments.len() {
            self.arguments.resize(arguments.len(), Value::Undefined);
        }
        for (position, argument) in arguments.iter().enumerate() {
            let (address, can_take) = (
                self.address(&frame, argument.slot),
                argument.slot.is(Mode::Temporary),
            );
            let passed = &mut self.arguments[position];
            match &mut self.stack[address] {
                Value::Number(Number(Repr::Int(integer))) => put(passed, (*integer).into()),
                Value::Text(text) if !can_take => put(passed, text.clone().into()),
                value if can_take => swap(passed, value),
                value => put(passed, value.clone()),
            }
        }
        let receiver = if let Callee::Method(object, _) = callee {
            self.address(&frame, *object)
        } else {
            0
        };
        let mut args = Args::new(
            &mut self.arguments[..arguments.len()],
            code.places[frame.next - 1],
        );
        let mut context = Context {
            host,
            code,
            frames: &self.frames,
            stack: &self.stack,
        };
        let result = match callee {
            Callee::Builtin(builtin) => (builtin.run)(&mut context, &args),
            Callee::Method(_, name) => {
                operations::object(&self.stack[receiver], name)?.call(name, &mut args)
            }
            Callee::Host(role, name) => context.host.global(*role, name, &mut args),
            Callee::Enumeration(enumeration) => Ok(Value::object(*enumeration)),
            Callee::NewByValue => library::construct(&mut context, &mut args),
            Callee::Unsupported(what) => fail!("{what} не поддерживается"),
        }?;
        let assigned = args.assigned;
        if assigned != 0 {
            for (position, argument) in arguments.iter().enumerate().take(64) {
                if argument.is_variable && assigned >> position & 1 == 1 {
                    let value = take(&mut self.arguments[position]);
                    self.write(&frame, argument.slot, value);
                }
            }
        }
        for argument in &mut self.arguments[..arguments.len()] {
            put(argument, Value::Undefined);
        }
        self.write(&frame, to, result);
        Charge::check(0)
    }
}

/// Assigns, with no call to the old value's destructor when that owns nothing.
#[inline(always)]
fn put(slot: &mut Value, value: Value) {
    if slot.as_int().is_some() || matches!(slot, Value::Undefined) {
        forget(replace(slot, value));
    } else {
        *slot = value;
    }
}

#[cold]
fn too_deep(limit: usize) -> Error {
    Error::limit(format!("Превышен предел глубины вызовов: {limit}"))
        .hint("проверьте, нет ли бесконечной рекурсии")
}
