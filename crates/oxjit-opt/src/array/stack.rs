//! Gives small arrays of constant extent a place in the frame instead of the heap.

use crate::analysis::region_owners;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::LazyCell;

/// `most_bytes` is the size of the largest such array.
pub fn stack_arrays(func: &Func, most_bytes: i64) -> Option<Func> {
    let (mut sizes, lifetimes) = (FxHashMap::default(), LazyCell::new(|| Lifetimes::of(func)));
    func.walk(func.body, &mut |id, op| {
        let bytes = constant_bytes(func, op).filter(|&bytes| bytes <= most_bytes && !lifetimes.outlives(op));
        sizes.extend(bytes.map(|bytes| (id, bytes as u32)));
    });
    (!sizes.is_empty()).then(|| rebuild(func, &mut Stacker { sizes }))
}

fn constant_bytes(func: &Func, op: &Op) -> Option<i64> {
    let OpKind::Alloc { .. } = op.kind else { return None };
    let itemsize = func.array_ty(op.results[0]).element.bytes();
    op.args.iter().try_fold(itemsize, |bytes, &extent| bytes.checked_mul(func.as_int(extent).filter(|&n| n >= 0)?))
}

/// Where each array of a function can go.
pub struct Lifetimes<'a> {
    func: &'a Func,
    owners: SecondaryMap<RegionId, Option<OpId>>,
    /// The operations that take each reference, and the jumps that pass it.
    users: FxHashMap<Value, Vec<&'a Op>>,
    jumps: FxHashMap<Value, Vec<(RegionId, &'a Values)>>,
}

fn can_refer(func: &Func, value: Value) -> bool {
    func.ty(value) == Ty::OBJECT || func.ty(value).as_array().is_some()
}

impl<'a> Lifetimes<'a> {
    pub fn of(func: &'a Func) -> Lifetimes<'a> {
        let mut found =
            Lifetimes { func, owners: region_owners(func), users: FxHashMap::default(), jumps: FxHashMap::default() };
        let references = |values: &'a Values| values.iter().copied().filter(|&value| can_refer(func, value));
        func.walk(func.body, &mut |_, op| {
            references(&op.args).for_each(|value| found.users.entry(value).or_default().push(op));
        });
        for jump in func.jumps(func.body) {
            references(jump.1).for_each(|value| found.jumps.entry(value).or_default().push(jump));
        }
        found
    }

    /// Whether an array may still be in use when the function ends, or when the operation that made it runs again.
    pub fn outlives(&self, alloc: &Op) -> bool {
        let (func, owners) = (self.func, &self.owners);
        let around: Vec<_> =
            std::iter::successors(Some(alloc.parent), |&region| owners[region].map(|op| func.ops[op].parent)).collect();
        let (mut holders, mut seen) = (vec![alloc.results[0]], FxHashSet::default());
        while let Some(holder) = holders.pop() {
            if !seen.insert(holder) {
                continue;
            }
            // True if it is carried round a loop that the allocation is in.
            let crosses = |op: &Op, values: &[Value], holders: &mut Vec<Value>| {
                let carried = &func.regions[op.body()].params[op.extents().len()..];
                for at in (0..values.len()).filter(|&at| values[at] == holder) {
                    holders.extend(op.results.get(at).into_iter().chain(carried.get(at)));
                }
                op.kind.is_loop() && around.contains(&op.body())
            };
            let is_kept = self.users.get(&holder).into_iter().flatten().any(|op| match op.kind {
                OpKind::Load | OpKind::Store | OpKind::Compare(_) => false,
                OpKind::Loop | OpKind::For { .. } => crosses(op, op.inits(), &mut holders),
                OpKind::View(_) | OpKind::Restride | OpKind::Assemble | OpKind::Field(_) | OpKind::Select => {
                    holders.extend(op.results.iter().filter(|&&result| can_refer(func, result)));
                    false
                }
                // A callee can keep an array only in a list or among its results.
                OpKind::Extern(..) | OpKind::Call(_) => {
                    op.results.iter().any(|&result| can_refer(func, result))
                        || op.args.iter().any(|&arg| func.ty(arg) == Ty::OBJECT)
                }
                _ => true,
            });
            let mut jumps = self.jumps.get(&holder).into_iter().flatten();
            if is_kept
                || jumps.any(|&(to, values)| owners[to].is_none_or(|op| crosses(&func.ops[op], values, &mut holders)))
            {
                return true;
            }
        }
        false
    }
}

struct Stacker {
    sizes: FxHashMap<OpId, u32>,
}

impl Rewrite for Stacker {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (op, Some(&bytes)) = (&copier.source.ops[id], self.sizes.get(&id)) else { return false };
        let (shape, ty) = (copier.get_all(b, &op.args), copier.source.array_ty(op.results[0]));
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
    let (shape, ty) = (b.shape(array), b.func.array_ty(array));
    if op.kind == (OpKind::Alloc { zeroed: true }) {
        let zeros = vec![b.constant(Ty::Scalar(ty.element.lane), 0); ty.element.parts.into()];
        b.repeat(Schedule::Independent, &shape, &[], |b, index, _| {
            b.store(array, index, &zeros);
            Values::new()
        });
    }
}
