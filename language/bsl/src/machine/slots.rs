//! Reading, writing and combining the values in slots.

use std::mem::{forget, replace, take};

use super::operations::{arithmetic, integers};
use super::{Frame, Interpreter};
use crate::compile::code::{Mode, Slot};
use crate::syntax::Arithmetic;
use crate::value::number::Repr;
use crate::{Number, Result, Value};

impl Interpreter {
    #[inline(always)]
    pub(super) fn save(&mut self, frame: &Frame) {
        if let Some(top) = self.frames.last_mut() {
            top.next = frame.next;
        }
    }

    #[inline(always)]
    pub(super) fn address(&self, frame: &Frame, slot: Slot) -> usize {
        // Not a `match`, which would become an indirect jump for every operand.
        if slot.is_in_frame() {
            frame.base + slot.index()
        } else if slot.is(Mode::Static) {
            slot.index()
        } else {
            self.references[frame.base + slot.index()]
        }
    }

    #[inline(always)]
    pub(super) fn read(&self, frame: &Frame, slot: Slot) -> &Value {
        &self.stack[self.address(frame, slot)]
    }

    /// The value itself out of a temporary slot, and a copy out of any other.
    #[inline(always)]
    pub(super) fn fetch(&mut self, frame: &Frame, slot: Slot) -> Value {
        let address = self.address(frame, slot);
        match &mut self.stack[address] {
            Value::Number(Number(Repr::Int(integer))) => Value::from(*integer),
            value if slot.is(Mode::Temporary) => take(value),
            value => value.clone(),
        }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, frame: &Frame, slot: Slot, value: Value) {
        let address = self.address(frame, slot);
        put(&mut self.stack[address], value);
    }

    /// Copies a slot's value to an address.
    #[inline(always)]
    pub(super) fn transfer(&mut self, frame: &Frame, from: Slot, address: usize) {
        match self.read(frame, from).as_int() {
            Some(integer) => put_int(&mut self.stack[address], integer),
            None => {
                let value = self.fetch(frame, from);
                put(&mut self.stack[address], value);
            }
        }
    }

    #[inline(always)]
    pub(super) fn write_int(&mut self, frame: &Frame, slot: Slot, integer: i64) {
        let address = self.address(frame, slot);
        put_int(&mut self.stack[address], integer);
    }

    #[inline(always)]
    pub(super) fn calculate(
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
        self.calculate_any(frame.base, operator, [to, left, right])
    }

    #[inline(never)]
    pub(super) fn calculate_any(
        &mut self,
        base: usize,
        operator: Arithmetic,
        [to, left, right]: [Slot; 3],
    ) -> Result<()> {
        let frame = Frame {
            base,
            ..Frame::default()
        };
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
}

/// Assigns, with no call to the old value's destructor when that owns nothing.
#[inline(always)]
pub(super) fn put(slot: &mut Value, value: Value) {
    if slot.as_int().is_some() || matches!(slot, Value::Undefined) {
        forget(replace(slot, value));
    } else {
        *slot = value;
    }
}

#[inline(always)]
pub(super) fn put_int(slot: &mut Value, integer: i64) {
    match slot {
        Value::Undefined => forget(replace(slot, integer.into())),
        Value::Number(Number(Repr::Int(old))) => *old = integer,
        _ => overwrite_with_int(slot, integer),
    }
}

#[inline(never)]
fn overwrite_with_int(slot: &mut Value, integer: i64) {
    *slot = integer.into();
}

#[inline(always)]
pub(super) fn clear(slot: &mut Value) {
    if slot.as_int().is_some() {
        forget(take(slot));
    } else if !matches!(slot, Value::Undefined) {
        overwrite_with_nothing(slot);
    }
}

#[inline(never)]
fn overwrite_with_nothing(slot: &mut Value) {
    *slot = Value::Undefined;
}
