//! A module compiled as a CUDA kernel, for a GPU or for the CPU in its place.

use crate::gpu::GpuCode;
use crate::program::with_stack;
use crate::{ConstantData, Failure, Plan, Program, explain_fault};
use oxjit_cuda::{Device, Dim3, Resources, Stream};
use oxjit_ir::{Diagnostic, Location, Module, Remark};
use oxjit_opt::{KernelTarget, Report};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub struct KernelOptions {
    /// The GPU's compute capability, or none for the CPU.
    pub capability: Option<(u32, u32)>,
    /// Whether a GPU checks indices, as the CPU always does.
    pub checks_indices: bool,
}

pub struct Launch<'a> {
    pub grid: Dim3,
    pub block: Dim3,
    /// The bytes of dynamic shared memory.
    pub shared: usize,
    pub stream: &'a Stream,
}

/// Why running code on a device failed.
#[derive(Debug)]
pub enum RunError {
    Raised(Box<Failure>),
    Device(oxjit_cuda::Error),
}

/// Turns the report of a check that failed on a GPU into what it raised.
impl From<oxjit_cuda::Error> for RunError {
    fn from(error: oxjit_cuda::Error) -> RunError {
        match &error {
            oxjit_cuda::Error::Fault(record) if let Some(failure) = explain_fault(record) => RunError::Raised(failure),
            _ => RunError::Device(error),
        }
    }
}

enum Form {
    Cpu(Program),
    Gpu(GpuCode, Module, Report),
}

pub struct Kernel(Form);

impl Kernel {
    /// The module's entry is what one thread runs.
    ///
    /// # Safety
    /// The constant arrays must be readable.
    pub unsafe fn compile(
        mut module: Module,
        constants: ConstantData,
        KernelOptions { capability, checks_indices }: KernelOptions,
    ) -> Result<Kernel, Box<Diagnostic>> {
        let Some(capability) = capability else {
            let optimise = |module: &mut Module, target| oxjit_opt::optimise_kernel(module, KernelTarget::Cpu(target));
            return Program::compile_with(module, constants.symbols, optimise).map(Form::Cpu).map(Kernel);
        };
        with_stack(|| {
            let report = oxjit_opt::optimise_kernel(&mut module, KernelTarget::Gpu { checks_indices })?;
            // SAFETY: the caller vouches for the arrays.
            let code = unsafe { GpuCode::compile(&module, &[Module::ENTRY], constants, capability) }?;
            Ok(Kernel(Form::Gpu(code, module, report)))
        })
    }

    /// Queues the kernel on a GPU, or runs it to its end on the CPU.
    ///
    /// # Safety
    /// The words must be those of values of the parameters' types, in memory that the stream's device can use until
    /// the kernel is done.
    pub unsafe fn launch(&self, Launch { grid, block, shared, stream }: Launch, words: &[u64]) -> Result<(), RunError> {
        match &self.0 {
            // SAFETY: the caller vouches for the words.
            Form::Gpu(code, ..) => Ok(unsafe { code.launch(0, (grid, block, shared), stream, words) }?),
            Form::Cpu(program) => {
                stream.device().ensure_is(Device::cpu(), "the stream")?;
                stream.device().limits().check(grid, block, program.report.shared_bytes as usize, shared)?;
                let shape = grid.into_iter().chain(block).map(u64::from).chain([shared as u64]);
                let words: SmallVec<[u64; 64]> = shape.chain(words.iter().copied()).collect();
                // SAFETY: the program takes the launch's shape before the caller's words, and has no results.
                unsafe { program.run(&words, &mut []) }.map_err(RunError::Raised)
            }
        }
    }

    /// What the kernel takes of a GPU; none on the CPU.
    pub fn resources(&self, device: Device) -> oxjit_cuda::Result<Option<Resources>> {
        let Form::Gpu(code, ..) = &self.0 else { return Ok(None) };
        Ok(Some(code.functions(device)?[0].resources()))
    }

    /// The first word of the fault records that it leaves on a GPU.
    pub fn fault_number(&self) -> Option<u64> {
        if let Form::Gpu(code, ..) = &self.0 { Some(code.number) } else { None }
    }

    fn parts(&self) -> (&Module, &Report, &str) {
        match &self.0 {
            Form::Cpu(program) => (&program.module, &program.report, program.llvm()),
            Form::Gpu(code, module, report) => (module, report, &code.llvm),
        }
    }

    /// The optimised IR.
    pub fn ir(&self) -> String {
        self.parts().0.to_string()
    }

    /// As [`Program::remarks`].
    pub fn remarks(&self) -> Vec<(&Remark, Vec<Location>)> {
        let (module, report, _) = self.parts();
        report.located_remarks(module)
    }

    pub fn plan(&self) -> &Plan {
        &self.parts().1.plan
    }

    /// The bytes of shared memory that it declares.
    pub fn shared_bytes(&self) -> u64 {
        self.parts().1.shared_bytes
    }

    /// What LLVM was given.
    pub fn llvm(&self) -> &str {
        self.parts().2
    }

    /// The PTX, or the CPU's assembly.
    pub fn assembly(&self) -> Result<String, Box<Diagnostic>> {
        match &self.0 {
            Form::Cpu(program) => program.assembly(),
            Form::Gpu(code, ..) => Ok(code.ptx.clone()),
        }
    }
}
