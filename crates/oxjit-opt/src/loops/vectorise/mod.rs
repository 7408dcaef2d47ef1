//! Widens fast loops to SIMD vectors.
//!
//! ```text
//! %done, %sum = for.fast (%i < %n, %sum = 1) {      %sums = for (%step < %n / 8, %sums = 0:i64x8) {
//!   %x = read %a, %i * 8                              %x: i64x8 = read %a, %step * 64
//!   yield (add %sum, %x)                        =>    yield (add %sums, %x)
//! }                                                 }
//!                                                   %done = %n / 8 * 8
//!                                                   %sum = add 1, (reduce.add %sums)
//! ```
//!
//! One step does several iterations at once, with branches turned into masks (if-conversion). Its stores wait until its
//! end. So if any lane would raise or leave the loop, the fast loop can stop before that step, and the epilogue runs it
//! again in order.
//!
//! A step reads before it writes, so each pair of accesses with a store in it must see the same values that way.
//! `memory` proves that or tests it before the loop, and if a test fails the epilogue does everything. What the loop
//! carries must be reductions. Floats are regrouped only in an independent loop or under `fastmath`, and otherwise
//! added lane by lane.
//!
//! Left out: loops that call or allocate, scatters, and carried values of any other kind. `plan` gives the reason.

mod plan;

mod inner;
mod interleaved;
mod mask;
mod memory;
mod reciprocal;
mod widen;

use crate::Target;
use crate::analysis::{Reduction, ScalarEvolution, has_loop};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use plan::{Accumulator, VectorisationPlan};
use widen::Widener;

pub use inner::prefers_outer_loop;

pub fn vectorise(func: &Func, target: Target) -> Option<Func> {
    let is_fast = |op: &Op| matches!(op.kind, OpKind::For { schedule: Schedule::Fast { .. }, .. });
    func.any_op(func.body, is_fast).then(|| rebuild(func, &mut Vectoriser { target }))
}

struct Vectoriser {
    target: Target,
}

impl Rewrite for Vectoriser {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let OpKind::For { schedule: Schedule::Fast { independent }, .. } = op.kind else { return false };
        let evolution = ScalarEvolution::of(func, op);
        let count = copier.get(b, op.count());
        let inits = copier.get_all(b, op.inits());
        let nothing_done = [&[b.int(0)], &inits[..]].concat();
        let plan = VectorisationPlan::new(b, copier, op, &evolution, independent, self.target);
        let guard = |plan: VectorisationPlan| {
            Ok((
                plan.guard(b, copier, &evolution, count).ok_or("an iteration may read what an earlier one stores")?,
                plan,
            ))
        };
        let decline = |why| format!("not vectorised: {why}");
        let (is_safe, mut plan) = match plan.and_then(guard).map_err(decline) {
            Ok(guarded) => guarded,
            Err(why) => {
                b.remark(RemarkKind::Declined, why);
                // An outer loop's fast loop is there only to be widened. Its epilogue has the better inner loops.
                copier.bind(&op.results, &nothing_done);
                return has_loop(func, op.body());
            }
        };
        b.remark(RemarkKind::Vectorised, format!("{} elements at a time", plan.lanes));
        let results = b.only_if(is_safe, &nothing_done, |b| {
            let wide = self.vector_loop(b, copier, op, &evolution, &plan, &nothing_done);
            if plan.lanes == plan.min_lanes {
                return wide;
            }
            plan.lanes = plan.min_lanes;
            let left = b.sub(count, wide[0]);
            let lanes = b.int(plan.lanes.into());
            let has_more = b.compare(Compare::SLe, lanes, left);
            b.only_if(has_more, &wide, |b| self.vector_loop(b, copier, op, &evolution, &plan, &wide))
        });
        copier.bind(&op.results, &results);
        true
    }
}

impl Vectoriser {
    /// `so_far` and the result are the number of iterations done, and the carried values after them.
    fn vector_loop(
        &self,
        b: &mut Builder,
        copier: &Copier,
        op: &Op,
        evolution: &ScalarEvolution,
        plan: &VectorisationPlan,
        so_far: &[Value],
    ) -> Values {
        let lanes = plan.lanes;
        let start = so_far[0];
        let inits = &so_far[1..];
        let all = copier.get(b, op.count());
        let count = b.sub(all, start);
        let starts: Values =
            plan.accumulators.iter().zip(inits).map(|(accumulator, &init)| accumulator.start(b, init, lanes)).collect();
        let last_start = b.binary_int(Binary::Sub, count, lanes.into());
        let covered = if plan.overlaps_at_end {
            let is_short = b.compare_int(Compare::SLe, last_start, -1);
            let zero = b.int(0);
            let padded = b.binary_int(Binary::Add, count, i64::from(lanes) - 1);
            b.select(is_short, zero, padded)
        } else {
            count
        };
        let steps = b.binary_int(Binary::LShr, covered, lanes.ilog2().into());
        let stop = b.open_scope();
        let within = |b: &mut Builder, value, most| {
            if plan.overlaps_at_end { b.binary(Binary::SMin, value, most) } else { value }
        };
        let schedule = if b.func.as_int(start) == Some(0) { Schedule::Ordered } else { Schedule::Epilogue };
        let finals = b.repeat(schedule, &[steps], &starts, |b, step, carried| {
            let along = b.binary_int(Binary::Mul, step[0], lanes.into());
            let along = within(b, along, last_start);
            let first = b.add(along, start);
            let stopped = [&[first], carried].concat();
            Widener::new(b, copier, evolution, plan, self.target, first, (stop, &stopped)).step(op, carried)
        });
        let more = b.binary_int(Binary::Mul, steps, lanes.into());
        let more = within(b, more, count);
        let done = b.add(more, start);
        b.jump(stop, &[&[done], &finals[..]].concat());
        let mut results = b.close_scope().unwrap_or_default();
        for ((result, accumulator), &init) in results.iter_mut().skip(1).zip(&plan.accumulators).zip(inits) {
            *result = accumulator.finish(b, *result, init);
        }
        results
    }
}

impl Accumulator {
    fn start(&self, b: &mut Builder, init: Value, lanes: u8) -> Value {
        if self.in_order {
            return init;
        }
        let identity = if self.counts {
            b.constant(Ty::I32, 0)
        } else if self.sums_from_zero(b, init) {
            init
        } else {
            Reduction::identity(self.reduction.op, b, init)
        };
        b.splat(identity, lanes)
    }

    fn finish(&self, b: &mut Builder, partials: Value, init: Value) -> Value {
        if self.in_order {
            return partials;
        }
        let total = b.value(OpKind::Reduce(self.reduction.op), &[partials], Ty::Scalar(b.func.lane(partials)));
        let total = if self.counts { b.cast(Cast::ZeroExtend, total, Lane::I64) } else { total };
        if self.sums_from_zero(b, init) { total } else { b.binary(self.reduction.op, init, total) }
    }

    /// Then every lane can start from it, which saves an addition at the end.
    fn sums_from_zero(&self, b: &Builder, init: Value) -> bool {
        self.reduction.op == Binary::FAdd && b.func.bits(init) == Some(0)
    }
}
