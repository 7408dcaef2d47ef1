//! A kernel's special registers, as Python objects.

use oxjit_ir::Register;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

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
