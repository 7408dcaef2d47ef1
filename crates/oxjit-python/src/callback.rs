//! Calls from compiled code back into Python, from any thread.

use crate::boxing::Boxer;
use crate::errors;
use crate::lending::Loan;
use crate::objects::{Described, Objects};
use oxjit_runtime::Object;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use std::sync::{Mutex, PoisonError};

#[pyclass(frozen, module = "oxjit._native")]
struct Callback {
    function: Py<PyAny>,
    args: &'static Described,
    result: &'static Described,
    /// What the function last raised, until the failure of the compiled code is reported.
    raised: Mutex<Option<PyErr>>,
}

pub fn create(
    function: Bound<'_, PyAny>,
    args: &'static Described,
    result: &'static Described,
    objects: &mut Objects,
) -> PyResult<oxjit_front::Callback> {
    let py = function.py();
    let callback = Bound::new(py, Callback { function: function.unbind(), args, result, raised: Mutex::default() })?;
    objects.calls_python = true;
    let context = std::ptr::from_ref(callback.get()).expose_provenance();
    Ok(oxjit_front::Callback { entry: enter as *const () as usize, context, raised: objects.handle(&callback) })
}

#[pymethods]
impl Callback {
    fn __call__(&self, py: Python<'_>) -> Py<PyAny> {
        let raised = self.raised.lock().unwrap_or_else(PoisonError::into_inner).take();
        let raised = raised.unwrap_or_else(|| PyRuntimeError::new_err("a call into Python failed on several threads"));
        raised.into_value(py).into_any()
    }

    /// Whether `except classes` takes what was last raised.
    fn is_caught_by(&self, classes: &Bound<'_, PyAny>) -> bool {
        let py = classes.py();
        let raised =
            self.raised.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(|error| error.clone_ref(py));
        raised.is_some_and(|error| error.is_instance(py, classes))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}

impl Callback {
    /// # Safety
    /// `words` must be those of a value of the type `args`.
    unsafe fn call(&self, py: Python<'_>, words: *const u64) -> PyResult<*mut Object> {
        let Described { objects, ty, .. } = self.args;
        // SAFETY: the caller vouches for the words.
        let args =
            unsafe { Boxer::copying(py, objects).borrowed(ty, std::slice::from_raw_parts(words, ty.words().len())) }?;
        let mut result = self.function.bind(py).call1(args.cast_into::<PyTuple>()?)?;
        if self.result.ty == oxjit_front::Type::NONE {
            result = py.None().into_bound(py);
        }
        Loan::new(py, &self.result.objects).new_list(&self.result.ty, &[result])
    }
}

/// # Safety
/// As for [`Callback::call`].
unsafe extern "C" fn enter(callback: &Callback, words: *const u64) -> *mut Object {
    crate::ufunc::with_gil(|py| {
        // SAFETY: the caller vouches for the words.
        let outcome = errors::without_panic(|| Ok(unsafe { callback.call(py, words) }));
        outcome.unwrap_or_else(|panic| Err(errors::compile_error(py, &panic))).unwrap_or_else(|error| {
            let earlier = callback.raised.lock().unwrap_or_else(PoisonError::into_inner).replace(error);
            drop(earlier);
            std::ptr::null_mut()
        })
    })
}
