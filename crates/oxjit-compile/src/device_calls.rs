//! What the host's part of an offloaded function calls to allocate, copy and launch on a GPU.

use crate::gpu::GpuCode;
use oxjit_cuda::{Error, Memory, Stream};
use oxjit_ir::{EntityRef, FuncId};
use oxjit_runtime::{Object, oxjit_allocate};
use std::cell::Cell;
use std::ptr::{null, null_mut};
use std::sync::Arc;

oxjit_runtime::symbols!(oxjit_device_allocate, oxjit_device_read, oxjit_device_write, oxjit_device_launch);

/// The data of the runtime object that owns an array on a GPU.
#[repr(C)]
pub(crate) struct DeviceBuffer {
    address: u64,
    pub memory: Arc<Memory>,
}

struct Running<'a> {
    kernels: Option<&'a GpuCode>,
    stream: &'a Stream,
    error: Cell<Option<Error>>,
}

thread_local! {
    /// The host's part of a function for a GPU uses no other threads.
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(null()) };
}

/// Runs host code whose calls go to this stream and these kernels. With its outcome comes the error of any that failed.
pub(crate) fn serving<T>(kernels: Option<&GpuCode>, stream: &Stream, run: impl FnOnce() -> T) -> (T, Option<Error>) {
    let running = Running { kernels, stream, error: Cell::new(None) };
    let outer = RUNNING.replace((&raw const running).cast());
    let outcome = run();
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
        unsafe { Object::data(object).cast::<DeviceBuffer>().drop_in_place() }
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
    let launch = |Running { kernels, stream, .. }: &Running| {
        let Some(code) = kernels.filter(|_| !shape.contains(&0)) else { return Ok(()) };
        let Some(kernel) = code.position(FuncId::new(function)) else { return Ok(()) };
        let [grid, block] = [0, 3].map(|first| std::array::from_fn(|axis| shape[first + axis] as i64));
        let (grid, block) = stream.device().limits().check_shape(grid, block)?;
        // SAFETY: the compiler gave the kernel these parameters, and memory is freed in the stream's order.
        unsafe { code.launch(kernel, (grid, block, 0), stream, args) }
    };
    attempt(launch).is_some().into()
}
