//! Loops inside a widened loop. Such a loop goes on while any lane is still in it, and remembers how each has left.

use super::mask::Mask;
use super::widen::Widener;
use crate::analysis::{element_step, has_loop, reductions};
use crate::tuning::vector;
use oxjit_ir::*;

/// Whether to widen this loop rather than those inside it: they only compute, and one of them cannot be widened well.
pub fn prefers_outer_loop(func: &Func, op: &Op) -> bool {
    let mut is_not_vectorisable = false;
    let mut only_computes = true;
    func.walk(op.body(), &mut |_, inner| match inner.kind {
        OpKind::Loop | OpKind::For { .. } => {
            only_computes &= func.effect(inner.body()) < Effect::Writes;
            let is_free = matches!(inner.kind, OpKind::For { schedule: Schedule::Independent | Schedule::Threads, .. });
            let regroups =
                reductions(func, inner).is_some_and(|all| is_free || all.iter().all(|each| each.may_regroup(func)));
            // A free loop is a library's sum, which is more accurate in lanes of its own.
            is_not_vectorisable |= !has_loop(func, inner.body())
                && (inner.kind == OpKind::Loop || !regroups || (!is_free && reads_across(func, op, inner)));
        }
        OpKind::Allocate { .. } | OpKind::Stack(_) | OpKind::Call(_) | OpKind::Extern(..) | OpKind::Atomic(_) => {
            only_computes = false
        }
        _ => {}
    });
    // A lane past a `break` could run for ever on what the program never meant to try.
    is_not_vectorisable && only_computes && !func.escapes(op.body())
}

/// Whether neighbouring iterations of a loop read neighbouring elements in its inner loop, as in a filter or down a
/// column.
fn reads_across(func: &Func, op: &Op, inner: &Op) -> bool {
    let mut steps = Vec::new();
    func.walk(inner.body(), &mut |_, read| {
        if read.kind == OpKind::Read {
            steps.push(element_step(func, op, read));
        }
    });
    steps.contains(&Some(1)) && steps.iter().all(|step| matches!(step, Some(0 | 1)))
}

/// The labels outside an inner loop, but inside the widened one, that it jumps to.
pub fn exits(func: &Func, inner: &Op, inside: &[RegionId]) -> Vec<(RegionId, Values)> {
    let mut exits = Vec::<(RegionId, Values)>::new();
    for (label, values) in func.jumps(inner.body()).filter(|jump| jump.0 < inner.body() && inside.contains(&jump.0)) {
        if exits.iter().all(|exit| exit.0 != label) {
            exits.push((label, values.clone()));
        }
    }
    exits
}

impl Widener<'_> {
    pub(super) fn inner_loop(&mut self, op: &Op) {
        self.stop_if_needed();
        let func = self.copier.source;
        let outer = self.mask;
        let lanes = self.plan.lanes;
        let exits = exits(func, op, &self.inside);
        let own = op.inits().len();
        let counts: Values = op.extents().iter().map(|&count| self.get(count)).collect();
        let uneven = counts.first().copied().filter(|&count| self.b.ty(count).is_vector());
        let extents = uneven.map_or(counts, |counts| [self.greatest(counts)][..].into());
        // The state is the loop's own values, the lanes still in it, and for each exit its lanes and their values.
        let mut state: Values = op.inits().iter().map(|&init| self.vector(init)).collect();
        state.push(self.wide(outer.value));
        for (_, values) in &exits {
            let kinds = [self.plan.mask_lane].into_iter().chain(values.iter().map(|&value| func.lane(value)));
            state.extend(kinds.map(|lane| self.b.constant(Ty::Vector(lane, lanes), 0)));
        }
        let earlier = std::mem::take(&mut self.arrived);
        let conditions = self.conditions;
        let done = self.b.open_scope();
        let (again, index, before) = self.b.open_loop(&extents, &self.b.types(&state));
        self.values.extend(func.regions[op.body()].params.iter().copied().zip(index.iter().chain(&before).copied()));
        let mut running = before[own];
        if let Some(counts) = uneven {
            let index = self.spread(index[0]);
            let has_more = self.b.compare(Compare::SLt, index, counts);
            let has_more = self.wide(has_more);
            running = self.b.and(running, has_more);
        }
        let is_divergent = uneven.is_some() || !exits.is_empty();
        if is_divergent {
            self.mask = self.within(outer, running);
            // Plain arithmetic may as well go on in the lanes that have left.
            let is_plain = |op: &Op| {
                matches!(op.kind, OpKind::If | OpKind::Scope)
                    || (op.kind.effect() == Effect::Pure && op.kind.cost() < vector::MIN_MASKED)
            };
            if !func.any_op(op.body(), |op| !is_plain(op))
                && func.nest(op.body()).iter().all(|&region| func.regions[region].end != End::Unreachable)
            {
                self.mask.value = self.b.int_like(outer.value, -1);
            }
        }
        let is_running = self.narrow(running);
        let mut going_on = running;
        let mut after = before.clone();
        self.region(op.body());
        self.stop_if_needed();
        let next = self.arrived.remove(&op.body()).map(|arrived| arrived.1).unwrap_or_default();
        for (kept, new) in after.iter_mut().zip(next) {
            *kept = if uneven.is_some() { self.b.select(is_running, new, *kept) } else { new };
        }
        let mut at = own + 1;
        for (label, sample) in &exits {
            if let Some((leaving, values)) = self.arrived.remove(label) {
                let leaving = self.wide(leaving.value);
                let leaving = self.b.and(leaving, running);
                (after[own], going_on) =
                    (self.b.binary(Binary::Xor, after[own], leaving), self.b.binary(Binary::Xor, going_on, leaving));
                after[at] = self.b.or(after[at], leaving);
                // With one way out, a lane's last values are those that it left with.
                let takes = if exits.len() == 1 { is_running } else { self.narrow(leaving) };
                for (kept, new) in after[at + 1..].iter_mut().zip(values) {
                    *kept = self.b.select(takes, new, *kept);
                }
            }
            at += 1 + sample.len();
        }
        if is_divergent || op.kind == OpKind::Loop {
            let going_on = self.narrow(going_on);
            let any = self.any(going_on);
            let none = self.b.not(any);
            self.b.jump_if(none, done, &after);
        }
        self.b.jump(again, &after);
        if extents.is_empty() {
            self.b.close_loop(&state);
        } else {
            let finals = self.b.close_for(Schedule::Ordered, &extents, &state);
            self.b.jump(done, &finals);
        }
        let state = self.b.close_scope().unwrap_or(state);
        (self.arrived, self.conditions) = (earlier, conditions);

        let mut rest = &state[own + 1..];
        for (label, sample) in &exits {
            self.mask = self.within(outer, rest[0]);
            self.arrive(*label, rest[1..=sample.len()].into());
            rest = &rest[1 + sample.len()..];
        }
        self.values.extend(op.results.iter().copied().zip(state.iter().copied()));
        self.mask = match op.kind {
            OpKind::Loop => Mask::constant(self.b, lanes, false),
            _ if exits.is_empty() => outer,
            _ => self.within(outer, state[own]),
        };
    }

    /// The greatest of the active lanes' counts.
    fn greatest(&mut self, counts: Value) -> Value {
        let zero = self.b.int_like(counts, 0);
        let active = self.b.select(self.mask.value, counts, zero);
        self.b.value(OpKind::Reduce(Binary::SMax), &[active], Ty::I64)
    }

    /// Some of the lanes of `outer`, of which nothing more is known.
    fn within(&mut self, outer: Mask, wide: Value) -> Mask {
        self.conditions += 1;
        outer.narrowed_to(Mask::condition(self.narrow(wide), self.conditions - 1))
    }

    /// A mask as a loop carries it. Without mask registers, one of single bits would be packed and unpacked on each
    /// iteration.
    fn wide(&mut self, mask: Value) -> Value {
        self.b.cast(Cast::SignExtend, mask, self.plan.mask_lane)
    }

    fn narrow(&mut self, wide: Value) -> Value {
        if self.plan.mask_lane == Lane::Bool { wide } else { self.b.compare_int(Compare::SLt, wide, 0) }
    }
}
