//! Values that are made on first use and then kept.
//!
//! PyO3's own cells let go of the GIL while they are half set. A thread that forks just then leaves a child that waits
//! for them for ever. These are set in one step, with the GIL held, so racing threads may each make the value.

use pyo3::Python;
use std::sync::OnceLock;

pub struct Kept<T>(OnceLock<T>);

impl<T> Kept<T> {
    pub const fn new() -> Self {
        Kept(OnceLock::new())
    }

    pub fn get_or_try_make<E>(&self, _attached: Python<'_>, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        match self.0.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.0.get_or_init(|| value)),
        }
    }

    pub fn get_or_make(&self, py: Python<'_>, make: impl FnOnce() -> T) -> &T {
        let Ok(value) = self.get_or_try_make(py, || Ok::<_, std::convert::Infallible>(make()));
        value
    }
}

/// As `pyo3::intern!`.
macro_rules! intern {
    ($py:expr, $text:literal) => {{
        static TEXT: $crate::kept::Kept<pyo3::Py<pyo3::types::PyString>> = $crate::kept::Kept::new();
        TEXT.get_or_make($py, || pyo3::types::PyString::intern($py, $text).unbind()).bind($py)
    }};
}
pub(crate) use intern;
