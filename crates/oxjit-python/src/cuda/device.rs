//! Devices, streams and events, as thinly as Python needs them.

use super::errors::OrRaise;
use crate::dispatch::compile::Destination;
use crate::dispatch::compiled::Compiled;
use oxjit_cuda::{Device, Event, Stream};
use pyo3::prelude::*;

#[pyclass(frozen, eq, hash, str = "{0}", module = "oxjit._native")]
#[derive(PartialEq, Hash)]
pub struct CudaDevice(pub Device);

#[pymethods]
impl CudaDevice {
    #[staticmethod]
    fn all() -> PyResult<Vec<CudaDevice>> {
        Ok(Device::all().or_raise()?.iter().copied().map(CudaDevice).collect())
    }

    #[staticmethod]
    fn current() -> PyResult<CudaDevice> {
        Device::current().map(CudaDevice).or_raise()
    }

    /// The GPU whose memory holds an address.
    #[staticmethod]
    fn holding(address: u64) -> Option<CudaDevice> {
        Device::holding(address).map(CudaDevice)
    }

    /// Whether the machine has a GPU, whichever device runs kernels.
    #[staticmethod]
    fn has_gpu() -> bool {
        Device::gpus().is_ok()
    }

    #[staticmethod]
    fn fallback_reason() -> Option<String> {
        Device::fallback_reason().map(ToString::to_string)
    }

    #[staticmethod]
    fn driver_version() -> PyResult<u32> {
        Ok(oxjit_cuda::driver_version().or_raise()?.0)
    }

    /// For a whole function whose arrays are on this device.
    fn as_destination(&self) -> Destination {
        Destination::offload(self.0)
    }

    /// What a kernel takes of it: registers, the largest block, and the bytes of shared, local and constant memory.
    fn resources(&self, kernel: &Compiled) -> PyResult<(u32, u32, usize, usize, usize)> {
        Ok(match kernel.program.resources(self.0).or_raise()? {
            Some(used) => (used.registers, used.max_threads_per_block, used.static_shared, used.local, used.constant),
            None => (0, self.0.limits().threads_per_block, kernel.program.shared_bytes() as usize, 0, 0),
        })
    }

    #[getter]
    fn is_gpu(&self) -> bool {
        self.0.is_gpu()
    }

    #[getter]
    fn ordinal(&self) -> usize {
        self.0.ordinal()
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    #[getter]
    fn compute_capability(&self) -> (u32, u32) {
        self.0.compute_capability()
    }

    #[getter]
    fn multiprocessors(&self) -> u32 {
        self.0.multiprocessors()
    }

    fn uuid(&self) -> PyResult<[u8; 16]> {
        self.0.uuid().or_raise()
    }

    fn attribute(&self, name: &str) -> PyResult<Option<i32>> {
        self.0.attribute(name).or_raise()
    }

    /// The handle of the stream that work goes to if none is named.
    #[staticmethod]
    fn implied_stream() -> u64 {
        Stream::implied_handle()
    }

    fn select(&self) {
        self.0.select();
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).or_raise()
    }

    fn memory_info(&self) -> PyResult<(usize, usize)> {
        self.0.memory_info().or_raise()
    }

    fn trim(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.trim()).or_raise()
    }

    fn set_profiling(&self, on: bool) -> PyResult<()> {
        self.0.set_profiling(on).or_raise()
    }

    /// How many uploads and downloads there have been.
    fn traffic(&self) -> (u64, u64) {
        let traffic = self.0.traffic();
        (traffic.uploads, traffic.downloads)
    }
}

/// The base of `oxjit.cuda`'s streams.
#[pyclass(frozen, subclass, module = "oxjit._native")]
pub struct CudaStream(pub Stream);

#[pymethods]
impl CudaStream {
    /// A new stream, or the one with this handle.
    #[new]
    #[pyo3(signature = (device, handle=None))]
    fn new(device: &CudaDevice, handle: Option<u64>) -> PyResult<CudaStream> {
        // SAFETY: a handle comes from its owner, who must keep it alive, as both exchange protocols say.
        let borrowed = handle.map(|handle| unsafe { Stream::from_handle(device.0, handle) });
        borrowed.map_or_else(|| Stream::new(device.0), Ok).map(CudaStream).or_raise()
    }

    #[getter]
    fn _device(&self) -> CudaDevice {
        CudaDevice(self.0.device())
    }

    #[getter]
    fn _handle(&self) -> u64 {
        self.0.handle()
    }

    fn _synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).or_raise()
    }

    fn _is_capturing(&self) -> PyResult<bool> {
        self.0.is_capturing().or_raise()
    }

    fn _follow(&self, other: &CudaStream) -> PyResult<()> {
        self.0.follow(&other.0).or_raise()
    }

    fn _query(&self) -> PyResult<bool> {
        self.0.query().or_raise()
    }
}

#[pyclass(frozen, module = "oxjit._native")]
pub struct CudaEvent(Event);

#[pymethods]
impl CudaEvent {
    #[new]
    fn new(device: &CudaDevice, timing: bool) -> PyResult<CudaEvent> {
        Event::new(device.0, timing).map(CudaEvent).or_raise()
    }

    fn record(&self, stream: &CudaStream) -> PyResult<()> {
        self.0.record(&stream.0).or_raise()
    }

    fn hold_back(&self, stream: &CudaStream) -> PyResult<()> {
        stream.0.wait(&self.0).or_raise()
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).or_raise()
    }

    /// Waits, and leaves a failed check for the next synchronisation.
    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.finish()).or_raise()
    }

    fn query(&self) -> PyResult<bool> {
        self.0.query().or_raise()
    }

    fn is_reached(&self) -> PyResult<bool> {
        self.0.is_reached().or_raise()
    }

    fn milliseconds_until(&self, py: Python<'_>, end: &CudaEvent) -> PyResult<f32> {
        py.detach(|| self.0.milliseconds_until(&end.0)).or_raise()
    }
}
