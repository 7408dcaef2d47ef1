//! The optimiser: from the front end's IR to a form that maps straight onto machine code.
//!
//! Most passes copy a function through a fresh builder and intercept the operations that they care about, so each
//! also folds, numbers and hoists what it leaves behind.

mod analysis;
mod array;
mod gpu;
mod loops;
mod lower;
mod parallel;
mod plan;
mod rewrite;

use array::{fuse, inline, materialise, merge, stack};
use gpu::{device, offload};
use loops::{bounds, interchange, interior, jam, nest, promote, recurrence, unroll, vectorise};
use lower::{buffers, divide, flatten, interrupt};
use parallel::{outline, place, privatise};

pub use array::unwritten::check_unwritten;
pub use plan::Plan;

use oxjit_ir::{Diagnostic, Func, FuncId, Location, Module, OpKind, Remark, Schedule, verify};
use std::time::{Duration, Instant};

/// What the optimiser needs to know of a processor.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub vector_bits: u32,
    pub fma: bool,
    /// Whether it can load and store 32-bit and 64-bit lanes under a mask.
    pub masked_memory: bool,
}

#[derive(Debug, Default)]
pub struct Report {
    pub plan: Plan,
    /// What a kernel declares.
    pub shared_bytes: u64,
    /// In the order in which the passes made them. A loop that was copied may repeat one.
    pub remarks: Vec<Remark>,
    /// For an offloaded function: its kernels, and for each parameter whether it may be stored to.
    pub kernels: Vec<FuncId>,
    pub written: Vec<bool>,
    pub timings: Vec<(&'static str, Duration)>,
}

impl Report {
    /// Each distinct remark, with its place in the module's source and the calls that led there.
    pub fn located_remarks(&self, module: &Module) -> Vec<(&Remark, Vec<Location>)> {
        let mut seen = rustc_hash::FxHashSet::default();
        let distinct = self.remarks.iter().filter(|&remark| seen.insert(remark));
        distinct.map(|remark| (remark, module.sources.trace(remark.span))).collect()
    }
}

type Outcome<T = ()> = Result<T, Box<Diagnostic>>;

/// Larger arrays would crowd the frames of recursive functions.
const MOST_STACKED_BYTES: i64 = 1 << 10;
/// The local memory that a GPU allows one thread.
const MOST_LOCAL_BYTES: i64 = 512 << 10;

/// For a function that runs on the host.
pub fn optimise(module: &mut Module, target: Target) -> Outcome<Report> {
    let mut run = Runner::new(module);
    run.is_plain = std::env::var_os("OXJIT_OPT").is_some_and(|level| level == "0");
    run.fuse(false)?;
    device::check_host(run.module)?;
    run.each("materialise", |func| materialise::materialise(func, true))?; // only the temporaries left get memory
    run.improve("stack", |func| stack::stack_arrays(func, MOST_STACKED_BYTES))?;
    run.improve("interchange", interchange::interchange)?;
    run.each("privatise", privatise::privatise)?; // needs whole arrays, so before they become addresses
    run.each("flatten", flatten::flatten)?;
    run.for_cpu(target)?;
    Ok(run.report)
}

/// Where a kernel runs.
#[derive(Clone, Copy, Debug)]
pub enum KernelTarget {
    /// The entry becomes the whole launch. It first takes the grid's three extents, the block's, and the size of
    /// dynamic shared memory.
    Cpu(Target),
    Gpu {
        checks_indices: bool,
    },
}

/// For a module whose entry is what one thread of a kernel runs.
pub fn optimise_kernel(module: &mut Module, target: KernelTarget) -> Outcome<Report> {
    let mut run = Runner::new(module);
    run.fuse(true)?;
    run.each("materialise", |func| materialise::materialise(func, false))?;
    run.each("stack", |func| stack::stack_arrays(func, MOST_LOCAL_BYTES))?;
    run.each("flatten", flatten::flatten)?;
    device::check_kernels(run.module, &[Module::ENTRY])?;
    run.report.shared_bytes = device::shared_bytes(&run.module.funcs[Module::ENTRY]);
    run.each("nest", nest::nest)?;
    match target {
        KernelTarget::Cpu(target) => {
            let blocks = |kernel: &mut Func| *kernel = device::loop_over_blocks(kernel);
            run.pass("blocks", |module| blocks(&mut module.funcs[Module::ENTRY]))?;
            run.for_cpu(target)?;
        }
        KernelTarget::Gpu { checks_indices } => run.each("gpu", |func| Some(device::for_gpu(func, checks_indices)))?,
    }
    Ok(run.report)
}

/// For a function whose arrays are on a GPU. Its parallel loops become kernels, which check their indices.
pub fn optimise_offloaded(module: &mut Module, target: Target) -> Outcome<Report> {
    let mut run = Runner::new(module);
    run.fuse(true)?;
    run.report.written = offload::written_parameters(&run.module.funcs[Module::ENTRY]);
    run.each("materialise", |func| materialise::materialise(func, false))?;
    run.each("counting", |func| Some(offload::share_out_counting(func)))?;
    offload::check(run.module)?;
    run.each("atomics", |func| Some(offload::add_atomically(func)))?;
    run.each("privatise", privatise::privatise)?;
    offload::check(run.module)?; // again, as a loop that would race now runs in order
    run.each("scratch", |func| Some(offload::hoist_scratch(func)))?;
    run.each("split", |func| Some(offload::split_reductions(func)))?;
    run.each("host", |func| Some(offload::reach_device_memory(func)))?; // after all that make arrays
    run.each("stack", |func| stack::stack_arrays(func, MOST_LOCAL_BYTES))?; // only those in kernels are left
    run.each("flatten", flatten::flatten)?;
    run.each("collapse", nest::collapse)?;
    run.each("grid", |func| Some(offload::spread_over_grids(func)))?;
    run.pass("kernels", |module| outline::outline(module, Schedule::Grid))?;
    let mut kernels = Vec::new();
    for func in run.module.funcs.values() {
        func.walk(func.body, &mut |_, op| {
            kernels.extend(if let OpKind::Kernel(id) = op.kind { Some(id) } else { None })
        });
    }
    device::check_kernels(run.module, &kernels)?;
    device::check_host(run.module)?;
    run.each("nest", nest::nest)?;
    let on_gpu = run.module.reachable(&kernels);
    run.skipped = run.module.funcs.keys().filter(|id| !on_gpu.contains(id)).collect();
    run.each("gpu", |func| Some(device::for_gpu(func, true)))?;
    run.skipped = on_gpu;
    run.for_cpu(target)?;
    (run.report.plan.kernels, run.report.kernels) = (kernels.len(), kernels);
    Ok(run.report)
}

struct Runner<'a> {
    /// The functions that [`Runner::each`] leaves alone.
    skipped: Vec<FuncId>,
    module: &'a mut Module,
    report: Report,
    /// The names of the passes whose output is printed, or `all`.
    dump: String,
    /// The names of passes to leave out, of those that no result depends on.
    omitted: String,
    /// Whether to leave out the passes that only make code faster.
    is_plain: bool,
    /// Whether each pass is given the last one's output as read back from text.
    reparses: bool,
}

impl<'a> Runner<'a> {
    fn new(module: &'a mut Module) -> Runner<'a> {
        Runner {
            skipped: Vec::new(),
            module,
            report: Report::default(),
            dump: std::env::var("OXJIT_DUMP").unwrap_or_default(),
            omitted: std::env::var("OXJIT_OMIT").unwrap_or_default(),
            is_plain: false,
            reparses: std::env::var_os("OXJIT_REPARSE").is_some_and(|value| value == "1"),
        }
    }

    fn fuse(&mut self, inline_all: bool) -> Outcome {
        inline::check_size(self.module, inline_all)?;
        self.pass("inline", |module| inline::inline(module, inline_all))?;
        self.improve("fuse", fuse::fuse)?; // after inlining, so that a callee's loops fuse with its caller's
        self.improve("merge", merge::merge)?; // after fusion, which leaves reductions reading the same arrays
        self.report.plan.count_fused(self.module);
        self.report.remarks.extend(self.module.funcs.values().flat_map(fuse::temporaries));
        Ok(())
    }

    /// From loops over addresses to threads and vectors.
    fn for_cpu(&mut self, target: Target) -> Outcome {
        self.each("collapse", nest::collapse)?; // so that threads divide the longest axis there is
        self.each("place", place::place)?;
        self.each("nest", nest::nest)?;
        self.improve("unroll", unroll::unroll)?;
        self.improve("promote", promote::promote_private)?; // so that a loop around one that only sums can be widened
        self.improve("jam", jam::jam)?;
        self.improve("interior", interior::separate_interiors)?;
        self.improve("bounds", bounds::hoist_checks)?;
        self.improve("promote", promote::promote_in_heads)?;
        self.each("vectorise", |func| vectorise::vectorise(func, target))?;
        self.improve("recurrence", recurrence::carry_stores)?; // takes the loops that the vectoriser declined
        self.report.plan.count_placed(self.module, &mut self.report.remarks);
        self.pass("outline", |module| outline::outline(module, Schedule::Tasks))?; // late, so that a task's loops still know which arrays are distinct
        self.optional("interrupt", interrupt::poll)?; // after all that a loop's shape matters to
        let skipped = self.skipped.clone();
        self.pass("divide", |module| divide::divide(module, &skipped))?;
        self.each("buffers", buffers::hold_references)
    }

    fn pass(&mut self, name: &'static str, pass: impl FnOnce(&mut Module)) -> Outcome {
        let start = Instant::now();
        self.gather_remarks();
        pass(self.module);
        self.module.stage = self.module.stage.after(name);
        self.gather_remarks();
        if self.dump.split(',').any(|wanted| wanted == name || wanted == "all") {
            eprintln!("after {name}:\n{}", self.module);
        }
        verify(self.module).map_err(|fault| Diagnostic::internal(format!("after `{name}`, {fault}")))?;
        if self.reparses {
            let lost = |fault| Diagnostic::internal(format!("after `{name}`, the text's {fault}"));
            *self.module = oxjit_ir::reparse(self.module).map_err(lost)?;
        }
        self.report.timings.push((name, start.elapsed()));
        Ok(())
    }

    fn gather_remarks(&mut self) {
        self.module.funcs.values_mut().for_each(|func| self.report.remarks.append(&mut func.remarks));
    }

    fn improve(&mut self, name: &'static str, pass: impl Fn(&Func) -> Option<Func>) -> Outcome {
        if self.is_plain { Ok(()) } else { self.optional(name, pass) }
    }

    fn optional(&mut self, name: &'static str, pass: impl Fn(&Func) -> Option<Func>) -> Outcome {
        if self.omitted.split(',').any(|omitted| omitted == name) { Ok(()) } else { self.each(name, pass) }
    }

    /// Runs a pass that gives a new function, or none if it has nothing to do.
    fn each(&mut self, name: &'static str, pass: impl Fn(&Func) -> Option<Func>) -> Outcome {
        let skipped = self.skipped.clone();
        self.pass(name, |module| {
            for (_, func) in module.funcs.iter_mut().filter(|func| !skipped.contains(&func.0)) {
                if let Some(changed) = pass(func) {
                    *func = changed;
                }
            }
        })
    }
}
