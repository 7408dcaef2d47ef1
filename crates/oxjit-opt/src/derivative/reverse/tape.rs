//! The tape: an ordinary vector of float64, so that a derivative which uses one can be differentiated again.

use crate::derivative::{arrays, partials};
use oxjit_ir::*;

const TAPE: ArrayTy = ArrayTy { element: Element { lane: Lane::F64, parts: 1 }, ndim: 1, layout: Layout::C };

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

/// What the forward sweep carries.
#[derive(Clone, Copy)]
pub struct Tape {
    array: Value,
    used: Value,
    pub arena_bytes: Value,
}

impl Tape {
    pub fn new(b: &mut Builder, slots: u32) -> Tape {
        let used = b.int(slots.into());
        Tape { array: b.value(OpKind::Alloc { zeroed: false }, &[used], Ty::Array(TAPE)), used, arena_bytes: b.int(0) }
    }

    pub fn values(self) -> [Value; 3] {
        [self.array, self.used, self.arena_bytes]
    }

    pub fn from_values(values: &[Value]) -> Tape {
        Tape { array: values[0], used: values[1], arena_bytes: values[2] }
    }

    /// Gives the position of the first.
    pub fn reserve(&mut self, b: &mut Builder, frames: Value, size: u32) -> Value {
        let (Tape { array, used: start, .. }, slots) = (*self, b.binary_int(Binary::Mul, frames, size.into()));
        let (needed, capacity) = (b.add(start, slots), b.dim(array, 0));
        let is_full = b.compare(Compare::SLt, capacity, needed);
        self.used = needed;
        self.array = b.only_if(is_full, &[array], |b| {
            let doubled = b.add(capacity, capacity);
            let capacity = b.binary(Binary::SMax, doubled, needed);
            let larger = b.value(OpKind::Alloc { zeroed: false }, &[capacity], Ty::Array(TAPE));
            arrays::each_index(b, &[start], |b, index| {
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

    /// Copies an array, and gives where it starts.
    pub fn write_block(&mut self, b: &mut Builder, array: Value) -> Value {
        let (shape, element) = (b.shape(array), b.func.array_ty(array).element);
        let (cell, size) = (Cell { lane: element.lane, is_small: false }, b.product(&shape));
        let start = self.reserve(b, size, cell.width() * u32::from(element.parts));
        arrays::each_index(b, &shape, |b, index| {
            let frame = Frame::flat(b, start, index, &shape);
            for (part, value) in (0..).zip(b.load(array, index)) {
                self.write(b, frame, part * cell.width(), cell, value);
            }
        });
        start
    }

    pub fn read_block(self, b: &mut Builder, start: Value, shape: &[Value], ty: ArrayTy) -> Value {
        let cell = Cell { lane: ty.element.lane, is_small: false };
        arrays::tabulate(b, shape, ty, |b, index| {
            let frame = Frame::flat(b, start, index, shape);
            (0..u32::from(ty.element.parts)).map(|part| self.read(b, frame, part * cell.width(), cell)).collect()
        })
    }
}
