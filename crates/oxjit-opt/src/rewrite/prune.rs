//! Dead code elimination: removes the operations, the results of scopes and the carried values that nothing needs.
//!
//! What may raise or store, what jumps out of itself and the function's results are live, and so is all that they use.
//! The rest only computes, reads or allocates, so nothing can tell that it did not run. Marking starts from what is
//! live, so a carried value that only feeds itself goes too. An owner stays for as long as its data is needed.
//!
//! Left out: stores that nothing reads.

use oxjit_ir::*;

struct Liveness<'a> {
    func: &'a Func,
    /// Operations that matter whenever their region runs.
    essential: EntitySet<OpId>,
    owner: SecondaryMap<RegionId, Option<OpId>>,
    /// The regions that jump to each label.
    jumps: SecondaryMap<RegionId, Vec<RegionId>>,
    ops: EntitySet<OpId>,
    values: EntitySet<Value>,
    pending: Vec<Value>,
    may_release: bool,
}

pub fn prune(func: &mut Func) {
    let essential = EntitySet::new();
    let ops = EntitySet::new();
    let values = EntitySet::new();
    let (owner, jumps) = (SecondaryMap::new(), SecondaryMap::new());
    let may_release = crate::analysis::may_release(func);
    let mut live = Liveness { may_release, func, essential, owner, jumps, ops, values, pending: Vec::new() };
    live.survey(func.body);
    live.mark_region(func.body);
    live.mark_jumps(func.body, None);
    while let Some(value) = live.pending.pop() {
        live.mark_value(value);
    }
    let Liveness { ops, values, jumps, .. } = live;
    func.names.retain(|named| values.contains(named.0));
    for region in func.nest(func.body) {
        func.regions[region].ops.retain(|&op| ops.contains(op));
    }
    let mut owners = Vec::new();
    func.walk(func.body, &mut |id, op| owners.extend(op.region.map(|region| (id, region))));
    for (id, region) in owners {
        let op = &mut func.ops[id];
        let rank = op.extents().len();
        let crossing = if op.kind == OpKind::Scope { &op.results[..] } else { &func.regions[region].params[rank..] };
        let keep: Vec<bool> = crossing.iter().map(|&value| values.contains(value)).collect();
        if !keep.contains(&false) {
            continue;
        }
        // Wherever these values are listed, they come last.
        let drop_dead = |list: &mut Values| {
            let mut keeps = std::iter::repeat_n(&true, list.len().saturating_sub(keep.len())).chain(&keep);
            list.retain(|_| keeps.next() == Some(&true));
        };
        drop_dead(&mut op.args);
        drop_dead(&mut op.results);
        drop_dead(&mut func.regions[region].params);
        for &from in &jumps[region] {
            if let End::Jump(_, values) = &mut func.regions[from].end {
                drop_dead(values);
            }
        }
    }
}

impl Liveness<'_> {
    /// Whether the region has an effect, and the outermost label that it jumps to.
    fn survey(&mut self, region: RegionId) -> (bool, RegionId) {
        let mut has_effect = false;
        let mut outermost = region;
        for &id in &self.func.regions[region].ops {
            let op = &self.func.ops[id];
            // Reading an owner from a list keeps the array's data valid after the list has let go of it.
            let holds = op.kind == OpKind::Read && self.func.ty(op.result()) == Ty::OBJECT && self.may_release;
            let mut matters = op.kind.effect() >= Effect::Raises || holds;
            let mut leaves = false;
            if let Some(body) = op.region {
                self.owner[body] = Some(id);
                let (inner_effect, target) = self.survey(body);
                // An enclosing region always has a lower number.
                (matters, leaves, outermost) = (matters || inner_effect, target < body, outermost.min(target));
            }
            if matters || leaves || op.kind == OpKind::Loop {
                self.essential.insert(id);
            }
            has_effect |= matters;
        }
        if let End::Jump(label, _) = self.func.regions[region].end {
            self.jumps[label].push(region);
            outermost = outermost.min(label);
        }
        (has_effect, outermost)
    }

    fn mark_region(&mut self, region: RegionId) {
        for &op in &self.func.regions[region].ops {
            if self.essential.contains(op) {
                self.mark_op(op);
            }
        }
    }

    fn mark_op(&mut self, id: OpId) {
        if !self.ops.insert(id) {
            return;
        }
        let op = &self.func.ops[id];
        self.pending.extend(&op.args[..op.args.len() - op.inits().len()]);
        if let Some(body) = op.region {
            self.mark_region(body);
            if matches!(op.kind, OpKind::Map { .. } | OpKind::Fill { .. }) {
                self.mark_jumps(body, None);
            }
        }
    }

    /// Marks one value of each jump to a label, or all of them.
    fn mark_jumps(&mut self, label: RegionId, position: Option<usize>) {
        for &from in &self.jumps[label] {
            if let End::Jump(_, values) = &self.func.regions[from].end {
                self.pending.extend(position.map_or(&values[..], |at| &values[at..=at]));
            }
        }
    }

    /// An array crosses into a loop as its fields, and its data is safe there only while its owner is held.
    fn owner_of(&self, data: Value) -> Option<Value> {
        let Def::Param(region) = self.func.def(data) else { return None };
        let pair = self.func.regions[region].params.windows(2).find(|pair| pair[1] == data)?;
        (self.func.ty(pair[0]) == Ty::OBJECT && self.func.ty(data) == Ty::PTR).then_some(pair[0])
    }

    fn mark_value(&mut self, value: Value) {
        if !self.values.insert(value) {
            return;
        }
        let func = self.func;
        self.pending.extend(self.owner_of(value));
        let from_end = |list: &[Value]| list.iter().rev().position(|&other| other == value).unwrap_or(usize::MAX);
        match func.def(value) {
            Def::Const(_) => {}
            Def::Param(region) => {
                let Some(op) = self.owner[region].map(|op| &func.ops[op]) else { return };
                if let Some(at) = op.inits().len().checked_sub(from_end(&func.regions[region].params) + 1) {
                    self.pending.push(op.inits()[at]);
                    self.mark_jumps(region, Some(at));
                }
            }
            Def::Result(id) => {
                self.mark_op(id);
                let op = &func.ops[id];
                let back = from_end(&op.results);
                match op.kind {
                    OpKind::Scope => self.mark_jumps(op.body(), Some(op.results.len() - 1 - back)),
                    _ if back < op.inits().len() => {
                        self.pending.extend(func.regions[op.body()].params.iter().rev().nth(back))
                    }
                    _ => {}
                }
            }
        }
    }
}
