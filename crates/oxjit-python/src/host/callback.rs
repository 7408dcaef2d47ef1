//! Calls from compiled code back into Python, from any thread.

use crate::errors;
use crate::hooks::Hook;
use crate::marshal::lending::Loan;
use crate::marshal::mirror::Mirrors;
use crate::marshal::objects::Objects;
use oxjit_front::Type;
use oxjit_front::instance::{Layout, reaches};
use oxjit_runtime::Object;
use pyo3::exceptions::{PyBaseException, PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

/// Compiled code does not say when it has done with an exception that it caught, so each thread keeps its latest few.
const MAX_RAISED: usize = 16;

#[pyclass(frozen, module = "oxjit._native")]
pub struct Callback {
    function: Py<PyAny>,
    /// What the types refer to.
    objects: Objects,
    args: Type,
    result: Type,
    pub arg_words: usize,
    pub result_references: u64,
    /// Locked only with the GIL held, and never while Python code runs.
    pending: Mutex<Pending>,
}

/// What a callback leaves behind until the compiled call ends.
#[derive(Default)]
struct Pending {
    /// How many exceptions there have been.
    count: usize,
    raised: Vec<Raised>,
    /// The lists and sets that Python has kept from the arguments or the result.
    mirrors: Vec<(ThreadId, Mirrors)>,
}

struct Raised {
    /// What compiled code carries in its place. It is odd, so it is never counted as a reference.
    token: usize,
    thread: ThreadId,
    exception: Py<PyBaseException>,
}

/// What compiled code calls, with the arguments' words. It gives a list of the result, or the token of an exception.
pub type CallbackEntry = unsafe extern "C" fn(&Callback, *const u64) -> *mut Object;

/// `args` and `result` are types of `outer`, which keeps the callback.
pub fn create(
    function: Bound<'_, PyAny>,
    args: &Type,
    result: &Type,
    layouts: &[Layout],
    outer: &mut Objects,
    enter_compiled: CallbackEntry,
) -> PyResult<oxjit_front::Callback> {
    let py = function.py();
    let is_native = function.is(Hook::CallCompiled.get(py)?);
    let entry = if is_native { enter_compiled } else { enter } as usize;
    let mut objects = Objects::default();
    let needed = layouts.iter().filter(|layout| reaches(args, layouts, &|ty| *ty == layout.class.shared_type()));
    let needed = needed.map(|layout| objects.adopt_layout(py, outer, layout)).collect::<PyResult<_>>()?;
    objects.set_layouts(needed);
    let args = objects.adopt(py, outer, args)?;
    let result = objects.adopt(py, outer, result)?;
    let too_large = || PyTypeError::new_err(format!("this call cannot return {result}, which is too large"));
    let result_references = result.reference_mask().ok_or_else(too_large)?;
    let arg_words = args.words().len();
    let function = function.unbind();
    let callback =
        Callback { function, objects, args, result, arg_words, result_references, pending: Mutex::default() };
    let callback = Bound::new(py, callback)?;
    let context = std::ptr::from_ref(callback.get()).expose_provenance();
    let raised = outer.handle(&callback);
    outer.callbacks.push(raised);
    Ok(oxjit_front::Callback { entry, context, raised })
}

#[pymethods]
impl Callback {
    /// The exception that a token stands for.
    fn __call__(&self, py: Python<'_>, token: usize) -> Py<PyBaseException> {
        let lost = || PyRuntimeError::new_err(format!("an exception was raised again after {MAX_RAISED} later ones"));
        self.exception(py, token).unwrap_or_else(|| lost().into_value(py))
    }

    /// Whether `except classes` takes the exception that a token stands for.
    fn is_caught_by(&self, classes: &Bound<'_, PyAny>, token: usize) -> PyResult<bool> {
        let py = classes.py();
        self.exception(py, token).map_or(Ok(false), |exception| exception.bind(py).is_instance(classes))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)?;
        self.objects.traverse(&visit)?;
        let Ok(pending) = self.pending.try_lock() else { return Ok(()) };
        pending.raised.iter().try_for_each(|raised| visit.call(&raised.exception))?;
        pending.mirrors.iter().try_for_each(|(_, mirrors)| mirrors.traverse(&visit))
    }
}

impl Callback {
    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn exception(&self, py: Python<'_>, token: usize) -> Option<Py<PyBaseException>> {
        self.pending().raised.iter().find(|raised| raised.token == token).map(|raised| raised.exception.clone_ref(py))
    }

    /// Keeps the error, and gives the token that tells compiled code of it.
    pub fn fail(&self, py: Python<'_>, error: PyErr) -> *mut Object {
        let exception = error.into_value(py);
        let thread = thread::current().id();
        let mut pending = self.pending();
        pending.count += 1;
        let token = 2 * pending.count + 1;
        pending.raised.push(Raised { token, thread, exception });
        let mut own = (0..pending.raised.len()).rev().filter(|&at| pending.raised[at].thread == thread);
        let oldest = own.nth(MAX_RAISED).map(|at| pending.raised.remove(at));
        drop(pending);
        drop(oldest);
        std::ptr::without_provenance_mut(token)
    }

    fn take_mirrors(&self, of_any_thread: bool) -> Option<Mirrors> {
        let mirrors = &mut self.pending().mirrors;
        let at = mirrors.iter().position(|(thread, _)| of_any_thread || *thread == thread::current().id())?;
        Some(mirrors.swap_remove(at).1)
    }

    /// A call of the compiled code has ended on this thread. If it `was_last`, no other is running.
    pub fn end_call(&self, py: Python<'_>, was_last: bool) -> PyResult<()> {
        if was_last {
            let raised = std::mem::take(&mut self.pending().raised);
            drop(raised);
        }
        while let Some(mirrors) = self.take_mirrors(was_last) {
            Loan::resume(py, &self.objects, mirrors).update_python()?;
        }
        Ok(())
    }

    /// # Safety
    /// `words` must be those of a value of the type `args`.
    unsafe fn call(&self, py: Python<'_>, words: *const u64) -> PyResult<*mut Object> {
        let mut loan = Loan::resume(py, &self.objects, self.take_mirrors(false).unwrap_or_default());
        // SAFETY: the caller vouches for the words.
        let outcome = unsafe { self.call_with(py, &mut loan, std::slice::from_raw_parts(words, self.arg_words)) };
        let mut mirrors = loan.into_mirrors();
        mirrors.prune();
        if !mirrors.all.is_empty() {
            self.pending().mirrors.push((thread::current().id(), mirrors));
        }
        outcome
    }

    /// # Safety
    /// As for [`Callback::call`].
    unsafe fn call_with<'py>(&self, py: Python<'py>, loan: &mut Loan<'_, 'py>, words: &[u64]) -> PyResult<*mut Object> {
        // SAFETY: the caller vouches for the words.
        let (args, copied_arrays) = unsafe { loan.show(&self.args, words) }?;
        let args = args.cast_into::<PyTuple>()?;
        let mut outcome = crate::gil::letting_others_in(py, || self.function.bind(py).call1(args));
        if self.result == Type::NONE {
            outcome = outcome.map(|_| py.None().into_bound(py));
        }
        loan.update_native()?;
        if !copied_arrays.is_empty() {
            let result = outcome.as_ref().ok();
            Hook::WriteBackArrays.call(py, (copied_arrays, result))?;
        }
        loan.new_list(&self.result, &[outcome?])
    }
}

/// # Safety
/// As for [`Callback::call`].
unsafe extern "C" fn enter(callback: &Callback, words: *const u64) -> *mut Object {
    crate::gil::with_gil(|py| {
        // SAFETY: the caller vouches for the words.
        let outcome = errors::without_panic(|| Ok(unsafe { callback.call(py, words) }));
        outcome
            .unwrap_or_else(|panic| Err(errors::compile_error(py, &panic)))
            .unwrap_or_else(|error| callback.fail(py, error))
    })
}
