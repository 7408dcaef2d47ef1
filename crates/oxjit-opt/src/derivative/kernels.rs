//! The host cannot walk an array that is on a GPU. So in an offloaded derivative, each loop that would is offered to the
//! `independence` pass, which makes a kernel of it if that is safe. That pass takes loops of one index.

use super::reverse::accumulations;
use crate::array::select_forms::becomes_kernel;
use crate::gpu::offload::is_long;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

pub fn request(func: &Func) -> Func {
    rebuild(func, &mut Requester { accumulations: accumulations(func), in_kernel: false })
}

struct Requester {
    accumulations: EntitySet<OpId>,
    in_kernel: bool,
}

impl Rewrite for Requester {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let Some(body) = op.region.filter(|_| op.kind.is_loop()) else { return false };
        let is_per_element = !func.any_op(body, |op| op.kind.is_loop() || matches!(op.kind, OpKind::Call(_)))
            && func.any_op(body, |op| matches!(op.kind, OpKind::Load | OpKind::Store));
        let is_requested = match op.kind {
            OpKind::For { rank, schedule: Schedule::Requested(_) } => rank > 1,
            OpKind::For { schedule: Schedule::Ordered | Schedule::Epilogue, .. } => is_per_element && is_long(func, op),
            _ => false,
        };
        let is_seldom = matches!(op.kind, OpKind::For { schedule: Schedule::Epilogue, .. });
        let was_in_kernel = self.in_kernel;
        self.in_kernel |= is_requested || (becomes_kernel(func, op) && !is_seldom);
        if is_requested && !was_in_kernel {
            self.by_one_index(b, copier, op);
        } else if is_requested || is_seldom {
            copier.reschedule(b, self, op, Schedule::Ordered);
        } else {
            copier.op(b, self, id);
        }
        self.in_kernel = was_in_kernel;
        true
    }
}

impl Requester {
    /// Additions become atomic at any index. Other stores are proved apart only by the first.
    fn by_one_index(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) {
        let (func, schedule, mut only_adds) = (copier.source, Schedule::Requested(Races::Avoided), true);
        func.walk(op.body(), &mut |id, op| only_adds &= op.kind != OpKind::Store || self.accumulations.contains(id));
        let (extents, inits) = (copier.get_all(b, op.extents()), copier.get_all(b, op.inits()));
        let (outer, inner) = extents.split_at(if only_adds { extents.len() } else { 1 });
        let count = b.product(outer);
        let results = b.repeat(schedule, &[count], &inits, |b, position, carried| {
            let leading = b.unravel(position[0], outer);
            match inner {
                [] => copier.iteration(b, self, op, &leading, carried),
                _ => b.repeat(Schedule::Ordered, inner, carried, |b, rest, carried| {
                    copier.iteration(b, self, op, &[&leading, rest].concat(), carried)
                }),
            }
        });
        copier.bind(&op.results, &results);
    }
}
