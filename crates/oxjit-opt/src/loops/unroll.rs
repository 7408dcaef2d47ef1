//! Fully unrolls loops of a few iterations, as over colours, coordinates or a small window. The loop around them is
//! then an innermost one, whose checks can be hoisted and which can be vectorised.
//!
//! ```text
//! %p = for (%i < 3, %p = 1.0) {                  %p0 = read %a, 0
//!   yield (fmul %p, (read %a, (mul %i, 8)))  =>  %p1 = fmul %p0, (read %a, 8)
//! }                                              %p = fmul %p1, (read %a, 16)
//! ```
//!
//! The count is a constant, and the copies run in order with the values that the loop would have carried. Each has a
//! scope of its own for a `continue` to leave, and a jump out of the loop skips the later ones.
//!
//! A `while` loop whose counter starts a few steps from its limit has that many iterations peeled off. The loop still
//! follows them, unless the constants show that it cannot be reached.
//!
//! Left out: partial unrolling, threaded loops, and a loop that holds a long one.

use crate::analysis::{constant_difference, has_loop};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

pub fn unroll(func: &Func) -> Option<Func> {
    let is_short = |op: &Op| unrolled_cost(func, op).is_some() || trips(func, op, |init| func.as_int(init)).is_some();
    func.any_op(func.body, is_short).then(|| rebuild(func, &mut Unroller))
}

/// None unless the loop and all those inside it are short enough.
fn unrolled_cost(func: &Func, op: &Op) -> Option<u32> {
    let OpKind::For { schedule: Schedule::Ordered | Schedule::Independent, .. } = op.kind else { return None };
    func.as_int(op.count())?;
    // Each copy of a `while` loop has branches of its own, which the processor learns apart.
    let has_search = func.any_op(op.body(), |inner| inner.kind == OpKind::Loop);
    let (max_iterations, max_cost) = match has_search {
        true => (tuning::MAX_UNROLLED_SEARCHES, tuning::MAX_UNROLLED_SEARCH_COST),
        false => (tuning::MAX_UNROLLED_ITERATIONS, tuning::MAX_UNROLLED_COST),
    };
    let iterations = func.as_int(op.count()).filter(|&iterations| iterations <= max_iterations)?;
    Some(iterations as u32 * region_cost(func, op.body())?).filter(|&cost| cost <= max_cost)
}

fn region_cost(func: &Func, region: RegionId) -> Option<u32> {
    let cost = |op: &Op| match op.region {
        _ if op.kind.is_loop() && op.kind != OpKind::Loop => unrolled_cost(func, op),
        Some(inner) => Some(op.kind.cost() + region_cost(func, inner)?),
        None => Some(op.kind.cost()),
    };
    func.regions[region].ops.iter().map(|&id| cost(&func.ops[id])).sum()
}

/// The most iterations of a small `while` loop, if a constant start and a constant limit keep them few.
fn trips(func: &Func, op: &Op, known: impl Fn(Value) -> Option<i64>) -> Option<i64> {
    let body = op.region.filter(|&body| op.kind == OpKind::Loop && !has_loop(func, body))?;
    let bounded_by = |(at, (&counter, &init)): (usize, (&Value, &Value))| {
        let start = known(init).filter(|_| func.ty(counter) == Ty::I64)?;
        let mut nexts = func.jumps(body).filter(|jump| jump.0 == body).map(|jump| jump.1[at]);
        let step = constant_difference(func, nexts.next()?, counter).filter(|_| nexts.next().is_none())?;
        let tests = func.regions[body].ops.iter().map(|&id| &func.ops[id]).filter(|op| op.kind == OpKind::If);
        let mut comparisons = tests.filter_map(|test| func.def_op(test.condition()));
        comparisons.find_map(|comparison| {
            let (OpKind::Compare(_), &[left, right]) = (&comparison.kind, &comparison.args[..]) else { return None };
            let (tested, limit) =
                [(left, right), (right, left)].into_iter().find(|pair| func.bits(pair.1).is_some())?;
            let ahead = (func.ty(tested) == Ty::I64).then(|| constant_difference(func, tested, counter))??;
            func.as_int(limit)?.checked_sub(start)?.checked_sub(ahead)?.checked_div(step)?.checked_add(2)
        })
    };
    let trips = func.carried(op).iter().zip(op.inits()).enumerate().find_map(bounded_by)?;
    let is_small = |trips: &i64| *trips as u32 * func.cost(body) <= tuning::MAX_UNROLLED_COST;
    Some(trips).filter(|trips| (1..=tuning::MAX_UNROLLED_SEARCHES).contains(trips)).filter(is_small)
}

fn peel(b: &mut Builder, copier: &mut Copier, op: &Op, inits: Values, trips: i64) {
    let mut carried = inits;
    for _ in 0..trips {
        carried = copier.iteration(b, &mut Plain, op, &[], &carried);
        if b.is_ended() {
            return;
        }
    }
    copier.restart(b, &mut Plain, op, &carried, |_| {});
}

struct Unroller;

impl Rewrite for Unroller {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        if op.kind == OpKind::Loop {
            let inits = copier.get_all(b, op.inits());
            let known = |init| b.func.as_int(inits[op.inits().iter().position(|&own| own == init)?]);
            return trips(func, op, known).map(|trips| peel(b, copier, op, inits.clone(), trips)).is_some();
        }
        unrolled_cost(func, op).is_some() && copier.unroll(b, self, op, i64::MAX, u32::MAX)
    }
}
