//! Makes the exceptions whose arguments compiled code cannot carry, such as run-time strings. It runs no bytecode, as
//! the interpreter could then hand the GIL to another thread in the middle of a call.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

/// Raises. Each expression is a value alone in a tuple, or a function and the expressions of its operands.
#[pyfunction]
#[pyo3(signature = (class, /, *expressions))]
pub fn throw(class: &Bound<'_, PyAny>, expressions: &Bound<'_, PyTuple>) -> PyResult<()> {
    Err(PyErr::from_value(apply(class, expressions)?))
}

fn apply<'py>(function: &Bound<'py, PyAny>, expressions: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let evaluate = |expression: Bound<'py, PyAny>| {
        let expression = expression.cast_into::<PyTuple>()?;
        let first = expression.get_item(0)?;
        if expression.len() == 1 { Ok(first) } else { apply(&first, &expression.get_slice(1, expression.len())) }
    };
    function.call1(PyTuple::new(function.py(), expressions.iter().map(evaluate).collect::<PyResult<Vec<_>>>()?)?)
}

/// The text of an f-string with these parts.
#[pyfunction]
#[pyo3(signature = (*parts))]
pub fn join<'py>(parts: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let texts = parts.iter().map(|part| part.call_method1("__format__", ("",))).collect::<PyResult<Vec<_>>>()?;
    PyString::new(parts.py(), "").call_method1("join", (texts,))
}

#[pyfunction]
pub fn itself(value: Py<PyAny>) -> Py<PyAny> {
    value
}
