//! Takes index checks out of innermost counted loops.
//!
//! A loop becomes a *head* without them, which runs if one test before it shows that they would all pass, and a *tail*
//! with them, which does whatever the head left. The tail is also the remainder loop once the head is vectorised.

use crate::analysis::{Evolution, Growth, has_loop};
use crate::loops::vectorise::suits_outer;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use std::ops::Range;

/// In a body that costs more, checks hardly show, and a second copy would slow the compile.
const MOST_DUPLICATED: u32 = 2500;

pub fn hoist_checks(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| matches!(op.kind, OpKind::For { .. })).then(|| rebuild(func, &mut Splitter))
}

pub fn is_worth_splitting(func: &Func, op: &Op) -> bool {
    let known = func.as_int(op.args[0]);
    let suits = !has_loop(func, op.body()) || (known.is_none_or(|count| count >= 8) && suits_outer(func, op));
    suits && func.cost(op.body()) <= MOST_DUPLICATED && known != Some(i64::MAX)
}

/// The passes that a head is to do, if it runs at all.
pub struct Stretch {
    pub runs: Value,
    pub first: Value,
    pub count: Value,
}

/// The results of a head for a loop, the first of which is the number of passes done.
fn head(
    b: &mut Builder,
    copier: &mut Copier,
    op: &Op,
    rewrite: &mut impl Rewrite,
    stretch: Stretch,
    carried: &[Value],
) -> Values {
    let independent =
        matches!(op.kind, OpKind::For { schedule: Schedule::Independent | Schedule::Head { independent: true }, .. });
    let nothing_done = [&[b.int(0)], carried].concat();
    b.only_if(stretch.runs, &nothing_done, |b| {
        b.repeat(Schedule::Head { independent }, &[stretch.count], carried, |b, step, carried| {
            let index = b.add(stretch.first, step[0]);
            copier.iteration(b, rewrite, op, &[index], carried)
        })
    })
}

/// Does a range of a loop's passes. The head's stretch, if it runs, starts that range.
pub fn head_and_tail(
    b: &mut Builder,
    copier: &mut Copier,
    op: &Op,
    rewrites: (&mut impl Rewrite, &mut impl Rewrite),
    stretch: Stretch,
    passes: Range<Value>,
    carried: &[Value],
) -> Values {
    let results = head(b, copier, op, rewrites.0, stretch, carried);
    let done = b.add(passes.start, results[0]);
    let left = b.sub(passes.end, done);
    let schedule = if has_loop(copier.source, op.body()) { Schedule::Ordered } else { Schedule::Tail };
    b.repeat(schedule, &[left], &results[1..], |b, step, carried| {
        let index = b.add(done, step[0]);
        copier.iteration(b, rewrites.1, op, &[index], carried)
    })
}

struct Splitter;

impl Rewrite for Splitter {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let has_tail = match op.kind {
            OpKind::For { schedule: Schedule::Head { .. }, .. } => true,
            OpKind::For { schedule: Schedule::Ordered | Schedule::Independent, .. } if is_worth_splitting(func, op) => {
                false
            }
            _ => return false,
        };
        let (count, carried, first) = (copier.get(b, op.args[0]), copier.get_all(b, op.inits()), b.int(0));
        let unchecked = Unchecked::of(func, op);
        let stretch = Stretch { runs: unchecked.all_in_range(b, copier, count), first, count };
        let results = if has_tail {
            head(b, copier, op, &mut &unchecked, stretch, &carried)
        } else {
            head_and_tail(b, copier, op, (&mut &unchecked, self), stretch, first..count, &carried)
        };
        copier.bind(&op.results, &results);
        true
    }
}

struct Unchecked<'a> {
    evolution: Evolution<'a>,
    hoisted: Vec<OpId>,
}

impl<'a> Unchecked<'a> {
    fn of(func: &'a Func, op: &'a Op) -> Unchecked<'a> {
        // A check behind a test such as `if i > 0` is likely to fail where it is not reached, so it stays.
        let (all_assumed, body, mut candidates) = (Evolution::new(func, op, |_, _| true), op.body(), Vec::new());
        let mut guarded = EntitySet::<RegionId>::new();
        func.walk(op.body(), &mut |id, op| match op.kind {
            OpKind::If if all_assumed.growth(op.args[0]) == Growth::Computed && !skips_one(func, op) => {
                // The test decides what runs until the two sides meet again.
                let meeting = func.jumps(op.body()).map(|jump| jump.0).filter(|&label| label < op.body()).min();
                guarded.extend(func.nest(meeting.map_or(body, |label| label.max(body))));
            }
            OpKind::Index { .. }
                if !guarded.contains(op.parent) || all_assumed.growth(op.results[0]) == Growth::Invariant =>
            {
                candidates.push(id)
            }
            _ => {}
        });
        let mut hoisted = Vec::new();
        let evolution = Evolution::new(func, op, |_, id| {
            hoisted.extend(candidates.contains(&id).then_some(id));
            hoisted.last() == Some(&id)
        });
        Unchecked { evolution, hoisted }
    }

    fn all_in_range(&self, b: &mut Builder, copier: &Copier, count: Value) -> Value {
        let (first, last, mut all) = (b.int(0), b.binary_int(Binary::Sub, count, 1), b.bool(true));
        for op in self.hoisted.iter().map(|&id| &copier.source.ops[id]) {
            let (position, extent) = (op.results[0], self.evolution.at(b, copier, op.args[1], &[]));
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

/// Whether a branch is `if i == j: continue` or the like, which skips single iterations rather than an end of the range.
fn skips_one(func: &Func, branch: &Op) -> bool {
    let compared =
        func.def_op(branch.args[0]).filter(|test| matches!(test.kind, OpKind::Compare(Compare::Eq | Compare::Ne)));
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
