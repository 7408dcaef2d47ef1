//! Scalar replacement: an object that never leaves its function is not made, and its members become values.
//!
//! ```text
//! %tally = extern "oxjit_object_new" 1
//! write %tally, 136, 0.0
//! for (%i < %n) {                                %total = for (%i < %n, %old = 0.0) {
//!   %old = read %tally, 136              =>        yield %old + ...
//!   write %tally, 136, %old + ...                }
//! }
//! %total = read %tally, 136
//! ```
//!
//! The references that jumps join form a *web*. A web is replaced if each reference is a new object or null, and is
//! used only to reach a member, to test for null or to jump. Then nothing else can see the objects. A lone object's
//! members are carried wherever they change. Where references join, copying the members is right only if no copy can
//! change, so every store must be made to a new object before it is first handed on.

use crate::analysis::{object_of, region_owners};
use crate::rewrite::copy::{Plain, rebuild};
use crate::tuning::{MAX_OBJECT_DEPTH, MAX_REPLACED_MEMBERS};
use oxjit_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The offset of a member that stands for the reference not being null.
const EXISTS: i64 = -1;

/// The offsets and types of the members that a web uses.
type Members = Rc<[(i64, Ty)]>;

pub fn replace_objects(func: &Func) -> Option<Func> {
    // An object that only a replaced one held can go in the next round.
    std::iter::successors(replace_once(func), replace_once).take(MAX_OBJECT_DEPTH).last()
}

fn replace_once(func: &Func) -> Option<Func> {
    if !func.any_op(func.body, |op| op.calls(&routines::OBJECT_NEW)) {
        return None;
    }
    let owners = region_owners(func);
    let mut uses =
        Uses { func, owners: &owners, of: FxHashMap::default(), escaping: FxHashSet::default(), made: Vec::new() };
    uses.region(func.body);
    let members = uses.replaceable();
    if members.is_empty() {
        return None;
    }
    let mut replacer = Replacer {
        source: func,
        func: func.clone(),
        members,
        state: FxHashMap::default(),
        changing: FxHashMap::default(),
        replaced: FxHashMap::default(),
    };
    replacer.region(func.body);
    Some(rebuild(&replacer.func, &mut Plain))
}

/// What an operation does with a member.
struct Access {
    object: Value,
    offset: i64,
    ty: Ty,
    stored: Option<Value>,
}

fn access(func: &Func, op: &Op) -> Option<Access> {
    let (place, stored) = match op.kind {
        OpKind::Read | OpKind::Write => (op, op.written()),
        OpKind::Compare(Compare::Ne) if func.ty(op.lhs()) == Ty::OBJECT && func.bits(op.rhs()).is_some() => {
            return Some(Access { object: op.lhs(), offset: EXISTS, ty: Ty::BOOL, stored: None });
        }
        _ if op.calls(&routines::REPLACE) => {
            (func.def_op(op.base()).filter(|slot| slot.kind == OpKind::Offset)?, op.args.last().copied())
        }
        _ => return None,
    };
    let offset = func.as_int(place.offset()).filter(|&offset| offset >= abi::OBJECT_ROWS)?;
    let ty = func.ty(stored.unwrap_or_else(|| op.result()));
    Some(Access { object: object_of(func, place.base())?, offset, ty, stored })
}

/// The object that a value is, or is a pointer into.
fn referent(func: &Func, value: Value) -> Option<Value> {
    match func.def_op(value) {
        _ if func.ty(value) == Ty::OBJECT => Some(value),
        Some(op) if op.kind == OpKind::Offset => object_of(func, op.base()),
        _ => object_of(func, value),
    }
}

/// A place in a region: before the operation at this position, or at its end.
type Position = (RegionId, usize);

#[derive(Default)]
struct Use {
    /// The references that it flows to or from.
    joined: Values,
    handed_on: Vec<Position>,
    stores: Vec<Position>,
    members: Vec<(i64, Ty)>,
}

struct Uses<'a> {
    func: &'a Func,
    owners: &'a SecondaryMap<RegionId, Option<OpId>>,
    of: FxHashMap<Value, Use>,
    escaping: FxHashSet<Value>,
    made: Vec<Value>,
}

fn keeps_order(op: &Op) -> bool {
    !matches!(op.kind, OpKind::For { schedule, .. } if schedule != Schedule::Ordered)
}

impl Uses<'_> {
    fn escape(&mut self, values: &[Value]) {
        self.escaping.extend(values.iter().filter_map(|&value| referent(self.func, value)));
    }

    fn join(&mut self, from: &[Value], to: &[Value], position: Option<Position>) {
        for (&from, &to) in from.iter().zip(to) {
            if self.func.ty(from) != Ty::OBJECT {
                self.escape(&[from]);
            } else if self.func.bits(from).is_none() {
                self.of.entry(to).or_default().joined.push(from);
                let own = self.of.entry(from).or_default();
                own.joined.push(to);
                own.handed_on.extend(position);
            }
        }
    }

    fn region(&mut self, region: RegionId) {
        let func = self.func;
        for (at, op) in func.regions[region].ops.iter().map(|&id| &func.ops[id]).enumerate() {
            self.op(op, (region, at));
        }
        let End::Jump(label, values) = &func.regions[region].end else { return };
        let end = Some((region, func.regions[region].ops.len()));
        match self.owners[*label].map(|owner| &func.ops[owner]) {
            Some(op) if op.kind == OpKind::Scope => self.join(values, &op.results, end),
            Some(op) if keeps_order(op) => self.join(values, func.carried(op), end),
            _ => self.escape(values),
        }
    }

    fn op(&mut self, op: &Op, position: Position) {
        let func = self.func;
        if let Some(access) = access(func, op) {
            self.escape(access.stored.as_slice());
            let own = self.of.entry(access.object).or_default();
            own.members.push((access.offset, access.ty));
            own.stores.extend(access.stored.map(|_| position));
        } else if op.calls(&routines::OBJECT_NEW) {
            self.made.push(op.result());
        } else if op.kind.is_loop() && keeps_order(op) {
            self.join(op.inits(), func.carried(op), Some(position));
            self.join(func.carried(op), &op.results, None);
        } else if op.kind.is_loop() {
            self.escape(&[op.inits(), func.carried(op), &op.results].concat());
        } else if !op
            .results
            .first()
            .is_some_and(|&result| func.ty(result) == Ty::PTR && referent(func, result).is_some())
        {
            self.escape(&op.args);
        }
        op.region.into_iter().for_each(|body| self.region(body));
    }

    /// The position in a region of the operation that holds a place. None if a loop in between may be reordered.
    fn position_in(&self, region: RegionId, (mut inner, mut at): Position, needs_order: bool) -> Option<usize> {
        while inner != region {
            let id = self.owners[inner].filter(|&id| !needs_order || keeps_order(&self.func.ops[id]))?;
            inner = self.func.ops[id].parent;
            at = self.func.regions[inner].ops.iter().position(|&other| other == id)?;
        }
        Some(at)
    }

    fn allows(&self, reference: Value) -> Option<()> {
        let is_new = self.made.contains(&reference);
        let is_join = match self.func.def_op(reference) {
            Some(op) => op.region.is_some(),
            None => self.func.home(reference) != Some(self.func.body),
        };
        ((is_new || is_join) && !self.escaping.contains(&reference)).then_some(())?;
        let Some(own) = self.of.get(&reference) else { return Some(()) };
        let home = self.func.home(reference)?;
        for &store in &own.stores {
            let stored_at = self.position_in(home, store, true).filter(|_| is_new)?;
            for &jump in &own.handed_on {
                (stored_at < self.position_in(home, jump, false)?).then_some(())?;
            }
        }
        Some(())
    }

    fn replaceable(&self) -> FxHashMap<Value, Members> {
        let mut found = FxHashMap::default();
        let mut seen = FxHashSet::default();
        for &made in &self.made {
            let mut web = Vec::from_iter(seen.insert(made).then_some(made));
            let mut members = BTreeMap::from([(EXISTS, Ty::BOOL)]);
            let mut is_allowed = true;
            let mut next = 0;
            while let Some(&reference) = web.get(next) {
                is_allowed = is_allowed && self.allows(reference).is_some();
                if let Some(own) = self.of.get(&reference) {
                    web.extend(own.joined.iter().filter(|&&other| seen.insert(other)));
                    is_allowed &= own.members.iter().all(|&(offset, ty)| *members.entry(offset).or_insert(ty) == ty);
                }
                next += 1;
            }
            if is_allowed && members.len() <= MAX_REPLACED_MEMBERS {
                let members: Members = members.into_iter().collect();
                found.extend(web.into_iter().map(|reference| (reference, members.clone())));
            }
        }
        found
    }
}

/// Edits a copy of the function in place. The references stay, unused, for pruning to remove.
struct Replacer<'a> {
    source: &'a Func,
    func: Func,
    members: FxHashMap<Value, Members>,
    /// The present value of each member of each reference in sight.
    state: FxHashMap<Value, Values>,
    /// For each label: the references that its jumps give, and the objects from outside that change inside it.
    changing: FxHashMap<RegionId, (Values, Values)>,
    replaced: FxHashMap<Value, Value>,
}

impl Replacer<'_> {
    fn resolve(&self, value: Value) -> Value {
        self.replaced.get(&value).copied().unwrap_or(value)
    }

    /// New values for the members of a reference.
    fn define(&mut self, reference: Value, def: Def) -> Values {
        self.members[&reference].iter().map(|&(_, ty)| self.func.values.push((ty, def))).collect()
    }

    /// What is added to the values that go to a label.
    fn carried_to(&mut self, label: RegionId, values: &[Value]) -> Values {
        let (targets, changed) = self.changing.get(&label).cloned().unwrap_or_default();
        let mut extra = Values::new();
        for (&target, value) in targets.iter().zip(values) {
            match self.state.get(value) {
                _ if !self.members.contains_key(&target) => {}
                Some(known) => extra.extend_from_slice(known),
                None => extra.extend(self.define(target, Def::Const(0))),
            }
        }
        extra.extend(changed.iter().flat_map(|object| self.state[object].iter().copied()));
        extra
    }

    /// The values that take those additions.
    fn receive(&mut self, references: &[Value], changed: &[Value], def: Def) -> Values {
        let mut all = Values::new();
        for &reference in references.iter().chain(changed) {
            if self.members.contains_key(&reference) {
                let values = self.define(reference, def);
                all.extend_from_slice(&values);
                self.state.insert(reference, values);
            }
        }
        all
    }

    fn region(&mut self, region: RegionId) {
        let source = &self.source.regions[region];
        self.func.regions[region].ops = source.ops.iter().copied().filter(|&id| self.keeps(id)).collect();
        if let End::Jump(label, values) = &source.end {
            let mut all: Values = values.iter().map(|&value| self.resolve(value)).collect();
            all.extend(self.carried_to(*label, values));
            self.func.regions[region].end = End::Jump(*label, all);
        }
    }

    /// Rewrites an operation, and tells whether it is still needed.
    fn keeps(&mut self, id: OpId) -> bool {
        let op = &self.source.ops[id];
        if let Some(access) = access(self.source, op).filter(|access| self.members.contains_key(&access.object)) {
            let at = self.members[&access.object].partition_point(|member| member.0 < access.offset);
            match access.stored.map(|stored| self.resolve(stored)) {
                Some(stored) => self.state.get_mut(&access.object).expect("a reference in sight")[at] = stored,
                None => _ = self.replaced.insert(op.result(), self.state[&access.object][at]),
            }
            return false;
        }
        if op.calls(&routines::OBJECT_NEW) && self.members.contains_key(&op.result()) {
            let mut blank = self.define(op.result(), Def::Const(0));
            blank[0] = self.func.values.push((Ty::BOOL, Def::Const(1)));
            self.state.insert(op.result(), blank);
        }
        self.func.ops[id].args = op.args.iter().map(|&arg| self.resolve(arg)).collect();
        if op.region.is_some() {
            self.enter(id, op);
        }
        true
    }

    fn enter(&mut self, id: OpId, op: &Op) {
        let body = op.body();
        let mut changed = Values::new();
        self.source.walk(body, &mut |_, inner| {
            let object = access(self.source, inner).filter(|access| access.stored.is_some()).map(|store| store.object);
            changed.extend(object.filter(|object| self.state.contains_key(object) && !changed.contains(object)));
        });
        if op.kind == OpKind::If {
            let before: Vec<_> = changed.iter().map(|object| (*object, self.state[object].clone())).collect();
            self.region(body);
            return self.state.extend(before);
        }
        let targets = if op.kind == OpKind::Scope { &op.results[..] } else { self.source.carried(op) };
        self.changing.insert(body, (targets.into(), changed.clone()));
        if op.kind.is_loop() {
            let inits = self.carried_to(body, op.inits());
            self.func.ops[id].args.extend(inits);
            let params = self.receive(targets, &changed, Def::Param(body));
            self.func.regions[body].params.extend(params);
        }
        self.region(body);
        if op.kind != OpKind::Loop {
            let results = self.receive(&op.results, &changed, Def::Result(id));
            self.func.ops[id].results.extend(results);
        }
    }
}
