//! Python's lock, for code that native callers reach.

use pyo3::ffi;
use pyo3::prelude::*;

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
    Python::attach(work)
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
