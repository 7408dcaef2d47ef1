//! A whole function whose arrays are on a device. On a GPU its parallel loops are kernels; on the CPU, in a GPU's
//! place, they run on threads. What one refuses, so does the other.

use crate::gpu::GpuCode;
use crate::{ConstantData, Program, RunError};
use oxjit_cuda::{Device, Error, Memory, Stream};
use oxjit_ir::{Diagnostic, EntityRef, Module};
use oxjit_runtime::{Object, oxjit_allocate, oxjit_release};
use std::cell::Cell;
use std::ptr::{null, null_mut};
use std::sync::Arc;

oxjit_runtime::symbols!(oxjit_device_allocate, oxjit_device_read, oxjit_device_write, oxjit_device_launch);

pub struct Offloaded {
    device: Device,
    program: Program,
    kernels: Option<GpuCode>,
    /// The device's copies of the constant arrays.
    constants: Vec<Arc<Memory>>,
}

impl Offloaded {
    /// A module's `Threads` and `Independent` loops, and its maps and fills with `threads`, are the parallel ones.
    ///
    /// # Safety
    /// The constant arrays must be readable.
    pub unsafe fn compile(
        module: Module,
        constants: ConstantData,
        device: Device,
    ) -> Result<Offloaded, Box<Diagnostic>> {
        if !device.is_gpu() {
            let program = Program::compile_with(module, constants.symbols, |module, target| {
                let written = oxjit_opt::optimise_offloaded(&mut module.clone(), target)?.written;
                Ok(oxjit_opt::Report { written, ..oxjit_opt::optimise(module, target)? })
            })?;
            return Ok(Offloaded { device, program, kernels: None, constants: Vec::new() });
        }
        let (mut symbols, mut copies, stream) = (constants.symbols.to_vec(), Vec::new(), device.default_stream());
        // SAFETY: the caller vouches for the arrays.
        for constant in unsafe { constants.contents() } {
            let upload = Memory::new(constant.bytes.len(), &stream).and_then(|memory| {
                memory.write(0, &constant.bytes, &stream).and_then(|()| stream.synchronize()).map(|()| memory)
            });
            let memory = upload.map_err(|error| Diagnostic::new("device-failed", error.to_string()))?;
            let own = symbols.iter_mut().filter(|symbol| symbol.0 == constant.name);
            own.for_each(|symbol| symbol.1 = memory.address() as usize + constant.start);
            copies.push(Arc::new(memory));
        }
        let program = Program::compile_with(module, &symbols, oxjit_opt::optimise_offloaded)?;
        let (kernels, capability) = (&program.report.kernels, device.compute_capability());
        // SAFETY: there are no arrays to read. Kernels get the copies' addresses as arguments.
        let compile = || unsafe { GpuCode::compile(&program.module, kernels, ConstantData::default(), capability) };
        let kernels = (!kernels.is_empty()).then(|| crate::program::with_stack(compile)).transpose()?;
        Ok(Offloaded { device, program, kernels, constants: copies })
    }

    /// Runs the host's part, and queues the kernels. One that fails is reported by the next synchronisation.
    /// The owner of an array among the results is for [`Storage::adopt`].
    ///
    /// # Safety
    /// As for [`Program::run`], with arrays in memory that the device can use until the stream is done.
    pub unsafe fn run(&self, stream: &Stream, args: &[u64], results: &mut [u64]) -> Result<(), RunError> {
        stream.device().ensure_is(self.device, "the stream")?;
        self.constants.iter().try_for_each(|constant| constant.use_on(stream))?;
        let running = Running { offloaded: self, stream, error: Cell::new(None) };
        let outer = RUNNING.replace((&raw const running).cast());
        // SAFETY: the caller vouches for the words.
        let outcome = unsafe { self.program.run(args, results) };
        RUNNING.set(outer);
        outcome.map_err(|failure| running.error.take().map_or(RunError::Raised(failure), RunError::from))
    }

    /// The host's part.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// For each of the entry's parameters, whether the function may store to it. An array is one.
    pub fn written(&self) -> &[bool] {
        &self.program.report.written
    }

    pub fn ptx(&self) -> Option<&str> {
        self.kernels.as_ref().map(|code| &*code.ptx)
    }

    /// The first word of the fault records that its kernels leave.
    pub fn fault_number(&self) -> Option<u64> {
        self.kernels.as_ref().map(|code| code.number)
    }

    /// The GPU's copy of a constant array, if this address is in one.
    pub fn constant_at(&self, address: u64) -> Option<&Arc<Memory>> {
        self.constants.iter().find(|memory| address.wrapping_sub(memory.address()) <= memory.size() as u64)
    }
}

/// The data of the runtime object that owns an array on a GPU.
#[repr(C)]
struct DeviceBuffer {
    address: u64,
    memory: Arc<Memory>,
}

/// Keeps alive the memory of an array that an offloaded function made.
pub enum Storage {
    Gpu(Arc<Memory>),
    Cpu(HostBuffer),
}

/// One reference to a runtime object.
pub struct HostBuffer(usize);

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { oxjit_release(std::ptr::with_exposed_provenance_mut(self.0)) }
    }
}

impl Storage {
    /// Takes over the owner of an array among the results. None if that is an argument's or a constant's memory.
    ///
    /// # Safety
    /// The word must be such an owner, from code for this device, and must not be used again.
    pub unsafe fn adopt(device: Device, owner: u64) -> Option<Storage> {
        let buffer = (owner != 0 && owner & 1 == 0).then(|| HostBuffer(owner as usize))?;
        if !device.is_gpu() {
            return Some(Storage::Cpu(buffer));
        }
        // SAFETY: code for a GPU makes arrays only through `oxjit_device_allocate`, and `buffer` keeps this one.
        let made = unsafe { &*Object::data(std::ptr::with_exposed_provenance_mut(buffer.0)).cast::<DeviceBuffer>() };
        Some(Storage::Gpu(made.memory.clone()))
    }
}

struct Running<'a> {
    offloaded: &'a Offloaded,
    stream: &'a Stream,
    error: Cell<Option<Error>>,
}

thread_local! {
    /// The host's part of a function for a GPU uses no other threads.
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(null()) };
}

/// None if the work fails, and then the run will give the reason.
fn attempt<T>(work: impl FnOnce(&Running) -> Result<T, Error>) -> Option<T> {
    // SAFETY: `Offloaded::run` sets this for as long as what it points to lives.
    let running = unsafe { RUNNING.get().as_ref() }?;
    work(running).map_err(|error| running.error.set(Some(error))).ok()
}

extern "C" fn oxjit_device_allocate(bytes: usize, zeroed: i64) -> *mut Object {
    unsafe extern "C" fn destroy(object: *mut Object) {
        // SAFETY: only device buffers have this destructor, and nothing else refers to a dying one.
        unsafe { Object::data(object).cast::<DeviceBuffer>().drop_in_place() }
    }
    let allocate = |running: &Running| {
        let memory = Memory::new(bytes, running.stream)?;
        if zeroed != 0 { memory.fill(0, running.stream).map(|()| memory) } else { Ok(memory) }
    };
    let (Some(memory), mut object) = (attempt(allocate), null_mut()) else { return null_mut() };
    // SAFETY: the slot is ours and empty, and the new buffer has room for what is written to it.
    unsafe {
        if !oxjit_allocate(&mut object, size_of::<DeviceBuffer>() as i64, 0).is_null() {
            let buffer = DeviceBuffer { address: memory.address(), memory: Arc::new(memory) };
            Object::data(object).cast::<DeviceBuffer>().write(buffer);
            (*object).set_destructor(destroy);
        }
    }
    object
}

/// # Safety
/// Both must have this many bytes.
unsafe extern "C" fn oxjit_device_read(host: *mut u8, device: u64, bytes: usize) -> i64 {
    let fetch = |running: &Running| {
        // SAFETY: the caller vouches for the memory, and the copy is done before this returns.
        unsafe { running.stream.download(host, device, bytes) }.and_then(|()| running.stream.synchronize())
    };
    attempt(fetch).is_some().into()
}

/// # Safety
/// Both must have this many bytes, and the host's must not be page-locked.
unsafe extern "C" fn oxjit_device_write(host: *const u8, device: u64, bytes: usize) -> i64 {
    // SAFETY: the caller vouches for the memory. The driver has read pageable memory by the time it returns.
    attempt(|running| unsafe { running.stream.upload(device, host, bytes) }).is_some().into()
}

/// # Safety
/// There must be this many words: the grid's extents, the block's, and the kernel's arguments.
unsafe extern "C" fn oxjit_device_launch(function: usize, words: *const u64, count: usize) -> i64 {
    // SAFETY: the caller vouches for the words.
    let (shape, args) = unsafe { std::slice::from_raw_parts(words, count) }.split_at(6);
    let launch = |Running { offloaded, stream, .. }: &Running| {
        let kernel = offloaded.program.report.kernels.iter().position(|kernel| kernel.index() == function);
        let (Some(code), Some(kernel), false) = (&offloaded.kernels, kernel, shape.contains(&0)) else { return Ok(()) };
        let [grid, block] = [0, 3].map(|first| std::array::from_fn(|axis| shape[first + axis] as i64));
        let (grid, block) = offloaded.device.limits().check_shape(grid, block)?;
        // SAFETY: the compiler gave the kernel these parameters, and memory is freed in the stream's order.
        unsafe { code.launch(kernel, (grid, block, 0), stream, args) }
    };
    attempt(launch).is_some().into()
}
