//! Additions to elements that a kernel's passes share, as in `bins[label[i]] += 1`, become atomic. A copy of the array
//! for each thread, as on a CPU, would leave room for only a few threads.

use super::EachKernel;
use crate::parallel::privatise::{combiner, contended};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

pub fn add_atomically(func: &Func) -> Func {
    rebuild(func, &mut EachKernel(replace))
}

fn replace(b: &mut Builder, copier: &mut Copier, kernel: &Op) -> bool {
    let (func, arrays) = (copier.source, contended(copier.source, kernel));
    let only_adds = |&array: &Value| {
        func.array_ty(array).element.lane.bits() >= 32
            && matches!(combiner(func, kernel.body(), array), Some(Binary::Add | Binary::FAdd))
            && is_paired(func, kernel.body(), array)
    };
    if arrays.is_empty() || func.escapes(kernel.body()) || !arrays.iter().all(only_adds) {
        return false;
    }
    copier.reschedule(b, &mut Atomics(&arrays), kernel, Schedule::Threads);
    true
}

/// Whether each load of the array has one store after it, so that no amount is added twice.
fn is_paired(func: &Func, region: RegionId, array: Value) -> bool {
    let mut is_open = false;
    let fits = func.regions[region].ops.iter().map(|&id| &func.ops[id]).all(|op| match op.kind {
        OpKind::Load | OpKind::Store if op.args[0] == array => {
            is_open = !is_open;
            is_open == (op.kind == OpKind::Load)
        }
        _ => op.region.is_none_or(|body| is_paired(func, body, array)),
    });
    fits && !is_open
}

/// A load gives zero, so what is stored is the amount to add.
struct Atomics<'a>(&'a [Value]);

impl Rewrite for Atomics<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if !matches!(op.kind, OpKind::Load | OpKind::Store) || !self.0.contains(&op.args[0]) {
            return false;
        }
        let ArrayTy { element: Element { lane, .. }, ndim, .. } = copier.source.array_ty(op.args[0]);
        let args = copier.get_all(b, &op.args);
        let (index, amounts) = args[1..].split_at(ndim.into());
        let (data, offset) = (b.data(args[0]), b.element_offset(args[0], index));
        for (part, &amount) in (0..).zip(amounts) {
            let offset = b.binary_int(Binary::Add, offset, part * i64::from(lane.bytes()));
            let add = if lane.is_float() { Atomic::FAdd } else { Atomic::Add };
            b.value(OpKind::Atomic(add), &[data, offset, amount], Ty::Scalar(lane));
        }
        let zeros: Values = op.results.iter().map(|_| b.constant(Ty::Scalar(lane), 0)).collect();
        copier.bind(&op.results, &zeros);
        true
    }
}
