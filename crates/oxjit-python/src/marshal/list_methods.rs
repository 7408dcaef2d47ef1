//! Native lists as Python holds them: what the typed containers, and any struct with a list field, are made of.

use crate::boxing::{Boxer, Holder};
use crate::lending::{Loan, assign};
use crate::mirror::Contents;
use crate::objects::Described;
use crate::words::Words;
use oxjit_front::Type;
use oxjit_runtime::{List, Object, oxjit_release, oxjit_retain};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

/// One reference to a native list. Compiled code is given the list itself, so nothing is copied.
#[pyclass(frozen, sequence, module = "oxjit._native")]
pub struct SharedList {
    address: usize,
    pub item: &'static Described,
}

/// The item type that a list has once it is shared. It is then too late to decide one.
pub fn shared_item(item: &Type) -> Type {
    item.strong().replaced(&mut |part| part.as_undecided().map(|_| Type::Unbound))
}

impl Drop for SharedList {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { oxjit_release(self.object()) }
    }
}

impl SharedList {
    /// # Safety
    /// `address` must be a list of such items. This takes over a reference to it.
    pub unsafe fn adopt(address: usize, item: &'static Described) -> SharedList {
        SharedList { address, item }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    fn object(&self) -> *mut Object {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// No Python code may run while the result is in use.
    fn native<'a>(&self) -> &'a mut List {
        // SAFETY: we own a reference. The GIL keeps other threads away, but for `nogil` code, whose races are its own.
        unsafe { List::of(self.object()) }
    }

    /// Changes the list, and lets go of these items only afterwards: freeing one may run Python code.
    fn dropping<T>(&self, items: std::ops::Range<usize>, change: impl FnOnce(&mut List) -> T) -> T {
        let (list, mut held) = (self.native(), Vec::new());
        for at in items.start..items.end.min(list.length) {
            let item = list.item(at).to_vec();
            held.extend(list.references_in(&item));
        }
        // SAFETY: the list owns a reference to each, and we add one.
        held.iter().for_each(|&object| unsafe { oxjit_retain(object) });
        let outcome = change(list);
        // SAFETY: these are the references that we added.
        held.into_iter().for_each(|object| unsafe { oxjit_release(object) });
        outcome
    }

    /// The words of an item, with a reference to each object among them for the boxer to take over.
    fn retained(&self, at: usize) -> Words {
        let (list, mut words) = (self.native(), Words::default());
        words.extend(list.item(at).iter().copied());
        // SAFETY: the list keeps each alive.
        list.references_in(&words).for_each(|object| unsafe { oxjit_retain(object) });
        words
    }

    fn position(&self, index: isize) -> PyResult<usize> {
        let length = self.native().length;
        let at = if index < 0 { length.checked_add_signed(index) } else { Some(index as usize) };
        at.filter(|&at| at < length).ok_or_else(|| PyIndexError::new_err("list index out of range"))
    }
}

/// Each method makes its change in one step, during which no other Python thread can run.
#[pymethods]
impl SharedList {
    #[new]
    fn new(item: &Bound<'_, PyAny>) -> PyResult<SharedList> {
        let (py, given) = (item.py(), Described::coded(item)?);
        let item = Described::of(py, &given.objects, &shared_item(&given.ty.stored()))?;
        Ok(SharedList { address: Loan::new(py, &item.objects).new_list(&item.ty, &[])?.expose_provenance(), item })
    }

    /// The code of the items' type.
    #[getter]
    fn item(&self, py: Python<'_>) -> Py<PyAny> {
        self.item.code.clone_ref(py)
    }

    /// Equal only for one and the same list.
    #[getter]
    fn identity(&self) -> usize {
        self.address
    }

    fn __len__(&self) -> usize {
        self.native().length
    }

    fn __getitem__<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Bound<'py, PyAny>> {
        let words = self.retained(self.position(index)?);
        // SAFETY: these are the words of an item.
        unsafe { Boxer::new(py, &self.item.objects).value(&self.item.ty, &words, Holder::Container) }
    }

    /// Whether anything but this object holds the list.
    #[getter]
    fn is_held_elsewhere(&self) -> bool {
        // SAFETY: we own a reference.
        unsafe { (*self.object()).reference_count() > 1 }
    }

    fn pop<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Bound<'py, PyAny>> {
        let message = if self.native().length == 0 { "pop from empty list" } else { "pop index out of range" };
        let at = self.position(index).map_err(|_| PyIndexError::new_err(message))?;
        let words = self.retained(at);
        self.native().shift(at, -1);
        // SAFETY: these are the words of an item.
        unsafe { Boxer::new(py, &self.item.objects).value(&self.item.ty, &words, Holder::Container) }
    }

    fn copy(&self, py: Python<'_>) -> PyResult<SharedList> {
        let address = Loan::new(py, &self.item.objects).new_list(&self.item.ty, &[])?.expose_provenance();
        let copy = SharedList { address, item: self.item };
        // SAFETY: the lists have one item type.
        unsafe { assign(copy.native(), &Contents::of(self.native())) }?;
        Ok(copy)
    }

    /// Gives it these items if it still starts with those of `earlier`, a copy. Any items after those stay.
    fn replace_start(&self, py: Python<'_>, earlier: &SharedList, values: Vec<Bound<'_, PyAny>>) -> PyResult<bool> {
        let (mut loan, mut words) = (Loan::new(py, &self.item.objects), Words::default());
        values.iter().try_for_each(|value| loan.write(&self.item.ty, value, &mut words))?;
        let expected = Contents::of(earlier.native());
        let list = self.native();
        if list.length < expected.length || !list.all_words().starts_with(&expected.words) {
            return Ok(false);
        }
        // `expected` keeps the items that go alive, so no Python code runs meanwhile.
        if !list.shift(0, values.len() as isize - expected.length as isize) {
            return Err(crate::lending::no_memory());
        }
        let width = list.words;
        // SAFETY: these are the words of items, which the loan keeps alive.
        (0..values.len()).for_each(|at| unsafe { list.set(at, &words[at * width..][..width]) });
        Ok(true)
    }

    fn __setitem__(&self, index: isize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (mut loan, mut words) = (Loan::new(value.py(), &self.item.objects), Words::default());
        loan.write(&self.item.ty, value, &mut words)?;
        let at = self.position(index)?;
        // SAFETY: these are the words of an item, which the loan keeps alive.
        self.dropping(at..at + 1, |list| unsafe { list.set(at, &words) });
        Ok(())
    }

    /// Inserts all the values at a position, or at the end if that is nearer.
    fn insert_all(&self, py: Python<'_>, at: usize, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        // SAFETY: the list has this item type, and the GIL keeps other Python threads away.
        unsafe { Loan::new(py, &self.item.objects).insert(self.object(), at, &self.item.ty, &values) }
    }

    fn clear(&self) {
        self.dropping(0..usize::MAX, |list| list.resize(0));
    }
}
