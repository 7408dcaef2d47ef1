//! Whether a profiler is listening. Every call asks, so this goes straight to the C functions that know.

use crate::kept::Kept;
use pyo3::ffi;
use pyo3::prelude::*;

/// The tools of `sys.monitoring` that are neither a debugger nor coverage.
const TOOLS: std::ops::RangeInclusive<u8> = 2..=5;

/// A function of no arguments or one, which gives `None` unless there is a profiler.
struct Question {
    function: ffi::PyCFunction,
    module: Py<PyAny>,
    argument: Option<Py<PyAny>>,
}

static QUESTIONS: Kept<Vec<Question>> = Kept::new();

fn question(module: &Bound<'_, PyAny>, name: &str, argument: Option<Py<PyAny>>) -> Option<Question> {
    let builtin = module.getattr(name).ok()?.cast_into::<pyo3::types::PyCFunction>().ok()?;
    let convention = if argument.is_some() { ffi::METH_O } else { ffi::METH_NOARGS };
    // SAFETY: it is a built-in function.
    let (flags, function) =
        unsafe { (ffi::PyCFunction_GetFlags(builtin.as_ptr()), ffi::PyCFunction_GetFunction(builtin.as_ptr())?) };
    let module = builtin.getattr("__self__").ok()?.unbind();
    (flags == convention).then_some(Question { function, module, argument })
}

#[cold]
fn questions(py: Python<'_>) -> Vec<Question> {
    let Ok(sys) = py.import("sys") else { return Vec::new() };
    let about_tool = |tool: u8| {
        let number = tool.into_pyobject(py).ok()?.into_any().unbind();
        question(&sys.getattr("monitoring").ok()?, "get_tool", Some(number))
    };
    question(&sys, "getprofile", None).into_iter().chain(TOOLS.filter_map(about_tool)).collect()
}

#[inline]
pub fn is_listening(py: Python<'_>) -> bool {
    QUESTIONS.get_or_make(py, || questions(py)).iter().any(|Question { function, module, argument }| {
        // SAFETY: this is how CPython calls it. It gives a new reference, and cannot fail for these arguments.
        unsafe {
            let answer = function(module.as_ptr(), argument.as_ref().map_or(std::ptr::null_mut(), Py::as_ptr));
            ffi::Py_XDECREF(answer);
            answer != ffi::Py_None()
        }
    })
}
