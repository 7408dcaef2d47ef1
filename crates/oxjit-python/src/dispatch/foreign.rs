//! LLVM text that a library has emitted.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::collections::HashMap;

#[pyfunction]
pub fn verify_llvm(text: &str) -> PyResult<()> {
    oxjit_compile::verify_foreign(text).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The address of `entry`. What is not among `symbols` is looked for in the process.
#[pyfunction]
pub fn link_llvm(text: &str, entry: &str, symbols: HashMap<String, usize>) -> PyResult<usize> {
    let linked = oxjit_compile::link_foreign(text, entry, &|name| symbols.get(name).copied());
    linked.map_err(|error| PyValueError::new_err(error.to_string()))
}
