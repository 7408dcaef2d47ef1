//! Array reductions in threaded loops, such as `total += row` or `bins[label[i]] += 1`. Each task accumulates into a
//! copy of its own, and the copies are combined in order.

use crate::analysis::{Affine, Growth, Reduction, root};
use crate::copy::{Copier, Plain, Rewrite, rebuild};
use crate::place::task_range;
use oxjit_ir::*;

const MOST_COPIES: i64 = 32;
/// The copies of one array together hold no more elements than this, unless there is only one.
const MOST_ELEMENTS: i64 = 1 << 23;

pub fn privatise(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| !accumulators(func, op).is_empty()).then(|| rebuild(func, &mut Privatiser))
}

/// The arrays that a threaded loop only accumulates into, at places that its index does not keep apart.
fn accumulators(func: &Func, op: &Op) -> Vec<(Value, Binary)> {
    if op.kind != (OpKind::For { rank: 1, schedule: Schedule::Threads }) || func.escapes(op.body()) {
        return Vec::new();
    }
    let (affine, mut stores) = (Affine::new(func, op, |_, _| true), Vec::new());
    func.walk(op.body(), &mut |_, op| {
        stores.extend((op.kind == OpKind::Store && !affine.is_inside(op.args[0])).then_some(op))
    });
    let mut arrays: Vec<Value> = stores.iter().map(|store| store.args[0]).collect();
    arrays.sort_unstable();
    arrays.dedup();
    let index = func.regions[op.body()].params[0];
    let accumulator = |array: Value| {
        let ndim = usize::from(func.array_ty(array).ndim);
        let own: Vec<_> = stores.iter().filter(|store| store.args[0] == array).collect();
        let is_apart =
            |store: &&&Op| store.args[1..=ndim].iter().any(|&position| follows(func, &affine, position, index, 16));
        let updates: Vec<_> = own.iter().map(|store| update(func, store, ndim)).collect::<Option<_>>()?;
        let combiner = updates.first().filter(|first| updates.iter().all(|other| other.0 == first.0))?.0;
        let (mut array_uses, mut old_uses) = (0, 0);
        func.walk(op.body(), &mut |_, op| {
            let touches = |&arg: &Value| func.ty(arg).as_array().is_some() && root(func, arg) == root(func, array);
            array_uses += usize::from(!matches!(op.kind, OpKind::Field(2..)) && op.args.iter().any(touches));
        });
        func.each_use(op.body(), &mut |value| {
            old_uses += usize::from(updates.iter().any(|update| update.1.contains(&value)))
        });
        let is_only_updated =
            array_uses == 2 * own.len() && old_uses == updates.iter().map(|update| update.1.len()).sum();
        (is_only_updated && !own.iter().all(is_apart)).then_some((array, combiner))
    };
    arrays.into_iter().filter_map(accumulator).collect()
}

/// Whether a position moves with the loop's index, as `i` or `i * width + j` do.
fn follows(func: &Func, affine: &Affine, position: Value, index: Value, depth: u32) -> bool {
    let is_linear =
        |op: &&Op| matches!(op.kind, OpKind::Binary(Binary::Add | Binary::Sub | Binary::Mul, _) | OpKind::Index { .. });
    let through =
        func.def_op(position).filter(is_linear).filter(|_| depth > 0 && affine.growth(position) > Growth::Invariant);
    position == index
        || through.is_some_and(|op| op.args.iter().any(|&arg| follows(func, affine, arg, index, depth - 1)))
}

/// For a store of `old <op> x` where `old` was loaded from the same place: how to combine copies, and `old`.
fn update(func: &Func, store: &Op, ndim: usize) -> Option<(Binary, Values)> {
    let (place, parts) = store.args.split_at(1 + ndim);
    let step = |(part, &new): (usize, &Value)| {
        let (op, x, y) = func.as_binary(new)?;
        let is_old = |value| {
            func.def_op(value)
                .is_some_and(|load| load.kind == OpKind::Load && *load.args == *place && load.results[part] == value)
        };
        let position = [x, y].into_iter().position(is_old)?;
        let combiner = Reduction::combiner(op, position)?;
        matches!(combiner, Binary::Add | Binary::FAdd | Binary::Mul | Binary::FMul)
            .then_some((combiner, [x, y][position]))
    };
    let steps: Vec<_> = parts.iter().enumerate().map(step).collect::<Option<_>>()?;
    steps.iter().all(|step| step.0 == steps[0].0).then(|| (steps[0].0, steps.iter().map(|step| step.1).collect()))
}

struct Privatiser;

impl Rewrite for Privatiser {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let found = accumulators(copier.source, op);
        if found.is_empty() {
            return false;
        }
        let (count, inits) = (copier.get(b, op.args[0]), copier.get_all(b, op.inits()));
        let (sources, mut tasks): (Values, _) =
            (found.iter().map(|found| found.0).collect(), b.binary_int(Binary::SMin, count, MOST_COPIES));
        let shared = copier.get_all(b, &sources);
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
                    let parts: Values =
                        b.load(own, index).iter().map(|&part| Reduction::identity(combiner, b, part)).collect();
                    b.store(own, index, &parts);
                });
                copier.bind(&[source], &[own]);
            }
            let (first, length) = task_range(b, count, tasks, task[0], 1);
            b.repeat(Schedule::Ordered, &[length], carried, |b, step, carried| {
                let index = b.add(first, step[0]);
                copier.iteration(b, &mut Plain, op, &[index], carried)
            })
        });
        copier.bind(&sources, &shared);
        copier.bind(&op.results, &results);
        for ((&copies, &(_, combiner)), &array) in copies.iter().zip(&found).zip(&shared) {
            b.repeat(Schedule::Ordered, &[tasks], &[], |b, task, _| {
                let own = copy_for(b, copies, task[0]);
                each_element(b, array, |b, index| {
                    let pairs = b.load(array, index).into_iter().zip(b.load(own, index));
                    let parts: Values = pairs.map(|(total, part)| b.binary(combiner, total, part)).collect();
                    b.store(array, index, &parts);
                });
                Values::new()
            });
        }
        true
    }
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
