//! Graphs, whether captured or built from a chain of kernels.

use super::Ptr;
use super::kernels::{Shape, prepare};
use crate::driver::{Driver, Graph, Handle, Work};
use crate::error::{Error, Status, require};

/// The fields that both versions of `CUDA_KERNEL_NODE_PARAMS` start with.
#[repr(C)]
#[derive(Clone, Copy)]
struct KernelNode {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: u32,
    pointers: Ptr<Ptr<u8>>,
    extra: Ptr<usize>,
}

fn kernel_node(driver: &mut Driver, node: Ptr<KernelNode>) -> Status<(String, Work)> {
    let KernelNode { function, grid, block, dynamic_shared, pointers, extra } = node.get(0)?;
    prepare(driver, function, Shape { grid, block, dynamic_shared, cooperative: false }, pointers, extra)
}

fn graph(driver: &mut Driver, handle: Handle) -> Status<&mut Graph> {
    driver.graphs.get_mut(&handle).ok_or(Error::InvalidValue)
}

fn add_graph(driver: &mut Driver, nodes: Graph) -> Handle {
    let handle = driver.new_handle();
    driver.graphs.insert(handle, nodes);
    handle
}

fn destroy(driver: &mut Driver, handle: Handle) -> Status {
    driver.graphs.remove(&handle).map(drop).ok_or(Error::InvalidValue)
}

api! {
    fn cuGraphCreate(driver, out: Ptr<Handle>, _flags: u32) { out.set(add_graph(driver, Graph::new())) }
    fn cuGraphDestroy(driver, handle: Handle) { destroy(driver, handle) }
    fn cuGraphExecDestroy(driver, handle: Handle) { destroy(driver, handle) }

    // A node's handle is its place, counted from 1.
    fn cuGraphAddKernelNode_v2(
        driver, out: Ptr<Handle>, handle: Handle, before: Ptr<Handle>, count: usize, node: Ptr<KernelNode>
    ) {
        let last = graph(driver, handle)?.len();
        require(count == last.min(1) && (count == 0 || before.get(0)? == last), Error::NotSupported)?;
        let node = kernel_node(driver, node)?;
        graph(driver, handle)?.push(node);
        out.set(last + 1)
    }

    fn cuGraphInstantiateWithFlags(driver, out: Ptr<Handle>, handle: Handle, _flags: u64) {
        let nodes = graph(driver, handle)?.clone();
        out.set(add_graph(driver, nodes))
    }

    fn cuGraphExecKernelNodeSetParams_v2(driver, handle: Handle, place: Handle, node: Ptr<KernelNode>) {
        let node = kernel_node(driver, node)?;
        *graph(driver, handle)?.get_mut(place.wrapping_sub(1)).ok_or(Error::InvalidValue)? = node;
        Ok(())
    }

    fn cuGraphLaunch(driver, handle: Handle, stream: Handle) {
        let stream = driver.stream(stream)?;
        require(driver.streams[stream].capture.is_none(), Error::CaptureUnsupported)?;
        driver.count("graph_launches", 1);
        for (what, work) in graph(driver, handle)?.clone() {
            driver.enqueue_shared(stream, &what, work);
        }
        Ok(())
    }

    fn cuStreamBeginCapture_v2(driver, handle: Handle, _mode: u32) {
        let stream = driver.stream(handle)?;
        require(handle > 1 && driver.streams[stream].capture.is_none(), Error::CaptureUnsupported)?;
        driver.streams[stream].capture = Some(add_graph(driver, Graph::new()));
        Ok(())
    }

    fn cuStreamEndCapture(driver, handle: Handle, out: Ptr<Handle>) {
        let stream = driver.stream(handle)?;
        let captured = driver.streams[stream].capture.ok_or(Error::CaptureUnmatched)?;
        driver.streams.iter_mut().for_each(|stream| _ = stream.capture.take_if(|graph| *graph == captured));
        out.set(captured)
    }

    fn cuStreamIsCapturing(driver, handle: Handle, out: Ptr<u32>) {
        driver.stream(handle).and_then(|stream| out.set(driver.streams[stream].capture.is_some().into()))
    }
}
