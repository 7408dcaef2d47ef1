//! The optimiser: from the front end's IR to a form that maps straight onto machine code.
//!
//! Most passes copy a function through a fresh builder and intercept the operations that they care about, so each
//! also gets constant folding, value numbering and loop-invariant code motion (LICM).
//!
//! Each pass opens with what it does, why that is sound, and what it leaves out. The IR shown there is shortened from
//! its file tests: types are left out, and operations are nested or written infix.

mod analysis;
mod array;
mod derivative;
mod gpu;
mod loops;
mod lower;
mod objects;
mod parallel;
mod passes;
mod pipeline;
mod plan;
mod rewrite;
mod runner;
mod tuning;

pub use array::unwritten::check_unwritten;
pub use derivative::differentiate;
pub use passes::PASS_NAMES;
pub use pipeline::{
    GpuOptions, KernelTarget, optimise, optimise_kernel, optimise_observed, optimise_offloaded, run_pass,
};
pub use plan::Plan;
pub use runner::Report;

/// What the optimiser needs to know of a processor.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub vector_bits: u32,
    pub fma: bool,
    /// Whether it can load and store 32-bit and 64-bit lanes under a mask.
    pub masked_memory: bool,
}

type Outcome<T = ()> = Result<T, Box<oxjit_ir::Diagnostic>>;
