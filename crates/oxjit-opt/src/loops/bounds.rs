//! Loop versioning, which takes index checks out of innermost counted loops, and of outer ones that will be vectorised.
//!
//! ```text
//! for (%j < %n) {                                    %done = if %shift <u %size and %n - 1 + %shift <u %size {
//!   %at = index.wrap.checked %j + %shift, %size  =>    for.fast (%j < %n) { write %a, (%j + %shift) * 8, %j }
//!   write %a, %at * 8, %j                            } else { 0 }
//! }                                                  for.epilogue (%j in %done .. %n) { the body as it was }
//! ```
//!
//! The *fast loop* runs if one test before it shows that the checks would all pass. The *scalar epilogue* keeps them,
//! and does whatever the fast loop left, so an error comes after the same stores as before. It is also the remainder
//! loop once the fast loop is vectorised.
//!
//! A hoisted index is affine, and its extent invariant. If its first and last values are in range, and the distance
//! that it travels is less than the extent so that it cannot have wrapped round, then so is every value between. None
//! is negative, so none counts from the end.
//!
//! Left out: indices that are looked up or carried, and those behind a test of the loop's index. `ranges` may prove
//! those.

use crate::analysis::{Evolution, ScalarEvolution, has_loop};
use crate::loops::vectorise::prefers_outer_loop;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use std::ops::Range;

pub fn hoist_checks(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| matches!(op.kind, OpKind::For { .. })).then(|| rebuild(func, &mut Versioner))
}

pub fn is_worth_versioning(func: &Func, op: &Op) -> bool {
    let known = func.as_int(op.count());
    let suits = !has_loop(func, op.body())
        || (known.is_none_or(|count| count >= tuning::MIN_OUTER_ITERATIONS) && prefers_outer_loop(func, op));
    suits && func.cost(op.body()) <= tuning::MAX_VERSIONED_COST && known != Some(i64::MAX)
}

/// The iterations that a fast loop is to do, if it runs at all.
pub struct FastRange {
    pub runs: Value,
    pub first: Value,
    pub count: Value,
}

/// The results of a fast loop for a loop, the first of which is the number of iterations done.
fn fast_loop(
    b: &mut Builder,
    copier: &mut Copier,
    op: &Op,
    rewrite: &mut impl Rewrite,
    range: FastRange,
    carried: &[Value],
) -> Values {
    let independent =
        matches!(op.kind, OpKind::For { schedule: Schedule::Independent | Schedule::Fast { independent: true }, .. });
    let nothing_done = [&[b.int(0)], carried].concat();
    b.only_if(range.runs, &nothing_done, |b| {
        b.repeat(Schedule::Fast { independent }, &[range.count], carried, |b, step, carried| {
            let index = b.add(range.first, step[0]);
            copier.iteration(b, rewrite, op, &[index], carried)
        })
    })
}

/// Does a range of a loop's iterations. The fast loop's range, if it runs, starts that range.
pub fn fast_loop_and_epilogue(
    b: &mut Builder,
    copier: &mut Copier,
    op: &Op,
    rewrites: (&mut impl Rewrite, &mut impl Rewrite),
    range: FastRange,
    iterations: Range<Value>,
    carried: &[Value],
) -> Values {
    let results = fast_loop(b, copier, op, rewrites.0, range, carried);
    let (&fast_count, carried) = results.split_first().expect("a fast loop gives its count first");
    let done = b.add(iterations.start, fast_count);
    let left = b.sub(iterations.end, done);
    let schedule = if has_loop(copier.source, op.body()) { Schedule::Ordered } else { Schedule::Epilogue };
    b.repeat(schedule, &[left], carried, |b, step, carried| {
        let index = b.add(done, step[0]);
        copier.iteration(b, rewrites.1, op, &[index], carried)
    })
}

struct Versioner;

impl Rewrite for Versioner {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let has_epilogue = match op.kind {
            OpKind::For { schedule: Schedule::Fast { .. }, .. } => true,
            OpKind::For { schedule: Schedule::Ordered | Schedule::Independent, .. }
                if is_worth_versioning(func, op) =>
            {
                false
            }
            _ => return false,
        };
        let count = copier.get(b, op.count());
        let carried = copier.get_all(b, op.inits());
        let first = b.int(0);
        let unchecked = Unchecked::of(func, op);
        let range = FastRange { runs: unchecked.all_in_range(b, copier, count), first, count };
        let results = if has_epilogue {
            fast_loop(b, copier, op, &mut &unchecked, range, &carried)
        } else {
            fast_loop_and_epilogue(b, copier, op, (&mut &unchecked, self), range, first..count, &carried)
        };
        copier.bind(&op.results, &results);
        true
    }
}

struct Unchecked<'a> {
    evolution: ScalarEvolution<'a>,
    hoisted: Vec<OpId>,
}

impl<'a> Unchecked<'a> {
    fn of(func: &'a Func, op: &'a Op) -> Unchecked<'a> {
        // A check behind a test such as `if i > 0` is likely to fail where it is not reached, so it stays.
        let all_assumed = ScalarEvolution::new(func, op, |_, _| true);
        let body = op.body();
        let mut candidates = Vec::new();
        let mut guarded = EntitySet::<RegionId>::new();
        func.walk(op.body(), &mut |id, op| match op.kind {
            OpKind::If if all_assumed.classify(op.condition()) == Evolution::Computed && !skips_one(func, op) => {
                // The test decides what runs until the two sides meet again.
                let join = func.jumps(op.body()).map(|jump| jump.0).filter(|&label| label < op.body()).min();
                guarded.extend(func.nest(join.map_or(body, |label| label.max(body))));
            }
            OpKind::Index { .. }
                if !guarded.contains(op.parent) || all_assumed.classify(op.result()) == Evolution::Invariant =>
            {
                candidates.push(id)
            }
            _ => {}
        });
        let mut hoisted = Vec::new();
        let evolution = ScalarEvolution::new(func, op, |_, id| {
            if candidates.contains(&id) {
                hoisted.push(id);
            }
            hoisted.last() == Some(&id)
        });
        Unchecked { evolution, hoisted }
    }

    fn all_in_range(&self, b: &mut Builder, copier: &Copier, count: Value) -> Value {
        let first = b.int(0);
        let last = b.binary_int(Binary::Sub, count, 1);
        let mut all = b.bool(true);
        for op in self.hoisted.iter().map(|&id| &copier.source.ops[id]) {
            let position = op.result();
            let extent = self.evolution.at(b, copier, op.axis_extent(), &[]);
            let stride = self.evolution.stride(b, copier, position, 0);
            let mut below =
                vec![self.evolution.at(b, copier, position, &[first]), self.evolution.at(b, copier, position, &[last])];
            if !matches!(b.func.as_int(stride), Some(-1..=1)) {
                // Both ends being in range proves nothing if the product overflowed between them.
                let backwards = b.neg(stride);
                let size = b.binary(Binary::SMax, stride, backwards);
                below.push(b.binary(Binary::MulSaturating, last, size));
            }
            for value in below {
                let fits = b.compare(Compare::ULt, value, extent);
                all = b.and(all, fits);
            }
        }
        all
    }
}

/// Whether a branch is `if i == j: continue` or the like, which skips single iterations rather than an end of the
/// range.
fn skips_one(func: &Func, branch: &Op) -> bool {
    let compared =
        func.def_op(branch.condition()).filter(|test| matches!(test.kind, OpKind::Compare(Compare::Eq | Compare::Ne)));
    compared.is_some_and(|test| test.args.iter().all(|&arg| func.def_op(arg).is_none() && func.bits(arg).is_none()))
}

impl Rewrite for &Unchecked<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if !self.hoisted.contains(&id) {
            return false;
        }
        let args = copier.get_all(b, &op.args);
        copier.bind(&op.results, &[self.evolution.without_check(b, op, &args)]);
        true
    }
}
