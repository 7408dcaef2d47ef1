//! The owners of the memory under device, pinned, mapped and managed arrays.

use super::device::{CudaDevice, CudaStream};
use super::errors::OrRaise;
use oxjit_cuda::{HostKind, Memory};
use pyo3::prelude::*;
use std::sync::Arc;

#[pyclass(frozen, module = "oxjit._native")]
pub struct DeviceMemory(pub Arc<Memory>);

#[pymethods]
impl DeviceMemory {
    #[new]
    fn new(size: usize, stream: &CudaStream) -> PyResult<DeviceMemory> {
        Memory::new(size, &stream.0).map(|memory| DeviceMemory(Arc::new(memory))).or_raise()
    }

    #[getter]
    fn address(&self) -> u64 {
        self.0.address()
    }
}

#[pyclass(frozen, weakref, module = "oxjit._native")]
pub struct HostMemory {
    memory: oxjit_cuda::HostMemory,
    #[pyo3(get)]
    size: usize,
    /// What owns registered memory. It comes last, so that it is dropped last.
    _owner: Option<Py<PyAny>>,
}

#[pymethods]
impl HostMemory {
    #[new]
    fn new(device: &CudaDevice, size: usize, write_combined: bool, managed: bool) -> PyResult<HostMemory> {
        let kind = match (managed, write_combined) {
            (true, _) => HostKind::Managed,
            (false, true) => HostKind::WriteCombined,
            (false, false) => HostKind::Pinned,
        };
        Ok(HostMemory { memory: oxjit_cuda::HostMemory::new(device.0, size, kind).or_raise()?, size, _owner: None })
    }

    /// Page-locks a range of the memory that `owner` keeps alive.
    #[staticmethod]
    fn register(device: &CudaDevice, pointer: usize, size: usize, owner: Py<PyAny>) -> PyResult<HostMemory> {
        // SAFETY: the owner outlives the registration.
        let memory = unsafe { oxjit_cuda::HostMemory::register(device.0, pointer as *mut u8, size) }.or_raise()?;
        Ok(HostMemory { memory, size, _owner: Some(owner) })
    }

    #[getter]
    fn device(&self) -> CudaDevice {
        CudaDevice(self.memory.device())
    }

    #[getter]
    fn pointer(&self) -> usize {
        self.memory.pointer() as usize
    }

    #[getter]
    fn address(&self) -> u64 {
        self.memory.address()
    }
}
