//! A loop's state at the start of an iteration, on a tape of its own: a header, the extents of the carried arrays, the
//! carried numbers, and then the elements.

use super::tape::{Cell, Frame, SELDOM, Tape};
use crate::derivative::arrays;
use oxjit_ir::*;

const COUNT: Cell = Cell { lane: Lane::I64, is_small: true };
const PREVIOUS: u32 = 0;
const ITERATION: u32 = 1;

#[derive(Clone, Copy)]
pub struct Snapshot(pub Value);

/// The extents and numbers among some values, in the order in which they are kept.
fn words(b: &mut Builder, carried: &[Value]) -> Vec<(Cell, Value)> {
    let mut words = Vec::new();
    for &value in carried {
        match b.ty(value) {
            Ty::Array(_) => words.extend(b.shape(value).into_iter().map(|extent| (COUNT, extent))),
            ty => words.push((Cell { lane: ty.lane(), is_small: false }, value)),
        }
    }
    words
}

fn all_arrays(b: &Builder, carried: &[Value], changing: &[Value]) -> Values {
    carried.iter().chain(changing).copied().filter(|&value| b.ty(value).as_array().is_some()).collect()
}

pub fn slots(b: &mut Builder, carried: &[Value], changing: &[Value]) -> Value {
    let header: u32 = words(b, carried).iter().map(|word| word.0.width()).sum();
    let mut slots = b.int((ITERATION + 1 + header).into());
    for array in all_arrays(b, carried, changing) {
        let (shape, ty) = (b.shape(array), b.func.array_ty(array));
        let block = Tape::block_slots(b, &shape, ty);
        slots = b.add(slots, block);
    }
    slots
}

impl Snapshot {
    pub fn take(
        self,
        b: &mut Builder,
        tape: &mut Tape,
        iteration: Value,
        carried: &[Value],
        changing: &[Value],
    ) -> Self {
        let slots = slots(b, carried, changing);
        let start = tape.reserve(b, slots);
        let (frame, mut slot) = (Frame::linked(b, start), 0);
        for (cell, word) in [vec![(COUNT, self.0), (COUNT, iteration)], words(b, carried)].concat() {
            tape.write(b, frame, slot, cell, word);
            slot += cell.width();
        }
        let mut position = b.binary_int(Binary::Add, start, slot.into());
        for array in all_arrays(b, carried, changing) {
            position = tape.write_block(b, SELDOM, position, array);
        }
        Snapshot(start)
    }

    pub fn previous(self, b: &mut Builder, tape: Tape) -> Snapshot {
        let frame = Frame::linked(b, self.0);
        Snapshot(tape.read(b, frame, PREVIOUS, COUNT))
    }

    pub fn iteration(self, b: &mut Builder, tape: Tape) -> Value {
        let frame = Frame::linked(b, self.0);
        tape.read(b, frame, ITERATION, COUNT)
    }

    /// Gives what was carried. At the start of the loop its arrays are the loop's own `inits`, and otherwise new.
    pub fn restore(
        self,
        b: &mut Builder,
        tape: Tape,
        inits: &[Value],
        overwritten: &[usize],
        changing: &[Value],
    ) -> Values {
        let (frame, mut slot, mut read) = (Frame::linked(b, self.0), ITERATION + 1, Vec::new());
        for (cell, _) in words(b, inits) {
            read.push(tape.read(b, frame, slot, cell));
            slot += cell.width();
        }
        let (mut position, iteration) = (b.binary_int(Binary::Add, self.0, slot.into()), self.iteration(b, tape));
        let (is_later, mut rest, mut carried) = (b.compare_int(Compare::Ne, iteration, 0), &read[..], Values::new());
        for (at, &init) in inits.iter().enumerate() {
            let ty = b.ty(init).as_array();
            let own;
            (own, rest) = rest.split_at(ty.map_or(1, |ty| ty.ndim.into()));
            let Some(ty) = ty else {
                carried.push(own[0]);
                continue;
            };
            let shape: Values = own.iter().map(|&extent| b.binary_int(Binary::SMax, extent, 0)).collect();
            let joined = b.open_scope();
            b.when(is_later, |b| {
                let array = arrays::empty(b, &shape, ty);
                tape.fill_from_block(b, SELDOM, position, array);
                b.jump(joined, &[array]);
            });
            if overwritten.contains(&at) {
                tape.fill_from_block(b, SELDOM, position, init);
            }
            b.jump(joined, &[init]);
            let array = b.close_scope().map_or(init, |arrays| arrays[0]);
            let block = Tape::block_slots(b, &shape, ty);
            position = b.add(position, block);
            carried.push(array);
        }
        changing.iter().fold(position, |position, &array| tape.fill_from_block(b, SELDOM, position, array));
        carried
    }
}
