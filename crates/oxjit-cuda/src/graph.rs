//! A chain of kernels that one call to the driver launches.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUDA_KERNEL_NODE_PARAMS};

use crate::driver::{Handle, exports};
use crate::{Device, Dim3, Function, Result, Stream};

/// A launch, with no dynamic shared memory, of one of a module's kernels.
#[derive(Clone, PartialEq)]
pub struct KernelCall {
    pub kernel: usize,
    pub grid: Dim3,
    pub block: Dim3,
    pub words: Vec<u64>,
}

pub struct Graph {
    device: Device,
    graph: Handle<sys::CUgraph_st>,
    executable: Handle<sys::CUgraphExec_st>,
    nodes: Vec<(Handle<sys::CUgraphNode_st>, KernelCall)>,
}

impl KernelCall {
    fn as_node(&self, functions: &[Function], with: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> Result<()>) -> Result<()> {
        let function = &functions[self.kernel];
        function.prepare(self.grid, self.block, 0)?;
        let mut pointers: Vec<*mut c_void> =
            self.words.iter().map(|word| (&raw const *word).cast_mut().cast()).collect();
        with(&CUDA_KERNEL_NODE_PARAMS {
            func: function.raw.0,
            gridDimX: self.grid[0],
            gridDimY: self.grid[1],
            gridDimZ: self.grid[2],
            blockDimX: self.block[0],
            blockDimY: self.block[1],
            blockDimZ: self.block[2],
            sharedMemBytes: 0,
            kernelParams: pointers.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        })
    }
}

impl Graph {
    /// Whether the driver is new enough. It must have been loaded.
    pub fn is_supported() -> bool {
        static IS_SUPPORTED: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
        *IS_SUPPORTED.get_or_init(|| exports("cuGraphAddKernelNode_v2"))
    }

    /// # Safety
    /// Each call's words must be the parameters that its kernel declares, and the kernels must outlive the graph.
    pub unsafe fn new(device: Device, functions: &[Function], calls: &[KernelCall]) -> Result<Graph> {
        let _context = device.enter_gpu()?;
        let mut made = Graph { device, graph: Handle(null_mut()), executable: Handle(null_mut()), nodes: Vec::new() };
        // SAFETY: the pointers are to live values, and the driver copies the parameters.
        unsafe {
            call!(cuGraphCreate(&mut made.graph.0, 0))?;
            for each in calls {
                let (before, mut node) = (made.nodes.last().map(|last| last.0.0), null_mut());
                let before = before.as_slice();
                each.as_node(functions, |fields| {
                    call!(cuGraphAddKernelNode_v2(&mut node, made.graph.0, before.as_ptr(), before.len(), fields))
                })?;
                made.nodes.push((Handle(node), each.clone()));
            }
            call!(cuGraphInstantiateWithFlags(&mut made.executable.0, made.graph.0, 0))?;
        }
        Ok(made)
    }

    /// Queues these calls, which are of the same kernels as before. Launches that are still queued keep their words.
    ///
    /// # Safety
    /// As for [`Function::launch`].
    pub unsafe fn launch(&mut self, functions: &[Function], calls: &[KernelCall], stream: &Stream) -> Result<()> {
        let _context = self.device.enter_gpu()?;
        for ((node, known), wanted) in self.nodes.iter_mut().zip(calls).filter(|pair| pair.0.1 != *pair.1) {
            // SAFETY: the node is this graph's, and the driver copies the parameters.
            wanted.as_node(functions, |fields| unsafe {
                call!(cuGraphExecKernelNodeSetParams_v2(self.executable.0, node.0, fields))
            })?;
            known.clone_from(wanted);
        }
        // SAFETY: the caller vouches for the words.
        unsafe { call!(cuGraphLaunch(self.executable.0, stream.raw())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_context) = self.device.enter_gpu() {
            // SAFETY: both are ours or null, and the driver lets queued launches finish.
            let _ = unsafe { (call!(cuGraphExecDestroy(self.executable.0)), call!(cuGraphDestroy(self.graph.0))) };
        }
    }
}
