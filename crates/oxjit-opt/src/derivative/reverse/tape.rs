//! The tape: an ordinary vector of float64, so that a derivative which uses one can be differentiated again.

use crate::derivative::{arrays, partials};
use crate::tuning;
use oxjit_ir::*;

const TAPE: ArrayTy = ArrayTy { element: Element { lane: Lane::F64, parts: 1 }, ndim: 1, layout: Layout::C };

/// For a loop that runs too seldom to be worth the time that vectorising it takes.
pub const SELDOM: Schedule = Schedule::Epilogue;

/// How a scalar is kept. A 64-bit integer takes a slot for each half, unless it is known to be small.
#[derive(Clone, Copy)]
pub struct Cell {
    pub lane: Lane,
    pub is_small: bool,
}

impl Cell {
    pub fn width(self) -> u32 {
        1 + u32::from(self.lane == Lane::I64 && !self.is_small)
    }
}

/// Slot `k` is at `start + k * step`.
#[derive(Clone, Copy)]
pub struct Frame {
    pub start: Value,
    pub step: Value,
}

impl Frame {
    pub fn linked(b: &mut Builder, start: Value) -> Frame {
        Frame { start, step: b.int(1) }
    }

    pub fn flat(b: &mut Builder, columns: Value, index: &[Value], extents: &[Value]) -> Frame {
        let row = b.ravel(index, extents);
        Frame { start: b.add(columns, row), step: b.product(extents) }
    }

    fn position(self, b: &mut Builder, slot: u32) -> [Value; 1] {
        let along = b.binary_int(Binary::Mul, self.step, slot.into());
        [b.add(self.start, along)]
    }
}

#[derive(Clone, Copy)]
pub struct Tape {
    array: Value,
    pub used: Value,
}

impl Tape {
    pub fn new(b: &mut Builder, slots: u32) -> Tape {
        let used = b.int(slots.into());
        Tape { array: b.value(OpKind::Alloc { zeroed: false }, &[used], Ty::Array(TAPE)), used }
    }

    pub fn values(self) -> [Value; 2] {
        [self.array, self.used]
    }

    pub fn from_values(values: &[Value]) -> Tape {
        Tape { array: values[0], used: values[1] }
    }

    /// Gives the position of the first.
    pub fn reserve(&mut self, b: &mut Builder, slots: Value) -> Value {
        let Tape { array, used: start } = *self;
        let (needed, capacity) = (b.add(start, slots), b.dim(array, 0));
        let is_full = b.compare(Compare::SLt, capacity, needed);
        self.used = needed;
        self.array = b.only_if(is_full, &[array], |b| {
            // Pages that are not reached cost nothing, and each step copies all that there is.
            let is_small = b.compare_int(Compare::SLt, capacity, tuning::SMALL_TAPE_SLOTS);
            let [brisk, careful] = [8, 2].map(|factor| b.binary_int(Binary::Mul, capacity, factor));
            let grown = b.select(is_small, brisk, careful);
            let capacity = b.binary(Binary::SMax, grown, needed);
            let larger = b.value(OpKind::Alloc { zeroed: false }, &[capacity], Ty::Array(TAPE));
            arrays::each_index_as(SELDOM, b, &[start], |b, index| {
                let slot = b.load(array, index);
                b.store(larger, index, &slot);
            });
            std::iter::once(larger).collect()
        })[0];
        start
    }

    pub fn write(self, b: &mut Builder, frame: Frame, slot: u32, cell: Cell, value: Value) {
        let parts = match cell.width() {
            _ if cell.lane.is_float() => vec![value],
            1 => vec![b.resize(value, Lane::I64, cell.lane != Lane::Bool)],
            _ => vec![b.binary_int(Binary::AShr, value, 32), b.binary_int(Binary::And, value, 0xffff_ffff)],
        };
        for (slot, part) in (slot..).zip(parts) {
            let number = match cell.lane.is_float() {
                true => partials::resized(b, part, Lane::F64),
                false => b.cast(Cast::SignedToFloat, part, Lane::F64),
            };
            let position = frame.position(b, slot);
            b.store(self.array, &position, &[number]);
        }
    }

    pub fn read(self, b: &mut Builder, frame: Frame, slot: u32, cell: Cell) -> Value {
        let number = |b: &mut Builder, slot| {
            let position = frame.position(b, slot);
            b.load(self.array, &position)[0]
        };
        let first = number(b, slot);
        if cell.lane.is_float() {
            return partials::resized(b, first, cell.lane);
        }
        let integer = b.cast(Cast::FloatToSigned, first, Lane::I64);
        match (cell.lane, cell.width()) {
            (Lane::Bool, _) => b.compare_int(Compare::Ne, integer, 0),
            (_, 1) => b.resize(integer, cell.lane, true),
            _ => {
                let (high, second) = (b.binary_int(Binary::Shl, integer, 32), number(b, slot + 1));
                let low = b.cast(Cast::FloatToSigned, second, Lane::I64);
                b.or(high, low)
            }
        }
    }

    pub fn block_slots(b: &mut Builder, shape: &[Value], ty: ArrayTy) -> Value {
        let (cell, size) = (Cell { lane: ty.element.lane, is_small: false }, b.product(shape));
        b.binary_int(Binary::Mul, size, (cell.width() * u32::from(ty.element.parts)).into())
    }

    /// Copies an array to slots that have been reserved, and gives where they end.
    pub fn write_block(self, b: &mut Builder, schedule: Schedule, start: Value, array: Value) -> Value {
        let (shape, ty) = (b.shape(array), b.func.array_ty(array));
        let cell = Cell { lane: ty.element.lane, is_small: false };
        arrays::each_index_as(schedule, b, &shape, |b, index| {
            let frame = Frame::flat(b, start, index, &shape);
            for (part, value) in (0..).zip(b.load(array, index)) {
                self.write(b, frame, part * cell.width(), cell, value);
            }
        });
        let slots = Tape::block_slots(b, &shape, ty);
        b.add(start, slots)
    }

    pub fn fill_from_block(self, b: &mut Builder, schedule: Schedule, start: Value, array: Value) -> Value {
        let (shape, ty) = (b.shape(array), b.func.array_ty(array));
        let cell = Cell { lane: ty.element.lane, is_small: false };
        arrays::each_index_as(schedule, b, &shape, |b, index| {
            let frame = Frame::flat(b, start, index, &shape);
            let parts = 0..u32::from(ty.element.parts);
            let parts: Values = parts.map(|part| self.read(b, frame, part * cell.width(), cell)).collect();
            b.store(array, index, &parts);
        });
        let slots = Tape::block_slots(b, &shape, ty);
        b.add(start, slots)
    }
}
