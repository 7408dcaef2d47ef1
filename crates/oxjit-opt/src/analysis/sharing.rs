//! Which memory the passes of a threaded loop keep to themselves.

use super::{defined_in, root};
use oxjit_ir::*;

pub struct Sharing<'a> {
    func: &'a Func,
    /// The values that the loop defines, except those that every pass computes or looks up alike, as `rows[0]`.
    local: EntitySet<Value>,
    /// The values that are taken to differ from pass to pass.
    own: EntitySet<Value>,
}

impl<'a> Sharing<'a> {
    /// A position is a pass's own if it moves with the index, as `i` and `i * width + j` do. So is one that runs on
    /// from a start that the pass has looked up, as along a row of a sparse matrix.
    pub fn of(func: &'a Func, threaded: &Op) -> Sharing<'a> {
        let (mut local, mut own) = (defined_in(func, threaded.body()), EntitySet::new());
        own.extend(func.regions[threaded.body()].params[..threaded.extents().len()].iter().copied());
        let (mut derived, mut running) = (own.clone(), EntitySet::new());
        func.walk(threaded.body(), &mut |_, op| {
            let has = |set: &EntitySet<Value>| op.args.iter().any(|&arg| set.contains(arg));
            let is_repeatable = matches!(op.kind, OpKind::Read | OpKind::Index { .. })
                || (op.kind.effect() == Effect::Pure && !matches!(op.kind, OpKind::Extern(..) | OpKind::Device(_)));
            if is_repeatable && !has(&local) {
                op.results.iter().for_each(|&result| _ = local.remove(result));
            }
            let keeps_apart = matches!(
                op.kind,
                OpKind::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl | Binary::SMin | Binary::SMax, _)
                    | OpKind::Index { .. }
                    | OpKind::Cast(_)
                    | OpKind::View(_)
                    | OpKind::Restride
                    | OpKind::Offset
                    | OpKind::Extern(..)
            );
            let is_thread_number = op.calls(&routines::GET_THREAD_ID);
            let (is_derived, runs) = (has(&derived) || op.kind == OpKind::Scope, keeps_apart && has(&running));
            let is_slice = matches!(op.kind, OpKind::View(_))
                && is_derived
                && func.array_ty(op.results[0]).ndim == func.array_ty(op.args[0]).ndim;
            if (keeps_apart && has(&own)) || (runs && is_derived) || is_slice || is_thread_number {
                own.extend(op.results.iter().copied());
            }
            let params = op.region.into_iter().flat_map(|body| func.regions[body].params.iter().copied());
            let (indices, carried): (Vec<_>, Vec<_>) =
                params.enumerate().partition(|param| param.0 < op.extents().len());
            running.extend(indices.iter().map(|index| index.1).chain(op.results.iter().copied().filter(|_| runs)));
            // A counter that starts somewhere of the pass's own stays its own.
            own.extend(carried.iter().zip(op.inits()).filter(|pair| derived.contains(*pair.1)).map(|pair| pair.0.1));
            derived
                .extend(op.results.iter().copied().chain(carried.iter().map(|param| param.1)).filter(|_| is_derived));
        });
        Sharing { func, local, own }
    }

    /// Whether a value is the same in every pass.
    pub fn is_common(&self, value: Value) -> bool {
        !self.local.contains(value)
    }

    /// Whether other passes may touch this place: an array or a pointer, perhaps with an index or an offset.
    pub fn is_shared(&self, place: &[Value]) -> bool {
        self.is_common(root(self.func, place[0])) && !place.iter().any(|&value| self.own.contains(value))
    }
}
