//! Gives small arrays of constant extent a place in the frame instead of the heap, by escape analysis.
//!
//! ```text
//! %small: i64[1d c] = alloc.zeroed 3      %data = stack.24
//!                                     =>  %small = assemble 0:object, %data, 3, 8
//!                                         for.independent (%i < 3) { store %small, %i, 0 }
//! ```
//!
//! The operation's one piece of the frame serves each time that it runs. That is safe if the last array is dead by
//! then, and when the function ends: [`Provenance::outlives`] shows that it is not returned, stored, kept by a callee
//! or carried round a loop that holds the operation. A task is a function, so each thread has a frame of its own.
//!
//! Left out: extents that are only bounded, and arrays that are carried round their loop.

use crate::analysis::{Provenance, Summaries};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;

/// `max_bytes` is the size of the largest such array.
pub fn stack_arrays(func: &Func, summaries: &Summaries, max_bytes: i64) -> Option<Func> {
    let mut sizes = FxHashMap::default();
    let provenance = LazyCell::new(|| Provenance::of(func, summaries));
    func.walk(func.body, &mut |id, op| {
        let bytes = constant_bytes(func, op).filter(|&bytes| bytes <= max_bytes && !provenance.outlives(id));
        sizes.extend(bytes.map(|bytes| (id, bytes as u32)));
    });
    (!sizes.is_empty()).then(|| rebuild(func, &mut Stacker { sizes }))
}

fn constant_bytes(func: &Func, op: &Op) -> Option<i64> {
    let OpKind::Alloc { .. } = op.kind else { return None };
    let itemsize = func.array_ty(op.result()).element.bytes();
    op.args.iter().try_fold(itemsize, |bytes, &extent| bytes.checked_mul(func.as_int(extent).filter(|&n| n >= 0)?))
}

struct Stacker {
    sizes: FxHashMap<OpId, u32>,
}

impl Rewrite for Stacker {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let Some(&bytes) = self.sizes.get(&id) else { return false };
        let op = &copier.source.ops[id];
        let shape = copier.get_all(b, &op.args);
        let ty = copier.source.array_ty(op.result());
        let start = [b.constant(Ty::OBJECT, 0), b.value(OpKind::Stack(bytes), &[], Ty::PTR)];
        let array = b.contiguous_array(start, &shape, ty);
        b.remark(RemarkKind::Allocates, "it is small and of constant shape, so it needs no heap");
        clear_if_asked(b, op, array);
        copier.bind(&op.results, &[array]);
        true
    }
}

/// Zeroes the array that takes the place of an allocation, if that would have been.
pub fn clear_if_asked(b: &mut Builder, op: &Op, array: Value) {
    let shape = b.shape(array);
    let ty = b.func.array_ty(array);
    if op.kind == (OpKind::Alloc { zeroed: true }) {
        let zeros = vec![b.constant(Ty::Scalar(ty.element.lane), 0); ty.element.parts.into()];
        b.repeat(Schedule::Independent, &shape, &[], |b, index, _| {
            b.store(array, index, &zeros);
            Values::new()
        });
    }
}
