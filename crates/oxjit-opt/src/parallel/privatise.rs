//! Array reductions in threaded loops, such as `total += row` or `bins[label[i]] += 1`. Each task accumulates into a
//! copy of its own, and the copies are combined in order. A loop whose passes share elements in any other way would
//! race, so it runs in order.

use crate::analysis::{Reduction, Sharing, are_alike, conflict, defined_in, is_threaded, root};
use crate::parallel::place::task_range;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

const MOST_COPIES: i64 = 32;
/// The copies of one array together hold no more elements than this, unless there is only one.
const MOST_ELEMENTS: i64 = 1 << 23;

pub fn privatise(func: &Func) -> Option<Func> {
    let races = |op: &Op| is_threaded(op) && (!contended(func, op).is_empty() || conflict(func, op).is_some());
    func.any_op(func.body, races).then(|| rebuild(func, &mut Privatiser { in_task: false }))
}

fn place<'a>(func: &Func, access: &'a Op) -> &'a [Value] {
    &access.args[..=func.array_ty(access.args[0]).ndim.into()]
}

/// The arrays that a threaded loop both reads and writes at places that its passes may share.
pub fn contended(func: &Func, op: &Op) -> Vec<Value> {
    if !is_threaded(op) {
        return Vec::new();
    }
    let (sharing, mut read, mut written) = (Sharing::of(func, op), Vec::new(), Vec::new());
    func.walk(op.body(), &mut |_, op| {
        if matches!(op.kind, OpKind::Load | OpKind::Store) && sharing.is_shared(place(func, op)) {
            if op.kind == OpKind::Load { &mut read } else { &mut written }.push(op.args[0]);
        }
    });
    written.sort_unstable();
    written.dedup();
    written.retain(|&array| read.iter().any(|&other| are_alike(func, root(func, other), root(func, array))));
    written
}

/// How to combine copies of an array, if the loop does nothing with it but accumulate.
pub fn combiner(func: &Func, body: RegionId, array: Value) -> Option<Binary> {
    // The values that hold an element's running result, each with its place and part.
    let (mut running, mut found, mut fits) = (FxHashMap::<Value, (&[Value], usize)>::default(), None, true);
    func.walk(body, &mut |_, op| {
        let held: Vec<_> = op.args.iter().map(|arg| running.get(arg).copied()).collect();
        let touches = |&arg: &Value| func.ty(arg).as_array().is_some() && root(func, arg) == root(func, array);
        match (&op.kind, &held[..]) {
            (OpKind::Load, _) if op.args[0] == array && held.iter().all(Option::is_none) => {
                running.extend(op.results.iter().enumerate().map(|(part, &value)| (value, (place(func, op), part))))
            }
            (OpKind::Store, _) if op.args[0] == array => {
                let (index, parts) = held.split_at(place(func, op).len());
                let is_own = |(part, held): (usize, &Option<_>)| *held == Some((place(func, op), part));
                fits &= index.iter().all(Option::is_none) && parts.iter().enumerate().all(is_own);
            }
            (OpKind::Binary(step, _), [Some(element), None] | [None, Some(element)]) => {
                let combiner = Reduction::combiner(*step, usize::from(held[1].is_some()));
                fits &= combiner.is_some_and(|combiner| *found.get_or_insert(combiner) == combiner);
                running.insert(op.results[0], *element);
            }
            (OpKind::Select, [None, Some(element), other]) if *other == Some(*element) => {
                running.insert(op.results[0], *element);
            }
            (OpKind::Field(2..), _) => {}
            _ => fits &= held.iter().all(Option::is_none) && !op.args.iter().any(touches),
        }
    });
    let is_handed_on =
        func.jumps(body).any(|jump| jump.1.iter().any(|value| running.contains_key(value) || *value == array));
    found.filter(|_| fits && !is_handed_on)
}

struct Privatiser {
    in_task: bool,
}

impl Rewrite for Privatiser {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        if !is_threaded(op) {
            return false;
        }
        let (arrays, conflict) = (contended(func, op), conflict(func, op));
        if arrays.is_empty() && conflict.is_none() {
            copier.op(b, &mut Privatiser { in_task: true }, id);
            return true;
        }
        let inside = defined_in(func, op.body());
        let is_plain = conflict.is_none() && op.extents().len() == 1 && !func.escapes(op.body());
        let accumulator = |array| Some((array, combiner(func, op.body(), array).filter(|_| !inside.contains(array))?));
        let Some(found) = arrays.into_iter().map(accumulator).collect::<Option<Vec<_>>>().filter(|_| is_plain) else {
            let cause = conflict.unwrap_or("its passes read and write the same elements of an array");
            b.remark(RemarkKind::Race, format!("{cause}, so it runs in order"));
            copier.reschedule(b, self, op, Schedule::Ordered);
            return true;
        };
        // The loop around it has the threads, so copies would only cost time.
        if self.in_task {
            copier.reschedule(b, self, op, Schedule::Ordered);
            return true;
        }
        let (count, inits) = (copier.get(b, op.args[0]), copier.get_all(b, op.inits()));
        let (sources, mut tasks): (Values, _) =
            (found.iter().map(|found| found.0).collect(), b.binary_int(Binary::SMin, count, MOST_COPIES));
        let shared = copier.get_all(b, &sources);
        b.remark(RemarkKind::Threads, "each thread accumulates into its own copy of an array");
        for &array in &shared {
            // Setting up and combining the copies must not outweigh the loop, whose inner loops are taken to be long.
            let (shape, budget) = (b.shape(array), b.int(MOST_ELEMENTS));
            let is_flat = !crate::analysis::has_loop(copier.source, op.body());
            let (size, budget) =
                (b.product(&shape), if is_flat { b.binary(Binary::SMin, count, budget) } else { budget });
            let affordable = b.integer_divmod(budget, size, false).0;
            tasks = b.binary(Binary::SMin, tasks, affordable);
        }
        let tasks = b.binary_int(Binary::SMax, tasks, 1);
        let copies: Values = shared.iter().map(|&array| allocate_copies(b, array, tasks)).collect();
        let results = b.repeat(Schedule::Threads, &[tasks], &inits, |b, task, carried| {
            for ((&copies, &(source, combiner)), &array) in copies.iter().zip(&found).zip(&shared) {
                let own = copy_for(b, copies, task[0]);
                each_element(b, array, |b, index| {
                    let parts: Values = b.load(own, index).iter().map(|&part| neutral(b, combiner, part)).collect();
                    b.store(own, index, &parts);
                });
                copier.bind(&[source], &[own]);
            }
            let one = b.int(1);
            let (first, length) = task_range(b, count, tasks, task[0], one);
            b.repeat(Schedule::Ordered, &[length], carried, |b, step, carried| {
                let index = b.add(first, step[0]);
                copier.iteration(b, &mut Privatiser { in_task: true }, op, &[index], carried)
            })
        });
        copier.bind(&sources, &shared);
        copier.bind(&op.results, &results);
        for ((&copies, &(_, combiner)), &array) in copies.iter().zip(&found).zip(&shared) {
            b.repeat(Schedule::Ordered, &[tasks], &[], |b, task, _| {
                let own = copy_for(b, copies, task[0]);
                each_element(b, array, |b, index| combine_element(b, combiner, array, own, index));
                Values::new()
            });
        }
        true
    }
}

/// The value that changes nothing when it is combined with another. Only the type of `like` matters.
fn neutral(b: &mut Builder, combiner: Binary, like: Value) -> Value {
    let highest = (b.func.lane(like).mask() >> 1) as i64;
    match combiner {
        Binary::SMin => b.int_like(like, highest),
        Binary::SMax => b.int_like(like, !highest),
        Binary::UMin => b.int_like(like, -1),
        Binary::UMax => b.int_like(like, 0),
        Binary::FMin | Binary::FMinimum => b.float_like(like, f64::INFINITY),
        Binary::FMax | Binary::FMaximum => b.float_like(like, f64::NEG_INFINITY),
        _ => Reduction::identity(combiner, b, like),
    }
}

/// Stores nothing where the loop changed nothing: another thread that calls this function may own that element.
fn combine_element(b: &mut Builder, combiner: Binary, array: Value, copy: Value, index: &[Value]) {
    let (totals, parts) = (b.load(array, index), b.load(copy, index));
    let combined: Values = totals.iter().zip(parts).map(|(&total, part)| b.binary(combiner, total, part)).collect();
    let changes: Values = totals.iter().zip(&combined).map(|(&old, &new)| b.bits_differ(old, new)).collect();
    let has_changed = changes.into_iter().reduce(|one, other| b.binary(Binary::Or, one, other));
    b.only_if(has_changed.expect("an element has a part"), &[], |b| {
        b.store(array, index, &combined);
        Values::new()
    });
}

fn allocate_copies(b: &mut Builder, array: Value, tasks: Value) -> Value {
    let (shape, ty) = (b.shape(array), b.func.array_ty(array));
    let ty = ArrayTy { ndim: ty.ndim + 1, layout: Layout::C, ..ty };
    b.value(OpKind::Alloc { zeroed: false }, &[&[tasks], &shape[..]].concat(), Ty::Array(ty))
}

/// One slice of an array, along its first axis.
pub fn copy_for(b: &mut Builder, copies: Value, task: Value) -> Value {
    let shape = b.shape(copies);
    let mut maps = vec![AxisMap { axis: None, start: task, step: b.int(0) }];
    maps.extend((0..shape.len() - 1).map(|axis| b.whole_axis(axis)));
    b.view(copies, &shape[1..], &maps, Layout::C)
}

fn each_element(b: &mut Builder, array: Value, visit: impl FnOnce(&mut Builder, &[Value])) {
    let shape = b.shape(array);
    b.repeat(Schedule::Independent, &shape, &[], |b, index, _| {
        visit(b, index);
        Values::new()
    });
}
