//! Compiles one version of a CUDA kernel.

use crate::compiled::{Request, counts, translate};
use crate::cuda::{CudaDevice, OrRaise};
use crate::errors;
use crate::inspect;
use crate::objects::Objects;
use oxjit::{ConstantData, Kernel, KernelOptions};
use oxjit_front::{Entry, Type};
use oxjit_ir::{Diagnostic, Register};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use pyo3::{PyTraverseError, PyVisit};

/// A kernel's code for one set of argument types and one kind of device.
#[pyclass(frozen, weakref, module = "oxjit._native")]
pub struct CompiledKernel {
    pub kernel: Kernel,
    pub objects: Objects,
    pub params: Vec<Type>,
    result: Type,
}

/// As `compile`. Without a `capability` the code is for the CPU. Only a `device_function` may return a value.
#[pyfunction]
#[pyo3(signature = (callee, params, result, notes, bindings_to_come, *, capability, checks_indices, device_function))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
pub fn compile_kernel<'py>(
    callee: &Bound<'py, PyAny>,
    params: &Bound<'py, PyAny>,
    result: Option<&Bound<'py, PyAny>>,
    notes: Vec<String>,
    bindings_to_come: Bound<'py, PyDict>,
    capability: Option<(u32, u32)>,
    checks_indices: bool,
    device_function: bool,
) -> PyResult<(CompiledKernel, Bound<'py, PyList>)> {
    let request = Request { callee, params, result, notes, bindings_to_come };
    let done = translate(request, Entry::Kernel, |module, result, constants: ConstantData| {
        if *result != Type::NONE && !device_function {
            let message = format!("a kernel cannot return a value, but this one returns {result}");
            let help = "store the result in an array that is passed in; for a helper, use `@cuda.jit(device=True)`";
            return Err(Diagnostic::new("kernel-result", message).help(help));
        }
        // SAFETY: the host keeps its constant arrays alive.
        unsafe { Kernel::compile(module, constants, KernelOptions { capability, checks_indices }) }
    })?;
    Ok((
        CompiledKernel { kernel: done.code, objects: done.objects, params: done.params, result: done.result },
        done.reads,
    ))
}

#[pymethods]
impl CompiledKernel {
    fn constant_arrays<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyAny>> {
        self.objects.constant_arrays(py)
    }

    /// The codes of the parameters and of the result.
    fn signature<'py>(&self, py: Python<'py>) -> PyResult<(Vec<Bound<'py, PyAny>>, Bound<'py, PyAny>)> {
        let params = self.params.iter().map(|ty| self.objects.encode(py, ty)).collect::<PyResult<_>>()?;
        Ok((params, self.objects.encode(py, &self.result)?))
    }

    fn ir(&self) -> String {
        self.kernel.ir()
    }

    fn llvm(&self) -> &str {
        self.kernel.llvm()
    }

    fn assembly(&self, py: Python<'_>) -> PyResult<String> {
        errors::without_panic(|| self.kernel.assembly()).map_err(|diagnostic| errors::compile_error(py, &diagnostic))
    }

    fn remarks(&self, only_warnings: bool) -> inspect::Remarks {
        inspect::remarks(self.kernel.remarks(), only_warnings)
    }

    fn plan<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        counts(py, self.kernel.plan())
    }

    /// The first word of the fault records that it leaves on a GPU.
    fn fault_number(&self) -> Option<u64> {
        self.kernel.fault_number()
    }

    /// Registers, the largest block, and the bytes of shared, local and constant memory.
    fn resources(&self, device: &CudaDevice) -> PyResult<(u32, u32, usize, usize, usize)> {
        Ok(match self.kernel.resources(device.0).or_raise()? {
            Some(used) => (used.registers, used.max_threads_per_block, used.static_shared, used.local, used.constant),
            None => (0, device.0.limits().threads_per_block, self.kernel.shared_bytes() as usize, 0, 0),
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.objects.traverse(&visit)
    }
}

/// `cuda.threadIdx.x` and its kin. In a kernel it is a number.
#[pyclass(frozen, module = "oxjit._native")]
pub struct ThreadRegister(pub Register);

#[pymethods]
impl ThreadRegister {
    #[new]
    #[pyo3(signature = (name, axis = 0))]
    fn new(name: &str, axis: u8) -> PyResult<Self> {
        Ok(ThreadRegister(match (name, axis) {
            ("threadIdx", 0..3) => Register::Thread(axis),
            ("blockIdx", 0..3) => Register::Block(axis),
            ("blockDim", 0..3) => Register::BlockSize(axis),
            ("gridDim", 0..3) => Register::GridSize(axis),
            ("laneid", 0) => Register::Lane,
            _ => return Err(PyValueError::new_err(format!("there is no register {name} with an axis {axis}"))),
        }))
    }

    fn __repr__(&self) -> &str {
        "<a number that has a value only in a CUDA kernel>"
    }
}
