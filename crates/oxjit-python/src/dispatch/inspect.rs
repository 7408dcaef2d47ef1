//! What Python needs to word its own messages, and to show what the compiler did.

use super::compile::host_for;
use super::compiled::{Remarks, remarks};
use crate::errors::{self, Place};
use oxjit_compile::{CacheSettings, HostTarget};
use oxjit_ir::{Diagnostic, Location};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::ffi::OsString;
use std::path::PathBuf;

/// Types the function again, this time noting the type of each variable.
#[pyfunction]
pub fn variable_types<'py>(callee: &Bound<'py, PyAny>, params: &Bound<'py, PyAny>) -> PyResult<Remarks> {
    let py = callee.py();
    let mut host = host_for(callee, PyDict::new(py))?;
    let function = host.function(callee)?;
    let signature = host.signature(params, None)?;
    let outcome = errors::without_panic(|| oxjit_front::variable_types(&mut host, &function, &signature));
    let types = outcome.map_err(|error| host.interruption.unwrap_or_else(|| errors::compile_error(py, &error)))?;
    Ok(remarks(types.iter().map(|(remark, trace)| (remark, trace.clone())).collect(), false))
}

/// The code of the type that the function returns. No machine code is made.
#[pyfunction]
pub fn result_type<'py>(callee: &Bound<'py, PyAny>, params: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = callee.py();
    let mut host = host_for(callee, PyDict::new(py))?;
    let function = host.function(callee)?;
    let signature = host.signature(params, None)?;
    match errors::without_panic(|| oxjit_front::result_type(&mut host, &function, &signature)) {
        Ok(result) => host.objects.encode(py, &result),
        Err(error) => Err(host.interruption.unwrap_or_else(|| errors::compile_error(py, &error))),
    }
}

/// An error or a warning in the form that the compiler gives its own.
#[pyfunction]
pub fn render(
    py: Python<'_>,
    is_warning: bool,
    code: String,
    message: String,
    trace: Vec<Place>,
    notes: Vec<String>,
    help: Option<String>,
) -> String {
    let mut diagnostic = Diagnostic::new(errors::static_code(code), message);
    let location = |(file, function, line, columns): Place| Location {
        file: file.into(),
        function: function.into(),
        line,
        columns,
    };
    diagnostic.trace = trace.into_iter().map(location).collect();
    diagnostic.notes = notes;
    diagnostic.help = help;
    errors::rendered(py, &diagnostic, is_warning)
}

/// The name of the processor that code is compiled for, its features as LLVM lists them, and its vectors' bits.
#[pyfunction]
pub fn host_target() -> PyResult<(&'static str, &'static str, u32)> {
    let target = HostTarget::get().map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok((&target.cpu, &target.features, target.vector_bits))
}

/// The folder of the cache's entries and its limit in bytes, unless it is off or unusable.
#[pyfunction]
pub fn cache_folder(folder: Option<PathBuf>, megabytes: Option<u64>) -> Option<(OsString, u64)> {
    // Returning a `PathBuf` would link one more lazy cell, and filling it imports `pathlib`.
    CacheSettings { folder, megabytes }.location().map(|(path, limit)| (path.into(), limit))
}
