//! What the host's part of an offloaded function calls to allocate, copy and launch on a GPU.

use crate::gpu::GpuCode;
use crate::replay::Pending;
use oxjit_cuda::{Error, KernelCall, Memory, Stream};
use oxjit_ir::{EntityRef, FuncId};
use oxjit_runtime::{Object, oxjit_allocate};
use std::cell::{Cell, RefCell};
use std::ptr::{null, null_mut};
use std::sync::Arc;

oxjit_runtime::symbols!(
    oxjit_device_allocate,
    oxjit_device_read,
    oxjit_device_write,
    oxjit_device_launch,
    oxjit_device_stream
);

/// The data of the runtime object that owns an array on a GPU.
#[repr(C)]
pub(crate) struct DeviceBuffer {
    address: u64,
    pub memory: Arc<Memory>,
}

struct Running<'a> {
    kernels: Option<&'a GpuCode>,
    stream: &'a Stream,
    pending: RefCell<Pending>,
    error: Cell<Option<Error>>,
}

impl Running<'_> {
    /// The stream, once all the launches so far are in it.
    fn flushed(&self) -> Result<&Stream, Error> {
        self.kernels.map_or(Ok(()), |code| self.pending.borrow_mut().flush(code, self.stream)).map(|()| self.stream)
    }
}

thread_local! {
    /// The host's part of a function for a GPU uses no other threads.
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(null()) };
}

/// Runs host code whose calls go to this stream and these kernels. With its outcome comes the error of any that failed.
pub(crate) fn serving<T>(kernels: Option<&GpuCode>, stream: &Stream, run: impl FnOnce() -> T) -> (T, Option<Error>) {
    let running = Running { kernels, stream, pending: RefCell::default(), error: Cell::new(None) };
    let outer = RUNNING.replace((&raw const running).cast());
    let outcome = run();
    attempt(|running| running.flushed().map(drop));
    RUNNING.set(outer);
    (outcome, running.error.take())
}

/// None if the work fails, and then the run will give the reason.
fn attempt<T>(work: impl FnOnce(&Running) -> Result<T, Error>) -> Option<T> {
    // SAFETY: `serving` sets this for as long as what it points to lives.
    let running = unsafe { RUNNING.get().as_ref() }?;
    work(running).map_err(|error| running.error.set(Some(error))).ok()
}

extern "C" fn oxjit_device_allocate(bytes: usize, zeroed: i64) -> *mut Object {
    unsafe extern "C" fn destroy(object: *mut Object) {
        // SAFETY: only device buffers have this destructor, and nothing else refers to a dying one.
        let DeviceBuffer { memory, .. } = unsafe { Object::data(object).cast::<DeviceBuffer>().read() };
        attempt(|Running { kernels, stream, pending, .. }| {
            kernels.map_or(Ok(()), |code| pending.borrow_mut().hold(code, stream, memory))
        });
    }
    let allocate = |running: &Running| {
        let memory = Memory::new(bytes, running.stream)?;
        if zeroed != 0 { memory.fill(0, running.stream).map(|()| memory) } else { Ok(memory) }
    };
    let Some(memory) = attempt(allocate) else { return null_mut() };
    let mut object = null_mut();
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
        unsafe { running.flushed()?.download(host, device, bytes) }.and_then(|()| running.stream.synchronize())
    };
    attempt(fetch).is_some().into()
}

/// # Safety
/// Both must have this many bytes, and the host's must not be page-locked.
unsafe extern "C" fn oxjit_device_write(host: *const u8, device: u64, bytes: usize) -> i64 {
    // SAFETY: the caller vouches for the memory. Pageable memory has been read by the time this returns.
    attempt(|running| unsafe { running.flushed()?.upload(device, host, bytes) }).is_some().into()
}

/// # Safety
/// There must be this many words: the grid's extents, the block's, and the kernel's arguments.
unsafe extern "C" fn oxjit_device_launch(function: usize, words: *const u64, count: usize) -> i64 {
    // SAFETY: the caller vouches for the words.
    let (shape, args) = unsafe { std::slice::from_raw_parts(words, count) }.split_at(6);
    let launch = |Running { kernels, stream, pending, .. }: &Running| {
        let Some(code) = kernels.filter(|_| !shape.contains(&0)) else { return Ok(()) };
        let Some(kernel) = code.position(FuncId::new(function)) else { return Ok(()) };
        let [grid, block] = [0, 3].map(|first| std::array::from_fn(|axis| shape[first + axis] as i64));
        let (grid, block) = stream.device().limits().check_shape(grid, block)?;
        // SAFETY: the compiler gave the kernel these parameters, and memory is freed in the stream's order.
        unsafe { pending.borrow_mut().launch(code, stream, KernelCall { kernel, grid, block, words: args.to_vec() }) }
    };
    attempt(launch).is_some().into()
}

/// A handle that is not 0, for a library to queue work with.
extern "C" fn oxjit_device_stream() -> u64 {
    attempt(|running| Ok(running.flushed()?.handle().max(Stream::LEGACY))).unwrap_or(0)
}
