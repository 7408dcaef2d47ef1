//! For tests: runs a function in the IR's interpreter, as it is after each pass.

use super::compiled::Compiled;
use crate::hooks::Hook;
use oxjit_compile::Stages;
use oxjit_interpreter::Stop;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

/// Calls `work`. What it compiles keeps its IR from after each pass.
#[pyfunction]
pub fn keeping_stages<'py>(work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    Stages::keeping(|| work.call0())
}

#[pyfunction]
pub fn stage_names(compiled: &Compiled) -> Vec<&'static str> {
    compiled.program.stages().iter().map(|(pass, _)| pass).collect()
}

#[pyfunction]
pub fn stage_ir(compiled: &Compiled, index: usize) -> PyResult<String> {
    let stage = compiled.program.stages().iter().nth(index);
    stage.map(|(_, module)| module.to_string()).ok_or_else(|| PyIndexError::new_err("there is no such stage"))
}

/// Calls `work`, during which the interpreter runs a stage of this code in place of its machine code.
#[pyfunction]
pub fn at_stage<'py>(compiled: &Compiled, index: usize, work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let stage = compiled.program.stages().iter().nth(index);
    let (pass, _) = stage.ok_or_else(|| PyIndexError::new_err("there is no such stage"))?;
    compiled.program.stages().interpreting(index, || work.call0()).unwrap_or_else(|stop| {
        let py = work.py();
        Err(PyErr::from_value(match *stop {
            Stop::Fault(fault) => Hook::InterpreterFault.call(py, (pass, fault.kind.name(), fault.to_string())),
            Stop::Unsupported(reason) => Hook::NotInterpretable.call(py, (reason,)),
            Stop::Raised { .. } | Stop::Interrupted => unreachable!("these reach the caller as machine code's do"),
        }?))
    })
}
