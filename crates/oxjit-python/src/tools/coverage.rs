//! Has the interpreter replay the lines that compiled code has run, as soon as it next runs itself.

use crate::hooks::Hook;
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::{c_int, c_void};

pub fn listen() {
    // SAFETY: this needs neither the GIL nor a thread that Python knows.
    oxjit_runtime::set_coverage_listener(|| unsafe { ffi::Py_AddPendingCall(Some(replay), std::ptr::null_mut()) } == 0);
}

extern "C" fn replay(_: *mut c_void) -> c_int {
    Python::attach(|py| match Hook::ReplayLines.call(py, (oxjit_runtime::take_covered(),)) {
        Ok(_) => 0,
        Err(error) => {
            error.restore(py);
            -1
        }
    })
}

pub fn is_measured(py: Python<'_>) -> PyResult<bool> {
    let is_imported = py.import("sys")?.getattr("modules")?.contains("coverage")?;
    Ok(is_imported && Hook::IsCovering.call(py, ())?.is_truthy()?)
}
