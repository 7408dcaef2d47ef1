//! A function that has been compiled ahead of time, as plain values for `oxjit.exporting`.

use super::compile::{Request, Translated, translate};
use crate::errors::{self, places};
use crate::marshal::objects::Objects;
use oxjit_front::{Entry, Handle};
use oxjit_ir::{Argument, Diagnostic, Exception, Piece, Site};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

type Any<'py> = Bound<'py, PyAny>;

/// Text is itself. A value is its kind, or for a shape its number of extents.
fn piece<'py>(py: Python<'py>, piece: &Piece) -> PyResult<Any<'py>> {
    match piece {
        Piece::Text(text) => text.into_bound_py_any(py),
        Piece::Bool => ("bool",).into_bound_py_any(py),
        Piece::Int => ("int",).into_bound_py_any(py),
        Piece::UInt => ("uint",).into_bound_py_any(py),
        Piece::Float => ("float",).into_bound_py_any(py),
        Piece::Shape(ndim) => ("shape", ndim).into_bound_py_any(py),
    }
}

fn argument<'py>(py: Python<'py>, given: &Argument) -> PyResult<Any<'py>> {
    match given {
        Argument::Value(value) => piece(py, value),
        Argument::Message(pieces) => {
            ("message", pieces.iter().map(|each| piece(py, each)).collect::<PyResult<Vec<_>>>()?).into_bound_py_any(py)
        }
        Argument::Formatted(parts) => {
            let halves = |[value, spec]: &[Argument; 2]| Ok((argument(py, value)?, argument(py, spec)?));
            ("formatted", parts.iter().map(halves).collect::<PyResult<Vec<_>>>()?).into_bound_py_any(py)
        }
    }
}

fn class<'py>(py: Python<'py>, objects: &Objects, site: &Site) -> PyResult<Any<'py>> {
    match site.exception {
        Exception::Builtin(name) => py.import("builtins")?.getattr(name),
        Exception::Interrupt => py.import("builtins")?.getattr("KeyboardInterrupt"),
        Exception::Host(handle) => Ok(objects.get(py, Handle(handle))),
    }
}

/// Gives the code of the result's type, each level's object and sites, the routines, the constants and their owners.
#[pyfunction]
pub fn export<'py>(
    callee: &Any<'py>,
    params: &Any<'py>,
    result: Option<&Any<'py>>,
    prefix: &str,
) -> PyResult<Any<'py>> {
    let py = callee.py();
    let request =
        Request { callee, params, result, notes: Vec::new(), bindings_to_come: PyDict::new(py), is_exported: true };
    let Translated { output, traced, .. } = translate(request, Entry::Call, |module, _, constants| {
        // SAFETY: the traced objects keep the constant arrays alive.
        unsafe { oxjit_compile::export(module, constants, prefix) }
    })?;
    if traced.is_generator {
        let error = Diagnostic::new("not-exportable", "a generator cannot be exported").help("return an array");
        return Err(errors::compile_error(py, &error));
    }
    let mut levels = Vec::new();
    for level in &output.levels {
        let mut sites = Vec::new();
        for (site, trace) in &level.sites {
            let arguments = site.arguments.iter().map(|each| argument(py, each)).collect::<PyResult<Vec<_>>>()?;
            sites.push((class(py, &traced.objects, site)?, arguments, places(trace)));
        }
        levels.push((&level.object, sites));
    }
    (traced.objects.encode(py, &traced.result)?, levels, output.routines, output.constants, output.owners)
        .into_bound_py_any(py)
}
