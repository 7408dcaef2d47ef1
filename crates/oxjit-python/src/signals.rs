//! Runs Python's signal handlers during a long call, so that Ctrl-C stops it.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use std::sync::{Mutex, PoisonError};

/// What a handler raised, until the code that it stopped has unwound.
static RAISED: Mutex<Option<PyErr>> = Mutex::new(None);

pub fn listen() {
    oxjit_runtime::set_interrupt_check(|| {
        crate::gil::with_gil(|py| {
            let Err(error) = py.check_signals() else { return false };
            let earlier = RAISED.lock().unwrap_or_else(PoisonError::into_inner).replace(error);
            drop(earlier);
            true
        })
    });
}

pub fn take_raised() -> PyErr {
    let raised = RAISED.lock().unwrap_or_else(PoisonError::into_inner).take();
    raised.unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}
