//! Whole functions on a GPU. Every array is in device memory, each outermost parallel loop becomes a kernel, and all
//! else stays on the host.

pub mod atomics;
mod block_reduction;
mod coalesce;
mod counting;
mod draws;
mod grid;
mod host;
mod interleave;
mod packets;
mod resident;
mod round_trip;
mod rules;
mod scratch;
mod split_reductions;

pub use coalesce::coalesce;
pub use counting::share_out_counting;
pub use draws::count_draws;
pub use grid::spread_over_grids;
pub use host::{reach_device_memory, require};
pub use rules::{check, is_long, written_parameters};
pub use scratch::hoist_scratch;
pub use split_reductions::split_reductions;

use crate::rewrite::copy::{Copier, Plain, Rewrite};
use oxjit_ir::{Builder, Op, OpId, OpKind, Schedule};

/// Whether an operation becomes a kernel, unless it is inside one.
fn is_kernel(op: &Op) -> bool {
    matches!(op.kind, OpKind::For { schedule: Schedule::Threads | Schedule::Independent | Schedule::Grid, .. })
}

/// Offers each kernel to a function that may replace it, and leaves what is inside kernels as it is.
struct EachKernel<F>(F);

impl<F: FnMut(&mut Builder, &mut Copier, &Op) -> bool> Rewrite for EachKernel<F> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let is_explicit = matches!(op.kind, OpKind::For { schedule: Schedule::Grid, .. });
        if is_kernel(op) && (is_explicit || !self.0(b, copier, op)) {
            copier.op(b, &mut Plain, id);
        }
        is_kernel(op)
    }
}
