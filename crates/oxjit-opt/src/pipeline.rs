//! The passes in their order, for each kind of function.

use crate::array::fuse;
use crate::gpu::{device, offload};
use crate::passes::*;
use crate::runner::{Entry, Observer, Runner};
use crate::{Outcome, Report, Target};
use oxjit_ir::{Diagnostic, Module, OpKind};

/// For a function that runs on the host.
pub fn optimise(module: &mut Module, target: Target) -> Outcome<Report> {
    for_host(Runner::new(module, Entry::Host, Some(target)))
}

/// As [`optimise`], and shows the module to `observer` after each pass that changed it.
pub fn optimise_observed(module: &mut Module, target: Target, observer: &mut Observer<'_>) -> Outcome<Report> {
    let mut observer = |name, module: &Module| observer(name, module);
    let mut run = Runner::new(module, Entry::Host, Some(target));
    run.observer = Some(&mut observer);
    for_host(run)
}

fn for_host(mut run: Runner) -> Outcome<Report> {
    fuse_arrays(&mut run)?;
    device::check_host(run.module)?;
    run.pass(&INDEPENDENCE)?; // while assignments are whole, and before any pass that reorders a loop
    run.pass(&MATERIALISE)?; // only the temporaries left get memory
    run.pass(&STACK)?;
    run.pass(&INVARIANT_MEMBERS)?; // so that a member array is one array to the passes over loops
    run.pass(&PLAIN_LOOPS)?; // before tiling, which then works within each thread's chunk
    run.pass(&SPECIALISE)?;
    run.pass(&TILE)?;
    run.pass(&REGISTER_TILING)?; // while subscripts show which iterations are independent
    run.pass(&INTERCHANGE)?;
    run.pass(&FLATTEN)?;
    run.pass(&SCALAR_REPLACEMENT)?;
    for_cpu(&mut run)?;
    Ok(run.report)
}

/// Where a kernel runs.
#[derive(Clone, Copy, Debug)]
pub enum KernelTarget {
    /// The entry becomes the whole launch. It first takes the grid's three extents, the block's, and the size of
    /// dynamic shared memory.
    Cpu {
        target: Target,
        finds_races: bool,
    },
    Gpu(GpuOptions),
}

/// How code for a GPU may differ from the host's. By default it does not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GpuOptions {
    pub skips_index_checks: bool,
    /// A product and a sum may become one instruction, with one rounding.
    pub contracts: bool,
    /// Some functions of float32 may be the hardware's approximations.
    pub approximates: bool,
}

/// For a module whose entry is what one thread of a kernel runs.
pub fn optimise_kernel(module: &mut Module, target: KernelTarget) -> Outcome<Report> {
    let mut run = Runner::new(module, Entry::Kernel, None);
    fuse_arrays(&mut run)?;
    run.pass(&INDEPENDENCE)?;
    run.pass(&MATERIALISE)?;
    run.pass(&STACK)?;
    run.survey = matches!(target, KernelTarget::Cpu { finds_races: true, .. }).then(|| device::Survey::of(run.module));
    run.pass(&FLATTEN)?;
    device::check_kernels(run.module, &[Module::ENTRY])?;
    run.report.shared_bytes = device::shared_bytes(&run.module.funcs[Module::ENTRY]);
    run.pass(&NEST)?;
    match target {
        KernelTarget::Cpu { target, .. } => {
            run.target = Some(target);
            run.pass(&BLOCKS)?;
            for_cpu(&mut run)?;
        }
        KernelTarget::Gpu(options) => {
            run.gpu = options;
            run.pass(&GPU)?;
        }
    }
    Ok(run.report)
}

/// For a function whose arrays are on a GPU. Its parallel loops become kernels, which check their indices.
pub fn optimise_offloaded(module: &mut Module, target: Target) -> Outcome<Report> {
    let mut run = Runner::new(module, Entry::Offloaded, Some(target));
    fuse_arrays(&mut run)?;
    run.report.written = offload::written_parameters(run.module);
    run.pass(&INDEPENDENCE)?;
    run.pass(&MATERIALISE)?;
    run.pass(&COUNTING)?;
    offload::check(run.module)?;
    run.pass(&COALESCE)?;
    run.pass(&DRAWS)?;
    run.pass(&SCRATCH)?;
    run.pass(&SPLIT_REDUCTIONS)?;
    run.pass(&HOST)?; // after all that make arrays
    run.pass(&STACK)?; // only those in kernels are left
    run.pass(&FLATTEN)?;
    run.pass(&COLLAPSE)?;
    run.pass(&GRID)?;
    run.pass(&KERNELS)?;
    let mut kernels = Vec::new();
    for func in run.module.funcs.values() {
        func.walk(func.body, &mut |_, op| {
            kernels.extend(if let OpKind::Kernel(id) = op.kind { Some(id) } else { None })
        });
    }
    device::check_kernels(run.module, &kernels)?;
    device::check_host(run.module)?;
    run.pass(&NEST)?;
    let on_gpu = run.module.reachable(&kernels);
    run.skipped = run.module.funcs.keys().filter(|id| !on_gpu.contains(id)).collect();
    run.pass(&GPU)?;
    run.skipped = on_gpu;
    for_cpu(&mut run)?;
    run.report.plan.kernels = kernels.len();
    run.report.kernels = kernels;
    Ok(run.report)
}

fn fuse_arrays(run: &mut Runner) -> Outcome {
    run.pass(&INLINE)?;
    run.pass(&SELECT_FORMS)?; // once it is known what is inside a kernel
    run.pass(&ZERO_TRIP)?;
    run.pass(&FUSE)?; // after inlining, so that a callee's loops fuse with its caller's
    run.pass(&MERGE)?; // after fusion, which leaves reductions reading the same arrays
    run.report.plan.count_fused(run.module);
    run.report.remarks.extend(run.module.funcs.values().flat_map(fuse::temporaries));
    Ok(())
}

/// From loops over addresses to threads and vectors.
fn for_cpu(run: &mut Runner) -> Outcome {
    run.pass(&COLLAPSE)?; // so that threads divide the longest axis there is
    run.pass(&PLACE)?;
    run.pass(&NEST)?;
    run.pass(&JUMP_AHEAD)?;
    run.pass(&UNROLL)?;
    run.pass(&SCALAR_PROMOTION)?; // so that a loop around one that only sums can be widened
    run.pass(&UNROLL_AND_JAM)?;
    run.pass(&PARTITION)?;
    run.pass(&BOUNDS)?;
    run.pass(&SCALAR_PROMOTION_SHARED)?;
    run.pass(&VECTORISE)?;
    run.pass(&PREDICTIVE_COMMONING)?; // takes the loops that the vectoriser declined
    run.pass(&RANGES)?; // after the vectoriser, which runs ahead of the tests that these proofs rest on
    run.report.plan.count_placed(run.module, &mut run.report.remarks);
    run.pass(&OUTLINE)?; // late, so that a task's loops still know which arrays are distinct
    run.pass(&INTERRUPT)?; // after all that a loop's shape matters to
    run.pass(&SPLIT_FUNCTIONS)?;
    run.pass(&BUFFERS)
}

/// Runs one of [`crate::PASS_NAMES`] by itself, as for a function on the host.
pub fn run_pass(module: &mut Module, name: &str, target: Target) -> Outcome<Report> {
    let pass = ALL.iter().find(|pass| pass.name == name);
    let pass = pass.ok_or_else(|| Diagnostic::internal(format!("there is no pass `{name}`")))?;
    let mut run = Runner::new(module, Entry::Host, Some(target));
    run.pass(pass)?;
    Ok(run.report)
}
