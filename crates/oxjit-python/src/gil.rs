//! Python's lock, for code that native callers reach.
//!
//! Free-threaded Python has none. There one critical section stands for it around whatever this module shares between
//! threads: containers, their mirrors and the dispatchers' tables. Like the GIL, it is let go whenever its thread
//! detaches or blocks, so it cannot deadlock. "The GIL" elsewhere in this crate means whichever of the two there is.

use crate::kept::Kept;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::PyList;

pub const IS_FREE_THREADED: bool = cfg!(Py_GIL_DISABLED);

#[inline(always)]
pub fn exclusively<T>(py: Python<'_>, work: impl FnOnce() -> T) -> T {
    static LOCK: Kept<Py<PyList>> = Kept::new();
    if !IS_FREE_THREADED {
        return work();
    }
    with_critical_section(LOCK.get_or_make(py, || PyList::empty(py).unbind()).bind(py), work)
}

/// For a user's Python code, during which the GIL would change hands.
pub fn letting_others_in<T>(py: Python<'_>, work: impl FnOnce() -> T) -> T {
    if !IS_FREE_THREADED {
        return work();
    }
    // A thread that attaches again takes back only its innermost section.
    with_critical_section(&PyList::empty(py), || {
        py.detach(|| ());
        work()
    })
}

/// For what is freed with its Python object, which any thread may do.
pub fn drop_exclusively<T>(value: T) {
    if IS_FREE_THREADED {
        Python::try_attach(|py| exclusively(py, || drop(value)));
    }
}

/// The caller may or may not have released the GIL, and PyO3 would not know that it had.
pub fn with_gil<T>(work: impl FnOnce(Python<'_>) -> T) -> T {
    struct Held(ffi::PyGILState_STATE);
    impl Drop for Held {
        fn drop(&mut self) {
            // SAFETY: this pairs with the `PyGILState_Ensure` that made it.
            unsafe { ffi::PyGILState_Release(self.0) }
        }
    }
    oxjit_runtime::ask_for_host_lock();
    // SAFETY: the interpreter is running: compiled code is called from Python, or by C that Python has called.
    let _held = Held(unsafe { ffi::PyGILState_Ensure() });
    Python::attach(|py| exclusively(py, || work(py)))
}

/// Lets the pool's workers call into Python while the thread that started their loop has the GIL.
pub fn share_with_workers() {
    struct Work<'a>(&'a mut dyn FnMut());
    // SAFETY: it stays on this thread, and uses Python only through `with_gil`.
    unsafe impl Send for Work<'_> {}
    impl Work<'_> {
        fn run(self) {
            (self.0)();
        }
    }
    oxjit_runtime::set_host_lock(|work| {
        let work = Work(work);
        with_gil(|py| py.detach(|| work.run()));
    });
}

/// Lets other threads have the GIL while one waits for a GPU. As Python exits, the wait just goes ahead.
pub fn release_in_device_waits() {
    oxjit_cuda::set_around_waits(|wait| _ = Python::try_attach(|py| py.detach(wait)));
}
