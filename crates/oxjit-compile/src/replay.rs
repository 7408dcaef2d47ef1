//! Gathers the launches that an offloaded function makes between its waits, and replays a run of them as a graph.

use crate::gpu::GpuCode;
use oxjit_cuda::{Device, Graph, KernelCall, Memory, Result, Stream};
use std::sync::{Arc, Mutex, PoisonError};

/// Fewer kernels are launched sooner one by one.
const MIN_NODES: usize = 3;
/// A loop of the host gives the GPU work at least this often.
const MAX_NODES: usize = 32;
/// Memory that the launches use cannot be reused until they are queued. With this much, launching costs little anyway.
const MAX_HELD_BYTES: usize = 64 << 20;
/// For one function. Its control flow could make any number.
const MAX_RUNS: usize = 64;

/// Each run of kernels so far. It gets a graph the second time that it is seen.
#[derive(Default)]
pub(crate) struct Graphs(Mutex<Vec<Run>>);

type Run = (Device, Vec<usize>, Option<Graph>);

/// Launches that have yet to be queued.
#[derive(Default)]
pub(crate) struct Pending {
    calls: Vec<KernelCall>,
    held: Vec<Arc<Memory>>,
}

impl Pending {
    /// # Safety
    /// As for [`GpuCode::launch`]. Memory that is dropped before the next flush must be given to [`Pending::hold`].
    pub unsafe fn launch(&mut self, code: &GpuCode, stream: &Stream, mut call: KernelCall) -> Result<()> {
        if !code.is_plain(call.kernel) {
            self.flush(code, stream)?;
            // SAFETY: the caller vouches for the words.
            return unsafe { code.launch(call.kernel, (call.grid, call.block, 0), stream, &call.words) };
        }
        call.words.extend([stream.device().fault_address()?, code.number]);
        self.calls.push(call);
        if self.calls.len() < MAX_NODES { Ok(()) } else { self.flush(code, stream) }
    }

    /// Keeps memory that the function has done with, for as long as a launch may use it.
    pub fn hold(&mut self, code: &GpuCode, stream: &Stream, memory: Arc<Memory>) -> Result<()> {
        self.held.extend((!self.calls.is_empty()).then_some(memory));
        let bytes: usize = self.held.iter().map(|memory| memory.size()).sum();
        if bytes < MAX_HELD_BYTES { Ok(()) } else { self.flush(code, stream) }
    }

    pub fn flush(&mut self, code: &GpuCode, stream: &Stream) -> Result<()> {
        let Pending { calls, held: _held } = std::mem::take(self);
        if calls.is_empty() {
            return Ok(());
        }
        let device = stream.device();
        let functions = code.functions(device)?;
        if calls.len() >= MIN_NODES && Graph::is_supported() && !stream.is_capturing()? {
            let kernels: Vec<_> = calls.iter().map(|call| call.kernel).collect();
            let mut runs = code.graphs.0.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some((.., graph)) = runs.iter_mut().find(|run| run.0 == device && run.1 == kernels) {
                // SAFETY: `launch` has been promised that the words are right, and the code owns kernels and graphs.
                return unsafe {
                    let graph = match graph {
                        Some(graph) => graph,
                        None => graph.insert(Graph::new(device, &functions, &calls)?),
                    };
                    graph.launch(&functions, &calls, stream)
                };
            }
            if runs.len() < MAX_RUNS {
                runs.push((device, kernels, None));
            }
        }
        // SAFETY: as above.
        calls.iter().try_for_each(|call| unsafe {
            functions[call.kernel].launch(call.grid, call.block, 0, stream, &call.words)
        })
    }
}
