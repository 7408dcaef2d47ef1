//! Takes index checks out of innermost counted loops.
//!
//! A loop becomes a *head* without them, which runs if one test before it shows that they would all pass, and a *tail*
//! with them, which does whatever the head left. The tail is also the remainder loop once the head is vectorised.

use crate::analysis::{Affine, Growth, has_loop};
use crate::copy::{Copier, Plain, Rewrite, rebuild};
use crate::vectorise::suits_outer;
use oxjit_ir::*;

/// In a body that costs more, checks hardly show, and a second copy would slow the compile.
const MOST_DUPLICATED: u32 = 2500;
const MOST_UNROLLED: (i64, u32) = (4, 160);

pub fn hoist_checks(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| matches!(op.kind, OpKind::For { .. })).then(|| rebuild(func, &mut Splitter))
}

struct Splitter;

impl Rewrite for Splitter {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let OpKind::For { schedule: schedule @ (Schedule::Ordered | Schedule::Independent), .. } = op.kind else {
            return false;
        };
        let (count, cost) = (copier.get(b, op.args[0]), func.cost(op.body()));
        let known = b.func.as_int(count);
        let is_outer = has_loop(func, op.body());
        if (is_outer && (known.is_some_and(|count| count < 8) || !suits_outer(func, op)))
            || cost > MOST_DUPLICATED
            || known == Some(i64::MAX)
        {
            return false;
        }
        if copier.unroll(b, &mut Plain, op, MOST_UNROLLED) {
            return true;
        }
        let carried = copier.get_all(b, op.inits());
        let head = Head::of(func, op);
        let (in_range, nothing_done) = (head.all_in_range(b, copier, count), [&[b.int(0)], &carried[..]].concat());
        let head_results = b.only_if(in_range, &nothing_done, |b| {
            let schedule = Schedule::Head { independent: schedule == Schedule::Independent };
            b.repeat(schedule, &[count], &carried, |b, index, carried| {
                copier.iteration(b, &mut &head, op, index, carried)
            })
        });
        let (done, left) = (head_results[0], b.sub(count, head_results[0]));
        let results = b.repeat(
            if is_outer { Schedule::Ordered } else { Schedule::Tail },
            &[left],
            &head_results[1..],
            |b, step, carried| {
                let index = b.add(done, step[0]);
                copier.iteration(b, self, op, &[index], carried)
            },
        );
        copier.bind(&op.results, &results);
        true
    }
}

struct Head<'a> {
    affine: Affine<'a>,
    hoisted: Vec<OpId>,
}

impl<'a> Head<'a> {
    fn of(func: &'a Func, op: &'a Op) -> Head<'a> {
        // A check behind a test such as `if i > 0` is likely to fail where it is not reached, so it stays.
        let (all_assumed, body, mut candidates) = (Affine::new(func, op, |_, _| true), op.body(), Vec::new());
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
        let affine = Affine::new(func, op, |_, id| {
            hoisted.extend(candidates.contains(&id).then_some(id));
            hoisted.last() == Some(&id)
        });
        Head { affine, hoisted }
    }

    fn all_in_range(&self, b: &mut Builder, copier: &Copier, count: Value) -> Value {
        let (first, last, mut all) = (b.int(0), b.binary_int(Binary::Sub, count, 1), b.bool(true));
        for op in self.hoisted.iter().map(|&id| &copier.source.ops[id]) {
            let (position, extent) = (op.results[0], self.affine.at(b, copier, op.args[1], &[]));
            let stride = self.affine.stride(b, copier, position, 0);
            let mut below =
                vec![self.affine.at(b, copier, position, &[first]), self.affine.at(b, copier, position, &[last])];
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

impl Rewrite for &Head<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if !self.hoisted.contains(&id) {
            return false;
        }
        let args = copier.get_all(b, &op.args);
        copier.bind(&op.results, &[self.affine.without_check(b, op, &args)]);
        true
    }
}
