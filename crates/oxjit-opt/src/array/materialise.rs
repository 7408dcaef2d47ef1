//! Turns the maps that fusion left, and assignments to arrays, into loops that store.
//!
//! An assignment must read its operands as they were. Where they may overlap its target, a run-time test sends the
//! same loop's stores to a temporary, which is then copied over.

use crate::analysis::{Affine, Sharing, has_call, is_threaded, may_alias, root};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use smallvec::smallvec;

/// Without a `heap`, an overlap that needs a temporary of unknown size raises instead.
pub fn materialise(func: &Func, heap: bool) -> Option<Func> {
    func.any_op(func.body, |op| matches!(op.kind, OpKind::Map { .. } | OpKind::Fill { .. }))
        .then(|| rebuild(func, &mut Materialiser { heap, sharing: None, func }))
}

struct Materialiser<'a> {
    heap: bool,
    /// Of the outermost threaded loop that is being copied.
    sharing: Option<Sharing<'a>>,
    func: &'a Func,
}

impl Rewrite for Materialiser<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if is_threaded(op) && self.sharing.is_none() {
            self.sharing = Some(Sharing::of(self.func, &self.func.ops[id]));
            copier.op(b, self, id);
            self.sharing = None;
            return true;
        }
        let (OpKind::Map { threads } | OpKind::Fill { threads }) = op.kind else { return false };
        let extents = copier.get_all(b, op.extents());
        let schedule = if threads { Schedule::Threads } else { Schedule::Independent };
        // Each thread will accumulate into a copy of its own, which no other array overlaps.
        let is_private =
            op.results.is_empty() && self.sharing.as_ref().is_some_and(|sharing| sharing.is_shared(&op.args[..1]));
        let heap = self.heap;
        let mut store_all = |b: &mut Builder, copier: &mut Copier, array: Value| {
            b.repeat(schedule, &extents, &[], |b, index, _| {
                if let Some(element) = copier.inline(b, self, op.body(), index) {
                    b.store(array, index, &element);
                }
                Values::new()
            });
        };
        if let [result] = op.results[..] {
            let array = b.value(OpKind::Alloc { zeroed: false }, &extents, copier.source.ty(result));
            store_all(b, copier, array);
            copier.bind(&op.results, &[array]);
            return true;
        }
        let target = copier.get(b, op.args[0]);
        let overlaps = overlaps(b, copier, op, target, is_private);
        let is_fixed = extents.iter().all(|&extent| b.func.bits(extent).is_some());
        let can_stage = heap || is_fixed || threads;
        if !can_stage {
            let (apart, message) = (b.not(overlaps), "device code cannot assign to an array that overlaps the source");
            b.check(apart, Site::plain("ValueError", message), &[]);
        }
        if !can_stage || b.func.as_bool(overlaps) == Some(false) {
            store_all(b, copier, target);
            return true;
        }
        let ty = b.func.array_ty(target);
        let loose = b.relabel(target, Layout::Any);
        let own = b.fields(loose);
        let fields = b.only_if(overlaps, &own, |b| {
            let temporary =
                b.value(OpKind::Alloc { zeroed: false }, &extents, Ty::Array(ArrayTy { layout: Layout::C, ..ty }));
            b.fields(temporary)
        });
        let staged = b.assemble(&fields, b.func.array_ty(loose));
        store_all(b, copier, staged);
        b.only_if(overlaps, &[], |b| {
            if !heap {
                return b.repeat(schedule, &extents, &[], |b, index, _| {
                    let element = b.load(staged, index);
                    b.store(target, index, &element);
                    Values::new()
                });
            }
            let sizes = [b.int(ty.ndim.into()), b.int(ty.element.bytes())];
            b.call(&routines::COPY_ARRAY, &[target, staged, sizes[0], sizes[1]])
        });
        true
    }
}

/// The memory that a loop touches through one array: where it starts, and how each index moves it.
struct Sweep {
    start: Value,
    strides: Values,
    extents: Values,
    itemsize: i64,
}

impl Sweep {
    fn whole(b: &mut Builder, array: Value) -> Sweep {
        let (data, itemsize) = (b.data(array), b.func.array_ty(array).element.bytes());
        Sweep {
            start: b.cast(Cast::Bits, data, Lane::I64),
            strides: b.strides(array),
            extents: b.shape(array),
            itemsize,
        }
    }

    /// The lowest address, and the one past the highest.
    fn bounds(&self, b: &mut Builder) -> (Value, Value) {
        let (mut low, mut high) = (self.start, b.binary_int(Binary::Add, self.start, self.itemsize));
        for (&stride, &extent) in self.strides.iter().zip(&self.extents) {
            let last = b.binary_int(Binary::Sub, extent, 1);
            let reach = b.mul(last, stride);
            let (back, forth) = (b.binary_int(Binary::SMin, reach, 0), b.binary_int(Binary::SMax, reach, 0));
            (low, high) = (b.add(low, back), b.add(high, forth));
        }
        (low, high)
    }

    fn is_same(&self, b: &mut Builder, other: &Sweep) -> Value {
        let comparable = b.bool(self.itemsize == other.itemsize && self.extents == other.extents);
        let pairs = self.strides.iter().zip(&other.strides).chain([(&self.start, &other.start)]);
        pairs.fold(comparable, |all, (&x, &y)| {
            let equal = b.compare(Compare::Eq, x, y);
            b.and(all, equal)
        })
    }
}

/// Whether an iteration may read what another one stores.
fn overlaps(b: &mut Builder, copier: &Copier, fill: &Op, target: Value, is_private: bool) -> Value {
    let func = copier.source;
    let (affine, mut loads) = (Affine::of(func, fill), Vec::new());
    func.walk(fill.body(), &mut |_, op| {
        let meets = |array| {
            if is_private {
                root(func, array) == root(func, fill.args[0])
            } else {
                may_alias(func, array, fill.args[0])
            }
        };
        loads.extend((op.kind == OpKind::Load && meets(op.args[0])).then_some(op))
    });
    let takes_array = |op: &Op| op.args.iter().any(|&arg| func.ty(arg).as_array().is_some());
    let is_opaque = has_call(func, fill.body())
        && func.any_op(fill.body(), |op| op.kind.effect() == Effect::Writes && takes_array(op));
    let mut any = b.bool(is_opaque || loads.iter().any(|load| affine.is_inside(load.args[0])));
    for load in loads.into_iter().filter(|load| !affine.is_inside(load.args[0])) {
        let (written, array, index) = (Sweep::whole(b, target), copier.get(b, load.args[0]), &load.args[1..]);
        let mut read = Sweep::whole(b, array);
        let mut in_step = b.bool(false);
        if index.iter().all(|&position| affine.is_affine(position)) {
            let origin: Values = smallvec![b.int(0); written.extents.len()];
            let first: Values = index.iter().map(|&position| affine.at(b, copier, position, &origin)).collect();
            let mut stride = |axis: usize| {
                let steps: Values = index.iter().map(|&position| affine.stride(b, copier, position, axis)).collect();
                b.element_offset(array, &steps)
            };
            let (strides, offset) = ((0..origin.len()).map(&mut stride).collect(), b.element_offset(array, &first));
            read = Sweep { start: b.add(read.start, offset), strides, extents: written.extents.clone(), ..read };
            in_step = if is_same_element(b, copier, &affine, target, load) {
                b.bool(true)
            } else {
                read.is_same(b, &written)
            };
        }
        let ((low, high), (other_low, other_high)) = (written.bounds(b), read.bounds(b));
        let (starts_before, ends_after) =
            (b.compare(Compare::SLt, other_low, high), b.compare(Compare::SLt, low, other_high));
        let (meet, out_of_step) = (b.and(starts_before, ends_after), b.not(in_step));
        let clash = b.and(meet, out_of_step);
        any = b.or(any, clash);
    }
    any
}

/// Whether a load plainly reads the very element that the assignment is about to store.
fn is_same_element(b: &mut Builder, copier: &Copier, affine: &Affine, target: Value, load: &Op) -> bool {
    let (mark, extents, array) = (b.mark(), b.shape(target), copier.get(b, load.args[0]));
    let (_, index, _) = b.open_loop(&extents, &[]);
    let position: Values = load.args[1..].iter().map(|&position| affine.at(b, copier, position, &index)).collect();
    // The builder makes equal loads once.
    let is_same = b.load(target, &index) == b.load(array, &position);
    b.abandon(mark);
    is_same
}
