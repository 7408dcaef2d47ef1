//! Kernels: what they may do, and their forms for a GPU and for the CPU.

mod blocks;
mod guards;
mod races;
mod resume;
mod rules;
mod scalar;
mod special;
mod spinning;

pub use blocks::loop_over_blocks;
pub use races::Survey;
pub use rules::{check_host, check_kernels, shared_bytes};
pub use scalar::for_gpu;

use oxjit_ir::{Device, Op, OpKind};

fn is_collective(op: &Op) -> bool {
    matches!(op.kind, OpKind::Device(Device::Collective(_)))
}
