//! Turns loops over several axes into loops over one. Where memory runs on unbroken from row to row, one long loop does
//! the work of many short ones (loop collapsing). `collapse` does only that, for threaded loops where it needs no test.
//!
//! ```text
//! for (%i < %rows, %j < %columns) {                 %unbroken = eq %down, (mul %columns, %along)
//!   write %data, %i * %down + %j * %along, 1.0      for (%i < (select %unbroken, 1, %rows)) {
//! }                                             =>    for (%j < (select %unbroken, %size, %columns)) {
//!                                                       write %data, %i * %down + %j * %along, 1.0
//!                                                     }
//!                                                   }
//! ```
//!
//! A nest runs the same iterations in the same order. Collapsing needs the indices to serve only in affine offsets, and
//! each axis's stride in those to be the next one's times its extent. Position `k` of the long loop then has the
//! offsets of the `k`th iteration, and nothing else in the body can tell the two apart.
//!
//! Left out: collapsing only some of the axes.

use crate::analysis::{Evolution, ScalarEvolution};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;
use smallvec::smallvec;

/// Only collapses the threaded loops that are known to allow it.
pub fn collapse(func: &Func) -> Option<Func> {
    let is_candidate = |op: &Op| matches!(op.kind, OpKind::For { rank: 2.., schedule: Schedule::Threads });
    func.any_op(func.body, is_candidate).then(|| rebuild(func, &mut Nester { only_threads: true }))
}

pub fn nest(func: &Func) -> Option<Func> {
    let is_candidate = |op: &Op| matches!(op.kind, OpKind::For { rank, .. } if rank != 1);
    func.any_op(func.body, is_candidate).then(|| rebuild(func, &mut Nester { only_threads: false }))
}

struct Nester {
    only_threads: bool,
}

impl Rewrite for Nester {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let OpKind::For { rank: 0 | 2.., schedule } = op.kind else { return false };
        if self.only_threads && schedule != Schedule::Threads {
            return false;
        }
        let mut extents = copier.get_all(b, op.extents());
        let inits = copier.get_all(b, op.inits());
        let is_unbroken = is_unbroken(b, copier, op, &extents);
        let size = b.product(&extents);
        let one = b.int(1);
        // A loop of one iteration would vanish, and on a GPU its work would then be the host's.
        if self.only_threads && (b.func.as_bool(is_unbroken) != Some(true) || b.func.as_int(size) == Some(1)) {
            return false;
        }
        // The same code serves both cases: the last index just runs on past the end of its row.
        for (back, extent) in extents.iter_mut().rev().enumerate() {
            *extent = b.select(is_unbroken, if back == 0 { size } else { one }, *extent);
        }
        let results = self.loops(b, copier, op, schedule, &extents, &mut Values::new(), &inits);
        copier.bind(&op.results, &results);
        true
    }
}

impl Nester {
    #[expect(clippy::too_many_arguments, reason = "the recursion's whole state")]
    fn loops(
        &mut self,
        b: &mut Builder,
        copier: &mut Copier,
        op: &Op,
        schedule: Schedule,
        extents: &[Value],
        index: &mut Values,
        carried: &[Value],
    ) -> Values {
        let Some((&extent, inner)) = extents.split_first() else {
            return if self.only_threads {
                copier.iteration(b, &mut Plain, op, index, carried)
            } else {
                copier.iteration(b, self, op, index, carried)
            };
        };
        let mut body = |b: &mut Builder, position: &[Value], carried: &[Value]| {
            index.push(position[0]);
            self.loops(b, copier, op, schedule, inner, index, carried)
        };
        if b.func.as_int(extent) == Some(1) {
            let only: Values = smallvec![b.int(0)];
            return body(b, &only, carried);
        }
        b.repeat(schedule, &[extent], carried, body)
    }
}

/// Whether the indices serve only to make addresses, each of which moves on at the end of a row as it does within one.
fn is_unbroken(b: &mut Builder, copier: &Copier, op: &Op, extents: &[Value]) -> Value {
    let func = copier.source;
    let evolution = ScalarEvolution::of(copier.source, op);
    let moves = |value: &Value| evolution.classify(*value) == Evolution::Affine;
    let mut offsets = Vec::new();
    let mut only_addresses = !func.jumps(op.body()).any(|jump| jump.1.iter().any(moves));
    func.walk(op.body(), &mut |_, op| match op.kind {
        OpKind::Read | OpKind::Write => {
            offsets.extend(Some(op.offset()).filter(moves));
            only_addresses &= !op.written().iter().any(moves);
        }
        _ => only_addresses &= op.results.first().is_some_and(moves) || !op.args.iter().any(moves),
    });
    let mut unbroken = b.bool(only_addresses);
    for offset in offsets.into_iter().filter(|_| only_addresses) {
        let strides: Values = (0..extents.len()).map(|axis| evolution.stride(b, copier, offset, axis)).collect();
        for axis in 1..extents.len() {
            let is_still = |stride: Value| b.func.as_int(stride) == Some(0);
            // An operand that is broadcast along one axis only is not worth a test.
            let continues = if is_still(strides[axis - 1]) != is_still(strides[axis]) {
                b.bool(false)
            } else {
                let row = b.mul(extents[axis], strides[axis]);
                b.compare(Compare::Eq, strides[axis - 1], row)
            };
            unbroken = b.and(unbroken, continues);
        }
    }
    unbroken
}
