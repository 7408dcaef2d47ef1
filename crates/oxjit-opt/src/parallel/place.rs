//! Divides threaded loops into tasks.
//!
//! ```text
//! %sum = for.threads (%i < %n, %sum = 5) {      for.tasks (%task < %tasks) {
//!   yield (add %sum, %x)                          %part = for.independent (%i in its share, %part = 0) { ... }
//! }                                         =>    write %rows, %task * 8, %part
//!                                               }
//!                                               %sum = for.epilogue (%task < %tasks, %sum = 5) {
//!                                                 yield (add %sum, (read %rows, %task * 8))
//!                                               }
//! ```
//!
//! The schedule says that the iterations are independent and that reductions may be regrouped. The shares are
//! consecutive ranges of the first axis, which cover it once. They depend on the extents alone and partial results are
//! combined in order, so the answer is the same for any number of threads.
//!
//! Left out: a loop that can leave, or that carries more than reductions and selections, runs in order. One inside a
//! task stays on that task's thread.

use crate::analysis::{has_call, has_loop, is_threaded};
use crate::loops::vectorise::prefers_outer_loop;
use crate::parallel::partials::{Combination, read_row, write_row};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

pub fn place(func: &Func) -> Option<Func> {
    func.any_op(func.body, is_threaded).then(|| rebuild(func, &mut Placer { in_task: false }))
}

/// The first iteration and the number of iterations of one task. Tasks start at multiples of `alignment`.
pub fn task_range(b: &mut Builder, count: Value, tasks: Value, task: Value, alignment: Value) -> (Value, Value) {
    let spare = b.binary_int(Binary::Sub, alignment, 1);
    let padded = b.add(count, spare);
    let units = b.integer_divmod(padded, alignment, false).0;
    let (share, extra) = b.integer_divmod(units, tasks, false);
    let next = b.binary_int(Binary::Add, task, 1);
    let [first, end] = [task, next].map(|task| {
        let even = b.mul(task, share);
        let longer = b.binary(Binary::UMin, task, extra);
        let unit = b.add(even, longer);
        let start = b.mul(unit, alignment);
        b.binary(Binary::UMin, start, count)
    });
    (first, b.sub(end, first))
}

struct Placer {
    in_task: bool,
}

impl Rewrite for Placer {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let OpKind::For { schedule: Schedule::Threads, .. } = op.kind else { return false };
        // A loop that can break, or whose iterations hand on more than a reduction, is right only in order.
        match Combination::of(func, op).ok().filter(|_| !func.escapes(op.body())) {
            Some(combination) if !self.in_task && !op.extents().is_empty() => {
                b.remark(RemarkKind::Threads, "runs on threads");
                let extents = copier.get_all(b, op.extents());
                let inits = copier.get_all(b, op.inits());
                let results = self.divide(b, copier, op, &extents, &inits, &combination);
                copier.bind(&op.results, &results);
            }
            found => {
                if found.is_none() {
                    b.remark(
                        RemarkKind::Declined,
                        "no threads: an iteration may leave the loop, or hands more than a reduction to the next",
                    );
                }
                let schedule = if found.is_some() { Schedule::Independent } else { Schedule::Ordered };
                copier.reschedule(b, self, op, schedule);
            }
        }
        true
    }
}

impl Placer {
    fn divide(
        &mut self,
        b: &mut Builder,
        copier: &mut Copier,
        op: &Op,
        extents: &[Value],
        inits: &[Value],
        combination: &Combination,
    ) -> Values {
        let func = copier.source;
        let is_simple = !has_loop(func, op.body()) && !has_call(func, op.body());
        let mut tasks = b.binary_int(Binary::SMin, extents[0], tuning::MAX_TASKS);
        if is_simple {
            let per_task = (tuning::MIN_TASK_COST / i64::from(func.cost(op.body()).max(1))).max(tuning::TASK_ALIGNMENT);
            let size = b.product(extents);
            let worthwhile = b.binary_int(Binary::LShr, size, per_task.ilog2().into());
            tasks = b.binary(Binary::SMin, tasks, worthwhile);
        }
        let alignment = match extents.len() {
            1 if is_simple => tuning::TASK_ALIGNMENT,
            1 if prefers_outer_loop(func, op) => tuning::OUTER_TASK_ALIGNMENT,
            _ => 1,
        };
        let tasks = b.binary_int(Binary::SMax, tasks, 1);
        let are_few = b.compare_int(Compare::SLe, extents[0], tuning::MAX_UNALIGNED_SHARES * alignment);
        let alignment = b.int(alignment);
        let one = b.int(1);
        let alignment = if is_simple { alignment } else { b.select(are_few, one, alignment) };
        let rows = b.value(OpKind::Stack((tuning::MAX_TASKS * 8 * inits.len() as i64) as u32), &[], Ty::PTR);
        b.repeat(Schedule::Tasks, &[tasks], &[], |b, task, _| {
            let (first, length) = task_range(b, extents[0], tasks, task[0], alignment);
            let starts = combination.starts(b, inits);
            let results =
                b.repeat(Schedule::Independent, &[&[length], &extents[1..]].concat(), &starts, |b, index, carried| {
                    let index = [&[b.add(first, index[0])], &index[1..]].concat();
                    copier.iteration(b, &mut Placer { in_task: true }, op, &index, carried)
                });
            write_row(b, rows, task[0], &results);
            Values::new()
        });
        b.repeat(Schedule::Epilogue, &[tasks], inits, |b, task, totals| {
            let partials = read_row(b, rows, task[0], totals);
            combination.combine(b, totals, &partials)
        })
    }
}
