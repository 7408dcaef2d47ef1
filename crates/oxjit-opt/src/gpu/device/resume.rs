//! Cuts a kernel at its barriers and collectives, so that one thread's code can stop there and be resumed later.

use super::is_collective;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

/// A place where a thread stops.
pub struct Cut {
    /// The position of each operation that leads to the collective, in its region, from the body inwards.
    path: Vec<(RegionId, usize)>,
    pub collective: OpId,
    /// What the code after it needs from the code before: values to keep, and operations to repeat instead.
    pub kept: Vec<Value>,
    pub repeated: Vec<OpId>,
}

/// A counted loop cannot be entered in the middle, so one with a collective in it gets its counter as a carried value.
pub fn uncount(func: &Func) -> Func {
    rebuild(func, &mut Uncounter)
}

struct Uncounter;

impl Rewrite for Uncounter {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if !matches!(op.kind, OpKind::For { .. }) || !copier.source.any_op(op.body(), is_collective) {
            return false;
        }
        let count = copier.get(b, op.count());
        let inits = [&[b.int(0)], &copier.get_all(b, op.inits())[..]].concat();
        let done = b.open_scope();
        let (again, _, carried) = b.open_loop(&[], &b.types(&inits));
        let is_over = b.compare(Compare::SLe, count, carried[0]);
        b.jump_if(is_over, done, &carried[1..]);
        let next = copier.iteration(b, self, op, &carried[..1], &carried[1..]);
        let following = b.binary_int(Binary::Add, carried[0], 1);
        b.jump(again, &[&[following], &next[..]].concat());
        b.close_loop(&inits);
        copier.bind(&op.results, &b.close_scope().unwrap_or_default());
        true
    }
}

pub fn cuts(func: &Func) -> Vec<Cut> {
    let mut cuts = Vec::new();
    find(func, func.body, &mut Vec::new(), &mut cuts);
    cuts
}

fn find(func: &Func, region: RegionId, path: &mut Vec<(RegionId, usize)>, cuts: &mut Vec<Cut>) {
    for (at, &id) in func.regions[region].ops.iter().enumerate() {
        path.push((region, at));
        match func.ops[id].region {
            Some(body) => find(func, body, path, cuts),
            None if is_collective(&func.ops[id]) => cuts.push(Cut::new(func, path.clone(), id)),
            None => {}
        }
        path.pop();
    }
}

/// Whether a value follows from the arguments and the thread's place alone. Such an index stays affine if repeated.
fn is_repeatable(func: &Func, value: Value, depth: u32) -> bool {
    match func.def(value) {
        Def::Const(_) => true,
        Def::Param(region) => region == func.body,
        Def::Result(op) => {
            let Op { kind, args, .. } = &func.ops[op];
            let is_cheap = (kind.effect() == Effect::Pure && kind.cost() <= 1) || matches!(kind, OpKind::Stack(_));
            depth > 0 && is_cheap && args.iter().all(|&arg| is_repeatable(func, arg, depth - 1))
        }
    }
}

impl Cut {
    fn new(func: &Func, path: Vec<(RegionId, usize)>, collective: OpId) -> Cut {
        let mut needed = EntitySet::new();
        let mut cut = Cut { path, collective, kept: Vec::new(), repeated: Vec::new() };
        // From the collective outwards, each region's earlier values are needed if anything seen so far uses them.
        for &(region, at) in cut.path.iter().rev() {
            let Region { params, ops, end } = &func.regions[region];
            let inner = &func.ops[ops[at]];
            let mut note = |value| _ = needed.insert(value);
            if inner.kind == OpKind::Loop {
                func.each_use(inner.body(), &mut note);
            }
            ops[at + 1..].iter().for_each(|&op| crate::analysis::each_use(func, &func.ops[op], &mut note));
            if let End::Jump(_, values) = end {
                values.iter().copied().for_each(note);
            }
            for &id in ops[..at].iter().rev() {
                let op = &func.ops[id];
                for &result in &op.results {
                    if needed.contains(result) && is_repeatable(func, result, 12) {
                        cut.repeated.push(id);
                        needed.extend(op.args.iter().copied());
                    } else if needed.contains(result) {
                        cut.kept.push(result);
                    }
                }
            }
            cut.kept.extend(params.iter().filter(|&&param| region != func.body && needed.contains(param)));
        }
        cut.repeated.reverse();
        cut
    }

    /// Copies all that runs after the collective, whose result and needs must have been bound.
    pub fn resume(&self, b: &mut Builder, copier: &mut Copier, rewrite: &mut impl Rewrite) {
        resume_in(b, copier, rewrite, &self.path);
    }
}

fn resume_in(b: &mut Builder, copier: &mut Copier, rewrite: &mut impl Rewrite, path: &[(RegionId, usize)]) {
    let func = copier.source;
    let &(region, at) = &path[0];
    let op = &func.ops[func.regions[region].ops[at]];
    match op.kind {
        OpKind::If => resume_in(b, copier, rewrite, &path[1..]),
        OpKind::Scope | OpKind::Loop => {
            copier.redirect(op.body(), b.open_scope());
            resume_in(b, copier, rewrite, &path[1..]);
            match b.close_scope() {
                Some(results) if op.kind == OpKind::Scope => copier.bind(&op.results, &results),
                Some(next) => copier.restart(b, rewrite, op, &next, |_| {}),
                None => {}
            }
        }
        _ => {}
    }
    copier.rest_of_region(b, rewrite, region, at + 1);
}
