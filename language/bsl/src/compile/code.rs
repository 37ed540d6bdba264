//! The instructions of the register machine.

use std::ops::Range;

use crate::enumerations::Enumeration;
use crate::library::Builtin;
use crate::syntax::{Arithmetic, Comparison, Literal};
use crate::{Globals, Name, Place, Role, Source};

/// Where an operand is: two bits of [`Mode`] and an index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slot(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// A variable in the running call's frame.
    Local,
    /// An intermediate result in the frame, which its one reader may take.
    Temporary,
    /// A module's variable or a constant, at the bottom of the stack.
    Static,
    /// A parameter passed by reference, whose address the call supplied.
    Reference,
}

impl Slot {
    pub fn new(mode: Mode, index: usize) -> Self {
        Self((index as u32) << 2 | mode as u32)
    }

    #[inline(always)]
    pub fn is(self, mode: Mode) -> bool {
        self.0 & 3 == mode as u32
    }

    #[inline(always)]
    pub fn is_in_frame(self) -> bool {
        self.0 & Mode::Static as u32 == 0
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        (self.0 >> 2) as usize
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Argument {
    pub slot: Slot,
    /// Whether the callee may assign to it.
    pub is_variable: bool,
}

pub(crate) type Arguments = Box<[Argument]>;

/// A call of anything but a module's procedure.
pub(crate) enum Callee {
    Builtin(&'static Builtin),
    Method(Slot, Name),
    Host(Role, String),
    Enumeration(&'static Enumeration),
    /// `Новый(тип, параметры)`
    NewByValue,
    Unsupported(&'static str),
}

/// `to` is where the result goes; `target` is the index of an instruction.
#[repr(u8)]
pub(crate) enum Op {
    Move {
        to: Slot,
        from: Slot,
    },
    Add {
        to: Slot,
        left: Slot,
        right: Slot,
    },
    Subtract {
        to: Slot,
        left: Slot,
        right: Slot,
    },
    Arithmetic {
        operator: Arithmetic,
        to: Slot,
        left: Slot,
        right: Slot,
    },
    /// `Add` with all three slots in the frame.
    AddInFrame {
        to: Slot,
        left: Slot,
        right: Slot,
    },
    /// `Add` or `Subtract` of a small whole constant, with `to` and `left` in the frame. It adds `by`.
    Shift {
        operator: Arithmetic,
        to: Slot,
        left: Slot,
        right: Slot,
        by: i32,
    },
    Compare {
        operator: Comparison,
        to: Slot,
        left: Slot,
        right: Slot,
    },
    Jump {
        target: u32,
    },
    JumpIf {
        when: bool,
        condition: Slot,
        target: u32,
    },
    JumpIfCompare {
        when: bool,
        operator: Comparison,
        left: Slot,
        right: Slot,
        target: u32,
    },
    /// `JumpIfCompare` of a slot in the frame with a small whole constant, whose value is `bound`.
    JumpIfBound {
        when: bool,
        operator: Comparison,
        left: Slot,
        right: Slot,
        bound: i32,
        target: u32,
    },
    /// Adds one to the counter and jumps if it is not past `last`.
    Count {
        counter: Slot,
        last: Slot,
        target: u32,
    },
    /// Takes the next element and jumps, if there is one.
    Next {
        to: Slot,
        collection: Slot,
        cursor: Slot,
        target: u32,
    },
    Get {
        to: Slot,
        object: Slot,
        name: Name,
    },
    Set {
        object: Slot,
        from: Slot,
        name: Name,
    },
    Index {
        to: Slot,
        object: Slot,
        key: Slot,
    },
    SetIndex {
        object: Slot,
        key: Slot,
        from: Slot,
    },
    Call {
        to: Slot,
        routine: u32,
        arguments: Arguments,
    },
    Native {
        to: Slot,
        call: Box<(Callee, Arguments)>,
    },
    Return {
        from: Slot,
    },
    Raise {
        from: Slot,
    },
}

pub(crate) struct Instruction {
    pub op: Op,
    /// How many statements begin here.
    pub steps: u32,
}

/// A procedure, a function or a module's body.
#[derive(Default)]
pub(crate) struct Routine {
    pub name: Option<Name>,
    pub entry: usize,
    pub frame_size: usize,
    pub by_value: Vec<bool>,
    pub defaults: Vec<Literal>,
    /// Inner ones first.
    pub handlers: Vec<Handler>,
}

/// A `Попытка`.
pub(crate) struct Handler {
    pub guarded: Range<usize>,
    pub handling: Range<usize>,
    /// The index in the frame at which the exception is kept.
    pub exception: usize,
}

pub(crate) struct Code {
    pub sources: Vec<Source>,
    pub globals: Box<dyn Globals>,
    pub instructions: Vec<Instruction>,
    /// One for each instruction.
    pub places: Vec<Place>,
    /// The first values of the static slots.
    pub statics: Vec<Literal>,
    pub routines: Vec<Routine>,
    /// The modules' bodies, among `routines`.
    pub bodies: Range<usize>,
    pub procedures: Vec<crate::Procedure>,
}

impl Code {
    /// Replaces finished instructions by forms that have less to find out when they run.
    pub fn specialise(&mut self) {
        // A module's variables start as `Неопределено`, so a number among the statics is a constant.
        let constant = |slot: Slot| match self.statics.get(slot.index()) {
            Some(Literal::Number(digits)) if slot.is(Mode::Static) => digits
                .parse::<i32>()
                .ok()
                .filter(|small| *small != i32::MIN),
            _ => None,
        };
        for Instruction { op, .. } in &mut self.instructions {
            *op = match *op {
                Op::Add { to, left, right } | Op::Subtract { to, left, right }
                    if to.is_in_frame() && left.is_in_frame() =>
                {
                    match (matches!(op, Op::Add { .. }), constant(right)) {
                        (true, Some(by)) => Op::Shift {
                            operator: Arithmetic::Add,
                            to,
                            left,
                            right,
                            by,
                        },
                        (false, Some(by)) => Op::Shift {
                            operator: Arithmetic::Subtract,
                            to,
                            left,
                            right,
                            by: -by,
                        },
                        (true, None) if right.is_in_frame() => Op::AddInFrame { to, left, right },
                        _ => continue,
                    }
                }
                Op::JumpIfCompare {
                    when,
                    operator,
                    left,
                    right,
                    target,
                } if left.is_in_frame() => {
                    let Some(bound) = constant(right) else {
                        continue;
                    };
                    Op::JumpIfBound {
                        when,
                        operator,
                        left,
                        right,
                        bound,
                        target,
                    }
                }
                _ => continue,
            };
        }
    }
}
