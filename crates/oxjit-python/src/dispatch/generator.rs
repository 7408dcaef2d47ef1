//! What a compiled generator function returns to Python.

use super::compiled::Compiled;
use crate::gil::{IS_FREE_THREADED, exclusively};
use crate::marshal::layout::width;
use crate::marshal::lending::Loan;
use crate::marshal::mirror::Mirrors;
use crate::signals;
use oxjit_front::Type;
use oxjit_runtime::{List, oxjit_release};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyStopIteration, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use std::mem::take;
use std::ptr::with_exposed_provenance_mut;
use std::sync::{Mutex, TryLockError};

/// A generator that only reads its arguments compares up to this many of their items with Python's at each step.
const MAX_ITEMS_ALWAYS_COMPARED: usize = 1024;
/// Beyond that it compares them all now and then, at this rate, or a walk through a long list would take quadratic
/// time.
const ITEMS_COMPARED_PER_STEP: usize = 16;

#[pyclass(frozen, module = "oxjit._native")]
pub struct Generator {
    compiled: Py<Compiled>,
    /// Room for the arguments, which are ignored after the first call, and then the storage.
    words: Vec<u64>,
    storage: usize,
    nogil: bool,
    /// Its claim on the copies of the globals, which must stay as they are while it can go on.
    globals: Option<KeptMirrors>,
    /// Locked while it runs.
    containers: Mutex<Containers>,
}

struct KeptMirrors(#[expect(dead_code, reason = "it is only held")] std::rc::Rc<Mirrors>);

// SAFETY: a generator is dropped only with the GIL held.
unsafe impl Send for KeptMirrors {}
// SAFETY: nothing reads it.
unsafe impl Sync for KeptMirrors {}

/// The lists and sets that both Python and the generator can reach between its steps.
#[derive(Default)]
struct Containers {
    arguments: Mirrors,
    /// Whether the generator may change those.
    changes_arguments: bool,
    /// The steps since they were last compared, and how many may pass before the next time.
    steps: usize,
    patience: usize,
    yielded: Mirrors,
}

impl Generator {
    /// # Safety
    /// `args` must be the words of values of the parameters' types, with every owner among them counted.
    pub unsafe fn start<'py>(
        compiled: &Bound<'py, Compiled>,
        args: &[u64],
        arguments: Mirrors,
        nogil: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = compiled.py();
        let storage = List::create(2, 1).expose_provenance();
        if storage == 0 {
            return Err(PyMemoryError::new_err("out of memory for a generator"));
        }
        let mut words = vec![0; compiled.get().params.iter().map(width).sum()];
        words.push(storage as u64);
        let changed = &compiled.get().objects.changed_items;
        let is_changed = |ty: &Type| matches!(ty, Type::List(item) if changed.contains(&item.strong()));
        let changes_arguments =
            compiled.get().objects.calls_python() || arguments.all.iter().any(|(_, ty)| ty.contains(&is_changed));
        let containers = Mutex::new(Containers { arguments, changes_arguments, ..Containers::default() });
        let generator = Generator {
            compiled: compiled.clone().unbind(),
            words,
            storage,
            nogil,
            globals: Some(KeptMirrors(compiled.get().globals.mirrors())),
            containers,
        };
        // SAFETY: the caller vouches for the arguments, and the storage is a new list of the form that the code takes.
        unsafe { compiled.get().call(py, &[args, &[storage as u64]].concat(), false) }?;
        Ok(Bound::new(py, generator)?.into_any())
    }

    fn step<'py>(&self, py: Python<'py>, containers: &mut Containers) -> PyResult<Bound<'py, PyAny>> {
        let compiled = self.compiled.get();
        signals::ensure_unborrowed(|| compiled.may_disturb_containers())?;
        if containers.arguments.all.is_empty()
            && !compiled.result_has_containers
            && !compiled.objects.calls_python()
            && !compiled.unlocks_loops()
            && !compiled.objects.has_cycles
            && compiled.globals.is_empty()
        {
            // SAFETY: the code has filled the storage, and nothing else is using it.
            return signals::borrowing(compiled.shares_containers, || unsafe {
                compiled.call(py, &self.words, self.nogil)
            });
        }
        let mut arguments = Loan::resume(py, &compiled.objects, take(&mut containers.arguments));
        let mut yielded = Loan::resume(py, &compiled.objects, take(&mut containers.yielded));
        let mut advance = || {
            yielded.update_native()?;
            yielded.mirrors.prune();
            containers.follow_python(py, &mut arguments)?;
            // SAFETY: as above.
            let results = unsafe { compiled.run(py, &self.words, self.nogil) };
            // SAFETY: the code has just returned these words.
            let step = unsafe { yielded.finish(&compiled.result, results, true) };
            if containers.changes_arguments {
                arguments.update_python()?;
                arguments.mirrors.prune();
            } else if step.as_ref().is_ok_and(|step| step.is_none()) && containers.steps > 0 {
                containers.check_unchanged(py, &arguments)?;
            }
            step
        };
        let step = advance();
        if step.as_ref().is_ok_and(|step| !step.is_none()) {
            containers.arguments = take(&mut arguments.mirrors);
            containers.yielded = take(&mut yielded.mirrors);
        }
        step
    }
}

impl Containers {
    /// Gives the arguments' native copies what Python has changed since the last step.
    fn follow_python(&mut self, py: Python<'_>, arguments: &mut Loan) -> PyResult<()> {
        // The outermost lists are the last, and a change of length is quick to see.
        let mut outermost = arguments.mirrors.all.iter().rev().take(8);
        let was_resized = outermost.any(|(mirror, _)| mirror.python_was_resized(py).unwrap_or(true));
        if self.patience > 0 && !was_resized {
            self.steps += 1;
            return if self.steps > self.patience { self.check_unchanged(py, arguments) } else { Ok(()) };
        }
        arguments.update_native()?;
        self.steps = 0;
        let size = arguments.mirrors.size();
        let is_exact = self.changes_arguments || size <= MAX_ITEMS_ALWAYS_COMPARED;
        self.patience = if is_exact { 0 } else { size / ITEMS_COMPARED_PER_STEP };
        Ok(())
    }

    fn check_unchanged(&mut self, py: Python<'_>, arguments: &Loan) -> PyResult<()> {
        self.steps = 0;
        for (mirror, _) in &arguments.mirrors.all {
            if mirror.python_has_changed(py)? {
                return Err(PyRuntimeError::new_err(
                    "an item of a long list or set was changed while a compiled generator was reading its copy; \
                     to share a list, use `typed.List`",
                ));
            }
        }
        Ok(())
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        let mut release = || {
            // SAFETY: a generator owns one reference to its storage.
            unsafe { oxjit_release(with_exposed_provenance_mut(self.storage)) };
            drop((self.globals.take(), take(&mut self.containers)));
            if self.compiled.get().objects.has_cycles {
                oxjit_runtime::collect_cycles();
            }
        };
        if IS_FREE_THREADED { _ = Python::try_attach(|py| exclusively(py, release)) } else { release() }
    }
}

#[pymethods]
impl Generator {
    fn __iter__(slf: Bound<'_, Self>) -> Bound<'_, Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut containers = match self.containers.try_lock() {
            Ok(containers) => containers,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return Err(PyValueError::new_err("generator already executing")),
        };
        let step = exclusively(py, || self.step(py, &mut containers)).map_err(|error| {
            // From a function that it calls, this would look like the generator's end.
            if !error.is_instance_of::<PyStopIteration>(py) {
                return error;
            }
            let replacement = PyRuntimeError::new_err("generator raised StopIteration");
            replacement.set_cause(py, Some(error));
            replacement
        })?;
        if step.is_none() { Ok(None) } else { step.get_item(0).map(Some) }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.compiled)?;
        let Ok(containers) = self.containers.try_lock() else { return Ok(()) };
        containers.arguments.traverse(&visit)?;
        containers.yielded.traverse(&visit)
    }
}
