//! Kernels as PTX, loaded on each GPU that runs them, and the failures that they report.

use crate::cache::cached;
use crate::failure::Failure;
use crate::replay::Graphs;
use oxjit_cuda::{Device, Dim3, FAULT_WORDS, Function, Memory, Stream};
use oxjit_ir::{Diagnostic, FuncId, Module, Site, SourceMap, Span};
use oxjit_llvm::{DeviceConstant, Emitted, KernelForm, LaunchBounds};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// A name and an address.
pub(crate) type Symbol = (String, usize);

/// The addresses that a module's symbols stand for, which must outlive its code.
#[derive(Clone, Copy, Default)]
pub struct ConstantData<'a> {
    pub symbols: &'a [Symbol],
    /// The bytes that each constant array covers, around its address.
    pub arrays: &'a [(usize, Range<isize>)],
}

struct Checks {
    sites: Vec<(Arc<Site>, Span)>,
    sources: SourceMap,
}

/// Those of every module so far, by its number less one. A kernel may fail after its owner has been dropped.
static CHECKS: Mutex<Vec<Checks>> = Mutex::new(Vec::new());

/// What the kernel raised that left this in its device's fault record.
pub fn explain_fault(record: &[u64; FAULT_WORDS]) -> Option<Box<Failure>> {
    let all = CHECKS.lock().unwrap_or_else(PoisonError::into_inner);
    let checks = all.get((record[0] as usize).checked_sub(1)?)?;
    let (site, span) = checks.sites.get(record[1] as usize)?;
    Some(Box::new(Failure::new(site, checks.sources.trace(*span), record[3..].iter().copied())))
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

pub(crate) struct GpuCode {
    pub llvm: String,
    pub ptx: String,
    kernels: Vec<(FuncId, KernelForm)>,
    pub number: u64,
    /// Before the kernels, which they must not outlive.
    pub graphs: Graphs,
    loaded: Mutex<Vec<(Device, Arc<[Function]>)>>,
}

impl ConstantData<'_> {
    /// # Safety
    /// The arrays must be readable.
    unsafe fn contents(&self) -> Vec<DeviceConstant> {
        let constant = |(name, address): &Symbol| {
            let covered = self.arrays.iter().filter(|array| array.0 == *address).map(|array| array.1.clone());
            let covered = covered.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
            let first = std::ptr::with_exposed_provenance::<u8>(address.wrapping_add_signed(covered.start));
            // SAFETY: the caller vouches for the array.
            let mut bytes = unsafe { std::slice::from_raw_parts(first, covered.len()) }.to_vec();
            // PTX has no empty variables.
            bytes.resize(bytes.len().max(1), 0);
            Some(DeviceConstant { name: name.clone(), bytes, start: covered.start.unsigned_abs() })
        };
        self.symbols.iter().filter_map(constant).collect()
    }

    /// Copies the arrays to a GPU, and gives the symbols with their addresses there.
    ///
    /// # Safety
    /// The arrays must be readable.
    pub(crate) unsafe fn upload(&self, device: Device) -> oxjit_cuda::Result<(Vec<Symbol>, Vec<Arc<Memory>>)> {
        let stream = device.default_stream();
        let mut symbols = self.symbols.to_vec();
        let mut copies = Vec::new();
        // SAFETY: the caller vouches for the arrays.
        for constant in unsafe { self.contents() } {
            let memory = Memory::new(constant.bytes.len(), &stream)?;
            memory.write(0, &constant.bytes, &stream)?;
            stream.synchronize()?;
            let own = symbols.iter_mut().filter(|symbol| symbol.0 == constant.name);
            own.for_each(|symbol| symbol.1 = memory.address() as usize + constant.start);
            copies.push(Arc::new(memory));
        }
        Ok((symbols, copies))
    }
}

impl GpuCode {
    /// # Safety
    /// The constant arrays must be readable.
    pub unsafe fn compile(
        module: &Module,
        kernels: &[FuncId],
        constants: ConstantData,
        capability: (u32, u32),
        bounds: LaunchBounds,
    ) -> Result<GpuCode, Box<Diagnostic>> {
        // SAFETY: the caller vouches for the arrays.
        let Emitted { text, sites, .. } =
            oxjit_llvm::emit_for_gpu(module, kernels, unsafe { constants.contents() }, bounds);
        let compile = || oxjit_llvm::ptx(&text, 10 * capability.0 + capability.1).map(String::into_bytes);
        let (ptx, _) = cached(&text, ("ptx", capability), compile).map_err(|error| match error {
            oxjit_llvm::Error::Target(message) => Diagnostic::new("unsupported-target", message),
            other => Diagnostic::internal(other),
        })?;
        let ptx = String::from_utf8(ptx).map_err(Diagnostic::internal)?;
        let kernels = kernels.iter().map(|&kernel| (kernel, KernelForm::of(module, kernels, kernel))).collect();
        let mut all = CHECKS.lock().unwrap_or_else(PoisonError::into_inner);
        all.push(Checks { sites, sources: module.sources.clone() });
        Ok(GpuCode {
            llvm: text,
            ptx,
            kernels,
            number: all.len() as u64,
            graphs: Graphs::default(),
            loaded: Mutex::default(),
        })
    }

    /// The place among the kernels of one of the module's functions.
    pub fn position(&self, function: FuncId) -> Option<usize> {
        self.kernels.iter().position(|(kernel, _)| *kernel == function)
    }

    /// Whether a launch of a kernel needs nothing but its words.
    pub fn is_plain(&self, kernel: usize) -> bool {
        let form = &self.kernels[kernel].1;
        !form.reads_words && form.scratch_bytes.is_none()
    }

    /// The kernels, in the order in which they were given, and then the twins of those that have one.
    pub fn functions(&self, device: Device) -> oxjit_cuda::Result<Arc<[Function]>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, functions)) = loaded.iter().find(|known| known.0 == device) {
            return Ok(functions.clone());
        }
        let module = oxjit_cuda::Module::load(device, &self.ptx)?;
        let forms = || self.kernels.iter().map(|kernel| &kernel.1);
        let names = forms().map(|form| form.name.clone()).chain(forms().filter_map(KernelForm::twin_name));
        let functions: Arc<[_]> = names.map(|name| module.function(&name)).collect::<Result<_, _>>()?;
        forms().filter_map(|form| form.stack_bytes).try_for_each(|bytes| device.reserve_stack(bytes as usize))?;
        loaded.push((device, functions.clone()));
        Ok(functions)
    }

    /// # Safety
    /// As for [`Function::launch`], with the words of the kernel's own parameters.
    pub unsafe fn launch(
        &self,
        kernel: usize,
        (grid, block, shared): (Dim3, Dim3, usize),
        stream: &Stream,
        words: &[u64],
    ) -> oxjit_cuda::Result<()> {
        let device = stream.device();
        let form = &self.kernels[kernel].1;
        let table = form.reads_words.then(|| table_of(words, stream)).transpose()?;
        let mut words =
            table.as_ref().map_or_else(|| SmallVec::<[u64; 64]>::from_slice(words), |table| smallvec![table.address()]);
        words.extend([device.fault_address()?, self.number]);
        let threads = || grid.into_iter().chain(block).fold(1u64, |all, extent| all.saturating_mul(extent.into()));
        let scratch_bytes = form.scratch_bytes.filter(|_| threads() < device.resident_threads());
        let scratch = scratch_bytes.map(|bytes| Memory::new((bytes * threads()) as usize, stream)).transpose()?;
        words.extend(scratch.as_ref().map(Memory::address));
        let twins_before = || self.kernels[..kernel].iter().filter(|other| other.1.scratch_bytes.is_some()).count();
        let function = if scratch.is_some() { self.kernels.len() + twins_before() } else { kernel };
        // SAFETY: the caller vouches for its words, ours are those of the form, and memory is freed after the kernel.
        unsafe { self.functions(device)?[function].launch(grid, block, shared, stream, &words) }
    }
}

fn table_of(words: &[u64], stream: &Stream) -> oxjit_cuda::Result<Memory> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let table = Memory::new(bytes.len(), stream)?;
    table.write(0, &bytes, stream).map(|()| table)
}
