//! Unswitches the tests such as `if i < n` with which kernels keep their last threads idle. One test before a loop over
//! threads shows that none is, and then the loop needs no branch, so that its index checks can be hoisted too.
//!
//! ```text
//! for.independent (%t < %width) {      if it holds for 0 and for %width - 1, and no side wraps round {
//!   if %first + %t < %n { ... }    =>    for.independent (%t < %width) { ... }
//! }                                    } else { for.epilogue (%t < %width) { the body as it was } }
//! ```
//!
//! Both sides of the comparison are affine. Unless one wraps round, their difference is linear, so the answer changes
//! at most once, and one that is the same at both ends is the same throughout.
//!
//! Left out: equalities, tests of the data, and bodies that hold loops.

use crate::analysis::{Evolution, ScalarEvolution, has_loop};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

pub fn skip_guards(func: &Func) -> Func {
    rebuild(func, &mut Versioner)
}

struct Versioner;

/// Comparisons that change at most once along the loop, each with the answer that lets a thread do its work.
struct Assumed(Vec<(Value, bool)>);

impl Rewrite for Versioner {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let is_flat = |body| !has_loop(func, body) && op.inits().is_empty();
        if op.kind != (OpKind::For { rank: 1, schedule: Schedule::Independent }) || !is_flat(op.body()) {
            return false;
        }
        let evolution = ScalarEvolution::of(func, op);
        let mut assumed = Assumed(Vec::new());
        assumed.survey(func, &evolution, op.body());
        if assumed.0.is_empty() {
            return false;
        }
        let count = copier.get(b, op.count());
        let ends = [b.int(0), b.binary_int(Binary::Sub, count, 1)];
        let mut holds = b.bool(true);
        for &(test, answer) in &assumed.0 {
            for &side in func.def_op(test).iter().flat_map(|comparison| &comparison.args) {
                let is_monotonic = evolution.is_monotonic(b, copier, side, count);
                holds = b.and(holds, is_monotonic);
            }
            for end in ends {
                let found = evolution.at(b, copier, test, &[end]);
                let agrees = if answer { found } else { b.not(found) };
                holds = b.and(holds, agrees);
            }
        }
        let done = b.open_scope();
        b.when(holds, |b| {
            b.repeat(Schedule::Independent, &[count], &[], |b, at, _| copier.iteration(b, &mut assumed, op, at, &[]));
            b.jump(done, &[]);
        });
        b.repeat(Schedule::Epilogue, &[count], &[], |b, at, _| copier.iteration(b, &mut Plain, op, at, &[]));
        b.jump(done, &[]);
        b.close_scope();
        true
    }
}

impl Assumed {
    fn survey(&mut self, func: &Func, evolution: &ScalarEvolution, region: RegionId) {
        let ops = &func.regions[region].ops;
        let touches = |op: &Op| op.kind.effect() != Effect::Pure && op.region.is_none();
        let does_work = |op: &Op| touches(op) || op.region.is_some_and(|body| func.any_op(body, touches));
        for (at, op) in ops.iter().map(|&id| &func.ops[id]).enumerate() {
            let rest_works = || ops[at + 1..].iter().any(|&later| does_work(&func.ops[later]));
            match op.kind {
                OpKind::If if !does_work(op) => self.assume(func, evolution, op.condition(), false),
                OpKind::If if !rest_works() => self.assume(func, evolution, op.condition(), true),
                _ => {}
            }
            op.region.into_iter().for_each(|body| self.survey(func, evolution, body));
        }
    }

    fn assume(&mut self, func: &Func, evolution: &ScalarEvolution, condition: Value, answer: bool) {
        let Some(op) = func.def_op(condition).filter(|_| evolution.classify(condition) == Evolution::Computed) else {
            return;
        };
        match op.kind {
            OpKind::Compare(Compare::SLt | Compare::SLe) if op.args.iter().all(|&arg| evolution.is_affine(arg)) => {
                self.0.push((condition, answer))
            }
            OpKind::Binary(both, _) if both == if answer { Binary::And } else { Binary::Or } => {
                op.args.iter().for_each(|&arg| self.assume(func, evolution, arg, answer))
            }
            _ => {}
        }
    }
}

impl Rewrite for Assumed {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let results = &copier.source.ops[id].results;
        let known = self.0.iter().find(|assumed| results.contains(&assumed.0));
        known.map(|&(_, answer)| copier.bind(results, &[b.bool(answer)])).is_some()
    }
}
