//! What Python needs to word its own messages, and to show what the compiler did.

use crate::errors;
use crate::host::PythonHost;
use oxjit::{CacheSettings, HostTarget};
use oxjit_ir::{Diagnostic, Location, Remark};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::path::PathBuf;

/// A file, a function, a line and perhaps columns.
pub type Place = (String, String, u32, Option<(u32, u32)>);

pub fn places(trace: &[Location]) -> Vec<Place> {
    trace.iter().map(|at| (at.file.to_string(), at.function.to_string(), at.line, at.columns)).collect()
}

/// Its kind, its text, and its place with the calls that led there.
pub type Remarks = Vec<(&'static str, String, Vec<Place>)>;

pub fn remarks(mut located: Vec<(&Remark, Vec<Location>)>, only_warnings: bool) -> Remarks {
    located.retain(|(remark, _)| !only_warnings || remark.kind.is_warning());
    located.iter().map(|(remark, trace)| (remark.kind.name(), remark.text.to_string(), places(trace))).collect()
}

/// Types the function again, this time noting the type of each variable.
#[pyfunction]
pub fn variable_types<'py>(callee: &Bound<'py, PyAny>, params: &Bound<'py, PyAny>) -> PyResult<Remarks> {
    let py = callee.py();
    let mut host = PythonHost::new(callee.get_item(1)?, PyDict::new(py))?;
    let (function, signature) = (host.function(callee)?, host.signature(params, None)?);
    let outcome = errors::without_panic(|| oxjit_front::variable_types(&mut host, &function, &signature));
    let types = outcome.map_err(|error| host.interruption.unwrap_or_else(|| errors::compile_error(py, &error)))?;
    Ok(remarks(types.iter().map(|(remark, trace)| (remark, trace.clone())).collect(), false))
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
    (diagnostic.trace, diagnostic.notes, diagnostic.help) = (trace.into_iter().map(location).collect(), notes, help);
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
pub fn cache_folder(folder: Option<PathBuf>, megabytes: Option<u64>) -> Option<(PathBuf, u64)> {
    CacheSettings { folder, megabytes }.location()
}
