//! Unroll-and-jam: runs the inner reductions of several iterations of a loop as one loop, as for the distances from one
//! row to many. What they all read is then loaded once, and sums that must be added in order wait side by side.
//!
//! ```text
//! for (%i < %rows) {                        for (%group < (%rows + 3) / 4) {
//!   %sum = for (%j < %n, %sum = 0.0) {        %s0, %s1, %s2, %s3 = for (%j < %n, ...) {
//!     yield %sum + m[%i, %j] * v[%j]    =>      yield %s0 + m[%i0, %j] * v[%j], %s1 + m[%i1, %j] * v[%j], ...
//!   }                                         }
//!   out[%i] = %sum                            out[%i0] = %s0
//! }                                           if %i1 < %rows { out[%i1] = %s1 } ...
//!                                           }
//! ```
//!
//! An iteration now reaches the end of its inner loop before earlier ones have finished. That much of it may only
//! compute, read memory that no store in the loop can alias, and make checks that are the same in every iteration,
//! which fail in the first or never. It uses nothing that the outer loop carries. The rest of each iteration runs in
//! order.
//!
//! Iterations beyond the end repeat the last one, and are dropped. So every iteration is computed by the same
//! instructions, and equal rows give equal bits.
//!
//! Left out: inner loops with branches or stores, and stores to an argument while another argument is read.

use crate::analysis::{defined_in, element_step, may_alias, reductions};
use crate::loops::vectorise::prefers_outer_loop;
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning::{self, JAM_FACTOR};
use oxjit_ir::*;

pub fn unroll_and_jam(func: &Func) -> Option<Func> {
    // A task may have a single iteration to do.
    let mut tasks = EntitySet::new();
    func.walk(func.body, &mut |_, op| {
        tasks.extend(op.region.filter(|_| matches!(op.kind, OpKind::For { schedule: Schedule::Tasks, .. })))
    });
    let mut jammer = Jammer { tasks };
    func.any_op(func.body, |op| jammer.plan(func, op).is_some()).then(|| rebuild(func, &mut jammer))
}

struct Jammer {
    tasks: EntitySet<RegionId>,
}

fn is_plain_loop(op: &Op) -> bool {
    matches!(op.kind, OpKind::For { schedule: Schedule::Ordered | Schedule::Independent, .. })
}

impl Jammer {
    /// The operations of a loop's body that come before its only inner loop, and that loop.
    fn plan<'a>(&self, func: &'a Func, op: &Op) -> Option<(&'a [OpId], OpId)> {
        if !is_plain_loop(op) || self.tasks.contains(op.parent) {
            return None;
        }
        let ops = &func.regions[op.body()].ops;
        let position = ops.iter().position(|&id| func.ops[id].region.is_some())?;
        let before = &ops[..position];
        let inner = &func.ops[ops[position]];
        let suits = is_plain_loop(inner)
            && func.as_int(op.count()).is_none_or(|count| count >= JAM_FACTOR as i64)
            && func.cost(inner.body()) <= tuning::MAX_JAMMED_INNER_COST
            && func.cost(op.body()) <= tuning::MAX_JAMMED_COST
            && !defined_in(func, op.body()).contains(inner.count())
            && !func.escapes(op.body())
            && !func.escapes(inner.body())
            && reductions(func, inner).is_some_and(|all| !all.is_empty());
        if !suits {
            return None;
        }
        let varying = may_run_early(func, op, before, inner)?;
        let reads = func.regions[inner.body()].ops.iter().map(|&id| &func.ops[id]).filter(|op| op.kind == OpKind::Read);
        let (own, shared): (Vec<_>, Vec<_>) = reads.partition(|read| varying.contains(read.result()));
        // Iterations that read neighbours of each other's elements gain more as the lanes of a vector.
        let reads_a_row =
            |read: &&Op| element_step(func, inner, read) == Some(1) && element_step(func, op, read) != Some(1);
        let is_best = !prefers_outer_loop(func, op) || own.iter().any(reads_a_row);
        (is_best && !own.is_empty() && !shared.is_empty()).then_some((before, ops[position]))
    }
}

/// If an iteration may get to the end of its inner loop before earlier iterations finish, the values that depend on the
/// iteration.
fn may_run_early(func: &Func, op: &Op, before: &[OpId], inner: &Op) -> Option<EntitySet<Value>> {
    let mut loops = 0;
    let mut stores = Vec::new();
    let mut is_simple = true;
    func.walk(op.body(), &mut |_, op| match op.kind {
        OpKind::Write => stores.push(op.base()),
        OpKind::Read | OpKind::If | OpKind::Scope => {}
        OpKind::Extern(..) => is_simple = false,
        ref kind if kind.is_loop() => loops += 1,
        ref kind => is_simple &= matches!(kind.effect(), Effect::Pure | Effect::Raises),
    });
    let (index, carried) = func.regions[op.body()].params.split_first()?;
    let mut uses_carried = inner.args.iter().any(|arg| carried.contains(arg));
    func.each_use(inner.body(), &mut |value| uses_carried |= carried.contains(&value));
    if loops != 1 || !is_simple || uses_carried {
        return None;
    }
    let mut varying = EntitySet::new();
    varying.extend(func.regions[inner.body()].params[1..].iter().chain([index]).copied());
    for early in before.iter().chain(&func.regions[inner.body()].ops).map(|&id| &func.ops[id]) {
        let varies = early.args.iter().any(|&arg| varying.contains(arg));
        let is_allowed = match early.kind.effect() {
            _ if early.kind == OpKind::Read => stores.iter().all(|&stored| !may_alias(func, stored, early.base())),
            // A check that is the same on every iteration fails on the first, or never.
            Effect::Raises => !varies,
            effect => effect == Effect::Pure,
        };
        if !is_allowed || early.args.iter().any(|arg| carried.contains(arg)) {
            return None;
        }
        varying.extend(early.results.iter().copied().filter(|_| varies));
    }
    Some(varying)
}

impl Rewrite for Jammer {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let Some((before, inner)) = self.plan(func, op) else { return false };
        let count = copier.get(b, op.count());
        let inits = copier.get_all(b, op.inits());
        let last = b.binary_int(Binary::Sub, count, 1);
        let padded = b.binary_int(Binary::Add, count, JAM_FACTOR as i64 - 1);
        let groups = b.binary_int(Binary::LShr, padded, JAM_FACTOR.ilog2().into());
        b.remark(RemarkKind::Reordered, format!("the inner loops of {JAM_FACTOR} iterations run as one"));
        let results = b.repeat(Schedule::Ordered, &[groups], &inits, |b, group, carried| {
            let first = b.binary_int(Binary::Mul, group[0], JAM_FACTOR as i64);
            let wanted: [Value; JAM_FACTOR] =
                std::array::from_fn(|iteration| b.binary_int(Binary::Add, first, iteration as i64));
            let indices = wanted.map(|index| if index == first { first } else { b.binary(Binary::SMin, index, last) });
            let totals = reduce_together(b, copier, op, before, &func.ops[inner], indices);
            let mut carried = Values::from(carried);
            for ((wanted, index), totals) in
                wanted.into_iter().zip(indices).zip(totals.chunks(totals.len() / JAM_FACTOR))
            {
                let exists = if wanted == first { b.bool(true) } else { b.compare(Compare::SLe, wanted, last) };
                let mut reduced = Reduced { inner, totals };
                carried = b.only_if(exists, &carried, |b| copier.iteration(b, &mut reduced, op, &[index], &carried));
            }
            carried
        });
        copier.bind(&op.results, &results);
        true
    }
}

/// The inner loop's results for each of these iterations, one after another.
fn reduce_together(
    b: &mut Builder,
    copier: &mut Copier,
    op: &Op,
    before: &[OpId],
    inner: &Op,
    indices: [Value; JAM_FACTOR],
) -> Values {
    let func = copier.source;
    let span = b.span;
    let mut inits = Values::new();
    let index = &func.regions[op.body()].params[..1];
    let defined: Vec<_> = index.iter().chain(before.iter().flat_map(|&id| &func.ops[id].results)).copied().collect();
    let copies = indices.map(|iteration| {
        copier.bind(index, &[iteration]);
        for &id in before {
            b.span = func.ops[id].span;
            copier.op(b, &mut Plain, id);
        }
        inits.extend(copier.get_all(b, inner.inits()));
        copier.get_all(b, &defined)
    });
    let OpKind::For { schedule, .. } = inner.kind else { unreachable!("the plan takes only counted loops") };
    let count = copier.get(b, inner.count());
    b.span = inner.span;
    let totals = b.repeat(schedule, &[count], &inits, |b, step, carried| {
        let mut next = Values::new();
        for (copy, carried) in copies.iter().zip(carried.chunks(inner.inits().len())) {
            copier.bind(&defined, copy);
            next.extend(copier.iteration(b, &mut Plain, inner, step, carried));
        }
        next
    });
    b.span = span;
    totals
}

/// Copies an iteration whose inner loop has already run.
struct Reduced<'a> {
    inner: OpId,
    totals: &'a [Value],
}

impl Rewrite for Reduced<'_> {
    fn replace(&mut self, _: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        if id == self.inner {
            copier.bind(&copier.source.ops[id].results, self.totals);
        }
        id == self.inner
    }
}
