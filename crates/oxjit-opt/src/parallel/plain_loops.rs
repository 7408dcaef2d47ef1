//! Automatic parallelisation: under `parallel=True`, a plain loop that is proved independent runs on threads.
//!
//! ```text
//! for (%i < %n) {                 for.threads (%chunk < %chunks) {
//!   store %out, %i, ...    =>       for (%k < its share) {
//! }                                   store %out, %first + %k, ...
//! ```
//!
//! Nobody asked for this loop, so nothing may show but its speed. Its iterations must be independent slices of a
//! [`Nest`], whose test also shows that they do not raise, and it may carry only reductions that can be regrouped.
//! If the test fails, or there is little work, there is one chunk, which is the original loop. A chunk's loop is still
//! a plain one, which later passes tile and vectorise.
//!
//! Left out: loops around a call or a loop on threads, loops with no inner loop that are inside another, and those of
//! a function that is inlined into one without `parallel=True`.

use super::place::task_range;
use crate::analysis::{Nest, Provenance, Summaries, has_loop, is_threaded, reductions};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

pub fn share_out(func: &Func, summaries: &Summaries) -> Option<Func> {
    func.shares_plain_loops.then(|| rebuild(func, &mut Sharer { provenance: &Provenance::of(func, summaries) }))
}

struct Sharer<'a> {
    provenance: &'a Provenance<'a>,
}

impl Rewrite for Sharer<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if is_threaded(op) || matches!(op.kind, OpKind::For { schedule: Schedule::Epilogue, .. }) {
            copier.op(b, &mut Plain, id);
            return true;
        }
        let Some(chunks) = self.chunks(b, copier, op) else { return false };
        let inits = copier.get_all(b, op.inits());
        // A loop that is entered often must not pay for the pool each time.
        let is_shared = if b.is_in_a_loop() { b.compare_int(Compare::Ne, chunks, 1) } else { b.bool(true) };
        let done = b.open_scope();
        b.when(is_shared, |b| {
            let results = in_chunks(b, copier, op, chunks, &inits);
            b.jump(done, &results);
        });
        if !b.is_ended() {
            copier.op(b, &mut Plain, id);
            let results = copier.get_all(b, &op.results);
            b.jump(done, &results);
        }
        let results = b.close_scope().unwrap_or(inits);
        copier.bind(&op.results, &results);
        true
    }
}

impl Sharer<'_> {
    /// How many chunks to cut a loop into. None if it could only ever be one.
    fn chunks(&self, b: &mut Builder, copier: &Copier, op: &Op) -> Option<Value> {
        let func = copier.source;
        let is_candidate = op.kind == (OpKind::For { rank: 1, schedule: Schedule::Ordered })
            && (has_loop(func, op.body()) || !b.is_in_a_loop())
            && reductions(func, op)?.iter().all(|each| each.may_regroup(func));
        let nest = is_candidate.then(|| Nest::of(func, op))??;
        let slicing = nest.slicing(|_| Some(func.indices(op)[0]))?;
        let count = copier.get(b, op.count());
        let work = estimated_cost(b, copier, &nest, op, count);
        let worthwhile = b.binary_int(Binary::LShr, work, tuning::MIN_TASK_COST.ilog2().into());
        if b.func.as_int(worthwhile).is_some_and(|known| known < 2) {
            return None;
        }
        let is_safe = nest.test(b, copier, self.provenance, &slicing)?;
        let runs = b.binary_int(Binary::LShr, count, tuning::OUTER_TASK_ALIGNMENT.ilog2().into());
        let few = b.binary_int(Binary::SMin, count, tuning::OUTER_TASK_ALIGNMENT);
        let most = b.binary(Binary::SMax, runs, few);
        let most = b.binary_int(Binary::SMin, most, tuning::MAX_TASKS);
        let chunks = b.binary(Binary::SMin, worthwhile, most);
        let chunks = b.binary_int(Binary::SMax, chunks, 1);
        let one = b.int(1);
        Some(b.select(is_safe, chunks, one))
    }
}

/// Of a loop in a nest, with those inside it. An extent that the nest itself computes is taken to be `unknown`.
fn estimated_cost(b: &mut Builder, copier: &Copier, nest: &Nest, op: &Op, unknown: Value) -> Value {
    let func = copier.source;
    let Some(body) = op.region else { return b.int(op.kind.cost().into()) };
    let mut cost = b.int(1);
    for &inner in &func.regions[body].ops {
        let own = estimated_cost(b, copier, nest, &func.ops[inner], unknown);
        cost = b.add(cost, own);
    }
    if op.kind == OpKind::Loop {
        return b.binary_int(Binary::MulSaturating, cost, tuning::LIKELY_WHILE_ITERATIONS);
    }
    for &extent in op.extents() {
        let extent = if nest.inside.contains(extent) { unknown } else { copier.get(b, extent) };
        cost = b.binary(Binary::MulSaturating, cost, extent);
    }
    cost
}

fn in_chunks(b: &mut Builder, copier: &mut Copier, op: &Op, chunks: Value, inits: &[Value]) -> Values {
    let count = copier.get(b, op.count());
    let rows_each = b.binary_int(Binary::Mul, chunks, tuning::OUTER_TASK_ALIGNMENT);
    let are_few = b.compare(Compare::SLt, count, rows_each);
    let [one, aligned] = [1, tuning::OUTER_TASK_ALIGNMENT].map(|each| b.int(each));
    let alignment = b.select(are_few, one, aligned);
    b.repeat(Schedule::Threads, &[chunks], inits, |b, chunk, carried| {
        let (first, length) = task_range(b, count, chunks, chunk[0], alignment);
        b.repeat(Schedule::Ordered, &[length], carried, |b, step, carried| {
            let index = b.add(first, step[0]);
            copier.iteration(b, &mut Plain, op, &[index], carried)
        })
    })
}
