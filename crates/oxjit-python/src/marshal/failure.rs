//! The exception for what compiled code raised.

use super::objects::Objects;
use crate::errors::{places, raised};
use crate::hooks::Hook;
use oxjit_compile::{Detail, Failure};
use oxjit_front::Handle;
use oxjit_ir::Exception;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

#[cold]
pub fn exception(py: Python<'_>, objects: &Objects, failure: &Failure) -> PyErr {
    raised(|| {
        let class = match failure.exception {
            Exception::Builtin(name) => py.import("builtins")?.getattr(name)?,
            Exception::Interrupt => return Err(crate::signals::take_raised()),
            Exception::Host(handle) => objects.get(py, Handle(handle)),
        };
        let arguments = failure.arguments.iter().map(|detail| argument(py, detail));
        let exception = class.call1(PyTuple::new(py, arguments.collect::<PyResult<Vec<_>>>()?)?)?;
        let trace = places(&failure.trace);
        // One from a callback already has the frames of the Python code that raised it.
        let inner = exception.getattr("__traceback__")?;
        exception.call_method1("with_traceback", (Hook::Traceback.call(py, (trace, inner))?,))
    })
}

fn argument<'py>(py: Python<'py>, detail: &Detail) -> PyResult<Bound<'py, PyAny>> {
    match detail {
        Detail::Text(text) => text.into_bound_py_any(py),
        Detail::Bool(value) => value.into_bound_py_any(py),
        Detail::Int(value) => value.into_bound_py_any(py),
        Detail::UInt(value) => value.into_bound_py_any(py),
        Detail::Float(value) => value.into_bound_py_any(py),
        Detail::Formatted(parts) => {
            let format = |[value, spec]: &[Detail; 2]| {
                argument(py, value)?.call_method1("__format__", (argument(py, spec)?,))?.extract::<String>()
            };
            parts.iter().map(format).collect::<PyResult<String>>()?.into_bound_py_any(py)
        }
    }
}
