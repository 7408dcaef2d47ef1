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
//! Left out: partial unrolling, threaded loops, and a loop that holds a long one.

use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

pub fn unroll(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| unrolled_cost(func, op).is_some()).then(|| rebuild(func, &mut Unroller))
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

struct Unroller;

impl Rewrite for Unroller {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        unrolled_cost(func, op).is_some() && copier.unroll(b, self, op, i64::MAX, u32::MAX)
    }
}
