//! Keeps objects alive without counting references on every path.
//!
//! Each operation that produces a reference owns a slot in the frame, which holds it until that operation runs again
//! or the function ends, however it ends. A value can outlive that only by being carried round a loop, so carried
//! references have slots too. An allocation in a loop finds last time's buffer in its slot, and reuses it if it can.

use crate::analysis::{each_use, may_release};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub fn hold_references(func: &Func) -> Option<Func> {
    let has_object = |op: &Op| {
        op.kind == OpKind::Keep || op.results.iter().chain(op.inits()).any(|&value| func.ty(value) == Ty::OBJECT)
    };
    func.any_op(func.body, has_object).then(|| {
        let mut holder = Holder {
            may_release: may_release(func),
            slots: 0,
            used: FxHashMap::default(),
            released_after: FxHashMap::default(),
        };
        holder.plan_releases(func, func.body);
        rebuild(func, &mut holder)
    })
}

struct Holder {
    /// If not, what is read from a list needs no slot.
    may_release: bool,
    slots: u32,
    /// The slots that each operation uses, in its region too.
    used: FxHashMap<OpId, Range<u32>>,
    /// The operations whose slots are no longer needed after each one.
    released_after: FxHashMap<OpId, Vec<OpId>>,
}

fn allocates(func: &Func, op: &Op) -> bool {
    let is_allocation = |op: &Op| matches!(op.kind, OpKind::Allocate { .. } | OpKind::Call(_) | OpKind::Launch(_));
    is_allocation(op) || op.region.is_some_and(|body| func.any_op(body, is_allocation))
}

impl Holder {
    /// Outside loops, memory is let go after its last use if more is allocated later.
    fn plan_releases(&mut self, func: &Func, region: RegionId) {
        let ops = &func.regions[region].ops;
        // For each pointer, the positions of the operations whose slots it may depend on.
        let (mut origins, mut last_use) = (FxHashMap::<Value, Vec<usize>>::default(), Vec::from_iter(0..ops.len()));
        for (at, op) in ops.iter().map(|&id| &func.ops[id]).enumerate() {
            let mut inherited = vec![at];
            each_use(func, op, &mut |value| inherited.extend(origins.get(&value).into_iter().flatten()));
            inherited.sort_unstable();
            inherited.dedup();
            inherited.iter().for_each(|&origin| last_use[origin] = at);
            origins.extend(
                op.results
                    .iter()
                    .filter(|&&result| func.lane(result).is_pointer())
                    .map(|&result| (result, inherited.clone())),
            );
            if let Some(body) = op.region.filter(|_| !op.kind.is_loop()) {
                self.plan_releases(func, body);
            }
        }
        if let End::Jump(_, values) = &func.regions[region].end {
            values
                .iter()
                .filter_map(|value| origins.get(value))
                .flatten()
                .for_each(|&origin| last_use[origin] = ops.len());
        }
        let last_allocation = ops.iter().rposition(|&id| allocates(func, &func.ops[id])).unwrap_or(0);
        for (&id, last_use) in ops.iter().zip(last_use).filter(|pair| pair.1 < last_allocation) {
            let op = &func.ops[id];
            if op.kind == OpKind::Keep || op.region.is_some_and(|body| func.any_op(body, |op| op.kind == OpKind::Keep))
            {
                continue;
            }
            self.released_after.entry(ops[last_use]).or_default().push(id);
        }
    }

    fn reserve(&mut self, count: usize) -> u32 {
        self.slots += count as u32;
        self.slots - count as u32
    }

    /// Takes all the new references before dropping the old, since they may have swapped places.
    fn hold(&mut self, b: &mut Builder, values: &[Value]) -> Values {
        let objects: Values = values.iter().copied().filter(|&value| b.ty(value) == Ty::OBJECT).collect();
        let first = self.reserve(objects.len());
        if let [object] = objects[..] {
            let slot = b.value(OpKind::Slot(first), &[], Ty::PTR);
            let zero = b.int(0);
            let held = b.read(slot, zero, Ty::OBJECT);
            let differs = b.compare(Compare::Ne, held, object);
            b.only_if(differs, &[], |b| b.call(&routines::REPLACE, &[slot, object]));
        } else if !objects.is_empty() {
            // Naming the last slot makes the frame large enough for them all.
            let (last, back) =
                (b.value(OpKind::Slot(self.slots - 1), &[], Ty::PTR), b.int(8 - 8 * objects.len() as i64));
            let args = [b.offset(last, back), b.spill(&objects), b.int(objects.len() as i64)];
            b.call(&routines::HOLD, &args);
        }
        objects
    }
}

impl Rewrite for Holder {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        self.used.insert(id, self.slots..self.slots);
        let op = &copier.source.ops[id];
        if op.kind == OpKind::Keep {
            let object = copier.get(b, op.operand());
            self.hold(b, &[object]);
            return true;
        }
        let OpKind::Allocate { zeroed, .. } = op.kind else { return false };
        let (bytes, slot) = (copier.get(b, op.args[0]), self.reserve(1));
        copier.bind(&op.results, &b.op(OpKind::Allocate { zeroed, slot }, &[bytes], &[Ty::OBJECT, Ty::PTR]));
        true
    }

    fn enter_loop(&mut self, b: &mut Builder, carried: &[Value]) {
        self.hold(b, carried);
    }

    fn follow(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) {
        let op = &copier.source.ops[id];
        if matches!(op.kind, OpKind::Call(_) | OpKind::Extern(..)) || (op.kind == OpKind::Read && self.may_release) {
            let results = copier.get_all(b, &op.results);
            for object in self.hold(b, &results).into_iter().filter(|_| op.kind != OpKind::Read) {
                b.call(&routines::RELEASE, &[object]);
            }
        }
        self.used.entry(id).and_modify(|slots| slots.end = self.slots);
        for slots in self.released_after.get(&id).into_iter().flatten().filter_map(|origin| self.used.get(origin)) {
            if !slots.is_empty() {
                let args = [b.value(OpKind::Slot(slots.start), &[], Ty::PTR), b.int(slots.len() as i64)];
                b.call(&routines::RELEASE_SLOTS, &args);
            }
        }
    }
}
