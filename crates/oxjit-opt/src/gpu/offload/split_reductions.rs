//! Gives a GPU enough threads for a few long reductions, as in `a.sum(axis=0)`. Each is cut into parts, which a kernel
//! of their own reduces.
//!
//! ```text
//! for.threads (%j < %columns) {                   for.threads (%part < %parts, %j < %columns) {
//!   %sum = for.independent (%i < %rows, ...)        store %partials, %part, %j, (the sum of every %parts-th row)
//!   store %out, %j, %sum                      =>  }
//! }                                               for.threads (%j < %columns) {
//!                                                   store %out, %j, (the sum of %partials[:, %j])
//!                                                 }
//! ```
//!
//! The inner loop is independent, so its reductions may be regrouped. Nothing in an iteration stores or leaves before
//! that loop's end, and other iterations store to nothing that it reads, so that much may run ahead and run again. The
//! number of parts depends on the extents alone, and so does the order in which they are combined.
//!
//! Left out: inner extents that differ between iterations, and kernels that carry reductions themselves.

use super::EachKernel;
use super::interleave::{every_nth, unravel_all};
use crate::analysis::{defined_in, locality_gain, reductions};
use crate::parallel::partials;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning::gpu;
use oxjit_ir::*;

pub fn split_reductions(func: &Func) -> Func {
    rebuild(func, &mut EachKernel(split))
}

/// A reduction whose parts have been computed.
struct Stage {
    op: OpId,
    combiners: Vec<Binary>,
    /// For each carried value, an array with a row for each part and a column for each iteration of the kernel.
    partials: Values,
    /// How many of the rows are still to be combined.
    parts: Value,
}

/// The inner reductions that can be done ahead: the same length on each iteration, with nothing stored before them.
fn candidates(func: &Func, kernel: &Op) -> Vec<(OpId, Vec<Binary>)> {
    let inside = defined_in(func, kernel.body());
    let is_harmless = |op: &Op| {
        op.kind.effect() < Effect::Writes
            && op.region.is_none_or(|body| func.effect(body) < Effect::Writes && !func.escapes(body))
    };
    let candidate = |&id: &OpId| {
        let op = Some(&func.ops[id]).filter(|op| super::is_kernel(op) && !op.inits().is_empty())?;
        let is_short = op
            .extents()
            .iter()
            .all(|&extent| func.as_int(extent).is_some_and(|n| n < 2 * gpu::MIN_ITERATIONS_PER_PART));
        let is_even = !op.extents().iter().any(|&extent| inside.contains(extent));
        Some((id, reductions(func, op).filter(|_| is_even && !is_short)?.iter().map(|each| each.op).collect()))
    };
    func.regions[kernel.body()].ops.iter().take_while(|&&id| is_harmless(&func.ops[id])).filter_map(candidate).collect()
}

fn split(b: &mut Builder, copier: &mut Copier, kernel: &Op) -> bool {
    let func = copier.source;
    let found = candidates(copier.source, kernel);
    if found.is_empty() || kernel.extents().is_empty() || !kernel.inits().is_empty() {
        return false;
    }
    let extents = copier.get_all(b, kernel.extents());
    let iterations = b.product(&extents);
    let mut stages = Vec::<Stage>::new();
    for (id, combiners) in found {
        // Every part of this stage needs the last one's results, so those are combined once, first.
        if let Some(last) = stages.last_mut() {
            last.combine_ahead(b, 1);
        }
        let inner = &func.ops[id];
        let wanted = b.int(gpu::THREADS_WANTED);
        let inner_extents = copier.get_all(b, inner.extents());
        let length = b.product(&inner_extents);
        let spare = b.integer_divmod(wanted, iterations, false).0;
        let across = reads_across(func, kernel, inner);
        // Along a row, a warp of parts reads memory side by side.
        let spare = b.binary_int(Binary::SMax, spare, if across { 1 } else { Register::WARP_SIZE });
        let worthwhile = b.binary_int(Binary::UDiv, length, gpu::MIN_ITERATIONS_PER_PART);
        let parts = b.binary(Binary::SMin, spare, worthwhile);
        let parts = b.binary_int(Binary::SMax, parts, 1);
        let partials =
            inner.inits().iter().map(|&init| table(b, [parts, iterations], func.lane(init), across)).collect();
        let stage = Stage { op: id, combiners, partials, parts };
        let order = if across { [&[parts], &extents[..]].concat() } else { [&extents[..], &[parts]].concat() };
        b.repeat(Schedule::Threads, &order, &[], |b, index, _| {
            let (part, index) =
                if across { (index[0], &index[1..]) } else { (index[extents.len()], &index[..extents.len()]) };
            let iteration = b.ravel(index, &extents);
            let done = b.open_scope();
            let mut rewrite = Staged { stages: &stages, iteration, current: Some((&stage, [part, parts], done)) };
            copier.iteration(b, &mut rewrite, kernel, index, &[]);
            b.close_scope().unwrap_or_default()
        });
        stages.push(stage);
    }
    stages.last_mut().into_iter().for_each(|last| last.combine_ahead(b, gpu::MAX_PARTS_COMBINED));
    b.repeat(Schedule::Threads, &extents, &[], |b, index, _| {
        let iteration = b.ravel(index, &extents);
        copier.iteration(b, &mut Staged { stages: &stages, iteration, current: None }, kernel, index, &[])
    });
    true
}

fn reads_across(func: &Func, kernel: &Op, inner: &Op) -> bool {
    let [outer_index, inner_index] = [kernel, inner].map(|op| func.regions[op.body()].params[op.extents().len() - 1]);
    let mut gain = 0;
    func.walk(inner.body(), &mut |_, op| gain += locality_gain(func, op, outer_index, inner_index));
    gain > 0
}

/// Neighbouring threads store side by side: they have one part of neighbouring iterations if they read `across`.
fn table(b: &mut Builder, [parts, iterations]: [Value; 2], lane: Lane, across: bool) -> Value {
    let ty = Ty::Array(ArrayTy { element: Element { lane, parts: 1 }, ndim: 2, layout: Layout::C });
    if across {
        return b.value(OpKind::Alloc { zeroed: false }, &[parts, iterations], ty);
    }
    let transposed = b.value(OpKind::Alloc { zeroed: false }, &[iterations, parts], ty);
    let axes = [b.whole_axis(1), b.whole_axis(0)];
    b.view(transposed, &[parts, iterations], &axes, Layout::F)
}

impl Stage {
    /// Every `step`th part of one iteration from `first` on, combined.
    fn total(&self, b: &mut Builder, iteration: Value, [first, step]: [Value; 2]) -> Values {
        let firsts: Values = self.partials.iter().map(|&array| b.load(array, &[first, iteration])[0]).collect();
        let last = b.binary_int(Binary::Sub, self.parts, 1);
        let beyond = b.sub(last, first);
        let others = unravel_all(b, &[beyond], &[self.parts, step])[0][0];
        b.repeat(Schedule::Ordered, &[others], &firsts, |b, index, totals| {
            let steps = b.binary_int(Binary::Add, index[0], 1);
            let distance = b.mul(steps, step);
            let part = b.add(first, distance);
            let combine = |((&array, &combiner), &total): ((&Value, &Binary), &Value)| {
                let partial = b.load(array, &[part, iteration])[0];
                b.binary(combiner, total, partial)
            };
            self.partials.iter().zip(&self.combiners).zip(totals).map(combine).collect()
        })
    }

    /// Folds the later rows into the first ones, a kernel at a time, until no more than `most` are left.
    fn combine_ahead(&mut self, b: &mut Builder, most: i64) {
        if b.range(self.parts).1 <= most {
            return;
        }
        let iterations = b.dim(self.partials[0], 1);
        let all = self.parts;
        let done = b.open_scope();
        let (again, _, carried) = b.open_loop(&[], &[Ty::I64]);
        self.parts = carried[0];
        let are_few = b.compare_int(Compare::SLe, self.parts, most);
        b.jump_if(are_few, done, &carried);
        let padded = b.binary_int(Binary::Add, self.parts, gpu::MAX_PARTS_COMBINED - 1);
        let left = b.binary_int(Binary::UDiv, padded, gpu::MAX_PARTS_COMBINED);
        b.repeat(Schedule::Threads, &[left, iterations], &[], |b, index, _| {
            for (&array, total) in self.partials.iter().zip(self.total(b, index[1], [index[0], left])) {
                b.store(array, index, &[total]);
            }
            Values::new()
        });
        b.jump(again, &[left]);
        b.close_loop(&[all]);
        self.parts = b.close_scope().map_or(all, |left| left[0]);
    }
}

/// Copies a kernel's body with its reductions looked up. It ends at the `current` one, of which it computes a part.
struct Staged<'a> {
    stages: &'a [Stage],
    iteration: Value,
    current: Option<(&'a Stage, [Value; 2], RegionId)>,
}

impl Rewrite for Staged<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if let Some(stage) = self.stages.iter().find(|stage| stage.op == id) {
            let inits = copier.get_all(b, op.inits());
            let every = [b.int(0), b.int(1)];
            let totals = stage.total(b, self.iteration, every);
            let results =
                stage.combiners.iter().zip(inits).zip(totals).map(|((&op, init), total)| b.binary(op, init, total));
            copier.bind(&op.results, &results.collect::<Values>());
            return true;
        }
        let Some((stage, share, done)) = self.current.filter(|current| current.0.op == id) else { return false };
        let inits = copier.get_all(b, op.inits());
        let starts = partials::identities(b, &stage.combiners, &inits);
        for (&array, partial) in stage.partials.iter().zip(every_nth(b, copier, op, share, &starts)) {
            b.store(array, &[share[0], self.iteration], &[partial]);
        }
        b.jump(done, &[]);
        true
    }
}
