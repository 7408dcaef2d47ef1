//! The shape of the optimised code, in numbers that tests can assert without a stopwatch.

use crate::analysis::has_loop;
use oxjit_ir::{Module, Op, OpKind, Remark, RemarkKind, Schedule};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Loops left after fusion. One over several axes counts once.
    pub loops: usize,
    pub vector_loops: usize,
    pub parallel_loops: usize,
    /// In an offloaded function.
    pub kernels: usize,
    /// Places that allocate an array after fusion.
    pub allocations: usize,
    /// Index checks made on each iteration of an innermost loop's fast copy.
    pub checks: usize,
}

impl Plan {
    pub(crate) fn count_fused(&mut self, module: &Module) {
        for func in module.funcs.values() {
            func.walk(func.body, &mut |_, op| {
                self.loops += usize::from(op.kind.is_loop());
                self.allocations += usize::from(matches!(op.kind, OpKind::Alloc { .. } | OpKind::Map { .. }));
            });
        }
    }

    pub(crate) fn count_placed(&mut self, module: &Module, remarks: &mut Vec<Remark>) {
        for func in module.funcs.values() {
            let has_vector = |op: &Op| op.results.iter().chain(&op.args).any(|&value| func.ty(value).is_vector());
            func.walk(func.body, &mut |_, op| match op.kind {
                OpKind::For { schedule: Schedule::Tasks, .. } => self.parallel_loops += 1,
                OpKind::For { schedule: Schedule::Epilogue, .. } => {}
                _ if op.kind.is_loop() && !has_loop(func, op.body()) => {
                    self.vector_loops += usize::from(func.any_op(op.body(), has_vector));
                    func.walk(op.body(), &mut |_, op| {
                        if matches!(op.kind, OpKind::Index { check: Some(_), .. }) {
                            self.checks += 1;
                            remarks.push(Remark::new(
                                op.span,
                                RemarkKind::Checks,
                                "an index is checked on each iteration",
                            ));
                        }
                    });
                }
                _ => {}
            });
        }
    }
}
