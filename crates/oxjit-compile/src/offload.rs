//! Runs a whole function whose arrays are on a device, and takes over the arrays that it makes.

use crate::device_calls::{self, DeviceBuffer};
use crate::gpu::RunError;
use crate::program::Program;
use oxjit_cuda::{Memory, Stream};
use oxjit_ir::Ty;
use oxjit_runtime::{Object, oxjit_release};
use std::sync::Arc;

/// Keeps alive the memory of an array that compiled code made.
pub enum Storage {
    /// Memory from a GPU's pool.
    Gpu(Arc<Memory>),
    /// The host's memory.
    Cpu(HostBuffer),
}

/// One reference to a runtime object.
pub struct HostBuffer(usize);

impl HostBuffer {
    /// None for an owner that is not the runtime's.
    fn adopt(owner: u64) -> Option<HostBuffer> {
        (owner != 0 && owner & 1 == 0).then(|| HostBuffer(owner as usize))
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { oxjit_release(std::ptr::with_exposed_provenance_mut(self.0)) }
    }
}

impl Program {
    /// Runs the host's part, and queues the kernels. One that fails is reported by the next synchronisation.
    ///
    /// # Safety
    /// As for [`Program::run`], with arrays in memory that the device can use until the stream is done.
    pub unsafe fn run_on(&self, stream: &Stream, args: &[u64], results: &mut [u64]) -> Result<(), RunError> {
        stream.device().ensure_is(self.destination().arrays_device(), "the stream")?;
        self.constants.iter().try_for_each(|constant| constant.use_on(stream))?;
        // SAFETY: the caller vouches for the words.
        let run = || device_calls::serving(self.gpu.as_ref(), stream, || unsafe { self.run(args, results) });
        let (outcome, error) = stream.device().with_context(run)?;
        match (outcome, error) {
            (outcome, None) => outcome.map_err(RunError::Raised),
            (outcome, Some(error)) => {
                // SAFETY: the last launches have failed after the function returned these words, which nobody will take.
                outcome.into_iter().for_each(|()| unsafe { self.release_results(results) });
                Err(error.into())
            }
        }
    }

    /// # Safety
    /// The program must have just returned these words.
    unsafe fn release_results(&self, results: &[u64]) {
        let owners = self.result_types().iter().zip(results).filter(|pair| *pair.0 == Ty::OBJECT);
        owners.for_each(|(_, &owner)| drop(HostBuffer::adopt(owner)));
    }

    /// For each of an offloaded function's parameters, whether it may store to it. An array is one.
    pub fn written(&self) -> &[bool] {
        &self.report.written
    }

    /// The GPU's copy of a constant array, if this address is in one.
    pub fn constant_at(&self, address: u64) -> Option<&Arc<Memory>> {
        self.constants.iter().find(|memory| address.wrapping_sub(memory.address()) <= memory.size() as u64)
    }

    /// Takes over the owner of an array among the results. None if that is an argument's or a constant's memory.
    ///
    /// # Safety
    /// The word must be such an owner, from this program, and must not be used again.
    pub unsafe fn adopt(&self, owner: u64) -> Option<Storage> {
        let buffer = HostBuffer::adopt(owner)?;
        if !self.destination().arrays_device().is_gpu() {
            return Some(Storage::Cpu(buffer));
        }
        // SAFETY: code for a GPU makes arrays only through `oxjit_device_allocate`, and `buffer` keeps this one.
        let made = unsafe { &*Object::data(std::ptr::with_exposed_provenance_mut(buffer.0)).cast::<DeviceBuffer>() };
        Some(Storage::Gpu(made.memory.clone()))
    }
}
