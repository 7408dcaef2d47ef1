//! Gives small arrays of constant extent a place in the frame instead of the heap.

use crate::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// `most_bytes` is the size of the largest such array.
pub fn stack_arrays(func: &Func, most_bytes: i64) -> Option<Func> {
    let mut sizes = FxHashMap::default();
    func.walk(func.body, &mut |id, op| {
        let bytes = constant_bytes(func, op).filter(|&bytes| bytes <= most_bytes && !outlives(func, op));
        sizes.extend(bytes.map(|bytes| (id, bytes as u32)));
    });
    (!sizes.is_empty()).then(|| rebuild(func, &mut Stacker { sizes }))
}

fn constant_bytes(func: &Func, op: &Op) -> Option<i64> {
    let OpKind::Alloc { .. } = op.kind else { return None };
    let itemsize = func.array_ty(op.results[0]).element.bytes();
    op.args.iter().try_fold(itemsize, |bytes, &extent| bytes.checked_mul(func.as_int(extent).filter(|&n| n >= 0)?))
}

/// Whether an array may still be in use when the function ends, or when the operation that made it runs again.
pub fn outlives(func: &Func, alloc: &Op) -> bool {
    let mut owners = SecondaryMap::<RegionId, Option<OpId>>::new();
    func.walk(func.body, &mut |id, op| op.region.into_iter().for_each(|region| owners[region] = Some(id)));
    let around: Vec<_> =
        std::iter::successors(Some(alloc.parent), |&region| owners[region].map(|op| func.ops[op].parent)).collect();
    let can_refer = |value: &Value| func.ty(*value) == Ty::OBJECT || func.ty(*value).as_array().is_some();
    let (mut holders, mut escapes) = (vec![alloc.results[0]], false);
    let mut next = 0;
    while let Some(&holder) = holders.get(next).filter(|_| !escapes) {
        let mut found = Vec::new();
        let mut crosses = |op: &Op, values: &[Value], found: &mut Vec<Value>| {
            let carried = &func.regions[op.body()].params[op.extents().len()..];
            for at in (0..values.len()).filter(|&at| values[at] == holder) {
                found.extend(op.results.get(at).into_iter().chain(carried.get(at)));
                escapes |= op.kind.is_loop() && around.contains(&op.body());
            }
        };
        let mut is_kept = false;
        func.walk(func.body, &mut |_, op| match op.kind {
            _ if !op.args.contains(&holder) => {}
            OpKind::Load | OpKind::Store | OpKind::Compare(_) => {}
            OpKind::Loop | OpKind::For { .. } => crosses(op, op.inits(), &mut found),
            OpKind::View(_) | OpKind::Restride | OpKind::Assemble | OpKind::Field(_) | OpKind::Select => {
                found.extend(op.results.iter().copied().filter(can_refer))
            }
            // A callee can keep an array only in a list or among its results.
            OpKind::Extern(..) | OpKind::Call(_) => {
                is_kept |= op.results.iter().any(can_refer) || op.args.iter().any(|&arg| func.ty(arg) == Ty::OBJECT)
            }
            _ => is_kept = true,
        });
        for (label, values) in func.jumps(func.body).filter(|jump| jump.1.contains(&holder)) {
            match owners[label] {
                Some(op) => crosses(&func.ops[op], values, &mut found),
                None => is_kept = true,
            }
        }
        found.retain(|value| !holders.contains(value));
        holders.extend(found);
        (escapes, next) = (escapes || is_kept, next + 1);
    }
    escapes
}

struct Stacker {
    sizes: FxHashMap<OpId, u32>,
}

impl Rewrite for Stacker {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (op, Some(&bytes)) = (&copier.source.ops[id], self.sizes.get(&id)) else { return false };
        let (shape, ty) = (copier.get_all(b, &op.args), copier.source.array_ty(op.results[0]));
        let start = [b.constant(Ty::OBJECT, 0), b.value(OpKind::Stack(bytes), &[], Ty::PTR)];
        let fields = [&start[..], &shape, &b.contiguous_strides(&shape, ty)].concat();
        let array = b.assemble(&fields, ty);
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
