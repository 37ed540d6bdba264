//! Calls of the program's methods, of built-ins and of the host.

use std::mem::{swap, take};

use super::slots::{clear, put};
use super::{CallStack, Frame, Interpreter, operations};
use crate::compile::code::{Argument, Callee, Code, Mode, Slot};
use crate::error::fail;
use crate::library::{self, Context, Operands, Pure};
use crate::value::number::Repr;
use crate::{Args, Charge, Error, Host, Number, Result, Value};

impl Interpreter {
    #[inline(never)]
    pub(super) fn pure(
        &mut self,
        base: usize,
        to: Slot,
        run: Pure,
        arguments: &[Argument],
    ) -> Result<()> {
        let frame = &Frame {
            base,
            ..Frame::default()
        };
        let mut operands: Operands<'_> = [&Value::Undefined; _];
        for (operand, argument) in operands.iter_mut().zip(arguments) {
            *operand = self.read(frame, argument.slot);
        }
        let result = run(&operands)?;
        for argument in arguments {
            if argument.slot.is(Mode::Temporary) {
                clear(&mut self.stack[frame.base + argument.slot.index()]);
            }
        }
        self.write(frame, to, result);
        Charge::check(0)
    }

    #[inline(always)]
    pub(super) fn push_frame(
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
    pub(super) fn native(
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
        let caller = &CallStack {
            code,
            frames: &self.frames,
            stack: &self.stack,
        };
        let mut context = Context { host, caller };
        let result = match callee {
            Callee::Builtin(builtin) => builtin.run(&mut context, &args),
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
            clear(argument);
        }
        self.write(&frame, to, result);
        Charge::check(0)
    }
}

#[cold]
fn too_deep(limit: usize) -> Error {
    Error::limit(format!("Превышен предел глубины вызовов: {limit}"))
        .hint("проверьте, нет ли бесконечной рекурсии")
}
