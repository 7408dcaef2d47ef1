//! Launches a CUDA kernel, on a GPU or on the CPU in its place.

use crate::gpu::RunError;
use crate::program::Program;
use oxjit_cuda::{Device, Dim3, Resources, Stream};
use smallvec::SmallVec;

pub struct Launch<'a> {
    pub grid: Dim3,
    pub block: Dim3,
    /// The bytes of dynamic shared memory.
    pub shared: usize,
    pub stream: &'a Stream,
}

impl Program {
    /// Queues the kernel on a GPU, or runs it to its end on the CPU.
    ///
    /// # Safety
    /// The program must be a kernel. The words must be those of values of the parameters' types, in memory that the
    /// stream's device can use until the kernel is done.
    pub unsafe fn launch(&self, Launch { grid, block, shared, stream }: Launch, words: &[u64]) -> Result<(), RunError> {
        if let Some(gpu) = &self.gpu {
            // SAFETY: the caller vouches for the words.
            return Ok(unsafe { gpu.launch(0, (grid, block, shared), stream, words) }?);
        }
        stream.device().ensure_is(Device::cpu(), "the stream")?;
        stream.device().limits().check(grid, block, self.shared_bytes() as usize, shared)?;
        let shape = grid.into_iter().chain(block).map(u64::from).chain([shared as u64]);
        let words: SmallVec<[u64; 64]> = shape.chain(words.iter().copied()).collect();
        // SAFETY: the program takes the launch's shape before the caller's words, and has no results.
        unsafe { self.run(&words, &mut []) }.map_err(RunError::Raised)
    }

    /// What the first kernel takes of a GPU; none on the CPU.
    pub fn resources(&self, device: Device) -> oxjit_cuda::Result<Option<Resources>> {
        self.gpu.as_ref().map(|gpu| Ok(gpu.functions(device)?[0].resources())).transpose()
    }

    /// The bytes of shared memory that a kernel declares.
    pub fn shared_bytes(&self) -> u64 {
        self.report.shared_bytes
    }
}
