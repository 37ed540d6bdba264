//! The interpreter. Calls use its own stack, so recursion in a program cannot overflow the thread's.

mod calls;
mod operations;
mod run;
mod slots;

use std::time::Duration;

use crate::compile::code::{Code, Handler};
use crate::library::{self, Caller, Exception};
use crate::limits::memory;
use crate::limits::time::{self, Deadline};
use crate::value::object::check_count;
use crate::value::object::heap::Heap;
use crate::{Error, Globals, Host, Number, Procedure, Program, Result, Value};

/// How many statements run between looks at the clock and the memory.
const STEPS_BETWEEN_CHECKS: u64 = 512;

/// What one [`Interpreter::run`] or [`Interpreter::call`] may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Statements and turns of loops.
    pub steps: u64,
    /// Nested calls.
    pub depth: usize,
    /// Bytes of values alive at once, those left by earlier calls included.
    pub memory: usize,
    /// Time by the wall clock, inside built-ins too. A call into the host is not interrupted.
    pub time: Option<Duration>,
}

impl Default for Limits {
    /// A manifest's limits.
    fn default() -> Self {
        Self {
            steps: 1_000_000,
            depth: 2000,
            memory: 256 << 20,
            time: Some(Duration::from_secs(60)),
        }
    }
}

/// A call in progress.
#[derive(Clone, Copy, Default)]
struct Frame {
    routine: usize,
    /// The instruction after the one that is running.
    next: usize,
    /// Where its slots start in the stack.
    base: usize,
    /// Where they end. Past the innermost call's end, the stack holds only `Неопределено`.
    end: usize,
    /// The address that gets its result.
    result: usize,
}

/// The module variables of one run of a program.
///
/// Dropping it empties the collections that the program made, so that cycles among them do not
/// leak: read results before then.
pub struct Interpreter {
    program: Program,
    limits: Limits,
    stack: Vec<Value>,
    /// For each slot of the stack that is a parameter passed by reference, the address of its value.
    references: Vec<usize>,
    frames: Vec<Frame>,
    /// Room for the arguments of a built-in; between calls it holds only `Неопределено`.
    arguments: Vec<Value>,
    steps_left: u64,
    deadline: Option<Deadline>,
    heap: Heap,
}

impl Interpreter {
    /// An interpreter in which nothing has run yet.
    pub fn new(program: &Program, limits: Limits) -> Self {
        let stack = program
            .0
            .statics
            .iter()
            .map(|literal| literal.value())
            .collect();
        let (references, frames, arguments, heap) = Default::default();
        Self {
            program: program.clone(),
            limits,
            stack,
            references,
            frames,
            arguments,
            steps_left: 0,
            deadline: None,
            heap,
        }
    }

    /// Runs the modules' bodies in order.
    pub fn run(&mut self, host: &mut dyn Host) -> Result<()> {
        self.start_counting();
        self.program
            .0
            .bodies
            .clone()
            .try_for_each(|body| self.enter(host, body, &mut []).map(drop))
    }

    /// Calls a procedure of this interpreter's program. What it assigns to parameters without
    /// `Знач` is left in `arguments`, after an exception too.
    pub fn call(
        &mut self,
        host: &mut dyn Host,
        procedure: &Procedure,
        arguments: &mut [Value],
    ) -> Result<Value> {
        let known = self
            .program
            .procedures()
            .get(procedure.routine)
            .filter(|known| known.name == procedure.name);
        let known = known.ok_or_else(|| {
            Error::new(format!(
                "Процедура из другой программы ({})",
                procedure.name
            ))
        })?;
        check_count(arguments.len(), 0, known.parameters)?;
        self.start_counting();
        self.enter(host, procedure.routine, arguments)
    }

    fn start_counting(&mut self) {
        self.steps_left = self.limits.steps;
        self.deadline = self.limits.time.and_then(Deadline::after);
    }

    fn enter(
        &mut self,
        host: &mut dyn Host,
        index: usize,
        arguments: &mut [Value],
    ) -> Result<Value> {
        let program = self.program.clone();
        let routine = &program.0.routines[index];
        let outer = self.heap.enter(self.limits.memory);
        let _watch = self.deadline.map(Deadline::watch);
        // The result and the arguments lie below the frame, as a caller's variables would.
        let result = self.stack.len();
        self.stack.push(Value::Undefined);
        self.stack.extend_from_slice(arguments);
        self.stack.extend(
            routine.defaults[arguments.len()..]
                .iter()
                .map(|default| default.value()),
        );
        let base = self.stack.len();
        self.references.resize(base, 0);
        self.references.extend(result + 1..base);
        for (address, by_value) in (result + 1..).zip(&routine.by_value) {
            self.stack.push(if *by_value {
                self.stack[address].clone()
            } else {
                Value::Undefined
            });
        }
        let end = base + routine.frame_size;
        self.grow(end);
        self.frames.push(Frame {
            routine: index,
            next: routine.entry,
            base,
            end,
            result,
        });
        let mut outcome = self.execute(&program.0, host);
        while let Err(error) = outcome {
            outcome = self.catch(&program.0, error);
            if outcome.is_err() {
                break;
            }
            outcome = self.execute(&program.0, host);
        }
        arguments.swap_with_slice(&mut self.stack[result + 1..][..arguments.len()]);
        let value = std::mem::take(&mut self.stack[result]);
        self.stack.truncate(result);
        self.frames.clear();
        self.references.clear();
        library::forget_patterns();
        self.heap.leave(outer);
        outcome.map(|()| value)
    }

    #[cold]
    fn grow(&mut self, length: usize) {
        self.stack.resize(length, Value::Undefined);
        self.references.resize(length, 0);
    }

    /// Gives the error its call stack and unwinds to the nearest `Попытка`, if there is one.
    fn catch(&mut self, code: &Code, mut error: Error) -> Result<()> {
        self.arguments.clear();
        if !error.is_placed() {
            for frame in self.frames.iter().rev() {
                let place = code.places[frame.next - 1];
                error.push_call(
                    &code.sources[place.module as usize],
                    place.offset,
                    code.routines[frame.routine].name.as_ref(),
                );
            }
        }
        let found = handlers(code, &self.frames)
            .find(|(_, frame, handler)| handler.guarded.contains(&(frame.next - 1)));
        let Some((depth, frame, handler)) = found.filter(|_| !error.is_limit()) else {
            return Err(error);
        };
        let top = self.frames.last().map_or(frame.end, |top| top.end);
        self.stack[frame.end..top].fill(Value::Undefined);
        self.stack[frame.base + handler.exception] = Exception::value(error);
        self.frames.truncate(depth + 1);
        self.frames[depth].next = handler.handling.start;
        Ok(())
    }

    /// Checks the limits and allows some more steps, of which `owed` are spent already.
    #[cold]
    fn refuel(&mut self, owed: u64) -> Result<i64> {
        if self.steps_left < owed {
            let limit = Value::from(Number::from(self.limits.steps.min(i64::MAX as u64) as i64));
            return Err(
                Error::limit(format!("Превышен предел числа шагов: {limit}"))
                    .hint("проверьте, нет ли бесконечного цикла"),
            );
        }
        time::require(Duration::ZERO)?;
        memory::settle(self.stack.len() * (size_of::<Value>() + size_of::<usize>()))?;
        let allowed = (self.steps_left - owed).min(STEPS_BETWEEN_CHECKS);
        self.steps_left -= owed + allowed;
        Ok(allowed as i64)
    }
}

/// Every `Попытка` of the calls in progress, innermost first, with its frame and that frame's depth.
fn handlers<'a>(
    code: &'a Code,
    frames: &[Frame],
) -> impl Iterator<Item = (usize, Frame, &'a Handler)> {
    let of_frame = |(depth, frame): (usize, Frame)| {
        code.routines[frame.routine]
            .handlers
            .iter()
            .map(move |handler| (depth, frame, handler))
    };
    frames.iter().copied().enumerate().rev().flat_map(of_frame)
}

struct CallStack<'a> {
    code: &'a Code,
    frames: &'a [Frame],
    stack: &'a [Value],
}

impl Caller for CallStack<'_> {
    fn globals(&self) -> &dyn Globals {
        &*self.code.globals
    }

    fn exception(&self) -> Value {
        let found = handlers(self.code, self.frames)
            .find(|(_, frame, handler)| handler.handling.contains(&(frame.next - 1)));
        match found
            .and_then(|(_, frame, handler)| self.stack[frame.base + handler.exception].given())
        {
            Some(exception) => exception.clone(),
            None => Exception::value(Error::new("")),
        }
    }
}
