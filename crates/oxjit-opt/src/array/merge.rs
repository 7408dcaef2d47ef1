//! Horizontal fusion: reductions over the same extents share one loop, as in `a.min(), a.max()`.
//!
//! ```text
//! %lo = for.independent (%i < %n, %lo = inf) {       %lo, %hi = for.independent (%i < %n, %lo = inf, %hi = -inf) {
//!   yield (fminimum %lo, (load %a, %i))                %x = load %a, %i
//! }                                              =>    yield (fminimum %lo, %x), (fmaximum %hi, %x)
//! %hi = for.independent (%i < %n, %hi = -inf) {      }
//!   yield (fmaximum %hi, (load %a, %i))
//! }
//! ```
//!
//! The loops only read, cannot raise or leave, and take nothing from each other, so their iterations may be
//! interleaved. They all move down to the last one's place, over operations that store nothing, and so read the same
//! memory there. What stands between and uses a result moves below them, and so must itself only read. Whatever may
//! raise keeps its order.
//!
//! Left out: loops that store, loops in different regions, and extents that are equal but not the same value.

use crate::analysis::each_use;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

pub fn merge(func: &Func) -> Option<Func> {
    let mut count = 0;
    func.walk(func.body, &mut |_, op| count += usize::from(is_reduction(func, op)));
    if count < 2 {
        return None;
    }
    let mut func = func.clone();
    let mut groups = FxHashMap::default();
    for region in func.nest(func.body) {
        let mut ops = func.regions[region].ops.clone();
        let mut at = 0;
        while at < ops.len() {
            let group = gather(&func, &mut ops, at);
            at = group.end;
            if let [first, others @ ..] = &ops[group.clone()]
                && !others.is_empty()
            {
                groups.extend(others.iter().map(|&member| (member, Vec::new())));
                groups.insert(*first, ops[group].to_vec());
            }
        }
        func.regions[region].ops = ops;
    }
    (!groups.is_empty()).then(|| rebuild(&func, &mut Merger { groups }))
}

fn is_reduction(func: &Func, op: &Op) -> bool {
    matches!(op.kind, OpKind::For { schedule: Schedule::Independent | Schedule::Threads, .. }) && is_movable(func, op)
}

fn is_movable(func: &Func, op: &Op) -> bool {
    op.kind.effect() <= Effect::Reads
        && op.region.is_none_or(|body| func.effect(body) <= Effect::Reads && !func.escapes(body))
}

/// Reorders operations so that the reduction at `start` and those that can join it are together, and gives their place.
fn gather(func: &Func, ops: &mut [OpId], start: usize) -> std::ops::Range<usize> {
    let first = &func.ops[ops[start]];
    if !is_reduction(func, first) {
        return start..start + 1;
    }
    let mut before = Vec::new();
    let mut group = vec![ops[start]];
    let mut after = Vec::new();
    let mut produced: Vec<Value> = first.results.to_vec();
    let mut carried = first.inits().len();
    let mut best = (0, 0);
    for &id in ops[start + 1..].iter().take(tuning::MAX_MERGE_DISTANCE) {
        let op = &func.ops[id];
        let mut depends = false;
        each_use(func, op, &mut |value| depends |= produced.contains(&value));
        let writes =
            op.kind.effect() == Effect::Writes || op.region.is_some_and(|body| func.effect(body) == Effect::Writes);
        if writes || (depends && !is_movable(func, op)) {
            break;
        }
        let joins = is_reduction(func, op) && op.kind == first.kind && op.extents() == first.extents();
        if depends {
            after.push(id);
        } else if joins && carried + op.inits().len() <= tuning::MAX_MERGED_ACCUMULATORS {
            group.push(id);
            (carried, best) = (carried + op.inits().len(), (before.len(), after.len()));
        } else {
            before.push(id);
            continue;
        }
        produced.extend(&op.results);
    }
    let order = [&before[..best.0], &group, &after[..best.1]].concat();
    ops[start..start + order.len()].copy_from_slice(&order);
    start + best.0..start + best.0 + group.len()
}

struct Merger {
    /// The members of each group under its first, and nothing under the others.
    groups: FxHashMap<OpId, Vec<OpId>>,
}

impl Rewrite for Merger {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let Some(group) = self.groups.get(&id) else { return false };
        let members: Vec<&Op> = group.iter().map(|&member| &copier.source.ops[member]).collect();
        let Some(&first @ &Op { kind: OpKind::For { schedule, .. }, .. }) = members.first() else { return true };
        b.remark(RemarkKind::Fused, format!("{} reductions share one loop", members.len()));
        let extents = copier.get_all(b, first.extents());
        let inits: Values = members.iter().flat_map(|member| copier.get_all(b, member.inits())).collect();
        let results = b.repeat(schedule, &extents, &inits, |b, index, mut carried| {
            let mut next = Values::new();
            for member in &members {
                let own = carried.split_off(..member.inits().len()).unwrap_or_default();
                next.extend(copier.iteration(b, self, member, index, own));
            }
            next
        });
        copier.bind(&members.iter().flat_map(|member| member.results.clone()).collect::<Values>(), &results);
        true
    }
}
