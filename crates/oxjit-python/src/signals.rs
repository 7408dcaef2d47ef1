//! Runs Python's signal handlers during a long call, so that Ctrl-C stops it.

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// What a handler raised, until the code that it stopped has unwound.
static RAISED: Mutex<Option<PyErr>> = Mutex::new(None);

/// A handler is running in the middle of code that has pointers into containers which Python can reach.
static CONTAINERS_ARE_BORROWED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static BORROWS_CONTAINERS: Cell<bool> = const { Cell::new(false) };
}

/// Runs compiled code, which may or may not use such containers.
#[inline(always)]
pub fn borrowing<T>(uses_containers: bool, code: impl FnOnce() -> T) -> T {
    if !uses_containers {
        return code();
    }
    let outer = BORROWS_CONTAINERS.replace(true);
    let outcome = code();
    BORROWS_CONTAINERS.set(outer);
    outcome
}

/// To be asked before whatever may move or free a part of a container.
#[inline]
pub fn ensure_unborrowed(is_disturbed: impl FnOnce() -> bool) -> PyResult<()> {
    if CONTAINERS_ARE_BORROWED.load(Relaxed) && is_disturbed() {
        return Err(PyRuntimeError::new_err(
            "a container or an instance cannot be used in this way while a signal handler has interrupted compiled \
             code that takes one; have the handler raise, or set a number",
        ));
    }
    Ok(())
}

pub fn listen() {
    oxjit_runtime::set_interrupt_check(|| {
        crate::gil::with_gil(|py| {
            let outer = CONTAINERS_ARE_BORROWED.fetch_or(BORROWS_CONTAINERS.get(), Relaxed);
            let outcome = py.check_signals();
            CONTAINERS_ARE_BORROWED.store(outer, Relaxed);
            let Err(error) = outcome else { return false };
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
