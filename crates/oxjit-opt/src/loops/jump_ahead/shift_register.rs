//! Short loops that shift a word and add a constant to it without carries, as a checksum or a scrambler does.
//!
//! ```text
//! for (%bit < 8, %x = %start) {                          (%start >> 8)
//!   yield %x & 1 ? (%x >> 1) ^ P : %x >> 1       =>      ^ (%start & 1 ? C0 : 0) ^ ... ^ (%start & 128 ? C7 : 0)
//! }
//! ```
//!
//! Each bit of the result is a sum, modulo 2, of bits of the start and a constant. So the loop is known wholly from
//! what it gives for zero and for each single bit, and the builder works those out by folding constants.

use super::next_values;
use crate::rewrite::copy::{Copier, Plain};
use crate::tuning::MAX_SHIFT_REGISTER_STEPS;
use oxjit_ir::*;
use rustc_hash::FxHashSet;

/// The iterations of such a loop.
pub fn steps(func: &Func, op: &Op) -> Option<i64> {
    let (&[next], &[state]) = (next_values(func, op)?, func.carried(op)) else { return None };
    let steps = func.as_int(op.count()).filter(|steps| (3..=MAX_SHIFT_REGISTER_STEPS).contains(steps))?;
    (func.ty(state) == Ty::I64 && func.effect(op.body()) == Effect::Pure).then_some(())?;
    let mut affine = FxHashSet::from_iter([state]);
    for inner in func.regions[op.body()].ops.iter().map(|&id| &func.ops[id]) {
        if is_affine(func, inner, &affine) {
            affine.insert(inner.result());
        }
    }
    affine.contains(&next).then_some(steps)
}

/// Whether an operation gives an affine function of the state, as these values are.
fn is_affine(func: &Func, op: &Op, affine: &FxHashSet<Value>) -> bool {
    let is_constant = |value: Value| func.bits(value).is_some();
    let is_known = |value: Value| is_constant(value) || affine.contains(&value);
    let is_one_bit = |value: Value| match func.as_binary(value) {
        Some((Binary::And, _, mask)) => is_known(value) && func.bits(mask).is_some_and(u64::is_power_of_two),
        _ => false,
    };
    // Whether the first differs from the second by a constant, under any mask that they share.
    let toggles = |mut one: Value, mut other: Value| {
        if let (Some((Binary::And, x, mask)), Some((Binary::And, y, same))) =
            (func.as_binary(one), func.as_binary(other))
            && mask == same
        {
            (one, other) = (x, y);
        }
        matches!(func.as_binary(one), Some((Binary::Xor, rest, by)) if rest == other && is_constant(by))
    };
    match op.kind {
        OpKind::Binary(Binary::Xor, _) => is_known(op.lhs()) && is_known(op.rhs()),
        OpKind::Binary(Binary::And | Binary::Shl | Binary::LShr | Binary::AShr, _) => {
            is_known(op.lhs()) && is_constant(op.rhs())
        }
        OpKind::Binary(Binary::Mul, _) => is_one_bit(op.lhs()) && is_constant(op.rhs()),
        OpKind::Binary(Binary::Sub, _) => is_constant(op.lhs()) && is_one_bit(op.rhs()),
        OpKind::Compare(_) => {
            (is_one_bit(op.lhs()) && is_constant(op.rhs())) || (is_constant(op.lhs()) && is_one_bit(op.rhs()))
        }
        OpKind::Select => {
            let [one, other] = op.arms();
            let differ_by_a_constant =
                toggles(one, other) || toggles(other, one) || op.arms().into_iter().all(is_constant);
            op.args.iter().all(|&arg| is_known(arg)) && differ_by_a_constant
        }
        _ => false,
    }
}

/// The loop's result. None if too many bits feed back.
pub fn jump(b: &mut Builder, copier: &mut Copier, op: &Op, steps: i64) -> Option<Value> {
    let mut run = |start: u64| {
        let index = b.int(0);
        let start = b.int(start as i64);
        let end = (0..steps).fold(start, |state, _| copier.iteration(b, &mut Plain, op, &[index], &[state])[0]);
        b.func.bits(end)
    };
    let constant = run(0)?;
    let images = &(0..64).map(|bit| Some(run(1 << bit)? ^ constant)).collect::<Option<Vec<_>>>()?;
    // Most bits only move, and all by the same distance.
    let moved = |bit: u32, distance: u32| images[bit as usize] & 1u64.rotate_left(bit + distance);
    let rest = |distance: u32| {
        let unexplained = move |bit: u32| (bit, images[bit as usize] ^ moved(bit, distance));
        (0..64).map(unexplained).filter(|rest| rest.1 != 0)
    };
    let distance = (0..64).min_by_key(|&distance| rest(distance).count())?;
    let fed_back: Vec<_> = rest(distance).collect();
    (fed_back.len() as i64 <= steps + 2).then_some(())?;

    let start = copier.get(b, op.inits()[0]);
    let mask = (0..64).fold(0, |mask, bit| mask | moved(bit, distance));
    let low_bits = (1u64 << distance) - 1;
    let mut terms = vec![b.int(constant as i64)];
    for (shift, by, kept) in [(Binary::Shl, distance, !low_bits), (Binary::LShr, (64 - distance) % 64, low_bits)] {
        let shifted = b.binary_int(shift, start, by.into());
        terms.push(b.binary_int(Binary::And, shifted, (mask & kept) as i64));
    }
    for (bit, image) in fed_back {
        let at_top = b.binary_int(Binary::Shl, start, (63 - bit).into());
        let everywhere = b.binary_int(Binary::AShr, at_top, 63);
        terms.push(b.binary_int(Binary::And, everywhere, image as i64));
    }
    while terms.len() > 1 {
        let sum = |pair: &[Value]| pair.iter().copied().reduce(|x, y| b.binary(Binary::Xor, x, y));
        terms = terms.chunks(2).filter_map(sum).collect();
    }
    terms.pop()
}
