//! Opening and closing regions.

use super::{Builder, Open};
use crate::*;

/// A point to go back to if what is built next turns out to be wrong.
#[derive(Clone, Copy)]
pub struct Mark {
    open: usize,
    jumps: usize,
    remarks: usize,
}

/// The most work that is done on both sides of a branch in order to be rid of it.
const SPECULATION_BUDGET: u32 = 6;

impl Builder {
    pub(super) fn enter(&mut self, region: RegionId, is_loop: bool) {
        self.depth[region] = Some(self.open.len());
        self.open.push(Open { region, is_loop });
        // The end of a loop's body may have stored something by the time its start runs again.
        self.epoch += u32::from(is_loop);
    }

    fn open_region(&mut self, is_loop: bool) -> RegionId {
        let region = self.func.regions.push(Region::default());
        self.enter(region, is_loop);
        region
    }

    /// Leaves the current region without making an operation of it yet.
    pub fn leave(&mut self) -> RegionId {
        self.seal();
        let region = self.current();
        self.depth[region] = None;
        self.open.pop();
        region
    }

    /// Whether control has already left the current region.
    pub fn is_ended(&self) -> bool {
        self.func.regions[self.current()].end != End::Open
    }

    /// Declares the end of the current region unreachable, unless it has an end.
    pub fn seal(&mut self) {
        if !self.is_ended() {
            let region = self.current();
            self.func.regions[region].end = End::Unreachable;
        }
    }

    pub fn jump(&mut self, label: RegionId, values: &[Value]) {
        if !self.is_ended() {
            let region = self.current();
            self.func.regions[region].end = End::Jump(label, values.into());
            self.jumps.push(region);
        }
    }

    /// Makes a region that was left the current one again.
    pub fn reopen(&mut self, region: RegionId) {
        self.enter(region, false);
    }

    /// Reopens a region that ends in a jump, to add pure operations before it. [`Builder::rejoin`] ends that.
    pub fn resume(&mut self, region: RegionId) {
        self.func.regions[region].end = End::Open;
        self.reopen(region);
    }

    /// Leaves a resumed region, with new values for its jump.
    pub fn rejoin(&mut self, label: RegionId, values: Values) {
        let region = self.leave();
        self.func.regions[region].end = End::Jump(label, values);
    }

    /// Where the jumps to `label` start in the list. Regions are numbered as they are opened, so those inside it
    /// are the last to have jumped.
    fn first_jump_inside(&self, label: RegionId) -> usize {
        self.jumps.iter().rposition(|&region| region < label).map_or(0, |before| before + 1)
    }

    /// The regions that jump to `label` so far.
    pub fn jumps_to(&self, label: RegionId) -> Vec<RegionId> {
        let targets = |region: &RegionId| matches!(self.func.regions[*region].end, End::Jump(to, _) if to == label);
        self.jumps[self.first_jump_inside(label)..].iter().copied().filter(targets).collect()
    }

    pub fn mark(&self) -> Mark {
        Mark { open: self.open.len(), jumps: self.jumps.len(), remarks: self.func.remarks.len() }
    }

    /// Drops every region opened since the mark. Anything else made since must be free of effects.
    pub fn abandon(&mut self, mark: Mark) {
        self.func.remarks.truncate(mark.remarks);
        while self.open.len() > mark.open {
            self.leave();
        }
        // A check that was caught is a jump, and stays as any other check does.
        let remaining = if self.catcher.is_some() { self.func.nest(self.current()) } else { Vec::new() };
        let since = self.jumps.split_off(mark.jumps.min(self.jumps.len()));
        self.jumps.extend(since.into_iter().filter(|region| remaining.contains(region)));
    }

    /// Takes the regions that jump to `label`, which is being closed.
    fn take_jumps(&mut self, label: RegionId) -> Vec<RegionId> {
        let start = self.first_jump_inside(label);
        let regions = &self.func.regions;
        let targets = |region: &mut RegionId| matches!(regions[*region].end, End::Jump(to, _) if to == label);
        self.jumps.extract_if(start.., targets).collect()
    }

    pub fn jump_values(&self, region: RegionId) -> &[Value] {
        match &self.func.regions[region].end {
            End::Jump(_, values) => values,
            _ => &[],
        }
    }

    pub fn open_if(&mut self) {
        self.open_region(false);
    }

    pub fn close_if(&mut self, condition: Value) {
        let region = self.leave();
        let Region { ops, end, .. } = &self.func.regions[region];
        if let (End::Unreachable, Some((&last, before))) = (end, ops.split_last())
            && let OpKind::Check(site) = self.func.ops[last].kind.clone()
            && self.func.as_bool(self.func.ops[last].condition()) == Some(false)
            && self.is_speculable(before)
        {
            let before = before.to_vec();
            let shown = Values::from(self.func.ops[last].shown());
            self.adopt(&before);
            let passes = self.not(condition);
            return self.check(passes, site, &shown);
        }
        self.insert(self.current(), OpKind::If, &[condition], &[], Some(region));
    }

    /// Runs `then`, which must jump or raise, if the condition holds.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Builder)) {
        match self.func.as_bool(condition) {
            _ if self.is_ended() => {}
            Some(false) => {}
            Some(true) => then(self),
            None => {
                self.open_if();
                then(self);
                self.close_if(condition);
            }
        }
    }

    pub fn jump_if(&mut self, condition: Value, label: RegionId, values: &[Value]) {
        self.when(condition, |b| b.jump(label, values));
    }

    /// The results of `then` if the condition holds, else `otherwise`.
    pub fn only_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        then: impl FnOnce(&mut Builder) -> Values,
    ) -> Values {
        let scope = self.open_scope();
        self.when(condition, |b| {
            let values = then(b);
            b.jump(scope, &values);
        });
        self.jump(scope, otherwise);
        self.close_scope().unwrap_or_else(|| otherwise.into())
    }

    pub fn open_scope(&mut self) -> RegionId {
        self.open_region(false)
    }

    /// The scope's results; none if nothing jumps to it, which ends the current region too.
    pub fn close_scope(&mut self) -> Option<Values> {
        let body = self.leave();
        self.close_left_scope(body)
    }

    /// [`Builder::close_scope`] for a region that [`Builder::leave`] has left.
    pub fn close_left_scope(&mut self, body: RegionId) -> Option<Values> {
        let exits = self.take_jumps(body);
        if exits.is_empty() || exits == [body] {
            let Region { ops, end, .. } = std::mem::take(&mut self.func.regions[body]);
            self.adopt(&ops);
            match end {
                End::Jump(label, values) if label == body => return Some(values),
                End::Jump(label, values) => self.jump(label, &values),
                _ => self.seal(),
            }
            return None;
        }
        if let Some(values) = self.speculate(body, &exits) {
            return Some(values);
        }
        let first = Values::from(self.jump_values(exits[0]));
        let varies: Vec<bool> = (first.iter().enumerate())
            .map(|(at, &value)| {
                !self.is_visible(value) || exits.iter().any(|&exit| self.jump_values(exit)[at] != value)
            })
            .collect();
        let keep = |values: &[Value]| -> Values { values.iter().zip(&varies).filter(|p| *p.1).map(|p| *p.0).collect() };
        for &exit in &exits {
            self.func.regions[exit].end = End::Jump(body, keep(self.jump_values(exit)));
        }
        let tys = self.types(&keep(&first));
        let mut results = self.insert(self.current(), OpKind::Scope, &[], &tys, Some(body)).into_iter();
        Some(
            first
                .iter()
                .zip(varies)
                .filter_map(|(&same, varies)| if varies { results.next() } else { Some(same) })
                .collect(),
        )
    }

    /// Moves operations to the end of the current region.
    fn adopt(&mut self, ops: &[OpId]) {
        let region = self.current();
        for &id in ops {
            let op = &mut self.func.ops[id];
            op.parent = region;
            let kind = op.kind.clone();
            let args = op.args.clone();
            let results = op.results.clone();
            if kind.effect() == Effect::Pure {
                let key = self.key(&kind, &args, results.first().map(|&result| self.ty(result)));
                self.known.insert(key, (results, region));
            }
        }
        if !self.is_ended() {
            self.func.regions[region].ops.extend(ops);
        }
    }

    fn is_speculable(&self, ops: &[OpId]) -> bool {
        let kinds = || ops.iter().map(|&op| &self.func.ops[op].kind);
        kinds().all(|kind| kind.effect() == Effect::Pure)
            && kinds().map(OpKind::cost).sum::<u32>() <= SPECULATION_BUDGET
    }

    /// Replaces a scope whose branches do next to nothing with selections.
    fn speculate(&mut self, body: RegionId, exits: &[RegionId]) -> Option<Values> {
        let ops = &self.func.regions[body].ops;
        let first_branch = ops.iter().position(|&op| self.func.ops[op].kind == OpKind::If)?;
        let mut arms = Vec::new();
        let mut speculated = Vec::new();
        for &id in &ops[first_branch..] {
            match &self.func.ops[id] {
                branch @ Op { kind: OpKind::If, region: Some(arm), .. } if exits.contains(arm) => {
                    arms.push((branch.condition(), *arm));
                    speculated.extend(&self.func.regions[*arm].ops);
                }
                _ => speculated.push(id),
            }
        }
        let selectable = |&value: &Value| matches!(self.ty(value), Ty::Scalar(lane) if !lane.is_pointer());
        let same = |at: usize| exits.iter().all(|&exit| self.jump_values(exit)[at] == self.jump_values(body)[at]);
        let fits = exits.contains(&body)
            && arms.len() + 1 == exits.len()
            && arms.len() <= 3
            && self.is_speculable(&speculated)
            && self.jump_values(body).iter().enumerate().all(|(at, value)| same(at) || selectable(value));
        if !fits {
            return None;
        }
        let moved = [&ops[..first_branch], &speculated].concat();
        self.adopt(&moved);
        let mut values = Values::from(self.jump_values(body));
        for &(condition, arm) in arms.iter().rev() {
            for (at, value) in values.iter_mut().enumerate() {
                *value = self.select(condition, self.jump_values(arm)[at], *value);
            }
        }
        Some(values)
    }

    /// Opens the region of a `Loop`, `For`, `Map` or `Fill`, giving its label, indices and carried values.
    pub fn open_loop(&mut self, extents: &[Value], carried: &[Ty]) -> (RegionId, Values, Values) {
        let label = self.open_region(true);
        let indices = extents.iter().map(|&extent| self.loop_index(extent)).collect();
        (label, indices, carried.iter().map(|&ty| self.param(ty)).collect())
    }

    fn loop_index(&mut self, extent: Value) -> Value {
        let index = self.param(Ty::I64);
        self.ranges[index] = Some((0, self.range(extent).1.max(1) - 1));
        self.extent_of[index] = Some(extent);
        index
    }

    /// Closes a `For`, giving the final carried values.
    pub fn close_for(&mut self, schedule: Schedule, extents: &[Value], inits: &[Value]) -> Values {
        let body = self.leave();
        let ends = self.take_jumps(body);
        let counts = matches!(schedule, Schedule::Fast { .. });
        let tys: Vec<Ty> = counts.then_some(Ty::I64).into_iter().chain(self.types(inits)).collect();
        let kind = OpKind::For { rank: extents.len() as u8, schedule };
        let mut results = self.insert(self.current(), kind, &[extents, inits].concat(), &tys, Some(body));
        for (at, &param) in self.func.regions[body].params[extents.len()..].iter().enumerate() {
            if ends.iter().all(|&end| [param, inits[at]].contains(&self.jump_values(end)[at])) {
                results[at + usize::from(counts)] = inits[at];
            }
        }
        results
    }

    /// Closes a `Loop`, which ends the current region too.
    pub fn close_loop(&mut self, inits: &[Value]) {
        let body = self.leave();
        self.take_jumps(body);
        self.insert(self.current(), OpKind::Loop, inits, &[], Some(body));
        self.seal();
    }

    /// Closes a `Map`, giving the array.
    pub fn close_map(&mut self, threads: bool, extents: &[Value], ty: ArrayTy) -> Value {
        if self.catcher.is_some() && self.func.escapes(self.current()) {
            return self.close_map_as_loop(extents, ty);
        }
        let body = self.leave();
        self.take_jumps(body);
        if self.catcher.is_some() {
            self.check_memory(extents, ty);
        }
        self.insert(self.current(), OpKind::Map { threads }, extents, &[Ty::Array(ty)], Some(body))[0]
    }

    pub fn close_fill(&mut self, threads: bool, array: Value, extents: &[Value]) {
        let body = self.leave();
        self.take_jumps(body);
        self.insert(self.current(), OpKind::Fill { threads }, &[&[array], extents].concat(), &[], Some(body));
        self.epoch += 1;
    }

    /// A counted loop whose body maps its indices and carried values to the next carried values.
    pub fn repeat(
        &mut self,
        schedule: Schedule,
        extents: &[Value],
        inits: &[Value],
        body: impl FnOnce(&mut Builder, &[Value], &[Value]) -> Values,
    ) -> Values {
        let (label, indices, carried) = self.open_loop(extents, &self.types(inits));
        let next = body(self, &indices, &carried);
        self.jump(label, &next);
        self.close_for(schedule, extents, inits)
    }
}
