//! Recurrences of the form `x = (a * x + c) % 2**k`.
//!
//! ```text
//! for (%i < %n, %x = %seed) {            for (%group < %n / 16, %x = %seed) {
//!   ... %x ...                      =>     ... %x ...;  ... (5 * %x + 1) & 255 ...;  ... (25 * %x + 6) & 255 ...
//!   yield (5 * %x + 1) & 255               yield (A * %x + C) & 255
//! }                                      }, and a loop for the rest
//! ```
//!
//! The low bits of a sum or a product depend only on the low bits of its operands, so one mask at the end serves.

use super::next_values;
use crate::rewrite::copy::{Copier, Plain};
use crate::tuning::{JUMP_STEPS, MAX_JUMPED_COST};
use oxjit_ir::*;

#[derive(Clone, Copy)]
pub struct Congruential {
    /// Its place among the values that the loop carries.
    position: usize,
    factor: i64,
    increment: i64,
    mask: i64,
}

impl Congruential {
    pub fn of(func: &Func, op: &Op) -> Option<Congruential> {
        let nexts = next_values(func, op).filter(|_| func.cost(op.body()) <= MAX_JUMPED_COST)?;
        func.as_int(op.count()).is_none_or(|count| count > JUMP_STEPS).then_some(())?;
        func.carried(op).iter().zip(nexts).enumerate().find_map(|(position, (&state, &next))| {
            let mask = match func.as_binary(next) {
                Some((Binary::And, _, mask)) => func.as_int(mask).filter(|mask| mask & mask.wrapping_add(1) == 0)?,
                _ => -1,
            };
            let (factor, increment) = coefficients(func, next, state, mask)?;
            (factor != 1).then_some(Congruential { position, factor, increment, mask })
        })
    }

    /// The state some steps after this one.
    fn after(self, b: &mut Builder, state: Value, steps: i64) -> Value {
        let step = |(factor, increment): (i64, i64), _| {
            (factor.wrapping_mul(self.factor), increment.wrapping_mul(self.factor).wrapping_add(self.increment))
        };
        let (factor, increment) = (0..steps).fold((1, 0), step);
        let product = b.binary_int(Binary::Mul, state, factor);
        let sum = b.binary_int(Binary::Add, product, increment);
        b.binary_int(Binary::And, sum, self.mask)
    }

    pub fn jump(self, b: &mut Builder, copier: &mut Copier, op: &Op) -> Values {
        let count = copier.get(b, op.count());
        let inits = copier.get_all(b, op.inits());
        let groups = b.binary_int(Binary::LShr, count, JUMP_STEPS.ilog2().into());
        let so_far = b.repeat(Schedule::Ordered, &[groups], &inits, |b, group, carried| {
            let first = b.binary_int(Binary::Mul, group[0], JUMP_STEPS);
            (0..JUMP_STEPS).fold(Values::from(carried), |now, step| {
                let index = b.binary_int(Binary::Add, first, step);
                let mut next = copier.iteration(b, &mut Plain, op, &[index], &now);
                next[self.position] = self.after(b, carried[self.position], step + 1);
                next
            })
        });
        let done = b.binary_int(Binary::Mul, groups, JUMP_STEPS);
        let left = b.binary_int(Binary::And, count, JUMP_STEPS - 1);
        b.repeat(Schedule::Epilogue, &[left], &so_far, |b, step, carried| {
            let index = b.add(done, step[0]);
            copier.iteration(b, &mut Plain, op, &[index], carried)
        })
    }
}

/// The factor and the increment that make a value from the state, in the bits of the mask.
fn coefficients(func: &Func, value: Value, state: Value, mask: i64) -> Option<(i64, i64)> {
    if value == state {
        return Some((1, 0));
    }
    let (op, operand, constant) = func.as_binary(value)?;
    let constant = func.as_int(constant)?;
    let (factor, increment) = coefficients(func, operand, state, mask)?;
    match op {
        Binary::Add => Some((factor, increment.wrapping_add(constant))),
        Binary::Mul => Some((factor.wrapping_mul(constant), increment.wrapping_mul(constant))),
        Binary::And if constant & mask == mask => Some((factor, increment)),
        _ => None,
    }
}
