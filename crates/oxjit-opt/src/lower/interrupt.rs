//! Lets Ctrl-C stop long loops, at next to no cost.
//!
//! A thread has a budget of work, and asks the host whether to stop each time it runs out. Even spending is too dear
//! for a hot loop, so how often a loop spends depends on what is inside it:
//!
//! | Inside | It spends |
//! |---|---|
//! | No loop, and it walks through memory, so it must end soon | never |
//! | No loop | every few thousand passes |
//! | Innermost loops | every few hundred passes, or on each if they are long |
//! | More than that | on each pass |

use crate::analysis::{Evolution, Growth, defined_in, has_loop};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

const PERIOD: i64 = 4096;
const OUTER_PERIOD: i64 = 256;
/// What one pass of an outer loop costs besides its inner loops, and what a call to the runtime is taken to.
const OUTER_PASS: i64 = 32;
const RUNTIME_CALL: i64 = 1 << 15;
/// A pass that costs more makes even one walk through a large array slow.
const LIGHT: u32 = 120;

/// Recursion needs no loop, so calls ask too.
pub fn poll(func: &Func) -> Option<Func> {
    let is_long = |op: &Op| op.kind.is_loop() || matches!(op.kind, OpKind::Call(_));
    func.any_op(func.body, is_long).then(|| rebuild(func, &mut Poller { around: None, last_caller: None }))
}

struct Poller {
    /// The body of the innermost loop that is being copied.
    around: Option<RegionId>,
    /// The region of the latest call. Its first call spends for all.
    last_caller: Option<RegionId>,
}

fn spend(b: &mut Builder, work: i64) {
    let work = b.int(work);
    b.op(OpKind::Spend, &[work], &[]);
}

fn spend_rarely(b: &mut Builder, is_due: Value, work: Value) {
    let is_due = if b.func.bits(is_due).is_some() { is_due } else { b.value(OpKind::Rarely, &[is_due], Ty::BOOL) };
    b.only_if(is_due, &[], |b| b.op(OpKind::Spend, &[work], &[]));
}

/// For a loop with no index. Counting down takes one instruction, with its branch. Gives the passes that are then left.
fn count_down(b: &mut Builder, left: Value, period: Value, work: Value) -> Value {
    let left = b.binary_int(Binary::Sub, left, 1);
    let is_due = b.compare_int(Compare::Eq, left, 0);
    let is_due = b.value(OpKind::Rarely, &[is_due], Ty::BOOL);
    b.only_if(is_due, &[left], |b| {
        b.op(OpKind::Spend, &[work], &[]);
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
    let (OpKind::For { schedule, .. }, evolution) = (&op.kind, Evolution::new(func, op, |_, _| true)) else {
        return false;
    };
    let walks = |access: &Op| {
        matches!(access.kind, OpKind::Read | OpKind::Write) && evolution.growth(access.args[1]) == Growth::Affine
    };
    func.as_int(op.args[0]).is_some_and(|count| count <= PERIOD)
        || (func.any_op(op.body(), walks) && (*schedule == Schedule::Tail || func.cost(op.body()) <= LIGHT))
}

/// The passes of the counted loops in a region whose counts are known before it, which may be none of them.
fn known_work(b: &mut Builder, copier: &Copier, body: RegionId) -> Value {
    let (func, inside, mut work) = (copier.source, defined_in(copier.source, body), b.int(0));
    func.walk(body, &mut |_, op| {
        for &count in op.extents().iter().filter(|&&count| !inside.contains(count)) {
            let count = copier.get(b, count);
            work = b.binary(Binary::SMax, work, count);
        }
    });
    work
}

impl Rewrite for Poller {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        if matches!(op.kind, OpKind::Call(_)) {
            if self.last_caller.replace(op.parent) != Some(op.parent) {
                spend(b, 2 * OUTER_PASS);
            }
        } else if self.around.is_some() && is_routine(func, op) {
            spend(b, RUNTIME_CALL);
        }
        let Some(body) = op.region.filter(|_| op.kind.is_loop()) else { return false };
        let (extents, mut inits) = (copier.get_all(b, op.extents()), copier.get_all(b, op.inits()));
        let is_tail = matches!(op.kind, OpKind::For { schedule: Schedule::Tail, .. });
        if op.extents().iter().any(|&count| self.around.is_some_and(|around| func.home(count) >= Some(around)))
            && !is_tail
        {
            let (long, work) = (b.int(PERIOD), b.int(RUNTIME_CALL));
            let is_long = b.compare(Compare::SLt, long, extents[0]);
            spend_rarely(b, is_long, work);
        }
        let is_deep = func.any_op(body, |inner| inner.kind.is_loop() && has_loop(func, inner.body()));
        let inner_work = known_work(b, copier, body);
        let (period, work) = match () {
            _ if is_deep => (Some(b.int(1)), b.binary_int(Binary::Mul, inner_work, OUTER_PASS)),
            _ if has_loop(func, body) => {
                let (are_short, rarely, always) =
                    (b.compare_int(Compare::SLe, inner_work, PERIOD), b.int(OUTER_PERIOD), b.int(1));
                let much = b.int(RUNTIME_CALL);
                (Some(b.select(are_short, rarely, always)), b.select(are_short, much, inner_work))
            }
            _ => ((!ends_soon(func, op)).then(|| b.int(PERIOD)), b.int(RUNTIME_CALL)),
        };
        let work = b.binary_int(Binary::SMin, work, i32::MAX.into());
        let work = b.binary_int(Binary::SMax, work, if is_deep { OUTER_PASS } else { PERIOD });
        let (own, around) = (inits.len(), self.around.replace(body));
        inits.extend(period.filter(|_| extents.is_empty()));
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        if let (Some(period), Some(&pass)) = (period, index.first()) {
            let (mask, count) = (b.binary_int(Binary::Sub, period, 1), b.binary_int(Binary::Add, pass, 1));
            let phase = b.and(count, mask);
            let is_due = b.compare_int(Compare::Eq, phase, 0);
            spend_rarely(b, is_due, work);
        }
        let mut next = copier.iteration(b, self, op, &index, &carried[..own]);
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
