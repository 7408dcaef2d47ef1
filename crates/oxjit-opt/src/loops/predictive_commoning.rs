//! Predictive commoning: a value that one iteration stores and the next loads, as in `y[row] += x` or `c[j + 1] =
//! f(c[j])`, is handed on in a register, which takes memory off the critical path. This also makes an ordered loop of
//! each fast loop that the vectoriser left.
//!
//! ```text
//! for.fast (%i < %n) {                        if %n != 0 {
//!   %x = read %a, %i * 8                        for (%i < %n, %x = (read %a, 0)) {
//!   write %a, %i * 8 + 8, (fmul %x, 1.5)  =>      %more = fmul %x, 1.5
//! }                                               write %a, %i * 8 + 8, %more
//!                                                 yield %more
//!                                               }
//!                                             }
//! ```
//!
//! The write is the only one in the loop that may alias the read. It is later in the body, of the same type, and one
//! stride ahead, and every iteration that has a successor makes it. So it stores just what the next read would load.
//! The stores all stay. The first read moves before the loop, so no branch or `check` may stand between it and the top
//! of the body.
//!
//! Left out: distances of more than one iteration, values that are only read twice, and loops with other effects.

use crate::analysis::{ScalarEvolution, constant_difference, continues_early, may_alias};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

pub fn carry_stores(func: &Func) -> Option<Func> {
    let is_fast = |op: &Op| matches!(op.kind, OpKind::For { schedule: Schedule::Fast { .. }, .. });
    func.any_op(func.body, is_fast).then(|| rebuild(func, &mut Commoner))
}

struct Commoner;

impl Rewrite for Commoner {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let OpKind::For { schedule: Schedule::Fast { .. }, .. } = op.kind else { return false };
        let count = copier.get(b, op.count());
        let inits = copier.get_all(b, op.inits());
        let evolution = ScalarEvolution::of(func, op);
        let pairs = recurrences(b, copier, op, &evolution);
        let runs = if pairs.is_empty() { b.bool(true) } else { b.compare_int(Compare::Ne, count, 0) };
        let results = b.only_if(runs, &inits, |b| {
            let mut all_inits = inits.clone();
            let zero = b.int(0);
            for read in pairs.iter().map(|pair| &func.ops[pair.0]) {
                let base = copier.get(b, read.base());
                let offset = evolution.at(b, copier, read.offset(), &[zero]);
                all_inits.push(b.read(base, offset, func.ty(read.result())));
            }
            let results = b.repeat(Schedule::Ordered, &[count], &all_inits, |b, index, carried| {
                let (own, loaded) = carried.split_at(inits.len());
                let mut forward = Forward { pairs: &pairs, values: loaded.into() };
                let next = copier.iteration(b, &mut forward, op, index, own);
                [next, forward.values].concat().into()
            });
            results[..inits.len()].into()
        });
        copier.bind(&op.results, &[&[count], &results[..]].concat());
        true
    }
}

/// Each read that gets what a write stored one iteration earlier, with that write.
fn recurrences(b: &mut Builder, copier: &Copier, op: &Op, evolution: &ScalarEvolution) -> Vec<(OpId, OpId)> {
    let func = copier.source;
    let body = op.body();
    let ops = &func.regions[body].ops;
    let mut writes = Vec::new();
    let stores_unseen = |op: &Op| op.kind.effect() == Effect::Writes && op.kind != OpKind::Write;
    if continues_early(func, body) || func.any_op(body, stores_unseen) {
        return Vec::new();
    }
    func.walk(body, &mut |id, op| {
        if op.kind == OpKind::Write {
            writes.push(id);
        }
    });
    let is_regular = |op: &Op| !evolution.is_inside(op.base()) && evolution.is_affine(op.offset());
    let mut writer = |&id: &OpId| {
        let read = Some(&func.ops[id]).filter(|read| read.kind == OpKind::Read && is_regular(read))?;
        let mut clashing = writes.iter().filter(|&&write| may_alias(func, func.ops[write].base(), read.base()));
        let (Some(&only), None) = (clashing.next(), clashing.next()) else { return None };
        let write = &func.ops[only];
        let stride = evolution.stride(b, copier, read.offset(), 0);
        let comes_later = ops.iter().skip_while(|&&other| other != id).any(|&other| other == only);
        let same_kind = write.base() == read.base() && func.ty(write.written()?) == func.ty(read.result());
        let distance = constant_difference(func, write.offset(), read.offset())?;
        (comes_later && same_kind && b.func.as_int(stride) == Some(distance)).then_some((id, only))
    };
    // The first read is made before the loop, so nothing may stand between it and the top.
    let guards = |op: &Op| {
        matches!(op.kind, OpKind::Check(_))
            || op.region.is_some_and(|body| func.escapes(body) || func.effect(body) >= Effect::Raises)
            || op.kind == OpKind::If
    };
    ops.iter().take_while(|&&op| !guards(&func.ops[op])).filter_map(&mut writer).collect()
}

struct Forward<'a> {
    pairs: &'a [(OpId, OpId)],
    values: Values,
}

impl Rewrite for Forward<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        for (&(read, write), value) in self.pairs.iter().zip(&mut self.values) {
            if id == read {
                copier.bind(&op.results, &[*value]);
                return true;
            } else if id == write {
                *value = copier.get(b, op.written().expect("a write"));
            }
        }
        false
    }
}
