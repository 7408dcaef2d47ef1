//! A plain loop that only reads arrays and counts gives the same result in any order, so it may be a kernel too.
//! A parallel loop of one iteration gives way to the parallel loops inside it.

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
