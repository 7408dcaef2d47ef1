//! Lets Ctrl-C stop long loops, without slowing the innermost ones.
//!
//! A thread has a budget of work, counted in loop passes, and asks the host whether to stop each time it runs out.
//! An innermost loop that walks through memory must end soon, so it pays for all its passes at once, and leaves the
//! asking to the loop around it. Any other asks every few thousand passes.

use crate::analysis::{Affine, Growth, has_loop};
use crate::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

const PERIOD: i64 = 4096;
/// What one pass of an outer loop costs besides its inner loops, and what a call to the runtime is taken to.
const OUTER_PASS: i64 = 32;
const RUNTIME_CALL: i64 = 1 << 15;
/// A pass that costs more makes even one walk through a large array slow.
const LIGHT: u32 = 120;

/// Recursion needs no loop, so calls ask too.
pub fn poll(func: &Func) -> Option<Func> {
    let is_long = |op: &Op| op.kind.is_loop() || matches!(op.kind, OpKind::Call(_));
    func.any_op(func.body, is_long).then(|| rebuild(func, &mut Poller { depth: 0 }))
}

struct Poller {
    depth: u32,
}

fn spend(b: &mut Builder, work: i64, checks: bool) {
    let work = b.int(work);
    b.op(OpKind::Spend { checks }, &[work], &[]);
}

fn ask_now_and_then(b: &mut Builder, pass: Value) {
    let phase = b.binary_int(Binary::And, pass, PERIOD - 1);
    let is_due = b.compare_int(Compare::Eq, phase, PERIOD - 1);
    let is_due = b.value(OpKind::Rarely, &[is_due], Ty::BOOL);
    b.only_if(is_due, &[], |b| {
        spend(b, PERIOD * OUTER_PASS, true);
        Values::new()
    });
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
    let (OpKind::For { schedule, .. }, affine) = (&op.kind, Affine::new(func, op, |_, _| true)) else { return false };
    let walks = |access: &Op| {
        matches!(access.kind, OpKind::Read | OpKind::Write) && affine.growth(access.args[1]) == Growth::Affine
    };
    func.as_int(op.args[0]).is_some_and(|count| count <= PERIOD)
        || (func.any_op(op.body(), walks) && (*schedule == Schedule::Tail || func.cost(op.body()) <= LIGHT))
}

impl Rewrite for Poller {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        if matches!(op.kind, OpKind::Call(_)) {
            spend(b, OUTER_PASS, true);
        } else if self.depth > 0 && is_routine(func, op) {
            spend(b, RUNTIME_CALL, true);
        }
        let Some(body) = op.region.filter(|_| op.kind.is_loop()) else { return false };
        let (extents, mut inits) = (copier.get_all(b, op.extents()), copier.get_all(b, op.inits()));
        let is_outer = has_loop(func, body);
        let asks = !is_outer && !ends_soon(func, op);
        if let (false, &[count]) = (is_outer, &extents[..]) {
            b.op(OpKind::Spend { checks: false }, &[count], &[]);
        }
        self.depth += 1;
        let own = inits.len();
        inits.extend((asks && extents.is_empty()).then(|| b.int(0)));
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        match index.first().or(carried.get(own)) {
            Some(&pass) if asks => ask_now_and_then(b, pass),
            _ if is_outer => spend(b, OUTER_PASS, true),
            _ => {}
        }
        let mut next = copier.iteration(b, self, op, &index, &carried[..own]);
        next.extend(carried.get(own).map(|&pass| b.binary_int(Binary::Add, pass, 1)));
        b.jump(label, &next);
        self.depth -= 1;
        match op.kind {
            OpKind::For { schedule, .. } => copier.bind(&op.results, &b.close_for(schedule, &extents, &inits)),
            _ => b.close_loop(&inits),
        }
        true
    }
}
