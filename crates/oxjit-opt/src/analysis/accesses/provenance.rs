//! Which memory each array, object and pointer of a function can refer to, and which of it escapes.
//!
//! This is an inclusion-based points-to analysis. It ignores the order of operations, and tells the members of an
//! object apart where their offsets are constants. Everything that one operation makes, however often it runs, is one
//! [`Origin`]. Code that cannot be seen is taken to keep, and to store into, all that it can reach.
//!
//! A pointer that is turned into an integer does not escape by that: such a number keeps nothing alive. A pointer that
//! is made from an integer may refer to anything.

use super::effects::Summaries;
use crate::analysis::{items_of, region_owners};
use oxjit_ir::abi::Param;
use oxjit_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

/// A value with more origins than this is taken to have any.
const MAX_ORIGINS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Made(OpId),
    /// The parameter at this position, or anything that it leads to.
    Param(usize),
    /// What globals and other code lead to.
    Outside,
    Anywhere,
}

pub type Origins = SmallVec<[Origin; 2]>;

pub struct Provenance<'a> {
    func: &'a Func,
    summaries: &'a Summaries,
    pub owners: SecondaryMap<RegionId, Option<OpId>>,
    origins: FxHashMap<Value, Origins>,
    /// The references that are stored in an object, each under its offset if that is known.
    contents: FxHashMap<OpId, Vec<(Option<i64>, Origin)>>,
    /// Stored in memory, or given to code that may store it.
    kept: FxHashSet<Origin>,
    returned: Origins,
    has_changed: bool,
}

pub fn is_reference(ty: Ty) -> bool {
    ty.as_array().is_some() || ty.lane().is_pointer()
}

fn unite(all: &mut Origins, more: &[Origin]) -> bool {
    let before = all.len();
    for origin in more {
        if !all.contains(origin) {
            all.push(*origin);
        }
    }
    all.len() != before
}

impl<'a> Provenance<'a> {
    pub fn of(func: &'a Func, summaries: &'a Summaries) -> Provenance<'a> {
        let mut found = Provenance {
            func,
            summaries,
            owners: region_owners(func),
            origins: FxHashMap::default(),
            contents: FxHashMap::default(),
            kept: FxHashSet::default(),
            returned: Origins::new(),
            has_changed: true,
        };
        func.params().iter().enumerate().for_each(|(at, &param)| found.include(param, &[Origin::Param(at)]));
        while std::mem::take(&mut found.has_changed) {
            found.region(func.body);
        }
        found
    }

    /// None for a null pointer, and for a number.
    pub fn origins(&self, value: Value) -> Origins {
        self.origins.get(&value).cloned().unwrap_or_default()
    }

    /// These origins, and those of all that can be reached from them.
    pub fn reach(&self, mut origins: Origins) -> Origins {
        let mut next = 0;
        while let Some(&origin) = origins.get(next) {
            unite(&mut origins, &self.stored_in(origin, None));
            next += 1;
        }
        origins
    }

    pub fn is_kept(&self, origin: Origin) -> bool {
        self.kept.contains(&origin)
    }

    /// What the function's results lead to.
    pub fn returned(&self) -> Origins {
        self.reach(self.returned.clone())
    }

    pub fn may_meet(&self, one: &[Origin], other: &[Origin]) -> bool {
        let meet = |a: Origin, b: Origin| match (a, b) {
            (Origin::Anywhere, _) | (_, Origin::Anywhere) => true,
            (Origin::Made(_), Origin::Made(_)) => a == b,
            (made @ Origin::Made(_), _) | (_, made @ Origin::Made(_)) => self.is_kept(made),
            _ => true,
        };
        one.iter().any(|&a| other.iter().any(|&b| meet(a, b)))
    }

    /// The operations whose regions an operation is in, innermost first.
    pub fn around(&self, op: OpId) -> impl Iterator<Item = OpId> {
        std::iter::successors(Some(op), |&inner| self.owners[self.func.ops[inner].parent]).skip(1)
    }

    /// Whether what an operation makes may still be in use when the function ends, or when it runs again.
    pub fn outlives(&self, made: OpId) -> bool {
        let origin = Origin::Made(made);
        let carries = |id: OpId| {
            let op = &self.func.ops[id];
            op.kind.is_loop() && self.func.carried(op).iter().any(|&param| self.origins(param).contains(&origin))
        };
        self.is_kept(origin) || self.returned.contains(&origin) || self.around(made).any(carries)
    }

    fn include(&mut self, value: Value, more: &[Origin]) {
        if more.is_empty() || !is_reference(self.func.ty(value)) {
            return;
        }
        let own = self.origins.entry(value).or_default();
        if own.len() < MAX_ORIGINS {
            self.has_changed |= unite(own, more);
            return;
        }
        // What is not followed must be taken to escape, and to be stored into.
        let untracked: Origins = more.iter().copied().filter(|origin| !own.contains(origin)).collect();
        if !untracked.is_empty() {
            self.has_changed |= unite(own, &[Origin::Anywhere]);
            self.give_away(untracked);
        }
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().rev().zip(to.iter().rev()) {
            if is_reference(self.func.ty(from)) {
                self.include(to, &self.origins(from));
            }
        }
    }

    fn stored_in(&self, origin: Origin, offset: Option<i64>) -> Origins {
        let Origin::Made(made) = origin else { return smallvec![origin] };
        let entries = self.contents.get(&made).into_iter().flatten();
        entries
            .filter(|entry| entry.0.is_none() || offset.is_none() || entry.0 == offset)
            .map(|entry| entry.1)
            .collect()
    }

    fn store(&mut self, containers: &[Origin], offset: Option<i64>, stored: &[Origin]) {
        for &container in containers {
            let Origin::Made(made) = container else {
                self.give_away(stored.into());
                continue;
            };
            let entries = self.contents.entry(made).or_default();
            for &origin in stored {
                if !entries.contains(&(offset, origin)) {
                    entries.push((offset, origin));
                    self.has_changed = true;
                }
            }
        }
        self.keep(stored);
    }

    fn keep(&mut self, origins: &[Origin]) {
        origins.iter().for_each(|&origin| self.has_changed |= self.kept.insert(origin));
    }

    /// Other code can now reach these, and may put anything that it knows of into them.
    fn give_away(&mut self, origins: Origins) {
        let reached = self.reach(origins);
        self.keep(&reached);
        let made: Origins = reached.into_iter().filter(|origin| matches!(origin, Origin::Made(_))).collect();
        self.store(&made, None, &[Origin::Outside]);
    }

    fn region(&mut self, region: RegionId) {
        let func = self.func;
        for &id in &func.regions[region].ops {
            self.op(id, &func.ops[id]);
        }
        let End::Jump(label, values) = &func.regions[region].end else { return };
        match self.owners[*label].map(|owner| &func.ops[owner]) {
            Some(op) if op.kind == OpKind::Scope => self.flow(values, &op.results),
            Some(op) => self.flow(values, func.carried(op)),
            None => {
                for &value in values {
                    let origins = self.origins(value);
                    unite(&mut self.returned, &origins);
                }
            }
        }
    }

    fn op(&mut self, id: OpId, op: &Op) {
        use OpKind::*;
        let func = self.func;
        let made = [Origin::Made(id)];
        match &op.kind {
            Unary(_) | Binary(..) | Compare(_) | Fma | Unlikely | Math(_) | Index { .. } | Check(_) => {}
            Splat | Iota | Shuffle(_) | Reduce(_) | Load | Store | Atomic(_) | Poll => {}
            Alloc { .. } | Allocate { .. } | Stack(_) | Slot(_) => {
                op.results.iter().for_each(|&v| self.include(v, &made))
            }
            Symbol(_) | Device(_) => op.results.iter().for_each(|&v| self.include(v, &[Origin::Outside])),
            Cast(_) if !is_reference(func.ty(op.operand())) => self.include(op.result(), &[Origin::Anywhere]),
            Cast(_) | View(_) | Restride | Field(_) | Offset => self.flow(&[op.operand()], &op.results),
            Assemble => op.memory().iter().for_each(|&part| self.flow(&[part], &op.results)),
            Select => op.arms().iter().for_each(|&arm| self.flow(&[arm], &op.results)),
            Read if items_of(func, op.result()).is_some() => self.flow(&[op.base()], &op.results),
            Read if is_reference(func.ty(op.result())) => {
                for container in self.origins(op.base()) {
                    self.include(op.result(), &self.stored_in(container, func.as_int(op.offset())));
                }
            }
            Read => {}
            Write => {
                let stored = op.written().map(|value| self.origins(value)).unwrap_or_default();
                if !stored.is_empty() {
                    self.store(&self.origins(op.base()), func.as_int(op.offset()), &stored);
                }
            }
            Keep => self.keep(&self.origins(op.operand())),
            Extern(callee) => self.external(id, op, callee),
            Call(callee) => self.call(id, op, *callee),
            Library(_) | Launch(_) | Kernel(_) => {
                op.args.iter().for_each(|&arg| self.give_away(self.origins(arg)));
                op.results.iter().for_each(|&result| self.include(result, &[Origin::Outside]));
            }
            Scope | If | Fill { .. } => self.region(op.body()),
            Map { .. } => {
                self.region(op.body());
                self.include(op.result(), &made);
            }
            Loop | For { .. } => {
                self.flow(op.inits(), func.carried(op));
                self.region(op.body());
                self.flow(func.carried(op), &op.results);
            }
        }
    }

    fn external(&mut self, id: OpId, op: &Op, callee: &Callee) {
        let made = [Origin::Made(id)];
        op.results.iter().for_each(|&result| self.include(result, &made));
        if op.calls(&routines::REPLACE) {
            let [slot, object] = op.replacement();
            let offset = match self.func.def_op(slot).filter(|op| op.kind == OpKind::Offset) {
                Some(place) => self.func.as_int(place.offset()),
                None => items_of(self.func, slot).map(|_| 0),
            };
            return self.store(&self.origins(slot), offset, &self.origins(object));
        }
        for (position, &arg) in op.args.iter().enumerate() {
            let origins = self.origins(arg);
            match (callee, callee.param(position)) {
                (Callee::Python { confined: false, .. }, _) => self.give_away(origins),
                (Callee::Python { .. }, _) => self.keep(&self.reach(origins)),
                (_, Some(param)) if param.is_kept() => self.keep(&origins),
                // Its items may move.
                (_, Some(Param::ChangedList)) if !op.calls(&routines::LIST_RESIZE) => {
                    let items: Origins = origins.iter().flat_map(|&list| self.stored_in(list, None)).collect();
                    self.store(&origins, None, &items);
                }
                _ => {}
            }
        }
        if op.results.iter().any(|&result| is_reference(self.func.ty(result))) {
            match callee {
                Callee::Python { .. } => self.store(&made, None, &[Origin::Outside]),
                // Its data may be the address of memory on a GPU, which then goes with it.
                _ if op.calls(&routines::DEVICE_ALLOCATE) => self.store(&made, None, &made),
                _ => {}
            }
        }
    }

    fn call(&mut self, id: OpId, op: &Op, callee: FuncId) {
        let effects = self.summaries.of_callee(callee);
        let mut given: Origins = smallvec![Origin::Made(id)];
        if effects.returns.outside {
            given.push(Origin::Outside);
        }
        for (position, &arg) in op.args.iter().enumerate().filter(|arg| is_reference(self.func.ty(*arg.1))) {
            let reached = self.reach(self.origins(arg));
            if effects.returns.has(position) {
                unite(&mut given, &reached);
            }
            if effects.keeps.has(position) || (effects.writes.has(position) && self.func.ty(arg) == Ty::OBJECT) {
                self.give_away(reached);
            }
        }
        if op.results.iter().any(|&result| is_reference(self.func.ty(result))) {
            op.results.iter().for_each(|&result| self.include(result, &given));
            let holds_objects = op.results.iter().any(|&result| self.func.ty(result) == Ty::OBJECT);
            if holds_objects || effects.keeps_own {
                self.store(&[Origin::Made(id)], None, &given);
            }
        }
    }
}
