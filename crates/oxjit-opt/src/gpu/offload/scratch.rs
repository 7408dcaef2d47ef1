//! A kernel has no heap. An array that each of its iterations makes, of one shape, becomes a slice of one made before
//! it.
//!
//! ```text
//! for.threads (%i < %n) {            %all = alloc %n, %width
//!   %work = alloc.zeroed %width  =>  for.threads (%i < %n) {
//! }                                    %work = view %all[%i], which is then cleared
//!                                    }
//! ```
//!
//! Each iteration has a slice of its own, so they stay independent. The extents are defined outside the kernel, and
//! [`Provenance::outlives`] shows that the array is dead before the same iteration makes it again.
//!
//! Left out: constant shapes, which `stack` takes, and shapes that differ between iterations, which are refused later.

use super::EachKernel;
use crate::analysis::{Provenance, Summaries, defined_in};
use crate::parallel::privatise::copy_for;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

pub fn hoist_scratch(func: &Func, summaries: &Summaries) -> Func {
    let provenance = Provenance::of(func, summaries);
    rebuild(
        func,
        &mut EachKernel(|b: &mut Builder, copier: &mut Copier, kernel: &Op| hoist(b, copier, kernel, &provenance)),
    )
}

fn hoist(b: &mut Builder, copier: &mut Copier, kernel: &Op, provenance: &Provenance) -> bool {
    let func = copier.source;
    let inside = defined_in(copier.source, kernel.body());
    let mut slices = Vec::new();
    let extents = copier.get_all(b, kernel.extents());
    let inits = copier.get_all(b, kernel.inits());
    func.walk(kernel.body(), &mut |id, op| {
        let is_fixed = op.args.iter().all(|&extent| func.bits(extent).is_some());
        let is_shared = !op.args.iter().any(|&extent| inside.contains(extent));
        if matches!(op.kind, OpKind::Alloc { .. }) && is_shared && !is_fixed && !provenance.outlives(id) {
            let ty = func.array_ty(op.result());
            let mut shape = vec![b.product(&extents)];
            // The check of the extents stays in the kernel.
            shape.extend(copier.get_all(b, &op.args).into_iter().map(|extent| b.binary_int(Binary::SMax, extent, 0)));
            let ty = Ty::Array(ArrayTy { ndim: ty.ndim + 1, ..ty });
            slices.push((id, b.value(OpKind::Alloc { zeroed: false }, &shape, ty)));
        }
    });
    if slices.is_empty() {
        return false;
    }
    let results = b.repeat(Schedule::Threads, &extents, &inits, |b, index, carried| {
        let iteration = b.ravel(index, &extents);
        copier.iteration(b, &mut Slicer { slices, iteration }, kernel, index, carried)
    });
    copier.bind(&kernel.results, &results);
    true
}

struct Slicer {
    slices: Vec<(OpId, Value)>,
    iteration: Value,
}

impl Rewrite for Slicer {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let Some(&(_, all)) = self.slices.iter().find(|slice| slice.0 == id) else { return false };
        let op = &copier.source.ops[id];
        let own = copy_for(b, all, self.iteration);
        crate::array::stack::clear_if_asked(b, op, own);
        copier.bind(&op.results, &[own]);
        true
    }
}
