//! What holds of a loop's variables at the top of every iteration.
//!
//! A bound by something outside the loop holds if it does on entry and at each jump back, as when a `while` loop's
//! test has been copied to its end. A variable that never falls stays at or above its start, provided that its bounds
//! keep it from wrapping round; and likewise one that never rises.

use super::interval::ANY;
use super::{Bound, Difference, Given, Point, Ranges};
use oxjit_ir::*;

const MAX_DEPTH: u32 = 6;
/// A loop with more jumps back than this is not looked at.
const MAX_JUMPS: usize = 8;

impl Ranges<'_> {
    pub(super) fn invariants_of(&self, id: OpId) -> Vec<Difference> {
        if let Some(known) = self.invariants.borrow().get(&id) {
            return known.clone();
        }
        let found = self.find_invariants(id);
        self.invariants.borrow_mut().insert(id, found.clone());
        found
    }

    fn find_invariants(&self, id: OpId) -> Vec<Difference> {
        let func = self.func;
        let op = &func.ops[id];
        if !op.inits().iter().any(|&init| func.ty(init) == Ty::I64) {
            return Vec::new();
        }
        let jump_back = |region| match &func.regions[region].end {
            End::Jump(label, values) if *label == op.body() => Some((region, values)),
            _ => None,
        };
        let jumps: Vec<_> = func.nest(op.body()).into_iter().filter_map(jump_back).collect();
        let mut found = Vec::new();
        if jumps.is_empty() || jumps.len() > MAX_JUMPS {
            return found;
        }
        let nothing = Given::default();
        let entry = self.before(id, &nothing);
        for (at, (&param, &init)) in func.carried(op).iter().zip(op.inits()).enumerate() {
            if func.ty(param) != Ty::I64 {
                continue;
            }
            let mut ends: Vec<_> =
                jumps.iter().map(|jump| (self.point(self.at_end[jump.0], &nothing), jump.1[at])).collect();
            let is_outside = |bound| match bound {
                Bound::Zero => true,
                Bound::Value(value) => func.home(value).is_none_or(|home| home < op.body()),
            };
            let (last_point, last) = &ends[0];
            let is_kept = |candidate: &Difference| {
                let bounds_next = (candidate.low == Bound::Value(*last) && is_outside(candidate.high))
                    || (candidate.high == Bound::Value(*last) && is_outside(candidate.low));
                bounds_next
                    && entry.implies(candidate.replacing(*last, init))
                    && ends[1..].iter().all(|(point, next)| point.implies(candidate.replacing(*last, *next)))
            };
            let kept: Vec<_> = last_point
                .differences
                .iter()
                .filter(|each| is_kept(each))
                .map(|each| each.replacing(*last, param))
                .collect();
            for (point, _) in &mut ends {
                kept.iter().for_each(|&bound| point.note(bound));
                point.intervals.borrow_mut().clear();
                point.basic_intervals.borrow_mut().clear();
            }
            found.extend(kept);
            let steps = ends.iter().map(|(point, next)| point.step(param, *next)).collect::<Option<Vec<_>>>();
            let param = Bound::Value(param);
            let init = Bound::Value(init);
            if steps.as_ref().is_some_and(|steps| steps.iter().all(|step| step.0 >= 0)) {
                found.push(Difference { low: init, high: param, gap: 0 });
            } else if steps.is_some_and(|steps| steps.iter().all(|step| step.1 <= 0)) {
                found.push(Difference { low: param, high: init, gap: 0 });
            }
        }
        found
    }
}

impl Difference {
    fn replacing(self, old: Value, new: Value) -> Difference {
        let replace = |bound| if bound == Bound::Value(old) { Bound::Value(new) } else { bound };
        Difference { low: replace(self.low), high: replace(self.high), gap: self.gap }
    }
}

impl Point<'_> {
    fn implies(&self, wanted: Difference) -> bool {
        let reach = |bound| if let Bound::Value(value) = bound { self.interval(value) } else { (0, 0) };
        let is_stated =
            |known: &Difference| (known.low, known.high) == (wanted.low, wanted.high) && known.gap >= wanted.gap;
        // A constant operand of a comparison has gone into the gap.
        let constant = |bound| Some(reach(bound)).filter(|reach| reach.0 == reach.1);
        self.differences.iter().any(is_stated)
            || reach(wanted.low).1 + i128::from(wanted.gap) <= reach(wanted.high).0
            || (constant(wanted.low).is_none() && constant(wanted.high).is_none() && self.proves(wanted))
    }

    fn proves(&self, wanted: Difference) -> bool {
        let (Bound::Value(low), Bound::Value(high)) = (wanted.low, wanted.high) else { return false };
        self.proves_non_negative(self.sum(high).plus(-1, &self.sum(low)).shifted(-i128::from(wanted.gap)))
    }

    /// The least and the greatest of `next - param`, if those are constants and the addition cannot wrap.
    fn step(&self, param: Value, next: Value) -> Option<(i128, i128)> {
        let step = self.offset_from(param, next, MAX_DEPTH)?;
        let (least, greatest) = self.interval(param);
        (least + step.0.min(0) >= ANY.0 && greatest + step.1.max(0) <= ANY.1).then_some(step)
    }

    fn offset_from(&self, param: Value, value: Value, depth: u32) -> Option<(i128, i128)> {
        if value == param {
            return Some((0, 0));
        }
        let op = self.func.def_op(value).filter(|_| depth > 0)?;
        let choices: Values = match op.kind {
            OpKind::Binary(Binary::Add, _) => {
                let before = self.offset_from(param, op.lhs(), depth - 1)?;
                // The addend may come from a path that was not taken, so only its type or its bits can bound it.
                let is_flag =
                    |op: &Op| op.kind == OpKind::Cast(Cast::ZeroExtend) && self.func.lane(op.operand()) == Lane::Bool;
                let flag = self.func.def_op(op.rhs()).is_some_and(is_flag).then_some((0, 1));
                let addend = self.func.as_int(op.rhs()).map(|known| (known.into(), known.into())).or(flag)?;
                return Some((before.0 + addend.0, before.1 + addend.1));
            }
            OpKind::Select => op.arms()[..].into(),
            OpKind::Scope => crate::analysis::arrivals(self.func, op, value).collect(),
            _ => return None,
        };
        let mut offsets = choices.into_iter().map(|choice| self.offset_from(param, choice, depth - 1));
        let first = offsets.next()??;
        offsets.try_fold(first, |all, next| next.map(|next| (all.0.min(next.0), all.1.max(next.1))))
    }
}
