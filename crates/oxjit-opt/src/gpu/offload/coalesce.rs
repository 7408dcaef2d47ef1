//! Loop coalescing: a kernel takes in the loops nested inside it, so that neighbouring threads touch neighbouring elements.
//!
//! ```text
//! for.threads (%y < %h) {                if the nest's test holds: for.threads (%y < %h, %x < %w) {
//!   for (%x < %w) {                =>                                store %out, %y, %x, ...
//!     store %out, %y, %x, ...            otherwise the original
//! ```
//!
//! The kernel's iterations are independent, and so are those of each inner loop if it stores nothing or is sliced by its
//! index, as a [`Nest`]'s test shows. What stands around an inner loop neither stores nor raises, so may be repeated or
//! left out. An inner loop carries only the kernel's own reductions, which may be regrouped.
//!
//! Left out: inner loops that are short, triangular, or followed by a store.

use super::EachKernel;
use super::rules::is_long;
use crate::analysis::{Nest, Provenance, Summaries, defined_in, reductions};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

pub fn coalesce(func: &Func, summaries: &Summaries) -> Func {
    let provenance = Provenance::of(func, summaries);
    rebuild(func, &mut EachKernel(|b: &mut Builder, copier: &mut Copier, op: &Op| take_in(b, copier, &provenance, op)))
}

/// The one loop that does all the work of another's iteration.
fn sole_inner_loop(func: &Func, outer: &Op) -> Option<OpId> {
    let body = &func.regions[outer.body()];
    let is_idle = |op: &Op| op.region.is_none() && (op.kind.effect() == Effect::Pure || op.kind == OpKind::Load);
    let mut others = body.ops.iter().filter(|&&id| !is_idle(&func.ops[id]));
    let (Some(&id), None) = (others.next(), others.next()) else { return None };
    let inner = &func.ops[id];
    let End::Jump(label, yielded) = &body.end else { return None };
    let is_perfect = matches!(inner.kind, OpKind::For { schedule: Schedule::Ordered | Schedule::Independent, .. })
        && *label == outer.body()
        && inner.inits() == func.carried(outer)
        && yielded[..] == inner.results[..];
    (is_perfect && is_long(func, inner) && !func.escapes(inner.body()) && reductions(func, inner).is_some())
        .then_some(id)
}

fn take_in(b: &mut Builder, copier: &mut Copier, provenance: &Provenance, kernel: &Op) -> bool {
    let func = copier.source;
    let inside = defined_in(func, kernel.body());
    let stores = func.effect(kernel.body()) >= Effect::Writes;
    let (mut taken, mut is_safe, mut outer) = (Vec::new(), b.bool(true), kernel);
    while let Some(id) = sole_inner_loop(func, outer) {
        outer = &func.ops[id];
        if outer.extents().iter().any(|&extent| inside.contains(extent)) {
            break;
        } else if stores {
            let test = |b: &mut Builder| {
                let (nest, &[index]) = (Nest::of(func, kernel)?, func.indices(outer)) else { return None };
                nest.test(b, copier, provenance, &nest.slicing(|_| Some(index))?)
            };
            let Some(is_sliced) = test(b) else { break };
            is_safe = b.and(is_safe, is_sliced);
        }
        taken.push(id);
    }
    if taken.is_empty() {
        return false;
    }
    let loops = [kernel].into_iter().chain(taken.iter().map(|&id| &func.ops[id]));
    let extents = copier.get_all(b, &loops.flat_map(Op::extents).copied().collect::<Values>());
    let inits = copier.get_all(b, kernel.inits());
    let coalesced = |b: &mut Builder, copier: &mut Copier| {
        b.repeat(Schedule::Threads, &extents, &inits, |b, index, carried| {
            let (own, inner) = index.split_at(kernel.extents().len());
            copier.iteration(b, &mut OneIteration { loops: &taken, index: inner }, kernel, own, carried)
        })
    };
    if b.func.as_bool(is_safe) == Some(true) {
        let results = coalesced(b, copier);
        copier.bind(&kernel.results, &results);
        return true;
    }
    let done = b.open_scope();
    b.when(is_safe, |b| {
        let results = coalesced(b, &mut copier.clone());
        b.jump(done, &results);
    });
    copier.reschedule(b, &mut Plain, kernel, Schedule::Threads);
    let results = copier.get_all(b, &kernel.results);
    b.jump(done, &results);
    let results = b.close_scope().unwrap_or(inits);
    copier.bind(&kernel.results, &results);
    true
}

/// Replaces each of these loops, from the outermost in, by its iteration at the next of these indices.
struct OneIteration<'a> {
    loops: &'a [OpId],
    index: &'a [Value],
}

impl Rewrite for OneIteration<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let Some((_, loops)) = self.loops.split_first().filter(|(next, _)| **next == id) else { return false };
        let op = &copier.source.ops[id];
        let (own, index) = self.index.split_at(op.extents().len());
        let inits = copier.get_all(b, op.inits());
        let results = copier.iteration(b, &mut OneIteration { loops, index }, op, own, &inits);
        copier.bind(&op.results, &results);
        true
    }
}
