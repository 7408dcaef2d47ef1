//! Chooses the loops that become kernels, beyond those that are already parallel.
//!
//! ```text
//! %sum = for (%i < %n, %sum = 0) {       %sum = for.threads (%i < %n, %sum = 0) {
//!   yield (add %sum, (load %a, %i))  =>    yield (add %sum, (load %a, %i))
//! }                                      }
//! ```
//!
//! A plain loop that stores nothing, cannot leave, and carries only reductions that may be regrouped gives the same
//! result in any order. If several of its iterations would raise, the error may be any of theirs. A parallel loop of
//! one iteration is just its body, and gives way to the parallel loops inside it.
//!
//! Left out: float sums without `fastmath`, and short loops.

use super::is_kernel;
use super::rules::is_long;
use crate::analysis::reductions;
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

pub fn share_out_counting(func: &Func) -> Func {
    rebuild(func, &mut Counting)
}

fn only_counts(func: &Func, op: &Op) -> bool {
    matches!(op.kind, OpKind::For { schedule: Schedule::Ordered, .. })
        && is_long(func, op)
        && func.effect(op.body()) < Effect::Writes
        && !func.escapes(op.body())
        && !func.any_op(op.body(), is_kernel)
        && func.any_op(op.body(), |op| op.kind == OpKind::Load)
        && reductions(func, op).is_some_and(|all| all.iter().all(|each| each.may_regroup(func)))
}

fn is_wrapper(func: &Func, op: &Op) -> bool {
    let is_ordered = |op: &Op| op.kind.is_loop() && !is_kernel(op);
    matches!(op.kind, OpKind::For { schedule: Schedule::Threads | Schedule::Independent, .. })
        && op.extents().iter().all(|&extent| func.as_int(extent) == Some(1))
        && func.any_op(op.body(), is_kernel)
        && !func.any_op(op.body(), is_ordered)
}

struct Counting;

impl Rewrite for Counting {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if is_wrapper(copier.source, op) {
            let index = vec![b.int(0); op.extents().len()];
            let inits = copier.get_all(b, op.inits());
            let results = copier.iteration(b, self, op, &index, &inits);
            copier.bind(&op.results, &results);
        } else if is_kernel(op) {
            copier.op(b, &mut Plain, id);
        } else if only_counts(copier.source, op) {
            copier.reschedule(b, &mut Plain, op, Schedule::Threads);
        } else {
            return false;
        }
        true
    }
}
