//! Bufferisation: turns the maps that fusion left, and assignments to arrays, into loops that store.
//!
//! ```text
//! fill %to (%i < %n) {            %staged = if %overlaps { alloc %n } else { %to }
//!   yield (load %source, %i)  =>  for.independent (%i < %n) { store %staged, %i, (load %source, %i) }
//! }                               if %overlaps { extern "oxjit_copy_array" %to, %staged }
//! ```
//!
//! A map stores to a new array, which its region cannot read. An assignment must read its operands as they were. That
//! holds in place if each load is of other bytes than the target's, or of just the element that its iteration is about
//! to store, in a target whose elements are distinct. Where that is not proved, a test in bytes at run time sends the
//! stores to a temporary. Any other read that may reach the target always does. A region that stores to shared memory
//! or draws random numbers runs in order.
//!
//! Left out: device code has no heap, so it raises where it would need a temporary of unknown size, and it takes a
//! target's elements to be distinct.

use crate::analysis::overlap::{Accesses, overlaps_itself};
use crate::analysis::{Origin, Provenance, ScalarEvolution, Source, Summaries, Touch, may_alias, root, source};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use std::cell::OnceCell;

/// Without a `heap`, an overlap that needs a temporary of unknown size raises instead.
pub fn materialise(func: &Func, summaries: &Summaries, heap: bool) -> Option<Func> {
    func.any_op(func.body, |op| matches!(op.kind, OpKind::Map { .. } | OpKind::Fill { .. }))
        .then(|| rebuild(func, &mut Materialiser { heap, func, summaries, provenance: OnceCell::new() }))
}

struct Materialiser<'a> {
    heap: bool,
    func: &'a Func,
    summaries: &'a Summaries,
    provenance: OnceCell<Provenance<'a>>,
}

impl Materialiser<'_> {
    fn provenance(&self) -> &Provenance<'_> {
        self.provenance.get_or_init(|| Provenance::of(self.func, self.summaries))
    }

    fn may_alias(&self, one: Value, other: Value) -> bool {
        let is_hidden = |value| source(self.func, root(self.func, value)) == Source::Unknown;
        let by_provenance =
            || self.provenance().may_meet(&self.provenance().origins(one), &self.provenance().origins(other));
        may_alias(self.func, one, other) && (!(is_hidden(one) || is_hidden(other)) || by_provenance())
    }

    /// Whether an iteration may read what another one stores.
    fn overlaps(&self, b: &mut Builder, copier: &Copier, fill: &Op, target: Value) -> Value {
        let evolution = ScalarEvolution::of(self.func, fill);
        let mut any = b.bool(false);
        self.func.walk(fill.body(), &mut |_, op| {
            self.summaries.touches(self.func, op, &mut |touch, _| {
                let provenance = || self.provenance();
                let meets = |origins: &[_]| provenance().may_meet(origins, &provenance().origins(fill.array()));
                let clash = match touch {
                    Touch::One(array) if op.kind == OpKind::Load && self.may_alias(array, fill.array()) => {
                        let is_overwritten = Accesses { copier, evolution: &evolution }.is_overwritten(b, op, target);
                        let repeats = if self.heap { overlaps_itself(b, copier, fill.array()) } else { b.bool(false) };
                        b.or(is_overwritten, repeats)
                    }
                    Touch::One(value) | Touch::Whole(value) => {
                        b.bool(self.func.ty(value).as_array().is_some() && self.may_alias(value, fill.array()))
                    }
                    Touch::Reachable(value) => b.bool(meets(&provenance().reach(provenance().origins(value)))),
                    Touch::Outside | Touch::Anything => b.bool(meets(&[Origin::Outside])),
                    Touch::Generator(_) => b.bool(false),
                };
                any = b.or(any, clash);
            })
        });
        any
    }

    /// The elements of a map are independent unless making one stores to shared memory, or draws.
    fn schedule(&self, id: OpId, threads: bool) -> Schedule {
        let func = self.func;
        let body = self.func.ops[id].body();
        let is_shared = |origin| !matches!(origin, Origin::Made(made) if func.ops[made].parent >= body);
        let has_effect = |op: &Op| {
            let mut has_effect = self.summaries.draws(op);
            self.summaries.touches(func, op, &mut |touch, is_write| {
                has_effect |= is_write
                    && match touch {
                        Touch::One(value) | Touch::Whole(value) => {
                            self.provenance().origins(value).into_iter().any(is_shared)
                        }
                        _ => true,
                    }
            });
            has_effect && !matches!(op.kind, OpKind::Atomic(_))
        };
        if self.heap && func.effect(body) == Effect::Writes && func.any_op(body, has_effect) {
            Schedule::Ordered
        } else if threads {
            Schedule::Threads
        } else {
            Schedule::Independent
        }
    }
}

impl Rewrite for Materialiser<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let (OpKind::Map { threads } | OpKind::Fill { threads }) = op.kind else { return false };
        let extents = copier.get_all(b, op.extents());
        let schedule = self.schedule(id, threads);
        let overlaps = op.results.is_empty().then(|| {
            let target = copier.get(b, op.array());
            (target, self.overlaps(b, copier, op, target))
        });
        let heap = self.heap;
        let mut store_all = |b: &mut Builder, copier: &mut Copier, array: Value| {
            b.repeat(schedule, &extents, &[], |b, index, _| {
                if let Some(element) = copier.inline(b, self, op.body(), index) {
                    b.store(array, index, &element);
                }
                Values::new()
            });
        };
        let Some((target, overlaps)) = overlaps else {
            let array = b.value(OpKind::Alloc { zeroed: false }, &extents, copier.source.ty(op.result()));
            store_all(b, copier, array);
            copier.bind(&op.results, &[array]);
            return true;
        };
        let is_fixed = extents.iter().all(|&extent| b.func.bits(extent).is_some());
        let can_stage = heap || is_fixed || threads;
        if !can_stage {
            let apart = b.not(overlaps);
            let message = "device code cannot assign to an array that overlaps the source";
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
