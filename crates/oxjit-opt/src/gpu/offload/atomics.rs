//! Updates of elements that a kernel's iterations share, as in `bins[label[i]] += 1`, become atomic. A copy of the
//! array for each thread, as on a CPU, would leave room for only a few threads.
//!
//! A load gives the neutral value, so what is stored is the amount to combine with the element.

use crate::analysis::Accumulation;
use crate::parallel::privatise::neutral;
use crate::rewrite::copy::{Copier, Rewrite};
use oxjit_ir::*;

pub fn can_be_atomic(func: &Func, accumulation: &Accumulation) -> bool {
    accumulation.is_paired && func.lane(accumulation.array).bits() >= 32
}

/// For a `Load`, a `Store` or a `Fill` of the accumulation.
pub fn replace(b: &mut Builder, copier: &mut Copier, rewrite: &mut impl Rewrite, op: &Op, combiner: Binary) {
    let func = copier.source;
    let array = copier.get(b, op.array());
    match op.kind {
        OpKind::Load => {
            let like = b.constant(func.ty(op.result()), 0);
            copier.bind(&op.results, &vec![neutral(b, combiner, like); op.results.len()]);
        }
        OpKind::Store => {
            let index = copier.get_all(b, func.element_index(op));
            let amounts = copier.get_all(b, func.stored_parts(op));
            update(b, array, &index, &amounts, combiner);
        }
        _ => {
            let extents = copier.get_all(b, op.extents());
            b.repeat(Schedule::Ordered, &extents, &[], |b, index, _| {
                let amounts = copier.inline(b, rewrite, op.body(), index).unwrap_or_default();
                update(b, array, index, &amounts, combiner);
                Values::new()
            });
        }
    }
}

fn update(b: &mut Builder, array: Value, index: &[Value], amounts: &[Value], combiner: Binary) {
    let lane = b.func.lane(array);
    let data = b.data(array);
    let start = b.element_offset(array, index);
    let instruction = match combiner {
        Binary::Add => Some(Atomic::Add),
        Binary::FAdd => Some(Atomic::FAdd),
        Binary::And => Some(Atomic::And),
        Binary::Or => Some(Atomic::Or),
        Binary::Xor => Some(Atomic::Xor),
        Binary::SMin => Some(Atomic::SMin),
        Binary::SMax => Some(Atomic::SMax),
        Binary::UMin => Some(Atomic::UMin),
        Binary::UMax => Some(Atomic::UMax),
        _ => None,
    };
    for (part, &amount) in (0..).zip(amounts) {
        let offset = b.binary_int(Binary::Add, start, part * i64::from(lane.bytes()));
        match instruction {
            Some(atomic) => _ = b.value(OpKind::Atomic(atomic), &[data, offset, amount], Ty::Scalar(lane)),
            None => swap_until_done(b, [data, offset], amount, combiner),
        }
    }
}

fn swap_until_done(b: &mut Builder, [data, offset]: [Value; 2], amount: Value, combiner: Binary) {
    let lane = b.func.lane(amount);
    let bits = b.integer_bits(amount);
    let word = b.ty(bits);
    let guess = b.read(data, offset, word);
    let done = b.open_scope();
    let (again, _, expected) = b.open_loop(&[], &[word]);
    let old = b.cast(Cast::Bits, expected[0], lane);
    let new = b.binary(combiner, old, amount);
    let new = b.integer_bits(new);
    let found = b.value(OpKind::Atomic(Atomic::CompareAndSwap), &[data, offset, new, expected[0]], word);
    let is_swapped = b.compare(Compare::Eq, found, expected[0]);
    b.jump_if(is_swapped, done, &[]);
    b.jump(again, &[found]);
    b.close_loop(&[guess]);
    b.close_scope();
}
