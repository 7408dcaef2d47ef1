//! Has one thread do several iterations of an independent loop side by side, so that their loads are in flight together.
//!
//! ```text
//! %x = read %a, %i                 %x0 = read %a, %i0;  %x1 = read %a, %i1
//! write %out, %i, (fneg %x)   =>   write %out, %i0, (fneg %x0);  write %out, %i1, (fneg %x1)
//! ```
//!
//! Each iteration keeps the order of its own accesses and checks, and none touches what another writes. What the loop
//! carries passes through the iterations in turn.
//!
//! Left out: bodies with loops, calls or local arrays, and whatever follows a `continue`.

use crate::analysis::each_use;
use crate::rewrite::copy::{Copier, Plain, Rewrite};
use crate::tuning::gpu;
use oxjit_ir::*;

/// The most iterations that are worth doing side by side: a power of two.
pub fn most_iterations(func: &Func, op: &Op) -> i64 {
    let is_bulky =
        |op: &Op| op.kind.is_loop() || matches!(op.kind, OpKind::Call(_) | OpKind::Stack(_) | OpKind::Alloc { .. });
    if func.any_op(op.body(), is_bulky) {
        return 1;
    }
    let affordable = i64::from(gpu::MAX_INTERLEAVED_COST / func.cost(op.body()).max(1));
    1 << affordable.clamp(1, gpu::MAX_INTERLEAVED_ITERATIONS).ilog2()
}

/// One of the iterations, with what steps in for its operations.
pub struct Iteration<R> {
    pub index: Values,
    pub rewrite: R,
}

/// The operations that can be done for all the iterations at once, those among them that wait for the carried values,
/// and the position from which each iteration goes on alone.
fn divide(func: &Func, op: &Op) -> (Vec<OpId>, Vec<OpId>, usize) {
    let mut waiting = EntitySet::new();
    waiting.extend(func.carried(op).iter().copied());
    let (mut together, mut later) = (Vec::new(), Vec::new());
    let ops = &func.regions[op.body()].ops;
    for (at, &id) in ops.iter().enumerate() {
        let inner = &func.ops[id];
        let mut waits = false;
        each_use(func, inner, &mut |value| waits |= waiting.contains(value));
        let is_pure = inner.kind.effect() == Effect::Pure;
        if inner.region.is_some_and(|body| func.escapes(body)) || (waits && !is_pure) {
            return (together, later, at);
        }
        if waits {
            waiting.extend(inner.results.iter().copied());
        }
        if waits { &mut later } else { &mut together }.push(id);
    }
    (together, later, ops.len())
}

/// Gives what the loop carries after these iterations.
pub fn interleave<R: Rewrite>(
    b: &mut Builder,
    copier: &Copier,
    op: &Op,
    iterations: impl IntoIterator<Item = Iteration<R>>,
    carried: &[Value],
) -> Values {
    let func = copier.source;
    let span = b.span;
    let (together, later, rest) = divide(func, op);
    let mut copies: Vec<_> = iterations.into_iter().map(|iteration| (copier.clone(), iteration)).collect();
    copies.iter_mut().for_each(|(copier, iteration)| copier.bind(func.indices(op), &iteration.index));
    for id in together {
        copies.iter_mut().for_each(|(copier, iteration)| copier.step(b, &mut iteration.rewrite, id));
    }
    let mut carried = Values::from(carried);
    for (copier, iteration) in &mut copies {
        copier.bind(func.carried(op), &carried);
        later.iter().for_each(|&id| copier.step(b, &mut iteration.rewrite, id));
        copier.redirect(op.body(), b.open_scope());
        copier.rest_of_region(b, &mut iteration.rewrite, op.body(), rest);
        carried = b.close_scope().unwrap_or(carried);
    }
    b.span = span;
    carried
}

/// A loop from `first` in steps, for as long as its position is below `end`. Gives the first position that is not,
/// and then what `body` carries.
pub fn stepping(
    b: &mut Builder,
    [first, step, end]: [Value; 3],
    starts: &[Value],
    body: impl FnOnce(&mut Builder, Value, &[Value]) -> Values,
) -> (Value, Values) {
    let done = b.open_scope();
    let inits = [&[first], starts].concat();
    let (again, _, carried) = b.open_loop(&[], &b.types(&inits));
    b.assume_extent(carried[0]);
    let is_over = b.compare(Compare::SLe, end, carried[0]);
    b.jump_if(is_over, done, &carried);
    let next = body(b, carried[0], &carried[1..]);
    let following = b.add(carried[0], step);
    b.jump(again, &[&[following], &next[..]].concat());
    b.close_loop(&inits);
    let ends = b.close_scope().unwrap_or_else(|| inits[..].into());
    (ends[0], ends[1..].into())
}

/// Runs every `step`th iteration of a loop from `first` on, and gives the partial results.
pub fn every_nth(b: &mut Builder, copier: &Copier, op: &Op, [first, step]: [Value; 2], starts: &[Value]) -> Values {
    let extents = copier.get_all(b, op.extents());
    let size = b.product(&extents);
    let widest = most_iterations(copier.source, op).min(gpu::INTERLEAVED_ITERATIONS);
    let (mut position, mut carried) = (first, Values::from(starts));
    for count in [widest].into_iter().chain((widest > 1).then_some(1)) {
        let distances: Values = (0..=count).map(|steps| b.binary_int(Binary::Mul, step, steps)).collect();
        let (&stride, distances) = distances.split_last().expect("there is one more than the count");
        let end = b.sub(size, distances[distances.len() - 1]);
        (position, carried) = stepping(b, [position, stride, end], &carried, |b, position, carried| {
            let positions: Values = distances.iter().map(|&distance| b.add(position, distance)).collect();
            let iterations = unravel_all(b, &positions, &extents).into_iter();
            interleave(b, copier, op, iterations.map(|index| Iteration { index, rewrite: Plain }), carried)
        });
    }
    carried
}

/// The index at each position, which is below the product of the extents. A GPU has no instruction that divides, so
/// while that product fits in 31 bits, each division is a 32-bit multiplication.
pub fn unravel_all(b: &mut Builder, positions: &[Value], extents: &[Value]) -> Vec<Values> {
    let exactly = |b: &mut Builder| -> Values { positions.iter().flat_map(|&at| b.unravel(at, extents)).collect() };
    let all = if extents.iter().skip(1).all(|&extent| b.func.as_int(extent).is_some_and(|n| n.count_ones() == 1)) {
        exactly(b)
    } else {
        let size = b.product(extents);
        let fits = b.compare_int(Compare::ULe, size, i32::MAX.into());
        let done = b.open_scope();
        b.when(fits, |b| {
            let all: Values = positions.iter().flat_map(|&at| unravel_narrow(b, at, extents)).collect();
            b.jump(done, &all);
        });
        if !b.is_ended() {
            let all = exactly(b);
            b.jump(done, &all);
        }
        b.close_scope().unwrap_or_else(|| exactly(b))
    };
    let rank = extents.len();
    (0..positions.len()).map(|at| all[at * rank..][..rank].into()).collect()
}

/// Granlund and Montgomery's division: with `l` bits in `d - 1`, `n / d` is `n * ceil(2^(31 + l) / d) >> (31 + l)`.
fn unravel_narrow(b: &mut Builder, position: Value, extents: &[Value]) -> Values {
    let narrow = |b: &mut Builder, value| b.resize(value, Lane::I32, false);
    let widen = |b: &mut Builder, value| b.resize(value, Lane::I64, false);
    let mut rest = narrow(b, position);
    let mut index = Values::new();
    for &extent in extents.iter().skip(1).rev() {
        let capped = b.binary_int(Binary::SMin, extent, i32::MAX.into());
        let divisor = b.binary_int(Binary::SMax, capped, 1);
        let below = b.binary_int(Binary::Sub, divisor, 1);
        let zeros = b.unary(Unary::LeadingZeros, below);
        let [one, most] = [1, 31 + 64].map(|constant| b.int(constant));
        let shift = b.sub(most, zeros);
        let power = b.binary(Binary::Shl, one, shift);
        let padded = b.add(power, below);
        let multiplier = b.binary(Binary::UDiv, padded, divisor);
        let multiplier = narrow(b, multiplier);
        let [dividend, multiplier] = [rest, multiplier].map(|factor| widen(b, factor));
        let product = b.mul(dividend, multiplier);
        let quotient = b.binary(Binary::LShr, product, shift);
        let [quotient, divisor] = [quotient, divisor].map(|value| narrow(b, value));
        let whole = b.mul(quotient, divisor);
        let remainder = b.sub(rest, whole);
        index.push(widen(b, remainder));
        rest = quotient;
    }
    index.push(widen(b, rest));
    index.reverse();
    index
}
