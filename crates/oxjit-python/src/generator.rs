//! What a compiled generator function returns to Python.

use crate::boxing::width;
use crate::compiled::Compiled;
use oxjit_runtime::{List, oxjit_release};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicBool, Ordering};

#[pyclass(frozen, module = "oxjit._native")]
pub struct Generator {
    compiled: Py<Compiled>,
    /// Room for the arguments, which are ignored after the first call, and then the storage.
    words: Vec<u64>,
    storage: usize,
    nogil: bool,
    is_running: AtomicBool,
}

impl Generator {
    /// # Safety
    /// `args` must be the words of values of the parameters' types, with every owner among them counted.
    pub unsafe fn start<'py>(
        compiled: &Bound<'py, Compiled>,
        args: &[u64],
        nogil: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, storage) = (compiled.py(), List::create(2, 1).expose_provenance());
        if storage == 0 {
            return Err(PyMemoryError::new_err("out of memory for a generator"));
        }
        let mut words = vec![0; compiled.get().params.iter().map(width).sum()];
        words.push(storage as u64);
        let compiled = compiled.clone().unbind();
        let generator = Generator { compiled, words, storage, nogil, is_running: AtomicBool::new(false) };
        // SAFETY: the caller vouches for the arguments, and the storage is a new list of the form that the code takes.
        unsafe { generator.compiled.get().call(py, &[args, &[storage as u64]].concat(), false) }?;
        Ok(Bound::new(py, generator)?.into_any())
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        // SAFETY: a generator owns one reference to its storage.
        unsafe { oxjit_release(with_exposed_provenance_mut(self.storage)) }
    }
}

#[pymethods]
impl Generator {
    fn __iter__(slf: Bound<'_, Self>) -> Bound<'_, Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.is_running.swap(true, Ordering::Acquire) {
            return Err(PyValueError::new_err("generator already executing"));
        }
        // SAFETY: the code has filled the storage, and nothing else is using it.
        let step = unsafe { self.compiled.get().call(py, &self.words, self.nogil) };
        self.is_running.store(false, Ordering::Release);
        step.and_then(|step| (!step.is_none()).then(|| step.get_item(0)).transpose())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.compiled)
    }
}
