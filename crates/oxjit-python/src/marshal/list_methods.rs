//! What Python can do with a shared list.

use super::boxing::{Boxer, Holder};
use super::lending::{Loan, assign, no_memory};
use super::mirror::Contents;
use super::shared_list::{SharedList, shared_item};
use super::type_codes::Described;
use super::words::Words;
use crate::gil::exclusively;
use crate::signals::ensure_unborrowed;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

fn empty(py: Python<'_>, item: &'static Described) -> PyResult<SharedList> {
    let native = Loan::new(py, &item.objects).new_list(&item.ty, &[])?;
    // SAFETY: the list is new, and is for such items.
    Ok(unsafe { SharedList::adopt(native.expose_provenance(), item) })
}

/// Each method makes its change in one step, during which no other Python thread can run.
#[pymethods]
impl SharedList {
    #[new]
    fn new(item: &Bound<'_, PyAny>) -> PyResult<SharedList> {
        let py = item.py();
        let given = Described::coded(item)?;
        if given.objects.cannot_stay_native(&given.ty) {
            let message = format!("a typed container cannot hold {}; use a plain list or dict, which can", given.ty);
            return Err(pyo3::exceptions::PyTypeError::new_err(message));
        }
        let item = Described::of(py, &given.objects, &shared_item(&given.ty.stored()))?;
        empty(py, item)
    }

    /// The code of the items' type.
    #[getter]
    fn item(&self, py: Python<'_>) -> Py<PyAny> {
        self.item.code.clone_ref(py)
    }

    /// Equal only for one and the same list.
    #[getter]
    fn identity(&self) -> usize {
        self.address()
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        exclusively(py, || self.native().length)
    }

    fn __getitem__<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Bound<'py, PyAny>> {
        exclusively(py, || {
            let words = self.retained(self.position(index)?);
            // SAFETY: these are the words of an item.
            unsafe { Boxer::new(py, &self.item.objects).value(&self.item.ty, &words, Holder::Container) }
        })
    }

    /// Whether anything but this object holds the list.
    #[getter]
    fn is_held_elsewhere(&self) -> bool {
        // SAFETY: we own a reference.
        unsafe { (*self.object()).reference_count() > 1 }
    }

    fn pop<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Bound<'py, PyAny>> {
        exclusively(py, || {
            ensure_unborrowed(|| true)?;
            let message = if self.native().length == 0 { "pop from empty list" } else { "pop index out of range" };
            let at = self.position(index).map_err(|_| PyIndexError::new_err(message))?;
            let words = self.retained(at);
            self.native().shift(at, -1);
            // SAFETY: these are the words of an item.
            unsafe { Boxer::new(py, &self.item.objects).value(&self.item.ty, &words, Holder::Container) }
        })
    }

    fn copy(&self, py: Python<'_>) -> PyResult<SharedList> {
        exclusively(py, || {
            let copy = empty(py, self.item)?;
            // SAFETY: the lists have one item type.
            unsafe { assign(copy.native(), &Contents::of(self.native())) }?;
            Ok(copy)
        })
    }

    /// Gives it these items if it still starts with those of `earlier`, a copy. Any items after those stay.
    fn replace_start(&self, py: Python<'_>, earlier: &SharedList, values: Vec<Bound<'_, PyAny>>) -> PyResult<bool> {
        exclusively(py, || {
            ensure_unborrowed(|| true)?;
            let mut loan = Loan::new(py, &self.item.objects);
            let mut words = Words::default();
            values.iter().try_for_each(|value| loan.write(&self.item.ty, value, &mut words))?;
            let expected = Contents::of(earlier.native());
            let list = self.native();
            if list.length < expected.length || !list.all_words().starts_with(&expected.words) {
                return Ok(false);
            }
            // `expected` keeps the items that go alive, so no Python code runs meanwhile.
            if !list.shift(0, values.len() as isize - expected.length as isize) {
                return Err(no_memory());
            }
            let width = list.words;
            // SAFETY: these are the words of items, which the loan keeps alive.
            (0..values.len()).for_each(|at| unsafe { list.set(at, &words[at * width..][..width]) });
            Ok(true)
        })
    }

    fn __setitem__(&self, index: isize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        exclusively(value.py(), || {
            ensure_unborrowed(|| self.native().has_references())?;
            let mut loan = Loan::new(value.py(), &self.item.objects);
            let mut words = Words::default();
            loan.write(&self.item.ty, value, &mut words)?;
            let at = self.position(index)?;
            // SAFETY: these are the words of an item, which the loan keeps alive.
            self.dropping(at..at + 1, |list| unsafe { list.set(at, &words) });
            Ok(())
        })
    }

    /// Inserts all the values at a position, or at the end if that is nearer.
    fn insert_all(&self, py: Python<'_>, at: usize, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        exclusively(py, || {
            ensure_unborrowed(|| true)?;
            // SAFETY: the list has this item type, and the GIL keeps other Python threads away.
            unsafe { Loan::new(py, &self.item.objects).insert(self.object(), at, &self.item.ty, &values) }
        })
    }

    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        exclusively(py, || {
            ensure_unborrowed(|| true)?;
            self.dropping(0..usize::MAX, |list| list.resize(0));
            Ok(())
        })
    }
}
