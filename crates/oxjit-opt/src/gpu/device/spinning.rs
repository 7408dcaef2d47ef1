//! Has a thread that may be waiting on memory give the others of its block a turn, as a GPU would.
//!
//! ```text
//! loop {                                loop {
//!   %seen = atomic.add %flag, 0, 0  =>    collective.active
//!   ...                                   %seen = atomic.add %flag, 0, 0
//! ```
//!
//! That collective waits for nobody, so it only ends the thread's stretch of code. A loop may be waiting if it sleeps,
//! or repeats the very same atomic operation. One that retries a compare-and-swap with what it last saw does not.

use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

pub fn take_turns(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| may_wait(func, op)).then(|| rebuild(func, &mut Turns))
}

fn may_wait(func: &Func, op: &Op) -> bool {
    op.kind == OpKind::Loop
        && func.any_op(op.body(), |inner| match inner.kind {
            OpKind::Atomic(_) => inner.args.iter().all(|&arg| is_invariant(func, op.body(), arg, 8)),
            ref kind => *kind == OpKind::Device(Device::Sleep),
        })
}

fn is_invariant(func: &Func, body: RegionId, value: Value, depth: u32) -> bool {
    let is_computed = |op: &Op| op.kind.effect() == Effect::Pure || matches!(op.kind, OpKind::Index { .. });
    let follows = |op: &Op| is_computed(op) && op.args.iter().all(|&arg| is_invariant(func, body, arg, depth - 1));
    func.home(value) < Some(body) || (depth > 0 && func.def_op(value).is_some_and(follows))
}

struct Turns;

impl Rewrite for Turns {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &func.ops[id];
        if !may_wait(func, op) {
            return false;
        }
        let inits = copier.get_all(b, op.inits());
        copier.restart(b, self, op, &inits, |b| _ = b.collective(Collective::Active, &[]));
        true
    }
}
