//! Takes several steps of a linear recurrence on integers at once, so that they do not wait for each other. The steps
//! of a linear map compose to another, whose coefficients are worked out here. Integers are exact, so nothing changes.

mod congruential;
mod shift_register;

use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning::MAX_SHIFT_REGISTER_STEPS;
use congruential::Congruential;
use oxjit_ir::*;

pub fn jump_ahead(func: &Func) -> Option<Func> {
    // The second copy finds what the two sides have in common.
    let convert = || rebuild(&rebuild(func, &mut IfConverter), &mut Plain);
    let converted = func.any_op(func.body, |op| ends_in_branches(func, op)).then(convert);
    let source = converted.as_ref().unwrap_or(func);
    let suits = |op: &Op| shift_register::steps(source, op).is_some() || Congruential::of(source, op).is_some();
    source.any_op(source.body, suits).then(|| rebuild(source, &mut Jumper))
}

/// Whether a short loop only computes, and has a branch of which each side ends the iteration.
fn ends_in_branches(func: &Func, op: &Op) -> bool {
    op.kind == OpKind::For { rank: 1, schedule: Schedule::Ordered }
        && func.as_int(op.count()).is_some_and(|count| count <= MAX_SHIFT_REGISTER_STEPS)
        && func.effect(op.body()) == Effect::Reads
        && func.jumps(op.body()).all(|jump| jump.0 == op.body())
        && func.jumps(op.body()).count() > 1
}

/// The builder turns such branches into selections once they meet at the end of a scope.
struct IfConverter;

impl Rewrite for IfConverter {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let suits = ends_in_branches(copier.source, op);
        if suits {
            copier.reschedule(b, self, op, Schedule::Ordered);
        }
        suits
    }
}

/// What an ordered loop with no branches carries to its next iteration.
fn next_values<'a>(func: &'a Func, op: &Op) -> Option<&'a [Value]> {
    (op.kind == OpKind::For { rank: 1, schedule: Schedule::Ordered }).then_some(())?;
    let body = &func.regions[op.body()];
    let End::Jump(label, values) = &body.end else { return None };
    (*label == op.body() && body.ops.iter().all(|&id| func.ops[id].region.is_none())).then_some(values)
}

struct Jumper;

impl Rewrite for Jumper {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let results = match (shift_register::steps(func, op), Congruential::of(func, op)) {
            (Some(steps), _) => shift_register::jump(b, copier, op, steps).map(|result| [result][..].into()),
            (_, Some(recurrence)) => Some(recurrence.jump(b, copier, op)),
            _ => None,
        };
        let Some(results) = results else { return false };
        b.remark(RemarkKind::Reordered, "its recurrence is linear, so it takes several steps at once");
        copier.bind(&op.results, &results);
        true
    }
}
