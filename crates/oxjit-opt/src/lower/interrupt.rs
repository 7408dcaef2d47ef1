//! Inserts polls, so that Ctrl-C stops long loops at next to no cost.
//!
//! ```text
//! loop (%n = %start) {      loop (%n = %start, %left = 4096) {
//!   ...                       ...
//!   yield %next         =>    if (unlikely %left == 1) { poll 32768; yield %next, 4096 }
//! }                           yield %next, %left - 1
//!                           }
//! ```
//!
//! A poll takes some work from the thread's budget, and asks the host whether to stop each time that runs out. Even
//! that is too expensive for a hot loop, so how often a loop polls depends on what is inside it:
//!
//! | Inside | It polls |
//! |---|---|
//! | No loop, and it walks through memory, so it must end soon | never; or, if it has no count, on leaving after a long way |
//! | No loop | every few thousand iterations |
//! | Innermost loops | every few hundred iterations, or on each if they are long |
//! | More than that | on each iteration |
//!
//! A poll gives no value, and either returns or raises as a check does, so a run that is not interrupted computes what
//! it did. `buffers` comes later, so one that is interrupted releases what it holds.
//!
//! Left out: the time inside one routine. Earlier passes know nothing of polls, so a signal handler must not change the
//! arrays or containers that the interrupted call is using, and an element that is in a register when it raises is
//! lost.

use crate::analysis::{Evolution, ScalarEvolution, constant_difference, defined_in, follows_only, has_call, has_loop};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

/// Recursion needs no loop, so calls ask too.
pub fn insert_polls(func: &Func) -> Option<Func> {
    let is_long = |op: &Op| op.kind.is_loop() || matches!(op.kind, OpKind::Call(_));
    func.any_op(func.body, is_long).then(|| rebuild(func, &mut Poller { around: None, last_caller: None, walk: None }))
}

struct Poller {
    /// The body of the innermost loop that is being copied.
    around: Option<RegionId>,
    /// The region of the latest call. Its first call polls for all.
    last_caller: Option<RegionId>,
    /// If the innermost loop is a walk with no count: its position, and where that starts.
    walk: Option<(Value, Value)>,
}

fn poll(b: &mut Builder, work: i64) {
    let work = b.int(work);
    b.op(OpKind::Poll, &[work], &[]);
}

fn poll_if(b: &mut Builder, is_due: Value, work: Value) {
    let is_due = if b.func.bits(is_due).is_some() { is_due } else { b.value(OpKind::Unlikely, &[is_due], Ty::BOOL) };
    b.only_if(is_due, &[], |b| b.op(OpKind::Poll, &[work], &[]));
}

/// For a loop with no index. Counting down takes one instruction, with its branch. Gives the iterations that are then
/// left.
fn count_down(b: &mut Builder, left: Value, period: Value, work: Value) -> Value {
    let left = b.binary_int(Binary::Sub, left, 1);
    let is_due = b.compare_int(Compare::Eq, left, 0);
    let is_due = b.value(OpKind::Unlikely, &[is_due], Ty::BOOL);
    b.only_if(is_due, &[left], |b| {
        b.op(OpKind::Poll, &[work], &[]);
        [period][..].into()
    })[0]
}

/// A precompiled routine or a threaded loop, which may take any time. A routine's arrays bring their owners along.
fn is_routine(func: &Func, op: &Op) -> bool {
    let takes_array =
        || op.args.iter().any(|&arg| func.def_op(arg).is_some_and(|op| matches!(op.kind, OpKind::Stack(_))));
    match op.kind {
        OpKind::Extern(..) => takes_array() && op.args.last().is_some_and(|&last| func.ty(last) == Ty::OBJECT),
        OpKind::Launch(_) | OpKind::Kernel(_) => true,
        _ => false,
    }
}

fn ends_soon(func: &Func, op: &Op) -> bool {
    let OpKind::For { schedule, .. } = op.kind else { return false };
    let evolution = ScalarEvolution::new(func, op, |_, _| true);
    let walks = |access: &Op| {
        matches!(access.kind, OpKind::Read | OpKind::Write) && evolution.classify(access.offset()) == Evolution::Affine
    };
    func.as_int(op.count()).is_some_and(|count| count <= tuning::POLL_PERIOD)
        || (func.any_op(op.body(), walks)
            && (schedule == Schedule::Epilogue || func.cost(op.body()) <= tuning::MAX_UNPOLLED_COST))
}

/// The position and the start of a light `while` loop that moves one way through memory on each iteration.
fn walk(func: &Func, op: &Op) -> Option<(Value, Value)> {
    let body = op.body();
    if op.kind != OpKind::Loop
        || has_loop(func, body)
        || has_call(func, body)
        || func.cost(body) > tuning::MAX_UNPOLLED_COST
    {
        return None;
    }
    let continues = |inner: &Op| inner.region.is_some_and(|region| func.jumps(region).any(|jump| jump.0 == body));
    let always = func.regions[body].ops.iter().map(|&id| &func.ops[id]).take_while(|inner| !continues(inner));
    let accesses: Vec<_> = always.filter(|inner| matches!(inner.kind, OpKind::Read | OpKind::Write)).collect();
    let moves_one_way = |at: usize, position: Value| {
        let nexts = func.jumps(body).filter(|jump| jump.0 == body).map(|jump| jump.1[at]);
        let mut signs = nexts.map(|next| constant_difference(func, next, position).map_or(0, i64::signum));
        signs.next().is_some_and(|first| first != 0 && signs.all(|sign| sign == first))
    };
    let follows = |position| accesses.iter().any(|access| follows_only(func, body, access, position));
    let mut carried = func.carried(op).iter().copied().zip(op.inits().iter().copied()).enumerate();
    carried
        .find(|&(at, (position, _))| func.ty(position) == Ty::I64 && moves_one_way(at, position) && follows(position))
        .map(|found| found.1)
}

/// The iterations of the counted loops in a region whose counts are known before it, which may be none of them.
fn known_work(b: &mut Builder, copier: &Copier, body: RegionId) -> Value {
    let func = copier.source;
    let inside = defined_in(copier.source, body);
    let mut work = b.int(0);
    func.walk(body, &mut |_, op| {
        for &count in op.extents().iter().filter(|&&count| !inside.contains(count)) {
            let count = copier.get(b, count);
            work = b.binary(Binary::SMax, work, count);
        }
    });
    work
}

impl Rewrite for Poller {
    fn before_jump(&mut self, b: &mut Builder, copier: &mut Copier, label: RegionId, _: &[Value]) {
        let Some((position, start)) = self.walk.filter(|_| Some(label) < self.around) else { return };
        let [position, start] = [position, start].map(|value| copier.get(b, value));
        let distance = b.sub(position, start);
        let shifted = b.binary_int(Binary::Add, distance, tuning::POLL_PERIOD);
        let short = b.int(2 * tuning::POLL_PERIOD);
        let is_long = b.compare(Compare::ULt, short, shifted);
        let work = b.int(tuning::PERIOD_WORK);
        poll_if(b, is_long, work);
    }

    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        if matches!(op.kind, OpKind::Call(_)) {
            if self.last_caller.replace(op.parent) != Some(op.parent) {
                poll(b, 2 * tuning::OUTER_ITERATION_WORK);
            }
        } else if self.around.is_some() && is_routine(func, op) {
            poll(b, tuning::PERIOD_WORK);
        }
        let Some(body) = op.region.filter(|_| op.kind.is_loop()) else { return false };
        let extents = copier.get_all(b, op.extents());
        let mut inits = copier.get_all(b, op.inits());
        let is_epilogue = matches!(op.kind, OpKind::For { schedule: Schedule::Epilogue, .. });
        if op.extents().iter().any(|&count| self.around.is_some_and(|around| func.home(count) >= Some(around)))
            && !is_epilogue
        {
            let long = b.int(tuning::POLL_PERIOD);
            let work = b.int(tuning::PERIOD_WORK);
            let is_long = b.compare(Compare::SLt, long, extents[0]);
            poll_if(b, is_long, work);
        }
        let is_deep = func.any_op(body, |inner| inner.kind.is_loop() && has_loop(func, inner.body()));
        let walk = walk(func, op);
        let inner_work = known_work(b, copier, body);
        let (period, work) = if is_deep {
            (Some(b.int(1)), b.binary_int(Binary::Mul, inner_work, tuning::OUTER_ITERATION_WORK))
        } else if has_loop(func, body) {
            let are_short = b.compare_int(Compare::SLe, inner_work, tuning::POLL_PERIOD);
            let seldom = b.int(tuning::OUTER_POLL_PERIOD);
            let always = b.int(1);
            let much = b.int(tuning::PERIOD_WORK);
            (Some(b.select(are_short, seldom, always)), b.select(are_short, much, inner_work))
        } else {
            ((walk.is_none() && !ends_soon(func, op)).then(|| b.int(tuning::POLL_PERIOD)), b.int(tuning::PERIOD_WORK))
        };
        let work = b.binary_int(Binary::SMin, work, i32::MAX.into());
        let work =
            b.binary_int(Binary::SMax, work, if is_deep { tuning::OUTER_ITERATION_WORK } else { tuning::POLL_PERIOD });
        let own = inits.len();
        let around = self.around.replace(body);
        inits.extend(period.filter(|_| extents.is_empty()));
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        if let (Some(period), Some(&iteration)) = (period, index.first()) {
            let mask = b.binary_int(Binary::Sub, period, 1);
            let count = b.binary_int(Binary::Add, iteration, 1);
            let phase = b.and(count, mask);
            let is_due = b.compare_int(Compare::Eq, phase, 0);
            poll_if(b, is_due, work);
        }
        self.walk = walk;
        let mut next = copier.iteration(b, self, op, &index, &carried[..own]);
        self.walk = None;
        // At the end, so that a search that succeeds at once pays nothing.
        next.extend(period.zip(carried.get(own)).map(|(period, &left)| count_down(b, left, period, work)));
        b.jump(label, &next);
        self.around = around;
        match op.kind {
            OpKind::For { schedule, .. } => copier.bind(&op.results, &b.close_for(schedule, &extents, &inits)),
            _ => b.close_loop(&inits),
        }
        true
    }
}
