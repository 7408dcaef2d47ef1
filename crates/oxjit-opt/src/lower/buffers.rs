//! Keeps objects alive without counting references on every path.
//!
//! ```text
//! %owner, %data = allocate n               %owner, %data = allocate.slot0 n
//! %list = call @f %owner, %data       =>   %list = call @f %owner, %data
//! ...                                      adopt slot1, %list; release_slots slot0
//! ```
//!
//! Each operation that produces a reference owns a slot in the frame, which holds it until that operation runs again
//! or the function ends, however it ends. A value can outlive that only by being carried round a loop, so carried
//! references have slots too. What is read from a list needs one only if something in the function may free objects,
//! as any callback may. A loop that neither makes nor frees objects, such as a walk down a tree, holds nothing while it
//! runs, and only what it gives afterwards.
//!
//! A slot is emptied sooner, after the last use of any pointer that may come from it, if more is allocated later. In a
//! loop an allocation finds last time's buffer in its slot and reuses it, so there only large buffers are let go, and
//! only if an iteration makes several.
//!
//! Left out: reuse of one operation's buffer by another, and the early release of whatever a `Keep` holds.

use crate::analysis::{arrivals, each_use, has_loop, incoming, keeps, may_release, region_owners};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub fn hold_references(func: &Func) -> Option<Func> {
    let has_object = |op: &Op| {
        op.kind == OpKind::Keep || op.results.iter().chain(op.inits()).any(|&value| func.ty(value) == Ty::OBJECT)
    };
    func.any_op(func.body, has_object).then(|| {
        let mut planner = Planner { func, owners: region_owners(func), releases: FxHashMap::default() };
        planner.region(func.body, Repetition::Once);
        let may_release = may_release(func);
        let releases = planner.releases;
        let mut borrowing = EntitySet::new();
        find_borrowing(func, func.body, may_release, &mut borrowing);
        let used = FxHashMap::default();
        rebuild(func, &mut Holder { may_release, borrowing, next_borrows: false, slots: 0, used, releases })
    })
}

/// Adds the regions of each operation whose loops need hold nothing.
fn find_borrowing(func: &Func, region: RegionId, may_release: bool, found: &mut EntitySet<RegionId>) {
    for op in func.regions[region].ops.iter().map(|&id| &func.ops[id]) {
        match op.region {
            Some(body) if can_borrow(func, op, may_release) => found.extend(func.nest(body)),
            Some(body) => find_borrowing(func, body, may_release, found),
            None => {}
        }
    }
}

/// Nothing dies while such an operation runs. If something may die later, whatever it gives must be held then.
fn can_borrow(func: &Func, op: &Op, may_release: bool) -> bool {
    let body = op.body();
    let may_free = |inner: &Op| match &inner.kind {
        OpKind::Extern(callee) => callee.may_free() || allocations(func, inner) > 0,
        kind => matches!(kind, OpKind::Allocate { .. } | OpKind::Call(_) | OpKind::Launch(_) | OpKind::Keep),
    };
    let is_own_pointer = |&value: &Value| func.lane(value).is_pointer() && func.home(value) >= Some(body);
    let gives_only_objects = || {
        op.results.iter().all(|&result| func.lane(result) != Lane::Ptr)
            && func.jumps(body).all(|(label, values)| label >= body || !values.iter().any(is_own_pointer))
    };
    (op.kind.is_loop() || has_loop(func, body))
        && !func.any_op(body, may_free)
        && (!may_release || gives_only_objects())
}

#[derive(Clone, Copy, PartialEq)]
enum Repetition {
    Once,
    /// In a loop that allocates little.
    Reusing,
    Releasing,
}

/// The slots of an operation are no longer needed.
struct Release {
    of: OpId,
    only_large: bool,
}

struct Planner<'a> {
    func: &'a Func,
    owners: SecondaryMap<RegionId, Option<OpId>>,
    /// Under the operation that they follow.
    releases: FxHashMap<OpId, Vec<Release>>,
}

/// How many operations that may allocate an operation is or holds.
fn allocations(func: &Func, op: &Op) -> usize {
    let allocates = |op: &Op| match &op.kind {
        OpKind::Allocate { .. } | OpKind::Launch(_) => true,
        OpKind::Call(_) | OpKind::Extern(_) => op.results.iter().any(|&result| func.ty(result) == Ty::OBJECT),
        _ => false,
    };
    let mut count = usize::from(allocates(op));
    op.region.into_iter().for_each(|body| func.walk(body, &mut |_, op| count += usize::from(allocates(op))));
    count
}

impl Planner<'_> {
    fn region(&mut self, region: RegionId, repetition: Repetition) {
        let func = self.func;
        let ops = &func.regions[region].ops;
        for op in ops.iter().map(|&id| &func.ops[id]).filter(|op| op.region.is_some()) {
            let inner = match repetition {
                _ if !op.kind.is_loop() => repetition,
                _ if allocations(func, op) > tuning::MAX_BUFFERS_KEPT_IN_LOOP => Repetition::Releasing,
                _ => Repetition::Reusing,
            };
            self.region(op.body(), inner);
        }
        let may_allocate = |op: &Op| matches!(op.kind, OpKind::Call(_) | OpKind::Launch(_));
        let needs_room = |op: &Op| {
            allocations(func, op) > 0
                || may_allocate(op)
                || op.region.is_some_and(|body| func.any_op(body, may_allocate))
        };
        let last_allocation = ops.iter().rposition(|&id| needs_room(&func.ops[id]));
        let Some(last_allocation) = last_allocation.filter(|_| repetition != Repetition::Reusing) else { return };
        for (&id, last_use) in ops.iter().zip(self.last_uses(region)).filter(|pair| pair.1 < last_allocation) {
            let op = &func.ops[id];
            let only_large = repetition == Repetition::Releasing;
            if !keeps(func, op) && (!only_large || allocations(func, op) > 0) {
                self.releases.entry(ops[last_use]).or_default().push(Release { of: id, only_large });
            }
        }
    }

    /// For each operation of a region, the position of the last that needs its slots.
    fn last_uses(&self, region: RegionId) -> Vec<usize> {
        let func = self.func;
        let ops = &func.regions[region].ops;
        // For each pointer, the positions of the operations whose slots it may depend on.
        let mut holders = FxHashMap::<Value, Vec<usize>>::default();
        let mut last_uses = Vec::from_iter(0..ops.len());
        for (at, op) in ops.iter().map(|&id| &func.ops[id]).enumerate() {
            each_use(func, op, &mut |value| {
                holders.get(&value).into_iter().flatten().for_each(|&holder| last_uses[holder] = at)
            });
            for &result in op.results.iter().filter(|&&result| func.lane(result).is_pointer()) {
                let sources = self.sources(result, op);
                let mut own: Vec<_> =
                    sources.iter().filter_map(|source| holders.get(source)).flatten().copied().collect();
                own.push(at);
                own.sort_unstable();
                own.dedup();
                holders.insert(result, own);
            }
        }
        if let End::Jump(_, values) = &func.regions[region].end {
            values
                .iter()
                .filter_map(|value| holders.get(value))
                .flatten()
                .for_each(|&holder| last_uses[holder] = ops.len());
        }
        last_uses
    }

    /// The values from before an operation that one of its results may be a pointer into.
    fn sources(&self, result: Value, outer: &Op) -> Values {
        let func = self.func;
        let is_inside = |value| value == result || outer.region.is_some_and(|body| func.home(value) >= Some(body));
        let mut pending = vec![result];
        let mut seen = rustc_hash::FxHashSet::default();
        let mut found = Values::new();
        while let Some(value) = pending.pop() {
            if !func.lane(value).is_pointer() || !seen.insert(value) {
                continue;
            } else if !is_inside(value) {
                found.push(value);
                continue;
            }
            match (func.def_op(value), incoming(func, &self.owners, value)) {
                (_, Some((_, values))) => pending.extend(values),
                (Some(op), _) if op.kind == OpKind::Scope => pending.extend(arrivals(func, op, value)),
                (Some(op), _) if op.kind.gives_references() => {}
                (Some(op), _) => pending.extend(&op.args),
                (None, None) => {}
            }
        }
        found
    }
}

struct Holder {
    /// If not, what is read from a list needs no slot.
    may_release: bool,
    /// The regions in which nothing is held.
    borrowing: EntitySet<RegionId>,
    /// Whether the operation that is about to be copied has one of them.
    next_borrows: bool,
    slots: u32,
    /// The slots that each operation uses, in its region too.
    used: FxHashMap<OpId, Range<u32>>,
    releases: FxHashMap<OpId, Vec<Release>>,
}

impl Holder {
    fn reserve(&mut self, count: usize) -> u32 {
        self.slots += count as u32;
        self.slots - count as u32
    }

    /// Takes all the new references before dropping the old, since they may have swapped places.
    fn hold(&mut self, b: &mut Builder, values: &[Value]) {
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
            let last = b.value(OpKind::Slot(self.slots - 1), &[], Ty::PTR);
            let back = b.int(8 - 8 * objects.len() as i64);
            let args = [b.offset(last, back), b.spill(&objects), b.int(objects.len() as i64)];
            b.call(&routines::HOLD, &args);
        }
    }

    fn release(&self, b: &mut Builder, copier: &Copier, release: &Release) {
        let Some(slots) = self.used.get(&release.of).filter(|slots| !slots.is_empty()) else { return };
        let args = [b.value(OpKind::Slot(slots.start), &[], Ty::PTR), b.int(slots.len() as i64)];
        let op = &copier.source.ops[release.of];
        if !release.only_large {
            b.call(&routines::RELEASE_SLOTS, &args);
        } else if matches!(op.kind, OpKind::Allocate { .. }) {
            let least = b.int(abi::LARGE_BUFFER);
            let bytes = copier.get(b, op.count());
            let is_large = b.compare(Compare::SLe, least, bytes);
            b.only_if(is_large, &[], |b| b.call(&routines::RELEASE_SLOTS, &args));
        } else {
            b.call(&routines::RELEASE_LARGE, &args);
        }
    }
}

impl Rewrite for Holder {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        self.used.insert(id, self.slots..self.slots);
        let op = &copier.source.ops[id];
        self.next_borrows = op.region.is_some_and(|body| self.borrowing.contains(body));
        match op.kind {
            OpKind::Keep => {
                let object = copier.get(b, op.operand());
                self.hold(b, &[object]);
            }
            OpKind::Allocate { zeroed, .. } => {
                let bytes = copier.get(b, op.count());
                let slot = self.reserve(1);
                copier.bind(&op.results, &b.op(OpKind::Allocate { zeroed, slot }, &[bytes], &[Ty::OBJECT, Ty::PTR]));
            }
            _ => return false,
        }
        true
    }

    fn enter_loop(&mut self, b: &mut Builder, carried: &[Value]) {
        if !self.next_borrows {
            self.hold(b, carried);
        }
    }

    fn follow(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) {
        let op = &copier.source.ops[id];
        let is_borrowed = op.kind == OpKind::Read || op.region.is_some_and(|body| self.borrowing.contains(body));
        if op.kind.gives_references() {
            for &result in op.results.iter().filter(|&&result| copier.source.ty(result) == Ty::OBJECT) {
                let slot = b.value(OpKind::Slot(self.reserve(1)), &[], Ty::PTR);
                let object = copier.get(b, result);
                b.call(&routines::ADOPT, &[slot, object]);
            }
        } else if is_borrowed && self.may_release && !self.borrowing.contains(op.parent) {
            let results = copier.get_all(b, &op.results);
            self.hold(b, &results);
        }
        self.used.entry(id).and_modify(|slots| slots.end = self.slots);
        self.releases.get(&id).into_iter().flatten().for_each(|release| self.release(b, copier, release));
    }
}
