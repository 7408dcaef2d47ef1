//! Loop partitioning: separates the steady state of a loop from its prologue and its epilogue. Code such as `if j > 0`,
//! `max(j - 1, 0)` and `(j + 1) % n` does something special only near the ends.
//!
//! ```text
//! for (%j < %n) {                         for.epilogue (%j in 0 .. 1) { the body as it was }
//!   %left = smax (sub %j, 1), 0           for.fast (%j in 1 .. %n - 1) {
//!   %right = smin (add %j, 1), %last  =>    %left = sub %j, 1
//!   ...                                     %right = add %j, 1
//! }                                         ...
//!                                         }
//!                                         for.epilogue (%j in %n - 1 .. %n) { the body as it was }
//! ```
//!
//! One copy of the body serves as prologue and as epilogue, in a loop of two rounds.
//!
//! Each operation that is simplified adds a limit: an order between an invariant and a value that moves by one in each
//! iteration. Such an order changes at most once, so the iterations in which all the limits hold are one range, which
//! is computed before the loop. That is exact unless the values are large enough to wrap round, and then the range is
//! made empty. The guess at which side is the usual one affects only speed. The iterations keep their order.
//!
//! Left out: other strides, tests of the data, and loops that hold loops.

use crate::analysis::{Evolution, Linear, ScalarEvolution, as_division, has_loop};
use crate::loops::bounds::{FastRange, fast_loop_and_epilogue, is_worth_versioning};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

/// Sums of three numbers below this cannot overflow.
const MODEST: i64 = 1 << 61;

pub fn partition_loops(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| SteadyState::of(func, op).is_some()).then(|| rebuild(func, &mut Partitioner))
}

fn can_partition(func: &Func, op: &Op) -> bool {
    matches!(op.kind, OpKind::For { schedule: Schedule::Ordered | Schedule::Independent, .. })
        && is_worth_versioning(func, op)
}

/// In the steady state, `low + gap <= high`. One of the two moves by one on each iteration; none stands for 0.
#[derive(Clone, Copy)]
struct Limit {
    low: Option<Value>,
    high: Value,
    gap: i64,
    /// Whether it fails at the start of the range, or else at the end.
    is_at_start: bool,
}

#[derive(Clone, Copy)]
enum Known {
    Truth(bool),
    Same(Value),
}

struct SteadyState<'a> {
    func: &'a Func,
    evolution: ScalarEvolution<'a>,
    index: Value,
    /// Positions that move with the index, each with the extent of its axis. The first is the index itself.
    positions: Vec<(Value, Value)>,
    limits: Vec<Limit>,
    /// What these operations give in the steady state.
    known: Vec<(OpId, Known)>,
}

impl<'a> SteadyState<'a> {
    fn of(func: &'a Func, op: &'a Op) -> Option<SteadyState<'a>> {
        if !can_partition(func, op) || has_loop(func, op.body()) {
            return None;
        }
        let evolution = ScalarEvolution::of(func, op);
        let index = func.indices(op)[0];
        let positions = vec![(index, op.count())];
        let mut steady = SteadyState { func, evolution, index, positions, limits: Vec::new(), known: Vec::new() };
        func.walk(op.body(), &mut |_, inner| {
            if let OpKind::Index { .. } = inner.kind {
                steady.note_position(inner.position(), inner.axis_extent());
            }
        });
        func.walk(op.body(), &mut |id, inner| {
            let known = steady.settle(inner);
            steady.known.extend(known.map(|known| (id, known)));
        });
        (!steady.limits.is_empty()).then_some(steady)
    }

    fn note_position(&mut self, position: Value, extent: Value) {
        match self.func.as_binary(position) {
            Some((Binary::SMin | Binary::SMax, x, y)) if self.evolution.classify(position) == Evolution::Computed => {
                let moving = if self.evolution.classify(x) == Evolution::Invariant { y } else { x };
                self.note_position(moving, extent)
            }
            _ => self.positions.extend(self.slope(position).map(|_| (position, extent))),
        }
    }

    /// A value as it is in the steady state.
    fn resolved(&self, value: Value) -> Value {
        let same = self.known.iter().find_map(|&(id, known)| match known {
            Known::Same(same) if self.func.ops[id].result() == value => Some(same),
            _ => None,
        });
        same.unwrap_or(value)
    }

    /// 1 or -1, for a value that moves by that much on each iteration.
    fn slope(&self, value: Value) -> Option<i64> {
        self.evolution.constant_stride(value).filter(|slope| slope.unsigned_abs() == 1)
    }

    /// Whether a sum is probably a small constant. Counts and divisors are taken to be positive, so this only guides.
    fn is_small(&self, sum: Vec<(Value, i64)>) -> bool {
        let usual = |value: Value| match self.func.def_op(value).map(|op| (&op.kind, &op.args[..])) {
            Some((OpKind::Binary(Binary::SMax, _), &[x, zero])) if self.func.as_int(zero) == Some(0) => x,
            Some((OpKind::Select, &[_, one, x])) if self.func.as_int(one) == Some(1) => x,
            _ => value,
        };
        let again = |sum: Linear| {
            let terms: Vec<_> = sum.terms.iter().map(|&(term, factor)| (usual(term), factor)).collect();
            Linear::expand(self.func, &terms)?.shifted(sum.constant).as_constant()
        };
        let sum: Vec<_> = sum.into_iter().map(|(term, factor)| (term, factor.into())).collect();
        Linear::expand(self.func, &sum)
            .and_then(again)
            .is_some_and(|constant| constant.unsigned_abs() <= tuning::MAX_BORDER.into())
    }

    /// If two values cross near an end of an axis, requires the order that they have elsewhere, and tells whether `x`
    /// is then the less. `gaps` are the least differences needed, for `x` below and for `y` below.
    fn order(&mut self, x: Value, y: Value, gaps: [i64; 2]) -> Option<bool> {
        let is_fixed = |value| !self.evolution.is_inside(value);
        let slope = if is_fixed(y) { self.slope(x)? } else { -self.slope(y).filter(|_| is_fixed(x))? };
        let x_is_less = self.positions.iter().find_map(|&(position, extent)| {
            let sign = slope * self.slope(position)?;
            let from_start = vec![(x, sign), (y, -sign), (position, -1)];
            let from_end = [&from_start[..], &[(extent, 1)]].concat();
            // On a short axis, every place is near both ends.
            match (self.is_small(from_start), self.is_small(from_end)) {
                (true, false) => Some(sign < 0),
                (false, true) => Some(sign > 0),
                _ => None,
            }
        })?;
        let (low, high, gap) = if x_is_less { (x, y, gaps[0]) } else { (y, x, gaps[1]) };
        self.limits.push(Limit { low: Some(low), high, gap, is_at_start: x_is_less == (slope < 0) });
        Some(x_is_less)
    }

    fn settle(&mut self, op: &Op) -> Option<Known> {
        match op.kind {
            OpKind::Compare(compare @ (Compare::Eq | Compare::Ne)) => self
                .order(self.resolved(op.lhs()), self.resolved(op.rhs()), [1, 1])
                .map(|_| Known::Truth(compare == Compare::Ne)),
            OpKind::Compare(Compare::SLt) => {
                self.order(self.resolved(op.lhs()), self.resolved(op.rhs()), [1, 0]).map(Known::Truth)
            }
            OpKind::Compare(Compare::SLe) => {
                self.order(self.resolved(op.lhs()), self.resolved(op.rhs()), [0, 1]).map(Known::Truth)
            }
            OpKind::Binary(extreme @ (Binary::SMin | Binary::SMax), _) => {
                let (x, y) = (self.resolved(op.lhs()), self.resolved(op.rhs()));
                let takes_x = self.order(x, y, [0, 0])? == (extreme == Binary::SMin);
                Some(Known::Same(if takes_x { x } else { y }))
            }
            // `a[j - 1]` wraps round in the first iteration.
            OpKind::Index { wraps: true, .. } => {
                let position = op.position();
                let slope = self.slope(op.position())?;
                let starts_negative = Linear::expand(self.func, &[(position, 1)]).is_some_and(|sum| sum.constant < 0);
                if slope > 0 && starts_negative && self.is_small(vec![(position, 1), (self.index, -1)]) {
                    self.limits.push(Limit { low: None, high: position, gap: 0, is_at_start: true });
                }
                None
            }
            _ => {
                // Of a power of two, it is cheap as it is.
                if !matches!(op.kind, OpKind::Select | OpKind::Binary(Binary::URem, _)) {
                    return None;
                }
                let division = as_division(self.func, op.result()).filter(|division| division.gives_remainder)?;
                let x = division.dividend;
                let divisor = division.by?;
                let slope = self.slope(x)?;
                let count = self.positions[0].1;
                let wraps_once = !self.evolution.is_inside(divisor) && self.is_small(vec![(divisor, 1), (count, -1)]);
                let starts_near = self.is_small(vec![(x, 1), (self.index, -1)]);
                (slope > 0 && wraps_once && starts_near).then(|| {
                    self.limits.push(Limit { low: None, high: x, gap: 0, is_at_start: true });
                    self.limits.push(Limit { low: Some(x), high: divisor, gap: 1, is_at_start: false });
                    Known::Same(x)
                })
            }
        }
    }

    /// The first iteration of the steady state, and how many it has.
    fn range(&self, b: &mut Builder, copier: &Copier, count: Value) -> (Value, Value) {
        let zero = b.int(0);
        let mut all_modest = b.bool(true);
        let mut first = zero;
        let mut end = count;
        let mut operands = vec![count];
        for limit in &self.limits {
            let low = limit.low.map_or(zero, |low| self.evolution.at(b, copier, low, &[zero]));
            let high = self.evolution.at(b, copier, limit.high, &[zero]);
            operands.extend([low, high]);
            let room = b.sub(high, low);
            if limit.is_at_start {
                let gap = b.int(limit.gap);
                let needed = b.sub(gap, room);
                first = b.binary(Binary::SMax, first, needed);
            } else {
                let allowed = b.binary_int(Binary::Add, room, 1 - limit.gap);
                end = b.binary(Binary::SMin, end, allowed);
            }
        }
        operands.sort_unstable();
        operands.dedup();
        for operand in operands {
            let shifted = b.binary_int(Binary::Add, operand, MODEST);
            let bound = b.int(2 * MODEST);
            let is_modest = b.compare(Compare::ULt, shifted, bound);
            all_modest = b.and(all_modest, is_modest);
        }
        let first = b.binary(Binary::SMin, first, count);
        let end = b.binary(Binary::SMax, end, first);
        let length = b.sub(end, first);
        let length = b.binary_int(Binary::SMax, length, 0);
        (first, b.select(all_modest, length, zero))
    }
}

impl Rewrite for &SteadyState<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let value = match self.known.iter().find(|known| known.0 == id) {
            Some(&(_, Known::Truth(truth))) => b.bool(truth),
            Some(&(_, Known::Same(value))) => copier.get(b, value),
            None => return false,
        };
        copier.bind(&self.func.ops[id].results, &[value]);
        true
    }
}

struct Partitioner;

impl Rewrite for Partitioner {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        // A loop that will be widened whole needs its inner loops plain.
        if can_partition(copier.source, op) && has_loop(copier.source, op.body()) {
            copier.op(b, &mut Plain, id);
            return true;
        }
        let Some(steady) = SteadyState::of(copier.source, op) else { return false };
        let count = copier.get(b, op.count());
        let inits = copier.get_all(b, op.inits());
        let zero = b.int(0);
        let (first, length) = steady.range(b, copier, count);
        let last_round = b.binary_int(Binary::SMin, first, 1);
        let rounds = b.binary_int(Binary::Add, last_round, 1);
        let results = b.repeat(Schedule::Epilogue, &[rounds], &inits, |b, round, carried| {
            let is_last = b.compare(Compare::Eq, round[0], last_round);
            let start = b.select(is_last, first, zero);
            let end = b.select(is_last, count, first);
            let range = FastRange { runs: is_last, first, count: length };
            fast_loop_and_epilogue(b, copier, op, (&mut &steady, &mut Plain), range, start..end, carried)
        });
        copier.bind(&op.results, &results);
        true
    }
}
