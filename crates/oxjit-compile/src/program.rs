//! A compiled module.

use crate::failure::Failure;
use crate::gpu::{ConstantData, GpuCode};
use crate::machine::{self, MachineCode};
use crate::stages::Stages;
use oxjit_cuda::{Device, Memory};
use oxjit_ir::{Callee, Diagnostic, Exception, Location, Module, Op, OpKind, Remark, RemarkKind, Ty};
use oxjit_llvm::LaunchBounds;
use oxjit_opt::{GpuOptions, KernelTarget, Plan, Report, Target};
use std::sync::Arc;
use std::time::Duration;

/// What a module is compiled to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Destination {
    /// A function on the host, for [`Program::run`].
    Host,
    /// A CUDA kernel, for [`Program::launch`]. The module's entry is what one thread runs.
    Kernel {
        /// The GPU's compute capability, or none for the CPU in its place.
        capability: Option<(u32, u32)>,
        /// The CPU ignores these two.
        options: GpuOptions,
        bounds: LaunchBounds,
        /// A GPU ignores this.
        finds_races: bool,
    },
    /// A whole function whose arrays are on a device, for [`Program::run_on`]. On a GPU its parallel loops are kernels;
    /// on the CPU they run on threads. What one refuses, so does the other.
    Offload(Device),
}

impl Destination {
    /// Where a function keeps its arrays.
    pub(crate) fn arrays_device(self) -> Device {
        if let Destination::Offload(device) = self { device } else { Device::cpu() }
    }
}

pub struct Program {
    destination: Destination,
    module: Module,
    pub(crate) report: Report,
    /// All but a kernel for a GPU have this.
    machine: Option<MachineCode>,
    pub(crate) gpu: Option<GpuCode>,
    /// An offloaded function's copies, on its GPU, of the constant arrays.
    pub(crate) constants: Vec<Arc<Memory>>,
    stages: Stages,
}

/// Passes and LLVM recurse as deeply as the program nests.
const STACK_NEEDED: usize = 4 << 20;

pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_NEEDED, 16 * STACK_NEEDED, work)
}

/// Gives a body to each derivative that the front end has declared. Nothing else can take a module before this.
pub fn differentiate(module: &mut Module) -> Result<(), Box<Diagnostic>> {
    with_stack(|| oxjit_opt::differentiate(module))
}

/// Adds the checks of `OXJIT_DEBUG=1` for reads of unwritten memory.
pub fn check_unwritten(module: &mut Module) {
    with_stack(|| oxjit_opt::check_unwritten(module));
}

fn optimise(
    module: &mut Module,
    constants: ConstantData,
    destination: Destination,
    stages: &mut Stages,
) -> Result<Report, Box<Diagnostic>> {
    if let Destination::Kernel { capability: Some(_), options, .. } = destination {
        return oxjit_opt::optimise_kernel(module, KernelTarget::Gpu(options));
    }
    let host = machine::host()?;
    let target = Target { vector_bits: host.vector_bits, fma: host.fma, masked_memory: host.masked_memory };
    match destination {
        Destination::Host => {
            stages.optimise(module, target, &|name| machine::resolve(name, constants.symbols, target.fma))
        }
        Destination::Kernel { finds_races, .. } => {
            oxjit_opt::optimise_kernel(module, KernelTarget::Cpu { target, finds_races })
        }
        Destination::Offload(device) if device.is_gpu() => oxjit_opt::optimise_offloaded(module, target),
        Destination::Offload(_) => {
            let written = oxjit_opt::optimise_offloaded(&mut module.clone(), target)?.written;
            Ok(Report { written, ..oxjit_opt::optimise(module, target)? })
        }
    }
}

impl Program {
    /// # Safety
    /// The constant arrays must be readable, and must outlive the program.
    pub unsafe fn compile(
        mut module: Module,
        constants: ConstantData,
        destination: Destination,
    ) -> Result<Program, Box<Diagnostic>> {
        with_stack(|| {
            let mut stages = Stages::default();
            let report = optimise(&mut module, constants, destination, &mut stages)?;
            let mut program =
                Program { destination, module, report, machine: None, gpu: None, constants: Vec::new(), stages };
            // SAFETY: the caller vouches for the arrays.
            unsafe { program.generate_code(constants) }.map(|()| program)
        })
    }

    /// # Safety
    /// The constant arrays must be readable.
    unsafe fn generate_code(&mut self, constants: ConstantData) -> Result<(), Box<Diagnostic>> {
        let module = &self.module;
        match self.destination {
            Destination::Kernel { capability: Some(capability), bounds, .. } => {
                // SAFETY: the caller vouches for the arrays.
                self.gpu = Some(unsafe { GpuCode::compile(module, &[Module::ENTRY], constants, capability, bounds) }?);
            }
            Destination::Offload(device) if device.is_gpu() => {
                // SAFETY: as above.
                let uploaded = unsafe { constants.upload(device) };
                let (symbols, copies) =
                    uploaded.map_err(|error| Diagnostic::new("device-failed", error.to_string()))?;
                self.constants = copies;
                self.machine = Some(MachineCode::compile(module, &symbols, &mut self.report)?);
                if !self.report.kernels.is_empty() {
                    let capability = device.compute_capability();
                    // SAFETY: there are no arrays to read. Kernels get the copies' addresses as arguments.
                    let gpu = unsafe {
                        GpuCode::compile(
                            module,
                            &self.report.kernels,
                            ConstantData::default(),
                            capability,
                            LaunchBounds::default(),
                        )
                    };
                    self.gpu = Some(gpu?);
                }
            }
            _ => self.machine = Some(MachineCode::compile(module, constants.symbols, &mut self.report)?),
        }
        Ok(())
    }

    /// Runs the entry function on the host. An array or list among the results is a reference that the caller must
    /// release.
    ///
    /// # Safety
    /// `args` must be the words of values of the parameters' types, and `results` must have room for the results'.
    #[inline]
    pub unsafe fn run(&self, args: &[u64], results: &mut [u64]) -> Result<(), Box<Failure>> {
        if !self.stages.is_empty()
            // SAFETY: the caller vouches for the words.
            && let Some(outcome) = unsafe { self.stages.interpret(args, results) }
        {
            return outcome;
        }
        match &self.machine {
            // SAFETY: as above.
            Some(machine) => unsafe { machine.run(&self.module, args, results) },
            None => Err(Failure::bare(Exception::Builtin("SystemError"))),
        }
    }

    pub fn destination(&self) -> Destination {
        self.destination
    }

    pub(crate) fn result_types(&self) -> &[Ty] {
        &self.module.funcs[Module::ENTRY].results
    }

    pub fn stages(&self) -> &Stages {
        &self.stages
    }

    /// The optimised IR.
    pub fn ir(&self) -> String {
        self.module.to_string()
    }

    /// What LLVM was given: for the host's part, if there is one.
    pub fn llvm(&self) -> &str {
        let for_gpu = || self.gpu.as_ref().map_or("", |gpu| &gpu.llvm);
        self.machine.as_ref().map_or_else(for_gpu, MachineCode::llvm)
    }

    /// The kernels' PTX, or the host's assembly if there are none.
    pub fn assembly(&self) -> Result<String, Box<Diagnostic>> {
        match &self.gpu {
            Some(gpu) => Ok(gpu.ptx.clone()),
            None => oxjit_llvm::assembly(self.llvm(), machine::host()?).map_err(Diagnostic::internal),
        }
    }

    /// Where the host's code is.
    pub fn code_ranges(&self) -> Result<Vec<std::ops::Range<usize>>, Box<Diagnostic>> {
        self.machine.as_ref().map_or(Ok(Vec::new()), MachineCode::code_ranges).map_err(Diagnostic::internal)
    }

    /// The lines that it came from. Finding them takes as long as compiling it did.
    pub fn source_lines(&self) -> Result<machine::SourceLines, Box<Diagnostic>> {
        with_stack(|| self.machine.as_ref().map_or(Ok(Vec::new()), |machine| machine.source_lines(&self.module)))
    }

    /// The first word of the fault records that its kernels leave on a GPU.
    pub fn fault_number(&self) -> Option<u64> {
        self.gpu.as_ref().map(|gpu| gpu.number)
    }

    /// How long each pass took.
    pub fn timings(&self) -> &[(&'static str, Duration)] {
        &self.report.timings
    }

    /// What the optimiser did, and why it did no more, each with the place and the calls that led there.
    pub fn remarks(&self) -> Vec<(&Remark, Vec<Location>)> {
        self.report.located_remarks(&self.module)
    }

    fn calls_any(&self, test: impl Fn(&Callee) -> bool) -> bool {
        let passes = |op: &Op| matches!(&op.kind, OpKind::Extern(callee) if test(callee));
        self.module.funcs.values().any(|func| func.any_op(func.body, passes))
    }

    /// Whether it may free an object or move a list's items.
    pub fn may_free_or_resize(&self) -> bool {
        self.calls_any(|callee| callee.may_free() || matches!(callee, Callee::Routine(routine) if routine.may_resize()))
    }

    /// Whether it may draw, print or run code that is not its own.
    pub fn has_outside_effects(&self) -> bool {
        self.calls_any(|callee| match callee {
            Callee::Routine(routine) => routine.has_outside_effects(),
            Callee::Lanes(_) => false,
            Callee::Distribution(_) | Callee::Emitted { .. } | Callee::Python { .. } | Callee::Foreign => true,
        })
    }

    /// Whether some loop uses threads only if a test at run time passes.
    pub fn may_race(&self) -> bool {
        self.report.remarks.iter().any(|remark| remark.kind == RemarkKind::RaceTested)
    }

    /// The remark on a loop whose test has failed on this thread, since this was last asked.
    pub fn take_race(&self) -> Option<(&Remark, Vec<Location>)> {
        let place = oxjit_runtime::take_race()?;
        let is_there = |remark: &&Remark| remark.kind == RemarkKind::RaceTested && remark.span.number() == place;
        self.report.remarks.iter().find(is_there).map(|remark| (remark, self.module.sources.trace(remark.span)))
    }

    pub fn plan(&self) -> &Plan {
        &self.report.plan
    }
}
