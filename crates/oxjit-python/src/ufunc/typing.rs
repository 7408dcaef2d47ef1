//! Types a ufunc's kernel without compiling it.

use crate::dispatch::compile::{Request, translate};
use crate::dispatch::compiled::{self, Remarks};
use oxjit_front::{Entry, Type};
use oxjit_ir::Module;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

/// What the front end found in a kernel.
#[pyclass(frozen, module = "oxjit._native")]
pub struct TypedKernel {
    module: Module,
    /// The name of the result's dtype, if it is a number.
    #[pyo3(get)]
    result: Option<String>,
}

#[pymethods]
impl TypedKernel {
    fn remarks(&self, only_warnings: bool) -> Remarks {
        let module = &self.module;
        let remarks = module.reachable(&[Module::ENTRY]).into_iter().flat_map(|id| &module.funcs[id].remarks);
        compiled::remarks(remarks.map(|remark| (remark, module.sources.trace(remark.span))).collect(), only_warnings)
    }
}

/// As `compile`, and raises the same errors about types.
#[pyfunction]
pub fn type_kernel<'py>(
    callee: &Bound<'py, PyAny>,
    params: &Bound<'py, PyAny>,
    elementwise: bool,
) -> PyResult<(TypedKernel, Bound<'py, PyList>)> {
    let entry = if elementwise { Entry::Elementwise } else { Entry::Call };
    let request = Request {
        callee,
        params,
        result: None,
        notes: Vec::new(),
        bindings_to_come: PyDict::new(callee.py()),
        is_exported: false,
    };
    let typed = translate(request, entry, |module, result, _| {
        let result = if let Type::Scalar { dtype, .. } = result { Some(dtype.to_string()) } else { None };
        Ok(TypedKernel { module, result })
    })?;
    Ok((typed.output, typed.reads))
}
